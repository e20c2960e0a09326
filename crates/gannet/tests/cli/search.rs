//! The search: each small contract hides its bug behind one kind of obstacle.

#[path = "../../../gannet-fuzz/examples/puzzles/generator.rs"]
mod generator;

use serde_json::Value;

use crate::support::{Run, Sandbox, fixture, fuzz, repository};

/// Fuzzes a fixture until its first finding, which must be of this kind.
#[track_caller]
fn find(name: &str, kind: &str, flags: &[&str]) -> Value {
    let flags = [&["--until-finding", "--max-txs", "2000000"], flags].concat();
    fuzz(&format!("search/{name}.sol"), &flags).exits(1).finding(kind)
}

/// Flags that switch off the ways to solve a guard other than `kept`.
fn only(kept: &str) -> Vec<&'static str> {
    let others = ["copy", "predict", "symbolic"].into_iter().filter(|technique| *technique != kept);
    others.flat_map(|technique| ["--without", technique]).collect()
}

fn calls(run: &Run, function: &str) -> u64 {
    let summary = run.summary();
    let row = summary["functions"].as_array().unwrap().iter().find(|row| row["name"] == function);
    row.unwrap_or_else(|| panic!("no row for {function}: {run}"))["calls"].as_u64().unwrap()
}

#[test]
fn an_operand_is_copied_into_an_argument() {
    find("Operand", "assertion", &only("copy"));
    fuzz("search/Operand.sol", &only("none")).exits(0);
}

#[test]
fn wrapping_linear_arithmetic_is_inverted() {
    find("Linear", "assertion", &only("predict"));
}

#[test]
fn a_monotonic_function_is_bisected() {
    find("Monotonic", "assertion", &only("predict"));
}

#[test]
fn guards_over_shared_arguments_go_to_the_sat_solver() {
    find("Shared", "assertion", &only("symbolic"));
}

#[test]
fn hashes_that_a_change_breaks_are_repaired() {
    find("Checksum", "assertion", &["--without", "symbolic"]);
}

#[test]
fn the_value_is_solved_like_an_argument() {
    find("Payment", "assertion", &[]);
}

#[test]
fn a_loop_over_bytes_is_solved_turn_by_turn() {
    find("Password", "assertion", &[]);
}

#[test]
fn a_guard_in_a_property_is_solved_through_storage() {
    assert_eq!(find("Earlier", "property", &[])["steps"], 1);
}

#[test]
fn a_counter_is_driven_to_its_limit() {
    assert_eq!(find("Counter", "assertion", &[])["steps"], 701);
}

#[test]
fn an_argument_counts_up_where_it_has_to_grow() {
    assert_eq!(find("Ordered", "property", &[])["steps"], 120);
}

#[test]
fn values_are_taken_from_returns_and_events() {
    assert_eq!(fuzz("search/Ticket.sol", &[]).exits(1).findings("kind"), ["assertion"; 2]);
}

#[test]
fn a_window_of_three_seconds_is_met() {
    assert_eq!(find("Window", "assertion", &[])["steps"], 2);
}

#[test]
fn a_broken_property_hides_no_other() {
    assert_eq!(fuzz("search/Broken.sol", &[]).exits(1).findings("kind"), ["property"; 2]);
}

#[test]
fn a_function_that_burns_all_gas_gets_few_turns() {
    let run = fuzz("search/Burner.sol", &[]).exits(0);
    assert!((1..200).contains(&calls(&run, "Burner.burn()")), "{run}");
    assert!(calls(&run, "Burner.loop(uint256)") > 10_000, "{run}");
}

#[test]
fn a_contract_created_while_fuzzing_is_called() {
    let run = fuzz("search/Factory.sol", &[]).exits(1);
    assert!(calls(&run, "Safe.open(uint256)") > 0);
}

#[test]
fn a_second_attacker_reenters_past_a_lock() {
    find("Accomplice", "ether-theft", &[]);
}

#[test]
fn reentrant_calls_nest_and_their_arguments_are_solved() {
    assert_eq!(find("Nested", "assertion", &[])["steps"], 4);
}

#[test]
fn a_callback_is_explored_although_no_branch_shows_it() {
    assert_eq!(find("Busy", "assertion", &[])["steps"], 2);
}

#[test]
fn an_attacker_refuses_ether_under_a_stipend() {
    find("Refusal", "assertion", &[]);
}

#[test]
fn a_hashed_literal_is_taken_from_the_source() {
    find("Literal", "assertion", &[]);
}

#[test]
fn answers_to_static_calls_are_solved() {
    find("Feed", "assertion", &[]);
}

#[test]
fn an_array_index_is_aimed_at_the_owner() {
    find("Overwrite", "selfdestruct", &["--no-oracle", "overflow"]);
}

#[test]
fn no_sequence_is_longer_than_max_depth() {
    fuzz("search/Steps.sol", &["--max-depth", "3"]).exits(0);
    assert_eq!(find("Steps", "assertion", &["--max-depth", "4"])["steps"], 4);
}

#[test]
fn workers_together_run_exactly_max_txs() {
    for workers in ["1", "3"] {
        let flags = ["--workers", workers, "--max-txs", "12345"];
        assert_eq!(fuzz("search/Steps.sol", &flags).summary()["transactions"], 12345);
    }
}

#[test]
fn a_named_place_gets_more_calls_and_an_unknown_one_is_refused() {
    let share = |flags| calls(&fuzz("search/Tally.sol", flags).exits(0), "Tally.second(uint8)");
    assert!(share(&["--target", "Tally.second"]) > share(&[]) * 5 / 4);
    fuzz("search/Tally.sol", &["--target", "Tally.sol:12"]).exits(0);
    fuzz("search/Tally.sol", &["--target", "fifth"]).exits(2).says("\"fifth\" matches no code");
    fuzz("search/Tally.sol", &["--target", "Tally.sol:1"]).exits(2).says("matches no code");
}

#[test]
fn a_stored_corpus_restores_the_coverage() {
    let sandbox = Sandbox::new();
    let target = fixture("search/Password.sol");
    let flags = |count| ["--no-oracle", "assertion", "--max-txs", count];
    let first = sandbox.fuzz(&target, &flags("200000")).says("every call reverted").summary();
    let resumed = sandbox.fuzz(&target, &flags("1")).exits(0).summary();
    let fresh = fuzz("search/Password.sol", &flags("1")).summary();
    assert_eq!(resumed["coverage"], first["coverage"]);
    assert!(fresh["coverage"]["blocks_hit"].as_u64() < first["coverage"]["blocks_hit"].as_u64());
}

/// A sandbox that holds `Puzzles.sol`, and the number of its bugs.
fn puzzles(kind: &str) -> (Sandbox, usize) {
    let (sandbox, puzzles) = (Sandbox::new(), generator::generate(kind, 100).unwrap());
    sandbox.write("Puzzles.sol", puzzles.source);
    (sandbox, puzzles.bugs)
}

#[test]
fn generated_contracts_give_up_every_planted_bug() {
    for kind in generator::KINDS {
        let (sandbox, bugs) = puzzles(kind);
        let run = sandbox.fuzz("Puzzles.sol", &["--max-txs", "1000000"]).exits(1);
        assert_eq!(run.findings("kind").len(), bugs, "{kind}: {run}");
    }
}

#[test]
fn the_directed_scheduler_needs_under_half_the_transactions_among_many_functions() {
    let transactions = |scheduler| {
        let flags = ["--until-finding", "--max-txs", "5000000", "--scheduler", scheduler];
        puzzles("crowd").0.fuzz("Puzzles.sol", &flags).summary()["transactions"].as_u64().unwrap()
    };
    let (directed, uniform) = (transactions("directed"), transactions("uniform"));
    assert!(2 * directed < uniform, "{directed} against {uniform}");
}

#[test]
fn a_seed_repeats_under_either_engine() {
    let machines = puzzles("machines").0;
    let targets =
        [machines.path("Puzzles.sol"), repository("crates/gannet/tests/fixtures/search/Accomplice.sol")];
    for target in targets {
        let outcome = |engine| {
            let sandbox = Sandbox::new();
            let run = sandbox.fuzz(target.to_str().unwrap(), &["--engine", engine, "--seed", "7"]);
            let stored = |name| sandbox.read(&format!("gannet-out/corpus/{name}"));
            let corpus: Vec<_> = sandbox.list("gannet-out/corpus").into_iter().map(stored).collect();
            (run.summary()["functions"].clone(), run.findings("file"), corpus)
        };
        let native = outcome("auto");
        assert!(!native.1.is_empty() && !native.2.is_empty());
        assert_eq!(native, outcome("interpreter"));
    }
}

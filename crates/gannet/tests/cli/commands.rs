//! The commands, their exit codes and what they print.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, fixture, repository};

/// A folder with the example's `Bank.sol` and the fixture `Values.sol`.
pub(crate) fn workspace() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("Bank.sol", fs::read(repository("examples/Bank.sol")).unwrap());
    sandbox.write("Values.sol", fs::read(fixture("commands/Values.sol")).unwrap());
    sandbox
}

/// Finds the bank's theft, and returns the file that it is saved in.
pub(crate) fn rob_bank(sandbox: &Sandbox) -> String {
    sandbox.fuzz("Bank.sol", &["--until-finding"]).exits(1).findings("file").remove(0)
}

/// The fix also moves every line.
pub(crate) fn fix_bank(sandbox: &Sandbox) {
    let fixed = sandbox.read("Bank.sol").replace("(bool sent", "balances[msg.sender] = 0;\n(bool sent");
    sandbox.write("Bank.sol", format!("\n{fixed}"));
}

fn write_steps(sandbox: &Sandbox, steps: Value) {
    sandbox.write("steps.json", json!({ "version": 1, "steps": steps }).to_string());
}

fn secret_steps() -> Value {
    json!([
        { "from": "user", "call": "add(uint8)", "args": [200], "times": 3 },
        { "from": "User", "call": "open(string secret)", "args": ["a gannet dives at 100 km/h"] },
        { "from": "attacker", "to": "Values", "call": "add(uint8)", "args": ["1"], "wait": { "seconds": 60 } },
        { "from": "attacker", "call": "check()" },
    ])
}

#[test]
fn a_theft_is_drawn_as_a_tree_with_its_line_and_its_gains() {
    let run = workspace().run(&["fuzz", "Bank.sol", "--until-finding", "--workers=1", "--seed=1"]).exits(1);
    let run = run.prints("Bank.sol:15  (bool sent, ) = msg.sender.call{value: amount}(\"\");");
    let run = run.prints(
        "3. attacker → bank.withdraw()\n     └─ in callback 1\n        └─ attacker → bank.withdraw()\n",
    );
    let run = run.prints("\n  attacker  +").says("Oracles on: ").says("off: ").says(" reached, ");
    assert!(!run.stdout.contains('\x1b') && !run.stderr.contains('\x1b'), "{run}");
}

#[test]
fn the_summary_has_its_fixed_keys_and_is_saved() {
    let sandbox = workspace();
    let run = sandbox.fuzz("Values.sol", &["--max-txs", "5000"]).exits(0);
    let summary = run.summary();
    assert_eq!(sandbox.read("gannet-out/summary.json"), run.stdout);
    assert_eq!(summary["transactions"], 5000);
    let total = |key: &str| {
        summary["functions"].as_array().unwrap().iter().map(|row| row[key].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!((total("calls"), total("reverted")), (5000, summary["reverted"].as_u64().unwrap()));
    assert!(summary["coverage"]["blocks_hit"].as_u64() <= summary["coverage"]["blocks_total"].as_u64());
    assert!(summary["fuzz_seconds"].is_f64() && summary["startup_seconds"].is_f64());
    assert_eq!((&summary["findings"], &summary["notes"]), (&json!([]), &json!([])));
}

#[test]
fn replay_exits_1_until_the_bug_is_fixed() {
    let sandbox = workspace();
    let file = rob_bank(&sandbox);
    sandbox.run(&["replay", &file]).exits(1).prints("attacker.receive{value: ").prints("ether-theft: ");
    sandbox.write("Bank.sol", format!("\n\n{}", sandbox.read("Bank.sol")));
    sandbox.run(&["replay", "gannet-out"]).exits(1).prints("Bank.sol:17");
    fix_bank(&sandbox);
    sandbox.run(&["replay", &file]).exits(0).prints("No longer occurs");
    sandbox.run(&["replay", "gannet-out"]).exits(0);
}

#[test]
fn replay_finds_its_target_after_a_move_and_takes_another() {
    let sandbox = Sandbox::new();
    sandbox.write("old/Bank.sol", fs::read(repository("examples/Bank.sol")).unwrap());
    let run = sandbox.fuzz("old/Bank.sol", &["--out", "old/out", "--until-finding"]).exits(1);
    sandbox.write("alone.json", sandbox.read(&run.findings("file")[0]));
    sandbox.run(&["replay", "alone.json"]).exits(1);
    fs::rename(sandbox.path("old"), sandbox.path("new place")).unwrap();
    sandbox.run(&["replay", "new place/out"]).exits(1);

    sandbox.run(&["replay", "alone.json"]).exits(2).says("old/Bank.sol is not there");
    sandbox.write("Vault.sol", sandbox.read("new place/Bank.sol").replace("contract Bank", "contract Vault"));
    sandbox
        .run(&["replay", "alone.json", "Vault.sol", "--contract", "Vault"])
        .exits(1)
        .prints("vault.withdraw()");
}

#[test]
fn a_trace_decodes_calls_events_results_and_errors() {
    let sandbox = workspace();
    let order = json!([[["user2", [-1, "0x10"], "hi \"you\""]], "0x0102", "0xdeadbeef", true]);
    write_steps(
        &sandbox,
        json!([
            { "from": "user", "call": "place((address,int16[2],string)[],bytes,bytes4,bool)", "args": order, "value": "1.5 ether" },
            { "from": "user", "call": "add(uint8)", "args": [7] },
            { "from": "user", "call": "add(uint8)", "args": [1] },
        ]),
    );
    let run = sandbox.run(&["replay", "steps.json", "Values.sol"]).exits(0);
    let call = r#"values.place{value: 1.5 ether}(orders: [(user2, [-1, 16], "hi \"you\"")], blob: 0x0102, tag: 0xdeadbeef, flag: true)"#;
    let run = run.prints(call).prints("emit Seen(who: user, size: 452)").prints("← 7");
    run.prints("← revert TooSmall(least: 3) at Values.sol:27").prints("user    -1.5 ether");
}

#[test]
fn a_hand_written_sequence_seeds_the_search() {
    let sandbox = workspace();
    write_steps(&sandbox, secret_steps());
    sandbox.write("steps.json", format!("\u{feff}{}\r\n", sandbox.read("steps.json")));
    let run = sandbox.fuzz("Values.sol", &["--sequence", "steps.json", "--until-finding"]).exits(1);
    assert_eq!(run.finding("assertion")["steps"], 2);
}

#[test]
fn shrink_keeps_the_finding_or_the_coverage_and_replaces_nothing() {
    let sandbox = workspace();
    write_steps(&sandbox, secret_steps());
    let original = sandbox.read("steps.json");
    sandbox.run(&["shrink", "steps.json", "Values.sol"]).exits(0).says("from 6 calls to 2");
    sandbox.run(&["replay", "steps.min.json"]).exits(1);
    assert!(sandbox.read("steps.min.t.sol").contains("a gannet dives"));

    sandbox
        .run(&["shrink", "steps.json", "Values.sol", "--keep", "coverage"])
        .exits(0)
        .says("from 6 calls to 4");
    sandbox.run(&["show", "steps.min-2.json"]).exits(0).prints("4. ");
    sandbox
        .run(&["shrink", "steps.json", "Values.sol", "--out", "Bank.sol"])
        .exits(2)
        .says("Bank.sol exists");
    assert_eq!(sandbox.read("steps.json"), original);
}

#[test]
fn show_needs_no_contract() {
    let sandbox = workspace();
    let file = rob_bank(&sandbox);
    fs::remove_file(sandbox.path("Bank.sol")).unwrap();
    sandbox.run(&["show", &file]).exits(0).prints("ether-theft: ").prints("└─ attacker → bank.withdraw()");
    for (name, value) in [("a", 1), ("b", 2)] {
        let steps = json!([{ "from": "user", "call": "add(uint8)", "args": [value], "times": 2 }]);
        sandbox.write(&format!("corpus/{name}.json"), json!({ "steps": steps }).to_string());
    }
    sandbox
        .run(&["show", "corpus"])
        .exits(0)
        .prints("1 distinct sequence in 2 files")
        .prints("2  a.json  add ×2");
}

#[test]
fn a_faulty_sequence_is_refused_with_its_cause() {
    let sandbox = workspace();
    let nested = json!([{ "calls": [{ "from": "user", "call": "check()" }] }]);
    for (step, cause) in [
        (json!({ "from": "mallory" }), "\"mallory\" is neither an address nor one of attacker"),
        (json!({ "from": "user", "call": "add(uint8)" }), "step 1: add(uint8) takes 1 argument, not 0"),
        (json!({ "from": "user", "call": "add(uint8)", "args": [256] }), "256 is not a valid uint8"),
        (json!({ "from": "user", "call": "add" }), "not a signature"),
        (json!({ "from": "user", "call": "sub(uint8)", "args": [1], "valeu": 1 }), "unknown field `valeu`"),
        (json!({ "from": "user", "value": "lots" }), "not an amount"),
        (json!({ "from": "user", "times": 1u64 << 60 }), "at most 100000 steps"),
        (json!({ "from": "user", "replies": nested }), "only an attacker contract"),
    ] {
        write_steps(&sandbox, json!([step]));
        sandbox.run(&["replay", "steps.json", "Values.sol"]).exits(2).says(cause);
    }
    sandbox.fuzz("Values.sol", &["--sequence", "steps.json"]).exits(2);
    write_steps(&sandbox, json!([{ "from": "user", "call": "chekc()" }]));
    sandbox.run(&["replay", "steps.json", "Values.sol"]).exits(0).says("chekc(), which no contract here has");
    sandbox.run(&["replay", "steps.json"]).exits(2).says("records no target");
    sandbox.write("steps.json", r#"{ "version": 2, "moves": [] }"#);
    sandbox.run(&["show", "steps.json"]).exits(2).says("version 2");
}

#[test]
fn a_run_that_could_test_nothing_exits_2() {
    let sandbox = workspace();
    let oracles = gannet_judge::Oracle::ALL.map(gannet_judge::Oracle::name).join(",");
    sandbox.fuzz("Bank.sol", &["--no-oracle", &oracles]).exits(2).says("every oracle is off");
    sandbox.fuzz("Bank.sol", &["--oracle", "luck"]).exits(2).says("ether-theft");
    sandbox.fuzz("Bank.sol", &["--max-txs", "0"]).exits(2);
    sandbox.fuzz("Bank.sol", &["--out", "Values.sol"]).exits(2).says("cannot access");
    sandbox.write("C.sol", "pragma solidity 0.8.19; contract C { function f() external { revert(); } }");
    sandbox.fuzz("C.sol", &[]).exits(2).says("every call reverted");
    sandbox.run(&["replay", "."]).exits(2).says("no output folder");
}

#[test]
fn a_contract_cannot_write_to_the_terminal() {
    let sandbox = Sandbox::new();
    let found =
        sandbox.fuzz(&fixture("proofs/Worlds.sol"), &["--contract", "Hostile", "--until-finding"]).exits(1);
    for run in [sandbox.run(&["replay", "gannet-out"]), sandbox.run(&["show", "gannet-out"]), found] {
        let text = if run.stdout.starts_with('{') { &run.stderr } else { &run.stdout };
        assert!(text.contains("[2J") && !text.contains(['\x1b', '\u{202e}']), "{run}");
    }
}

#[test]
fn a_closed_pipe_changes_neither_the_reports_nor_the_exit_code() {
    let sandbox = workspace();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sandbox.command(&["fuzz", "Bank.sol", "--until-finding", "--workers=1", "--seed=1"]);
    let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
    assert_eq!(status.code(), Some(1));
    assert!(sandbox.read("gannet-out/summary.json").contains("ether-theft"));
}

#[test]
#[cfg(unix)]
fn a_signal_ends_the_search_with_complete_reports() {
    for signal in ["INT", "TERM"] {
        let sandbox = workspace();
        let mut command =
            sandbox.command(&["fuzz", "Bank.sol", "--time", "forever", "--workers=1", "--json"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(stderr.any(|line| line.unwrap().contains("findings/ether-theft")));
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        let run = Run::from(child.wait_with_output().unwrap()).exits(1);
        assert_eq!(run.summary()["interrupted"], true);
        assert_eq!(sandbox.read("gannet-out/summary.json"), run.stdout);
    }
}

#[test]
fn an_old_evm_version_is_compiled_for_and_recorded() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "C.sol",
        "pragma solidity ^0.8.20; contract C { function f(uint a) external { assert(a != 7); } }",
    );
    sandbox.fuzz("C.sol", &["--evm-version", "london", "--until-finding"]).exits(1);
    sandbox.run(&["replay", "gannet-out"]).exits(1);
}

#[test]
fn a_finding_that_cannot_be_checked_is_not_called_fixed() {
    let sandbox = Sandbox::new();
    let source = "pragma solidity 0.8.19; contract C { function f() external {} function echidna_no() external returns (bool) {} }";
    sandbox.write("C.sol", source);
    sandbox.fuzz("C.sol", &["--until-finding"]).exits(1);
    sandbox.write("C.sol", source.replace("echidna_no", "no"));
    sandbox.run(&["replay", "gannet-out"]).exits(2).says("has no property");
}

#[test]
fn removing_a_function_is_a_fix_and_renaming_it_is_not() {
    let sandbox = workspace();
    let (file, source) = (rob_bank(&sandbox), sandbox.read("Bank.sol"));
    sandbox.write("Bank.sol", source.replace("withdraw()", "take()"));
    sandbox.run(&["replay", &file]).exits(2).says("withdraw() is gone and take() is new");
    sandbox.write("Bank.sol", source.replace("withdraw() external", "withdraw() internal"));
    sandbox.run(&["replay", &file]).exits(0).prints("No longer occurs");
}

#[test]
fn editing_a_findings_line_is_no_fix() {
    for (kind, line) in [("assertion", "assert(x != 4);"), ("overflow", "total -= x;")] {
        let sandbox = Sandbox::new();
        let write = |line: &str| {
            let start = "pragma solidity 0.7.6; contract C { uint total; function f(uint x) external {";
            sandbox.write("C.sol", format!("{start}\n{line}\n}} }}"));
        };
        write(line);
        sandbox.fuzz("C.sol", &["--until-finding"]).exits(1).finding(kind);
        write(&format!("/* moved */ {} // and edited", line.replace('x', "(x)")));
        sandbox.run(&["replay", "gannet-out"]).exits(1);
    }
}

#[test]
fn the_next_assert_is_another_finding() {
    let sandbox = Sandbox::new();
    let source = "pragma solidity 0.8.19; contract C { function f(uint x) external { uint y = x;
        assert(y != 4);
        assert(x + 1 != 5);
    } }";
    sandbox.write("C.sol", source.replace("assert(x + 1 != 5);", ""));
    sandbox.fuzz("C.sol", &["--until-finding"]).exits(1);
    sandbox.write("C.sol", source.replace("y = x", "y = x / 8"));
    sandbox.run(&["replay", "gannet-out"]).exits(0).prints("No longer occurs");
}

#[test]
fn show_names_the_contract_that_lost_ether() {
    let sandbox = Sandbox::new();
    let source = "pragma solidity 0.8.19; contract Till { constructor() payable {}
        function take() external { payable(msg.sender).transfer(address(this).balance); } }";
    sandbox.write("Till.sol", source);
    let theft = sandbox.fuzz("Till.sol", &["--until-finding"]).exits(1).finding("ether-theft");
    let file = theft["test"].as_str().unwrap().replace(".t.sol", ".json");
    let run = sandbox.run(&["show", &file]).exits(0);
    assert!(run.stdout.lines().any(|line| line.split_whitespace().eq(["till", "-10", "ether"])), "{run}");
}

//! What counts as a finding, a note or nothing.

use std::fs;

use crate::support::{Run, Sandbox, fixture, fuzz, repository};

const NONE: [&str; 0] = [];

fn run(file: &str, contract: &str, flags: &[&str]) -> Run {
    fuzz(&format!("oracles/{file}.sol"), &[&["--contract", contract], flags].concat())
}

/// The lines of a fixture that end in these comments, in the order of [`lines`].
fn marked(file: &str, comments: &[&str]) -> Vec<usize> {
    let source = fs::read_to_string(fixture(&format!("oracles/{file}.sol"))).unwrap();
    let line_of =
        |comment| source.lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap() + 1;
    comments.iter().map(line_of).collect()
}

fn lines(run: &Run) -> Vec<usize> {
    let locations = run.findings("location");
    let mut lines: Vec<_> =
        locations.iter().map(|it| it.rsplit(':').next().unwrap().parse().unwrap()).collect();
    lines.sort();
    lines
}

/// One test for each contract, so that they run in parallel and fail by name.
macro_rules! cases {
    ($check:ident: $($test:ident($($argument:expr),*);)*) => {
        $(#[test] fn $test() { $check($($argument),*) })*
    };
}

fn is_silent(file: &str, contract: &str) {
    let run = run(file, contract, &[]).exits(0);
    assert_eq!(run.notes("title"), NONE, "{run}");
}

cases! { is_silent:
    paying_last_is_safe("Safe", "EffectsFirst");
    a_lock_is_safe("Safe", "Locked");
    a_stipend_allows_no_reentry("Safe", "Stipend");
    what_the_owner_gives_an_attacker_is_no_theft("Safe", "OwnerPays");
    an_attacker_can_be_named_anywhere_in_the_input("Safe", "OddNames");
    an_allowance_is_consent("Safe", "Allowances");
    only_effects_that_commit_count("Safe", "Simulator");
    a_repaid_loan_is_no_gain("Safe", "FlashLender");
    attackers_may_ruin_their_own_wallets("Safe", "WalletFactory");
    a_generated_token_gives_attackers_nothing("Safe", "Exchange");
    an_attackers_panic_is_not_the_contracts("Safe", "PassesErrorsOn");
    an_assert_behind_another_error_does_not_count("Safe", "RefusesAfterAssert");
    a_caught_assert_does_not_count("Safe", "CatchesAssert");
    safe_math_is_no_overflow_and_no_assertion("Old", "UsesSafeMath");
    deliberate_wraps_do_not_count("Old", "DeliberateWraps");
    checked_and_passing_wraps_do_not_count("Old", "HarmlessWraps");
    other_panics_are_opt_in("Assertions", "Panics");
    unchecked_blocks_are_opt_in("Assertions", "Unchecked");
    leaks_are_opt_in("Thefts", "Leaky");
    a_selfdestruct_for_the_owner_is_opt_in("Thefts", "KillableForOwner");
    a_sweep_with_nothing_to_take_is_no_theft("Thefts", "Sweeper");
    a_harness_is_not_checked_for_theft("Thefts", "Harness");
}

fn is_safe_in_open_zeppelin(contract: &str) {
    let library = repository("node_modules/@openzeppelin/contracts");
    assert!(library.exists(), "run scripts/install-tools first");
    run("OpenZeppelin", contract, &[]).exits(0);
}

cases! { is_safe_in_open_zeppelin:
    pull_payments_are_safe("Payroll");
    a_payment_splitter_is_safe("PaymentSplitter");
    a_vesting_wallet_is_safe("VestingWallet");
    a_refund_escrow_is_safe("RefundEscrow");
    a_transparent_proxy_is_safe("TransparentUpgradeableProxy");
}

fn is_noted(contract: &str, excuse: &str) {
    let run = run("Designs", contract, &[]).exits(0);
    assert!(run.notes("title").iter().any(|title| title.contains(excuse)), "{run}");
}

cases! { is_noted:
    a_lottery_is_a_note("Lottery", "luck");
    a_game_that_is_mostly_won_is_a_note("Dice", "luck");
    a_game_on_the_block_number_is_a_note("EvenBlocks", "luck");
    playing_last_is_a_note("LastBidWins", "deals with");
    a_secret_that_the_search_knows_is_a_note("HashLock", "deals with");
    the_owners_rate_is_a_note("OwnersBonus", "opens the way");
    a_keepers_fee_is_a_note("PaysKeepers", "deals with");
    naming_an_attacker_by_hash_is_a_note("HashedOwner", "deals with");
    a_raffle_is_a_note("Raffle", "luck");
    interest_is_a_note("Savings", "interest");
    fixed_interest_is_a_note("FixedTerm", "interest");
    a_faucet_is_a_note("Faucet", "faucet");
    a_capped_faucet_is_a_note("CappedFaucet", "faucet");
    a_share_of_a_donation_is_a_note("ShareVault", "donation");
    buying_from_an_attacker_is_a_note("Market", "deals with");
    outbidding_an_attacker_is_a_note("Throne", "deals with");
    a_filled_offer_is_a_note("Offers", "deals with");
    a_lost_bet_is_a_note("OddsAndEvens", "deals with");
    an_approval_by_number_is_a_note("Grants", "deals with");
    an_opened_withdrawal_is_a_note("Opened", "opens the way");
    paying_an_implementation_is_a_note("TillProxy", "direct call");
    a_fee_on_a_credit_is_a_note("CreditsAfterFee", "deals with");
    a_daily_bounty_is_a_note("DailyBounty", "reward");
    a_cashback_is_a_note("Cashback", "reward");
    a_users_tip_is_a_note("Tips", "opens the way");
    a_small_airdrop_is_a_note("Airdrop", "reward");
    a_renounced_contract_is_a_note("Renounced", "opens the way");
}

fn is_found(contract: &str, kind: &str, title: &str) {
    let run = run("Thefts", contract, &["--until-finding", "--max-txs", "3000000"]).exits(1);
    assert!(run.finding(kind)["title"].as_str().unwrap().contains(title), "{run}");
}

cases! { is_found:
    reentry_into_another_function("CrossFunction", "ether-theft", "re-entry into move()");
    reentry_into_another_contract("CrossContract", "ether-theft", "re-entry into transferAll()");
    an_attacker_poses_as_a_feed("TrustsAnyFeed", "ether-theft", "redeem()");
    a_diverted_payment_is_theft("OpenBeneficiary", "ether-theft", "collect()");
    a_seized_contract_is_theft("Uninitialised", "ether-theft", "rescue()");
    starting_a_contract_is_no_permission("StartedByOwner", "ether-theft", "withdraw()");
    a_faucet_hides_no_theft("FaucetWithHole", "ether-theft", "");
    anothers_small_refund_is_no_faucet("Tickets", "ether-theft", "refundFor()");
    taking_all_is_no_share("AnyDepositorTakesAll", "ether-theft", "withdraw()");
    a_delayed_takeover_is_no_interest("SlowTakeover", "ether-theft", "inherit()");
    reentry_within_the_owners_call("TrustsOrigin", "ether-theft", "re-entry into payOut()");
    a_payable_constructor_is_a_victim("Generous", "ether-theft", "5 ether");
    a_property_keeps_the_defaults("WithProperty", "ether-theft", "withdraw()");
    a_narrow_window_is_no_luck("NarrowWindow", "ether-theft", "sweep()");
    taking_a_whole_deposit_is_no_faucet("Lockers", "ether-theft", "empty()");
    a_late_double_refund_is_no_game("LateRefunds", "ether-theft", "refund()");
    collecting_twice_is_no_dealing("RepeatedRefunds", "ether-theft", "refund()");
    a_share_of_anothers_deposit_is_theft("CheapShares", "ether-theft", "withdraw()");
    crediting_a_value_twice_is_no_game("CreditsEach", "ether-theft", "withdraw()");
    a_sale_hides_no_reentry("ReentrantMarket", "ether-theft", "re-entry into collect()");
    a_victims_request_is_no_permission("QueuedExits", "ether-theft", "finish()");
    collecting_again_at_once_is_no_interest("EndlessInterest", "ether-theft", "");
    taking_a_role_is_no_faucet("PettyCash", "ether-theft", "spend()");
    ending_a_sale_is_no_permission("EndedSale", "ether-theft", "sweep()");
    an_endless_share_is_no_bounty("EndlessBounty", "ether-theft", "harvest()");
    selfdestruct_for_an_attacker("Killable", "selfdestruct", "kill()");
    delegatecall_to_an_attacker("OpenProxy", "delegatecall", "run()");
}

fn is_found_on_request(file: &str, contract: &str, flags: &[&str], kind: &str) {
    assert_eq!(run(file, contract, flags).exits(1).findings("kind"), [kind]);
}

cases! { is_found_on_request:
    any_panic("Assertions", "Panics", &["--oracle", "panic"], "panic");
    unchecked_overflow("Assertions", "Unchecked", &["--oracle", "unchecked-overflow"], "overflow");
    overflow_under_checked_arithmetic("Assertions", "Unchecked", &["--oracle", "overflow"], "overflow");
    ether_leak("Thefts", "Leaky", &["--oracle", "ether-leak"], "ether-leak");
    any_selfdestruct("Thefts", "KillableForOwner", &["--oracle", "any-selfdestruct"], "selfdestruct");
    a_forced_balance("Thefts", "Sweeper", &["--starting-balance", "3ether"], "ether-theft");
    theft_in_a_harness("Thefts", "Harness", &["--oracle", "ether-theft"], "ether-theft");
    stand_ins_answer_for_unknown_addresses("Assertions", "FixedFeed", &["--stand-ins"], "assertion");
    an_assert_in_a_reentrant_call("Assertions", "DuringCallback", &[], "assertion");
    attackers_refuse_ether_under_a_stipend("Assertions", "RefusedEther", &[], "assertion");
    an_event_in_a_property_counts("Assertions", "AlarmInProperty", &[], "assertion");
    an_invariant_has_what_set_up_creates_called("Assertions", "Invariant", &[], "property");
    libraries_are_linked("Setup", "Linked", &[], "assertion");
    a_constructor_gets_other_values_until_it_accepts("Setup", "Picky", &[], "assertion");
}

fn is_placed(file: &str, contract: &str, comments: &[&str]) {
    let run = run(file, contract, &[]).exits(1);
    assert_eq!(lines(&run), marked(file, comments), "{run}");
}

cases! { is_placed:
    each_assert_is_one_finding_from_any_entry("Assertions", "TwoAsserts", &["one assert", "another assert"]);
    merged_asserts_are_told_apart("Assertions", "EqualBranches", &["first branch", "second branch"]);
    merged_functions_are_told_apart("Assertions", "EqualTails", &["square", "single", "always"]);
    a_helpers_callers_are_told_apart("Assertions", "SharedHelper", &["first use", "second use"]);
    an_event_and_its_assert_are_one("Assertions", "EventThenAssert", &["north", "south"]);
    a_created_contract_is_called_and_located("Assertions", "Factory", &["made while fuzzing"]);
    only_asserts_count_among_old_checks("Old", "ImplicitChecks", &["old assert"]);
    a_stored_wrap_is_located("Old", "Underflow", &["underflow"]);
}

fn has_titles(file: &str, contract: &str, flags: &[&str], titles: &[&str]) {
    assert_eq!(run(file, contract, flags).exits(1).findings("title"), titles);
}

cases! { has_titles:
    a_title_holds_the_message("Assertions", "EventThenAssert", &[],
        &["assertion fails in walk(): north", "assertion fails in walk(): south"]);
    wraps_have_their_own_width_and_sign("Old", "Narrow", &[],
        &["int16 subtraction wraps in sink()", "uint8 addition wraps in grow()"]);
    wraps_that_only_look_deliberate_count("Old", "AccidentalWraps", &[], &[
        "int128 subtraction wraps in negate()",
        "uint256 addition wraps in cast()",
        "uint256 subtraction wraps in take()",
        "uint8 addition wraps in addMasked()",
        "uint8 subtraction wraps in overrun()",
    ]);
    an_optimised_decrement_wraps("Old", "Decrement", &[], &["uint256 subtraction wraps in take()"]);
    a_wrap_that_passes_a_check_lasts("Old", "WrappedPrice", &[], &["uint256 multiplication wraps in buy()"]);
    old_checks_are_panics("Old", "ImplicitChecks", &["--oracle", "panic", "--no-oracle", "assertion"],
        &["panic in divide(): division or modulo by zero", "panic in read(): array out-of-bounds access"]);
    each_property_is_reported_once("Assertions", "Properties", &["--property", "belowThree"], &[
        "property belowThree() is false",
        "property echidna_below_two() is false",
        "property fuzz_always_true_at_start() is false",
        "property property_below_four() reverts: too many",
    ]);
    a_listed_event_counts_from_the_target("Assertions", "Events", &["--event", "Alarm"],
        &["event Alarm is emitted in sound(): 1"]);
}

#[test]
fn a_simple_reentrancy_shrinks_to_the_victims_deposit_and_three_calls() {
    let finding = run("Thefts", "Reentrant", &[]).exits(1).finding("ether-theft");
    assert_eq!(finding["title"], "attacker gains 1 ether through re-entry into withdraw()");
    assert_eq!(finding["steps"], 4);
}

#[test]
fn bytecode_alone_tells_asserts_from_implicit_checks() {
    let options = gannet_project::Options { no_download: true, ..Default::default() };
    let project = gannet_project::load(fixture("oracles/Old.sol").as_ref(), &options).unwrap();
    let contract = project.choose(Some("ImplicitChecks")).unwrap();
    for (file, code) in [("a.bin", &contract.deploy), ("b.bin-runtime", &contract.runtime)] {
        let sandbox = Sandbox::new();
        sandbox.write(file, code.as_ref().unwrap().bytes.to_string());
        let run = sandbox.fuzz(file, &[]).exits(1).says("overflow (needs the source)");
        assert_eq!(run.findings("kind"), ["assertion"], "{run}");
    }
}

#[test]
fn asserts_are_told_apart_via_ir() {
    let sandbox = Sandbox::new();
    sandbox.write("foundry.toml", "[profile.default]\nvia_ir = true\noptimizer = true\n");
    sandbox.write("src/Assertions.sol", fs::read(fixture("oracles/Assertions.sol")).unwrap());
    let run = sandbox.fuzz(".", &["--contract", "TwoAsserts"]);
    assert_eq!(lines(&run), marked("Assertions", &["one assert", "another assert"]), "{run}");
}

#[test]
fn a_listed_giveaway_is_a_note() {
    let run = run("Thefts", "Generous", &["--giveaway", "prize"]).exits(0);
    assert!(run.notes("title")[0].contains("giveaway"), "{run}");
}

#[test]
fn helpers_called_directly_break_no_property_or_assertion() {
    run("Assertions", "Handler", &[]).exits(0);
    let run = run("Assertions", "Handler", &["--all-contracts"]).exits(1);
    assert_eq!(run.findings("kind"), ["assertion", "property"]);
}

#[test]
fn lists_read_hash_and_signature_files_as_people_save_them() {
    let sandbox = Sandbox::new();
    let topic = alloy_primitives::keccak256("Alarm(uint256)");
    sandbox.write("events.txt", format!("\u{feff}# alarms\r\n\r\n{topic:X}: Alarm(uint256) // loud\r\n"));
    let flags = ["--contract", "Events", "--events", "events.txt", "--events-from-anyone"];
    assert_eq!(sandbox.fuzz(&fixture("oracles/Assertions.sol"), &flags).findings("kind").len(), 2);

    let selector = alloy_primitives::hex::encode(&alloy_primitives::keccak256("belowThree()")[..4]);
    sandbox.write("properties.txt", format!("{selector}: belowThree()\n"));
    let flags = ["--contract", "Properties", "--properties", "properties.txt", "--out", "other"];
    sandbox.fuzz(&fixture("oracles/Assertions.sol"), &flags).prints("property belowThree() is false");
}

#[test]
fn constructor_arguments_and_value_come_from_flags() {
    run("Setup", "Configured", &[]).exits(0);
    run("Setup", "Configured", &["--arg", "123", "--arg", "user", "--constructor-value", "7"]).exits(1);
}

fn is_refused(file: &str, contract: &str, flags: &[&str], message: &str) {
    run(file, contract, flags).exits(2).says(message);
}

cases! { is_refused:
    a_constructor_that_always_reverts("Setup", "NeverDeploys", &[], "constructor of NeverDeploys reverts: not today");
    too_few_constructor_arguments("Setup", "Configured", &["--arg", "1"], "takes 2 arguments");
    a_mistyped_constructor_argument("Setup", "Configured", &["--arg", "x", "--arg", "user"], "is no uint256");
    nothing_but_a_property("Setup", "OnlyProperty", &[], "nothing to call");
    cheatcodes_are_not_passed_over("Setup", "UsesCheatcodes", &[], "uses cheatcodes");
    a_computed_cheatcode_address("Setup", "StoresCheatcodes", &[], "uses cheatcodes");
    a_mistyped_property("Setup", "MistypedProperty", &[], "is named like a property");
    unit_tests_are_not_passed_over("Setup", "UnitTests", &[], "Foundry tests such as testFuzz_small");
    an_event_in_the_constructor("Setup", "AlarmInConstructor", &[], "already emits an event");
    an_unknown_property("Setup", "Linked", &["--property", "missing"], "\"missing\" is no function");
    an_unknown_event("Setup", "Linked", &["--event", "Missing"], "\"Missing\" is no event");
    an_unknown_fork("Setup", "Linked", &["--evm-version", "atlantis"], "atlantis");
}

#[test]
fn another_fuzzers_config_marks_a_harness() {
    let bank = fs::read_to_string(repository("examples/Bank.sol")).unwrap();
    for (config, code) in [("src/echidna.yaml", 0), ("src/Medusa.json", 0), ("echidna.yaml", 1)] {
        let sandbox = Sandbox::new();
        sandbox.write("foundry.toml", "");
        sandbox.write("src/Bank.sol", &bank);
        sandbox.write(config, "");
        let run = sandbox.fuzz("src/Bank.sol", &[]).exits(code);
        if code == 0 {
            run.says("opt-in for a harness").says("its settings are not read");
        }
    }
}

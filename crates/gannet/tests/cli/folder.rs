//! The output folder: what is saved, what is resumed, and what is never lost.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::commands::{fix_bank, rob_bank, workspace};
use crate::support::Sandbox;

fn contents(sandbox: &Sandbox, folder: &str) -> BTreeMap<String, String> {
    let names = sandbox.list(folder).into_iter();
    names.map(|name| (name.clone(), sandbox.read(&format!("{folder}/{name}")))).collect()
}

#[test]
fn a_seed_gives_the_same_files_in_any_folder() {
    let (one, other) = (workspace(), workspace());
    one.fuzz("Bank.sol", &[]).exits(1);
    other.fuzz("Bank.sol", &["--out", "elsewhere"]).exits(1);
    for folder in ["corpus", "findings"] {
        let files = contents(&one, &format!("gannet-out/{folder}"));
        assert!(!files.is_empty());
        assert_eq!(files, contents(&other, &format!("elsewhere/{folder}")));
    }
}

#[test]
fn a_corpus_is_resumed_with_its_coverage() {
    let sandbox = workspace();
    let first = sandbox.fuzz("Values.sol", &[]).exits(0).summary();
    let entries = sandbox.list("gannet-out/corpus").len();
    let again = sandbox.fuzz("Values.sol", &["--max-txs", "1"]).exits(0);
    let again = again.says(&format!("Resuming from {entries} sequences")).summary();
    assert!(again["coverage"]["blocks_hit"].as_u64() >= first["coverage"]["blocks_hit"].as_u64());
}

#[test]
fn findings_are_checked_again_first_and_kept_once_fixed() {
    let sandbox = workspace();
    let file = rob_bank(&sandbox);
    let again = sandbox.fuzz("Bank.sol", &["--until-finding"]).exits(1);
    assert_eq!((again.findings("file"), &again.summary()["transactions"]), (vec![file.clone()], &json!(0)));
    assert_eq!(sandbox.fuzz("Bank.sol", &[]).exits(1).findings("file"), [file.as_str()]);

    let before = contents(&sandbox, "gannet-out/findings");
    sandbox.fuzz("Bank.sol", &["--no-oracle", "ether-theft"]).exits(0).says("with this run's settings");
    fix_bank(&sandbox);
    sandbox.fuzz("Bank.sol", &[]).exits(0).says("No longer occurs");
    assert_eq!(contents(&sandbox, "gannet-out/findings"), before);
}

#[test]
fn another_contract_of_the_same_name_is_left_alone() {
    let sandbox = workspace();
    let file = rob_bank(&sandbox);
    let before = sandbox.read(&file);
    sandbox.write("copy/Bank.sol", sandbox.read("Bank.sol"));
    let run = sandbox.fuzz("copy/Bank.sol", &["--until-finding"]).exits(1).says("about other contracts");
    assert!(!run.stderr.contains("Resuming"), "{run}");
    assert_ne!(run.findings("file"), [file.as_str()]);
    assert_eq!(sandbox.read(&file), before);
}

#[test]
fn damaged_and_edited_files_are_named_or_kept() {
    let sandbox = workspace();
    let file = rob_bank(&sandbox);
    let test = file.replace(".json", ".t.sol");
    let edited = sandbox.read(&test).replace("the attackers gained", "they got");
    sandbox.write(&test, &edited);
    sandbox.write(&file, "{ \"steps\": [");
    sandbox.write("gannet-out/corpus/cut.json", "");

    sandbox.run(&["replay", "gannet-out"]).exits(2).says(&file);
    let run = sandbox.fuzz("Bank.sol", &["--until-finding"]).exits(1).says(&file).says("cut.json");
    assert_eq!((sandbox.read(&file), sandbox.read(&test)), ("{ \"steps\": [".into(), edited.clone()));

    let test = run.findings("test").remove(0);
    sandbox.write(&test, &edited);
    assert_ne!(sandbox.fuzz("Bank.sol", &["--until-finding"]).exits(1).findings("test"), [test.as_str()]);
    assert_eq!(sandbox.read(&test), edited);
}

#[test]
fn a_summary_of_someone_elses_is_not_replaced() {
    let sandbox = workspace();
    sandbox.write("summary.json", "{}");
    sandbox.fuzz("Bank.sol", &["--out", "."]).exits(2).says("did not write");
    assert_eq!(sandbox.read("summary.json"), "{}");
}

/// The failure needs these exact bytes, so whatever shrinking leaves and saving writes has to hold them.
#[test]
fn calldata_that_is_not_canonical_is_saved_exactly() {
    let word = |value: u128| format!("{value:064x}");
    let cases = [
        ("f(uint8)", word(0x1ff)),
        ("f(uint8)", format!("{}beef", word(1))),
        ("f(uint8)", "01".into()),
        ("g(string)", format!("{}{}{:0<64}", word(32), word(2), "ff61")),
        ("g(string)", format!("{}{}{}", word(64), word(7), word(0))),
    ];
    for (call, body) in cases {
        let sandbox = Sandbox::new();
        let calldata =
            [&alloy_primitives::keccak256(call)[..4], &alloy_primitives::hex::decode(&body).unwrap()]
                .concat();
        let check =
            format!("{{ assert(keccak256(msg.data) != {}); }}", alloy_primitives::keccak256(&calldata));
        let source = format!(
            "pragma solidity 0.4.26; contract C {{ function f(uint8) {check} function g(string) {check} }}"
        );
        sandbox.write("C.sol", source);
        let steps =
            json!({ "steps": [{ "from": "user", "data": alloy_primitives::hex::encode(&calldata) }] });
        sandbox.write("steps.json", steps.to_string());
        sandbox.run(&["shrink", "steps.json", "C.sol", "--keep", "finding"]).exits(0);
        let saved: Value = serde_json::from_str(&sandbox.read("steps.min.json")).unwrap();
        assert_eq!(saved["steps"][0]["call"], call);
        sandbox.run(&["replay", "steps.min.json"]).exits(1);
    }
}

//! Real forge runs the generated tests: each must fail for its harm, and pass once the bug is fixed.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use gannet_judge::Oracle;
use gannet_project::Options;
use serde_json::Value;

use crate::support::{Run, Sandbox, fixture, repository};

/// A contract, the one oracle to use, more flags, and the message that its test fails with.
type Case = (&'static str, &'static str, &'static [&'static str], &'static str);

const KINDS: [Case; 9] = [
    ("Theft", "ether-theft", &[], "the attackers gained ether"),
    ("Leak", "ether-leak", &[], "ether leaked to 0x"),
    ("Destruction", "selfdestruct", &[], "destruction was destroyed in favour of attacker"),
    ("Delegation", "delegatecall", &[], "delegation ran the code of an attacker"),
    ("Property", "property", &[], "the property echidna_small() is broken"),
    ("Assertion", "assertion", &[], "failed in assertion"),
    ("ReentrantAssertion", "assertion", &[], "failed in reentrantAssertion"),
    ("Alarm", "assertion", &[], "alarm logged the failure"),
    ("Division", "panic", &[], "division"),
];

const WRAPS: [Case; 4] = [
    ("PackedStore", "overflow", &[], "packedStore stored a number that wrapped"),
    ("WrongStore", "overflow", &[], "wrongStore stored a number that wrapped"),
    ("WrongPayment", "overflow", &[], "was paid an amount that wrapped"),
    ("WrongCall", "overflow", &[], "ledger was passed a number that wrapped"),
];

const CONSTRUCTOR: &[&str] =
    &["--arg", "user", "--arg", "box", "--arg", "[1,7]", "--constructor-value", "2ether"];

const WORLDS: [Case; 9] = [
    ("Constructed", "assertion", CONSTRUCTOR, "an assertion failed in constructed"),
    ("Blocks", "assertion", &[], "an assertion failed in blocks"),
    ("Transactions", "assertion", &[], "an assertion failed in transactions"),
    ("Priced", "assertion", &[], "an assertion failed in priced"),
    ("AsksTwice", "selfdestruct", &[], "asksTwice was destroyed"),
    ("Parent", "assertion", &[], "an assertion failed in 0x"),
    (
        "Bereft",
        "assertion",
        &["--evm-version=paris", "--all-contracts=false"],
        "an assertion failed in bereft",
    ),
    ("Counter", "unchecked-overflow", &[], "counter stored a number that wrapped"),
    ("Hostile", "assertion", &[], "hostile logged the failure"),
];

/// A Foundry project that pins one compiler for all its files.
struct Project {
    sandbox: Sandbox,
    version: &'static str,
    /// The message that each test file should fail with.
    expected: BTreeMap<String, &'static str>,
}

impl Project {
    fn new(version: &'static str, settings: &str) -> Self {
        let options = Options { no_download: true, ..Options::default() };
        let solc = gannet_project::solc_executable(&version.parse().unwrap(), &options).unwrap();
        let sandbox = Sandbox::new();
        sandbox.write("project/foundry.toml", format!("[profile.default]\nsolc = {solc:?}\n{settings}"));
        Self { sandbox, version, expected: BTreeMap::new() }
    }

    /// Fuzzes `target` and copies the finding's test into the project.
    fn prove(&mut self, target: &str, (contract, oracle, flags, message): Case) {
        let others = Oracle::ALL.map(Oracle::name).into_iter().filter(|other| *other != oracle);
        let others = others.collect::<Vec<_>>().join(",");
        let mut arguments = vec!["--contract", contract, "--solc-version", self.version, "--until-finding"];
        arguments.extend(["--oracle", oracle, "--no-oracle", &others, "--max-txs", "3000000"]);
        arguments.extend(flags);
        let test = self.sandbox.fuzz(target, &arguments).exits(1).findings("test").remove(0);
        let name = format!("test/{contract}.t.sol");
        self.sandbox.write(&format!("project/{name}"), self.sandbox.read(&test));
        self.expected.insert(name, message);
    }

    /// Why each test file fails, or `None` where it passes.
    fn forge(&self) -> BTreeMap<String, Option<String>> {
        let mut forge = Command::new(repository(".tools/bin/forge"));
        forge
            .args(["test", "--offline", "--json", "--match-contract", "^Test_"])
            .current_dir(self.sandbox.path("project"));
        let run = Run::from(forge.output().expect("scripts/install-tools installs forge"));
        let suites = run.summary().as_object().unwrap().clone().into_iter();
        let outcome = |(name, suite): (String, Value)| {
            let (test, result) = suite["test_results"].as_object().unwrap().iter().next().unwrap();
            assert!(test.starts_with("test_"), "{name}: {test} failed: {}", result["reason"]);
            let reason = (result["status"] != "Success").then(|| result["reason"].to_string());
            (name.split(':').next().unwrap().to_owned(), reason)
        };
        suites.map(outcome).collect()
    }

    fn assert_all_fail(&self) {
        let outcomes = self.forge();
        for (name, message) in &self.expected {
            let is_harm = outcomes[name].as_ref().is_some_and(|reason| reason.contains(message));
            assert!(is_harm, "{name} should fail with {message:?}: {outcomes:#?}");
        }
    }

    fn assert_all_pass(&self) {
        assert_eq!(self.forge(), self.expected.keys().map(|name| (name.clone(), None)).collect());
    }
}

fn without(source: &str, mark: &str) -> String {
    source.lines().filter(|line| !line.ends_with(mark)).collect::<Vec<_>>().join("\n")
}

fn fixed(source: &str) -> String {
    without(source, "// BUG").replace("// FIX ", "")
}

fn fails_then_passes(file: &str, version: &'static str, settings: &str, cases: &[Case]) {
    let mut source = fs::read_to_string(fixture(&format!("proofs/{file}"))).unwrap();
    if version.starts_with("0.8") {
        source = without(&source, "// BEFORE 0.8");
    }
    let mut project = Project::new(version, settings);
    let elsewhere = format!("elsewhere/contracts/{file}");
    project.sandbox.write("elsewhere/remappings.txt", "");
    project.sandbox.write(&elsewhere, &source);
    cases.iter().for_each(|case| project.prove(&elsewhere, *case));

    let in_project = format!("project/src/any/folder/{file}");
    project.sandbox.write(&in_project, &source);
    project.assert_all_fail();
    if source.contains("// MOVE ") {
        project.sandbox.write(&in_project, source.replace("// MOVE ", ""));
        project.assert_all_fail();
    }
    project.sandbox.write(&in_project, fixed(&source));
    project.assert_all_pass();
}

#[test]
fn every_kind_with_the_oldest_compiler() {
    fails_then_passes("Kinds.sol", "0.4.11", "", &[&KINDS[..], &WRAPS].concat());
}

#[test]
fn every_kind_with_the_last_compiler_that_wraps() {
    fails_then_passes("Kinds.sol", "0.7.6", "", &[&KINDS[..], &WRAPS].concat());
}

#[test]
fn every_kind_with_a_current_compiler_and_an_old_fork() {
    fails_then_passes("Kinds.sol", "0.8.19", "evm_version = \"london\"", &KINDS);
}

#[test]
fn the_world_is_rebuilt_exactly() {
    fails_then_passes("Worlds.sol", "0.8.19", "evm_version = \"paris\"", &WORLDS);
}

#[test]
fn a_target_without_source_is_embedded_as_replaceable_bytecode() {
    let source = fs::read_to_string(repository("examples/Bank.sol")).unwrap();
    let mut project = Project::new("0.8.19", "optimizer = true\nvia_ir = true");
    let deploy_code = |source: &str| {
        project.sandbox.write("Bank.sol", source);
        let options = Options { no_download: true, ..Options::default() };
        let compiled = gannet_project::load(&project.sandbox.path("Bank.sol"), &options).unwrap();
        format!("{:x}", compiled.contracts[0].deploy.as_ref().unwrap().bytes).replace("0x", "")
    };
    let broken = deploy_code(&source);
    let repaired = deploy_code(&source.replace("(bool sent", "balances[msg.sender] = 0; (bool sent"));
    project.sandbox.write("code/Bank.bin", &broken);
    project.prove("code/Bank.bin", ("Bank", "ether-theft", &[], "the attackers gained ether"));
    project.assert_all_fail();

    let test = project.sandbox.read("project/test/Bank.t.sol");
    project.sandbox.write("project/test/Bank.t.sol", test.replace(&broken, &repaired));
    project.assert_all_pass();
}

#[test]
fn a_target_among_the_projects_tests_is_compiled_and_told_from_its_namesake() {
    let mut project = Project::new("0.8.19", "");
    project.sandbox.write("project/src/Bank.sol", "pragma solidity 0.8.19; contract Bank {}");
    project.sandbox.write("project/test/fuzz/Bank.sol", fs::read(repository("examples/Bank.sol")).unwrap());
    project.prove("project/test/fuzz/Bank.sol", ("Bank", "ether-theft", &[], "the attackers gained ether"));
    project.assert_all_fail();
}

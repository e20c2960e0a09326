//! Every kind of target through the binary, and the inputs that must be refused.

use std::process::Command;

use gannet_project::{Options, solc_executable};
use serde_json::Value;

use crate::support::{Sandbox, repository};

const MATH: &str = "pragma solidity 0.8.19;
library Math { function twice(uint8 a) public pure returns (uint) { return uint(a) * 2; } }";
const MAIN: &str = "pragma solidity 0.8.19;
import './Math.sol';
contract Main {
    uint total;
    function add(uint8 a) public { total = Math.twice(a); }
    function check() public view {
        assert(total != 84);
    }
}";
const PLAIN: &str = "pragma solidity 0.8.19;
contract Plain {
    uint immutable secret = 4242;
    function guess(uint32 a, bool sure) public { assert(!sure || a != secret); }
}";

/// A Foundry project with a library, built by forge.
fn built_project() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in [("Math", MATH), ("Main", MAIN), ("Plain", PLAIN)] {
        sandbox.write(&format!("src/{name}.sol"), text);
    }
    sandbox.write("foundry.toml", "[profile.default]\noffline = true");
    let solc =
        solc_executable(&"0.8.19".parse().unwrap(), &Options { no_download: true, ..Options::default() });
    let mut forge = Command::new(repository(".tools/bin/forge"));
    let output =
        forge.args(["build", "--use"]).arg(solc.unwrap()).current_dir(sandbox.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    sandbox
}

#[test]
fn a_file_a_folder_and_an_artifact_link_their_library_and_give_the_same_line() {
    let sandbox = built_project();
    for (index, target) in ["src/Main.sol", ".", "out/Main.sol/Main.json", "out"].into_iter().enumerate() {
        let run =
            sandbox.fuzz(target, &["--contract", "Main", "--until-finding", "--out", &format!("run{index}")]);
        assert_eq!(run.exits(1).findings("location"), ["src/Main.sol:7"], "{target}");
    }
    sandbox.fuzz(".", &[]).exits(2).says("--contract: Main, Plain");
    std::fs::remove_dir_all(sandbox.path("out/Math.sol")).unwrap();
    sandbox.fuzz("out/Main.sol/Main.json", &[]).exits(2).says("unlinked library").says("Math");
}

#[test]
fn bytecode_is_fuzzed_with_and_without_an_abi() {
    let sandbox = built_project();
    let artifact: Value = serde_json::from_str(&sandbox.read("out/Plain.sol/Plain.json")).unwrap();
    sandbox.write("deploy.bin", artifact["bytecode"]["object"].as_str().unwrap());
    sandbox.write("runtime.hex", artifact["deployedBytecode"]["object"].as_str().unwrap());
    sandbox.write("names.json", artifact["abi"].to_string());
    let recovered = format!("fn_0x{}", artifact["methodIdentifiers"]["guess(uint32,bool)"].as_str().unwrap());
    let cases: [(&str, &[&str], &str); 3] = [
        ("deploy.bin", &["--abi", "names.json", "--runtime-code", "runtime.hex"], "guess"),
        ("deploy.bin", &[], &recovered),
        ("runtime.hex", &[], &recovered),
    ];
    for (index, (target, flags, function)) in cases.into_iter().enumerate() {
        let run = sandbox
            .fuzz(target, &[flags, &["--until-finding", "--out", &format!("run{index}")]].concat())
            .exits(1);
        assert!(run.finding("assertion")["title"].as_str().unwrap().contains(function), "{run}");
    }
}

#[test]
fn every_series_of_solc_finds_an_assertion_on_its_line() {
    for version in ["0.4.11", "0.4.26", "0.5.17", "0.6.12", "0.7.6", "0.8.19"] {
        let sandbox = Sandbox::new();
        let source = format!(
            "\u{feff}pragma solidity {version};\r\ncontract Old {{ uint[] list;\r\n\
             function read(uint i) public returns (uint) {{ return list[i] / i; }}\r\n\
             function guess(uint a) public {{ assert(a != 77); }}\r\n}}"
        );
        sandbox.write("my files/Old One.sol", source);
        let run = sandbox.fuzz("my files/Old One.sol", &["--max-txs", "20000"]).exits(1);
        assert_eq!(run.findings("location"), ["Old One.sol:4"], "{version}");
    }
}

#[test]
fn code_may_exceed_24_kilobytes() {
    let sandbox = Sandbox::new();
    let text = "ab".repeat(30_000);
    let source = format!(
        "pragma solidity 0.8.19; contract Large {{ function f(uint a) public {{ assert(a != 7); }}
        function text() public pure returns (string memory) {{ return '{text}'; }} }}"
    );
    sandbox.write("Large.sol", source);
    assert_eq!(sandbox.fuzz("Large.sol", &["--until-finding"]).exits(1).findings("kind"), ["assertion"]);
}

#[test]
fn wrong_input_exits_2_and_names_the_cause() {
    let sandbox = Sandbox::new();
    for (name, text, cause) in [
        ("Syntax.sol", "pragma solidity 0.8.19; contract A { function f( }", "syntax error"),
        (
            "Import.sol",
            "pragma solidity 0.8.19; import './Gone.sol';",
            "cannot find the import \"./Gone.sol\"",
        ),
        (
            "Reverts.sol",
            "pragma solidity 0.8.19; contract A { constructor() { revert('closed'); } function f() public {} }",
            "constructor",
        ),
        ("Half.json", r#"{"abi": [], "bytecode": {"object": "0x6080"#, "truncated"),
        ("Idle.sol", "pragma solidity 0.8.19; contract Idle { uint hidden; }", "nothing to call"),
    ] {
        sandbox.write(name, text);
        sandbox.fuzz(name, &[]).exits(2).says(cause);
    }
}

#[test]
fn a_machine_without_any_compiler_is_told_so() {
    let sandbox = Sandbox::new();
    sandbox.write("Plain.sol", PLAIN);
    let mut command = sandbox.command(&["fuzz", "Plain.sol"]);
    for variable in ["PATH", "HOME", "XDG_DATA_HOME", "GANNET_CACHE"] {
        command.env(variable, sandbox.path("empty"));
    }
    let run = crate::support::Run::from(command.output().unwrap());
    run.exits(2).says("cannot obtain solc 0.8.19").says("--solc").says("cannot run npm");
}

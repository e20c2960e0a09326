//! What the oracles ask about code.

use std::collections::BTreeMap;

use gannet_project::{Check, Code, Jump, Options, Project};

use crate::{Folder, pinned};

const INVALID: u8 = 0xfe;

fn runtime(project: &Project) -> &Code {
    project.choose(None).unwrap().runtime.as_ref().unwrap()
}

/// The words of the comment at the end of each line of code that has one.
fn annotations(source: &str) -> impl Iterator<Item = (usize, &str)> {
    source.lines().zip(1..).filter_map(|(text, line)| Some((line, text.split_once(" // ")?.1)))
}

/// Each line's operations, spelt as in the fixture.
fn operations(code: &Code) -> BTreeMap<usize, String> {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for operation in code.operations().unwrap() {
        let (sign, mark) =
            (if operation.signed { 'i' } else { 'u' }, if operation.inverted { "!" } else { "" });
        let line = lines.entry(code.locate(operation.pc).unwrap().line()).or_default();
        line.push(format!("{}{sign}{}{mark}", operation.operator, operation.bits));
        line.sort();
    }
    lines.into_iter().map(|(line, operations)| (line, operations.join(" "))).collect()
}

#[test]
fn operations_are_the_sources_own_with_their_types() {
    let source = include_str!("fixtures/Arithmetic.sol");
    for (version, optimizer) in [("0.4.11", true), ("0.4.26", false), ("0.7.6", true), ("0.7.6", false)] {
        let config = format!("[profile.default]\noptimizer = {optimizer}");
        let folder = Folder::with(&[("Arithmetic.sol", source), ("foundry.toml", &config)]);
        let project = folder.load_with("Arithmetic.sol", pinned(version)).unwrap();
        let expected = annotations(source).filter_map(|(line, words)| match optimizer {
            true => (!words.ends_with("regrouped")).then(|| (line, words.to_owned())),
            false => Some((line, words.replace('!', "").replace(" regrouped", ""))),
        });
        assert_eq!(operations(runtime(&project)), expected.collect(), "{version} {optimizer}");
    }
}

#[test]
fn resizing_an_array_is_one_operation() {
    let source = "pragma solidity 0.4.26; contract Stack { uint16[] items;\n function pop() public { items.length--; } }";
    let project = Folder::with(&[("Stack.sol", source)]).load("Stack.sol");
    assert_eq!(operations(runtime(&project)), [(2, "-u256!".to_owned())].into());
}

#[test]
fn from_0_8_only_unchecked_blocks_have_operations() {
    let source = "pragma solidity 0.8.19; contract Sum { uint64 total;
        function checked(uint64 a) public { total += a; }
        function wrapping(uint64 a) public { unchecked { total += a; } } }";
    let project = Folder::with(&[("Sum.sol", source)]).load("Sum.sol");
    assert_eq!(operations(runtime(&project)), [(3, "+u64".to_owned())].into());
    assert!(runtime(&project).operations().unwrap()[0].in_unchecked_block);
}

#[test]
fn an_ast_may_nest_deeper_than_json_parsers_recurse() {
    let (opening, closing) = ("if (a > 1) {".repeat(60), "}".repeat(60));
    let source = format!(
        "pragma solidity 0.7.6; contract Deep {{ uint t; function f(uint a) public {{ {opening} t *= a; {closing} }} }}"
    );
    let project = Folder::with(&[("Deep.sol", &source)]).load("Deep.sol");
    assert_eq!(operations(runtime(&project)), [(1, "*u256".to_owned())].into());
}

#[test]
fn asserts_are_told_from_implicit_checks_with_and_without_source() {
    let source = include_str!("fixtures/Checks.sol");
    for (version, optimizer) in [("0.4.11", true), ("0.4.26", false), ("0.7.6", true)] {
        let config = format!("[profile.default]\noptimizer = {optimizer}");
        let folder = Folder::with(&[("Checks.sol", source), ("foundry.toml", &config)]);
        let project = folder.load_with("Checks.sol", pinned(version)).unwrap();
        let code = runtime(&project);
        folder.write("bare.hex", &code.bytes);
        let bare = folder.load_with("bare.hex", Options::default()).unwrap();
        let mut found = BTreeMap::new();
        for instruction in code.instructions().filter(|instruction| instruction.opcode == INVALID) {
            let check = code.check_at(instruction.pc);
            assert_eq!(
                runtime(&bare).check_at(instruction.pc),
                check,
                "{version} {:?}",
                instruction.location.map(|at| at.text())
            );
            // solc 0.4.11 also ends calls with ether or an unknown selector in INVALID.
            if check != Check::Other {
                found.insert(instruction.location.unwrap().line(), format!("{check:?}"));
            }
        }
        // solc 0.4.11 does not check the modulus.
        let is_checked =
            |line: usize| version != "0.4.11" || !source.lines().nth(line - 1).unwrap().contains("mulmod");
        let expected = annotations(source).filter(|(line, _)| is_checked(*line));
        assert_eq!(found, expected.map(|(line, check)| (line, check.to_owned())).collect(), "{version}");
    }
}

#[test]
fn instructions_know_their_line_function_and_jump() {
    let source =
        "pragma solidity 0.7.6;\ncontract Walk { uint t;\n  function outer() public {\n    inner();\n  }
        function inner() internal { t = 1; }\n}";
    let project = Folder::with(&[("Walk.sol", source)]).load("Walk.sol");
    let code = runtime(&project);
    assert!(code.locate(0).is_none(), "the dispatcher is the compiler's own");
    let mut on_line = code.pcs_of_line("Walk.sol", 4).into_iter().map(|pc| code.instruction(pc).unwrap());
    let call = on_line.find(|instruction| instruction.jump == Jump::Into).unwrap().location.unwrap();
    assert_eq!(
        (call.to_string(), call.text(), call.line_text()),
        ("Walk.sol:4".into(), "inner()", "inner();")
    );
    assert_eq!((&*call.function().unwrap().contract, &*call.function().unwrap().name), ("Walk", "outer"));
    assert!(code.pcs_of_line("alk.sol", 4).is_empty());
}

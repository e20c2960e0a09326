//! A Foundry test for a finding.
//!
//! The Solidity is in `templates/`: one frame, and helpers that a test gets as it needs them. All of it
//! compiles with every solc from 0.4.11 on, because a project may pin its target's compiler for all files.

mod harm;
mod setup;
mod steps;
mod syntax;

use alloy_primitives::{hex, keccak256};
use gannet_evm::SpecId;
use gannet_judge::{
    ACTORS, ATTACKER_ORIGIN, ATTACKER_SOURCE, CALL_GAS, FORKS, Finding, Role, Verdict, World,
};
use gannet_project::Version;
use itertools::Itertools;

use self::syntax::{Syntax, comment, fill, indent};
use crate::Result;
use crate::codec::Codec;

/// Starts the last line, which holds a checksum of the rest.
const SEAL: &str = "// Gannet replaces this file when it runs again, unless it has been edited. ";

/// A test under construction.
struct Draft<'a> {
    world: &'a World,
    codec: &'a Codec,
    syntax: Syntax<'a>,
    helpers: Vec<String>,
    /// Lines that declare embedded bytecode.
    code: Vec<String>,
}

/// A file of `templates/` that not every test needs.
#[derive(Clone, Copy)]
enum Helper {
    Accesses,
    Ask,
    Called,
    CodeOf,
    Compiled,
    Deploy,
    Destroyed,
    FailedCreation,
    GasLimit,
    Logged,
    Paid,
    Panicked,
    Prepare,
    Lists,
    Script,
    Watch,
    Writes,
}

impl Helper {
    /// Its text, and the helpers that it calls.
    fn definition(self) -> (&'static str, &'static [Self]) {
        match self {
            Self::Accesses => (include_str!("../../templates/accesses.sol"), &[Self::Lists]),
            Self::Ask => (include_str!("../../templates/ask.sol"), &[]),
            Self::Called => (include_str!("../../templates/called.sol"), &[Self::Accesses]),
            Self::CodeOf => (include_str!("../../templates/code_of.sol"), &[]),
            Self::Compiled => (include_str!("../../templates/compiled.sol"), &[Self::Ask]),
            Self::Deploy => (include_str!("../../templates/deploy.sol"), &[]),
            Self::Destroyed => (include_str!("../../templates/destroyed.sol"), &[Self::Accesses]),
            Self::FailedCreation => (include_str!("../../templates/failed_creation.sol"), &[Self::Accesses]),
            Self::GasLimit => (include_str!("../../templates/gas_limit.sol"), &[Self::CodeOf]),
            Self::Logged => (include_str!("../../templates/logged.sol"), &[Self::Lists]),
            Self::Paid => (include_str!("../../templates/paid.sol"), &[Self::Accesses]),
            Self::Panicked => (include_str!("../../templates/panicked.sol"), &[]),
            Self::Prepare => (include_str!("../../templates/prepare.sol"), &[]),
            Self::Lists => (include_str!("../../templates/lists.sol"), &[Self::Ask]),
            Self::Script => (include_str!("../../templates/script.sol"), &[]),
            Self::Writes => (include_str!("../../templates/writes.sol"), &[Self::Accesses]),
            Self::Watch => (include_str!("../../templates/watch.sol"), &[Self::CodeOf, Self::Accesses]),
        }
    }
}

impl Draft<'_> {
    fn need(&mut self, helper: Helper) {
        let (text, calls) = helper.definition();
        self.helpers.push(text.to_owned());
        calls.iter().for_each(|helper| self.need(*helper));
    }

    /// An expression for whether `from` is one.
    fn is_attacker_contract(&self) -> String {
        let contracts = ACTORS.iter().filter(|actor| actor.role == Role::AttackerContract);
        contracts.map(|actor| format!("from == {}", self.syntax.address(actor.address))).join(" || ")
    }
}

/// The test for `finding`, to be saved as `stem.t.sol`.
pub(crate) fn test(world: &World, codec: &Codec, finding: &Finding, stem: &str) -> Result<String> {
    let compiler = world.targets[0].contract.compiler.as_ref();
    let is_old = compiler.is_none_or(|version| *version < Version::new(0, 5, 0));
    let mut draft =
        Draft { world, codec, syntax: Syntax::new(codec, is_old), helpers: Vec::new(), code: Vec::new() };

    let assertion = draft.assertion(finding)?;
    let steps = draft.steps(&finding.sequence.steps, assertion);
    let set_up = draft.set_up();
    let dialect = |text: &str| match draft.syntax.is_old {
        true => text.replace(" internal pure", " internal").replace(" internal view", " internal"),
        false => text.to_owned(),
    };
    let helpers: String =
        draft.helpers.iter().unique().map(|helper| format!("\n{}", dialect(helper))).collect();
    let attacker_source = ATTACKER_SOURCE.lines().skip_while(|line| !line.starts_with("///")).map(comment);
    let values: [(&str, &str); _] = [
        ("oldest_compiler", if is_old { "0.4.11" } else { "0.4.22" }),
        ("import", &import(world)),
        ("heading", &heading(&finding.verdict, compiler, world.engine.rules().spec)),
        ("name", &contract_name(stem)),
        ("test_name", &format!("test_{}", finding.verdict.kind).replace('-', "_")),
        ("evm_version", evm_version(world.engine.rules().spec)),
        ("is_attacker_contract", &draft.is_attacker_contract()),
        ("attacker_origin", &draft.syntax.address(ATTACKER_ORIGIN)),
        // After all that names an account.
        ("accounts", &indent(1, &draft.syntax.declarations())),
        ("set_up", &indent(2, &set_up)),
        ("steps", &indent(2, &steps)),
        ("gas", &CALL_GAS.to_string()),
        ("helpers", &helpers),
        ("code", &indent(1, &draft.code)),
        ("attacker_source", &{ attacker_source }.join("\n")),
    ];
    Ok(seal(&(fill(&dialect(include_str!("../../templates/test.sol")), &values) + "\n")))
}

/// Whether `text` is a test just as Gannet wrote it.
pub(crate) fn is_untouched(text: &str) -> bool {
    text.rsplit_once(SEAL).is_some_and(|(body, _)| seal(body) == text)
}

fn seal(body: &str) -> String {
    format!("{body}{SEAL}{}\n", hex::encode(&keccak256(body)[..4]))
}

/// Under a filter forge compiles only `src` and what the chosen tests import, so a target that lies among
/// a Foundry project's tests is imported. No other is, so that the test fits any layout.
fn import(world: &World) -> String {
    let source = &world.targets[0].contract.source_name;
    let is_among_tests = ["test/", "tests/", "script/"].iter().any(|folder| source.starts_with(folder));
    match is_among_tests && world.project.root.join("foundry.toml").exists() {
        true => format!("\nimport \"{}\" as UnderTest;\n", source.replace(['"', '\\', '\n', '\r'], "_")),
        false => String::new(),
    }
}

fn heading(verdict: &Verdict, compiler: Option<&Version>, spec: SpecId) -> String {
    let lines = [
        Some(format!("{}: {}", verdict.kind, verdict.title)),
        verdict.location.as_ref().map(|place| format!("{place}  {}", place.text)),
        compiler.map(|version| format!("Found in code from solc {version}.")),
        (spec < SpecId::CANCUN)
            .then(|| format!("Set evm_version in foundry.toml to {} or older.", evm_version(spec))),
    ];
    lines.into_iter().flatten().map(|line| comment(&line)).join("\n")
}

/// `Test_ether_theft_3fa1`.
fn contract_name(stem: &str) -> String {
    format!("Test_{}", stem.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"))
}

fn evm_version(spec: SpecId) -> &'static str {
    FORKS.iter().rfind(|(_, fork)| *fork <= spec).unwrap_or(&FORKS[0]).0
}

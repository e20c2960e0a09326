//! Runs the Cancun cases of Ethereum's `GeneralStateTests` on both tiers.
//!
//! `cargo run --release --example state_tests -- PATH...`, where each path is a folder or a file.

mod fixture;
mod root;
mod transition;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use gannet_evm::{Engine, Evm, Rules, Tiering};
use walkdir::WalkDir;

use fixture::{Case, Test};

const FORK: &str = "Cancun";
const RULES: Rules = Rules { spec: transition::SPEC, chain_id: 1, limit_code_size: true };

#[derive(Default)]
struct Counts {
    passed: usize,
    failed: usize,
    /// Cases by the reason that they did not run.
    left_out: BTreeMap<String, usize>,
}

fn main() -> Result<ExitCode> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    ensure!(!paths.is_empty(), "name a folder or a file of state tests");
    let mut counts = Counts::default();
    for entry in paths.iter().flat_map(|path| WalkDir::new(path).sort_by_file_name()) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "json") {
            run_file(&path, &mut counts).with_context(|| path.display().to_string())?;
        }
    }
    ensure!(counts.passed + counts.failed > 0, "found no {FORK} case to run");
    for (reason, count) in &counts.left_out {
        println!("{count:6} left out: {reason}");
    }
    println!("{} passed on both tiers, {} failed", counts.passed, counts.failed);
    Ok(if counts.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn run_file(path: &Path, counts: &mut Counts) -> Result<()> {
    let file: fixture::File = serde_json::from_slice(&std::fs::read(path)?)?;
    // The cases of a file mostly share their code, so they share its compilation.
    let engines =
        [Tiering::Interpreter, Tiering::Eager].map(|tiering| (tiering, Engine::new(RULES, tiering)));
    for (name, test) in &file {
        for case in test.post.get(FORK).into_iter().flatten() {
            if let Some(reason) = reason_to_leave_out(name, case) {
                *counts.left_out.entry(reason).or_default() += 1;
                continue;
            }
            let failures = engines.iter().filter_map(|(tiering, engine)| {
                let error = run_case(Evm::new(engine.clone()), test, case).err()?;
                Some(format!("FAILED {}: {name} {:?}, {tiering:?}: {error}\n", path.display(), case.indexes))
            });
            let failures: String = failures.collect();
            print!("{failures}");
            *if failures.is_empty() { &mut counts.passed } else { &mut counts.failed } += 1;
        }
    }
    Ok(())
}

fn reason_to_leave_out(name: &str, case: &Case) -> Option<String> {
    if (name, case.indexes.data) == ("static_Call1MB1024Calldepth", 1) {
        return Some("needs 1 GB of memory, where a transaction is allowed 256 MiB".into());
    }
    case.expect_exception.as_ref().map(|exception| format!("invalid transaction, {exception}"))
}

fn run_case(mut evm: Evm, test: &Test, case: &Case) -> Result<()> {
    transition::install(&mut evm, test);
    let receipt = transition::apply(&mut evm, test, &case.indexes)?;
    // An account comes to exist only by receiving ether or by being created, and both are events.
    let mut addresses: BTreeSet<_> = evm.events().iter().map(|event| event.to).collect();
    addresses.extend(test.pre.keys());
    addresses.extend([test.transaction.sender, test.env.current_coinbase]);
    addresses.extend(transition::recipient(&test.transaction).or(receipt.created));
    let ending = format!("{:?} after {} gas", receipt.status, receipt.gas_used);
    ensure!(root::state_root(&evm, addresses) == case.hash, "wrong state root, {ending}");
    ensure!(root::logs_hash(receipt.logs) == case.logs, "wrong logs, {ending}");
    Ok(())
}

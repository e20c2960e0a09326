//! Measures `gannet fuzz` beside forge on any contract.
//!
//! forge compiles the contract in a generated project and Gannet fuzzes forge's artifact, so both run the
//! same bytecode. They run one after the other as real processes, pinned to the same core.
//! `docs/benchmarks.md` gives the method.

#![forbid(unsafe_code)]

mod forge;
mod gannet;
mod process;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use gannet_project::Version;

use process::Program;

const MEGABYTE: f64 = 1e6;

/// Measures Gannet's transactions per second beside forge's, on one core.
#[derive(Parser)]
struct Arguments {
    /// Solidity files.
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Which contract, where more than one could be meant.
    #[arg(long, value_name = "NAME")]
    contract: Option<String>,
    /// About how long each fuzzer runs on each contract.
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// The compiler for both fuzzers [default: the one that Gannet would choose].
    #[arg(long, value_name = "V")]
    solc_version: Option<Version>,
    /// The core to run on.
    #[arg(long, default_value_t = 0)]
    core: u32,
    /// The forge to run.
    #[arg(long, value_name = "PATH", default_value = "forge")]
    forge: PathBuf,
    /// The gannet to run.
    #[arg(long, value_name = "PATH", default_value = "gannet")]
    gannet: PathBuf,
}

/// One fuzzer's run on one contract. Calls to `view` and `pure` functions never count.
struct Measurement {
    calls: u64,
    reverted: u64,
    seconds: f64,
    startup_seconds: f64,
    peak_bytes: u64,
    /// The function with the fewest calls, and their number.
    least_called: Option<(String, u64)>,
}

impl Measurement {
    fn rate(&self) -> f64 {
        self.calls as f64 / self.seconds
    }

    fn percent(&self, calls: u64) -> f64 {
        100.0 * calls as f64 / self.calls as f64
    }

    fn print(&self, fuzzer: &str) {
        let least_called = self.least_called.as_ref();
        let least_called = least_called
            .map(|(name, calls)| format!("  {:.1}% {}", self.percent(*calls), name.escape_debug()));
        println!(
            "  {fuzzer:6} {:10.0} {:8.1}% {:6.0} ms {:8.0} MB{}",
            self.rate(),
            self.percent(self.reverted),
            self.startup_seconds * 1000.0,
            self.peak_bytes as f64 / MEGABYTE,
            least_called.unwrap_or_default(),
        );
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    for file in &arguments.files {
        compare(file, &arguments).with_context(|| format!("cannot measure {}", file.display()))?;
    }
    Ok(())
}

fn compare(file: &Path, arguments: &Arguments) -> Result<()> {
    let options =
        gannet_project::Options { solc_version: arguments.solc_version.clone(), ..Default::default() };
    let project = gannet_project::load(file, &options)?;
    let contract = project.choose(arguments.contract.as_deref())?;
    let version = contract.compiler.as_ref().context("forge needs the contract's source")?;
    let solc = gannet_project::solc_executable(version, &options)?;

    let folder = tempfile::tempdir()?;
    let pinned = |path| Program { path, core: arguments.core };
    let forge = forge::Forge { program: pinned(&arguments.forge), root: folder.path() };
    let artifact = forge.build(&project, contract, &solc)?;
    let theirs = forge.measure(arguments.seconds)?;
    let ours = gannet::measure(&pinned(&arguments.gannet), &artifact, folder.path(), arguments.seconds)?;

    println!("{} (solc {version})", contract.name);
    println!("            calls/s  reverted  start-up peak memory  least called");
    theirs.print("forge");
    ours.print("gannet");
    println!("  ratio  {:10.1}", ours.rate() / theirs.rate());
    Ok(())
}

//! forge's side: a generated project with its fastest fair settings, timed at two run counts.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gannet_project::{Contract, Project};
use serde::Deserialize;

use crate::Measurement;
use crate::process::{Program, Run};

/// The run count whose time, which is mostly start-up, is subtracted.
const FEW_RUNS: u64 = 10;

pub(crate) struct Forge<'a> {
    pub(crate) program: Program<'a>,
    /// An empty folder for the project.
    pub(crate) root: &'a Path,
}

#[derive(Deserialize)]
struct Suite {
    test_results: BTreeMap<String, TestResult>,
}

#[derive(Deserialize)]
struct TestResult {
    reason: Option<String>,
    kind: BTreeMap<String, Counts>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Counts {
    runs: u64,
    calls: u64,
    reverts: u64,
}

impl Forge<'_> {
    /// Writes and compiles the project. Gives the contract's artifact.
    pub(crate) fn build(&self, project: &Project, contract: &Contract, solc: &Path) -> Result<PathBuf> {
        let source =
            fs::canonicalize(contract.source_path.as_ref().context("forge needs the contract's source")?)?;
        let takes_arguments = contract.abi.constructor().is_some_and(|it| !it.inputs.is_empty());
        ensure!(
            !takes_arguments,
            "{}'s constructor takes arguments: derive a contract that passes them",
            contract.name
        );
        fs::create_dir(self.root.join("test"))?;
        fs::write(self.root.join("test/Speed.t.sol"), invariant_test(contract, &source))?;
        fs::write(self.root.join("foundry.toml"), config(&fs::canonicalize(&project.root)?, solc))?;
        self.program.run(&[0], |command| command.args(["build", "--offline", "--root"]).arg(self.root))?;
        let folder = self.root.join("out").join(source.file_name().context("the source has no name")?);
        Ok(folder.join(format!("{}.json", contract.name)))
    }

    /// Raises the run count until a run lasts about `seconds` longer than the shortest.
    pub(crate) fn measure(&self, seconds: u32) -> Result<Measurement> {
        // The first run fills the caches.
        self.test(FEW_RUNS)?;
        let (short, few) = self.test(FEW_RUNS)?;
        let mut runs = 10 * FEW_RUNS;
        loop {
            let (long, many) = self.test(runs)?;
            let (calls, extra) = (many.calls - few.calls, long.seconds - short.seconds);
            if extra >= 0.7 * f64::from(seconds) {
                return Ok(Measurement {
                    calls,
                    reverted: many.reverts.saturating_sub(few.reverts),
                    seconds: extra,
                    startup_seconds: (short.seconds - extra * few.calls as f64 / calls as f64).max(0.0),
                    peak_bytes: long.peak_bytes,
                    least_called: None,
                });
            }
            // A very short run says little about the rate.
            let factor = if extra < 0.5 { 4.0 } else { f64::from(seconds) / extra };
            runs = (runs as f64 * factor) as u64;
        }
    }

    fn test(&self, runs: u64) -> Result<(Run, Counts)> {
        let run = self.program.run(&[0, 1], |command| {
            command.args(["test", "--offline", "--json", "-j1", "--match-contract", "^SpeedTest$", "--root"]);
            command.arg(self.root).env("FOUNDRY_INVARIANT_RUNS", runs.to_string())
        })?;
        let suites: BTreeMap<String, Suite> =
            serde_json::from_str(&run.stdout).context("cannot read forge's results")?;
        let result = suites
            .values()
            .flat_map(|suite| suite.test_results.values())
            .next()
            .context("forge ran no test")?;
        let counts = result.kind.get("Invariant").copied().unwrap_or_default();
        let reason = result.reason.as_deref().unwrap_or_default().escape_debug();
        ensure!(counts.runs == runs, "forge stopped at a failure, so it cannot be timed: {reason}");
        Ok((run, counts))
    }
}

fn config(project_root: &Path, solc: &Path) -> String {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let libraries = ["lib", "node_modules"].map(|name| text(&project_root.join(name))).to_vec();
    let (solc, project_root) = (text(solc), text(project_root));
    let config = toml::toml! {
        [profile.default]
        solc = solc
        optimizer = true
        optimizer_runs = 200
        libs = libraries
        allow_paths = [project_root]

        [lint]
        lint_on_build = false

        [invariant]
        depth = 100
        fail_on_revert = false
        show_metrics = false
        gas_report_samples = 0
    };
    config.to_string()
}

/// A test without forge-std: three senders, and one invariant that requires every property.
fn invariant_test(contract: &Contract, source: &Path) -> String {
    let is_property =
        |name: &str| gannet_project::PROPERTY_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let properties = contract.abi.functions().filter(|it| is_property(&it.name) && it.inputs.is_empty());
    let checks: String = properties
        .map(|it| match it.outputs.is_empty() {
            true => format!(" target.{}();", it.name),
            false => format!(" require(target.{}());", it.name),
        })
        .collect();
    let (name, source) = (&contract.name, serde_json::Value::from(source.to_string_lossy()));
    format!(
        "// SPDX-License-Identifier: MIT
pragma solidity >=0.5.0;

import {{{name} as Target}} from {source};

contract SpeedTest {{
    Target private target;

    function setUp() public {{ target = new Target(); }}

    function targetContracts() public view returns (address[] memory contracts) {{
        contracts = new address[](1);
        contracts[0] = address(target);
    }}

    function targetSenders() public pure returns (address[] memory senders) {{
        senders = new address[](3);
        for (uint160 i = 0; i < 3; i++) senders[i] = address(0x10000 * (i + 1));
    }}

    function invariant_properties() public {{{checks} }}
}}
"
    )
}

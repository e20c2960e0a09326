//! The summary of a run, for programs and for people. Its JSON keys are a public interface.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use gannet_judge::{Excuse, Finding, Kind};
use itertools::Itertools;
use serde::Serialize;

use crate::text::{BAD, DOUBTFUL, GOOD, count, inert, paint, rounded};
use crate::{FORMAT_VERSION, Proof, files};

/// What a run did and found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// The contract under test.
    pub contract: String,
    /// The seed of the search.
    pub seed: u64,
    /// Whether a signal ended the search.
    pub interrupted: bool,
    /// Top-level calls that the search chose and executed.
    pub transactions: u64,
    /// Those of them that failed.
    pub reverted: u64,
    /// From the first of them to the last.
    pub fuzz_seconds: f64,
    /// From the start of the process to the first of them.
    pub startup_seconds: f64,
    /// How much of the code ran.
    pub coverage: Coverage,
    /// The places where an oracle can fire.
    pub targets: Targets,
    /// The oracles that were on.
    pub oracles: Vec<String>,
    /// The others, each with the reason.
    pub oracles_off: BTreeMap<String, String>,
    /// The calls to each function.
    pub functions: Vec<FunctionCalls>,
    /// What may well be by design.
    pub notes: Vec<Entry>,
    /// What is wrong.
    pub findings: Vec<Entry>,
}

/// Basic blocks of the contracts' runtime code.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Coverage {
    /// Those that ran.
    pub blocks_hit: usize,
    /// All of them.
    pub blocks_total: usize,
}

/// The scheduler's targets.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Targets {
    /// All of them.
    pub total: usize,
    /// Those whose guard ran.
    pub reached: usize,
    /// Those that ran themselves.
    pub triggered: usize,
}

/// The calls to one function.
#[derive(Clone, Debug, Serialize)]
pub struct FunctionCalls {
    /// As in `Bank.withdraw()`.
    pub name: String,
    /// Whether it is `view` or `pure`.
    pub view: bool,
    /// How often it was called.
    pub calls: u64,
    /// How often it failed.
    pub reverted: u64,
}

/// A finding or a note.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    kind: Kind,
    title: String,
    location: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    excuse: Option<Excuse>,
    seconds: f64,
    steps: usize,
    file: String,
    test: String,
    #[serde(skip)]
    identity: u64,
}

impl Summary {
    /// Lists a finding or a note that came `seconds` into the search. A finding replaces a note about it.
    pub fn add(&mut self, finding: &Finding, seconds: f64, proof: &Proof) {
        let verdict = &finding.verdict;
        self.notes.retain(|note| note.identity != verdict.identity);
        let list = if verdict.excuse.is_some() { &mut self.notes } else { &mut self.findings };
        list.push(Entry {
            kind: verdict.kind,
            title: verdict.title.clone(),
            location: verdict.location.as_ref().map(ToString::to_string),
            excuse: verdict.excuse,
            seconds,
            steps: finding.sequence.calls(),
            file: proof.file.to_string_lossy().into(),
            test: proof.test.to_string_lossy().into(),
            identity: verdict.identity,
        });
    }

    /// Whether it lists this finding, or for a note, the note or the finding.
    pub fn has(&self, finding: &Finding) -> bool {
        let notes = self.notes.iter().filter(|_| finding.verdict.excuse.is_some());
        self.findings.iter().chain(notes).any(|entry| entry.identity == finding.verdict.identity)
    }

    /// The text of `summary.json`.
    pub fn json(&self) -> String {
        #[derive(Serialize)]
        struct Versioned<'a> {
            gannet: &'a str,
            version: u32,
            #[serde(flatten)]
            summary: &'a Summary,
        }
        files::json(&Versioned { gannet: env!("CARGO_PKG_VERSION"), version: FORMAT_VERSION, summary: self })
    }

    /// Whether Gannet wrote the file, going by how it starts.
    pub(crate) fn is_one(path: &Path) -> bool {
        let start = |text: &str| text.trim_start_matches(['{', ' ', '\r', '\n']).starts_with("\"gannet\":");
        path.is_file() && fs::read_to_string(path).is_ok_and(|text| text.is_empty() || start(&text))
    }

    /// The closing lines of a run.
    pub fn text(&self) -> String {
        let rate = self.transactions as f64 / self.fuzz_seconds.max(1e-6);
        let mut out = format!(
            "{} transactions in {:.2} s ({} a second), {}% reverted, {} of {} blocks covered\n",
            rounded(self.transactions),
            self.fuzz_seconds,
            rounded(rate as u64),
            100 * self.reverted / self.transactions.max(1),
            self.coverage.blocks_hit,
            self.coverage.blocks_total,
        );
        if self.transactions == 0 {
            out.clear();
        }
        let tally = match self.findings.len() {
            0 => paint(GOOD, "No findings"),
            findings => paint(BAD, count(findings, "finding")),
        };
        let notes = (!self.notes.is_empty()).then(|| paint(DOUBTFUL, count(self.notes.len(), "note")));
        out += &format!("{} in {}\n", [tally].into_iter().chain(notes).join(" and "), inert(&self.contract));
        for entry in self.findings.iter().chain(&self.notes) {
            let label = if entry.excuse.is_some() { "note".into() } else { entry.kind.to_string() };
            let place = entry.location.as_ref().map(|place| format!(" ({place})")).unwrap_or_default();
            out += &format!("  {}\n", inert(&format!("{label}: {}{place}", entry.title)));
        }
        out
    }
}

//! The figures of a search.

use gannet_schedule::{Phase, Progress};

/// The figures of a search, running or finished.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    /// Top-level calls that the search chose and ran. Replays and property checks are not among them.
    pub transactions: u64,
    /// Those of them that failed.
    pub reverted: u64,
    /// Wall time since the search began.
    pub seconds: f64,
    /// Basic blocks of the contracts' runtime code.
    pub coverage: Coverage,
    /// The calls to each function. Instances of one contract share a row.
    pub functions: Vec<FunctionCalls>,
    /// The seeds that a worker holds.
    pub seeds: usize,
    /// The first worker's phase, or `None` under the uniform scheduler.
    pub phase: Option<Phase>,
    /// The places where an oracle can fire and those that the user named.
    pub targets: Progress,
}

/// How much code has run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// Blocks that were entered.
    pub blocks_hit: usize,
    /// All blocks, without metadata and other data.
    pub blocks_total: usize,
}

/// The top-level calls to one function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionCalls {
    /// Such as `Bank.withdraw()`.
    pub name: String,
    /// Whether it is `view` or `pure`.
    pub view: bool,
    /// How often it was called.
    pub calls: u64,
    /// How many of those calls failed.
    pub reverted: u64,
}

impl Statistics {
    pub(crate) fn add_calls(&mut self, more: &FunctionCalls) {
        self.transactions += more.calls;
        self.reverted += more.reverted;
        match self.functions.iter_mut().find(|function| function.name == more.name) {
            Some(function) => {
                function.calls += more.calls;
                function.reverted += more.reverted;
            }
            None => self.functions.push(more.clone()),
        }
    }

    /// Adds another worker's figures. Workers exchange seeds, so the furthest one speaks for all.
    pub(crate) fn merge(&mut self, other: &Self) {
        other.functions.iter().for_each(|function| self.add_calls(function));
        self.seeds = self.seeds.max(other.seeds);
        self.phase = self.phase.or(other.phase);
        self.targets = Progress {
            targets: self.targets.targets.max(other.targets.targets),
            reached: self.targets.reached.max(other.targets.reached),
            triggered: self.targets.triggered.max(other.targets.triggered),
        };
    }
}

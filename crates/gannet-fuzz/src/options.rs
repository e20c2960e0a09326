//! What a caller can choose about a search.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// The limits and the methods of a search.
#[derive(Clone, Debug)]
pub struct Options {
    /// With one worker and `max_txs`, the same seed gives the same findings and corpus.
    pub seed: u64,
    /// Threads, at least one.
    pub workers: usize,
    /// How long to search, or `None` for no limit.
    pub time: Option<Duration>,
    /// How many transactions to run in all, or `None` for no limit.
    pub max_txs: Option<u64>,
    /// The most top-level calls in a sequence, or `None` for [`Options::DEEPEST`].
    pub max_depth: Option<usize>,
    /// Whether to stop at the first finding. A note does not stop the search.
    pub until_finding: bool,
    /// How effort is shared out.
    pub scheduler: Scheduler,
    /// Techniques to switch off, in order to measure what they add.
    pub without: Vec<Technique>,
    /// Places to direct the search at: `File.sol:21`, `withdraw` or `Bank.withdraw`.
    pub targets: Vec<String>,
    /// Raise it to end the search, as on Ctrl-C. The search only reads it.
    pub stop: Arc<AtomicBool>,
}

impl Options {
    /// The length to which sequences may grow when no limit is given.
    pub const DEEPEST: usize = 4096;

    pub(crate) fn uses(&self, technique: Technique) -> bool {
        !self.without.contains(&technique)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            workers: 1,
            time: Some(Duration::from_secs(60)),
            max_txs: None,
            max_depth: None,
            until_finding: false,
            scheduler: Scheduler::Directed,
            without: Vec::new(),
            targets: Vec::new(),
            stop: Arc::default(),
        }
    }
}

/// How effort is shared among the inputs that the search has kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scheduler {
    /// Towards the places where an oracle can fire.
    #[default]
    Directed,
    /// Equally. The baseline for measurements.
    Uniform,
}

impl FromStr for Scheduler {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        named(name, &[("directed", Self::Directed), ("uniform", Self::Uniform)])
    }
}

/// A part of the search that can be switched off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Technique {
    /// Values from code, storage, return data and logs.
    Dictionary,
    /// Copying a guard's other operand into the input.
    Copy,
    /// Predicting an input from two runs, and bisecting where that misses.
    Predict,
    /// Tracing a guard symbolically and asking the SAT solver.
    Symbolic,
    /// Keeping the state that comes closest to an unsolved guard.
    Gaps,
    /// Counting a branch as new in another function or in another turn of a loop.
    Context,
    /// Keeping a state when a variable takes a value of a new size.
    Buckets,
    /// Calling the functions that write what a guard reads, and that read what a new state wrote.
    Dataflow,
    /// Switching off random functions for the length of a walk.
    Swarm,
}

impl FromStr for Technique {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let techniques = [
            ("dictionary", Self::Dictionary),
            ("copy", Self::Copy),
            ("predict", Self::Predict),
            ("symbolic", Self::Symbolic),
            ("gaps", Self::Gaps),
            ("context", Self::Context),
            ("buckets", Self::Buckets),
            ("dataflow", Self::Dataflow),
            ("swarm", Self::Swarm),
        ];
        named(name, &techniques)
    }
}

fn named<T: Copy>(name: &str, choices: &[(&str, T)]) -> Result<T, String> {
    choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        format!("expected one of: {}", names.join(", "))
    })
}

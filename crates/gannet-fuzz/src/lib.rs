//! The search for sequences that break something.
//!
//! [`run`] starts one worker per thread. A worker keeps a tree of states and spends each round on one
//! activity, chosen by what has paid off lately (`pace`):
//!
//! | Activity | What it does |
//! |---|---|
//! | `walk` | Random calls from a state that the scheduler picks |
//! | `guard::solve` | Flips a guard by copying an operand, or by predicting an input from a few runs |
//! | `guard::prove` | Hands a guard that resists to the symbolic tracer and the SAT solver |
//! | `guard::climb` | Changes the state until a guard's operands meet |
//! | `reenter` | Nests calls in the attackers' callbacks, and then collects the gain |
//!
//! Every transaction goes through `Worker::execute`, which allocates nothing and scans no map: an edge is
//! muted once seen, so an ordinary transaction reports no hits at all. Whatever is new waits for the end
//! of the round. Then `admit` trims it, traces it once for coverage and data flow, and makes it a seed.
//!
//! Workers share nothing that they read often. They send each other new seeds, and the calling thread
//! alone reads the clock and calls the [`Observer`]. All budgets are counts, so a seed repeats.

#![forbid(unsafe_code)]

mod admit;
mod campaign;
mod corpus;
mod execute;
mod feedback;
mod guard;
mod input;
mod map;
mod options;
mod pace;
mod reenter;
mod rng;
mod runner;
mod statistics;
mod tree;
mod trim;
mod walk;
mod worker;

pub use campaign::run;
pub use gannet_judge::{Error, Result};
use gannet_judge::{Finding, Sequence};
pub use gannet_schedule::{Phase, Progress};
pub use options::{Options, Scheduler, Technique};
pub use statistics::{Coverage, FunctionCalls, Statistics};

/// Receives what a search produces, as it comes, on the thread that called [`run`].
pub trait Observer {
    /// The figures so far, a few times a second.
    fn status(&mut self, statistics: &Statistics);
    /// A sequence that reached new code. A later search can resume from these.
    fn corpus(&mut self, sequence: &Sequence);
    /// A finding or a note, minimised and confirmed, this many seconds into the search.
    fn finding(&mut self, finding: &Finding, seconds: f64);
}

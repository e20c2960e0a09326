//! Symbolic traces of transactions, and inputs that flip their guards.
#![allow(unused_variables)]

mod input;

use std::sync::Arc;

use alloy_primitives::{Address, U256};
use gannet_evm::{Edge, Engine, Tracer};
pub use input::{Change, Input};

/// A [`Tracer`] that follows inputs through transactions. Keep one per worker.
pub struct Recorder;

impl Recorder {
    /// A recorder that names guards by this engine's edges.
    pub fn new(engine: Arc<Engine>) -> Self {
        todo!()
    }

    /// Declares the inputs of the next transaction. Then run it with `Machine::transact` and this tracer.
    /// Repeat for each transaction of the sequence, in order.
    pub fn begin(&mut self, inputs: &[Input]) {
        todo!()
    }

    /// Ends the trace and makes the recorder ready for another.
    pub fn finish(&mut self) -> Trace {
        todo!()
    }
}

impl Tracer for Recorder {}

/// One execution of a site whose operands depend on an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    /// Which of the traced transactions, counting from 0.
    pub tx: usize,
    /// The outcome that it had.
    pub edge: Edge,
    /// How often that transaction had executed the site before.
    pub nth: u32,
}

/// What one query may spend.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget;

impl Budget {
    /// `factor` times as much, for a guard that has resisted.
    pub fn times(self, factor: u32) -> Self {
        todo!()
    }
}

/// The outcome of an attempt to flip a guard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flip {
    /// These changes keep the earlier guards and flip this one.
    Solved(Vec<Change>),
    /// These changes flip it only if something else that they alter does no harm. They are worth a run.
    Guess(Vec<Change>),
    /// No values of the inputs flip it and keep the earlier guards.
    Impossible {
        /// The guard's condition is false by itself, so the earlier guards are not to blame.
        on_any_path: bool,
        /// Neither storage, the block nor an undeclared part of the call has a part in the proof.
        in_any_state: bool,
    },
    /// The budget ran out, or the guard depends on an input in a way that is not modelled.
    Unknown,
    /// The guard did not run, or no input reaches its operands.
    Independent,
}

/// The guards that some transactions passed, as conditions on their inputs.
pub struct Trace;

impl Trace {
    /// The guards in the order in which they ran.
    pub fn guards(&self) -> &[Guard] {
        todo!()
    }

    /// Looks for inputs that keep the path up to `guards()[index]` and give that guard its other outcome.
    pub fn flip(&mut self, index: usize, budget: Budget) -> Flip {
        todo!()
    }

    /// Looks for inputs that take `edge`, by flipping a few of the guards that took `edge ^ 1`.
    pub fn reach(&mut self, edge: Edge, budget: Budget) -> Flip {
        todo!()
    }

    /// Looks for inputs that make a write to a computed slot of `address` land on `slot`.
    pub fn aim_write(&mut self, address: Address, slot: U256, budget: Budget) -> Flip {
        todo!()
    }

    /// The work of recording and of all queries so far. A unit takes roughly a microsecond.
    pub fn work(&self) -> u64 {
        todo!()
    }
}

//! Symbolic traces of transactions, and inputs that flip their guards.
//!
//! A [`Recorder`] watches real runs. Beside each word of the stack, memory, calldata, return data and
//! storage it keeps a shadow: a term over the declared [`Input`]s, or nothing if no input reaches the word.
//! Shadows follow inner calls, are undone by reverts, and last from one transaction to the next. Each jump
//! on a term adds a constraint to the path, and each site with a term for an operand becomes a [`Guard`].
//! [`Trace::flip`] then solves for one guard's other outcome under the constraints before it.
//!
//! **What is not modelled is pinned.** A computed memory offset, storage slot, jump target or callee adds a
//! constraint that it keeps its value, and whatever might differ without that pin is marked inexact. A
//! model that keeps the pins is [`Flip::Solved`]. One that has to break them is only a [`Flip::Guess`].
//! [`Flip::Impossible`] never rests on a pin or on an inexact word. Gas is not modelled.
//!
//! **Hashes** are terms that are really evaluated. Two are equal when their preimages are, which covers a
//! stored hash if the trace saw it being computed. A read from a mapping may alias the latest writes to it.
//!
//! **Limits.** Terms, constraints, guards and shadowed memory are capped. Past a cap, words turn inexact
//! and answers weaken to guesses.

#![forbid(unsafe_code)]

mod arithmetic;
mod calls;
mod input;
mod instructions;
mod path;
mod recorder;
mod shadow;
mod storage;
#[cfg(test)]
mod tests;
mod trace;

pub use gannet_solve::Budget;
pub use input::{Change, Input};
pub use recorder::Recorder;
pub use trace::{Flip, Guard, Trace};

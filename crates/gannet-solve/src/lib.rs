//! Bit-vector terms, and values for their variables that satisfy a set of them.
//!
//! **Terms** are 256-bit words, hash-consed in a [`Terms`] arena. Each knows its value under the
//! variables' current values, the bits that it can have set, and an interval that holds it. Building a term
//! folds constants and uses those facts to simplify, so a narrow type costs only its own width.
//!
//! **A query** ([`Terms::solve`]) keeps only the constraints that share variables with a violated one. SAT
//! is weak at wide multiplication and division, so it comes last:
//!
//! 1. `bounds` narrows every term's interval and looks for a cycle of orderings. This proves most
//!    impossible queries, and tells the later steps where to look.
//! 2. `walk` repairs one violated constraint at a time, by inverting the operations under it (`invert`), or
//!    by bisection or a congruence where a variable occurs more than once (`probe`).
//! 3. `lift` solves systems of wrapping equations one bit at a time, from the lowest.
//! 4. `sat` gives CaDiCaL a circuit (`blast`, `circuit`) for only the constraints that its models violate.
//!    With products or quotients of variables, it tries narrow variables and pinned factors first.
//!
//! Every model is checked by evaluation, and variables that need not change get their current values back.
//! Budgets are counts, and the random choices are seeded by the query, so an answer always repeats.

#![forbid(unsafe_code)]

mod blast;
mod bounds;
mod circuit;
mod derived;
mod interval;
mod invert;
mod lift;
mod op;
mod probe;
mod problem;
mod sat;
mod simplify;
mod solve;
mod terms;
#[cfg(test)]
mod tests;
mod walk;

pub use op::{Op, low_mask};
pub use solve::{Answer, Budget};
pub use terms::{Term, Terms};

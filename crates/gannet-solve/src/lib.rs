//! Bit-vector terms, answered by a SAT solver.

#![forbid(unsafe_code)]

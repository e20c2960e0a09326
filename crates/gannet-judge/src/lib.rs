//! Sequences, the world they run in, and the oracles that judge them.

#![forbid(unsafe_code)]

//! Tests that drive the real binary. They form one test binary, since each link costs seconds.

mod commands;
mod example;
mod folder;
mod inputs;
mod oracles;
mod proofs;
mod search;
mod support;

//! Tests that drive the real binary. They form one test binary, since each link costs seconds.

mod inputs;
mod search;
mod commands;
mod example;
mod folder;
mod proofs;
#[allow(dead_code, reason = "the modules that use it are on their way")]
mod support;

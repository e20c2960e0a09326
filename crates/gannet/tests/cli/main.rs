//! Tests that drive the real binary. They form one test binary, since each link costs seconds.

mod inputs;
mod search;
#[allow(dead_code, reason = "the modules that use it are on their way")]
mod support;

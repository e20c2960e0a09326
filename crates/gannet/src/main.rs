//! The command line: parse, call, print.

#![forbid(unsafe_code)]

fn main() {}

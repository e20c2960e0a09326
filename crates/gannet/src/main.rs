//! The command line: it parses, calls the other crates and prints.

#![forbid(unsafe_code)]

mod campaign;
mod cli;
mod console;
mod failure;
mod progress;
mod replay;
mod show;
mod shrink;
mod worlds;

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;

use crate::cli::{Cli, Command};
use crate::failure::Failure;

/// How a command that did its work ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Clean,
    Found,
}

fn main() -> ExitCode {
    let started = Instant::now();
    let command = Cli::parse().command;
    let result = std::panic::catch_unwind(move || match command {
        Command::Fuzz(arguments) => campaign::run(&arguments, started),
        Command::Replay(arguments) => replay::run(&arguments),
        Command::Shrink(arguments) => shrink::run(&arguments),
        Command::Show(arguments) => show::run(&arguments),
    });
    match result.unwrap_or_else(|_| Err(Failure::Internal("it panicked, as shown above".into()))) {
        Ok(Outcome::Clean) => ExitCode::SUCCESS,
        Ok(Outcome::Found) => ExitCode::from(1),
        Err(failure) => {
            console::error(&failure);
            failure.exit_code()
        }
    }
}

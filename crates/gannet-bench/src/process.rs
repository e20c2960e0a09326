//! Runs a program on one core and measures it.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use wait4::Wait4;

pub(crate) struct Program<'a> {
    pub(crate) path: &'a Path,
    pub(crate) core: u32,
}

pub(crate) struct Run {
    pub(crate) stdout: String,
    pub(crate) seconds: f64,
    pub(crate) peak_bytes: u64,
}

impl Program<'_> {
    /// Runs it with the arguments that `configure` adds. Any exit code outside `accepted` is an error.
    pub(crate) fn run(
        &self,
        accepted: &[i32],
        configure: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Run> {
        // Files, because a pipe would fill while the process is waited for.
        let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", &self.core.to_string()]).arg(self.path);
        configure(&mut command).stdout(stdout.reopen()?).stderr(stderr.reopen()?);
        let start = Instant::now();
        let usage = command.spawn().context("cannot run taskset, which pins a process to a core")?.wait4()?;
        let seconds = start.elapsed().as_secs_f64();
        let (stdout, stderr) = (fs::read_to_string(stdout)?, fs::read_to_string(stderr)?);
        let is_accepted = usage.status.code().is_some_and(|code| accepted.contains(&code));
        ensure!(is_accepted, "{} ended with {}\n{stdout}{stderr}", self.path.display(), usage.status);
        Ok(Run { stdout, seconds, peak_bytes: usage.rusage.maxrss })
    }
}

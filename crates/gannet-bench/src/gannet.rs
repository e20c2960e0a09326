//! Gannet's side: one run with default settings, read from its JSON summary.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::Measurement;
use crate::process::Program;

#[derive(Deserialize)]
struct Summary {
    fuzz_seconds: f64,
    startup_seconds: f64,
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    view: bool,
    calls: u64,
    reverted: u64,
}

pub(crate) fn measure(
    gannet: &Program<'_>,
    artifact: &Path,
    folder: &Path,
    seconds: u32,
) -> Result<Measurement> {
    // A finding does not end the run, so its exit code is accepted too.
    let run = gannet.run(&[0, 1], |command| {
        command.arg("fuzz").arg(artifact).arg("--out").arg(folder.join("gannet-out"));
        command.args(["--json", "--workers", "1", "--time", &seconds.to_string()])
    })?;
    let summary = serde_json::from_str(&run.stdout).context("cannot read Gannet's summary")?;
    Ok(measurement(summary, run.peak_bytes))
}

fn measurement(summary: Summary, peak_bytes: u64) -> Measurement {
    let counted = || summary.functions.iter().filter(|function| !function.view);
    Measurement {
        calls: counted().map(|function| function.calls).sum(),
        reverted: counted().map(|function| function.reverted).sum(),
        seconds: summary.fuzz_seconds,
        startup_seconds: summary.startup_seconds,
        peak_bytes,
        least_called: counted().min_by_key(|it| it.calls).map(|it| (it.name.clone(), it.calls)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_to_view_functions_do_not_count() {
        let summary = r#"{"fuzz_seconds": 2.0, "startup_seconds": 0.1, "functions": [
            {"name": "T.a()", "view": false, "calls": 70, "reverted": 5},
            {"name": "T.b()", "view": true, "calls": 9, "reverted": 9},
            {"name": "T.c()", "view": false, "calls": 30, "reverted": 0}]}"#;
        let measurement = measurement(serde_json::from_str(summary).unwrap(), 0);
        assert_eq!((measurement.rate(), measurement.reverted), (50.0, 5));
        assert_eq!(measurement.least_called, Some(("T.c()".into(), 30)));
    }
}

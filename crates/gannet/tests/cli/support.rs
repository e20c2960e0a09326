//! Running `gannet` in a temporary folder and reading what it says.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// Flags that make a search repeat exactly. Tests bound it with `--max-txs`, never with a clock.
const REPEATABLE: [(&str, &str); 3] = [("--workers", "1"), ("--seed", "1"), ("--max-txs", "200000")];

/// A path in the repository.
pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// The absolute path of a file under `tests/fixtures`.
pub(crate) fn fixture(path: &str) -> String {
    format!("{}/tests/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Fuzzes a fixture in a folder of its own, which is gone afterwards. See [`Sandbox::fuzz`].
pub(crate) fn fuzz(path: &str, flags: &[&str]) -> Run {
    Sandbox::new().fuzz(&fixture(path), flags)
}

/// A temporary working folder.
pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// Writes a file, and the folders above it.
    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// The names in a folder, sorted.
    pub(crate) fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap_or_else(|error| panic!("{folder}: {error}"));
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The binary, set to run in this folder.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gannet"));
        command.args(arguments).current_dir(self.0.path());
        command.env("GANNET_NO_DOWNLOAD", "1").env_remove("CLICOLOR_FORCE");
        command
    }

    /// Runs the binary with exactly these arguments.
    pub(crate) fn run(&self, arguments: &[&str]) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs `gannet fuzz TARGET --json`, with each of [`REPEATABLE`] that `flags` does not set.
    pub(crate) fn fuzz(&self, target: &str, flags: &[&str]) -> Run {
        let defaults = REPEATABLE.iter().filter(|(flag, _)| !flags.contains(flag));
        let mut arguments = vec!["fuzz", target, "--json"];
        arguments.extend(defaults.flat_map(|&(flag, value)| [flag, value]));
        arguments.extend(flags);
        self.run(&arguments)
    }
}

/// A finished process.
pub(crate) struct Run {
    /// `None` if a signal ended it.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl std::fmt::Display for Run {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "exit {:?}\n--- stdout\n{}\n--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}

impl Run {
    /// Asserts the exit code.
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that standard output holds this text.
    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "standard output lacks {text:?}: {self}");
        self
    }

    /// Asserts that standard error holds this text.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "standard error lacks {text:?}: {self}");
        self
    }

    /// The JSON on standard output.
    #[track_caller]
    pub(crate) fn summary(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("no summary ({error}): {self}"))
    }

    /// One text field (`kind`, `title`, `location`, `file`, `test`) of every finding, sorted.
    #[track_caller]
    pub(crate) fn findings(&self, field: &str) -> Vec<String> {
        self.column("findings", field)
    }

    /// One text field of every note, sorted.
    #[track_caller]
    pub(crate) fn notes(&self, field: &str) -> Vec<String> {
        self.column("notes", field)
    }

    /// The first finding of this kind.
    #[track_caller]
    pub(crate) fn finding(&self, kind: &str) -> Value {
        let summary = self.summary();
        let found = summary["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == kind);
        found.unwrap_or_else(|| panic!("no {kind} finding: {self}")).clone()
    }

    #[track_caller]
    fn column(&self, list: &str, field: &str) -> Vec<String> {
        let summary = self.summary();
        let rows = summary[list].as_array().unwrap().iter();
        let mut column: Vec<_> = rows.map(|row| row[field].as_str().unwrap_or_default().to_owned()).collect();
        column.sort();
        column
    }
}

//! Loads what real compilers make at test time.

mod analysis;
mod artifacts;
mod sources;
mod wraps;

use std::fs;
use std::path::PathBuf;

use gannet_project::{Contract, Options, Project, Result};
use tempfile::TempDir;

/// A temporary folder of files.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::with_prefix("a project ").unwrap());
        for (path, text) in files {
            folder.write(path, text);
        }
        folder
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, text: impl ToString) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.to_string()).unwrap();
    }

    fn load_with(&self, target: &str, options: Options) -> Result<Project> {
        gannet_project::load(&self.path(target), &Options { no_download: true, ..options })
    }

    #[track_caller]
    fn load(&self, target: &str) -> Project {
        self.load_with(target, Options::default()).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Asserts that the target cannot be loaded, chosen from or linked, and why.
    #[track_caller]
    fn refuses(&self, target: &str, cause: &str) {
        let attempt = self.load_with(target, Options::default());
        let attempt = attempt.and_then(|project| project.libraries(project.choose(None)?).map(drop));
        let message = attempt.expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

fn pinned(version: &str) -> Options {
    Options { solc_version: Some(version.parse().unwrap()), no_download: true, ..Options::default() }
}

/// The place and function of each `assert` in a contract's runtime code.
fn assertions(contract: &Contract) -> Vec<String> {
    let places =
        contract.runtime.as_ref().unwrap().instructions().filter_map(|instruction| instruction.location);
    let asserts = places.filter(|place| place.text().starts_with("assert("));
    let mut found: Vec<_> =
        asserts.map(|place| format!("{place} {}", place.function().unwrap().name)).collect();
    found.sort();
    found.dedup();
    found
}

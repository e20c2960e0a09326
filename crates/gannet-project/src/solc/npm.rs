//! The Solidity team's `solc` package from npm, for machines that reach only package registries.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use semver::Version;

use crate::{Error, Result, files};

const SHIM: &str = include_str!("shim.cjs");
const FOLDER: &str = "solc-js";
/// The only file of the package that is kept. The extension stops Node from taking it for an ES module.
const COMPILER: &str = "soljson.cjs";
/// Releases whose first package was faulty, and which were published again. That of 0.8.7 holds solc 0.7.5.
const REPUBLISHED: [Version; 3] = [Version::new(0, 8, 7), Version::new(0, 8, 14), Version::new(0, 8, 23)];

/// The versions in the cache.
pub(super) fn cached_versions() -> Vec<Version> {
    let folders = files::cache_folder(FOLDER).map(|folder| files::list(&folder)).unwrap_or_default();
    let complete = folders.iter().filter(|folder| folder.join(COMPILER).is_file());
    complete.filter_map(|folder| folder.file_name()?.to_str()?.parse().ok()).collect()
}

/// The script that runs this version, installed first if need be.
pub(super) fn script(version: &Version) -> Result<PathBuf> {
    let folder = files::cache_folder(&format!("{FOLDER}/{version}"))?;
    // Concurrent runs wait for one installation. The lock ends with the process, however that ends.
    let lock = File::create(folder.join("lock")).map_err(Error::io(&folder))?;
    lock.lock().map_err(Error::io(&folder))?;
    if !folder.join(COMPILER).is_file() {
        install(version, &folder)?;
    }
    write_script(&folder)
}

fn write_script(folder: &Path) -> Result<PathBuf> {
    let script = folder.join("solc.cjs");
    if fs::read_to_string(&script).ok().as_deref() != Some(SHIM) {
        files::write_atomically(&script, SHIM)?;
    }
    Ok(script)
}

fn install(version: &Version, folder: &Path) -> Result<()> {
    // A folder of its own keeps npm from reading the `.npmrc` of the project under test.
    let scratch = tempfile::tempdir_in(folder).map_err(Error::io(folder))?;
    let suffix = if REPUBLISHED.contains(version) { "-fixed" } else { "" };
    let output = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" })
        .args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-save", "--prefer-offline"])
        .args(["--no-update-notifier", "--loglevel=error", "--prefix=.", &format!("solc@{version}{suffix}")])
        .current_dir(&scratch)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| Error::Compiler(format!("cannot run npm: {error}")))?;
    if !output.status.success() {
        return Err(Error::Compiler(super::complaint(&output)));
    }
    let (fetched, staged) =
        (scratch.path().join("node_modules/solc/soljson.js"), scratch.path().join(COMPILER));
    fs::rename(&fetched, &staged).map_err(Error::io(&fetched))?;
    let actual = super::Solc::at(&write_script(scratch.path())?)?.version;
    if actual != *version {
        return Err(Error::Compiler(format!("the package holds solc {actual}")));
    }
    fs::rename(&staged, folder.join(COMPILER)).map_err(Error::io(&staged))
}

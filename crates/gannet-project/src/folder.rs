//! A folder as the target: its sources if it has any, or else its artifacts.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::draft::Loaded;
use crate::settings::Settings;
use crate::{Error, Options, Result, compile, files};

/// Folders that hold no source of the project's own, when there is no sources folder to go by.
const FOREIGN: [&str; 7] = ["node_modules", "lib", "out", "artifacts", "cache", "target", "gannet-out"];

pub(crate) fn load(folder: &Path, options: &Options) -> Result<Loaded> {
    let settings = Settings::around(folder)?;
    let configured = settings.src.iter().filter(|_| folder == settings.root).map(|name| folder.join(name));
    let usual = configured.chain(["src", "contracts"].map(|name| folder.join(name)));
    let mut searches = usual
        .map(|folder| walk(&folder, &FOREIGN[..1]))
        .chain(std::iter::once_with(|| walk(folder, &FOREIGN)));
    match searches.find(|sources| !sources.is_empty()) {
        Some(sources) => compile::compile(&sources, &settings, options),
        None => Err(Error::invalid(folder, "the folder holds no Solidity file and no artifact")),
    }
}

/// The Solidity files below a folder, without Foundry's tests and scripts.
fn walk(folder: &Path, skipped: &[&str]) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        let is_left_out = name.starts_with('.') || name.ends_with(".t.sol") || name.ends_with(".s.sol");
        entry.depth() == 0 || !(is_left_out || skipped.contains(&&*name))
    });
    let paths = entries.flatten().map(|entry| files::normalize(entry.path()));
    paths.filter(|path| files::extension(path) == "sol" && path.is_file()).collect()
}

//! A folder as the target: its sources if it has any, or else its artifacts.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::draft::Loaded;
use crate::settings::Settings;
use crate::{Error, Options, Result, artifact, compile, files};

const SOURCE_FOLDERS: [&str; 2] = ["src", "contracts"];
const ARTIFACT_FOLDERS: [&str; 3] = ["out", "artifacts", "build"];
/// Folders that never hold anything of the project's own.
const FOREIGN: [&str; 2] = ["node_modules", "build-info"];
/// Those that do not when they stand in the project's root.
const FOREIGN_IN_ROOT: [&str; 6] = ["lib", "test", "script", "cache", "target", "gannet-out"];

pub(crate) fn load(folder: &Path, options: &Options) -> Result<Loaded> {
    let settings = Settings::around(folder)?;
    let configured = |name: &Option<PathBuf>| name.clone().filter(|_| folder == settings.root);
    let sources = search(folder, configured(&settings.src), &SOURCE_FOLDERS, |path| {
        let name = files::stem(path);
        files::extension(path) == "sol" && !name.ends_with(".t") && !name.ends_with(".s")
    });
    if !sources.is_empty() {
        return compile::compile(&sources, &settings, options);
    }
    let is_artifact = |path: &Path| artifact::is_artifact_name(path) || artifact::is_code_file(path);
    load_artifacts(folder, &search(folder, configured(&settings.out), &ARTIFACT_FOLDERS, is_artifact))
}

fn load_artifacts(folder: &Path, paths: &[PathBuf]) -> Result<Loaded> {
    let (mut all, mut failures) = (Loaded::new(folder), Vec::new());
    for path in paths {
        // An artifact brings its neighbours with it, and reading each of them anew would take quadratic time.
        let (name, home) = (artifact::contract_name(path), files::parent(path));
        if all.drafts.iter().any(|draft| draft.name == name && home.ends_with(&draft.source_name)) {
            continue;
        }
        match artifact::read(path) {
            Ok(loaded) => loaded.into_iter().for_each(|loaded| {
                all.drafts.extend(loaded.drafts);
                all.warnings.extend(loaded.warnings);
            }),
            Err(error) => failures.push(error),
        }
    }
    if all.drafts.is_empty() {
        let nothing = || Error::invalid(folder, "the folder holds no Solidity file and no artifact");
        return Err(failures.into_iter().next().unwrap_or_else(nothing));
    }
    all.warnings.extend(failures.iter().map(Error::to_string));
    artifact::mark_own(&mut all.drafts);
    Ok(all)
}

/// The wanted files of the first subfolder that has any, or else those of the whole folder.
fn search(
    folder: &Path,
    configured: Option<PathBuf>,
    usual: &[&str],
    is_wanted: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let subfolders =
        configured.into_iter().chain(usual.iter().map(PathBuf::from)).map(|name| folder.join(name));
    let walk = |start: PathBuf| -> Vec<PathBuf> {
        let entries = WalkDir::new(start).sort_by_file_name().into_iter().filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            let is_foreign_here = files::parent(entry.path()) == folder && FOREIGN_IN_ROOT.contains(&&*name);
            entry.depth() == 0 || !(name.starts_with('.') || FOREIGN.contains(&&*name) || is_foreign_here)
        });
        let paths = entries.flatten().map(|entry| files::normalize(entry.path()));
        paths.filter(|path| is_wanted(path) && path.is_file()).collect()
    };
    subfolders.chain([folder.to_owned()]).map(walk).find(|paths| !paths.is_empty()).unwrap_or_default()
}

//! Reading input within limits, and writing the cache atomically.

use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// The most megabytes of a source, configuration or bytecode file.
pub(crate) const TEXT_LIMIT: u64 = 16;
/// The most megabytes of a JSON artifact.
pub(crate) const JSON_LIMIT: u64 = 512;

/// A file's text without its byte order mark.
pub(crate) fn read(path: &Path, megabytes: u64) -> Result<String> {
    let metadata = fs::metadata(path).map_err(Error::io(path))?;
    if !metadata.is_file() {
        return Err(Error::invalid(path, "not a regular file"));
    }
    if metadata.len() > megabytes << 20 {
        return Err(Error::invalid(path, format!("the file is larger than the limit of {megabytes} MB")));
    }
    let bytes = fs::read(path).map_err(Error::io(path))?;
    Ok(String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).into_owned())
}

/// Parses the JSON that was read from `path`.
pub(crate) fn parse_json<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        let problem = if error.is_eof() { "the artifact is truncated" } else { "not a valid artifact" };
        Error::invalid(path, format!("{problem}: {error}"))
    })
}

/// A folder's entries in order. A folder that cannot be read has none.
pub(crate) fn list(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// A file's extension in lower case, or nothing.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A file's name without its extension.
pub(crate) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The folder that holds a file.
pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Removes `.` and `..` without following links, as solc does with imports.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}

/// A folder of the cache, created if need be.
pub(crate) fn cache_folder(name: &str) -> Result<PathBuf> {
    let chosen = env::var_os("GANNET_CACHE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let cache = chosen.or_else(|| Some(dirs::cache_dir()?.join("gannet")));
    let folder = cache.ok_or_else(|| Error::Compiler("no cache folder: set GANNET_CACHE".into()))?.join(name);
    fs::create_dir_all(&folder).and_then(|()| std::path::absolute(&folder)).map_err(|error| {
        Error::Compiler(format!(
            "cannot create {}: {error}; set GANNET_CACHE to another folder",
            folder.display()
        ))
    })
}

/// Deletes the files of a folder that were written longer ago than this. Another run may get there first.
pub(crate) fn prune(folder: &Path, age: Duration) {
    let is_old = |path: &PathBuf| {
        fs::metadata(path)
            .and_then(|file| file.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|since| since > age))
    };
    for path in list(folder).into_iter().filter(is_old) {
        _ = fs::remove_file(path);
    }
}

/// Writes a file so that a concurrent reader sees all of it or none.
pub(crate) fn write_atomically(path: &Path, text: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(parent(path))?;
        file.write_all(text.as_bytes())?;
        #[cfg(unix)]
        if text.starts_with("#!") {
            file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        }
        file.persist(path)?;
        Ok(())
    };
    write().map_err(Error::io(path))
}

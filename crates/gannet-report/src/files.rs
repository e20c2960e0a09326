//! Writing files whole or not at all, and finding names for them.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::saved::folder_of;
use crate::{Error, Result};

/// Replaces `path` in one step, so that neither a reader nor a kill sees half a file.
pub(crate) fn write(path: &Path, content: &str) -> Result<()> {
    let mut builder = tempfile::Builder::new();
    // Temporary files are private by default, and reports should follow the umask.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut file = builder.tempfile_in(folder_of(path)).map_err(Error::io(path))?;
    file.write_all(content.as_bytes()).map_err(Error::io(path))?;
    file.persist(path).map(drop).map_err(|failure| Error::io(path)(failure.error))
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("records have only string keys") + "\n"
}

/// The first of `stem.extension`, `stem-2.extension` and so on that is free or `is_replaceable`.
pub(crate) fn claim(
    folder: &Path,
    stem: &str,
    extension: &str,
    is_replaceable: impl Fn(&Path) -> bool,
) -> PathBuf {
    let stems = [stem.to_owned()].into_iter().chain((2u64..).map(|number| format!("{stem}-{number}")));
    let folder = folder.strip_prefix(".").unwrap_or(folder);
    let mut paths = stems.map(|stem| folder.join(format!("{stem}.{extension}")));
    paths
        .find(|path| path.symlink_metadata().is_err() || is_replaceable(path))
        .expect("numbers do not run out")
}

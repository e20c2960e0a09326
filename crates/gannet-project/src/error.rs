//! Why a target could not be loaded. Every case is a fault of the input or the machine's set-up.

use std::io;
use std::path::{Path, PathBuf};

/// The result of loading.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a target could not be loaded. Messages may quote untrusted source text.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("cannot access {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
    #[error("{location}: cannot find the import \"{import}\" (looked for {})", tried.display())]
    MissingImport { location: String, import: String, tried: PathBuf },
    #[error("solc {version} rejects the source:\n{messages}")]
    Rejected { version: semver::Version, messages: String },
    #[error("{0}")]
    Compiler(String),
    #[error("{0}")]
    Choice(String),
    #[error("unlinked library: the code calls {0}, which is not among the loaded contracts")]
    Unlinked(String),
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub(crate) fn invalid(path: &Path, problem: impl ToString) -> Self {
        Self::Invalid { path: path.to_owned(), problem: problem.to_string() }
    }
}

//! Terminal text, the output folder and Foundry tests. It knows nothing of how findings were found.
//!
//! The judge's steps hold raw calldata and addresses. The codec turns them, without loss, into a written
//! form with signatures, decoded arguments and named accounts. That form is what files hold ([`Saved`],
//! [`Folder`]) and what the [`terminal`] draws, so a file can be shown without compiling anything.
//!
//! Names, messages and source lines come from the contract under test and are untrusted. They reach the
//! terminal only through [`inert`], Solidity only through `foundry::syntax`, and file names never.

#![forbid(unsafe_code)]

mod codec;
mod files;
mod folder;
mod foundry;
mod names;
mod origin;
mod saved;
mod summary;
pub mod terminal;
mod text;
mod trace;
mod tree;
mod value;
mod written;

use std::io;
use std::path::{Path, PathBuf};

pub use folder::{CORPUS, FINDINGS, Folder, NOTES, Proof, Stored, Writer};
pub use saved::{Recipe, Saved, json_files};
pub use summary::{Coverage, Entry, FunctionCalls, Summary, Targets};
pub use text::{count, inert, rounded};
pub use value::parse_amount;

/// The version of every format that is written, and the only one that is read.
const FORMAT_VERSION: u32 = 1;

/// The result of reading or writing a report.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read or written. Messages may quote untrusted text.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("cannot access {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
    #[error(transparent)]
    Judge(#[from] gannet_judge::Error),
}

impl Error {
    fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    fn invalid(path: &Path, problem: impl Into<String>) -> Self {
        Self::Invalid { path: path.to_owned(), problem: problem.into() }
    }
}

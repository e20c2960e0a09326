//! Compilers, artifacts and source maps.
//!
//! [`load`] turns whatever a user names (a Solidity file, a project folder, an artifact or bare bytecode)
//! into a [`Project`]: a list of [`Contract`]s, each with an ABI and its [`Code`]. Code knows which
//! source each instruction came from, where that can be known.
//!
//! Sources take the long way: `settings` finds the project around them, `imports` gathers the files,
//! `solc` finds a compiler for their pragmas and `compile` runs it through a cache. Its output is then read
//! like any other `artifact`. Each artifact format yields the same drafts, and `draft` alone turns those
//! into contracts. Source maps and ASTs are decoded on first use, so that loading takes milliseconds;
//! `analysis` answers the oracles' questions from them.

#![forbid(unsafe_code)]

mod analysis;
mod artifact;
mod code;
mod compile;
mod contract;
mod draft;
mod error;
mod files;
mod folder;
mod imports;
mod object;
mod project;
mod settings;
mod solc;
mod solidity;
mod source;
mod source_map;

use std::path::{Path, PathBuf};

pub use code::{Check, Code, Instruction, Jump, Link, Operation};
pub use contract::{Contract, Kind, selector};
pub use error::{Error, Result};
pub use project::{PROPERTY_PREFIXES, Project};
pub use semver::Version;
pub use source::{Definition, Location, SourceFile};

/// What the user said about how to load a target. Trust is never stored: it is given anew for each run.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Options {
    /// `--solc`: the compiler to run.
    pub solc: Option<PathBuf>,
    /// `--solc-version`: the compiler version, whatever pragmas and projects say.
    pub solc_version: Option<Version>,
    /// `--evm-version`: the fork to compile for, whatever the project says.
    pub evm_version: Option<String>,
    /// `--abi`: an ABI for bytecode that has none beside it.
    pub abi: Option<PathBuf>,
    /// `--runtime-code`: runtime code to go with the target's deploy code.
    pub runtime_code: Option<PathBuf>,
    /// `--trust-project`: whether to run a compiler at a path that the project names.
    #[serde(skip)]
    pub trust_project: bool,
    /// Never contact the compiler download host, as with `GANNET_NO_DOWNLOAD=1`. npm is still used.
    #[serde(skip)]
    pub no_download: bool,
}

/// Loads a Solidity file, a project folder, an artifact or bytecode.
pub fn load(target: &Path, options: &Options) -> Result<Project> {
    let target = target.canonicalize().map_err(Error::io(target))?;
    let extension = files::extension(&target);
    let is_source = target.is_dir() || extension == "sol";
    let loaded = if is_source && (options.abi.is_some() || options.runtime_code.is_some()) {
        return Err(artifact::misplaced_parts(&target));
    } else if target.is_dir() {
        folder::load(&target, options)?
    } else if is_source {
        compile::compile(std::slice::from_ref(&target), &settings::Settings::around(&target)?, options)?
    } else if extension == "vy" {
        return Err(Error::invalid(
            &target,
            "Vyper sources cannot be compiled; give the bytecode and its ABI",
        ));
    } else {
        artifact::load(&target, options)?
    };
    loaded.finish(target)
}

/// An executable that answers `--version` and `--standard-json` as this version of solc does.
pub fn solc_executable(version: &Version, options: &Options) -> Result<PathBuf> {
    Ok(solc::Solc::obtain(version, options)?.path)
}

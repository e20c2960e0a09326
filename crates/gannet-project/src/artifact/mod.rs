//! Compiler artifacts.

pub(crate) mod standard;

use std::path::Path;

use crate::draft::Loaded;
use crate::{Error, Options, Result};

pub(crate) fn load(path: &Path, _options: &Options) -> Result<Loaded> {
    Err(Error::invalid(path, "not a Solidity file"))
}

//! The contracts of a target, and choosing among them.

use std::path::PathBuf;
use std::sync::Arc;

use crate::{Contract, Result, SourceFile};

/// Everything that a target holds or depends on. `Send + Sync`.
#[derive(Debug)]
pub struct Project {
    /// The target, as an absolute path.
    pub target: PathBuf,
    /// The folder that source names are relative to.
    pub root: PathBuf,
    /// All contracts, those of imports and needed libraries included.
    pub contracts: Vec<Arc<Contract>>,
    /// The source files whose text is known.
    pub sources: Vec<Arc<SourceFile>>,
    /// What the user should know about how the target was loaded.
    pub warnings: Vec<String>,
}

impl Project {
    /// The contract called `name` (`Bank` or `Bank.sol:Bank`), or without a name the obvious one.
    pub fn choose(&self, name: Option<&str>) -> Result<&Arc<Contract>> {
        todo!()
    }

    /// The libraries to deploy before `contract`, each after those that it calls itself.
    pub fn libraries(&self, contract: &Contract) -> Result<Vec<&Arc<Contract>>> {
        todo!()
    }

    /// The contract that deployed code is an instance of, whatever its immutables and library addresses.
    pub fn identify(&self, deployed: &[u8]) -> Option<&Arc<Contract>> {
        todo!()
    }
}

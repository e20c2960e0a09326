//! One compiled contract.

use std::path::PathBuf;

use alloy_json_abi::{Function, JsonAbi};
use alloy_primitives::Selector;
use semver::Version;

use crate::Code;

/// Starts the name of a function recovered from bytecode. Its selector follows in hex.
pub(crate) const RECOVERED_PREFIX: &str = "fn_0x";

/// What a contract was declared as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It can be deployed.
    Concrete,
    /// It is `abstract` or leaves a function unimplemented, so it has no code.
    Abstract,
    /// An `interface`.
    Interface,
    /// A `library`.
    Library,
}

/// One compiled contract. A concrete one has deploy code, runtime code or both.
#[derive(Debug)]
pub struct Contract {
    /// Its name in the source, or the file's stem for bare bytecode, in letters, digits, `_` and `$`.
    pub name: String,
    /// The compiler's name for its source file, such as `src/Bank.sol`. Empty if unknown.
    pub source_name: String,
    /// Where that file is on this machine, if it was found.
    pub source_path: Option<PathBuf>,
    /// What it was declared as.
    pub kind: Kind,
    /// Whether the target itself holds it, rather than an import or a neighbouring artifact.
    pub in_target: bool,
    /// Names of the contracts that it inherits from directly.
    pub bases: Vec<String>,
    /// The version of solc that made it. Bytecode from before 0.5.9 does not say.
    pub compiler: Option<Version>,
    /// The EVM version it was compiled for, in solc's spelling (`shanghai`), if known.
    pub evm_version: Option<String>,
    /// Its interface. Take selectors from [`selector`], which also serves recovered functions.
    pub abi: JsonAbi,
    /// Whether `abi` was recovered from bytecode. It then has no events, outputs or real names.
    pub abi_is_recovered: bool,
    /// The code that creates it, without constructor arguments.
    pub deploy: Option<Code>,
    /// The code that it runs, with zeros for immutables.
    pub runtime: Option<Code>,
}

impl Contract {
    /// `src/Bank.sol:Bank`, or just the name where the source is unknown.
    pub fn qualified_name(&self) -> String {
        if self.source_name.is_empty() {
            self.name.clone()
        } else {
            format!("{}:{}", self.source_name, self.name)
        }
    }

    pub(crate) fn codes(&self) -> impl Iterator<Item = &Code> {
        self.deploy.iter().chain(&self.runtime)
    }
}

/// A function's selector. Use this in place of `Function::selector`: a function recovered from bytecode
/// is named after its selector (`fn_0xa9059cbb`), so its name does not hash to it.
pub fn selector(function: &Function) -> Selector {
    let recovered = function.name.strip_prefix(RECOVERED_PREFIX).and_then(|hex| hex.parse().ok());
    recovered.unwrap_or_else(|| function.selector())
}

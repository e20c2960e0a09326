//! The places that a user directs the search at.

use gannet_judge::World;
use gannet_project::Code;

use crate::{Error, Result};

pub(crate) enum Place {
    Line {
        file: String,
        line: usize,
    },
    /// A function, in any contract if none is named.
    Function {
        contract: Option<String>,
        name: String,
    },
}

impl Place {
    /// Reads `File.sol:21`, `withdraw` or `Bank.withdraw()`, and checks that there is code at that place.
    pub(crate) fn parse(text: &str, world: &World) -> Result<Self> {
        let text = text.trim();
        let place = match text.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?))) {
            Some((file, line)) => Self::Line { file: file.into(), line },
            None => {
                let (contract, name) = split_name(text);
                Self::Function { contract: contract.map(Into::into), name: name.into() }
            }
        };
        let mut codes = world
            .project
            .contracts
            .iter()
            .filter_map(|contract| Some((&contract.name, contract.runtime.as_ref()?)));
        let is_entry = world.targets.iter().any(|target| {
            target
                .functions
                .iter()
                .any(|it| place.names(&format!("{}.{}", target.contract.name, it.signature)))
        });
        if is_entry || codes.any(|(name, code)| !place.pcs(name, code).is_empty()) {
            return Ok(place);
        }
        Err(Error::Input(format!(
            "the target \"{text}\" matches no code that can run; name a function, or a statement as File.sol:21"
        )))
    }

    /// Whether it is the function with this full name, such as `Bank.withdraw()`.
    pub(crate) fn names(&self, function: &str) -> bool {
        let (holder, name) = split_name(function);
        self.is_function(&[holder.unwrap_or_default()], name)
    }

    fn is_function(&self, holders: &[&str], function: &str) -> bool {
        matches!(self, Self::Function { contract, name }
            if name == function && contract.as_deref().is_none_or(|contract| holders.contains(&contract)))
    }

    /// Its instructions in the runtime code of `contract`.
    pub(super) fn pcs(&self, contract: &str, code: &Code) -> Vec<u32> {
        if let Self::Line { file, line } = self {
            return code.pcs_of_line(file, *line);
        }
        let lies_inside = |instruction: &gannet_project::Instruction<'_>| {
            let function = instruction.location.as_ref().and_then(|location| location.function());
            function.is_some_and(|function| self.is_function(&[contract, &function.contract], &function.name))
        };
        code.instructions().filter(lies_inside).map(|instruction| instruction.pc).collect()
    }
}

/// The contract and the bare name in `Bank.withdraw(uint256)`.
fn split_name(text: &str) -> (Option<&str>, &str) {
    let text = text.split('(').next().unwrap_or(text);
    text.rsplit_once('.').map_or((None, text), |(contract, name)| (Some(contract), name))
}

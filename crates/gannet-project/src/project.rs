//! The contracts of a target, and choosing among them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use revm::bytecode::opcode::{PUSH20, PUSH32};

use crate::source_map::data_length;
use crate::{Code, Contract, Error, Kind, Result, SourceFile, files};

/// How the names of properties start. A contract that has some is the one meant to be fuzzed.
pub const PROPERTY_PREFIXES: [&str; 4] = ["echidna_", "property_", "fuzz_always_true", "invariant_"];
/// Folders among a project's sources that hold helpers for its tests.
const HELPER_FOLDERS: [&str; 4] = ["mock", "mocks", "test", "tests"];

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
    /// An Echidna or Medusa config that makes `contract` a harness: one beside its source or, if it has
    /// properties, one at the root.
    pub fn fuzzer_config(&self, contract: &Contract, has_properties: bool) -> Option<PathBuf> {
        let is_config = |path: &PathBuf| {
            let stem = files::stem(path).to_lowercase();
            match files::extension(path).as_str() {
                "yaml" | "yml" => stem.contains("echidna"),
                "json" => stem.starts_with("medusa"),
                _ => false,
            }
        };
        let beside = contract.source_path.as_deref().map(files::parent);
        beside.into_iter().chain(has_properties.then_some(&*self.root)).flat_map(files::list).find(is_config)
    }

    /// The contract called `name` (`Bank` or `Bank.sol:Bank`), or without a name the obvious one.
    pub fn choose(&self, name: Option<&str>) -> Result<&Arc<Contract>> {
        let chosen = match name {
            Some(name) => self.named(name)?,
            None => self.obvious()?,
        };
        if chosen.codes().next().is_none() {
            let what = if chosen.kind == Kind::Interface { "an interface" } else { "abstract" };
            return Err(Error::Choice(format!("nothing to call: {} is {what} and has no code", chosen.name)));
        }
        Ok(chosen)
    }

    /// The libraries to deploy before `contract`, each after those that it calls itself.
    pub fn libraries(&self, contract: &Contract) -> Result<Vec<&Arc<Contract>>> {
        let mut order = Vec::new();
        self.add_libraries(contract, &mut Vec::new(), &mut order)?;
        Ok(order)
    }

    /// The contract that deployed code is an instance of, whatever its immutables and library addresses.
    pub fn identify(&self, deployed: &[u8]) -> Option<&Arc<Contract>> {
        let is_it = |code: &Code| is_instance(deployed, &code.bytes);
        self.contracts.iter().find(|contract| contract.runtime.as_ref().is_some_and(is_it))
    }

    fn add_libraries<'a>(
        &'a self,
        contract: &Contract,
        seen: &mut Vec<String>,
        order: &mut Vec<&'a Arc<Contract>>,
    ) -> Result<()> {
        for name in contract.codes().flat_map(|code| &code.links).map(|link| &link.library) {
            if !seen.contains(name) {
                seen.push(name.clone());
                let mut compiled = self.contracts.iter().filter(|library| library.codes().next().is_some());
                let library = compiled.find(|library| library.qualified_name() == *name);
                let library = library.ok_or_else(|| Error::Unlinked(name.clone()))?;
                self.add_libraries(library, seen, order)?;
                order.push(library);
            }
        }
        Ok(())
    }

    fn named(&self, wanted: &str) -> Result<&Arc<Contract>> {
        let (file, name) = wanted.rsplit_once(':').unwrap_or(("", wanted));
        let file = files::normalize(Path::new(file));
        let is_it =
            |contract: &Contract| contract.name == name && Path::new(&contract.source_name).ends_with(&file);
        let mut matches = self.contracts.iter().filter(|contract| is_it(contract)).collect_vec();
        prefer(&mut matches, |contract| Path::new(&contract.source_name) == file);
        prefer(&mut matches, |contract| contract.in_target);
        match matches[..] {
            [only] => Ok(only),
            [] => Err(self.undecided(&format!("no contract named {wanted}"), &self.candidates())),
            _ => Err(self.undecided(&format!("several contracts named {wanted}"), &matches)),
        }
    }

    fn obvious(&self) -> Result<&Arc<Contract>> {
        let all = self.candidates();
        let stem = files::stem(&self.target);
        let mut best = all.clone();
        prefer(&mut best, |contract| {
            contract.abi.functions().next().is_some()
                || contract.abi.fallback.is_some()
                || contract.abi.receive.is_some()
        });
        let has_properties = prefer(&mut best, |contract| {
            contract
                .abi
                .functions
                .keys()
                .any(|name| PROPERTY_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
        });
        let is_namesake = |contract: &Contract| contract.name.eq_ignore_ascii_case(&stem);
        if !has_properties {
            prefer(&mut best, is_namesake);
        }
        prefer(&mut best, |contract| {
            !contract.source_name.split('/').any(|folder| HELPER_FOLDERS.contains(&folder))
        });
        prefer(&mut best, |contract| {
            !self.contracts.iter().any(|other| other.bases.contains(&contract.name))
        });
        prefer(&mut best, |contract| !all.iter().any(|other| creates(other, contract)));
        prefer(&mut best, is_namesake);
        match best[..] {
            [only] => Ok(only),
            [] => Err(Error::Choice(format!(
                "nothing to call: {} holds no deployable contract, only interfaces, libraries or abstract contracts if any",
                self.target.display()
            ))),
            _ => Err(self.undecided("several contracts", &all)),
        }
    }

    fn candidates(&self) -> Vec<&Arc<Contract>> {
        self.contracts
            .iter()
            .filter(|contract| contract.in_target && contract.kind == Kind::Concrete)
            .collect()
    }

    fn undecided(&self, problem: &str, candidates: &[&Arc<Contract>]) -> Error {
        let spell = |contract: &&Arc<Contract>| {
            let is_unique = candidates.iter().filter(|other| other.name == contract.name).count() == 1;
            if is_unique { contract.name.clone() } else { contract.qualified_name() }
        };
        let (target, names) = (self.target.display(), candidates.iter().map(spell).join(", "));
        Error::Choice(format!("{target} holds {problem}; choose one with --contract: {names}"))
    }
}

/// Keeps the contracts that pass a test, unless none does. Returns whether any did.
fn prefer(contracts: &mut Vec<&Arc<Contract>>, test: impl Fn(&Contract) -> bool) -> bool {
    let passing = contracts.iter().copied().filter(|contract| test(contract)).collect_vec();
    let any = !passing.is_empty();
    if any {
        *contracts = passing;
    }
    any
}

/// Whether `parent` holds the code of `child`, as it does to create one with `new`.
fn creates(parent: &Contract, child: &Contract) -> bool {
    let (Some(Code { bytes: outer, .. }), Some(Code { bytes: inner, .. })) = (&parent.deploy, &child.deploy)
    else {
        return false;
    };
    outer.len() > inner.len() && outer.windows(inner.len()).any(|window| window == &inner[..])
}

/// Whether the two differ only where the template pushes zeros for an immutable or a library address.
fn is_instance(deployed: &[u8], template: &[u8]) -> bool {
    if deployed.len() != template.len() {
        return false;
    }
    let mut pc = 0;
    while let Some(&opcode) = template.get(pc) {
        let data = pc + 1..template.len().min(pc + 1 + data_length(opcode));
        let is_blank =
            matches!(opcode, PUSH20 | PUSH32) && template[data.clone()].iter().all(|&byte| byte == 0);
        if deployed[pc] != opcode || !(is_blank || deployed[data.clone()] == template[data.clone()]) {
            return false;
        }
        pc = data.end;
    }
    true
}

//! What every input format is read into, and the one way from there to a [`Project`].

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alloy_json_abi::{AbiItem, JsonAbi};
use itertools::Itertools;
use revm::bytecode::opcode::{ADDRESS, PUSH20};
use semver::Version;
use serde_json::Value;

use crate::analysis::recover;
use crate::object::Object;
use crate::solidity::lexer::is_word_character;
use crate::source_map::Compilation;
use crate::{Contract, Error, Kind, Project, Result};

const MAX_TYPE_LENGTH: usize = 256;

/// A target that has been read.
pub(crate) struct Loaded {
    pub(crate) root: PathBuf,
    pub(crate) drafts: Vec<Draft>,
    pub(crate) warnings: Vec<String>,
}

/// A contract as an artifact gives it.
#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) name: String,
    pub(crate) source_name: String,
    pub(crate) in_target: bool,
    pub(crate) compiler: Option<Version>,
    pub(crate) evm_version: Option<String>,
    pub(crate) abi: Option<Vec<Value>>,
    pub(crate) deploy: Object,
    pub(crate) runtime: Object,
    pub(crate) compilation: Arc<Compilation>,
}

impl Loaded {
    pub(crate) fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), drafts: Vec::new(), warnings: Vec::new() }
    }

    pub(crate) fn finish(self, target: PathBuf) -> Result<Project> {
        let Self { root, mut drafts, warnings } = self;
        // Artifacts and file names are untrusted, and a contract's name ends up in generated Solidity.
        for draft in &mut drafts {
            draft.name = draft.name.replace(|character| !is_word_character(character), "_");
        }
        // A file that two compilations share yields its contracts twice.
        drafts.sort_by_key(|draft| !draft.in_target);
        let drafts = drafts
            .into_iter()
            .unique_by(|draft| (draft.source_name.clone(), draft.name.clone()))
            .collect_vec();
        let files = drafts
            .iter()
            .unique_by(|draft| Arc::as_ptr(&draft.compilation))
            .flat_map(|draft| draft.compilation.files.values());
        let sources = files.unique_by(|file| &file.name).cloned().collect();
        let names = drafts.iter().map(|draft| (draft.source_name.clone(), draft.name.clone())).collect_vec();
        let contracts = drafts.into_iter().map(|draft| {
            let name = draft.name.clone();
            draft
                .finish(&names)
                .map(Arc::new)
                .map_err(|problem| Error::invalid(&target, format!("{name}: {problem}")))
        });
        let contracts = contracts.try_collect()?;
        Ok(Project { target, root, contracts, sources, warnings: warnings.into_iter().unique().collect() })
    }
}

impl Draft {
    /// `names` has the file and name of every contract that a placeholder may mean.
    fn finish(mut self, names: &[(String, String)]) -> std::result::Result<Contract, String> {
        let embedded = self.deploy.runtime_part()?;
        if self.runtime.hex().is_empty() {
            self.runtime.object = embedded.to_owned();
        }
        let mut deploy = self.deploy.decode(names, &self.compilation)?;
        let mut runtime = self.runtime.decode(names, &self.compilation)?;
        let any_code = runtime.as_ref().or(deploy.as_ref());
        let compiler = self.compiler.or_else(|| recover::compiler(&any_code?.bytes));
        let file = self.compilation.files.values().find(|file| file.name == self.source_name);
        let declaration =
            file.and_then(|file| file.outline().contracts.iter().find(|found| found.name == self.name));
        let kind = match declaration.map(|declaration| declaration.kind) {
            Some(kind @ (Kind::Interface | Kind::Library)) => kind,
            _ if any_code.is_none() => Kind::Abstract,
            _ if runtime.as_ref().is_some_and(|code| guards_against_calls(&code.bytes)) => Kind::Library,
            _ => Kind::Concrete,
        };
        let abi = match &self.abi {
            Some(items) => parse_abi(items, kind == Kind::Library || !self.in_target)?,
            None => JsonAbi {
                constructor: deploy.as_ref().and_then(|code| recover::constructor(&code.bytes)),
                ..any_code.map(|code| recover::abi(&code.bytes)).unwrap_or_default()
            },
        };
        for code in deploy.iter_mut().chain(&mut runtime) {
            code.compiler.clone_from(&compiler);
        }
        Ok(Contract {
            source_path: file.and_then(|file| file.path.clone()),
            bases: declaration.map(|declaration| declaration.bases.clone()).unwrap_or_default(),
            name: self.name,
            source_name: self.source_name,
            kind,
            in_target: self.in_target,
            compiler,
            evm_version: self.evm_version,
            abi,
            abi_is_recovered: self.abi.is_none(),
            deploy,
            runtime,
        })
    }
}

/// Since 0.4.20, a library starts by comparing its own address with one that deployment fills in.
fn guards_against_calls(runtime: &[u8]) -> bool {
    runtime.first() == Some(&PUSH20)
        && runtime.get(1..21) == Some(&[0; 20])
        && runtime.get(21) == Some(&ADDRESS)
}

/// A library's ABI may name types that no ABI has, such as storage pointers. `lenient` drops such items.
fn parse_abi(items: &[Value], lenient: bool) -> std::result::Result<JsonAbi, String> {
    let parse = |item: &Value| {
        if has_overlong_type(item) {
            return Err(format!(
                "a type in the ABI is longer than the limit of {MAX_TYPE_LENGTH} characters"
            ));
        }
        // The specification lets functions leave out their type.
        let mut item = item.clone();
        if let Some(fields) = item.as_object_mut() {
            fields.entry("type").or_insert_with(|| "function".into());
        }
        serde_json::from_str::<AbiItem<'static>>(&item.to_string())
            .map_err(|error| format!("invalid ABI: {error}"))
    };
    items.iter().map(parse).filter(|item| item.is_ok() || !lenient).collect()
}

fn has_overlong_type(value: &Value) -> bool {
    let mut nested =
        ["inputs", "outputs", "components"].into_iter().filter_map(|key| value[key].as_array()).flatten();
    value["type"].as_str().is_some_and(|name| name.len() > MAX_TYPE_LENGTH) || nested.any(has_overlong_type)
}

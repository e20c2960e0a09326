//! Compiler artifacts and bare bytecode. A file's format is told from its content, not from its name.

mod bytecode;
mod combined;
mod hardhat;
mod single;
mod sources;
pub(crate) mod standard;

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::IgnoredAny;

use self::sources::Finder;
use self::standard::{Diagnostic, Output};
use crate::draft::{Draft, Loaded};
use crate::object::Object;
use crate::{Error, Options, Result, files};

pub(crate) use self::bytecode::is_code_file;
pub(crate) use self::single::{contract_name, is_artifact_name};

/// Loads an artifact, with the ABI and runtime code that the options name.
pub(crate) fn load(path: &Path, options: &Options) -> Result<Loaded> {
    let unknown = "not a forge, Hardhat, Truffle or solc artifact: it has neither `bytecode` nor `contracts`";
    let mut loaded = read(path)?.ok_or_else(|| Error::invalid(path, unknown))?;
    if options.abi.is_none() && options.runtime_code.is_none() {
        return Ok(loaded);
    }
    let mut own = loaded.drafts.iter_mut().filter(|draft| draft.in_target);
    let (Some(draft), None) = (own.next(), own.next()) else { return Err(misplaced_parts(path)) };
    if let Some(abi) = &options.abi {
        draft.abi = Some(bytecode::read_abi(abi)?);
    }
    if let Some(runtime) = &options.runtime_code {
        draft.runtime = Object::new(bytecode::CodeFile::read(runtime)?.hex, None);
    }
    Ok(loaded)
}

pub(crate) fn misplaced_parts(target: &Path) -> Error {
    Error::invalid(
        target,
        "--abi and --runtime-code need a target that is one contract's bytecode or artifact",
    )
}

/// `None` for JSON that is no artifact.
pub(crate) fn read(path: &Path) -> Result<Option<Loaded>> {
    let text = files::read(path, files::JSON_LIMIT)?;
    let mut finder = Finder::around(path);
    let drafts = match text.trim_start().chars().next() {
        None => return Err(Error::invalid(path, "the file is empty")),
        Some('{') => read_json(path, text, &mut finder)?,
        Some(first) => Some(bytecode::read(path, first == '[')?),
    };
    Ok(drafts.map(|drafts| finder.finish(drafts)))
}

fn read_json(path: &Path, json: String, finder: &mut Finder) -> Result<Option<Vec<Draft>>> {
    let keys: BTreeMap<String, IgnoredAny> = files::parse_json(path, &json)?;
    let has = |names: &[&str]| names.iter().any(|name| keys.contains_key(*name));
    let mut drafts = if has(&["bytecode", "deployedBytecode", "evm", "bin", "unlinked_binary"]) {
        return single::read(path, json, finder).map(Some);
    } else if has(&["contracts"]) && has(&["version", "sourceList"]) {
        combined::read(path, json, finder)?
    } else if has(&["contracts", "errors"]) {
        let output: Output = files::parse_json(path, &json)?;
        if let Some(error) = output.errors().next().map(Diagnostic::describe) {
            return Err(Error::invalid(
                path,
                format!("this is the output of a failed compilation:\n{error}"),
            ));
        }
        finder.drafts(output, json, BTreeMap::new())
    } else if has(&["input", "output"]) && has(&["id", "_format", "solcVersion"]) {
        hardhat::read_build_info(path, json, None, finder)?
    } else if has(&["abi"]) {
        return bytecode::read(path, true).map(Some);
    } else {
        return Ok(None);
    };
    mark_own(&mut drafts);
    Ok(Some(drafts))
}

/// Makes the target of all contracts but those of dependencies, tests and scripts.
pub(crate) fn mark_own(drafts: &mut [Draft]) {
    let is_own = |draft: &Draft| {
        let name = &draft.source_name;
        let foreign = ["@", "lib/", "npm/", "hardhat/", "forge-std/", "test/", "script/"];
        let is_foreign =
            foreign.iter().any(|start| name.starts_with(start)) || name.contains("node_modules/");
        !is_foreign && draft.name != "Migrations"
    };
    let has_own = drafts.iter().any(is_own);
    for draft in drafts {
        draft.in_target = !has_own || is_own(draft);
    }
}

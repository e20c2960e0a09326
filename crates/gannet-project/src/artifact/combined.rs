//! The output of `solc --combined-json`, which holds what standard JSON does under other names.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::sources::Finder;
use super::standard::{Compiled, Evm, Output, Source};
use crate::draft::Draft;
use crate::object::Object;
use crate::solc::versions;
use crate::{Result, files};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Combined {
    /// By `file:name`.
    contracts: BTreeMap<String, Entry>,
    source_list: Vec<String>,
    version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Entry {
    abi: Value,
    bin: String,
    bin_runtime: String,
    srcmap: Option<String>,
    srcmap_runtime: Option<String>,
    metadata: Option<String>,
}

pub(super) fn read(path: &Path, json: String, finder: &mut Finder) -> Result<Vec<Draft>> {
    let combined: Combined = files::parse_json(path, &json)?;
    let mut output = Output::default();
    output.sources.extend(combined.source_list.into_iter().zip((0..).map(|id| Source { id })));
    for (qualified, entry) in combined.contracts {
        let (file, name) = qualified.rsplit_once(':').unwrap_or(("", &qualified));
        // Before 0.8 the ABI is JSON within a string.
        let abi = files::parse_json(
            path,
            &entry.abi.as_str().map_or_else(|| entry.abi.to_string(), str::to_owned),
        )?;
        let evm = Evm {
            bytecode: Some(Object::new(entry.bin, entry.srcmap)),
            deployed_bytecode: Some(Object::new(entry.bin_runtime, entry.srcmap_runtime)),
        };
        let compiled = Compiled { abi, metadata: entry.metadata, evm };
        output.contracts.entry(file.to_owned()).or_default().insert(name.to_owned(), compiled);
    }
    let mut drafts = finder.drafts(output, json, BTreeMap::new());
    for draft in &mut drafts {
        draft.compiler = draft.compiler.take().or_else(|| versions::release(&combined.version));
    }
    Ok(drafts)
}

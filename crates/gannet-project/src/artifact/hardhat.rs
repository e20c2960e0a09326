//! Build-info files: the compiler's whole input and output, where Hardhat keeps sources and source maps.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::sources::Finder;
use super::standard::{Fingerprint, Metadata, Output};
use crate::draft::Draft;
use crate::solc::versions;
use crate::{Result, files};

/// Hardhat 3 puts this before the names of a project's own files when it compiles them.
const OWN_PREFIX: &str = "project/";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BuildInfo {
    #[serde(rename = "_format")]
    format: String,
    solc_version: String,
    input: Option<Input>,
    output: Option<Output>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    sources: BTreeMap<String, Fingerprint>,
}

/// The build-info of an artifact. Hardhat 3 gives its id, and Hardhat 2 its path in a file alongside.
pub(super) fn build_info_path(artifact: &Path, id: Option<&str>) -> Option<PathBuf> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Debug {
        build_info: String,
    }
    if let Some(id) = id {
        let mut places = artifact.ancestors().map(|folder| folder.join(format!("build-info/{id}.json")));
        return places.find(|path| path.is_file());
    }
    let text = files::read(&artifact.with_extension("dbg.json"), files::TEXT_LIMIT).ok()?;
    let relative = serde_json::from_str::<Debug>(&text).ok()?.build_info.replace('\\', "/");
    Some(files::parent(artifact).join(relative)).filter(|path| path.is_file())
}

/// The contracts of a build-info, or with `only`, those that the contract of this file and name can see.
pub(super) fn read_build_info(
    path: &Path,
    mut json: String,
    only: Option<(&str, &str)>,
    finder: &mut Finder,
) -> Result<Vec<Draft>> {
    let mut info: BuildInfo = files::parse_json(path, &json)?;
    // Hardhat 3 splits it into `ID.json` and `ID.output.json`.
    if info.output.is_none() {
        let other = path.with_extension("output.json");
        json = files::read(&other, files::JSON_LIMIT)?;
        info.output = files::parse_json::<BuildInfo>(&other, &json)?.output;
    } else if let Some(id) = files::stem(path).strip_suffix(".output") {
        let other = path.with_file_name(format!("{id}.json"));
        let rest: BuildInfo = files::parse_json(&other, &files::read(&other, files::JSON_LIMIT)?)?;
        info = BuildInfo { output: info.output, ..rest };
    }
    let (mut output, mut given) = (info.output.unwrap_or_default(), info.input.unwrap_or_default().sources);
    let wanted = only.and_then(|(file, name)| output.contracts.get(file)?.get(name)?.metadata.as_deref());
    let visible = Metadata::parse(wanted).sources;
    if !visible.is_empty() {
        output.contracts.retain(|file, _| visible.contains_key(file));
        output.sources.retain(|file, _| visible.contains_key(file));
    }
    let is_third = info.format.starts_with("hh3");
    if is_third {
        (output.sources, output.contracts, given) =
            (user_names(output.sources), user_names(output.contracts), user_names(given));
    }
    let mut drafts = finder.drafts(output, json, given);
    for draft in &mut drafts {
        draft.compiler = draft.compiler.take().or_else(|| versions::release(&info.solc_version));
        if is_third {
            use_user_names(draft);
        }
    }
    Ok(drafts)
}

/// Makes the link references of a Hardhat 3 contract name files as the user does.
pub(super) fn use_user_names(draft: &mut Draft) {
    for code in [&mut draft.deploy, &mut draft.runtime] {
        code.link_references = code.link_references.take().map(user_names);
    }
}

fn user_names<T>(by_file: BTreeMap<String, T>) -> BTreeMap<String, T> {
    let rename = |file: String| file.strip_prefix(OWN_PREFIX).unwrap_or(&file).to_owned();
    by_file.into_iter().map(|(file, value)| (rename(file), value)).collect()
}

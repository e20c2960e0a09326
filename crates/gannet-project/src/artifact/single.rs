//! Artifacts with one contract a file: those of forge, Hardhat and Truffle.
//!
//! Libraries, base contracts and the contracts that it creates are in neighbouring files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::hardhat;
use super::sources::{Finder, Starts};
use super::standard::{Compiler, Evm, Fingerprint, Metadata};
use crate::draft::Draft;
use crate::object::{LinkReferences, Object};
use crate::solc::versions;
use crate::solidity::lexer::tokens;
use crate::source_map::{Compilation, Span};
use crate::{Error, Result, SourceFile, files};

/// The fields of all three formats, which never disagree on what a name means.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fields {
    #[serde(alias = "contract_name")]
    contract_name: Option<String>,
    abi: Option<Vec<Value>>,
    #[serde(alias = "bin")]
    bytecode: Option<Bytecode>,
    #[serde(rename = "unlinked_binary")]
    unlinked_binary: Option<Bytecode>,
    #[serde(alias = "bin-runtime")]
    deployed_bytecode: Option<Bytecode>,
    evm: Evm,
    metadata: Value,
    ast: Option<SourceUnit>,
    // forge
    id: Value,
    // Hardhat
    source_name: Option<String>,
    input_source_name: Option<String>,
    build_info_id: Option<String>,
    link_references: Option<LinkReferences>,
    deployed_link_references: Option<LinkReferences>,
    // Truffle
    source: Option<String>,
    source_path: Option<String>,
    source_map: Option<String>,
    deployed_source_map: Option<String>,
    compiler: Compiler,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "bytecode as a string of hex digits, or as an object")]
enum Bytecode {
    Hex(String),
    Object(Object),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SourceUnit {
    absolute_path: Option<String>,
    src: String,
}

/// One file, read.
struct Artifact {
    path: PathBuf,
    json: String,
    draft: Draft,
    /// Its own file's number in source maps.
    id: Option<u32>,
    /// Its own file and all that it imports, as far as known.
    sources: BTreeMap<String, Fingerprint>,
    /// Hardhat's build-info, and the name of its own file there.
    build_info: Option<(PathBuf, String)>,
}

pub(super) fn read(path: &Path, json: String, finder: &mut Finder) -> Result<Vec<Draft>> {
    let mut target = Artifact::parse(path, json)?;
    target.draft.in_target = true;
    match target.through_build_info(finder) {
        Ok(Some(drafts)) => return Ok(drafts),
        Ok(None) => {}
        Err(error) => finder.warn(format!("no source lines, since the build-info is unusable: {error}")),
    }
    let artifacts = with_neighbours(target, finder);
    let (mut documents, mut drafts, mut numberings) = (Vec::new(), Vec::new(), Vec::new());
    let own_numbers =
        artifacts.iter().filter_map(|found| Some((found.id?, found.draft.source_name.clone()))).collect_vec();
    let (builds, mut fingerprints) = (forge_builds(path), BTreeMap::new());
    for artifact in artifacts {
        numberings.push(artifact.numbering(&builds, &own_numbers));
        for (name, fingerprint) in artifact.sources {
            let known: &mut Fingerprint = fingerprints.entry(name).or_default();
            known.keccak256 = known.keccak256.or(fingerprint.keccak256);
            known.content = known.content.take().or(fingerprint.content);
        }
        documents.push(artifact.json);
        drafts.push(artifact.draft);
    }
    let found = fingerprints.into_iter().filter_map(|(name, fingerprint)| finder.find(&name, fingerprint));
    let (texts, documents) = (found.collect_vec(), Arc::from(documents));
    for (draft, numbering) in drafts.iter_mut().zip(numberings) {
        draft.compilation = Compilation::new(number(&numbering, &texts, draft), Arc::clone(&documents));
    }
    Ok(drafts)
}

/// Neighbours may come from other builds, which numbered files differently, so each number is checked.
fn number(
    numbering: &[(u32, String)],
    texts: &[Arc<SourceFile>],
    draft: &Draft,
) -> BTreeMap<u32, Arc<SourceFile>> {
    let starts = Starts::of(std::slice::from_ref(draft));
    let mut files = BTreeMap::new();
    for (id, name) in numbering.iter().unique() {
        if let Some(file) = texts.iter().find(|file| file.name == *name)
            && !files.contains_key(id)
            && starts.fit(file, *id)
        {
            files.insert(*id, file.clone());
        }
    }
    files
}

/// The target, then every artifact nearby that it needs or names. One that cannot be read is left out.
fn with_neighbours(target: Artifact, finder: &mut Finder) -> Vec<Artifact> {
    let beside = files::list(files::parent(&target.path));
    let mut seen = BTreeSet::from([target.path.clone()]);
    let (mut artifacts, mut next) = (vec![target], 0);
    while let Some(artifact) = artifacts.get(next) {
        for path in artifact.neighbours(&beside).into_iter().filter(|path| seen.insert(path.clone())) {
            match files::read(&path, files::JSON_LIMIT).and_then(|json| Artifact::parse(&path, json)) {
                Ok(neighbour) => artifacts.push(neighbour),
                Err(error) => finder.warn(error.to_string()),
            }
        }
        next += 1;
    }
    artifacts
}

/// How each of forge's builds numbered the files.
fn forge_builds(artifact: &Path) -> Vec<BTreeMap<u32, String>> {
    #[derive(Deserialize)]
    struct Build {
        source_id_to_path: BTreeMap<u32, String>,
    }
    let folder =
        artifact.ancestors().take(6).map(|folder| folder.join("build-info")).find(|folder| folder.is_dir());
    let texts = folder
        .iter()
        .flat_map(|folder| files::list(folder))
        .flat_map(|path| files::read(&path, files::JSON_LIMIT));
    texts.flat_map(|text| serde_json::from_str::<Build>(&text)).map(|build| build.source_id_to_path).collect()
}

impl Artifact {
    fn parse(path: &Path, json: String) -> Result<Self> {
        let fields: Fields = files::parse_json(path, &json)?;
        let metadata = match &fields.metadata {
            Value::String(text) => Metadata::parse(Some(text)),
            object => Metadata::deserialize(object).unwrap_or_default(),
        };
        let (stated_file, stated_name) =
            metadata.settings.compilation_target.clone().into_iter().next().unzip();
        let is_truffle = fields.source_path.is_some();
        let unit = fields.ast.unwrap_or_default();
        let file = fields
            .source_name
            .or(stated_file)
            .or(unit.absolute_path)
            .or(fields.source_path)
            .unwrap_or_default();
        let code = |bytecode, source_map, link_references| match bytecode {
            Some(Bytecode::Hex(object)) => Some(Object { object, source_map, link_references }),
            Some(Bytecode::Object(object)) => Some(object),
            None => None,
        };
        let deploy =
            code(fields.bytecode.or(fields.unlinked_binary), fields.source_map, fields.link_references);
        let runtime =
            code(fields.deployed_bytecode, fields.deployed_source_map, fields.deployed_link_references);
        let mut draft = Draft {
            name: fields.contract_name.or(stated_name).unwrap_or_else(|| contract_name(path)),
            source_name: within_project(&file, is_truffle),
            abi: fields.abi,
            deploy: deploy.or(fields.evm.bytecode).unwrap_or_default(),
            runtime: runtime.or(fields.evm.deployed_bytecode).unwrap_or_default(),
            ..metadata.draft()
        };
        draft.compiler = draft.compiler.or_else(|| versions::release(&fields.compiler.version));
        if fields.input_source_name.is_some() {
            hardhat::use_user_names(&mut draft);
        }
        let mut sources: BTreeMap<_, _> = metadata
            .sources
            .into_iter()
            .map(|(name, print)| (within_project(&name, is_truffle), print))
            .collect();
        let own = sources.entry(draft.source_name.clone()).or_default();
        own.content = fields.source.or(own.content.take());
        let build_info = hardhat::build_info_path(path, fields.build_info_id.as_deref());
        Ok(Self {
            path: path.to_owned(),
            id: u32::deserialize(&fields.id).ok().or(Span::parse(&unit.src).map(|span| span.file)),
            build_info: build_info.map(|path| (path, fields.input_source_name.unwrap_or(file))),
            json,
            draft,
            sources,
        })
    }

    fn through_build_info(&self, finder: &mut Finder) -> Result<Option<Vec<Draft>>> {
        let Some((path, file)) = &self.build_info else { return Ok(None) };
        let Draft { name, source_name, deploy, .. } = &self.draft;
        let json = files::read(path, files::JSON_LIMIT)?;
        let mut drafts = hardhat::read_build_info(path, json, Some((file, name)), finder)?;
        let is_same = |draft: &&mut Draft| {
            draft.name == *name
                && [file, source_name].contains(&&draft.source_name)
                && draft.deploy.hex() == deploy.hex()
        };
        drafts
            .iter_mut()
            .find(is_same)
            .ok_or_else(|| Error::invalid(path, "it is from another build"))?
            .in_target = true;
        Ok(Some(drafts))
    }

    /// Possible numbers of its files, the likeliest first.
    fn numbering(
        &self,
        builds: &[BTreeMap<u32, String>],
        neighbours: &[(u32, String)],
    ) -> Vec<(u32, String)> {
        let own = self.id.map(|id| (id, self.draft.source_name.clone()));
        let builds =
            builds.iter().filter(|build| own.as_ref().is_some_and(|(id, name)| build.get(id) == Some(name)));
        let listed =
            builds.flat_map(|build| build.clone()).filter(|(_, name)| self.sources.contains_key(name));
        // A build of just these files numbers them in order of name.
        let sorted = (0..).zip(self.sources.keys().cloned());
        own.iter().cloned().chain(listed).chain(neighbours.iter().cloned()).chain(sorted).collect()
    }

    /// Artifacts of the libraries that it links, the files that it imports and the names in its source.
    fn neighbours(&self, beside: &[PathBuf]) -> Vec<PathBuf> {
        let Draft { deploy, runtime, source_name, .. } = &self.draft;
        let libraries = deploy.named_libraries().chain(runtime.named_libraries()).collect_vec();
        let text = self.sources.get(source_name).and_then(|own| own.content.as_deref()).unwrap_or_default();
        let words = tokens(text).map(|token| token.text);
        let names: BTreeSet<_> = words.chain(libraries.iter().map(|(_, name)| *name)).collect();
        let named = beside.iter().filter(|path| names.contains(&*contract_name(path))).cloned();
        // Hardhat mirrors the tree of sources, and forge keeps as little of a path as makes it unique.
        let tops =
            self.path.ancestors().skip(2).take(Path::new(source_name).components().count()).collect_vec();
        let wanted = self.sources.keys().map(String::as_str).chain(libraries.iter().map(|(file, _)| *file));
        let folders = wanted.filter(|file| file.ends_with(".sol")).filter_map(|file| {
            let tails = std::iter::successors(Some(file), |rest| Some(rest.split_once('/')?.1));
            let tails = tails.filter(|tail| !tail.starts_with('/'));
            tails.cartesian_product(&tops).map(|(tail, top)| top.join(tail)).find(|folder| folder.is_dir())
        });
        let paths = named.chain(folders.flat_map(|folder| files::list(&folder)));
        paths.filter(|path| is_artifact_name(path)).collect()
    }
}

/// Whether a file is named as a contract's artifact is, unlike the files that tools put beside one.
pub(crate) fn is_artifact_name(path: &Path) -> bool {
    let stem = files::stem(path);
    files::extension(path) == "json" && ![".dbg", ".metadata", ".abi"].iter().any(|end| stem.ends_with(end))
}

/// `Bank` for `Bank.json`, and for forge's `Bank.0.8.19.json`.
pub(crate) fn contract_name(path: &Path) -> String {
    files::stem(path).split('.').next().unwrap_or_default().to_owned()
}

/// Truffle 5.3 and later name a project's own files `project:/contracts/Bank.sol`. Earlier versions use
/// their absolute paths on the machine that built them.
fn within_project(name: &str, is_truffle: bool) -> String {
    let start = name
        .find("/contracts/")
        .filter(|_| is_truffle && name.starts_with('/') && !name.contains("node_modules"));
    start.map_or(name.strip_prefix("project:/").unwrap_or(name), |start| &name[start + 1..]).to_owned()
}

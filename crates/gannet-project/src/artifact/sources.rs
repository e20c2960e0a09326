//! Finds the sources of an artifact. A wrong line is worse than none, so each text is checked first.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alloy_primitives::keccak256;
use itertools::Itertools;

use super::standard::{Fingerprint, Output};
use crate::draft::{Draft, Loaded};
use crate::solidity::lexer::tokens;
use crate::source_map::{self, Compilation};
use crate::{SourceFile, files, settings};

/// Searches the folders above an artifact.
pub(super) struct Finder {
    folder: PathBuf,
    /// The folder from which the first source was found.
    root: Option<PathBuf>,
    warnings: Vec<String>,
}

impl Finder {
    pub(super) fn around(artifact: &Path) -> Self {
        Self { folder: files::parent(artifact).to_owned(), root: None, warnings: Vec::new() }
    }

    pub(super) fn finish(self, drafts: Vec<Draft>) -> Loaded {
        let root = settings::project_root(&self.folder).or(self.root.as_deref()).unwrap_or(&self.folder);
        Loaded { root: root.to_owned(), drafts, warnings: self.warnings }
    }

    pub(super) fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// The contracts of standard JSON output. `given` has the texts that were its input, where known.
    pub(super) fn drafts(
        &mut self,
        output: Output,
        json: String,
        mut given: BTreeMap<String, Fingerprint>,
    ) -> Vec<Draft> {
        let (drafts, sources) = output.into_drafts();
        let starts = LazyCell::new(|| Starts::of(&drafts));
        let mut files = BTreeMap::new();
        for (id, name, fingerprint) in sources {
            let fingerprint = given.remove(&name).unwrap_or(fingerprint);
            let is_proven = fingerprint.keccak256.is_some() || fingerprint.content.is_some();
            match self.find(&name, fingerprint) {
                Some(file) if is_proven || starts.fit(&file, id) => _ = files.insert(id, file),
                Some(_) => self.warn_of_change(&name),
                None => {}
            }
        }
        drop(starts);
        Compilation::share(files, [json].into(), drafts)
    }

    /// The text that the artifact embeds, or else that of a file on disk with the right hash.
    pub(super) fn find(&mut self, name: &str, fingerprint: Fingerprint) -> Option<Arc<SourceFile>> {
        let path = self.locate(name);
        let text = match (fingerprint.content, fingerprint.keccak256) {
            (Some(text), _) => text,
            (None, hash) => {
                let text = files::read(path.as_ref()?, files::TEXT_LIMIT).ok()?;
                // forge and git change line ends between the disk and the compiler.
                let plain = text.replace('\r', "");
                let mut forms = [text, plain.replace('\n', "\r\n"), plain].into_iter();
                let matching = forms.find(|text| hash.is_none_or(|hash| hash == keccak256(text)));
                matching.or_else(|| {
                    self.warn_of_change(name);
                    None
                })?
            }
        };
        Some(Arc::new(SourceFile::new(name.to_owned(), path, text)))
    }

    fn warn_of_change(&mut self, name: &str) {
        self.warn(format!("{name} has changed since the artifact was built, so its lines are not shown"));
    }

    fn locate(&mut self, name: &str) -> Option<PathBuf> {
        // An artifact is untrusted, and must not get other files quoted in a report.
        let name = Some(Path::new(name)).filter(|name| files::extension(name) == "sol")?;
        if let Some(root) = self.folder.ancestors().find(|folder| folder.join(name).is_file()) {
            self.root.get_or_insert_with(|| root.to_owned());
            return Some(root.join(name));
        }
        let packages = self.folder.ancestors().map(|folder| folder.join("node_modules").join(name));
        packages.chain([self.folder.join(name.file_name()?)]).find(|path| path.is_file())
    }
}

/// The offsets at which source maps start spans, by file number.
pub(super) struct Starts(HashMap<u32, Vec<usize>>);

impl Starts {
    pub(super) fn of(drafts: &[Draft]) -> Self {
        let maps =
            drafts.iter().flat_map(|draft| [&draft.deploy, &draft.runtime]).flat_map(|code| &code.source_map);
        let spans = maps.flat_map(|map| source_map::items(map)).filter_map(|(span, _)| span);
        Self(spans.map(|span| (span.file, span.start as usize)).dedup().unique().into_group_map())
    }

    /// Whether a text can be the file numbered `id`: nearly all its spans start at a token. Some versions
    /// of solc give a few of their own instructions spans in the wrong file.
    pub(super) fn fit(&self, file: &SourceFile, id: u32) -> bool {
        let Some(starts) = self.0.get(&id) else { return true };
        let token_starts = tokens(&file.text).map(|token| token.start).collect_vec();
        starts.iter().filter(|start| token_starts.binary_search(start).is_err()).count() * 10 <= starts.len()
    }
}

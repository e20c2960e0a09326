//! The file that holds a sequence: a corpus entry, a finding, a note or a hand-written seed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use gannet_judge::{Kind, Oracle, Settings, Step, Verdict, World};
use gannet_project::Options;
use serde::{Deserialize, Serialize};

use crate::codec::Codec;
use crate::origin::{Origin, functions_of};
use crate::written::WrittenCall;
use crate::{Error, FORMAT_VERSION, Result, files};

/// Far above the longest sequence that the search writes.
const MAX_BYTES: u64 = 64 << 20;

/// The content of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Record {
    #[serde(default = "first_version")]
    pub(crate) version: u32,
    pub(crate) steps: Vec<WrittenCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) finding: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<Origin>,
}

fn first_version() -> u32 {
    1
}

/// A sequence file that has been read.
#[derive(Clone, Debug)]
pub struct Saved {
    /// Where it is.
    pub path: PathBuf,
    pub(crate) record: Record,
}

/// How to set up the world that a sequence runs in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    /// What to load.
    pub target: PathBuf,
    /// How to load it.
    pub options: Options,
    /// What to make of it.
    pub settings: Settings,
}

impl Saved {
    /// Reads one file.
    pub fn read(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path).map_err(Error::io(path))?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return Err(Error::invalid(path, format!("expected a file of at most {} MB", MAX_BYTES >> 20)));
        }
        let text = fs::read_to_string(path).map_err(Error::io(path))?;
        let record =
            parse(text.trim_start_matches('\u{feff}')).map_err(|problem| Error::invalid(path, problem))?;
        Ok(Self { path: path.to_owned(), record })
    }

    /// What went wrong in it, if it is a finding or a note.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.record.finding.as_ref()
    }

    /// The world that it records, with whatever the user chose instead.
    pub fn recipe(&self, target: Option<&Path>, contract: Option<&str>, options: &Options) -> Result<Recipe> {
        let origin = self.record.origin.as_ref();
        let mut options = options.clone();
        let mut settings = origin.map(|origin| origin.settings.clone()).unwrap_or_default();
        if let Some(origin) = origin {
            origin.complete(&mut options, self.folder());
        }
        // These oracles stay off where they cannot work, unless asked for, and then all would look fixed.
        let needed = match self.verdict().map(|verdict| verdict.kind) {
            Some(Kind::Overflow) => Some(Oracle::Overflow),
            Some(Kind::Property) => Some(Oracle::Property),
            _ => None,
        };
        settings.enable.extend(needed.filter(|oracle| !settings.enable.contains(oracle)));
        if target.is_some() || contract.is_some() {
            // Another target need not keep the contract in a file of the same name.
            let name = settings.contract.as_deref().and_then(|name| name.rsplit(':').next());
            settings.contract = contract.or(name).map(str::to_owned);
        }
        let recorded = origin.map(|origin| origin.target.resolve(self.folder()));
        let target = match (target, recorded) {
            (Some(target), _) => target.to_owned(),
            (None, Some(recorded)) if recorded.exists() => recorded,
            (None, recorded) => {
                let problem = recorded.map_or("it records no target".into(), |path| {
                    format!("its target {} is not there", path.display())
                });
                return Err(Error::invalid(&self.path, format!("{problem}; name one as a second argument")));
            }
        };
        Ok(Recipe { target, options, settings })
    }

    /// Its steps in `world`.
    pub fn steps(&self, world: &World) -> Result<Vec<Step>> {
        self.steps_with(&Codec::new(world))
    }

    /// The functions that it calls and that no contract of `world` declares, which may be misspelt.
    pub fn unknown_functions(&self, world: &World) -> Vec<&str> {
        let codec = Codec::new(world);
        let mut pending: Vec<_> = self.record.steps.iter().collect();
        let mut unknown = BTreeSet::new();
        while let Some(written) = pending.pop() {
            unknown.extend(written.call.as_deref().filter(|text| !codec.knows(text)));
            pending.extend(written.replies.iter().flat_map(|reply| &reply.calls));
        }
        unknown.into_iter().collect()
    }

    /// A function that it calls and that is gone, with a new one that may have taken its place.
    pub fn renamed_function(&self, world: &World) -> Option<(&str, String)> {
        let recorded = &self.record.origin.as_ref()?.functions;
        let gone = *self.unknown_functions(world).first()?;
        Some((gone, functions_of(world).difference(recorded).next()?.clone()))
    }

    pub(crate) fn steps_with(&self, codec: &Codec) -> Result<Vec<Step>> {
        let steps = match &self.record.origin {
            Some(origin) if codec.names.get(codec.under_test) != Some(&origin.name) => {
                let mut renamed = codec.clone();
                renamed.names.add(codec.under_test, origin.name.clone());
                renamed.read(&self.record.steps)
            }
            _ => codec.read(&self.record.steps),
        };
        steps.map_err(|problem| Error::invalid(&self.path, problem))
    }

    /// `NAME.tag.json` in the same folder, with a number if that is taken.
    pub fn free_path_beside(&self, tag: &str) -> PathBuf {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        files::claim(self.folder(), &format!("{stem}.{tag}"), "json", |_| false)
    }

    pub(crate) fn folder(&self) -> &Path {
        folder_of(&self.path)
    }
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn parse(text: &str) -> Result<Record, String> {
    /// Read first, since a newer format may differ in everything else.
    #[derive(Deserialize)]
    struct Header {
        version: Option<u32>,
    }
    let unreadable = |error| format!("not a saved sequence: {error}");
    match serde_json::from_str::<Header>(text).map_err(unreadable)?.version {
        None | Some(FORMAT_VERSION) => serde_json::from_str(text).map_err(unreadable),
        Some(version) => {
            Err(format!("its format is version {version}, and this Gannet reads {FORMAT_VERSION}"))
        }
    }
}

/// The JSON files directly in `folder`, in order of name. A folder that does not exist has none.
pub fn json_files(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(Error::io(folder))? {
        let path = entry.map_err(Error::io(folder))?.path();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

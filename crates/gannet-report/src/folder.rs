//! The output folder: what earlier runs left in it, and what this one adds.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use alloy_primitives::{hex, keccak256};
use gannet_judge::{Finding, Step, Verdict, World};

use crate::codec::Codec;
use crate::origin::{Origin, functions_of};
use crate::saved::{Recipe, Record, Saved, folder_of, json_files};
use crate::{Error, FORMAT_VERSION, Result, Summary, files, foundry};

/// The subfolder of findings.
pub const FINDINGS: &str = "findings";
/// The subfolder of notes.
pub const NOTES: &str = "notes";
/// The subfolder of sequences worth resuming from.
pub const CORPUS: &str = "corpus";
const SUMMARY: &str = "summary.json";

/// Where a finding was saved.
#[derive(Clone, Debug)]
pub struct Proof {
    /// The sequence and its verdict.
    pub file: PathBuf,
    /// The Foundry test.
    pub test: PathBuf,
}

/// The files of one subfolder.
#[derive(Default)]
pub struct Stored {
    /// Those about the contract under test, with their steps.
    pub sequences: Vec<(Saved, Vec<Step>)>,
    /// How many are about other contracts.
    pub foreign: usize,
    /// Why each of the rest cannot be used.
    pub damaged: Vec<Error>,
}

/// Saves the sequences of one world.
pub struct Writer<'a> {
    world: &'a World,
    recipe: &'a Recipe,
    codec: Codec,
}

impl<'a> Writer<'a> {
    /// `recipe` is what `world` was made from.
    pub fn new(world: &'a World, recipe: &'a Recipe) -> Self {
        Self { world, recipe, codec: Codec::new(world) }
    }

    /// Saves a plain sequence as `path`.
    pub fn sequence(&self, path: &Path, steps: &[Step]) -> Result<()> {
        files::write(path, &files::json(&self.record(steps, None, self.origin(folder_of(path)))))
    }

    /// Saves a finding as `path`, and its test beside it. A test that the user has edited is kept.
    pub fn finding(&self, path: &Path, finding: &Finding) -> Result<Proof> {
        let folder = folder_of(path);
        let mut origin = self.origin(folder);
        origin.functions = functions_of(self.world);
        let record = self.record(&finding.sequence.steps, Some(&finding.verdict), origin);
        files::write(path, &files::json(&record))?;

        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_untouched = |test: &Path| {
            test.is_file() && fs::read_to_string(test).is_ok_and(|text| foundry::is_untouched(&text))
        };
        let test = files::claim(folder, &stem, "t.sol", is_untouched);
        files::write(&test, &foundry::test(self.world, &self.codec, finding, &stem)?)?;
        Ok(Proof { file: path.to_owned(), test })
    }

    fn origin(&self, folder: &Path) -> Origin {
        Origin::new(self.world, &self.recipe.target, &self.recipe.options, folder)
    }

    fn record(&self, steps: &[Step], verdict: Option<&Verdict>, origin: Origin) -> Record {
        let steps = self.codec.write(steps);
        Record { version: FORMAT_VERSION, steps, finding: verdict.cloned(), origin: Some(origin) }
    }
}

/// An output folder, opened for one contract. Files about other contracts are neither used nor touched.
pub struct Folder<'a> {
    root: PathBuf,
    writer: Writer<'a>,
    /// It is the same for every subfolder.
    origin: Origin,
    /// Digests of the corpus entries that are on disk.
    in_corpus: HashSet<String>,
}

impl<'a> Folder<'a> {
    /// Creates the folder where it is missing.
    pub fn open(root: &Path, writer: Writer<'a>) -> Result<Self> {
        let summary = root.join(SUMMARY);
        if summary.exists() && !Summary::is_one(&summary) {
            return Err(Error::invalid(&summary, "Gannet did not write this file; move it or change --out"));
        }
        for name in [FINDINGS, NOTES, CORPUS] {
            let folder = root.join(name);
            fs::create_dir_all(&folder).map_err(Error::io(&folder))?;
        }
        // Shows before the search that the folder can be written, and leaves no stale results if it dies.
        files::write(&summary, "")?;
        fs::remove_file(&summary).map_err(Error::io(&summary))?;
        let origin = writer.origin(&root.join(CORPUS));
        Ok(Self { root: root.to_owned(), writer, origin, in_corpus: HashSet::new() })
    }

    /// Reads one of the subfolders.
    pub fn load(&mut self, name: &str) -> Result<Stored> {
        let folder = self.root.join(name);
        let mut stored = Stored::default();
        for path in json_files(&folder)? {
            match Saved::read(&path) {
                Ok(saved) if self.is_foreign(&saved) => stored.foreign += 1,
                Ok(saved) => match saved.steps_with(&self.writer.codec) {
                    Ok(steps) => stored.sequences.push((saved, steps)),
                    Err(error) => stored.damaged.push(error),
                },
                Err(error) => stored.damaged.push(error),
            }
        }
        if name == CORPUS {
            let records = stored.sequences.iter().map(|(saved, _)| &saved.record);
            self.in_corpus.extend(records.map(digest));
        }
        Ok(stored)
    }

    /// Whether `saved` was made with the settings of this run.
    pub fn has_same_settings(&self, saved: &Saved) -> bool {
        saved.record.origin.as_ref().is_some_and(|origin| origin.settings == self.origin.settings)
    }

    fn is_foreign(&self, saved: &Saved) -> bool {
        let origin = saved.record.origin.as_ref();
        origin.is_some_and(|origin| !origin.is_same_contract(&self.origin, saved.folder()))
    }

    /// Adds a sequence to the corpus, unless it is there.
    pub fn add_to_corpus(&mut self, steps: &[Step]) -> Result<()> {
        let record = self.writer.record(steps, None, self.origin.clone());
        let stem = digest(&record);
        if !self.in_corpus.insert(stem.clone()) {
            return Ok(());
        }
        files::write(&files::claim(&self.root.join(CORPUS), &stem, "json", |_| false), &files::json(&record))
    }

    /// Saves a finding or a note. It takes the place of `earlier`, the file that it was found again from,
    /// or else of an older file about the same finding.
    pub fn add_finding(&self, finding: &Finding, earlier: Option<&Saved>) -> Result<Proof> {
        let verdict = &finding.verdict;
        let folder = self.root.join(if verdict.excuse.is_some() { NOTES } else { FINDINGS });
        let is_same = |path: &Path| {
            Saved::read(path).is_ok_and(|saved| {
                saved.verdict().is_some_and(|old| old.identity == verdict.identity)
                    && !self.is_foreign(&saved)
            })
        };
        let path = match earlier {
            Some(saved) if saved.folder() == folder => saved.path.clone(),
            _ => files::claim(
                &folder,
                &format!("{}-{:04x}", verdict.kind, verdict.identity as u16),
                "json",
                is_same,
            ),
        };
        self.writer.finding(&path, finding)
    }

    /// Writes `summary.json`.
    pub fn finish(&self, summary: &Summary) -> Result<()> {
        files::write(&self.root.join(SUMMARY), &summary.json())
    }
}

fn digest(record: &Record) -> String {
    let steps = serde_json::to_vec(&record.steps).expect("steps have only string keys");
    hex::encode(&keccak256(steps)[..8])
}

//! `gannet replay`: run saved sequences against the target as it is now.

use std::path::{Path, PathBuf};

use gannet_evm::Tiering;
use gannet_judge::World;
use gannet_report::terminal::{self, Printer};
use gannet_report::{FINDINGS, Recipe, Saved, count, inert, json_files};

use crate::cli::{Against, Replay};
use crate::failure::{Failure, Result};
use crate::{Outcome, console, worlds};

pub(crate) fn run(arguments: &Replay) -> Result<Outcome> {
    let mut player = Player { against: &arguments.against, last: None };
    if !arguments.path.is_dir() {
        return player.replay(&arguments.path);
    }
    let files = findings_in(&arguments.path)?;
    let (mut occurring, mut unusable) = (0, 0);
    for file in &files {
        console::print(&format!("{}\n", inert(&file.to_string_lossy())))?;
        match player.replay(file) {
            Ok(outcome) => occurring += usize::from(outcome == Outcome::Found),
            Err(Failure::Input(message)) => {
                console::error(message);
                unusable += 1;
            }
            Err(internal) => return Err(internal),
        }
        console::print("\n")?;
    }
    console::print(&format!(
        "Replayed {}; {occurring} showed a finding.\n",
        count(files.len() - unusable, "file")
    ))?;
    match (occurring, unusable) {
        (0, 0) => Ok(Outcome::Clean),
        (0, _) => Err(Failure::Input(format!("{} could not be replayed", count(unusable, "file")))),
        _ => Ok(Outcome::Found),
    }
}

/// The findings of an output folder, which may be none, or the sequences of any other folder.
fn findings_in(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.join(FINDINGS).is_dir() {
        return Ok(json_files(&folder.join(FINDINGS))?);
    }
    let files = json_files(folder)?;
    if files.is_empty() && !folder.ends_with(FINDINGS) {
        return Err(Failure::Input(format!(
            "{} is no output folder and holds no sequence",
            folder.display()
        )));
    }
    Ok(files)
}

struct Player<'a> {
    against: &'a Against,
    /// Neighbouring files mostly share their world.
    last: Option<(Recipe, World)>,
}

impl Player<'_> {
    fn replay(&mut self, path: &Path) -> Result<Outcome> {
        let saved = Saved::read(path)?;
        let recipe = self.against.recipe(&saved)?;
        let world = match self.last.take() {
            Some((last, world)) if last == recipe => world,
            _ => worlds::build(&recipe, Tiering::Interpreter)?,
        };
        let (_, world) = self.last.insert((recipe, world));

        let steps = worlds::steps(&saved, world)?;
        console::print(&Printer::new(world).replay(&steps, &world.replay(&steps)?))?;
        let findings = match saved.verdict() {
            Some(verdict) => Vec::from_iter(world.recheck(verdict, &steps)?),
            None => world.findings(&steps)?,
        };
        if saved.verdict().is_none() && !findings.is_empty() {
            console::print("\nOnce minimised, it shows:\n")?;
        }
        for finding in &findings {
            console::print(&format!("\n{}", terminal::verdict(&finding.verdict)))?;
        }
        match saved.verdict() {
            _ if !findings.is_empty() => {}
            Some(verdict) => {
                if let Some((gone, new)) = saved.renamed_function(world) {
                    return Err(Failure::Input(format!(
                        "cannot tell whether {} is fixed: {gone} is gone and {new} is new; edit the file or fuzz again",
                        path.display()
                    )));
                }
                console::print(&format!("\nNo longer occurs: {}\n", inert(&verdict.title)))?;
            }
            None => console::print("\nNo findings\n")?,
        }
        let is_found = findings.iter().any(|finding| finding.verdict.excuse.is_none());
        Ok(if is_found { Outcome::Found } else { Outcome::Clean })
    }
}

//! `gannet shrink`: minimise a saved sequence.

use std::path::PathBuf;

use gannet_evm::Tiering;
use gannet_judge::{Finding, Sequence, Step, World};
use gannet_report::terminal::Printer;
use gannet_report::{Saved, Writer, count};

use crate::cli::{Keep, Shrink};
use crate::failure::{Failure, Result};
use crate::{Outcome, console, worlds};

pub(crate) fn run(arguments: &Shrink) -> Result<Outcome> {
    let saved = Saved::read(&arguments.path)?;
    let destination = destination(arguments, &saved)?;
    let recipe = arguments.against.recipe(&saved)?;
    let world = worlds::build(&recipe, Tiering::Auto)?;
    let steps = worlds::steps(&saved, &world)?;
    let (writer, printer) = (Writer::new(&world, &recipe), Printer::new(&world));

    let finding =
        if arguments.keep == Some(Keep::Coverage) { None } else { finding_of(&world, &saved, &steps)? };
    let needs_finding = arguments.keep.map_or(saved.verdict().is_some(), |keep| keep == Keep::Finding);
    let shrunk = match finding {
        Some(finding) => {
            let proof = writer.finding(&destination, &finding)?;
            console::print(&printer.finding(&finding, Some(&proof)))?;
            finding.sequence.steps
        }
        None if needs_finding => {
            let path = saved.path.display();
            return Err(Failure::Input(format!("{path} shows no finding to keep; try --keep coverage")));
        }
        None => {
            let shrunk = world.shrink_keeping_coverage(&steps);
            writer.sequence(&destination, &shrunk)?;
            console::print(&printer.sequence(&shrunk))?;
            shrunk
        }
    };
    let calls = |steps| Sequence { steps, ..Sequence::default() }.calls();
    let (before, after) = (count(calls(steps), "call"), calls(shrunk));
    console::say(format_args!("Shrunk from {before} to {after}, saved as {}", destination.display()));
    Ok(Outcome::Clean)
}

/// The recorded finding, or without one the first that the steps show. It is minimised.
fn finding_of(world: &World, saved: &Saved, steps: &[Step]) -> Result<Option<Finding>> {
    Ok(match saved.verdict() {
        Some(verdict) => world.recheck(verdict, steps)?.map(|finding| world.shrink(&finding)).transpose()?,
        None => world.findings(steps)?.into_iter().min_by_key(|finding| finding.verdict.excuse.is_some()),
    })
}

/// Only `--in-place` replaces a file.
fn destination(arguments: &Shrink, saved: &Saved) -> Result<PathBuf> {
    match &arguments.out {
        _ if arguments.in_place => Ok(saved.path.clone()),
        Some(path) if path.symlink_metadata().is_ok() => {
            Err(Failure::Input(format!("{} exists; choose a new file, or --in-place", path.display())))
        }
        Some(path) => Ok(path.clone()),
        None => Ok(saved.free_path_beside("min")),
    }
}

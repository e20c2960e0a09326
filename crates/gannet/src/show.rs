//! `gannet show`: print saved sequences without compiling or running anything.

use std::path::Path;

use gannet_report::{CORPUS, FINDINGS, NOTES, Saved, count, json_files, terminal};

use crate::cli::Show;
use crate::failure::{Failure, Result};
use crate::{Outcome, console};

pub(crate) fn run(Show { path }: &Show) -> Result<Outcome> {
    if !path.is_dir() {
        console::print(&terminal::saved(&Saved::read(path)?))?;
        return Ok(Outcome::Clean);
    }
    let folders = match path.join(CORPUS).is_dir() {
        true => [FINDINGS, NOTES, CORPUS].map(|name| path.join(name)).to_vec(),
        false => vec![path.clone()],
    };
    let (mut sequences, mut damaged) = (Vec::new(), 0);
    for folder in folders {
        for file in json_files(&folder)? {
            match Saved::read(&file) {
                Ok(saved) => sequences.push(saved),
                Err(error) => {
                    console::warn(error);
                    damaged += 1;
                }
            }
        }
    }
    if sequences.is_empty() {
        return Err(nothing_in(path, damaged));
    }
    let (findings, corpus): (Vec<_>, Vec<_>) =
        sequences.into_iter().partition(|saved| saved.verdict().is_some());
    for finding in &findings {
        console::print(&format!("{}\n", terminal::saved(finding)))?;
    }
    if !corpus.is_empty() {
        console::print(&terminal::corpus(&corpus))?;
    }
    Ok(Outcome::Clean)
}

fn nothing_in(folder: &Path, damaged: usize) -> Failure {
    let apart =
        if damaged > 0 { format!(", only {}", count(damaged, "unreadable file")) } else { String::new() };
    Failure::Input(format!("{} holds no sequence{apart}", folder.display()))
}

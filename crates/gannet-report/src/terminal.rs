//! Findings, replays and saved sequences as text. It carries ANSI styles, for the caller to keep or strip.

use std::cmp::Reverse;

use gannet_judge::{BalanceChange, Finding, Harm, Replay, Step, Verdict, World};
use itertools::Itertools;

use crate::codec::Codec;
use crate::names::Names;
use crate::origin::Origin;
use crate::text::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, amount, count, inert, paint};
use crate::written::WrittenCall;
use crate::{Proof, Saved, trace, tree};

/// Describes what happens in one world.
pub struct Printer<'a> {
    world: &'a World,
    codec: Codec,
}

impl<'a> Printer<'a> {
    /// Learns the names and functions of `world`.
    pub fn new(world: &'a World) -> Self {
        Self { world, codec: Codec::new(world) }
    }

    /// A finding: its source line, its calls, who gained what, and where it was saved.
    pub fn finding(&self, finding: &Finding, proof: Option<&Proof>) -> String {
        let changes = match &finding.verdict.harm {
            Harm::Theft { changes, .. } => changes.clone(),
            Harm::Leak { .. } | Harm::Selfdestruct { .. } | Harm::WrongPayment { .. } => {
                self.world.replay(&finding.sequence.steps).map(|replay| replay.changes).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        let files = proof.map(|proof| {
            let line = |label, path: &std::path::Path| {
                format!("  {} {}\n", paint(FAINT, label), inert(&path.to_string_lossy()))
            };
            line("saved", &proof.file) + &line("test ", &proof.test)
        });
        let sequence = self.sequence(&finding.sequence.steps);
        paragraphs([
            verdict(&finding.verdict),
            sequence,
            balances(&changes, &self.codec.names),
            files.unwrap_or_default(),
        ])
    }

    /// Steps as a tree, after the deployment if that took any input.
    pub fn sequence(&self, steps: &[Step]) -> String {
        self.deployment() + &tree::sequence(&self.codec.write(steps))
    }

    /// The decoded trace of each step, and who gained what.
    pub fn replay(&self, steps: &[Step], replay: &Replay) -> String {
        let traces = self.deployment() + &trace::traces(&self.codec, steps, &replay.traces);
        paragraphs([traces, balances(&replay.changes, &self.codec.names)])
    }

    fn deployment(&self) -> String {
        let deployment = &self.world.deployment;
        let mut lines = Vec::new();
        if *deployment != Default::default() {
            lines.push(self.codec.describe_creation(&self.world.targets[0].contract, deployment));
        }
        lines.extend(
            self.world.settings.starting_balance.map(|wei| format!("starting balance {}", amount(wei))),
        );
        lines.iter().map(|line| format!("  {}\n", paint(FAINT, line))).collect()
    }
}

/// A verdict's title and source line.
pub fn verdict(verdict: &Verdict) -> String {
    let label = match verdict.excuse {
        None => paint(BAD, verdict.kind),
        Some(_) => paint(DOUBTFUL, format!("note ({})", verdict.kind)),
    };
    let mut out = format!("{label}: {}\n", paint(STRONG, &verdict.title));
    if let Some(place) = &verdict.location {
        out += &format!("  {}  {}\n", inert(&place.to_string()), paint(FAINT, place.text.replace('\t', " ")));
    }
    out
}

/// A saved file, which needs no contract to be shown.
pub fn saved(saved: &Saved) -> String {
    let heading = saved.verdict().map(verdict).unwrap_or_default();
    let mut names = Names::of_actors();
    if let Some(Origin { name, address: Some(address), .. }) = &saved.record.origin {
        names.add(*address, inert(name).to_string());
    }
    let changes = match saved.verdict().map(|verdict| &verdict.harm) {
        Some(Harm::Theft { changes, .. }) => balances(changes, &names),
        _ => String::new(),
    };
    paragraphs([heading, tree::sequence(&saved.record.steps), changes])
}

/// The distinct orders in which the files call functions, the most frequent first.
pub fn corpus(files: &[Saved]) -> String {
    let by_shape = files.iter().into_group_map_by(|saved| {
        let contract = saved.record.origin.as_ref().map(|origin| &origin.name);
        (contract, shape(&saved.record.steps))
    });
    let mut out =
        format!("{} in {}\n", count(by_shape.len(), "distinct sequence"), count(files.len(), "file"));
    let rows =
        by_shape.iter().sorted_by_key(|&((contract, shape), files)| (contract, Reverse(files.len()), shape));
    for (contract, rows) in &rows.chunk_by(|((contract, _), _)| *contract) {
        out += &format!("\n{}\n", paint(STRONG, contract.map_or("any contract", String::as_str)));
        for ((_, shape), files) in rows {
            let example = paint(FAINT, files[0].path.file_name().unwrap_or_default().display());
            out += &format!("{:>5}  {example}  {}\n", files.len(), inert(shape));
        }
    }
    out
}

/// `deposit ×2, withdraw[withdraw]`, with re-entrant calls in brackets.
fn shape<'a>(calls: impl IntoIterator<Item = &'a WrittenCall>) -> String {
    let each = calls.into_iter().map(|call| {
        let nested = shape(call.replies.iter().flat_map(|reply| &reply.calls).collect_vec());
        let name = tree::function_name(call);
        (
            if nested.is_empty() { name.to_owned() } else { format!("{name}[{nested}]") },
            call.times.unwrap_or(1),
        )
    });
    let runs = each.coalesce(|one, next| match one.0 == next.0 {
        true => Ok((one.0, one.1.saturating_add(next.1))),
        false => Err((one, next)),
    });
    runs.map(|(name, times)| if times == 1 { name } else { format!("{name} ×{times}") }).join(", ")
}

/// Gains first.
fn balances(changes: &[BalanceChange], names: &Names) -> String {
    let width = changes.iter().map(|change| names.of(change.account).len()).max().unwrap_or(0);
    let rows = changes.iter().sorted_by_key(|change| change.after < change.before).map(|change| {
        let (style, sign) = if change.after < change.before { (BAD, '-') } else { (GOOD, '+') };
        let difference = paint(style, format!("{sign}{}", amount(change.after.abs_diff(change.before))));
        format!("  {:<width$}  {difference}\n", names.of(change.account))
    });
    rows.collect()
}

fn paragraphs<const N: usize>(texts: [String; N]) -> String {
    texts.into_iter().filter(|text| !text.is_empty()).join("\n")
}

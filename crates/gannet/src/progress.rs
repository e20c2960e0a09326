//! What a search says on standard error before and while it runs.

use std::time::{Duration, Instant};

use gannet_fuzz::{Options, Statistics};
use gannet_judge::World;
use gannet_report::{Summary, count, rounded};
use itertools::Itertools;

use crate::console;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Says what is tested, for how long, and by which oracles.
pub(crate) fn announce(world: &World, options: &Options) {
    let functions: usize = world.targets.iter().map(|target| target.functions.len()).sum();
    let limits = [
        options.time.map(|time| humantime::format_duration(time).to_string()),
        options.max_txs.map(|limit| count(limit, "transaction")),
        options.until_finding.then(|| "until the first finding".into()),
    ];
    let limits = limits.into_iter().flatten().join(" or ");
    console::say(format_args!(
        "Fuzzing {} ({}) with {} and seed {}: {}",
        world.targets[0].contract.name,
        count(functions, "function"),
        count(options.workers, "worker"),
        options.seed,
        if limits.is_empty() { "until Ctrl-C" } else { &limits },
    ));
    let on = world.oracles.iter().filter(|(_, why_off)| why_off.is_none()).map(|(oracle, _)| oracle);
    console::say(format_args!("Oracles on: {}", on.format(", ")));
    let off = world.oracles.iter().filter_map(|(oracle, why_off)| Some((why_off.as_ref()?, oracle)));
    for (reason, oracles) in off.into_group_map().into_iter().sorted_by_key(|(_, oracles)| oracles[0]) {
        console::say(format_args!("  off: {} ({reason})", oracles.iter().format(", ")));
    }
}

/// Prints plain lines, further and further apart, so that a log stays short.
pub(crate) struct Progress {
    due: Instant,
    pause: Duration,
}

impl Progress {
    pub(crate) fn new() -> Self {
        Self { due: Instant::now() + FIRST_PAUSE, pause: FIRST_PAUSE }
    }

    pub(crate) fn update(&mut self, statistics: &Statistics, findings: usize) {
        if Instant::now() >= self.due {
            self.pause = LONGEST_PAUSE.min(self.pause * 2);
            self.due = Instant::now() + self.pause;
            status(statistics, findings);
        }
    }
}

pub(crate) fn status(statistics: &Statistics, findings: usize) {
    console::say(format_args!(
        "[{:>4.0}s] {} txs, {}/s | blocks {}/{} | seeds {} | phase {} | targets {} reached, {} triggered of {} | {}",
        statistics.seconds,
        rounded(statistics.transactions),
        rounded((statistics.transactions as f64 / statistics.seconds.max(1e-6)) as u64),
        statistics.coverage.blocks_hit,
        statistics.coverage.blocks_total,
        statistics.seeds,
        statistics.phase.map_or("uniform".into(), |phase| phase.to_string()),
        statistics.targets.reached,
        statistics.targets.triggered,
        statistics.targets.targets,
        count(findings, "finding"),
    ));
}

/// Names the functions that the search never got through, since "no findings" says little about them.
pub(crate) fn warn_of_untested(summary: &Summary) {
    let untested =
        summary.functions.iter().filter(|function| !function.view && function.calls == function.reverted);
    let names = untested.map(|function| &function.name).join(", ");
    if !names.is_empty() {
        console::warn(format_args!("no call succeeded to {names}"));
    }
}

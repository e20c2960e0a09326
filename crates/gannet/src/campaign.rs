//! `gannet fuzz`: resume, search, and save what comes up as it does.

use std::hash::{BuildHasher, RandomState};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use gannet_evm::Tiering;
use gannet_fuzz::{Observer, Options, Statistics};
use gannet_judge::{Finding, Sequence, Step, World};
use gannet_report::terminal::Printer;
use gannet_report::{
    CORPUS, Coverage, FINDINGS, Folder, FunctionCalls, NOTES, Saved, Summary, Targets, Writer, count,
    json_files,
};

use crate::cli::{Engine, Fuzz, Search, Time};
use crate::failure::{Failure, Result};
use crate::progress::{self, Progress};
use crate::{Outcome, console, worlds};

const DEFAULT_TIME: Duration = Duration::from_secs(60);
/// Fewer transactions than this may all revert by chance.
const FAIR_TRIAL: u64 = 1000;
/// What a shell reports for a process that Ctrl-C ended.
const KILLED: i32 = 130;

pub(crate) fn run(arguments: &Fuzz, started: Instant) -> Result<Outcome> {
    let recipe = arguments.recipe()?;
    let tiering = if arguments.search.engine == Engine::Auto { Tiering::Auto } else { Tiering::Interpreter };
    let world = worlds::build(&recipe, tiering)?;
    if world.oracles.iter().all(|(_, why_off)| why_off.is_some()) {
        return Err(Failure::Input("every oracle is off, so nothing could be found".into()));
    }
    let mut stored = hand_written(&world, &arguments.search.sequences)?;
    let options = options(&arguments.search);
    let mut campaign = Campaign {
        world: &world,
        printer: Printer::new(&world),
        folder: Folder::open(&arguments.out, Writer::new(&world, &recipe))?,
        summary: blank_summary(&world, options.seed),
        progress: Progress::new(),
        is_json: arguments.json,
        stop: options.stop.clone(),
        failure: None,
    };
    stop_on_signal(options.stop.clone())?;
    progress::announce(&world, &options);
    stored.extend(campaign.resume()?);

    campaign.summary.startup_seconds = started.elapsed().as_secs_f64();
    let mut statistics = Statistics::default();
    if !options.until_finding || campaign.summary.findings.is_empty() {
        let sequence = |steps| Sequence { deployment: world.deployment.clone(), steps };
        statistics =
            gannet_fuzz::run(&world, &options, stored.into_iter().map(sequence).collect(), &mut campaign)?;
        progress::status(&statistics, campaign.summary.findings.len());
    }
    campaign.finish(statistics)
}

fn options(search: &Search) -> Options {
    let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    Options {
        // Short enough to type, and for any JSON reader to keep exact.
        seed: search.seed.unwrap_or_else(|| RandomState::new().hash_one(0) >> 32),
        workers: search.workers.map_or_else(cores, usize::from),
        time: match search.time {
            Some(Time::Limited(time)) => Some(time),
            Some(Time::Forever) => None,
            // A clock would keep a seeded run from repeating.
            None => search.max_txs.is_none().then_some(DEFAULT_TIME),
        },
        max_txs: search.max_txs.map(NonZeroU64::get),
        max_depth: search.max_depth.map(NonZeroUsize::get),
        until_finding: search.until_finding,
        scheduler: search.scheduler,
        without: search.without.clone(),
        targets: search.places.clone(),
        stop: Arc::default(),
    }
}

/// The user asked for these by name, so one that cannot be read is an error.
fn hand_written(world: &World, paths: &[PathBuf]) -> Result<Vec<Vec<Step>>> {
    let mut sequences = Vec::new();
    for path in paths {
        let files = if path.is_dir() { json_files(path)? } else { vec![path.clone()] };
        if files.is_empty() {
            return Err(Failure::Input(format!("{} holds no .json sequence", path.display())));
        }
        for file in files {
            sequences.push(worlds::steps(&Saved::read(&file)?, world)?);
        }
    }
    Ok(sequences)
}

/// The first signal ends the search with complete reports. A second one ends the process.
fn stop_on_signal(stop: Arc<AtomicBool>) -> Result<()> {
    let mut first: Option<Instant> = None;
    let handler = move || {
        stop.store(true, Ordering::Relaxed);
        // `timeout` and `cargo run` deliver one signal twice in quick succession.
        if first.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(1) {
            std::process::exit(KILLED);
        }
    };
    ctrlc::set_handler(handler).map_err(|error| Failure::Internal(format!("cannot catch signals: {error}")))
}

fn blank_summary(world: &World, seed: u64) -> Summary {
    let mut summary =
        Summary { contract: world.targets[0].contract.name.clone(), seed, ..Summary::default() };
    for (oracle, why_off) in &world.oracles {
        match why_off {
            None => summary.oracles.push(oracle.to_string()),
            Some(reason) => summary.oracles_off.extend([(oracle.to_string(), reason.to_string())]),
        }
    }
    summary
}

struct Campaign<'a> {
    world: &'a World,
    printer: Printer<'a>,
    folder: Folder<'a>,
    summary: Summary,
    progress: Progress,
    is_json: bool,
    stop: Arc<AtomicBool>,
    /// The first failure to save or print, which ends the search.
    failure: Option<Failure>,
}

impl Campaign<'_> {
    /// Checks the findings and notes of earlier runs again, and returns the sequences to start from.
    fn resume(&mut self) -> Result<Vec<Vec<Step>>> {
        let mut sequences = Vec::new();
        let mut foreign = 0;
        for subfolder in [FINDINGS, NOTES, CORPUS] {
            let stored = self.folder.load(subfolder)?;
            foreign += stored.foreign;
            for error in stored.damaged {
                console::warn(format_args!("{error}; the file is kept but not used"));
            }
            for (saved, steps) in stored.sequences {
                self.recheck(&saved, &steps)?;
                sequences.push(steps);
            }
        }
        if foreign > 0 {
            console::say(format_args!("Leaving alone {} about other contracts", count(foreign, "file")));
        }
        if !sequences.is_empty() {
            console::say(format_args!("Resuming from {}", count(sequences.len(), "sequence")));
        }
        Ok(sequences)
    }

    fn recheck(&mut self, saved: &Saved, steps: &[Step]) -> Result<()> {
        let Some(verdict) = saved.verdict().filter(|_| !self.stop.load(Ordering::Relaxed)) else {
            return Ok(());
        };
        if let Some(finding) = self.world.recheck(verdict, steps)? {
            return self.report(&finding, 0.0, Some(saved));
        }
        let is_comparable = self.folder.has_same_settings(saved);
        let state =
            if is_comparable { "No longer occurs" } else { "Does not occur with this run's settings" };
        console::say(format_args!("{state}: {} ({})", verdict.title, saved.path.display()));
        Ok(())
    }

    fn report(&mut self, finding: &Finding, seconds: f64, earlier: Option<&Saved>) -> Result<()> {
        if self.summary.has(finding) {
            return Ok(());
        }
        // It is shown even if it could not be saved.
        let proof = self.folder.add_finding(finding, earlier);
        let text = format!("\n{}\n", self.printer.finding(finding, proof.as_ref().ok()));
        if let Ok(proof) = &proof {
            self.summary.add(finding, seconds, proof);
        }
        self.tell(&text)?;
        Ok(proof.map(drop)?)
    }

    fn tell(&self, text: &str) -> Result<()> {
        if !self.is_json {
            return console::print(text);
        }
        console::aside(text);
        Ok(())
    }

    fn stop_unless(&mut self, done: Result<()>) {
        if let Err(failure) = done {
            self.failure.get_or_insert(failure);
            self.stop.store(true, Ordering::Relaxed);
        }
    }

    fn finish(mut self, statistics: Statistics) -> Result<Outcome> {
        let functions = statistics.functions.into_iter().map(|function| FunctionCalls {
            name: function.name,
            view: function.view,
            calls: function.calls,
            reverted: function.reverted,
        });
        self.summary = Summary {
            interrupted: self.failure.is_none() && self.stop.load(Ordering::Relaxed),
            transactions: statistics.transactions,
            reverted: statistics.reverted,
            fuzz_seconds: statistics.seconds,
            coverage: Coverage {
                blocks_hit: statistics.coverage.blocks_hit,
                blocks_total: statistics.coverage.blocks_total,
            },
            targets: Targets {
                total: statistics.targets.targets,
                reached: statistics.targets.reached,
                triggered: statistics.targets.triggered,
            },
            functions: functions.collect(),
            ..self.summary
        };
        let is_clean = self.summary.findings.is_empty();
        if is_clean && self.summary.transactions == 0 {
            return Err(self
                .failure
                .unwrap_or(Failure::Input("the search ended before its first call".into())));
        }
        let saved = self.folder.finish(&self.summary);
        if is_clean {
            progress::warn_of_untested(&self.summary);
        }
        self.tell(&self.summary.text())?;
        if self.is_json {
            console::print(&self.summary.json())?;
        }
        self.failure.map_or(Ok(()), Err)?;
        saved?;
        let Summary { transactions, reverted, .. } = self.summary;
        if is_clean && reverted == transactions && transactions >= FAIR_TRIAL {
            let advice = "check the code, the constructor's arguments and --evm-version";
            return Err(Failure::Input(format!("every call reverted, so nothing was tested; {advice}")));
        }
        Ok(if is_clean { Outcome::Clean } else { Outcome::Found })
    }
}

impl Observer for Campaign<'_> {
    fn status(&mut self, statistics: &Statistics) {
        self.progress.update(statistics, self.summary.findings.len());
    }

    fn corpus(&mut self, sequence: &Sequence) {
        let saved = self.folder.add_to_corpus(&sequence.steps);
        self.stop_unless(saved.map_err(Failure::from));
    }

    fn finding(&mut self, finding: &Finding, seconds: f64) {
        let reported = self.report(finding, seconds, None);
        self.stop_unless(reported);
    }
}

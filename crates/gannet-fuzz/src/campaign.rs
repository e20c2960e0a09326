//! Starting the workers, keeping time and passing on what they find.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use gannet_judge::{Finding, Sequence, Step, World};

use crate::input::check_sizes;
use crate::map::{Covered, Place};
use crate::tree::Case;
use crate::worker::Worker;
use crate::{Error, Observer, Options, Result, Statistics};

/// How soon the search notices that it was asked to stop.
const POLL: Duration = Duration::from_millis(20);
const STATUS_PERIOD: Duration = Duration::from_millis(250);
/// A long chain of states is freed recursively.
const WORKER_STACK: usize = 64 << 20;

/// What a worker tells the calling thread.
pub(crate) enum Message {
    Corpus(Vec<Step>),
    Finding(Box<Finding>, Instant),
    Statistics(usize, Statistics),
}

/// What all workers can see.
pub(crate) struct Campaign<'a> {
    pub(crate) world: &'a World,
    pub(crate) options: &'a Options,
    pub(crate) places: Vec<Place>,
    pub(crate) stop: Arc<AtomicBool>,
    /// Transactions that no worker has claimed yet.
    pub(crate) allowance: AtomicU64,
    /// Bytes held by the states of all workers.
    pub(crate) state_bytes: Arc<AtomicUsize>,
    pub(crate) covered: Mutex<Covered>,
    /// Each worker's inbox for the others' seeds.
    pub(crate) inboxes: Vec<Sender<Case>>,
}

/// Searches `world` until a limit in `options` is reached, beginning with the `stored` sequences.
pub fn run(
    world: &World,
    options: &Options,
    stored: Vec<Sequence>,
    observer: &mut dyn Observer,
) -> Result<Statistics> {
    check_sizes(world)?;
    let places = options.targets.iter().map(|text| Place::parse(text, world)).collect::<Result<_>>()?;
    let (inboxes, receivers): (Vec<_>, Vec<_>) = (0..options.workers.max(1)).map(|_| mpsc::channel()).unzip();
    let campaign = Campaign {
        world,
        options,
        places,
        stop: Arc::default(),
        allowance: AtomicU64::new(options.max_txs.unwrap_or(u64::MAX)),
        state_bytes: Arc::default(),
        covered: Mutex::default(),
        inboxes,
    };
    let started = Instant::now();
    thread::scope(|scope| {
        let _stop = StopOnPanic(&campaign.stop);
        let (sender, messages) = mpsc::channel();
        let spawn = |(index, inbox)| {
            let (campaign, sender) = (&campaign, sender.clone());
            let share = stored.iter().skip(index).step_by(campaign.inboxes.len());
            let work = move || {
                let _stop = StopOnPanic(&campaign.stop);
                Worker::new(campaign, index, inbox, sender).search(share)
            };
            let thread = thread::Builder::new().stack_size(WORKER_STACK).spawn_scoped(scope, work);
            thread.inspect_err(|_| campaign.stop.store(true, Relaxed))
        };
        let workers: Vec<_> = receivers.into_iter().enumerate().map(spawn).collect();
        drop(sender);
        let statistics = campaign.supervise(&messages, started, observer);
        let results: Vec<_> = workers.into_iter().map(|worker| worker.map(|worker| worker.join())).collect();
        for result in results {
            let joined =
                result.map_err(|error| Error::Internal(format!("cannot start a worker: {error}")))?;
            joined.map_err(|_| Error::Internal("a worker panicked".into()))??;
        }
        Ok(statistics)
    })
}

impl Campaign<'_> {
    /// Serves the observer until every worker has ended.
    fn supervise(
        &self,
        messages: &Receiver<Message>,
        started: Instant,
        observer: &mut dyn Observer,
    ) -> Statistics {
        let mut latest = vec![Statistics::default(); self.inboxes.len()];
        let mut next_status = STATUS_PERIOD;
        loop {
            let elapsed = started.elapsed();
            let left = self.options.time.map_or(POLL, |time| time.saturating_sub(elapsed));
            if left.is_zero() || self.options.stop.load(Relaxed) {
                self.stop.store(true, Relaxed);
            }
            if elapsed >= next_status {
                observer.status(&self.total(&latest, started));
                next_status = elapsed + STATUS_PERIOD;
            }
            match messages.recv_timeout(if left.is_zero() { POLL } else { left.min(POLL) }) {
                Ok(Message::Corpus(steps)) => {
                    observer.corpus(&Sequence { deployment: self.world.deployment.clone(), steps });
                }
                Ok(Message::Finding(finding, at)) => observer.finding(&finding, (at - started).as_secs_f64()),
                Ok(Message::Statistics(worker, statistics)) => latest[worker] = statistics,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return self.total(&latest, started),
            }
        }
    }

    fn total(&self, workers: &[Statistics], started: Instant) -> Statistics {
        let coverage = self.covered.lock().unwrap_or_else(PoisonError::into_inner).count();
        let mut total =
            Statistics { seconds: started.elapsed().as_secs_f64(), coverage, ..Statistics::default() };
        workers.iter().for_each(|worker| total.merge(worker));
        total
    }
}

/// Ends the whole search if its thread panics.
struct StopOnPanic<'a>(&'a AtomicBool);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.store(true, Relaxed);
        }
    }
}

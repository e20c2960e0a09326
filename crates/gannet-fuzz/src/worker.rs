//! One thread's search.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender};

use gannet_judge::{Sequence, Watcher};
use gannet_symbolic::Recorder;

use crate::admit::{Candidate, Reason};
use crate::campaign::{Campaign, Message};
use crate::corpus::Corpus;
use crate::feedback::{Feature, Feedback};
use crate::guard::Goals;
use crate::input::{FunctionId, Inputs};
use crate::map::Map;
use crate::pace::{Activity, Pace};
use crate::rng::Rng;
use crate::runner::Runner;
use crate::tree::{Case, Node};
use crate::walk::Menu;
use crate::{Error, Options, Result, Statistics, Technique};

/// Work between two reports of a worker's figures.
const REPORT_PERIOD: u64 = 200_000;

/// Why a worker ends.
pub(crate) enum Halt {
    Finished,
    Failed(Box<Error>),
}

/// The result of anything that runs transactions, any of which may be the last.
pub(crate) type Run<T> = std::result::Result<T, Halt>;

pub(crate) struct Worker<'a> {
    pub(crate) campaign: &'a Campaign<'a>,
    pub(crate) index: usize,
    pub(crate) stop: Arc<AtomicBool>,
    inbox: Receiver<Case>,
    messages: Sender<Message>,
    pub(crate) max_depth: usize,

    pub(crate) rng: Rng,
    pub(crate) root: Arc<Node>,
    /// The root after some honest deposits.
    pub(crate) funded: Arc<Node>,
    pub(crate) runner: Runner<'a>,
    /// Made when a guard first resists.
    pub(crate) recorder: Option<Recorder>,
    pub(crate) inputs: Inputs,
    pub(crate) feedback: Feedback,
    pub(crate) map: Map<'a>,
    pub(crate) corpus: Corpus,
    pub(crate) goals: Goals,
    pace: Pace,
    pub(crate) menu: Menu,
    /// Scratch space.
    pub(crate) related: Vec<FunctionId>,

    /// The context and the features of the last step, as far as it was watched.
    pub(crate) context: Feature,
    pub(crate) features: Vec<Feature>,
    /// What this round has found.
    pub(crate) candidates: VecDeque<Candidate>,
    /// Set while a candidate has its final replay, whose news are its own.
    pub(crate) is_admitting: bool,
    /// Whether this round undoes an honest call that names an attacker, as no theft after it counts.
    pub(crate) shuns_consent: bool,
    /// Transactions left of the last claim.
    pub(crate) claimed: u64,
    /// Effort so far. The unit is a simple transaction.
    pub(crate) work: u64,
    /// How often a round has made real progress.
    pub(crate) discoveries: u64,
    /// The work at which one last did.
    pub(crate) last_discovery: u64,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(
        campaign: &'a Campaign<'a>,
        index: usize,
        inbox: Receiver<Case>,
        messages: Sender<Message>,
    ) -> Self {
        let Campaign { world, options, .. } = *campaign;
        let (watcher, mut evm) = Watcher::new(world);
        evm.abort_on(campaign.stop.clone());
        let root = Node::root(world.root.clone(), campaign.state_bytes.clone());
        Self {
            campaign,
            index,
            stop: campaign.stop.clone(),
            inbox,
            messages,
            max_depth: options.max_depth.unwrap_or(Options::DEEPEST),
            rng: Rng::new(options.seed ^ (index as u64).rotate_right(16)),
            runner: Runner::new(watcher, evm, root.clone()),
            funded: root.clone(),
            root,
            recorder: None,
            inputs: Inputs::default(),
            feedback: Feedback::new(options.uses(Technique::Gaps)),
            map: Map::new(campaign),
            corpus: Corpus::default(),
            goals: Goals::default(),
            pace: Pace::default(),
            menu: Menu::default(),
            related: Vec::new(),
            context: 0,
            features: Vec::new(),
            candidates: VecDeque::new(),
            is_admitting: false,
            shuns_consent: false,
            claimed: 0,
            work: 0,
            discoveries: 0,
            last_discovery: 0,
        }
    }

    /// Searches until the campaign ends.
    pub(crate) fn search<'s>(mut self, stored: impl Iterator<Item = &'s Sequence>) -> Result<()> {
        let Err(halt) = self.begin(stored).and_then(|()| self.rounds());
        if let Halt::Failed(error) = halt {
            self.stop.store(true, Relaxed);
            return Err(*error);
        }
        self.account_for_candidates();
        self.report();
        Ok(())
    }

    fn begin<'s>(&mut self, stored: impl Iterator<Item = &'s Sequence>) -> Run<()> {
        self.survey_root();
        self.report();
        if self.index == 0 {
            self.investigate(&[])?;
        }
        for sequence in stored {
            self.resume(sequence)?;
        }
        self.try_every_function()
    }

    fn rounds(&mut self) -> Run<std::convert::Infallible> {
        let mut next_report = 0;
        loop {
            let imported = self.inbox.try_iter().map(|case| Candidate::whole(case, Reason::Imported));
            self.candidates.extend(imported);
            self.admit_candidates()?;
            if self.work >= next_report {
                self.report();
                next_report = self.work + REPORT_PERIOD.min(self.work);
            }
            self.round()?;
        }
    }

    fn round(&mut self) -> Run<()> {
        let activity = self.pace.next(|activity| match activity {
            Activity::Predict => true,
            Activity::Walk => !self.goals.has_fresh(),
            Activity::Prove => self.goals.can_prove(),
            Activity::Reenter => self.corpus.has_callbacks(),
            Activity::Climb => !self.feedback.guards.is_empty(),
        });
        let (work, discoveries) = (self.work, self.discoveries);
        self.shuns_consent = activity > Activity::Prove && self.map.has_handovers() && !self.rng.one_in(8);
        match activity {
            Activity::Predict => self.predict_next()?,
            Activity::Prove => self.prove_next()?,
            Activity::Reenter => self.reenter()?,
            Activity::Climb => self.climb()?,
            Activity::Walk => self.walk()?,
        }
        self.shuns_consent = false;
        if self.discoveries > discoveries {
            self.last_discovery = self.work;
        }
        self.pace.charge(activity, self.work - work, self.discoveries > discoveries, self.staleness());
        self.map.spend((self.work - work) / self.staleness() as u64, &mut self.rng);
        Ok(())
    }

    pub(crate) fn uses(&self, technique: Technique) -> bool {
        self.campaign.options.uses(technique)
    }

    /// Goes to a state of the tree.
    pub(crate) fn start(&mut self, node: &Arc<Node>) {
        self.runner.start(node);
        self.inputs.values.revealed.clone_from(&node.revealed);
        self.work += 8 + node.depth as u64 / 8;
    }

    pub(crate) fn send(&self, message: Message) {
        // The receiver is gone only when its thread has panicked, which stops the search.
        _ = self.messages.send(message);
    }

    fn report(&self) {
        let (phase, targets) = self.map.progress();
        let mut statistics = Statistics { seeds: self.corpus.len(), phase, targets, ..Statistics::default() };
        self.inputs.catalog.calls().for_each(|calls| statistics.add_calls(calls));
        self.send(Message::Statistics(self.index, statistics));
    }
}

//! The guards that wait for a solver, and the steps that a solver may change.

use std::collections::VecDeque;
use std::sync::Arc;

use gannet_judge::Step;
use rustc_hash::FxHashMap;

use crate::Technique;
use crate::corpus::Seed;
use crate::execute::Look;
use crate::feedback::{Feature, Logged, Turn};
use crate::map::Footprint;
use crate::runner::Spot;
use crate::tree::Node;
use crate::worker::{Run, Worker};

/// From how many seeds the same outcome is tried, since each may come by another path or state.
const ATTEMPTS: u8 = 3;
const MAX_QUEUED: usize = 8192;
/// How far back an earlier step may be for its inputs to be changed, and how many are.
const HISTORY: usize = 48;
const EARLIER_STEPS: usize = 6;

/// How much is won by a goal. The smaller is served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Worth {
    /// An edge that nothing has taken.
    NewEdge,
    /// The same, after earlier attempts have failed.
    Retry,
    /// A known edge in a new context.
    NewContext,
    /// A revert.
    DeadEnd,
}

/// An outcome to bring about by changing a step, or the steps before it.
pub(super) struct Goal {
    pub(super) before: Arc<Node>,
    pub(super) step: Step,
    pub(super) wanted: Turn,
    pub(super) feature: Feature,
    pub(super) worth: Worth,
    /// A factor on the solvers' budgets.
    pub(super) effort: u32,
}

#[derive(Default)]
pub(super) struct Queue([VecDeque<Goal>; 4]);

impl Queue {
    pub(super) fn push(&mut self, goal: Goal) {
        let queue = &mut self.0[goal.worth as usize];
        if queue.len() == MAX_QUEUED {
            queue.pop_front();
        }
        queue.push_back(goal);
    }

    pub(super) fn pop(&mut self) -> Option<Goal> {
        self.0.iter_mut().find_map(VecDeque::pop_front)
    }

    fn is_empty(&self) -> bool {
        self.0.iter().all(VecDeque::is_empty)
    }
}

#[derive(Default)]
pub(crate) struct Goals {
    pub(super) to_predict: Queue,
    pub(super) to_prove: Queue,
    /// Seeds that write into an array, whose index might reach another variable.
    pub(super) array_writers: Vec<Arc<Seed>>,
    attempts: FxHashMap<Feature, u8>,
}

impl Goals {
    pub(crate) fn can_prove(&self) -> bool {
        !self.to_prove.is_empty() || !self.array_writers.is_empty()
    }

    fn may_attempt(&mut self, key: Feature, most: u8) -> bool {
        let attempts = self.attempts.entry(key).or_default();
        *attempts = attempts.saturating_add(1);
        *attempts <= most
    }
}

/// The steps that a solver runs again and again. The last one holds the guard.
#[derive(Clone)]
pub(super) struct Window {
    pub(super) start: Spot,
    pub(super) steps: Vec<Step>,
    /// The steps that may be changed, in the order in which to try them.
    pub(super) open: Vec<usize>,
}

impl Worker<'_> {
    /// Queues the untried outcomes along the path of a new seed, which is in the log.
    pub(crate) fn set_goals(&mut self, seed: &Arc<Seed>, footprint: &Footprint) {
        for index in 0..self.feedback.log.len() {
            let wanted = self.feedback.log[index].turn.flipped();
            let Some((worth, key, feature)) = self.appraise(wanted) else { continue };
            let most = if worth == Worth::DeadEnd { 1 } else { ATTEMPTS };
            let may_attempt = self.goals.may_attempt(key, most);
            if may_attempt || worth == Worth::NewEdge && self.goals.may_attempt(feature, 1) {
                let is_first = may_attempt && self.goals.attempts[&key] == 1;
                let worth = if is_first { worth } else { worth.max(Worth::Retry) };
                let (before, step) = (seed.before.clone(), seed.step.clone());
                self.goals.to_predict.push(Goal { before, step, wanted, feature, worth, effort: 1 });
            }
        }
        let key = self.inputs.catalog[seed.function].family;
        if footprint.writes_far_into_array
            && self.uses(Technique::Symbolic)
            && self.goals.may_attempt(key, ATTEMPTS)
        {
            self.goals.array_writers.push(seed.clone());
        }
    }

    /// What it would be worth to bring about `wanted` in the context of the last step, the key under which
    /// attempts at that are counted, and its feature.
    fn appraise(&self, wanted: Turn) -> Option<(Worth, Feature, Feature)> {
        let feature = self.feedback.feature_of_turn(self.context, wanted);
        let is_known = self.feedback.has_feature(feature) || !self.uses(Technique::Context);
        let is_open = self.feedback.guards.contains_key(&wanted.edge);
        match (
            self.feedback.is_seen(wanted.edge),
            self.feedback.is_worth_reaching(wanted.edge, wanted.property),
        ) {
            (false, true) if is_open => Some((Worth::NewEdge, wanted.edge.into(), feature)),
            (false, false) => Some((Worth::DeadEnd, wanted.edge.into(), feature)),
            (true, true) if !is_known => Some((Worth::NewContext, feature, feature)),
            _ => None,
        }
    }

    pub(super) fn is_met(&self, goal: &Goal) -> bool {
        match goal.worth {
            Worth::NewContext => self.feedback.has_feature(goal.feature),
            _ => self.feedback.is_seen(goal.wanted.edge),
        }
    }

    /// Goes to the state before the goal's step, which is all that the window holds.
    pub(super) fn open_step(&mut self, before: &Arc<Node>, step: &Step) -> Window {
        self.start(before);
        Window { start: self.runner.spot(), steps: vec![step.clone()], open: vec![0] }
    }

    /// Goes back to before the last few steps that write what the goal's step reads, if there are any.
    pub(super) fn open_history(&mut self, goal: &Goal) -> Option<Window> {
        let (from, mut steps) = goal.before.history(HISTORY);
        let mut writers = Vec::new();
        let reader = self.inputs.catalog.function_of(&goal.step.call);
        self.map.flow.writers(reader, goal.wanted.property, &mut writers);
        let matters = |step: &Step| {
            let is_writer = writers.contains(&self.inputs.catalog.function_of(&step.call));
            is_writer || !step.advance.is_none() || !self.uses(Technique::Dataflow)
        };
        let earlier = (0..steps.len()).rev().take(HISTORY).filter(|&index| matters(&steps[index]));
        let earlier: Vec<_> = earlier.take(EARLIER_STEPS).collect();
        let first = *earlier.last()?;
        self.start(from);
        steps.drain(..first).for_each(|step| self.runner.rerun(&step));
        self.work += first as u64;
        let open = earlier.iter().map(|index| index - first).chain([steps.len()]).collect();
        steps.push(goal.step.clone());
        Some(Window { start: self.runner.spot(), steps, open })
    }

    /// Goes to the state before the goal's step, and puts a call in front of it that writes what it reads.
    pub(super) fn open_with_writer(&mut self, goal: &Goal) -> Option<Window> {
        let mut writers = Vec::new();
        self.map.flow.writers(
            self.inputs.catalog.function_of(&goal.step.call),
            goal.wanted.property,
            &mut writers,
        );
        let writer = *self.rng.pick(&writers).filter(|_| self.campaign.options.uses(Technique::Dataflow))?;
        let mut step = self.rng.pick(&self.inputs.catalog[writer].examples)?.clone();
        if self.rng.one_in(2) {
            step.call.sender = goal.step.call.sender;
        }
        self.start(&goal.before);
        Some(Window { start: self.runner.spot(), steps: vec![step, goal.step.clone()], open: vec![0, 1] })
    }

    /// Runs the window, and returns the path of each step that may be changed.
    pub(super) fn probe(&mut self, window: &Window, paths: &mut Vec<(usize, Logged)>) -> Run<()> {
        self.runner.rewind(&window.start);
        paths.clear();
        for (index, step) in window.steps.iter().enumerate() {
            self.runner.step_mut().clone_from(step);
            let is_open = window.open.contains(&index);
            self.execute(
                self.inputs.catalog.function_of(&step.call),
                if is_open { Look::Path } else { Look::Glance },
            )?;
            // Properties come and go with the changes of state, so they would put two paths out of step.
            let counts = |logged: &&Logged| {
                is_open && (logged.turn.property.is_none() || index + 1 == window.steps.len())
            };
            paths.extend(self.feedback.log.iter().filter(counts).map(|&logged| (index, logged)));
        }
        Ok(())
    }

    /// With no goal waiting, runs one seed's step in another seed's state, and takes a goal from there.
    pub(super) fn find_goal(&mut self) -> Run<Option<Goal>> {
        let (Some(seed), Some(other)) = (self.corpus.any(&mut self.rng), self.corpus.any(&mut self.rng))
        else {
            return Ok(None);
        };
        let before = if self.rng.one_in(4) { seed.before.clone() } else { other.after.clone() };
        self.start(&before);
        self.runner.step_mut().clone_from(&seed.step);
        self.execute(seed.function, Look::Path)?;
        let wanted = self.feedback.log.iter().map(|logged| logged.turn.flipped());
        let open = wanted.filter_map(|wanted| {
            let (worth, key, feature) =
                self.appraise(wanted).filter(|(worth, ..)| *worth != Worth::DeadEnd)?;
            Some((self.goals.attempts.get(&key).copied().unwrap_or(0), key, wanted, feature, worth))
        });
        let Some((attempts, key, wanted, feature, worth)) = open.min_by_key(|goal| goal.0) else {
            return Ok(None);
        };
        // The more often an outcome has resisted, the less often it is tried.
        let is_due = self.rng.one_in(1 + usize::from(attempts) / 4);
        self.goals.may_attempt(key, 0);
        Ok(is_due.then(|| Goal {
            before,
            step: seed.step.clone(),
            wanted,
            feature,
            worth: worth.max(Worth::Retry),
            effort: 1,
        }))
    }
}

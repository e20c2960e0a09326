//! The guards that wait for a solver.

use std::collections::VecDeque;
use std::sync::Arc;

use gannet_evm::Edge;
use gannet_judge::Step;
use rustc_hash::{FxHashMap, FxHashSet};

use super::prove::Spent;
use crate::Technique;
use crate::corpus::Seed;
use crate::execute::Look;
use crate::feedback::{Feature, Logged, Turn, feature};
use crate::map::Footprint;
use crate::tree::Node;
use crate::worker::{Run, Worker};

/// From how many seeds the same outcome is tried, since each may come by another path or state.
const ATTEMPTS: u8 = 3;
const MAX_REFUTED: usize = 1 << 16;
const MAX_QUEUED: usize = 8192;

/// How much is won by a goal. The smaller is served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Worth {
    /// An edge that nothing has taken, on the way to a target.
    Aimed,
    /// Any other edge that nothing has taken.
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
    /// A factor on the runs that a thorough attempt may take.
    pub(super) effort: u32,
    /// Whether the quick attempt and the SAT solver are behind it.
    pub(super) is_thorough: bool,
    /// See [`fingerprints`]. They are known once the step has run.
    pub(super) fingerprints: [Feature; 2],
}

impl Goal {
    pub(super) fn new(before: Arc<Node>, step: Step, wanted: Turn, worth: Worth) -> Self {
        Self { before, step, wanted, feature: 0, worth, effort: 1, is_thorough: false, fingerprints: [0; 2] }
    }

    pub(super) fn made_thorough(self) -> Self {
        Self { worth: self.worth.max(Worth::Retry), is_thorough: true, ..self }
    }

    /// The sender is part of a context.
    pub(super) fn may_change_sender(&self) -> bool {
        self.worth != Worth::NewContext
    }
}

/// What a proof that `wanted` is impossible applies to: the path up to it, or that path with its operands.
pub(super) fn fingerprints(log: &[Logged], wanted: Turn) -> [Feature; 2] {
    let end = log.iter().position(|logged| logged.turn == wanted.flipped()).map_or(0, |index| index + 1);
    log[..end].iter().fold([0, 1], |[path, run], Logged { operands, turn }| {
        [feature((path, turn.edge)), feature((run, turn.edge, operands.left, operands.right))]
    })
}

#[derive(Default)]
pub(super) struct Queue([VecDeque<Goal>; 5]);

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
    /// The fingerprints of goals that were shown impossible.
    pub(super) refuted: FxHashSet<Feature>,
    pub(super) spent: FxHashMap<Edge, Spent>,
    attempts: FxHashMap<Feature, u8>,
}

impl Goals {
    /// Whether an edge waits for its first quick attempt, which is worth its cost whatever came before.
    pub(crate) fn has_fresh(&self) -> bool {
        self.to_predict.0[..=Worth::NewEdge as usize].iter().any(|queue| !queue.is_empty())
    }

    pub(crate) fn can_prove(&self) -> bool {
        !self.to_prove.is_empty() || !self.array_writers.is_empty()
    }

    pub(super) fn refute(&mut self, fingerprint: Feature) {
        if self.refuted.len() == MAX_REFUTED {
            self.refuted.clear();
        }
        self.refuted.insert(fingerprint);
    }

    fn may_attempt(&mut self, key: Feature, most: u8) -> bool {
        let attempts = self.attempts.entry(key).or_default();
        *attempts = attempts.saturating_add(1);
        *attempts <= most
    }
}

impl Worker<'_> {
    /// Queues the untried outcomes along the path of a new seed, which is in the log.
    pub(crate) fn set_goals(&mut self, seed: &Arc<Seed>, footprint: &Footprint) {
        for index in 0..self.feedback.log.len() {
            let wanted = self.feedback.log[index].turn.flipped();
            let Some((worth, key, feature)) = self.appraise(wanted) else { continue };
            let most = if worth == Worth::DeadEnd { 1 } else { ATTEMPTS };
            let may_attempt = self.goals.may_attempt(key, most);
            if may_attempt || worth <= Worth::NewEdge && self.goals.may_attempt(feature, 1) {
                let is_first = may_attempt && self.goals.attempts[&key] == 1;
                let worth = if is_first { worth } else { worth.max(Worth::Retry) };
                let goal = Goal::new(seed.before.clone(), seed.step.clone(), wanted, worth);
                self.goals.to_predict.push(Goal { feature, ..goal });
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
        match (
            self.feedback.is_seen(wanted.edge),
            self.feedback.is_worth_reaching(wanted.edge, wanted.property),
        ) {
            (false, true) => Some((self.worth_of_edge(wanted, Worth::NewEdge), wanted.edge.into(), feature)),
            (false, false) => Some((Worth::DeadEnd, wanted.edge.into(), feature)),
            (true, true) if !is_known => Some((Worth::NewContext, feature, feature)),
            _ => None,
        }
    }

    pub(super) fn worth_of_edge(&self, wanted: Turn, otherwise: Worth) -> Worth {
        if self.map.is_on_the_way(wanted) { Worth::Aimed } else { otherwise }
    }

    pub(super) fn is_met(&self, goal: &Goal) -> bool {
        match goal.worth {
            Worth::NewContext => self.feedback.has_feature(goal.feature),
            _ => self.feedback.is_seen(goal.wanted.edge),
        }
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
        let goal = || Goal::new(before, seed.step.clone(), wanted, worth.max(Worth::Retry));
        Ok(is_due.then(|| Goal { feature, ..goal() }))
    }
}

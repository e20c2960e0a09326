//! Turning what a round has found into seeds.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use gannet_evm::{Edge, Machine};
use gannet_judge::{Outcome, Sequence, Step};

use crate::Technique;
use crate::campaign::Message;
use crate::corpus::Seed;
use crate::feedback::Feature;
use crate::input::{FunctionId, looks_like_address};
use crate::map::Footprint;
use crate::tree::Case;
use crate::worker::{Run, Worker};

/// Beyond this many bytes of states, only new coverage adds to them.
const MAX_STATE_BYTES: usize = 96 << 20;

/// Why a case is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// It took a new edge, or was the first of its function to end as it did.
    Coverage,
    /// It showed a new feature.
    Feature,
    /// It comes from an earlier campaign or from the user.
    Stored,
    /// Another worker found it, and works on its guards.
    Imported,
}

pub(crate) struct Candidate {
    pub(crate) case: Case,
    pub(crate) reason: Reason,
    /// What was new about it, which trimming has to preserve.
    pub(crate) edges: Vec<Edge>,
    pub(crate) features: Vec<Feature>,
    pub(crate) succeeded: bool,
}

impl Candidate {
    /// A candidate that is not to be trimmed.
    pub(crate) fn whole(case: Case, reason: Reason) -> Self {
        Self { case, reason, edges: Vec::new(), features: Vec::new(), succeeded: false }
    }
}

impl Worker<'_> {
    /// Learns the code, the functions and the values that the set-up has left.
    pub(crate) fn survey_root(&mut self) {
        let world = self.campaign.world;
        self.survey_new_code();
        for source in
            world.project.sources.iter().filter(|_| self.campaign.options.uses(Technique::Dictionary))
        {
            self.inputs.values.add_literals(&source.text);
        }
        world.stand_ins.iter().for_each(|&address| self.inputs.values.add_address(address));
        for target in &world.targets {
            self.inputs.add_target(target, false, &self.campaign.places, &mut self.rng);
        }
        for address in self.runner.evm.contracts() {
            if !self.map.note_deployed(&self.runner.evm.code(address)) {
                continue;
            }
            self.inputs.values.add_address(address);
            if self.uses(Technique::Dictionary) {
                self.runner
                    .evm
                    .slots(address)
                    .iter()
                    .for_each(|slot| self.inputs.values.add_constant(slot.1));
            }
        }
    }

    fn survey_new_code(&mut self) {
        let constants = self.map.add_new_code(&mut self.feedback, &mut self.runner);
        self.inputs.block_use = self.map.block_use();
        self.inputs.guards_ether = self.map.has_handovers();
        for constant in constants.into_iter().filter(|_| self.campaign.options.uses(Technique::Dictionary)) {
            self.inputs.values.add_constant(constant);
            if looks_like_address(constant) {
                self.inputs.values.add_address(alloy_primitives::Address::from_word(constant.into()));
            }
        }
    }

    /// Judges a stored sequence step by step, and makes its end a seed whether or not it shows anything.
    pub(crate) fn resume(&mut self, sequence: &Sequence) -> Run<()> {
        let steps = &sequence.steps[..sequence.steps.len().min(self.max_depth)];
        let Some((last, lead)) = steps.split_last() else { return Ok(()) };
        self.start(&self.root.clone());
        for step in lead {
            self.replay(step)?;
        }
        self.runner.step_mut().clone_from(last);
        self.candidates.iter_mut().for_each(|candidate| candidate.reason = Reason::Stored);
        self.candidates.push_back(Candidate::whole(self.runner.case(), Reason::Stored));
        self.admit_candidates()
    }

    pub(crate) fn admit_candidates(&mut self) -> Run<()> {
        while let Some(mut candidate) = self.candidates.pop_front() {
            let (seed, reason) = (self.admit(&mut candidate), candidate.reason);
            let seed = seed.inspect_err(|_| self.candidates.push_front(candidate))?;
            if let Some(seed) = seed.filter(|_| reason == Reason::Coverage && self.uses(Technique::Dataflow))
            {
                self.follow_up(&seed)?;
            }
        }
        Ok(())
    }

    /// When the search ends, what was not admitted still belongs in the coverage and the stored corpus.
    pub(crate) fn account_for_candidates(&mut self) {
        self.runner.evm.abort_on(Arc::default());
        self.survey_new_code();
        for Candidate { case, reason, .. } in std::mem::take(&mut self.candidates) {
            if matches!(reason, Reason::Coverage | Reason::Stored) {
                self.go_before(&case);
                self.trace(&case.step, true);
                self.publish(case, reason);
            }
        }
    }

    pub(crate) fn is_memory_short(&self) -> bool {
        self.campaign.state_bytes.load(Relaxed) > MAX_STATE_BYTES
    }

    fn admit(&mut self, candidate: &mut Candidate) -> Run<Option<Arc<Seed>>> {
        self.survey_new_code();
        if !candidate.edges.is_empty() || !candidate.features.is_empty() {
            self.trim(candidate)?;
        }
        let Candidate { case, reason, .. } = &*candidate;
        let discoveries = self.discoveries;
        self.start(&case.from);
        for step in &case.lead {
            self.replay_quietly(step)?;
        }
        let before = self.runner.plant(&self.inputs.values.revealed);
        let outcome = self.replay_quietly(&case.step)?;
        // Several workers may have found the same thing at once.
        if *reason == Reason::Imported && self.discoveries == discoveries {
            return Ok(None);
        }
        let function = self.inputs.catalog.function_of(&case.step.call);
        let calls_back =
            self.inputs.catalog[function].note_callbacks(&case.step.call, self.runner.watcher.callbacks());
        let after = self.runner.plant(&self.inputs.values.revealed);

        self.start(&before);
        let footprint = self.trace(&case.step, self.corpus.len() == 0 || outcome.changed);
        let writes = if outcome.changed { footprint.writes.clone() } else { Vec::new() };
        let seed = Arc::new(Seed { before, step: case.step.clone(), function, after, writes, calls_back });
        self.register(&seed, &footprint, *reason, outcome);
        self.publish(Case { from: seed.before.clone(), lead: Vec::new(), step: seed.step.clone() }, *reason);
        Ok(Some(seed))
    }

    /// Replays a step of the candidate that is being admitted, and learns of the contracts it creates.
    fn replay_quietly(&mut self, step: &Step) -> Run<Outcome> {
        self.is_admitting = true;
        let outcome = self.replay(step);
        self.is_admitting = false;
        for &address in self.runner.watcher.created() {
            self.inputs.values.add_address(address);
            if let Some(target) = self.campaign.world.target_at(&self.runner.evm, address) {
                self.inputs.add_target(&target, true, &self.campaign.places, &mut self.rng);
            }
        }
        outcome
    }

    fn trace(&mut self, step: &Step, with_properties: bool) -> Footprint {
        let block = self.runner.watcher.position().block;
        let footprint = self.map.trace(&mut self.runner.evm, block, step, with_properties);
        self.work += footprint.instructions / 16;
        footprint
    }

    fn register(&mut self, seed: &Arc<Seed>, footprint: &Footprint, reason: Reason, outcome: Outcome) {
        let function: FunctionId = seed.function;
        let is_spare = reason == Reason::Feature;
        let id = self.corpus.add(seed.clone(), is_spare, self.is_memory_short(), &mut self.rng);
        self.map.add_seed(id, seed, footprint, &self.feedback);
        if outcome.status.is_success() {
            self.inputs.catalog[function].add_example(&seed.step, is_spare, &mut self.rng);
        }
        if reason != Reason::Imported {
            self.set_goals(seed, footprint);
        }
    }

    /// Hands new coverage to the other workers and to the observer.
    fn publish(&self, case: Case, reason: Reason) {
        if reason == Reason::Coverage {
            let steps = case.from.sequence(&[&case.lead[..], std::slice::from_ref(&case.step)].concat());
            self.send(Message::Corpus(steps));
        }
        let others = self.campaign.inboxes.iter().enumerate().filter(|&(index, _)| index != self.index);
        for (_, inbox) in others.filter(|_| matches!(reason, Reason::Coverage | Reason::Stored)) {
            // A worker that has ended needs no more seeds.
            _ = inbox.send(case.clone());
        }
    }

    /// Goes to the state in which the step of `case` runs.
    pub(crate) fn go_before(&mut self, case: &Case) {
        self.start(&case.from);
        case.lead.iter().for_each(|step| self.runner.rerun(step));
        self.work += case.lead.len() as u64;
    }
}

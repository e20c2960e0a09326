//! Running one step and taking in what it shows. This is the hot path.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use alloy_primitives::U256;
use gannet_evm::Evm;
use gannet_judge::{Outcome, Phase, Position, Step};

use crate::Technique;
use crate::admit::{Candidate, Reason};
use crate::campaign::Message;
use crate::feedback::{FULL, Feature, WORKING, feature, feature_of_write};
use crate::input::{FunctionId, HEAVY_GAS, Recent, read, size};
use crate::tree::Case;
use crate::worker::{Halt, Run, Worker};

/// Transactions that a worker claims from the campaign's allowance at a time.
const CLAIM: u64 = 1024;
/// A guard's witness is copied whenever it improves, so it is not taken from far along a trail.
const LONGEST_WITNESS: usize = 64;

/// The work of the attackers' own code for each call or answer in a script, and for each callback.
const SCRIPT_WORK: u64 = 10;
const CALLBACK_WORK: u64 = 2;

/// How closely a step is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Look {
    /// For new edges and smaller gaps.
    Glance,
    /// Also for the values that it returns, logs and stores.
    Values,
    /// Also for its whole path, which is left in the log.
    Path,
}

impl Worker<'_> {
    /// Runs the runner's current step, which calls `function`, as a transaction of the search.
    pub(crate) fn execute(&mut self, function: FunctionId, look: Look) -> Run<Outcome> {
        if self.claimed == 0 {
            self.claim()?;
        }
        self.claimed -= 1;
        let outcome = self.observe(function, look)?;
        self.inputs.catalog[function].count(outcome.status);
        Ok(outcome)
    }

    #[cold]
    fn claim(&mut self) -> Run<()> {
        let take = |left: u64| (left > 0).then(|| left.saturating_sub(CLAIM));
        let left =
            self.campaign.allowance.fetch_update(Relaxed, Relaxed, take).map_err(|_| Halt::Finished)?;
        self.claimed = left.min(CLAIM);
        Ok(())
    }

    /// Runs `step` without counting it as a transaction, and leaves its path in the log.
    pub(crate) fn replay(&mut self, step: &Step) -> Run<Outcome> {
        self.runner.step_mut().clone_from(step);
        self.observe(self.inputs.catalog.function_of(&step.call), Look::Path)
    }

    /// Runs the current step. It joins the trail if it led to a state worth going on from.
    #[inline(always)]
    fn observe(&mut self, function: FunctionId, look: Look) -> Run<Outcome> {
        let is_too_deep = self.runner.depth() + 1 >= self.max_depth;
        let before = (is_too_deep || self.map.may_spoil()).then(|| self.runner.spot());
        let Position { gain, consented, .. } = *self.runner.watcher.position();
        self.features.clear();
        if look > Look::Glance {
            self.context = self.context_of(function);
        }
        let (outcome, gas) = self.transact(look);
        // An aborted transaction says nothing about the contract.
        if self.stop.load(Relaxed) {
            return Err(Halt::Finished);
        }
        self.work += self.inputs.catalog[function].charge(gas, outcome.status);
        if self.runner.watcher.position().gain > gain {
            self.note_payout(function);
        }
        let callbacks = self.runner.watcher.callbacks();
        let is_first = self.inputs.catalog[function].is_first(outcome.status, callbacks);
        if !callbacks.is_empty() && outcome.changed {
            self.note_callbacks(function, self.runner.watcher.position().gain.cmp(&gain));
        }
        // Tracing and trimming such a call would cost far more than a feature is worth.
        if gas >= HEAVY_GAS && !self.is_admitting {
            self.features.clear();
        }
        if is_first || self.feedback.has_news() || !self.features.is_empty() {
            self.take_news(is_first, outcome);
        }
        if outcome.suspicious {
            self.investigate_step()?;
        }
        let is_first_consent = self.shuns_consent && !consented && self.runner.watcher.position().consented;
        if let Some(before) = &before
            && (outcome.spoilt || is_first_consent || is_too_deep)
        {
            self.runner.rewind(before);
        } else if outcome.changed || !self.runner.step().advance.is_none() {
            self.runner.keep();
        }
        Ok(outcome)
    }

    /// Returns the outcome and the gas that it took.
    #[inline]
    fn transact(&mut self, look: Look) -> (Outcome, u64) {
        let (watcher, evm, step) = self.runner.parts();
        let Self { feedback, features, inputs, context, .. } = self;
        let options = self.campaign.options;
        if look == Look::Path {
            feedback.log.clear();
            watcher.listen(evm, FULL);
        }
        let mut gas = 0;
        let outcome = watcher.run(evm, step, |evm, phase| {
            let (stands, property) = match phase {
                Phase::Step(status) => (status.is_success(), None),
                Phase::Property(index) => (true, Some(index)),
            };
            feedback.note(evm.hits(), stands, property);
            if look == Look::Path {
                feedback.record(evm.hits(), property);
            }
            if property.is_some() {
                return;
            }
            gas = evm.gas_used();
            if look > Look::Glance && stands && options.uses(Technique::Dictionary) {
                reveal(evm, step, &mut inputs.values.revealed);
            }
            if look > Look::Glance && options.uses(Technique::Buckets) {
                let own = evm.writes().filter(|write| write.address != gannet_judge::SCRIPT);
                features
                    .extend(own.enumerate().map(|(index, write)| feature_of_write(*context, index, &write)));
            }
        });
        if step.is_scripted() {
            self.work += SCRIPT_WORK * (step.answers.len() + size(&step.call)) as u64;
        }
        self.work += CALLBACK_WORK * watcher.callbacks().len() as u64;
        if look == Look::Path {
            watcher.listen(evm, WORKING);
            self.work += 2 + feedback.log.len() as u64 / 8;
            if options.uses(Technique::Context) {
                features.extend(
                    feedback.log.iter().map(|logged| feedback.feature_of_turn(*context, logged.turn)),
                );
                features.push(feature((*context, outcome.status, outcome.changed)));
            }
        }
        (outcome, gas)
    }

    /// What makes the same path a different one: the function called, whether properties still count and,
    /// where there is something to take, whether an attacker calls and other people's ether is there.
    fn context_of(&self, function: FunctionId) -> Feature {
        let (world, position) = (self.campaign.world, self.runner.watcher.position());
        let is_attack = self.map.has_handovers()
            && !position.consented
            && world.is_attacker(self.runner.step().call.sender);
        let has_loot = is_attack && self.has_loot();
        let lacks_properties = position.strayed && !world.properties.is_empty();
        feature((self.inputs.catalog[function].family, is_attack, has_loot, lacks_properties))
    }

    /// Branches that are each known may combine into a new opening, such as a payment before a callback.
    #[cold]
    fn note_callbacks(&mut self, function: FunctionId, gain: std::cmp::Ordering) {
        let callbacks = self.runner.watcher.callbacks();
        let pattern =
            callbacks.iter().take(3).fold(0, |pattern, it| feature((pattern, it.selector, it.stipend)));
        self.features.push(feature((self.context_of(function), pattern, gain)));
    }

    /// The attackers were paid. It is news if they stand better than ever after this function.
    #[cold]
    fn note_payout(&mut self, function: FunctionId) {
        let gain = self.runner.watcher.position().gain;
        let size =
            gain.unsigned_abs().checked_ilog2().map_or(0, |bits| 1 + bits as i32 / 4) * gain.signum() as i32;
        let best = &mut self.inputs.catalog[function].best_gain;
        self.inputs.payers.extend(best.is_none().then_some(function));
        if best.is_none_or(|best| size >= best) {
            *best = Some(size);
            self.features.push(feature(("gain", function, size)));
        }
    }

    #[inline(never)]
    fn take_news(&mut self, is_first: bool, outcome: Outcome) {
        self.feedback.update_muting(&mut self.runner.evm, &mut self.runner.watcher);
        while let Some(wanted) = self.feedback.closer.pop() {
            let Some(guard) = self.feedback.guards.get_mut(&wanted) else { continue };
            match &mut guard.witness {
                None => guard.witness = Some(self.runner.case()),
                Some(witness) if self.runner.lead().len() <= LONGEST_WITNESS => {
                    self.runner.copy_case_into(witness)
                }
                Some(_) => guard.gap = guard.gap.saturating_mul(U256::from(2)),
            }
        }
        let edges = std::mem::take(&mut self.feedback.new_edges);
        let is_coverage = std::mem::take(&mut self.feedback.met_new_code) || is_first || !edges.is_empty();
        self.discoveries += u64::from(is_coverage);
        // Trimming keeps only the edges, so the features are new until the final replay has shown them.
        let is_new =
            |feature: &Feature| (!is_coverage || self.is_admitting) && self.feedback.add_feature(*feature);
        let features: Vec<_> = self.features.iter().copied().filter(is_new).collect();
        if !self.is_admitting && (is_coverage || !features.is_empty()) {
            let reason = if is_coverage { Reason::Coverage } else { Reason::Feature };
            let succeeded = outcome.status.is_success();
            self.candidates.push_back(Candidate {
                case: self.runner.case(),
                reason,
                edges,
                features,
                succeeded,
            });
        }
    }

    #[cold]
    fn investigate_step(&mut self) -> Run<()> {
        let steps = self.runner.sequence();
        self.work += steps.len() as u64;
        self.investigate(&steps)
    }

    /// Has the judge look at a whole sequence, and reports what is new in it.
    pub(crate) fn investigate(&mut self, steps: &[Step]) -> Run<()> {
        let at = Instant::now();
        let findings =
            self.runner.watcher.investigate(steps).map_err(|error| Halt::Failed(Box::new(error)))?;
        let mut is_finished = false;
        for finding in findings {
            if finding.verdict.excuse.is_none() {
                is_finished = self.campaign.options.until_finding;
                if self.map.note_finding(&finding.verdict) {
                    let case = Case::from_root(&self.root, &finding.sequence.steps);
                    case.into_iter().for_each(|case| {
                        self.candidates.push_front(Candidate::whole(case, Reason::Coverage))
                    });
                }
            }
            self.send(Message::Finding(Box::new(finding), at));
        }
        if is_finished {
            self.stop.store(true, Relaxed);
            return Err(Halt::Finished);
        }
        Ok(())
    }
}

/// Collects the values that a successful step has made known.
fn reveal(evm: &Evm, step: &Step, revealed: &mut Recent) {
    fn words(data: &[u8]) -> impl Iterator<Item = U256> {
        (0..data.len()).step_by(32).take(4).map(|offset| read(data, offset))
    }
    evm.writes().take(3).for_each(|write| revealed.push_notable(*write.new));
    for log in evm.logs().take(2) {
        log.topics
            .iter()
            .skip(1)
            .copied()
            .chain(words(log.data))
            .for_each(|word| revealed.push_notable(word));
    }
    words(step.call.data.get(4..).unwrap_or_default()).for_each(|word| revealed.push_notable(word));
    words(evm.output()).for_each(|word| revealed.push_notable(word));
    revealed.push_notable(step.call.value);
}

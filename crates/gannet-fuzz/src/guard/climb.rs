//! Working on one guard by chance: other arguments, and other calls before it. Whatever narrows its gap
//! becomes the next start, so a counter is driven to its limit although no branch shows the progress.

use alloy_primitives::{Address, U256};
use gannet_evm::Edge;
use gannet_judge::Step;

use super::goal::{Goal, Worth};
use crate::execute::Look;
use crate::input::{Cast, FunctionId};
use crate::tree::Case;
use crate::worker::{Run, Worker};

/// Trials in a row that come no closer, after which a climb ends.
const TRIALS: usize = 24;
/// The work after which a climb ends although it still makes progress.
const MAX_WORK: u64 = 8000;
/// Every so many climbs a guard forgets its witness, which may be at a dead end.
const RESTART_PERIOD: u32 = 6;
/// How many hits after a climb are still measured, so that a walk may supply a better witness.
const AFTERGLOW: u32 = 16;
/// For so many climbs, a guard on the way to a target goes to the front of the solvers' queues.
const EAGER_CLIMBS: u32 = 16;

impl Worker<'_> {
    pub(crate) fn climb(&mut self) -> Run<()> {
        let Some(wanted) = self.choose_guard() else { return Ok(()) };
        let is_memory_short = self.is_memory_short();
        let Some(guard) = self.feedback.guards.get_mut(&wanted) else { return Ok(()) };
        if guard.is_refuted && !self.rng.one_in(32) {
            return Ok(());
        }
        guard.climbs += 1;
        let (climbs, record) = (guard.climbs, guard.record);
        if is_memory_short {
            (guard.witness, guard.gap) = (None, U256::MAX);
        }
        let limit = self.work + MAX_WORK;
        self.feedback.watch(&mut self.runner.evm, wanted, u32::MAX);
        while self.work < limit && self.come_closer(wanted)? {}

        let Some(guard) = self.feedback.guards.get_mut(&wanted) else { return Ok(()) };
        // Chance alone halves a wide gap now and then. Steady progress is over a narrow one.
        let is_steady = guard.record < record && guard.record.bit_len() <= 16 && self.work >= limit;
        self.discoveries += u64::from(is_steady);
        let witness = guard.witness.clone();
        if climbs.is_multiple_of(RESTART_PERIOD) && !is_steady {
            guard.gap = U256::MAX;
        }
        self.feedback.watch(&mut self.runner.evm, wanted, AFTERGLOW);
        match witness.filter(|_| climbs.is_power_of_two() || climbs % 32 == 0) {
            Some(witness) => self.solve_again(wanted, &witness, climbs),
            None => Ok(()),
        }
    }

    /// A guard that has just come closer, the one that the scheduler aims at, or any.
    fn choose_guard(&mut self) -> Option<Edge> {
        let lot = self.rng.below(8);
        if lot < 3
            && let Some(wanted) = self.feedback.promising.pop_front()
        {
            self.feedback.guards.get_mut(&wanted)?.is_promising = false;
            return Some(wanted);
        }
        if lot < 7
            && let Some(wanted) = self.aimed_guard()
        {
            return Some(wanted);
        }
        // Of two, the one that has had less.
        let [first, second] = [(); 2].map(|()| self.rng.below(self.feedback.unsolved.len()));
        let climbs =
            |index: usize| self.feedback.guards.get(self.feedback.unsolved.get(index)?).map(|it| it.climbs);
        let index = if climbs(first) <= climbs(second) { first } else { second };
        if climbs(index).is_none() && index < self.feedback.unsolved.len() {
            return Some(self.feedback.unsolved.swap_remove(index));
        }
        self.feedback.unsolved.get(index).copied()
    }

    fn aimed_guard(&mut self) -> Option<Edge> {
        let pick = self.map.pick(&mut self.rng)?;
        let wanted = self.map.guard_in_the_way(pick.aim?, &self.feedback, &mut self.rng)?;
        let seed = self.corpus.get(pick.seed);
        let case = || Case { from: seed.before.clone(), lead: Vec::new(), step: seed.step.clone() };
        self.feedback.guards.get_mut(&wanted)?.witness.get_or_insert_with(case);
        Some(wanted)
    }

    /// Makes trials from the guard's witness. Returns whether one came closer.
    fn come_closer(&mut self, wanted: Edge) -> Run<bool> {
        let Some(guard) = self.feedback.guards.get_mut(&wanted) else { return Ok(false) };
        let Some(mut witness) = guard.witness.take() else { return Ok(false) };
        let (gap, property) = (guard.gap, guard.property);
        self.go_before(&witness);
        witness.from = self.runner.plant(&witness.from.revealed);
        witness.lead = Vec::new();
        let step = witness.step.clone();
        self.feedback.guards.entry(wanted).and_modify(|guard| guard.witness = Some(witness));

        let function = self.inputs.catalog.function_of(&step.call);
        self.inputs.cast = Cast::any(&mut self.rng);
        self.offer_everything();
        if !self.rng.one_in(4) {
            self.offer_only(|worker, functions| worker.map.flow.writers(function, property, functions));
        }
        let (start, limit) = (self.runner.spot(), self.work + MAX_WORK / 4);
        for _ in 0..TRIALS {
            if self.work > limit {
                break;
            }
            self.trial(function, &step)?;
            match self.feedback.guards.get(&wanted) {
                Some(guard) if guard.gap == gap => self.runner.rewind(&start),
                guard => return Ok(guard.is_some()),
            }
        }
        Ok(false)
    }

    fn trial(&mut self, function: FunctionId, step: &Step) -> Run<()> {
        let lot = self.rng.below(8);
        match lot {
            0 | 1 => {}
            2..5 => self.repeat_a_call(step.call.sender)?,
            _ => {
                for _ in 0..self.rng.scale(3) {
                    let helper = self.choose_step();
                    self.execute(helper, Look::Values)?;
                }
            }
        }
        let last_sender = self.runner.lead().last().map(|step| step.call.sender);
        let current = self.runner.step_mut();
        current.clone_from(step);
        if lot < 2 || self.rng.one_in(4) {
            self.inputs.mutate_fields(current, &mut self.rng);
        } else if let Some(sender) = last_sender.filter(|_| self.rng.one_in(4)) {
            current.call.sender = sender;
        }
        self.execute(function, Look::Glance).map(drop)
    }

    /// Makes one call several times over, for as long as it changes something. Often `sender` makes it.
    fn repeat_a_call(&mut self, sender: Address) -> Run<()> {
        let helper = self.choose_step();
        if self.rng.one_in(2) {
            self.runner.step_mut().call.sender = sender;
        }
        let limit = self.work + MAX_WORK / 16;
        for _ in 0..self.rng.scale(5) {
            let length = self.runner.lead().len();
            let has_changed =
                self.execute(helper, Look::Glance)?.changed && self.runner.lead().len() > length;
            if !has_changed || self.work > limit {
                break;
            }
            self.runner.repeat_last();
        }
        Ok(())
    }

    /// Gives the solvers the guard's latest witness, with more effort each time.
    fn solve_again(&mut self, wanted: Edge, witness: &Case, climbs: u32) -> Run<()> {
        self.go_before(witness);
        let before = self.runner.plant(&witness.from.revealed);
        self.replay(&witness.step)?;
        let test = self.feedback.test(wanted);
        let misses = self.feedback.log.iter().filter(|logged| logged.turn.edge == wanted ^ 1);
        let Some(closest) = misses.min_by_key(|logged| logged.operands.gap(test)) else { return Ok(()) };
        let (step, wanted) = (witness.step.clone(), closest.turn.flipped());
        let effort = if climbs.is_power_of_two() { climbs.min(8) } else { 1 };
        let worth =
            if climbs <= EAGER_CLIMBS { self.worth_of_edge(wanted, Worth::Retry) } else { Worth::Retry };
        self.pursue(Goal { effort, ..Goal::new(before, step, wanted, worth) })
    }

    /// The solver has shown that one path to the guard excludes `wanted`, whatever the state. The site may
    /// lie in shared code that another path can flip, so the guard keeps a small share of the climbs.
    pub(super) fn note_impossible(&mut self, wanted: Edge) {
        if let Some(guard) = self.feedback.guards.get_mut(&wanted) {
            guard.is_refuted = true;
            self.map.block(wanted);
        }
    }
}

//! Working on one guard by chance: other arguments, and other calls before it. Whatever narrows its gap
//! becomes the next start, so a counter is driven to its limit although no branch shows the progress.

use alloy_primitives::U256;
use gannet_evm::Edge;
use gannet_judge::Step;

use super::goal::{Goal, Worth};
use crate::execute::Look;
use crate::input::{Cast, Field, FunctionId, Kind, Part, read};
use crate::tree::Case;
use crate::worker::{Run, Worker};

/// Trials in a row that come no closer, after which a climb ends.
const TRIALS: usize = 24;
/// The work after which a climb ends although it still makes progress.
const MAX_WORK: u64 = 8000;
/// After so many climbs without a new record, a guard starts afresh, as its witness may be at a dead end.
const RESTART_PERIOD: u32 = 4;
/// The most calls in one stride.
const STRIDE_BITS: usize = 5;
/// How many hits after a climb are still measured, so that a walk may supply a better witness.
const AFTERGLOW: u32 = 16;
/// For so many climbs, a guard on the way to a target goes to the front of the solvers' queues.
const EAGER_CLIMBS: u32 = 16;

/// A call to make over and over.
struct Stride {
    step: Step,
    /// An argument that grows by one each time, as an id or an ordered key has to.
    counter: Option<Field>,
}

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
        let mut abandoned = None;
        if guard.idle_climbs >= RESTART_PERIOD || is_memory_short {
            abandoned = guard.witness.clone().filter(|_| !is_memory_short);
            (guard.gap, guard.idle_climbs) = (U256::MAX, 0);
            let from = if is_memory_short { None } else { self.corpus.any(&mut self.rng) };
            if let Some(witness) = &mut guard.witness {
                let from = from
                    .filter(|_| self.rng.one_in(2))
                    .map_or(self.funded.clone(), |seed| seed.after.clone());
                (witness.from, witness.lead) = (from, Vec::new());
            }
        }
        let limit = self.work + MAX_WORK;
        self.feedback.watch(&mut self.runner.evm, wanted, u32::MAX);
        let (mut stride, mut advances) = (None, 0);
        while self.work < limit && self.come_closer(wanted, &mut stride)? {
            advances += 1;
        }

        let Some(guard) = self.feedback.guards.get_mut(&wanted) else { return Ok(()) };
        // The guard may not run at all from the fresh start.
        if guard.gap == U256::MAX && abandoned.is_some() {
            guard.witness = abandoned;
        }
        let has_record = guard.record < record;
        guard.idle_climbs = if has_record { 0 } else { guard.idle_climbs + u32::from(advances < 4) };
        // Chance alone halves a wide gap now and then. Real progress is over a narrow one.
        self.discoveries += u64::from(has_record && guard.record.bit_len() <= 16);
        let witness = guard.witness.as_ref().filter(|_| climbs.is_power_of_two() || climbs % 8 == 0).cloned();
        self.feedback.watch(&mut self.runner.evm, wanted, AFTERGLOW);
        witness.map_or(Ok(()), |witness| self.solve_again(wanted, &witness, climbs))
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

    /// Makes trials from the guard's witness, beginning with the `stride` that helped last. Returns whether
    /// one came closer.
    fn come_closer(&mut self, wanted: Edge, stride: &mut Option<Stride>) -> Run<bool> {
        let Some(guard) = self.feedback.guards.get_mut(&wanted) else { return Ok(false) };
        let Some(mut witness) = guard.witness.take() else { return Ok(false) };
        let (gap, property) = (guard.gap, guard.property);
        self.go_before(&witness);
        witness.from = self.runner.plant(&witness.from.revealed);
        witness.lead = Vec::new();
        let (step, previous) = (witness.step.clone(), witness.from.steps.last().cloned());
        self.feedback.guards.entry(wanted).and_modify(|guard| guard.witness = Some(witness));

        let function = self.inputs.catalog.function_of(&step.call);
        self.inputs.cast = Cast::any(&mut self.rng);
        self.offer_everything();
        if !self.rng.one_in(4) {
            self.offer_only(|worker, functions| worker.map.flow.writers(function, property, functions));
        }
        let (start, limit) = (self.runner.spot(), self.work + MAX_WORK / 4);
        for _ in 0..TRIALS {
            // The guard's own arguments may be the keys of what it reads.
            let arguments = (4..step.call.data.len()).step_by(32).take(4);
            arguments
                .for_each(|offset| self.inputs.values.revealed.push_notable(read(&step.call.data, offset)));
            self.trial(function, &step, previous.as_ref(), stride)?;
            match self.feedback.guards.get(&wanted) {
                Some(guard) if guard.gap == gap => self.runner.rewind(&start),
                guard => return Ok(guard.is_some()),
            }
            *stride = None;
            if self.work > limit {
                break;
            }
        }
        Ok(false)
    }

    /// Runs `step`, changed or after other calls. `previous` is the step that came before it so far.
    fn trial(
        &mut self,
        function: FunctionId,
        step: &Step,
        previous: Option<&Step>,
        stride: &mut Option<Stride>,
    ) -> Run<()> {
        let has_momentum = stride.is_some();
        let lot = self.rng.below(8);
        if let Some(stride) = stride {
            self.repeat(stride, 1 << STRIDE_BITS)?;
        } else if lot < 4 {
            let stride = stride.insert(self.choose_stride(step, previous));
            let count = self.rng.scale(STRIDE_BITS);
            self.repeat(stride, count)?;
        } else if lot < 6 {
            self.some_calls()?;
        }
        let last_sender = self.runner.lead().last().map(|step| step.call.sender);
        let current = self.runner.step_mut();
        current.clone_from(step);
        match (has_momentum, last_sender) {
            (false, _) if lot >= 6 || self.rng.one_in(4) => self.inputs.mutate_fields(current, &mut self.rng),
            (false, Some(sender)) if self.rng.one_in(4) => current.call.sender = sender,
            _ => {}
        }
        self.execute(function, Look::Glance).map(drop)
    }

    fn choose_stride(&mut self, guarded: &Step, previous: Option<&Step>) -> Stride {
        self.choose_step();
        let mut step = previous.filter(|_| self.rng.one_in(4)).unwrap_or(self.runner.step()).clone();
        if self.rng.one_in(2) {
            step.call.sender = guarded.call.sender;
        }
        let mut fields = Vec::new();
        if self.rng.one_in(3) {
            self.inputs.list_fields(&step, &mut fields);
            fields.retain(|field| {
                matches!((field.part, field.word.kind), (Part::Argument { .. }, Kind::Uint(_) | Kind::Int(_)))
            });
        }
        Stride { counter: self.rng.pick(&fields).copied(), step }
    }

    /// Makes the stride's call `count` times, or for as long as it changes something.
    fn repeat(&mut self, stride: &mut Stride, count: usize) -> Run<()> {
        let (function, limit) =
            (self.inputs.catalog.function_of(&stride.step.call), self.work + MAX_WORK / 16);
        for _ in 0..count {
            if let Some(field) = stride.counter {
                let next = self.inputs.get(&mut stride.step, field).wrapping_add(U256::ONE);
                self.inputs.set(&mut stride.step, field, next, &mut self.rng);
            }
            self.runner.step_mut().clone_from(&stride.step);
            if !self.execute(function, Look::Glance)?.changed || self.work > limit {
                break;
            }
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
        let effort = if climbs.is_power_of_two() { climbs.div_ceil(4).min(8) } else { 1 };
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

//! Asking the symbolic tracer and the SAT solver about a guard that has resisted.

use alloy_primitives::U256;
use gannet_evm::Machine;
use gannet_judge::ACTORS;
use gannet_symbolic::{Budget, Change, Flip, Input, Recorder, Trace};

use super::goal::{Goal, Worth};
use super::window::Window;
use crate::corpus::Seed;
use crate::input::{Field, Kind, Part, low_bits};
use crate::worker::{Run, Worker};

/// A simple transaction takes about a third of the solver's unit of work.
const WORK_PER_UNIT: u64 = 3;
/// The work that one edge may take at first, and the search's work that earns it one more unit.
const FIRST_ALLOWANCE: u64 = 300_000;
const ALLOWANCE_RATIO: u64 = 64;
/// The most work that a query with the default budget takes to give up.
const FAILURE_WORK: u64 = 90_000;
const MAX_LENGTH: u32 = 2048;
/// How many variables an array index is aimed at.
const AIMED_SLOTS: u64 = 8;

/// What the solver has spent in vain on one edge.
#[derive(Default)]
pub(super) struct Spent {
    work: u64,
    /// How often it gave up. Each time doubles its next budget.
    surrenders: u32,
}

/// A traced window, and what each step's inputs stand for.
struct Traced {
    trace: Trace,
    inputs: Vec<Vec<(Input, Field)>>,
}

impl Worker<'_> {
    pub(crate) fn prove_next(&mut self) -> Run<()> {
        if let Some(seed) = self.goals.array_writers.pop() {
            return self.aim_array_write(&seed);
        }
        match self.goals.to_prove.pop() {
            Some(goal) => self.prove(goal),
            None => Ok(()),
        }
    }

    fn prove(&mut self, goal: Goal) -> Run<()> {
        if self.is_met(&goal) {
            return Ok(());
        }
        if self.affordable_factor(&goal).is_none() {
            self.goals.to_predict.push(goal.made_thorough());
            return Ok(());
        }
        let window = self.open_step(&goal.before, &goal.step);
        let answer = self.ask(&goal, window)?;
        if let Flip::Impossible { in_any_state: true, .. } = answer {
            self.goals.refute(goal.fingerprints[0]);
            self.note_impossible(goal.wanted.edge);
            return Ok(());
        }
        // Where the step's own inputs are too much for the solver, more of them are no easier.
        let mut is_refuted = matches!(answer, Flip::Impossible { .. });
        for open in
            [Self::open_history, Self::open_with_writer].into_iter().filter(|_| answer != Flip::Unknown)
        {
            is_refuted &= self.affordable_factor(&goal).is_some();
            if !self.is_met(&goal)
                && self.affordable_factor(&goal).is_some()
                && let Some(window) = open(self, &goal)
            {
                is_refuted &= matches!(self.ask(&goal, window)?, Flip::Impossible { .. });
            }
        }
        if is_refuted {
            self.goals.refute(goal.fingerprints[1]);
        } else {
            self.goals.to_predict.push(goal.made_thorough());
        }
        Ok(())
    }

    /// The factor on the solver's budget that the goal's edge can pay for. Half of its allowance is kept
    /// for larger budgets, so that a stream of small failures does not crowd them out.
    fn affordable_factor(&self, goal: &Goal) -> Option<u32> {
        let allowance =
            (FIRST_ALLOWANCE + self.work / ALLOWANCE_RATIO) / if goal.worth <= Worth::Retry { 1 } else { 8 };
        let Some(spent) = self.goals.spent.get(&goal.wanted.edge) else { return Some(1) };
        let factor: u32 = 1 << spent.surrenders.min(3);
        let cost = FAILURE_WORK * u64::from(factor * factor.isqrt());
        if spent.work + cost <= allowance { Some(factor) } else { (spent.work <= allowance / 2).then_some(1) }
    }

    /// Solves for the goal over the window's inputs, and runs the solution if there is one.
    fn ask(&mut self, goal: &Goal, window: Window) -> Run<Flip> {
        let wanted = goal.wanted;
        let mut traced = self.record(&window, wanted.property, goal.may_change_sender());
        let tx = window.steps.len() - usize::from(wanted.property.is_none());
        let mut guards = traced.trace.guards().iter();
        let index =
            guards.position(|guard| (guard.tx, guard.edge ^ 1, guard.nth) == (tx, wanted.edge, wanted.nth));
        let budget = Budget::default().times(self.affordable_factor(goal).unwrap_or(1));
        let spent = self.goals.spent.entry(wanted.edge).or_default();
        let answer = index.map_or(Flip::Independent, |index| traced.trace.flip(index, budget));
        let work = traced.trace.work() * WORK_PER_UNIT;
        self.work += work;
        if !matches!(answer, Flip::Solved(_)) {
            spent.work += work;
            spent.surrenders += u32::from(answer == Flip::Unknown);
        }
        self.try_answer(&answer, &traced, window)?;
        Ok(answer)
    }

    /// An array whose length has wrapped spans all of storage, so an index can name any variable.
    fn aim_array_write(&mut self, seed: &Seed) -> Run<()> {
        let window = self.open_step(&seed.before, &seed.step);
        let mut traced = self.record(&window, None, false);
        for slot in 0..AIMED_SLOTS {
            let answer = traced.trace.aim_write(seed.step.call.target, U256::from(slot), Budget::default());
            self.try_answer(&answer, &traced, window.clone())?;
        }
        self.work += traced.trace.work() * WORK_PER_UNIT;
        Ok(())
    }

    fn record(&mut self, window: &Window, property: Option<usize>, may_change_sender: bool) -> Traced {
        let world = self.campaign.world;
        let recorder = self.recorder.get_or_insert_with(|| Recorder::new(world.engine.clone()));
        let mut block = self.runner.watcher.position().block;
        let (mut inputs, mut fields) = (Vec::new(), Vec::new());
        for (index, step) in window.steps.iter().enumerate() {
            self.inputs.list_fields(step, &mut fields);
            fields.retain(|field| {
                window.open.contains(&index)
                    && (may_change_sender || !matches!(field.part, Part::Sender { .. }))
            });
            let declared: Vec<_> =
                fields.iter().filter_map(|&field| Some((declare(field, step)?, field))).collect();
            recorder.begin(&declared.iter().map(|(input, _)| input.clone()).collect::<Vec<_>>());
            world.play(&mut self.runner.evm, &mut block, step, Some(&mut *recorder));
            inputs.push(declared);
        }
        if let Some(index) = property {
            recorder.begin(&[]);
            self.runner.evm.simulate(&world.property_transaction(index), Some(&mut *recorder));
        }
        // The watcher knows nothing of these runs, so the EVM has to be put back where it left it.
        self.runner.evm.set_block(&self.runner.watcher.position().block);
        self.runner.rewind(&window.start);
        Traced { trace: recorder.finish(), inputs }
    }

    fn try_answer(&mut self, answer: &Flip, traced: &Traced, mut window: Window) -> Run<()> {
        let (Flip::Solved(changes) | Flip::Guess(changes)) = answer else { return Ok(()) };
        let field_of = |change: &Change| {
            let declared = traced.inputs.get(change.tx)?.iter().find(|(input, _)| *input == change.input)?;
            Some((change.tx, declared.1, change.value))
        };
        let mut changes: Vec<_> = changes.iter().filter_map(field_of).collect();
        // A new length moves and renumbers what follows it, so lengths go last, and from the back.
        changes.sort_by_key(|(_, field, _)| match field.word.kind {
            Kind::Length(nth) => Some(std::cmp::Reverse(nth)),
            _ => None,
        });
        for (index, field, value) in changes {
            self.inputs.set(&mut window.steps[index], field, value, &mut self.rng);
        }
        self.probe(&window, &mut Vec::new())
    }
}

/// A field as a variable of the tracer, which follows only those of the transaction itself.
fn declare(field: Field, step: &gannet_judge::Step) -> Option<Input> {
    let (offset, kind) = (field.word.offset, field.word.kind);
    let max = low_bits(kind.bits());
    Some(match (field.part, kind) {
        // Untyped data has no word that holds its length.
        (Part::Argument { call: 0, .. }, Kind::Length(_)) if offset == 0 => return None,
        (Part::Argument { call: 0, .. }, Kind::Length(_)) => Input::Length { offset, max: MAX_LENGTH },
        (Part::Argument { call: 0, .. }, Kind::Int(bits)) => Input::Signed { offset, bits },
        (Part::Argument { call: 0, .. }, Kind::Fixed(len) | Kind::Chunk(len)) => {
            Input::Bytes { offset, len: len.into() }
        }
        (Part::Argument { call: 0, .. }, _) => Input::Unsigned { offset, bits: kind.bits() as u16 },
        (Part::Value { call: 0 }, _) => Input::Value { max },
        (Part::Sender { call: 0 }, _) => Input::Sender { among: ACTORS.map(|actor| actor.address).into() },
        (Part::Seconds, _) => Input::Seconds { current: step.advance.seconds, max: max.to::<u64>() / 2 },
        (Part::Blocks, _) => Input::Blocks { current: step.advance.blocks, max: max.to::<u64>() / 2 },
        _ => return None,
    })
}

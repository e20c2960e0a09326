//! Flipping a guard by running its steps again with one input changed.
//!
//! When a change breaks an earlier guard, that one is flipped back with another input, so several guards
//! over shared inputs, and hashes of them, fall together.

use alloy_primitives::U256;
use gannet_evm::Test;
use gannet_judge::{Answer, Step};

use super::copy::copies;
use super::goal::{Goal, Window, Worth};
use super::predict::{Operands, Sample, predictions};
use crate::Technique;
use crate::feedback::{Logged, Turn};
use crate::input::{Field, Kind, Part, low_bits};
use crate::worker::{Run, Worker};

/// The runs that one attempt may take at the lowest effort.
const PROBES: u32 = 400;
/// How many earlier guards one change may break.
const REPAIRS: usize = 5;
/// How often a prediction is refined with the run that it led to.
const REFINEMENTS: usize = 4;

/// A field of one of the window's steps.
type Input = (usize, Field);

/// A turn within one of the window's steps.
type Outcome = (usize, Turn);

/// What a run showed of the guard.
enum Reading {
    Flipped,
    Held(Operands),
    /// The run did not get there.
    Missed,
}

/// A guard as it ran before any change.
struct Baseline {
    wanted: Outcome,
    test: Test,
    operands: Operands,
    /// The outcomes before it.
    path: Vec<Outcome>,
    /// How many levels of broken guards may be repaired.
    repairs: u8,
}

struct Solver<'s, 'w> {
    worker: &'s mut Worker<'w>,
    window: Window,
    /// The last run.
    log: Vec<(usize, Logged)>,
    /// Inputs that hold another guard in place.
    locked: Vec<Input>,
    probes_left: u32,
    may_change_sender: bool,
    /// Whether some change broke an earlier guard.
    has_missed: bool,
    /// Whether some change moved the operands.
    has_moved: bool,
}

impl Worker<'_> {
    pub(crate) fn predict_next(&mut self) -> Run<()> {
        let goal = match self.goals.to_predict.pop() {
            None => self.find_goal()?,
            waiting => waiting,
        };
        goal.map_or(Ok(()), |goal| self.pursue(goal))
    }

    /// Tries the cheap methods on a goal, and leaves it to the SAT solver if they fail.
    pub(super) fn pursue(&mut self, goal: Goal) -> Run<()> {
        if self.is_met(&goal) {
            return Ok(());
        }
        let mut may_yield = true;
        if self.uses(Technique::Copy) || self.uses(Technique::Predict) {
            let Some(is_sensitive) = self.predict(&goal)? else { return Ok(()) };
            may_yield = is_sensitive || goal.worth < Worth::NewContext;
        }
        if may_yield && goal.worth != Worth::DeadEnd && self.uses(Technique::Symbolic) {
            self.goals.to_prove.push(goal);
        }
        Ok(())
    }

    /// Returns `None` on success, and otherwise whether any input seemed to matter.
    fn predict(&mut self, goal: &Goal) -> Run<Option<bool>> {
        let mut window = self.open_step(&goal.before, &goal.step);
        self.probe(&window, &mut Vec::new())?;
        self.spell_out_answers(&mut window.steps[0]);
        let Some(mut is_sensitive) = self.attempt(goal, window)? else { return Ok(None) };
        for open in
            [Self::open_history, Self::open_with_writer].into_iter().filter(|_| goal.worth != Worth::DeadEnd)
        {
            let Some(window) = open(self, goal) else { continue };
            let Some(has_moved) = self.attempt(goal, window)? else { return Ok(None) };
            is_sensitive |= has_moved;
        }
        Ok(Some(is_sensitive))
    }

    /// Writes down the default answers to the callbacks of the step that just ran, so they can be changed.
    fn spell_out_answers(&self, step: &mut Step) {
        let given = step.answers.len();
        for callback in self.runner.watcher.callbacks().iter().filter(|callback| !callback.stipend).take(8) {
            if step.answers[..given].iter().all(|answer| answer.selector != callback.selector) {
                let data = if callback.selector.is_zero() { Vec::new() } else { U256::ONE.to_be_bytes_vec() };
                step.answers.push(Answer { selector: callback.selector, success: true, data });
            }
        }
    }

    fn attempt(&mut self, goal: &Goal, window: Window) -> Run<Option<bool>> {
        let mut solver = Solver {
            worker: self,
            window,
            log: Vec::new(),
            locked: Vec::new(),
            probes_left: 0,
            // The sender is part of a context.
            may_change_sender: goal.worth != Worth::NewContext,
            has_missed: false,
            has_moved: false,
        };
        let deepest = if goal.worth == Worth::DeadEnd { 0 } else { 1 + u8::from(goal.effort > 1) };
        for repairs in 0..=deepest {
            solver.probes_left = PROBES * goal.effort.min(8) / if repairs > 0 { 2 } else { 1 };
            solver.worker.probe(&solver.window, &mut solver.log)?;
            if solver.flip((solver.window.steps.len() - 1, goal.wanted), repairs)? {
                return Ok(None);
            }
            if !solver.has_missed {
                break;
            }
        }
        Ok(Some(solver.has_moved))
    }
}

impl Solver<'_, '_> {
    /// Changes the window until `wanted` happens. The log must be that of the window as it is, and on
    /// success it still is.
    fn flip(&mut self, wanted: Outcome, repairs: u8) -> Run<bool> {
        let operands = match self.read(wanted) {
            Reading::Flipped => return Ok(true),
            Reading::Missed => return Ok(false),
            Reading::Held(operands) => operands,
        };
        let outcomes = self.log.iter().map(|(step, logged)| (*step, logged.turn));
        let path = outcomes.take_while(|&outcome| outcome != (wanted.0, wanted.1.flipped())).collect();
        let baseline =
            Baseline { wanted, test: self.worker.feedback.test(wanted.1.edge), operands, path, repairs };
        let inputs = self.inputs(wanted.0);
        for &(input, current) in
            inputs.iter().filter(|_| self.worker.uses(Technique::Copy)).collect::<Vec<_>>()
        {
            for value in copies(baseline.test, operands, input.1.word.kind, current) {
                if let Reading::Flipped = self.trial(&baseline, input, value)? {
                    return Ok(true);
                }
            }
        }
        for (input, current) in inputs {
            let is_number = !matches!(input.1.part, Part::Sender { .. });
            let first = Sample { input: current, operands };
            if is_number && self.worker.uses(Technique::Predict) && self.predict(&baseline, input, first)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The inputs that may be changed for a guard in step `holder`, and their values.
    fn inputs(&mut self, holder: usize) -> Vec<(Input, U256)> {
        let (mut inputs, mut fields) = (Vec::new(), Vec::new());
        let last = self.window.steps.len() - 1;
        for &index in self.window.open.iter().filter(|&&index| index <= holder) {
            let step = &mut self.window.steps[index];
            self.worker.inputs.list_fields(step, &mut fields);
            // With more fields than runs, each attempt should get to other ones.
            if fields.len() > PROBES as usize / 8 {
                let turn = self.worker.rng.below(fields.len());
                fields.rotate_left(turn);
            }
            for &field in &fields {
                let is_fixed =
                    !self.may_change_sender && index == last && field.part == Part::Sender { call: 0 };
                if !is_fixed && !self.locked.contains(&(index, field)) {
                    inputs.push(((index, field), self.worker.inputs.get(step, field)));
                }
            }
        }
        inputs
    }

    fn read(&self, (step, wanted): Outcome) -> Reading {
        let mut path = self.log.iter().filter(|(index, _)| *index == step).map(|(_, logged)| logged);
        match path.find(|logged| logged.turn == wanted || logged.turn == wanted.flipped()) {
            Some(logged) if logged.turn == wanted => Reading::Flipped,
            Some(logged) => Reading::Held(logged.operands),
            None => Reading::Missed,
        }
    }

    /// The first guard that the last run broke, if that may be why the baseline's guard did not flip.
    fn broken(&self, baseline: &Baseline) -> Option<Outcome> {
        let mut pairs = baseline.path.iter().zip(&self.log);
        let (&broken, _) = pairs.find(|(before, (step, now))| **before != (*step, now.turn))?;
        match self.read(baseline.wanted) {
            Reading::Flipped => None,
            Reading::Held(_) => Some(broken).filter(|broken| broken.0 < baseline.wanted.0),
            Reading::Missed => Some(broken),
        }
    }

    /// Runs the window with one input changed. The change stays only if it flips the guard.
    fn trial(&mut self, baseline: &Baseline, input: Input, value: U256) -> Run<Reading> {
        if self.probes_left == 0 {
            return Ok(Reading::Missed);
        }
        let (saved, locked, work) = (self.window.steps.clone(), self.locked.len(), self.worker.work);
        self.worker.inputs.set(&mut self.window.steps[input.0], input.1, value, &mut self.worker.rng);
        self.locked.push(input);
        self.worker.probe(&self.window, &mut self.log)?;
        // A slow run counts as several.
        self.probes_left = self.probes_left.saturating_sub(1 + ((self.worker.work - work) / 256) as u32);
        for _ in 0..REPAIRS {
            let Some(broken) = self.broken(baseline) else { break };
            self.has_missed = true;
            if baseline.repairs == 0 || !self.flip(broken, baseline.repairs - 1)? {
                self.log.clear();
                break;
            }
        }
        let reading = self.read(baseline.wanted);
        if !matches!(reading, Reading::Flipped) {
            self.has_moved |= matches!(reading, Reading::Held(operands) if operands != baseline.operands);
            self.window.steps = saved;
            self.locked.truncate(locked);
        }
        Ok(reading)
    }

    /// Learns how one input moves the operands, and follows that to the other outcome.
    fn predict(&mut self, baseline: &Baseline, input: Input, first: Sample) -> Run<bool> {
        let kind = input.1.word.kind;
        let mut second = None;
        for value in self.disturbances(kind, first.input) {
            match self.trial(baseline, input, value)? {
                Reading::Flipped => return Ok(true),
                Reading::Held(operands) if operands.difference() != first.operands.difference() => {
                    second = Some(Sample { input: value, operands });
                    break;
                }
                _ => {}
            }
        }
        let Some(second) = second else { return Ok(false) };
        let gap = |sample: &Sample| sample.operands.gap(baseline.test);
        let mut pair = [first, second];
        for _ in 0..REFINEMENTS {
            let mut samples = pair.to_vec();
            for value in predictions(baseline.test, kind, pair[0], pair[1]) {
                match self.trial(baseline, input, value)? {
                    Reading::Flipped => return Ok(true),
                    Reading::Held(operands) => samples.push(Sample { input: value, operands }),
                    Reading::Missed => {}
                }
            }
            samples.sort_by_key(gap);
            if gap(&samples[0]) >= gap(&pair[0]).min(gap(&pair[1])) {
                break;
            }
            pair = [samples[0], samples[1]];
        }
        self.bisect(baseline, input, first, second)
    }

    /// Changes to try until the operands move: the smallest first, since it breaks the fewest guards.
    fn disturbances(&mut self, kind: Kind, current: U256) -> Vec<U256> {
        let unit = U256::ONE << kind.lowest_bit();
        let mut values = vec![current.wrapping_add(unit)];
        match kind {
            Kind::Bool => {}
            Kind::Length(_) => values.extend([current.saturating_sub(unit), current + U256::from(32)]),
            Kind::Address => {
                values.push(self.worker.inputs.cast.pick(&mut self.worker.rng).into_word().into())
            }
            _ => {
                values.extend((!current.is_zero()).then(|| current.wrapping_sub(unit)));
                values.push(
                    current ^ ((self.worker.rng.word() & low_bits(kind.bits() / 2)) << kind.lowest_bit()),
                );
                values.push(self.worker.rng.word());
            }
        }
        values.into_iter().map(|value| kind.fit(value)).filter(|&value| value != current).collect()
    }

    /// Moves the input in the direction that narrows the gap, by each power of two that does not overshoot.
    /// That solves any monotonic function, and stops at the bounds that earlier guards set.
    fn bisect(&mut self, baseline: &Baseline, input: Input, first: Sample, second: Sample) -> Run<bool> {
        let kind = input.1.word.kind;
        let gap = |sample: &Sample| sample.operands.gap(baseline.test);
        let is_below = |sample: &Sample| sample.operands.difference().bit(255);
        let is_second_up = match kind {
            Kind::Int(_) => !second.input.wrapping_sub(first.input).bit(255),
            _ => second.input > first.input,
        };
        let is_second_ahead = gap(&second) < gap(&first) || is_below(&second) != is_below(&first);
        let mut best = first;
        // Strides grow by a byte while they help, and then shrink by a bit.
        let (mut bit, mut is_growing, mut setbacks) = (kind.lowest_bit(), true, 0);
        while setbacks < 12 && self.probes_left > 0 {
            let stride = U256::ONE << bit;
            let value = if is_second_up == is_second_ahead {
                best.input.wrapping_add(stride)
            } else {
                best.input.wrapping_sub(stride)
            };
            let reading =
                if kind.fit(value) == value { self.trial(baseline, input, value)? } else { Reading::Missed };
            let helps = match reading {
                Reading::Flipped => return Ok(true),
                Reading::Missed => false,
                Reading::Held(operands) => {
                    let sample = Sample { input: value, operands };
                    let is_short = !matches!(baseline.test, Test::Equal | Test::Zero)
                        || is_below(&sample) == is_below(&first);
                    // A function that is not monotonic is not worth a run for every bit.
                    setbacks += u32::from(is_short && gap(&sample) > gap(&best));
                    let helps = is_short && gap(&sample) <= gap(&best);
                    best = if helps { sample } else { best };
                    helps
                }
            };
            is_growing &= helps && bit + 1 < kind.lowest_bit() + kind.bits();
            bit = match is_growing {
                true => (bit + 8).min(kind.lowest_bit() + kind.bits() - 1),
                false if bit == kind.lowest_bit() => break,
                false => bit - 1,
            };
        }
        Ok(false)
    }
}

//! Flipping a guard by running its steps again with one input changed.
//!
//! When a change breaks an earlier guard, that one is flipped back with another input, so several guards
//! over shared inputs, and hashes of them, fall together.

use alloy_primitives::U256;
use gannet_evm::Test;
use gannet_judge::{Answer, Callback, Step};

use super::copy::copies;
use super::goal::{Goal, Worth, fingerprints};
use super::predict::{Operands, Sample};
use super::window::Window;
use crate::Technique;
use crate::feedback::{Logged, Turn};
use crate::input::{Field, Part};
use crate::worker::{Run, Worker};

/// The runs that a quick attempt may take, and a thorough one at the lowest effort.
const QUICK_PROBES: u32 = 100;
const PROBES: u32 = 400;
const SCATTERS: u32 = 1000;
/// How many earlier guards one change may break.
const REPAIRS: usize = 5;

/// A field of one of the window's steps.
pub(super) type Input = (usize, Field);

/// A turn within one of the window's steps.
type Outcome = (usize, Turn);

/// What a run showed of the guard.
pub(super) enum Reading {
    Flipped,
    Held(Operands),
    /// The run did not get there.
    Missed,
}

/// A guard as it ran before any change.
pub(super) struct Baseline {
    wanted: Outcome,
    pub(super) test: Test,
    operands: Operands,
    /// The outcomes before it.
    path: Vec<Outcome>,
    /// How many levels of broken guards may be repaired.
    repairs: u8,
}

pub(super) struct Solver<'s, 'w> {
    pub(super) worker: &'s mut Worker<'w>,
    window: Window,
    /// The last run.
    log: Vec<(usize, Logged)>,
    /// Inputs that hold another guard in place.
    locked: Vec<Input>,
    pub(super) probes_left: u32,
    /// Runs that may go to blind tries.
    pub(super) scatters_left: u32,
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

    /// Tries the cheap methods on a goal. What resists a quick attempt goes to the SAT solver, and comes
    /// back for a thorough one if that fails too.
    pub(super) fn pursue(&mut self, mut goal: Goal) -> Run<()> {
        if self.is_met(&goal) {
            return Ok(());
        }
        let mut window = self.open_step(&goal.before, &goal.step);
        self.probe(&window, &mut Vec::new())?;
        goal.fingerprints = fingerprints(&self.feedback.log, goal.wanted);
        if goal.fingerprints.iter().any(|fingerprint| self.goals.refuted.contains(fingerprint)) {
            return Ok(());
        }
        self.spell_out_answers(&mut window.steps[0]);
        let Some(has_moved) = self.attempt(&goal, window)? else { return Ok(()) };
        if goal.is_thorough {
            for open in [Self::open_history, Self::open_with_writer] {
                let Some(window) = open(self, &goal) else { continue };
                if self.attempt(&goal, window)?.is_none() {
                    break;
                }
            }
        } else if goal.worth != Worth::DeadEnd {
            match self.uses(Technique::Symbolic) && (has_moved || goal.worth < Worth::NewContext) {
                true => self.goals.to_prove.push(goal),
                false => self.goals.to_predict.push(goal.made_thorough()),
            }
        }
        Ok(())
    }

    /// Writes down the answer to each callback of the step that just ran, so that it can be changed.
    fn spell_out_answers(&self, step: &mut Step) {
        let callbacks = self.runner.watcher.callbacks();
        for (index, &Callback { selector, stipend, .. }) in callbacks.iter().enumerate().take(8) {
            let turn = callbacks[..index].iter().filter(|earlier| earlier.selector == selector).count();
            let given: Vec<_> = step.answers.iter().filter(|answer| answer.selector == selector).collect();
            if !stipend && given.len() <= turn {
                let data = if selector.is_zero() { Vec::new() } else { U256::ONE.to_be_bytes_vec() };
                step.answers.push(
                    given.last().map_or(Answer { selector, success: true, data }, |&last| last.clone()),
                );
            }
        }
    }

    /// Returns `None` on success, and otherwise whether any input moved the guard's operands.
    fn attempt(&mut self, goal: &Goal, window: Window) -> Run<Option<bool>> {
        let mut solver = Solver {
            worker: self,
            window,
            log: Vec::new(),
            locked: Vec::new(),
            probes_left: 0,
            scatters_left: if goal.is_thorough && goal.effort > 1 { SCATTERS * goal.effort } else { 0 },
            may_change_sender: goal.may_change_sender(),
            has_missed: false,
            has_moved: false,
        };
        let (probes, deepest) = match goal.is_thorough {
            true => (PROBES * goal.effort.min(4), 1 + u8::from(goal.effort > 1)),
            false => (QUICK_PROBES, 0),
        };
        for repairs in 0..=deepest {
            solver.probes_left = probes;
            solver.worker.probe(&solver.window, &mut solver.log)?;
            if solver.flip((solver.window.steps.len() - 1, goal.wanted), repairs)? {
                return Ok(None);
            }
            if !solver.has_missed {
                break;
            }
        }
        Ok(Some(solver.has_moved || solver.has_missed))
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
            if is_number && self.worker.uses(Technique::Predict) && self.follow(&baseline, input, first)? {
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
    pub(super) fn trial(&mut self, baseline: &Baseline, input: Input, value: U256) -> Run<Reading> {
        // A delay that wraps below zero would be centuries, which close every later window.
        let is_delay = matches!(input.1.part, Part::Seconds | Part::Blocks);
        if self.probes_left == 0 || is_delay && value.bit_len() >= input.1.word.kind.bits() {
            return Ok(Reading::Missed);
        }
        let (saved, locked, work) = (self.window.steps.clone(), self.locked.len(), self.worker.work);
        self.worker.inputs.set(&mut self.window.steps[input.0], input.1, value, &mut self.worker.rng);
        self.locked.push(input);
        self.worker.probe(&self.window, &mut self.log)?;
        // A slow run counts as several.
        self.probes_left = self.probes_left.saturating_sub(1 + ((self.worker.work - work) / 64) as u32);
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
}

//! The steps that a solver may change in order to meet a goal.

use std::sync::Arc;

use gannet_judge::Step;

use super::goal::Goal;
use crate::Technique;
use crate::execute::Look;
use crate::feedback::Logged;
use crate::runner::Spot;
use crate::tree::Node;
use crate::worker::{Run, Worker};

/// How far back an earlier step may be for its inputs to be changed, and how many are.
const HISTORY: usize = 48;
const EARLIER_STEPS: usize = 6;

/// The steps that a solver runs again and again. The last one holds the guard.
#[derive(Clone)]
pub(super) struct Window {
    pub(super) start: Spot,
    pub(super) steps: Vec<Step>,
    /// The steps that may be changed, in the order in which to try them.
    pub(super) open: Vec<usize>,
}

impl Worker<'_> {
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
}

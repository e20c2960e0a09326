//! A worker's EVM, and the steps that it has run since it was last restored.

use std::sync::Arc;

use gannet_evm::Evm;
use gannet_judge::{Mark, Step, Watcher};

use crate::input::Recent;
use crate::tree::{Case, Node};

/// A point on the trail to go back to.
#[derive(Clone, Copy)]
pub(crate) struct Spot {
    mark: Mark,
    length: usize,
}

pub(crate) struct Runner<'w> {
    pub(crate) evm: Evm,
    pub(crate) watcher: Watcher<'w>,
    base: Arc<Node>,
    /// The first `length` lead from `base` to the present state. The next is the step being made or run,
    /// and the rest only keep their allocations.
    trail: Vec<Step>,
    length: usize,
}

impl<'w> Runner<'w> {
    pub(crate) fn new(watcher: Watcher<'w>, evm: Evm, root: Arc<Node>) -> Self {
        Self { evm, watcher, base: root, trail: vec![Step::default()], length: 0 }
    }

    pub(crate) fn start(&mut self, node: &Arc<Node>) {
        self.watcher.restore(&mut self.evm, &node.state);
        self.base = node.clone();
        self.length = 0;
    }

    pub(crate) fn spot(&self) -> Spot {
        Spot { mark: self.watcher.mark(&self.evm), length: self.length }
    }

    pub(crate) fn rewind(&mut self, spot: &Spot) {
        self.watcher.rollback(&mut self.evm, &spot.mark);
        self.length = spot.length;
    }

    /// The number of steps from the root to the present state.
    #[inline]
    pub(crate) fn depth(&self) -> usize {
        self.base.depth + self.length
    }

    /// The steps since the last restore.
    #[inline]
    pub(crate) fn lead(&self) -> &[Step] {
        &self.trail[..self.length]
    }

    #[inline]
    pub(crate) fn step(&self) -> &Step {
        &self.trail[self.length]
    }

    #[inline]
    pub(crate) fn step_mut(&mut self) -> &mut Step {
        &mut self.trail[self.length]
    }

    /// The three things that it takes to run the current step.
    #[inline]
    pub(crate) fn parts(&mut self) -> (&mut Watcher<'w>, &mut Evm, &Step) {
        (&mut self.watcher, &mut self.evm, &self.trail[self.length])
    }

    /// Adds the current step, which has run, to the trail.
    #[inline]
    pub(crate) fn keep(&mut self) {
        self.length += 1;
        if self.length == self.trail.len() {
            self.trail.push(Step::default());
        }
    }

    /// Runs a step with no feedback and no oracle.
    pub(crate) fn rerun(&mut self, step: &Step) {
        self.watcher.rerun(&mut self.evm, step);
        self.step_mut().clone_from(step);
        self.keep();
    }

    /// Makes the present state a node of the tree, and goes on from it.
    pub(crate) fn plant(&mut self, revealed: &Recent) -> Arc<Node> {
        if self.length > 0 {
            let state = self.watcher.save(&mut self.evm);
            self.base = self.base.child(self.lead(), state, revealed.clone());
            self.length = 0;
        }
        self.base.clone()
    }

    /// The current step and the way to it.
    pub(crate) fn case(&self) -> Case {
        Case { from: self.base.clone(), lead: self.lead().to_vec(), step: self.step().clone() }
    }

    /// Like [`case`](Self::case), reusing the allocations of an old one.
    pub(crate) fn copy_case_into(&self, case: &mut Case) {
        case.from.clone_from(&self.base);
        self.lead().clone_into(&mut case.lead);
        case.step.clone_from(self.step());
    }

    /// The steps from the root up to and including the current one.
    pub(crate) fn sequence(&self) -> Vec<Step> {
        self.base.sequence(&self.trail[..=self.length])
    }
}

//! Makes a sequence as short and plain as it can be while a test still passes.
//!
//! Passes run in the order of what matters most to a reader (fewer calls, fewer actors, round numbers) and
//! repeat while they make progress.

mod calls;
mod values;

use alloy_primitives::Address;

use crate::{ACTORS, Call, Step, World};

/// The steps in all candidates together. A step takes well under a microsecond.
const BUDGET: usize = 4_000_000;

/// Rounds that remove no step. Numbers that depend on each other can go on lowering each other for long.
const SPARE_ROUNDS: usize = 4;

/// What makes one sequence plainer than another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Taste {
    /// Users send what anyone could, and numbers are small.
    Plain,
    /// Attackers send all that they can, and amounts are whole ether.
    Attack,
}

struct Shrinker<'a> {
    world: &'a World,
    steps: Vec<Step>,
    candidate: Vec<Step>,
    test: &'a mut dyn FnMut(&[Step]) -> bool,
    taste: Taste,
    /// The actors, the most preferred first.
    actors: Vec<Address>,
    budget: usize,
    accepted: usize,
}

/// Shrinks `steps`, which pass `test`.
pub(crate) fn shrink(
    world: &World,
    steps: Vec<Step>,
    taste: Taste,
    test: &mut dyn FnMut(&[Step]) -> bool,
) -> Vec<Step> {
    let mut actors = ACTORS.to_vec();
    if taste == Taste::Plain {
        actors.sort_by_key(|actor| actor.role != crate::Role::User);
    }
    let actors = actors.iter().map(|actor| actor.address).collect();
    let mut shrinker =
        Shrinker { world, steps, candidate: Vec::new(), test, taste, actors, budget: BUDGET, accepted: 0 };
    let mut spare_rounds = SPARE_ROUNDS;
    loop {
        let (before, length) = (shrinker.accepted, shrinker.steps.len());
        shrinker.remove_steps();
        shrinker.fold_steps();
        shrinker.prune_trees();
        shrinker.merge_actors();
        shrinker.round_amounts();
        shrinker.remove_runs();
        shrinker.lower_advances();
        shrinker.simplify_calls();
        spare_rounds -= usize::from(shrinker.steps.len() >= length);
        if shrinker.accepted == before || spare_rounds == 0 {
            return shrinker.steps;
        }
    }
}

/// The `nth` call of a step, counting in the order in which they start.
#[derive(Clone, Copy)]
struct CallAt {
    step: usize,
    nth: usize,
}

impl CallAt {
    fn edit(self, steps: &mut [Step], edit: impl FnOnce(&mut Call)) {
        let (mut seen, mut edit) = (0, Some(edit));
        steps[self.step].call.visit_mut(&mut |call| {
            if let Some(edit) = edit.take_if(|_| seen == self.nth) {
                edit(call);
            }
            seen += 1;
        });
    }
}

impl Shrinker<'_> {
    /// Keeps the edit if the test still passes.
    fn attempt(&mut self, edit: impl FnOnce(&mut Vec<Step>)) -> bool {
        let Some(budget) = self.budget.checked_sub(self.steps.len() + 1) else { return false };
        self.budget = budget;
        self.candidate.clone_from(&self.steps);
        edit(&mut self.candidate);
        let passes = self.candidate != self.steps && (self.test)(&self.candidate);
        if passes {
            std::mem::swap(&mut self.steps, &mut self.candidate);
            self.accepted += 1;
        }
        passes
    }

    fn attempt_at(&mut self, at: CallAt, edit: impl FnOnce(&mut Call)) -> bool {
        self.attempt(|steps| at.edit(steps, edit))
    }

    /// A copy of the call, if there is one.
    fn call(&self, at: CallAt) -> Option<Call> {
        let mut calls = Vec::new();
        self.steps.get(at.step)?.call.visit(&mut |call| calls.push(call));
        calls.get(at.nth).map(|call| (*call).clone())
    }

    /// Visits every call, last step first, also while `visit` removes some or adds steps after its own.
    fn for_each_call(&mut self, mut visit: impl FnMut(&mut Self, CallAt, Call)) {
        for step in (0..self.steps.len()).rev() {
            let mut at = CallAt { step, nth: 0 };
            while let Some(call) = self.call(at) {
                visit(self, at, call);
                at.nth += 1;
            }
        }
    }

    /// The actors that are preferred to `address`.
    fn better_actors(&self, address: Address) -> Vec<Address> {
        self.actors.iter().copied().take_while(|actor| *actor != address).collect()
    }
}

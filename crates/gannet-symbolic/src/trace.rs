//! Questions to a finished trace.

use alloy_primitives::{Address, U256};
use gannet_evm::Edge;
use gannet_solve::{Answer, Budget, Op, Term};

use crate::Change;
use crate::path::{Constraint, Path, Point};
use crate::shadow::Taint;

/// Of many occurrences, this many of the first and as many of the last are tried.
const OCCURRENCES_PER_END: usize = 2;
/// Instructions traced, and terms built, in one unit of work.
const STEPS_PER_WORK: u64 = 32;
const TERMS_PER_WORK: u64 = 4;

/// One execution of a site whose operands depend on an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    /// Which of the traced transactions, counting from 0.
    pub tx: usize,
    /// The outcome that it had.
    pub edge: Edge,
    /// How often that transaction had executed the site before.
    pub nth: u32,
}

/// The outcome of an attempt to flip a guard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flip {
    /// These changes keep the earlier guards and flip this one.
    Solved(Vec<Change>),
    /// These changes flip it only if something else that they alter does no harm. They are worth a run.
    Guess(Vec<Change>),
    /// No values of the inputs flip it and keep the earlier guards. This is about one execution of the
    /// site: on another path, as from another caller of a shared function, it may get other operands.
    Impossible {
        /// The guard's condition is false by itself, so the earlier guards are not to blame.
        on_any_path: bool,
        /// Neither storage, the block nor an undeclared part of the call has a part in the proof.
        in_any_state: bool,
    },
    /// The budget ran out, or the guard depends on an input in a way that is not modelled.
    Unknown,
    /// The guard did not run, or no input reaches its operands.
    Independent,
}

/// The guards that some transactions passed, as conditions on their inputs.
pub struct Trace {
    path: Path,
}

impl Trace {
    pub(crate) fn new(path: Path) -> Self {
        Self { path }
    }

    /// The guards in the order in which they ran.
    pub fn guards(&self) -> &[Guard] {
        &self.path.guards
    }

    /// Looks for inputs that keep the path up to `guards()[index]` and give that guard its other outcome.
    pub fn flip(&mut self, index: usize, budget: Budget) -> Flip {
        self.satisfy(self.path.goals[index], budget)
    }

    /// Looks for inputs that take `edge`, by flipping a few of the guards that took `edge ^ 1`.
    pub fn reach(&mut self, edge: Edge, budget: Budget) -> Flip {
        let guards = self.path.guards.iter().zip(&self.path.goals);
        let goals = guards.filter(|(guard, _)| guard.edge == edge ^ 1).map(|(_, &goal)| goal).collect();
        match self.satisfy_any(goals, budget) {
            Flip::Impossible { .. } | Flip::Independent if self.path.unmodelled.contains(&(edge ^ 1)) => {
                Flip::Unknown
            }
            flip => flip,
        }
    }

    /// Looks for inputs that make a write to a computed slot of `address` land on `slot`.
    pub fn aim_write(&mut self, address: Address, slot: U256, budget: Budget) -> Flip {
        let Path { computed_writes, terms, .. } = &mut self.path;
        let mut goals = Vec::new();
        for &(account, write) in computed_writes.iter() {
            // No search finds the preimage of a slot.
            if account == address && (!terms.is_hash(write.term) || slot.bit_len() > 64) {
                goals.push(Point { term: terms.with(Op::Equal, write.term, slot), ..write });
            }
        }
        self.satisfy_any(goals, budget)
    }

    /// The work of recording and of all queries so far. A unit takes roughly a microsecond.
    pub fn work(&self) -> u64 {
        let Path { steps, terms, .. } = &self.path;
        steps / STEPS_PER_WORK + terms.count() as u64 / TERMS_PER_WORK + terms.work()
    }

    fn satisfy_any(&mut self, mut goals: Vec<Point>, budget: Budget) -> Flip {
        let mut outcome = Flip::Independent;
        if goals.len() > 2 * OCCURRENCES_PER_END {
            goals.drain(OCCURRENCES_PER_END..goals.len() - OCCURRENCES_PER_END);
            outcome = Flip::Unknown;
        }
        for goal in goals.into_iter().rev() {
            outcome = match (outcome, self.satisfy(goal, budget)) {
                (_, solved @ Flip::Solved(_)) => return solved,
                (Flip::Independent, flip) | (flip @ Flip::Guess(_), _) | (_, flip @ Flip::Guess(_)) => flip,
                (
                    Flip::Impossible { on_any_path, in_any_state },
                    Flip::Impossible { on_any_path: other_path, in_any_state: other_state },
                ) => Flip::Impossible {
                    on_any_path: on_any_path && other_path,
                    in_any_state: in_any_state && other_state,
                },
                _ => Flip::Unknown,
            };
        }
        outcome
    }

    /// Solves under all earlier constraints, and then under fewer and fewer of those that may mislead.
    fn satisfy(&mut self, goal: Point, budget: Budget) -> Flip {
        let is_exact = !goal.taint.has_any(Taint::INEXACT);
        if self.path.terms.is_plainly_false(goal.term) {
            let in_any_state = !goal.taint.has_any(Taint::STATE);
            return if is_exact {
                Flip::Impossible { on_any_path: true, in_any_state }
            } else {
                Flip::Unknown
            };
        }
        let mut constraints = self.path.constraints[..goal.constraints].to_vec();
        // A loop over an array ties its length to the traced one.
        let lengths = if goal.taint.has_any(Taint::LENGTH) { Taint::LENGTH } else { Taint::default() };
        let mut doubts = [Taint::PIN, Taint::INEXACT, lengths].into_iter();
        let mut keeps_path = goal.is_complete;
        loop {
            let terms = self.slice(&mut constraints, goal.term);
            match self.path.terms.solve(&terms, budget) {
                Answer::Model(model) if keeps_path => return Flip::Solved(self.path.changes(&model)),
                Answer::Model(model) => return Flip::Guess(self.path.changes(&model)),
                Answer::Unknown => return Flip::Unknown,
                Answer::Unsatisfiable => {}
            }
            let taint =
                constraints.iter().fold(Taint::default(), |taint, constraint| taint | constraint.taint);
            match doubts.find(|&doubt| taint.has_any(doubt)) {
                Some(doubt) => constraints.retain(|constraint| !constraint.taint.has_any(doubt)),
                None if is_exact => {
                    let in_any_state = !(taint | goal.taint).has_any(Taint::STATE);
                    return Flip::Impossible { on_any_path: constraints.is_empty(), in_any_state };
                }
                None => return Flip::Unknown,
            }
            keeps_path = false;
        }
    }

    /// Keeps the constraints that bear on `goal`, and returns their terms and the goal.
    fn slice(&self, constraints: &mut Vec<Constraint>, goal: Term) -> Vec<Term> {
        let with_goal = |constraints: &[Constraint]| -> Vec<Term> {
            constraints.iter().map(|constraint| constraint.term).chain([goal]).collect()
        };
        let kept = self.path.terms.slice(&with_goal(constraints));
        *constraints = kept.into_iter().filter_map(|position| constraints.get(position).copied()).collect();
        with_goal(constraints)
    }
}

//! A query from start to end: slicing, the order of the methods, and their budgets.

use alloy_primitives::U256;

use crate::lift::Lifter;
use crate::problem::{Assignment, Problem};
use crate::sat::{self, Scope, Verdict};
use crate::walk::Walk;
use crate::{Term, Terms, bounds};

/// Evaluations in one unit of work.
const EVALUATIONS_PER_WORK: u64 = 64;

/// What one query may spend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// Operators evaluated by the word-level methods.
    pub evaluations: u32,
    /// The size of a circuit.
    pub clauses: u32,
    /// Conflicts in one attempt by the SAT solver.
    pub conflicts: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self { evaluations: 200_000, clauses: 40_000, conflicts: 600 }
    }
}

impl Budget {
    /// `factor` times as much, for a query that has resisted.
    pub fn times(self, factor: u32) -> Self {
        Self {
            evaluations: self.evaluations.saturating_mul(factor),
            // A larger circuit also makes each conflict dearer.
            clauses: self.clauses.saturating_mul(factor.isqrt()),
            conflicts: self.conflicts.saturating_mul(factor),
        }
    }
}

/// The outcome of a query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// New values for some variables. With the others at their current values, every constraint holds.
    Model(Vec<(Term, U256)>),
    /// No values satisfy the constraints.
    Unsatisfiable,
    /// The budget ran out.
    Unknown,
}

impl Terms {
    /// The positions of the constraints that share variables, directly or not, with one that is zero now.
    pub fn slice(&self, constraints: &[Term]) -> Vec<usize> {
        let mut is_kept: Vec<bool> = constraints.iter().map(|&term| self.value(term).is_zero()).collect();
        let mut variables = 0;
        loop {
            let before = variables;
            for (is_kept, &term) in is_kept.iter_mut().zip(constraints).rev() {
                let own = self.node(term).variables;
                *is_kept |= own & variables != 0;
                variables |= if *is_kept { own } else { 0 };
            }
            if variables == before {
                return (0..constraints.len()).filter(|&position| is_kept[position]).collect();
            }
        }
    }

    /// Looks for values of the variables under which no constraint is zero.
    pub fn solve(&mut self, constraints: &[Term], budget: Budget) -> Answer {
        let mut problem = self.problem(constraints);
        let (is_possible, rounds) = bounds::narrow(&mut problem);
        self.work += 1 + constraints.len() as u64 / 64 + (1 + rounds) * problem.parts.len() as u64 / 8;
        if !is_possible {
            return Answer::Unsatisfiable;
        }
        let mut query = Query { state: Assignment::new(&problem), budget, work: 0 };
        let answer = match query.run() {
            Verdict::Solved => Answer::Model(query.nearest_model()),
            Verdict::Refuted => Answer::Unsatisfiable,
            Verdict::Open => Answer::Unknown,
        };
        self.work += query.work + query.state.evaluations / EVALUATIONS_PER_WORK;
        answer
    }

    /// Whether intervals alone show that `condition` is always zero. This is cheap, and may miss.
    pub fn is_plainly_false(&mut self, condition: Term) -> bool {
        !bounds::narrow(&mut self.problem(&[condition])).0
    }

    pub(crate) fn problem(&mut self, constraints: &[Term]) -> Problem {
        let conditions: Vec<Term> = self
            .slice(constraints)
            .into_iter()
            .map(|position| self.is_nonzero(constraints[position]))
            .collect();
        Problem::new(self, &conditions)
    }
}

struct Query<'a> {
    state: Assignment<'a>,
    budget: Budget,
    work: u64,
}

impl Query<'_> {
    fn run(&mut self) -> Verdict {
        let problem = self.state.problem;
        let evaluations = u64::from(self.budget.evaluations);
        let mut walk = Walk::new(problem, evaluations);
        self.state.reset();
        if walk.run(&mut self.state, evaluations / 8) || self.lift(&mut walk) {
            return Verdict::Solved;
        }
        if !sat::has_hard_part(problem) {
            return self.attempts(&mut walk, &[(Scope::Everything, 1)], evaluations / 2);
        }
        match self.attempts(&mut walk, &[(Scope::Easy, 2)], evaluations / 2) {
            Verdict::Open => {
                let scopes = [
                    (Scope::Narrow(8), 4),
                    (Scope::Narrow(18), 1),
                    (Scope::Pinned(1), 2),
                    (Scope::Everything, 1),
                ];
                self.attempts(&mut walk, &scopes, evaluations / 32)
            }
            verdict => verdict,
        }
    }

    fn lift(&mut self, walk: &mut Walk<'_>) -> bool {
        let Some(mut lifter) = Lifter::new(self.state.problem) else { return false };
        let evaluations = u64::from(self.budget.evaluations);
        [true, false].into_iter().any(|prefers_zero| {
            lifter.run(&mut self.state, prefers_zero, evaluations / 2)
                && walk.run(&mut self.state, evaluations / 64)
        })
    }

    /// Asks the SAT solver within each scope, with the given fraction of the conflicts. An attempt that
    /// stays open leaves a model of some constraints, from which the walk goes on.
    fn attempts(&mut self, walk: &mut Walk<'_>, scopes: &[(Scope, u32)], evaluations: u64) -> Verdict {
        for &(scope, divisor) in scopes {
            let budget = Budget { conflicts: self.budget.conflicts / divisor, ..self.budget };
            let (verdict, work) = sat::attempt(&mut self.state, scope, budget);
            self.work += work;
            if verdict != Verdict::Open {
                return verdict;
            }
            self.state.confine();
            if walk.run(&mut self.state, evaluations) {
                return Verdict::Solved;
            }
        }
        Verdict::Open
    }

    /// The solution in hand, less the changes that it does not need.
    fn nearest_model(&mut self) -> Vec<(Term, U256)> {
        let problem = self.state.problem;
        let mut model = Vec::new();
        for (variable, value) in self.state.save() {
            if value != problem.current[variable] {
                self.state.set([(variable, problem.current[variable])]);
                if !self.state.is_solution() {
                    self.state.set([(variable, value)]);
                    model.push((problem.parts[variable].term, value));
                }
            }
        }
        model
    }
}

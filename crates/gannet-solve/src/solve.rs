//! A query from start to end: slicing, the order of the methods, and their budgets.

use alloy_primitives::U256;

use crate::lift::Lifter;
use crate::problem::{Assignment, Problem, Verdict};
use crate::sat::{self, Scope};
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

/// One way to attack a query.
#[derive(Clone, Copy)]
enum Method {
    /// The walk, with this fraction of the evaluations.
    Walk(u64),
    Lift {
        prefers_zero: bool,
    },
    /// The SAT solver, with this fraction of the conflicts.
    Sat(Scope, u32),
}

/// A method that stays open leaves values that satisfy some constraints, and the walk goes on from those.
const FIRST_METHODS: &[Method] = &[
    Method::Walk(8),
    Method::Lift { prefers_zero: true },
    Method::Walk(64),
    Method::Lift { prefers_zero: false },
    Method::Walk(64),
];
const EASY_METHODS: &[Method] = &[Method::Sat(Scope::Everything, 1), Method::Walk(2)];
const HARD_METHODS: &[Method] = &[
    Method::Sat(Scope::Easy, 2),
    Method::Walk(2),
    Method::Sat(Scope::Narrow(8), 4),
    Method::Walk(32),
    Method::Sat(Scope::Narrow(18), 1),
    Method::Walk(32),
    Method::Sat(Scope::Pinned(1), 2),
    Method::Walk(32),
    Method::Sat(Scope::Everything, 1),
    Method::Walk(32),
];

impl Query<'_> {
    fn run(&mut self) -> Verdict {
        let problem = self.state.problem;
        let mut walk = Walk::new(problem, self.budget.evaluations.into());
        let last_methods = if sat::has_hard_part(problem) { HARD_METHODS } else { EASY_METHODS };
        self.state.reset();
        let mut verdicts =
            FIRST_METHODS.iter().chain(last_methods).map(|&method| self.attempt(method, &mut walk));
        verdicts.find(|verdict| *verdict != Verdict::Open).unwrap_or(Verdict::Open)
    }

    fn attempt(&mut self, method: Method, walk: &mut Walk<'_>) -> Verdict {
        let evaluations = u64::from(self.budget.evaluations);
        match method {
            Method::Walk(divisor) if walk.run(&mut self.state, evaluations / divisor) => Verdict::Solved,
            Method::Walk(_) => Verdict::Open,
            Method::Lift { prefers_zero } => Lifter::new(self.state.problem)
                .map_or(Verdict::Open, |mut lifter| {
                    lifter.run(&mut self.state, prefers_zero, evaluations / 2)
                }),
            Method::Sat(scope, divisor) => {
                let budget = Budget { conflicts: self.budget.conflicts / divisor, ..self.budget };
                let (verdict, work) = sat::attempt(&mut self.state, scope, budget);
                self.work += work;
                self.state.confine();
                verdict
            }
        }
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

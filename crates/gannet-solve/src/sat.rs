//! Asking CaDiCaL, about one violated constraint after another.

use cadical::{Callbacks, Solver};

use crate::blast::Blaster;
use crate::circuit::TRUE;
use crate::problem::{Assignment, Problem, Verdict};
use crate::{Budget, Op};

/// A constant with more changes between zeros and ones than this makes a product or a quotient hard.
const MAX_EASY_RUNS: usize = 8;
/// Each call to the solver counts as this many conflicts, which bounds the number of calls.
const CONFLICTS_PER_CALL: u64 = 4;

/// Which values of the variables an attempt considers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// All, but it gives up rather than add a hard constraint.
    Easy,
    /// Those that share all but this many low bits with the least value.
    Narrow(usize),
    /// All, except that variables under this operand of a hard operation keep their values.
    Pinned(usize),
    /// All.
    Everything,
}

/// CaDiCaL learns one clause per conflict.
#[derive(Default)]
struct Conflicts(u64);

impl Callbacks for Conflicts {
    fn max_length(&self) -> i32 {
        i32::MAX
    }

    fn learn(&mut self, _clause: &[i32]) {
        self.0 += 1;
    }
}

/// Whether the part's circuit is large or missing.
fn is_hard(problem: &Problem, index: usize) -> bool {
    let part = &problem.parts[index];
    let is_intricate = |&operand: &usize| {
        let value = problem.parts[operand].interval.value();
        value.is_none_or(|value| (value ^ (value >> 1usize)).count_ones() > MAX_EASY_RUNS)
    };
    match part.op {
        Op::Mul => part.operands.iter().all(is_intricate),
        op => matches!(op, Op::Div | Op::Rem) || op.is_opaque(),
    }
}

pub(crate) fn has_hard_part(problem: &Problem) -> bool {
    (0..problem.parts.len()).any(|index| is_hard(problem, index))
}

/// Sets the reference assignment for `scope`, and returns how many low bits of each variable are free.
fn prepare(state: &mut Assignment<'_>, scope: Scope) -> Vec<usize> {
    let problem = state.problem;
    let hard =
        (0..problem.parts.len()).filter(|&index| is_hard(problem, index)).map(|index| &problem.parts[index]);
    let pinned = match scope {
        Scope::Pinned(side) => problem.cone(
            hard.flat_map(|part| match part.op {
                Op::Mul if !problem.is_fixed(part.operands[1]) => &part.operands[side..=side],
                Op::Mul => &[],
                Op::Div | Op::Rem => &part.operands[1..],
                _ => &part.operands,
            })
            .copied(),
        ),
        _ => problem.cone([]),
    };
    state.reset();
    let mut free_bits = vec![0; problem.parts.len()];
    for &variable in problem.variables.iter().filter(|&&variable| !pinned[variable]) {
        let interval = problem.parts[variable].interval;
        free_bits[variable] = (interval.min() ^ interval.max()).bit_len();
        if let Scope::Narrow(bits) = scope {
            free_bits[variable] = free_bits[variable].min(bits);
            state.set([(variable, interval.min())]);
        }
    }
    free_bits
}

/// Looks for a solution within `scope`, and leaves the last model in `state`. Returns the work too.
pub(crate) fn attempt(state: &mut Assignment<'_>, scope: Scope, budget: Budget) -> (Verdict, u64) {
    let free_bits = prepare(state, scope);
    let mut solver = Solver::with_config("plain").expect("CaDiCaL has this configuration");
    solver.set_callbacks(Some(Conflicts::default()));
    let blaster = Blaster::new(state.problem, state.values.clone(), &free_bits, budget.clauses as usize);
    let mut attempt = Attempt { solver, blaster, scope, budget, conflicts: 0, work: 30 };
    let verdict = attempt.run(state).unwrap_or(Verdict::Open);
    (verdict, attempt.work + attempt.blaster.circuit.clauses as u64 / 4)
}

struct Attempt<'a> {
    solver: Solver<Conflicts>,
    blaster: Blaster<'a>,
    scope: Scope,
    budget: Budget,
    conflicts: u64,
    work: u64,
}

impl Attempt<'_> {
    fn run(&mut self, state: &mut Assignment<'_>) -> Option<Verdict> {
        let problem = state.problem;
        let is_hard = problem.above(|index| is_hard(problem, index));
        let mut is_added = vec![false; problem.parts.len()];
        loop {
            let mut is_confined = true;
            for &variable in &problem.variables {
                is_confined &= self.blaster.confine(variable, state.values[variable]);
            }
            if is_confined && state.is_solution() {
                return Some(Verdict::Solved);
            }
            let violated = || state.violated().filter(|&root| !is_added[root]);
            let mut roots: Vec<usize> = violated().filter(|&root| !is_hard[root]).collect();
            if roots.is_empty() && is_confined {
                roots.push(violated().last().filter(|_| self.scope != Scope::Easy)?);
            }
            for root in roots {
                self.blaster.require(root)?;
                is_added[root] = true;
            }
            if !self.is_satisfiable()? {
                return matches!(self.scope, Scope::Easy | Scope::Everything).then_some(Verdict::Refuted);
            }
            // A literal in no clause is positive if it was true before, and stays so.
            let known = self.solver.max_variable();
            let is_true =
                |bit: i32| (bit > 0) == (bit.abs() > known || self.solver.value(bit.abs()) != Some(false));
            state.set(
                problem.variables.iter().map(|&variable| (variable, self.blaster.read(variable, is_true))),
            );
        }
    }

    /// `None` once the conflicts are spent.
    fn is_satisfiable(&mut self) -> Option<bool> {
        let circuit = &mut self.blaster.circuit;
        let left = u64::from(self.budget.conflicts).checked_sub(self.conflicts)?;
        self.solver.reserve(circuit.variables);
        for clause in circuit.pending.drain(..) {
            self.solver.add_clause(clause.into_iter().filter(|&bit| bit != 0));
        }
        self.solver.set_limit("conflicts", left.min(i32::MAX as u64) as i32).expect("CaDiCaL has this limit");
        // With an assumption, CaDiCaL skips its guesses at all-false models, which are far from the reference.
        let answer = self.solver.solve_with([TRUE]);
        let learned = self.solver.get_callbacks().map_or(0, |conflicts| std::mem::take(&mut conflicts.0));
        self.conflicts += learned + CONFLICTS_PER_CALL;
        self.work += (learned + CONFLICTS_PER_CALL) * (3 + circuit.clauses as u64 / 2000);
        answer
    }
}

//! Solving equations one bit at a time (Hensel lifting).
//!
//! The low bits of sums, products, left shifts and bitwise operations depend only on the low bits of their
//! operands. So a solution modulo 2^(n+1) extends one modulo 2^n, and a depth-first search over the bits
//! rarely backs up. This covers linear systems, polynomials and mixtures with xor, at any width.

use alloy_primitives::U256;

use crate::op::{Op, low_mask};
use crate::problem::{Assignment, Problem, Verdict};

/// Each bit tries every combination of the variables, so only this many move.
const MAX_VARIABLES: usize = 8;
/// Solutions of the equations to try against the other constraints.
const MAX_SOLUTIONS: u32 = 8;

pub(crate) struct Lifter {
    equations: Vec<[usize; 2]>,
    variables: Vec<usize>,
    /// Whether those are all the variables of the equations.
    is_complete: bool,
    width: usize,
    limit: u64,
    solutions: u32,
}

impl Lifter {
    /// `None` if the problem has no equation of the right kind.
    pub(crate) fn new(problem: &Problem) -> Option<Self> {
        let looks_upwards = problem.above(|index| {
            let part = &problem.parts[index];
            match part.op {
                Op::Constant | Op::Variable | Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => {
                    false
                }
                Op::Shl | Op::Exp => !problem.is_fixed(part.operands[1]),
                _ => true,
            }
        });
        let equations: Vec<[usize; 2]> = (problem.parts.iter())
            .filter(|part| part.op == Op::Equal && part.interval.value() == Some(U256::ONE))
            .map(|part| [part.operands[0], part.operands[1]])
            .filter(|sides| sides.iter().all(|&side| !looks_upwards[side]))
            .collect();
        let mut variables = problem.variables_under(equations.iter().flatten().copied());
        let is_complete = variables.len() <= MAX_VARIABLES;
        variables.drain(..variables.len().saturating_sub(MAX_VARIABLES));
        let width =
            variables.iter().map(|&variable| problem.parts[variable].interval.max().bit_len()).max()?;
        Some(Self { equations, variables, is_complete, width, limit: 0, solutions: 0 })
    }

    /// Leaves `state` with the equations solved, if it can. Free bits keep their values, or are zero if
    /// `prefers_zero`.
    pub(crate) fn run(
        &mut self,
        state: &mut Assignment<'_>,
        prefers_zero: bool,
        evaluations: u64,
    ) -> Verdict {
        (self.limit, self.solutions) = (state.evaluations + evaluations, 0);
        state.reset();
        if prefers_zero {
            state.set(self.variables.iter().map(|&variable| (variable, U256::ZERO)));
        }
        let is_lifted = self.extend(state, 0);
        let is_exhausted = self.is_complete && self.solutions == 0 && state.evaluations < self.limit;
        state.confine();
        match is_lifted && state.is_solution() {
            true => Verdict::Solved,
            false if is_exhausted => Verdict::Refuted,
            false => Verdict::Open,
        }
    }

    /// The number of low bits in which all equations hold.
    fn agreement(&self, state: &Assignment<'_>) -> usize {
        let differences = self.equations.iter().map(|&[a, b]| state.values[a] ^ state.values[b]);
        differences.fold(U256::ZERO, |all, difference| all | difference).trailing_zeros()
    }

    /// Whether each variable shares its lowest `bits` bits with some member of its interval.
    fn fits(&self, state: &Assignment<'_>, bits: usize) -> bool {
        self.variables.iter().all(|&variable| {
            let interval = state.problem.parts[variable].interval;
            state.values[variable].wrapping_sub(interval.start) & low_mask(bits) <= interval.span
        })
    }

    fn extend(&mut self, state: &mut Assignment<'_>, bit: usize) -> bool {
        if bit == self.width {
            let is_lifted = self.agreement(state) == 256;
            self.solutions += u32::from(is_lifted);
            return is_lifted && (state.is_solution() || self.solutions == MAX_SOLUTIONS);
        }
        let parts = &state.problem.parts;
        let movable: Vec<(usize, U256)> = (self.variables.iter())
            .filter(|&&variable| bit < parts[variable].interval.max().bit_len())
            .map(|&variable| (variable, state.values[variable]))
            .collect();
        for flips in 0..1u32 << movable.len() {
            let flip = |position: usize| U256::from(flips >> position & 1) << bit;
            state.set(
                movable
                    .iter()
                    .enumerate()
                    .map(|(position, &(variable, value))| (variable, value ^ flip(position))),
            );
            if self.agreement(state) > bit && self.fits(state, bit + 1) && self.extend(state, bit + 1) {
                return true;
            }
            if state.evaluations >= self.limit {
                return false;
            }
        }
        state.set(movable);
        false
    }
}

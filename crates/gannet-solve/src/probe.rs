//! Moves that treat a comparison as a black box of one variable, which may then occur any number of times.

use alloy_primitives::U256;
use rand::Rng;
use rand::seq::IndexedRandom;

use crate::Op;
use crate::invert::{divide_modulo, subtract_modulo};
use crate::problem::{Assignment, Problem};

/// Tries to satisfy `root` by moving one of its variables.
pub(crate) fn repair(state: &mut Assignment<'_>, root: usize, rng: &mut impl Rng) -> Option<()> {
    let problem = state.problem;
    let comparison = comparison_under(problem, root, rng)?;
    let variable = *problem.variables_under([comparison]).choose(rng)?;
    match Congruence::of(problem, comparison) {
        Some(congruence) => congruence.solve(state, variable, rng),
        None => bisect(state, root, comparison, variable, rng),
    }
}

fn comparison_under(problem: &Problem, mut index: usize, rng: &mut impl Rng) -> Option<usize> {
    loop {
        let part = &problem.parts[index];
        index = match part.op {
            Op::Equal | Op::Less => return Some(index),
            Op::Xor => part.operands[0],
            Op::And => *part.operands.choose(rng)?,
            _ => return None,
        };
    }
}

/// Finds where the difference of the comparison's operands changes sign.
fn bisect(
    state: &mut Assignment<'_>,
    root: usize,
    comparison: usize,
    variable: usize,
    rng: &mut impl Rng,
) -> Option<()> {
    let parts = &state.problem.parts;
    let (operands, interval) = (&parts[comparison].operands, parts[variable].interval);
    // Small negative numbers lie at the top end.
    let is_downwards = rng.random_ratio(1, 4);
    let mut sign_at = |offset: U256| {
        let value = if is_downwards {
            interval.end().wrapping_sub(offset)
        } else {
            interval.start.wrapping_add(offset)
        };
        state.set([(variable, value)]);
        let difference = state.values[operands[0]].wrapping_sub(state.values[operands[1]]);
        (difference.bit(255), !state.values[root].is_zero())
    };
    let (mut near, (first_sign, _)) = (U256::ZERO, sign_at(U256::ZERO));
    let mut far = U256::ONE;
    while sign_at(far).0 == first_sign {
        near = Some(far).filter(|&far| far < interval.span)?;
        far = far.saturating_shl(1 + far.bit_len() / 16).min(interval.span);
    }
    while far - near > U256::ONE {
        let middle = near + ((far - near) >> 1);
        *(if sign_at(middle).0 == first_sign { &mut near } else { &mut far }) = middle;
    }
    let beyond = far.saturating_add(U256::ONE).min(interval.span);
    [near, far, beyond, near.saturating_sub(U256::ONE)]
        .into_iter()
        .find(|&offset| sign_at(offset).1)
        .map(drop)
}

/// An equation between a remainder and some other part.
struct Congruence {
    equation: usize,
    remainder: usize,
    modulus: U256,
    other: usize,
}

impl Congruence {
    fn of(problem: &Problem, equation: usize) -> Option<Self> {
        let part = Some(&problem.parts[equation]).filter(|part| part.op == Op::Equal)?;
        (0..2).find_map(|side| {
            let (remainder, other) = (part.operands[side], part.operands[1 - side]);
            let inner = &problem.parts[remainder];
            let last = problem.parts[*inner.operands.last()?].interval.value()?;
            let modulus = match inner.op {
                Op::Rem | Op::AddMod | Op::MulMod => last,
                Op::And => U256::ONE << last.bit_len(),
                _ => return None,
            };
            (!modulus.is_zero()).then_some(Self { equation, remainder, modulus, other })
        })
    }

    /// Takes each congruence on `variable` to be linear, and solves them in turn in steps that keep the
    /// earlier ones. That is the Chinese remainder theorem.
    fn solve(self, state: &mut Assignment<'_>, variable: usize, rng: &mut impl Rng) -> Option<()> {
        let problem = state.problem;
        let interval = problem.parts[variable].interval;
        let depends = problem.above(|index| index == variable);
        let others = (0..depends.len())
            .filter(|&index| {
                depends[index]
                    && index != self.equation
                    && problem.parts[index].interval.contains(U256::ONE)
                    && problem.is_fixed(index)
            })
            .filter_map(|index| Self::of(problem, index));
        let mut value = if rng.random() { interval.min() } else { state.values[variable] };
        let mut stride = U256::ONE;
        for congruence in others.collect::<Vec<_>>().into_iter().chain([self]) {
            let mut residue_at = |value| {
                state.set([(variable, value)]);
                subtract_modulo(
                    state.values[congruence.other],
                    state.values[congruence.remainder],
                    congruence.modulus,
                )
            };
            let (missing, next) = (residue_at(value), residue_at(value.wrapping_add(stride)));
            let slope = subtract_modulo(missing, next, congruence.modulus);
            state.evaluations += 100;
            let Some((steps, period)) = divide_modulo(missing, slope, congruence.modulus) else { break };
            value = value.saturating_add(steps.saturating_mul(stride));
            stride = stride.saturating_mul(period);
        }
        state.set([(variable, interval.clamp(value))]);
        Some(())
    }
}

//! Local search over words: push a wish down from a violated constraint to the variables under it.
//!
//! This is propagation-based local search (Niemetz, Preiner and Biere, 2017). A move that breaks more than
//! it repairs is undone, and its constraint then weighs more, so that the search leaves local minima.

use alloy_primitives::U256;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};

use crate::invert::{
    TRIAL_DIVISORS, Unknown, Wish, divide_modulo, small_divisor, square_root, subtract_modulo,
};
use crate::problem::{Assignment, Problem};
use crate::{Op, probe};

/// Every so many moves, one probes a variable, and one starts afresh.
const PROBE_PERIOD: u32 = 12;
const RESTART_PERIOD: u32 = 64;
/// Tries at a pair of operands when neither can grant a wish alone.
const PAIR_TRIES: usize = 6;
/// The time to invert one operator, in additions.
const INVERSION_COST: u64 = 8;

pub(crate) struct Walk<'a> {
    problem: &'a Problem,
    rng: SmallRng,
    wishes: Vec<Option<Wish>>,
    weights: Vec<u32>,
    moves: u32,
    inversions: u64,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(problem: &'a Problem, seed: u64) -> Self {
        let count = problem.parts.len();
        let rng = SmallRng::seed_from_u64(seed);
        Self { problem, rng, wishes: vec![None; count], weights: vec![1; count], moves: 0, inversions: 0 }
    }

    /// Moves until `state` is a solution or `evaluations` are spent. Returns whether it is one.
    pub(crate) fn run(&mut self, state: &mut Assignment<'_>, evaluations: u64) -> bool {
        let limit = state.evaluations + evaluations;
        while let Some(root) = state.violated().choose(&mut self.rng) {
            if state.evaluations >= limit {
                return false;
            }
            self.moves += 1;
            if self.moves.is_multiple_of(RESTART_PERIOD) {
                self.restart(state);
            } else {
                self.repair(state, root);
            }
            state.evaluations += INVERSION_COST * (1 + std::mem::take(&mut self.inversions));
        }
        true
    }

    fn restart(&mut self, state: &mut Assignment<'_>) {
        self.weights.fill(1);
        let problem = self.problem;
        let style = self.rng.random_range(0..3);
        state.set(problem.variables.iter().map(|&variable| {
            let interval = problem.parts[variable].interval;
            let value = match style {
                0 => problem.current[variable],
                1 => interval.min().saturating_add(U256::from(self.rng.random_range(0..4))),
                _ => interval.sample(&mut self.rng),
            };
            (variable, interval.clamp(value))
        }));
    }

    fn penalty(&self, state: &Assignment<'_>) -> u32 {
        state.violated().map(|root| self.weights[root]).sum()
    }

    fn repair(&mut self, state: &mut Assignment<'_>, root: usize) {
        let (before, saved) = (self.penalty(state), state.save());
        if self.moves.is_multiple_of(PROBE_PERIOD) {
            probe::repair(state, root, &mut self.rng);
        } else {
            let changes = self.descend(&state.values, root);
            state.set(changes);
        }
        if self.penalty(state) > before {
            self.weights[root] += u32::from(!state.values[root].is_zero());
            state.set(saved);
        }
    }

    /// Users come before operands, so that wishes for different bits of one part meet before it is inverted.
    fn descend(&mut self, values: &[U256], root: usize) -> Vec<(usize, U256)> {
        let mut changes = Vec::new();
        self.wishes[root] = Some(Wish::exactly(U256::ONE));
        for index in (0..=root).rev() {
            let Some(wish) = self.wishes[index].take() else { continue };
            let wish = Wish { value: wish.over(values[index]), ..wish };
            let part = &self.problem.parts[index];
            self.inversions += 1;
            match part.op {
                _ if wish.value == values[index] => {}
                Op::Constant => {}
                Op::Variable => {
                    let wish = wish.within(part.interval, values[index]).unwrap_or(wish);
                    changes.push((index, part.interval.clamp(wish.value & part.ones)));
                }
                Op::And | Op::Or => self.descend_bitwise(values, index, wish),
                Op::Mul if part.operands[0] == part.operands[1] => self.descend_square(values, index, wish),
                Op::Select => self.descend_select(values, index, wish),
                Op::AddMod | Op::MulMod => self.descend_modular(values, index, wish),
                Op::Exp | Op::Keccak(_) => self.shake(index),
                _ => self.descend_binary(values, index, wish),
            }
        }
        changes
    }

    fn add_wish(&mut self, index: usize, wish: Wish) {
        let merge = |earlier: Wish| Wish {
            value: earlier.over(wish.value),
            care: earlier.care | wish.care,
            is_loose: earlier.is_loose && wish.is_loose,
        };
        self.wishes[index] = Some(self.wishes[index].map_or(wish, merge));
    }

    /// Whether the part may move away from its present value.
    fn is_movable(&self, values: &[U256], index: usize) -> bool {
        self.problem.parts[index].interval.value() != Some(values[index])
    }

    /// Wishes a random value on one operand.
    fn shake(&mut self, index: usize) {
        let parts = &self.problem.parts;
        let operands = parts[index].operands.iter().filter(|&&operand| parts[operand].op != Op::Constant);
        if let Some(&operand) = operands.choose(&mut self.rng) {
            let value = parts[operand].interval.sample(&mut self.rng);
            self.add_wish(operand, Wish { is_loose: true, ..Wish::exactly(value) });
        }
    }

    /// Some bits need both operands, and the rest need only one.
    fn descend_bitwise(&mut self, values: &[U256], index: usize, wish: Wish) {
        let part = &self.problem.parts[index];
        let side = usize::from(self.rng.random::<bool>() && self.is_movable(values, part.operands[1]));
        let side = if self.is_movable(values, part.operands[side]) { side } else { 1 - side };
        let (chosen, other) = (part.operands[side], part.operands[1 - side]);
        let (ones, zeros) = (wish.value & wish.care, !wish.value & wish.care);
        let (chosen_care, other_care) = if part.op == Op::And {
            (ones | zeros & values[other], ones)
        } else {
            let possible = self.problem.parts[chosen].ones;
            (zeros | ones & possible & !values[other], zeros | ones & !possible)
        };
        self.add_wish(chosen, Wish { care: chosen_care & self.problem.parts[chosen].ones, ..wish });
        self.add_wish(other, Wish { care: other_care & self.problem.parts[other].ones, ..wish });
    }

    fn descend_select(&mut self, values: &[U256], index: usize, wish: Wish) {
        let operands = &self.problem.parts[index].operands;
        let taken = 2 - usize::from(values[operands[0]].bit(0));
        let can_grant = |side: usize| {
            wish.within(self.problem.parts[operands[side]].interval, values[operands[side]]).is_some()
        };
        if can_grant(taken) && self.rng.random() {
            return self.add_wish(operands[taken], wish);
        }
        self.add_wish(operands[3 - taken], wish);
        // The new branch's own wish may be what flips the condition.
        if self.rng.random() {
            self.add_wish(operands[0], Wish::exactly(U256::from(taken == 2)));
        }
    }

    fn descend_square(&mut self, values: &[U256], index: usize, wish: Wish) {
        let operand = self.problem.parts[index].operands[0];
        let interval = self.problem.parts[operand].interval;
        self.inversions += wish.care.bit_len() as u64 / 8;
        let root = square_root(wish, &mut self.rng).and_then(|root| root.within(interval, values[operand]));
        match root.filter(|_| self.rng.random_ratio(3, 4)) {
            Some(root) => self.add_wish(operand, root),
            None => self.shake(index),
        }
    }

    fn descend_modular(&mut self, values: &[U256], index: usize, wish: Wish) {
        let part = &self.problem.parts[index];
        let side = self.rng.random_range(0..2);
        let side = if self.is_movable(values, part.operands[side]) { side } else { 1 - side };
        let (other, modulus) = (values[part.operands[1 - side]], values[part.operands[2]]);
        let value = match part.op {
            _ if wish.value >= modulus => None,
            Op::AddMod => Some(subtract_modulo(wish.value, other, modulus)),
            _ => divide_modulo(wish.value, other, modulus).map(|(least, _)| least),
        };
        self.inversions += 16;
        match value.filter(|_| self.rng.random_ratio(7, 8)) {
            Some(value) => self.add_wish(part.operands[side], Wish::exactly(value)),
            None => self.shake(index),
        }
    }

    fn descend_binary(&mut self, values: &[U256], index: usize, wish: Wish) {
        let part = &self.problem.parts[index];
        if let Some((operand, value)) = self.fixed_point(values, index, wish) {
            return self.add_wish(operand, Wish { value, ..wish });
        }
        let sides: smallvec::SmallVec<[usize; 2]> =
            (0..2).filter(|&side| self.is_movable(values, part.operands[side])).collect();
        let Some(&first) = sides.choose(&mut self.rng) else { return self.shake(index) };
        let alone = if sides.len() == 2 && self.rng.random_ratio(1, 8) { 0 } else { 2 };
        for attempt in 0..alone + PAIR_TRIES {
            let side = if sides.len() == 2 { (first + attempt) % 2 } else { first };
            let (own, other) = (part.operands[side], part.operands[1 - side]);
            let other_value = if attempt < alone || sides.len() == 1 {
                values[other]
            } else if part.op == Op::Mul && attempt == alone && !wish.is_loose {
                self.inversions += u64::from(TRIAL_DIVISORS) / 4;
                small_divisor(wish.value, self.problem.parts[other].interval, &mut self.rng)
            } else {
                self.problem.parts[other].interval.sample(&mut self.rng)
            };
            let interval = self.problem.parts[own].interval;
            let unknown = Unknown { op: part.op, side, current: values[own], interval, other: other_value };
            self.inversions += 1;
            if let Some(needed) = unknown.solve(wish, &mut self.rng) {
                self.add_wish(own, needed);
                if other_value != values[other] {
                    self.add_wish(other, Wish { is_loose: true, ..Wish::exactly(other_value) });
                }
                return;
            }
        }
        self.shake(index);
    }

    /// Inverts `x ^ f(x)` or `x + f(x)` for a shift `f` by iteration. Each round settles more bits.
    fn fixed_point(&mut self, values: &[U256], index: usize, wish: Wish) -> Option<(usize, U256)> {
        let part = &self.problem.parts[index];
        let undo = match part.op {
            Op::Xor => Op::Xor,
            Op::Add => Op::Sub,
            _ => return None,
        };
        let (inner, outer) = (part.operands[0], part.operands[1]);
        let mut value = values[inner];
        for _ in 0..=256 {
            let mixed = self.shifted(outer, inner, value)?;
            let next = Wish { value: undo.evaluate(|side| [wish.value, mixed][side]), ..wish }.over(value);
            self.inversions += 1;
            if next == std::mem::replace(&mut value, next) {
                return Some((inner, value));
            }
        }
        None
    }

    /// The value of `outer` if `inner` had `value`, where `outer` is `inner` shifted and perhaps masked.
    fn shifted(&self, outer: usize, inner: usize, value: U256) -> Option<U256> {
        let part = &self.problem.parts[outer];
        let &[operand, constant] = part.operands.as_slice() else { return None };
        let constant = self.problem.parts[constant].interval.value()?;
        let operand = match part.op {
            Op::Shl | Op::Shr | Op::Div if operand == inner => value,
            Op::And if self.problem.parts[operand].op != Op::And => self.shifted(operand, inner, value)?,
            _ => return None,
        };
        Some(part.op.evaluate(|side| [operand, constant][side]))
    }
}

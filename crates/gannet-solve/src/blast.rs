//! Turning the parts of a problem into circuits, each only as wide as its users need.

use alloy_primitives::U256;

use crate::circuit::{Bit, Circuit, FALSE, TRUE, rows, significant};
use crate::op::{Op, shift_count};
use crate::problem::Problem;

/// Clauses per bit of one row of a multiplier or a divider.
const CLAUSES_PER_CELL: usize = 17;

pub(crate) struct Blaster<'a> {
    problem: &'a Problem,
    /// Every part's value in the reference assignment.
    reference: Vec<U256>,
    /// Per variable, the low bits that may differ from the reference.
    free_bits: &'a [usize],
    /// Per part, whether it can differ from the reference.
    can_move: Vec<bool>,
    /// Per part, its lowest bits, as far as they were needed.
    words: Vec<Vec<Bit>>,
    max_clauses: usize,
    pub(crate) circuit: Circuit,
}

impl<'a> Blaster<'a> {
    pub(crate) fn new(
        problem: &'a Problem,
        reference: Vec<U256>,
        free_bits: &'a [usize],
        max_clauses: usize,
    ) -> Self {
        let can_move = problem.above(|index| free_bits[index] > 0);
        let words = vec![Vec::new(); reference.len()];
        Self { problem, reference, free_bits, can_move, words, max_clauses, circuit: Circuit::new() }
    }

    /// Requires `root` to hold. Returns `None` if the circuit grows too large.
    pub(crate) fn require(&mut self, root: usize) -> Option<()> {
        let mut widths = vec![0; root + 1];
        widths[root] = 1;
        for index in (0..=root).rev() {
            let part = &self.problem.parts[index];
            widths[index] = widths[index].min(part.ones.bit_len());
            if widths[index] <= self.words[index].len() {
                widths[index] = 0;
            } else if self.can_move[index] && !part.op.is_opaque() {
                for (side, &operand) in part.operands.iter().enumerate() {
                    widths[operand] = widths[operand].max(self.operand_width(index, side, widths[index]));
                }
            }
        }
        for (index, &width) in widths.iter().enumerate().filter(|(_, width)| **width > 0) {
            let ones = self.problem.parts[index].ones;
            let mut word = self.build(index, width);
            word.resize(width, FALSE);
            (0..width).filter(|&position| !ones.bit(position)).for_each(|position| word[position] = FALSE);
            // Bits that are in use stay, in case the part was left free.
            let known = self.words[index].len();
            self.words[index].extend(&word[known..]);
            if self.circuit.clauses > self.max_clauses {
                return None;
            }
        }
        self.circuit.require(self.word(root, 1)[0]);
        Some(())
    }

    /// The bits of an operand that the lowest `width` bits of its user depend on.
    fn operand_width(&self, index: usize, side: usize, width: usize) -> usize {
        let part = &self.problem.parts[index];
        match (part.op, side) {
            (Op::Shr, 0) if !self.can_move[part.operands[1]] => {
                (width + shift_count(self.reference[part.operands[1]])).min(256)
            }
            (Op::Div | Op::Rem | Op::Equal | Op::Less | Op::Shr, _) | (Op::Shl, 1) => 256,
            _ => width,
        }
    }

    fn word(&self, index: usize, width: usize) -> Vec<Bit> {
        (0..width).map(|position| self.words[index].get(position).copied().unwrap_or(FALSE)).collect()
    }

    fn build(&mut self, index: usize, width: usize) -> Vec<Bit> {
        let part = &self.problem.parts[index];
        if !self.can_move[index] || part.op == Op::Variable {
            return self.inputs(index, width, self.free_bits[index]);
        }
        // Leaving a part free only adds models, and models are checked. Proofs stay sound.
        self.operation(index, width).unwrap_or_else(|| self.inputs(index, width, width))
    }

    /// The reference value, with its lowest `free` bits left to the solver.
    fn inputs(&mut self, index: usize, width: usize, free: usize) -> Vec<Bit> {
        let value = self.reference[index];
        let bit = |position: usize| match self.words[index].get(position) {
            Some(&known) => known,
            None if position < free => self.circuit.input(value.bit(position)),
            None if value.bit(position) => TRUE,
            None => FALSE,
        };
        (0..width).map(bit).collect()
    }

    /// `None` for an operation with no circuit, or with one that is too large.
    fn operation(&mut self, index: usize, width: usize) -> Option<Vec<Bit>> {
        let part = Some(&self.problem.parts[index]).filter(|part| !part.op.is_opaque())?;
        let operand = |side: usize| self.word(part.operands[side], self.operand_width(index, side, width));
        let (mut a, b) = (operand(0), operand(1));
        let c = if part.op == Op::Select { operand(2) } else { Vec::new() };
        let cells_left = self.max_clauses.saturating_sub(self.circuit.clauses) / CLAUSES_PER_CELL;
        let circuit = &mut self.circuit;
        Some(match part.op {
            Op::Add | Op::Sub => {
                circuit.accumulate(&mut a, &b, part.op == Op::Sub);
                a
            }
            Op::Mul => {
                let (factor, rows) =
                    std::cmp::min_by_key((&a, rows(&b)), (&b, rows(&a)), |(_, rows)| rows.len());
                let cells = rows.len() * significant(factor).len().min(width - rows.len() / 2);
                (cells <= cells_left).then(|| circuit.multiply(factor, &rows))?
            }
            Op::Div | Op::Rem => {
                let cells = significant(&a).len() * significant(&b).len();
                let [quotient, remainder] = (cells <= cells_left).then(|| circuit.divide(&a, &b))?;
                if part.op == Op::Div { quotient } else { remainder }
            }
            Op::And => a.iter().zip(b).map(|(&a, b)| circuit.and(a, b)).collect(),
            Op::Or => a.iter().zip(b).map(|(&a, b)| circuit.or(a, b)).collect(),
            Op::Xor => a.iter().zip(b).map(|(&a, b)| circuit.xor(a, b)).collect(),
            Op::Shl => circuit.shift_up(a, &b),
            Op::Shr => {
                a.reverse();
                circuit.shift_up(a, &b).into_iter().rev().collect()
            }
            Op::Equal => vec![circuit.equal(&a, &b)],
            Op::Less => vec![circuit.less(&a, &b)],
            Op::Select => {
                b.iter().zip(c).map(|(&then, otherwise)| circuit.select(a[0], then, otherwise)).collect()
            }
            _ => return None,
        })
    }

    /// A variable's value in a model that tells, for each literal, whether it is true.
    pub(crate) fn read(&self, variable: usize, is_true: impl Fn(Bit) -> bool) -> U256 {
        let mut value = self.reference[variable];
        self.words[variable]
            .iter()
            .enumerate()
            .for_each(|(position, &bit)| value.set_bit(position, is_true(bit)));
        value
    }

    /// Requires a variable to lie in its interval. Returns whether `value` already does.
    pub(crate) fn confine(&mut self, variable: usize, value: U256) -> bool {
        let interval = self.problem.parts[variable].interval;
        if interval.contains(value) {
            return true;
        }
        let constant = |word: U256| {
            (0..256).map(|position| if word.bit(position) { TRUE } else { FALSE }).collect::<Vec<_>>()
        };
        self.words[variable] = self.inputs(variable, 256, self.free_bits[variable]);
        let mut offset = self.words[variable].clone();
        self.circuit.accumulate(&mut offset, &constant(interval.start), true);
        let is_outside = self.circuit.less(&constant(interval.span), &offset);
        self.circuit.require(-is_outside);
        false
    }
}

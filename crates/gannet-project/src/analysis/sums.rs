//! Notices sums that the optimiser has regrouped so that they wrap when the source does not.
//!
//! It turns `x - 5` into `x + -5`, moves constants outwards and merges them: `a + 5 - b + 1` becomes
//! `a - b + 6`. That is harmless while all terms pull the same way, since a part that wraps then means that
//! the whole does.

use alloy_primitives::I256;
use revm::bytecode::opcode::{ADD, SUB};

use super::ast::Expression;
use super::flow::{Flow, Id};

/// The additions and subtractions of one flow. Each list has an item for every value.
pub(super) struct Sums<'a> {
    flow: &'a Flow,
    /// Whether it only adds to its first term.
    rises: Vec<bool>,
    /// Whether it only subtracts from its first term.
    falls: Vec<bool>,
    distorted: Vec<bool>,
}

impl<'a> Sums<'a> {
    pub(super) fn of(flow: &'a Flow) -> Self {
        let mut sums =
            Self { flow, rises: Vec::new(), falls: Vec::new(), distorted: vec![false; flow.values.len()] };
        for (id, value) in flow.values.iter().enumerate() {
            let (rises, falls) = match (flow.opcode(id), &value.inputs[..]) {
                _ if !sums.is_sum(id) => (true, true),
                (Some(SUB), &[left, right]) => (false, sums.falls[left] && sums.rises[right]),
                (_, terms) if sums.adds_negative(id) => (false, terms.iter().all(|&term| sums.falls[term])),
                (_, terms) => (terms.iter().all(|&term| sums.rises[term]), false),
            };
            sums.rises.push(rises);
            sums.falls.push(falls);
        }
        sums
    }

    /// Compares an expression with the instructions that have its span. `lost_term` says that a sum within it
    /// has no instruction at all.
    pub(super) fn inspect(&mut self, own: &[Id], expression: Expression, lost_term: bool) {
        for &id in own {
            let is_split = self.flow.values[id].inputs.iter().any(|input| own.contains(input));
            let magnitude = self.constant(id).map(I256::unsigned_abs);
            let is_merged =
                magnitude.zip(expression.literal).is_some_and(|(actual, written)| actual != written);
            let is_faithful = match (expression.operator, self.flow.opcode(id)) {
                ('+', Some(ADD)) => expression.signed || !self.adds_negative(id),
                ('-', Some(ADD)) => expression.signed && magnitude.is_some() || self.adds_negative(id),
                ('+', _) => false,
                _ => true,
            };
            // Signed terms may pull either way.
            let pulls_one_way = !expression.signed && (self.rises[id] || self.falls[id]);
            self.distorted[id] |= !is_faithful || (is_split || is_merged || lost_term) && !pulls_one_way;
        }
    }

    /// Whether each value is a distorted sum, or a sum that is a term of one.
    pub(super) fn into_distorted(mut self) -> Vec<bool> {
        for (id, value) in self.flow.values.iter().enumerate().rev() {
            for &input in &value.inputs {
                self.distorted[input] |= self.distorted[id]
                    && self
                        .flow
                        .opcode(input)
                        .is_some_and(|opcode| self.is_sum(input) || Some(opcode) == self.flow.opcode(id));
            }
        }
        self.distorted
    }

    fn is_sum(&self, id: Id) -> bool {
        matches!(self.flow.opcode(id), Some(ADD | SUB)) && self.flow.values[id].constant.is_none()
    }

    /// The operand that is constant, read as signed.
    fn constant(&self, id: Id) -> Option<I256> {
        self.flow.values[id]
            .inputs
            .iter()
            .find_map(|&input| self.flow.values[input].constant)
            .map(I256::from_raw)
    }

    /// The lowest number is left out, since people write it as the top bit.
    fn adds_negative(&self, id: Id) -> bool {
        self.constant(id).is_some_and(|constant| constant.is_negative() && constant != I256::MIN)
    }
}

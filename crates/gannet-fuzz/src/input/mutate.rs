//! Random changes to the numbers in a step.

use alloy_primitives::U256;
use gannet_judge::{Call, Step};

use super::catalog::FunctionId;
use super::field::{Field, Part};
use super::generate::{Cast, Inputs};
use super::values::Values;
use super::word::{Kind, read, write};
use crate::rng::Rng;

impl Inputs {
    /// Changes one argument of `call`, or its value. It keeps lengths, so it is cheap enough for a walk.
    pub(super) fn mutate_call(&mut self, function: FunctionId, call: &mut Call, rng: &mut Rng) {
        let callable = &self.catalog[function];
        callable.format.words(&call.data, &mut self.words);
        match self.words.get(rng.below(self.words.len() + usize::from(callable.payable))).copied() {
            Some(word) if matches!(word.kind, Kind::Length(_)) => {}
            Some(word) => {
                let value = self.vary(read(&call.data, word.offset), word.kind, call, rng);
                write(&mut call.data, word.offset, value);
            }
            None if callable.payable => call.value = self.wei(call.sender, rng),
            None => {}
        }
    }

    /// Changes a few fields of any kind.
    pub(crate) fn mutate_fields(&mut self, step: &mut Step, rng: &mut Rng) {
        let mut fields = std::mem::take(&mut self.fields);
        self.list_fields(step, &mut fields);
        for _ in 0..rng.scale(2) {
            let Some(&field) = rng.pick(&fields) else { break };
            let value = self.new_value(step, field, &fields, rng);
            self.set(step, field, value, rng);
            if matches!(field.word.kind, Kind::Length(_)) {
                break;
            }
        }
        self.fields = fields;
    }

    fn new_value(&mut self, step: &mut Step, field: Field, fields: &[Field], rng: &mut Rng) -> U256 {
        let current = self.get(step, field);
        match (field.part, field.word.kind) {
            (Part::Sender { call: 0 }, _) => self.sender(rng).into_word().into(),
            (Part::Sender { .. }, _) => Cast::CONTRACTS.pick(rng).into_word().into(),
            (Part::Value { .. }, _) if rng.one_in(2) => self.wei(step.call.sender, rng),
            (Part::Seconds, _) if rng.one_in(2) => U256::from(self.advance(rng).seconds),
            (_, Kind::Length(_)) => match rng.below(4) {
                0 => current.saturating_add(U256::ONE),
                1 => current.saturating_sub(U256::ONE),
                2 => U256::from(32 * rng.below(5)),
                _ => U256::from(rng.scale(5) - 1),
            },
            _ if rng.one_in(6) => rng.pick(fields).map_or(current, |&other| self.get(step, other)),
            (_, kind) => self.vary(current, kind, &step.call, rng),
        }
    }

    fn vary(&mut self, current: U256, kind: Kind, call: &Call, rng: &mut Rng) -> U256 {
        if kind != Kind::Address && rng.one_in(3) {
            Values::nudge(current, kind, rng)
        } else {
            self.draw(kind, call.sender, rng)
        }
    }
}

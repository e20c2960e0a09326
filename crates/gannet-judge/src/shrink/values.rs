//! Plainer senders, values, delays and arguments.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, B256, I256, U256};
use itertools::Itertools;

use super::{CallAt, Shrinker, Taste};
use crate::{Advance, Call, ETHER, Step, edit, role_of};

/// Amounts that read well, the best first.
const ROUND: [u128; 6] = [ETHER, 2 * ETHER, 10 * ETHER, ETHER / 10, 100 * ETHER, ETHER / 100];

impl Shrinker<'_> {
    /// Rounds amounts everywhere at once, since a withdrawal tends to need the amount of its deposit.
    pub(super) fn round_amounts(&mut self) {
        let mut values = Vec::new();
        self.steps.iter().for_each(|step| step.call.visit(&mut |call| values.push(call.value)));
        let (ether, Some(&largest)) = (U256::from(ETHER), values.iter().max()) else { return };
        // Only while some value is not round, or this would undo what later passes do.
        if values.iter().any(|value| !value.is_zero() && !ROUND.map(U256::from).contains(value)) {
            let is_amount = |number: U256| number.bit_len() > 10 && number <= largest;
            let _ = self
                .attempt(|steps| edit::set_amounts(steps, |it| !it.is_zero() && it <= largest, ether))
                || self.attempt(|steps| {
                    edit::set_amounts(
                        steps,
                        |it| is_amount(it) || values.contains(&it) && !it.is_zero(),
                        ether,
                    )
                });
        }
        for value in values.into_iter().filter(|value| value.bit_len() > 10).unique() {
            let mut better = ROUND.map(U256::from).into_iter().take_while(|round| *round != value);
            better.any(|round| self.attempt(|steps| edit::set_amounts(steps, |it| it == value, round)));
        }
    }

    pub(super) fn lower_advances(&mut self) {
        self.attempt(|steps| steps.iter_mut().for_each(|step| step.advance = Advance::default()));
        for index in 0..self.steps.len() {
            let advance = self.steps[index].advance;
            if advance.is_none() || self.attempt(|steps| steps[index].advance = Advance::default()) {
                continue;
            }
            self.attempt(|steps| steps[index].advance.gas_limit = None);
            self.attempt(|steps| steps[index].advance.prevrandao = None);
            self.lower(U256::from(advance.blocks), false, |steps, it| steps[index].advance.blocks = it.to());
            self.lower(U256::from(advance.seconds), false, |steps, it| {
                steps[index].advance.seconds = it.to()
            });
        }
    }

    pub(super) fn simplify_calls(&mut self) {
        self.for_each_call(|shrinker, at, call| {
            let better = shrinker.better_actors(call.sender);
            better.into_iter().any(|sender| shrinker.attempt_at(at, |call| call.sender = sender));
            shrinker.lower(call.value, true, |steps, value| at.edit(steps, |call| call.value = value));
            shrinker.simplify_calldata(at, &call);
            for (index, reply) in call.replies.iter().enumerate() {
                let set =
                    |steps: &mut Vec<Step>, data| at.edit(steps, |call| call.replies[index].data = data);
                shrinker.simplify_bytes(reply.data.clone(), &set);
            }
        });
        for step in 0..self.steps.len() {
            for (index, answer) in self.steps[step].answers.clone().into_iter().enumerate() {
                self.simplify_bytes(answer.data, &|steps, data| steps[step].answers[index].data = data);
            }
        }
    }

    fn simplify_calldata(&mut self, at: CallAt, call: &Call) {
        let set = |steps: &mut Vec<Step>, data| at.edit(steps, |call| call.data = data);
        let function = self.world.function_of(call);
        if let Some((function, mut arguments)) = function.and_then(|it| Some((it, it.decode(&call.data)?))) {
            let canonical = function.encode(&arguments);
            if canonical == call.data || self.attempt(|steps| set(steps, canonical)) {
                return self
                    .simplify_value(&mut arguments, &|steps, value| set(steps, function.encode(&value)));
            }
        }
        let (selector, rest) = call.data.split_at(call.data.len().min(4));
        self.simplify_bytes(rest.to_vec(), &|steps, rest| set(steps, [selector, &rest].concat()));
    }

    /// Simplifies `value` in place. `set` puts a variant of it into a candidate.
    fn simplify_value(&mut self, value: &mut DynSolValue, set: &dyn Fn(&mut Vec<Step>, DynSolValue)) {
        use DynSolValue::*;
        match value {
            Bool(flag) => *flag &= !self.attempt(|steps| set(steps, Bool(false))),
            Uint(number, bits) => {
                let has_ether = self.steps.iter().any(|step| !step.call.value.is_zero());
                let is_amount = *bits > 64 && (has_ether || self.taste == Taste::Attack);
                *number = self.lower(*number, is_amount, |steps, number| set(steps, Uint(number, *bits)));
            }
            Int(number, bits) => {
                let sign = if number.is_negative() { I256::MINUS_ONE } else { I256::ONE };
                let signed = |magnitude| I256::from_raw(magnitude).wrapping_mul(sign);
                let magnitude =
                    self.lower(number.unsigned_abs(), false, |steps, it| set(steps, Int(signed(it), *bits)));
                *number = signed(magnitude);
            }
            Address(address) => {
                *address = self.simplify_address(*address, |steps, it| set(steps, Address(it)))
            }
            FixedBytes(word, size) if self.attempt(|steps| set(steps, FixedBytes(B256::ZERO, *size))) => {
                *word = B256::ZERO;
            }
            Bytes(bytes) => {
                *bytes = self.simplify_bytes(bytes.clone(), &|steps, bytes| set(steps, Bytes(bytes)))
            }
            String(text) => {
                let lossy = |bytes: Vec<u8>| std::string::String::from_utf8_lossy(&bytes).into_owned();
                *text = lossy(
                    self.simplify_bytes(text.clone().into(), &|steps, it| set(steps, String(lossy(it)))),
                );
            }
            Array(items) => {
                let keep = self.lower(U256::from(items.len()), false, |steps, length| {
                    set(steps, Array(items[..length.to()].to_vec()));
                });
                items.truncate(keep.to());
                for index in (0..items.len()).rev() {
                    let shorter = [&items[..index], &items[index + 1..]].concat();
                    if self.attempt(|steps| set(steps, Array(shorter))) {
                        items.remove(index);
                    }
                }
                self.simplify_items(items, Array, set);
            }
            FixedArray(items) => self.simplify_items(items, FixedArray, set),
            Tuple(items) => self.simplify_items(items, Tuple, set),
            _ => {}
        }
    }

    fn simplify_items(
        &mut self,
        items: &mut [DynSolValue],
        whole: fn(Vec<DynSolValue>) -> DynSolValue,
        set: &dyn Fn(&mut Vec<Step>, DynSolValue),
    ) {
        for index in 0..items.len() {
            let (before, rest) = items.split_at_mut(index);
            let Some((item, after)) = rest.split_first_mut() else { break };
            self.simplify_value(item, &|steps, item| {
                set(steps, whole([before, &[item][..], after].concat()))
            });
        }
    }

    fn simplify_address(&mut self, address: Address, set: impl Fn(&mut Vec<Step>, Address)) -> Address {
        let is_plain =
            address.is_zero() || self.world.name_of(address).is_some() && role_of(address).is_none();
        let better = if is_plain { Vec::new() } else { self.better_actors(address) };
        better.into_iter().find(|actor| self.attempt(|steps| set(steps, *actor))).unwrap_or(address)
    }

    /// Cuts bytes short, then zeroes what it can.
    fn simplify_bytes(&mut self, mut bytes: Vec<u8>, set: &dyn Fn(&mut Vec<Step>, Vec<u8>)) -> Vec<u8> {
        let length =
            self.lower(U256::from(bytes.len()), false, |steps, it| set(steps, bytes[..it.to()].to_vec()));
        bytes.truncate(length.to());
        for size in [bytes.len().max(1), 32, 1] {
            for start in (0..bytes.len()).step_by(size) {
                let part = start..bytes.len().min(start + size);
                if bytes[part.clone()].iter().any(|byte| *byte != 0) && self.budget > 0 {
                    let mut zeroed = bytes.clone();
                    zeroed[part].fill(0);
                    if self.attempt(|steps| set(steps, zeroed.clone())) {
                        bytes = zeroed;
                    }
                }
            }
        }
        bytes
    }

    /// The plainest number that passes: zero, a round amount, or else the least that bisection finds.
    fn lower(&mut self, number: U256, is_amount: bool, set: impl Fn(&mut Vec<Step>, U256)) -> U256 {
        let mut passes = |candidate: U256| candidate == number || self.attempt(|steps| set(steps, candidate));
        let rounds = ROUND.map(U256::from).into_iter().filter(|_| is_amount);
        if let Some(plain) = [U256::ZERO].into_iter().chain(rounds).chain([U256::ONE]).find(|it| passes(*it))
        {
            return plain;
        }
        // Most numbers that are left must be exactly what they are.
        let Some(mut passing) = [number >> 1, number - U256::ONE].into_iter().find(|it| passes(*it)) else {
            return number;
        };
        let mut failing = U256::ONE;
        while passing - failing > U256::ONE {
            let (low, high) = (failing.bit_len(), passing.bit_len());
            let middle = if high > low + 1 {
                U256::ONE << ((low + high) / 2 - 1).max(low)
            } else {
                failing + (passing - failing) / U256::from(2)
            };
            *(if passes(middle) { &mut passing } else { &mut failing }) = middle;
        }
        passing
    }
}

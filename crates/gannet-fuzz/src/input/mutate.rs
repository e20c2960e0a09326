//! Random changes to a step: to its numbers, and to what the attackers do during it.

use alloy_primitives::U256;
use gannet_judge::{Answer, Call, Reply, Role, Step, role_of};

use super::catalog::FunctionId;
use super::field::{Field, Part, nth_call};
use super::generate::{Cast, Inputs};
use super::values::Values;
use super::word::{Kind, read, write};
use crate::rng::Rng;

/// A step gets no more nested calls once it has this many.
const MAX_CALLS: usize = 20;
const MAX_ANSWERS: usize = 8;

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
            None if callable.payable => call.value = self.wei(rng),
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
            (Part::Value { .. }, _) if rng.one_in(2) => self.wei(rng),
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

    /// Changes what the attackers do when `step` calls them. New calls are to one of `functions`.
    pub(crate) fn mutate_script(&mut self, step: &mut Step, functions: &[FunctionId], rng: &mut Rng) {
        let (mut calls, mut chosen, mut total) = (0, 0, 0);
        step.call.visit(&mut |call| {
            // A function that only succeeds within a callback is not known to call back.
            let weight =
                if self.catalog[self.catalog.function_of(call)].callbacks.is_empty() { 1 } else { 4 };
            total += weight;
            chosen = if rng.below(total) < weight { calls } else { chosen };
            calls += 1;
        });
        let host = nth_call(&mut step.call, chosen);
        match rng.below(16) {
            0..8 if calls < MAX_CALLS => {
                let nested = self.nested_call(host, functions, rng);
                let calls = &mut self.reply_of(host, rng).calls;
                calls.insert(if rng.one_in(2) { calls.len() } else { rng.below(calls.len()) }, nested);
            }
            0..10 => {
                let calls = &mut self.reply_of(host, rng).calls;
                if !calls.is_empty() {
                    calls.remove(rng.below(calls.len()));
                }
            }
            10 => {
                let (success, data) = self.response(rng);
                let reply = self.reply_of(host, rng);
                (reply.success, reply.data) = (success, data);
            }
            11 => {
                let callbacks = &self.catalog[self.catalog.function_of(host)].callbacks;
                let selector = rng.pick(callbacks).map(|callback| callback.selector).unwrap_or_default();
                let (success, data) = self.response(rng);
                rng.keep(&mut step.answers, MAX_ANSWERS, Answer { selector, success, data });
            }
            _ => self.mutate_fields(step, rng),
        }
    }

    /// A call to make while `host` waits: the same again, one that has worked before, or a new one.
    fn nested_call(&mut self, host: &Call, functions: &[FunctionId], rng: &mut Rng) -> Call {
        let can_repeat = role_of(host.sender) == Some(Role::AttackerContract);
        let sender = if can_repeat && rng.one_in(2) { host.sender } else { Cast::CONTRACTS.pick(rng) };
        let function = rng.pick(functions).copied().unwrap_or_default();
        let mut call = Call::default();
        match (rng.below(8), rng.pick(&self.catalog[function].examples)) {
            (0, _) => call = Call { replies: Vec::new(), ..host.clone() },
            (1, _) => call.clone_from(host),
            (2 | 3, Some(example)) => call.clone_from(&example.call),
            _ => self.make_call(function, sender, &mut call, rng),
        }
        let mut size = 0;
        call.visit(&mut |_| size += 1);
        if size > MAX_CALLS / 2 {
            call.replies.clear();
        }
        Call { sender, ..call }
    }

    /// The reply to one of the callbacks of `host`. Missing ones are added as attackers answer by default.
    fn reply_of<'c>(&self, host: &'c mut Call, rng: &mut Rng) -> &'c mut Reply {
        let callbacks = &self.catalog[self.catalog.function_of(host)].callbacks;
        let most = callbacks.iter().filter(|callback| !callback.is_static).count();
        let index = if rng.one_in(2) { 0 } else { rng.below(most.max(host.replies.len())) };
        let agree = || Reply { success: true, data: U256::ONE.to_be_bytes_vec(), calls: Vec::new() };
        host.replies.resize_with(host.replies.len().max(index + 1), agree);
        &mut host.replies[index]
    }

    /// Whether a callback succeeds, and what it returns.
    fn response(&mut self, rng: &mut Rng) -> (bool, Vec<u8>) {
        let attacker = Cast::CONTRACTS.pick(rng);
        let words = if rng.one_in(8) { 0 } else { rng.scale(3) };
        let data =
            (0..words).flat_map(|_| self.draw(Kind::Uint(256), attacker, rng).to_be_bytes::<32>()).collect();
        (!rng.one_in(4), data)
    }
}

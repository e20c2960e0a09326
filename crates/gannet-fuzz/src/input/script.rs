//! Random changes to what the attackers do during a step.

use alloy_primitives::{Address, U256};
use gannet_judge::{Answer, Call, Callback, Reply, Role, Step, role_of};

use super::catalog::FunctionId;
use super::field::{nth_call, size};
use super::generate::{Cast, Inputs};
use super::word::{Kind, read};
use crate::rng::Rng;

/// A step gets no more nested calls once it has this many.
const MAX_CALLS: usize = 20;
const MAX_ANSWERS: usize = 8;

/// The attacker contracts among the arguments of `call`.
pub(crate) fn named_attackers(call: &Call) -> impl Iterator<Item = Address> {
    let words =
        (4..call.data.len()).step_by(32).map(|offset| Address::from_word(read(&call.data, offset).into()));
    words.filter(|&address| role_of(address) == Some(Role::AttackerContract))
}

impl Inputs {
    /// Makes any one change. New calls are to one of `functions`.
    pub(crate) fn mutate_script(&mut self, step: &mut Step, functions: &[FunctionId], rng: &mut Rng) {
        let chosen = self.choose_host(&step.call, rng);
        let has_room = size(&step.call) < MAX_CALLS;
        let host = nth_call(&mut step.call, chosen);
        match rng.below(16) {
            0..8 if has_room => {
                let nested = self.nested_call(host, functions, rng);
                let calls = &mut self.reply_of(host, &step.answers, rng).calls;
                calls.insert(if rng.one_in(2) { calls.len() } else { rng.below(calls.len()) }, nested);
            }
            0..9 => {
                let calls = &mut self.reply_of(host, &step.answers, rng).calls;
                if !calls.is_empty() {
                    calls.remove(rng.below(calls.len()));
                }
            }
            9 => {
                let (success, data) = self.response(rng);
                let reply = self.reply_of(host, &step.answers, rng);
                (reply.success, reply.data) = (success, data);
            }
            10 => {
                let selector = rng.pick(self.callbacks_of(host)).map(|it| it.selector).unwrap_or_default();
                let (success, data) = self.response(rng);
                rng.keep(&mut step.answers, MAX_ANSWERS, Answer { selector, success, data });
            }
            11 | 12 if has_room => {
                let calls = &mut self.reply_of(host, &step.answers, rng).calls;
                if let Some(copy) = rng.pick(calls).filter(|call| size(call) < MAX_CALLS / 2).cloned() {
                    calls.insert(rng.below(calls.len()), copy);
                }
            }
            _ => self.mutate_fields(step, rng),
        }
    }

    /// Adds a call at the end of a reply, most often within the last call of the tree.
    pub(crate) fn nest_deeper(&mut self, step: &mut Step, functions: &[FunctionId], rng: &mut Rng) {
        let calls = size(&step.call);
        let chosen = if rng.one_in(2) { self.choose_host(&step.call, rng) } else { calls - 1 };
        if calls < MAX_CALLS {
            let host = nth_call(&mut step.call, chosen);
            let nested = self.nested_call(host, functions, rng);
            self.reply_of(host, &step.answers, rng).calls.push(nested);
        }
    }

    /// Makes `inner` the only nested call of `step`, whose own arguments may change to suit the state.
    pub(crate) fn nest_only(&mut self, step: &mut Step, inner: Call, rng: &mut Rng) {
        step.call.replies.iter_mut().for_each(|reply| reply.calls.clear());
        if rng.one_in(2) {
            self.mutate_call(self.catalog.function_of(&step.call), &mut step.call, rng);
        }
        self.reply_of(&mut step.call, &step.answers, rng).calls.push(inner);
    }

    fn callbacks_of(&self, call: &Call) -> &[Callback] {
        &self.catalog[self.catalog.function_of(call)].callbacks
    }

    /// The number of a call that is likely to call back.
    fn choose_host(&self, root: &Call, rng: &mut Rng) -> usize {
        let (mut index, mut chosen, mut total) = (0, 0, 0);
        root.visit(&mut |call| {
            // A function that only succeeds within a callback is not known to call back.
            let weight = if self.callbacks_of(call).is_empty() { 1 } else { 2 };
            total += weight;
            chosen = if rng.below(total) < weight { index } else { chosen };
            index += 1;
        });
        chosen
    }

    /// A call to make while `host` waits: the same again, one that has worked before, or a new one.
    fn nested_call(&mut self, host: &Call, functions: &[FunctionId], rng: &mut Rng) -> Call {
        let can_repeat = role_of(host.sender) == Some(Role::AttackerContract);
        let sender = if can_repeat && rng.one_in(3) { host.sender } else { Cast::CONTRACTS.pick(rng) };
        let function = rng.pick(functions).copied().unwrap_or_default();
        let mut call = Call::default();
        match (rng.below(8), rng.pick(&self.catalog[function].examples)) {
            (0, _) => call.clone_from(host),
            (1 | 2, Some(example)) => call.clone_from(&example.call),
            _ => self.make_call(function, sender, &mut call, rng),
        }
        if size(&call) > MAX_CALLS / 2 || rng.one_in(2) {
            call.replies.iter_mut().for_each(|reply| reply.calls.clear());
        }
        Call { sender, ..call }
    }

    /// The reply to one of the callbacks of `host`. A reply overrides the step's `answers`, so those that
    /// are added here repeat them.
    fn reply_of<'c>(&self, host: &'c mut Call, answers: &[Answer], rng: &mut Rng) -> &'c mut Reply {
        let callbacks = self.callbacks_of(host).iter().filter(|callback| !callback.is_static);
        let selectors: Vec<_> = callbacks.map(|callback| callback.selector).collect();
        // A nested call may open the way to a callback that the function alone never makes.
        let known = selectors.len().max(host.replies.len());
        let index = if rng.one_in(4) && host.replies.len() < MAX_ANSWERS {
            host.replies.len()
        } else {
            rng.below(known)
        };
        for missing in host.replies.len()..=index {
            let selector = selectors.get(missing).copied().unwrap_or_default();
            let turn = selectors.iter().take(missing).filter(|&&earlier| earlier == selector).count();
            let answer = answers.iter().filter(|answer| answer.selector == selector).take(turn + 1).last();
            let (success, data) =
                answer.map_or((true, U256::ONE.to_be_bytes_vec()), |it| (it.success, it.data.clone()));
            host.replies.push(Reply { success, data, calls: Vec::new() });
        }
        &mut host.replies[index]
    }

    /// Whether a callback succeeds, and what it returns.
    fn response(&mut self, rng: &mut Rng) -> (bool, Vec<u8>) {
        let attacker = Cast::CONTRACTS.pick(rng);
        let words = if rng.one_in(8) { 0 } else { rng.scale(3) };
        let word = |_| self.draw(Kind::Uint(256), attacker, rng).to_be_bytes::<32>();
        let data = (0..words).flat_map(word).collect();
        (!rng.one_in(4), data)
    }
}

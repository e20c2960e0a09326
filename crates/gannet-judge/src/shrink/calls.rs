//! Fewer steps, replies, nested calls and actors.

use alloy_primitives::{Address, U256};

use super::{CallAt, Shrinker};
use crate::{Advance, Call, Step, edit};

/// Up to this length, every run of steps and every pair of them is tried for removal.
const SHORT: usize = 40;

impl Shrinker<'_> {
    /// Removes halves, then quarters, and so on down to single steps.
    pub(super) fn remove_steps(&mut self) {
        let mut size = self.steps.len().next_power_of_two();
        while size > 0 {
            let mut start = 0;
            while start < self.steps.len() {
                if !self.remove(|index| (start..start + size).contains(&index)) {
                    start += size;
                }
            }
            size /= 2;
        }
    }

    /// Removes steps that only go together, like a move and the move back.
    pub(super) fn remove_runs(&mut self) {
        let mut first = 0;
        while first < self.steps.len() {
            let reach = if self.steps.len() <= SHORT { SHORT } else { 4 };
            let removed = (first + 1..self.steps.len().min(first + reach)).any(|last| {
                self.remove(|index| (first..=last).contains(&index))
                    || self.remove(|index| index == first || index == last)
            });
            first += usize::from(!removed);
        }
    }

    /// Folds a step into the next if both call one function, by adding their values and numbers.
    pub(super) fn fold_steps(&mut self) {
        for index in (1..self.steps.len()).rev() {
            let [mut first, mut sum] = [index - 1, index].map(|index| self.steps[index].call.clone());
            if (first.target, first.selector(), first.data.len())
                != (sum.target, sum.selector(), sum.data.len())
            {
                continue;
            }
            sum.value = sum.value.saturating_add(first.value);
            for (word, other) in edit::words(&mut sum).iter_mut().zip(edit::words(&mut first)) {
                if self.world.name_of(Address::from_word(word.into())).is_none() {
                    *word =
                        U256::from_be_bytes(*word).wrapping_add(U256::from_be_bytes(*other)).to_be_bytes();
                }
            }
            self.attempt(|steps| {
                steps[index].call = sum;
                edit::retain(steps, |other, _| other != index - 1);
            });
        }
    }

    fn remove(&mut self, is_gone: impl Fn(usize) -> bool) -> bool {
        let waits =
            self.steps.iter().enumerate().any(|(index, step)| is_gone(index) && !step.advance.is_none());
        self.attempt(|steps| edit::retain(steps, |index, _| !is_gone(index)))
            || waits
                && self.attempt(|steps| {
                    let gone = steps.iter_mut().enumerate().filter(|(index, _)| is_gone(*index));
                    gone.for_each(|(_, step)| step.advance = Advance::default());
                    edit::retain(steps, |index, _| !is_gone(index));
                })
    }

    pub(super) fn prune_trees(&mut self) {
        for step in 0..self.steps.len() {
            for answer in (0..self.steps[step].answers.len()).rev() {
                self.attempt(|steps| drop(steps[step].answers.remove(answer)));
            }
        }
        self.for_each_call(|shrinker, at, call| {
            if !call.replies.is_empty() && !shrinker.attempt_at(at, |call| call.replies.clear()) {
                while shrinker.prune_once(at) {}
            }
        });
    }

    fn prune_once(&mut self, at: CallAt) -> bool {
        let Some(call) = self.call(at) else { return false };
        call.replies.iter().enumerate().rev().any(|(index, reply)| {
            self.attempt_at(at, |call| drop(call.replies.remove(index)))
                || self.attempt_at(at, |call| call.replies[index].success = true)
                || reply
                    .calls
                    .iter()
                    .enumerate()
                    .rev()
                    .any(|(nth, nested)| self.unnest(at, index, nth, nested))
        })
    }

    /// Drops a nested call, puts it in its parent's place, or makes it a step of its own.
    fn unnest(&mut self, parent: CallAt, reply: usize, nth: usize, nested: &Call) -> bool {
        let take = |call: &mut Call| drop(call.replies[reply].calls.remove(nth));
        let mut hoist = |offset: usize| {
            self.attempt(|steps| {
                parent.edit(steps, take);
                let mut step = Step { answers: steps[parent.step].answers.clone(), ..nested.clone().into() };
                if offset == 0 {
                    step.advance = std::mem::take(&mut steps[parent.step].advance);
                }
                steps.insert(parent.step + offset, step);
            })
        };
        hoist(1)
            || hoist(0)
            || self.attempt_at(parent, take)
            || self.attempt_at(parent, |call| call.clone_from(nested))
    }

    pub(super) fn merge_actors(&mut self) {
        for actor in self.actors.clone() {
            for better in self.better_actors(actor) {
                if self.attempt(|steps| edit::rename(steps, actor, better)) {
                    break;
                }
            }
        }
    }
}

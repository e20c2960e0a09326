//! Rewrites of sequences, for the shrinker and for experiments.

use alloy_primitives::{Address, U256};

use crate::actors::{SECOND_USER, is_attacker, side};
use crate::{Advance, Call, Step};

pub(crate) fn is_honest(step: &Step) -> bool {
    !is_attacker(step.call.sender)
}

pub(crate) fn for_each_call(steps: &mut [Step], mut visitor: impl FnMut(&mut Call)) {
    steps.iter_mut().for_each(|step| step.call.visit_mut(&mut visitor));
}

/// Keeps the steps that pass. The time that the others waited passes before the next one that is kept.
pub(crate) fn retain(steps: &mut Vec<Step>, mut keep: impl FnMut(usize, &Step) -> bool) {
    let (mut index, mut owed) = (0, Advance::default());
    steps.retain_mut(|step| {
        let is_kept = keep(index, step);
        index += 1;
        owed = owed.then(step.advance);
        if is_kept {
            step.advance = std::mem::take(&mut owed);
        }
        is_kept
    });
}

/// Puts `new` wherever `old` sends, is called or is named.
pub(crate) fn rename(steps: &mut [Step], old: Address, new: Address) {
    for step in steps.iter_mut() {
        step.answers.iter_mut().for_each(|answer| replace(&mut answer.data, &old[..], &new[..]));
    }
    for_each_call(steps, |call| {
        [&mut call.sender, &mut call.target].into_iter().filter(|it| **it == old).for_each(|it| *it = new);
        replace(&mut call.data, &old[..], &new[..]);
        call.replies.iter_mut().for_each(|reply| replace(&mut reply.data, &old[..], &new[..]));
    });
}

fn replace(data: &mut [u8], old: &[u8], new: &[u8]) {
    for start in 0..(data.len() + 1).saturating_sub(old.len()) {
        if data[start..].starts_with(old) {
            data[start..][..new.len()].copy_from_slice(new);
        }
    }
}

/// The words after a call's selector.
pub(crate) fn words(call: &mut Call) -> &mut [[u8; 32]] {
    call.data.get_mut(4..).unwrap_or_default().as_chunks_mut().0
}

/// Sets the values and argument words that pass to `new`.
pub(crate) fn set_amounts(steps: &mut [Step], is_old: impl Fn(U256) -> bool, new: U256) {
    for_each_call(steps, |call| {
        if is_old(call.value) {
            call.value = new;
        }
        let old = words(call).iter_mut().filter(|word| is_old(U256::from_be_bytes(**word)));
        old.for_each(|word| *word = new.to_be_bytes());
    });
}

/// The same steps, but honest calls name another honest user wherever they named an attacker.
pub(crate) fn without_consent(steps: &[Step]) -> Vec<Step> {
    let mut steps = steps.to_vec();
    retain(&mut steps, |_, step| !is_honest(step) || !is_attacker(step.call.target));
    for step in steps.iter_mut().filter(|step| is_honest(step)) {
        side(true).for_each(|attacker| replace(&mut step.call.data, &attacker[..], &SECOND_USER[..]));
    }
    steps
}

/// What honest parties would do if there were no attackers.
pub(crate) fn honest_only(steps: &[Step]) -> Vec<Step> {
    let mut steps = steps.to_vec();
    retain(&mut steps, |_, step| is_honest(step));
    steps.iter_mut().for_each(|step| step.call.replies.clear());
    steps
}

/// The attackers' steps alone.
pub(crate) fn attack_only(steps: &[Step]) -> Vec<Step> {
    let mut steps = steps.to_vec();
    retain(&mut steps, |_, step| !is_honest(step));
    steps
}

/// The attackers' steps with no waiting.
pub(crate) fn attack_at_once(steps: &[Step]) -> Vec<Step> {
    let attack = steps.iter().filter(|step| !is_honest(step));
    attack.map(|step| Step { advance: Advance::default(), ..step.clone() }).collect()
}

/// The same steps with all honest ones first, so that none of them can be a response to an attacker. Waits
/// move with their steps, or else stay between the attackers' steps.
pub(crate) fn honest_first(steps: &[Step]) -> [Vec<Step>; 2] {
    let mut moved = steps.to_vec();
    moved.sort_by_key(|step| !is_honest(step));
    let attack = attack_only(steps);
    let honest = steps.iter().filter(|step| is_honest(step));
    [moved, honest.map(|step| Step { advance: Advance::default(), ..step.clone() }).chain(attack).collect()]
}

/// The same steps without their `nth` nested call, if there is one.
pub(crate) fn without_nested_call(steps: &[Step], nth: usize) -> Option<Vec<Step>> {
    let (mut steps, mut seen) = (steps.to_vec(), 0);
    for_each_call(&mut steps, |call| {
        for reply in &mut call.replies {
            reply.calls.retain(|_| {
                seen += 1;
                seen != nth + 1
            });
        }
    });
    (seen > nth).then_some(steps)
}

/// How many steps lead up to the last honest one, that one included.
pub(crate) fn honest_part(steps: &[Step]) -> usize {
    steps.iter().rposition(is_honest).map_or(0, |last| last + 1)
}

/// Whether an honest step comes after an attacker's.
pub(crate) fn is_interleaved(steps: &[Step]) -> bool {
    !steps[..honest_part(steps)].iter().all(is_honest)
}

/// The same calls, each a transaction of its own after the one that it was nested in.
pub(crate) fn flattened(steps: &[Step]) -> Vec<Step> {
    let mut flat = Vec::new();
    for step in steps {
        let mut advance = step.advance;
        step.call.visit(&mut |call| {
            let mut call = call.clone();
            call.replies.iter_mut().for_each(|reply| reply.calls.clear());
            flat.push(Step { advance: std::mem::take(&mut advance), call, answers: step.answers.clone() });
        });
    }
    flat
}

/// The wei that attackers send along with their calls.
pub(crate) fn stake(steps: &[Step]) -> U256 {
    let mut stake = U256::ZERO;
    let mut add =
        |call: &Call| stake = stake.saturating_add(call.value * U256::from(is_attacker(call.sender)));
    steps.iter().for_each(|step| step.call.visit(&mut add));
    stake
}

/// Every way to set one argument word of a chosen step to one of `numbers`.
pub(crate) fn variants(
    steps: &[Step],
    is_chosen: impl Fn(&Step) -> bool,
    numbers: &[U256],
) -> impl Iterator<Item = Vec<Step>> {
    const MAX_WORDS: usize = 16;
    let chosen = steps.iter().enumerate().filter(move |(_, step)| is_chosen(step));
    let words = chosen.flat_map(|(index, step)| {
        (0..MAX_WORDS.min(step.call.data.len().saturating_sub(4) / 32)).map(move |word| (index, word))
    });
    words.flat_map(move |(index, word)| {
        numbers.iter().map(move |number| {
            let mut steps = steps.to_vec();
            self::words(&mut steps[index].call)[word] = number.to_be_bytes();
            steps
        })
    })
}

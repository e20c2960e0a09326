//! A source-level operation that wraps, and whose wrong result lasts.

use std::collections::HashMap;

use alloy_primitives::{Address, U256};
use gannet_evm::Machine;
use gannet_project::Operation;
use itertools::Itertools;

use super::blame::Blame;
use super::taint::Effect;
use super::{hash, verdict};
use crate::catalog::Known;
use crate::recording::Recording;
use crate::{Harm, Kind, Verdict};

/// Where a wrong result ends up.
enum Outcome {
    Store(Address, U256),
    Call(Harm),
}

pub(super) fn examine(recording: &Recording<'_>, before: &impl Machine) -> Vec<Verdict> {
    let taint = &recording.taint;
    let lasting = |effect: &Effect| match *effect {
        Effect::Store { contract, slot, value, wrap } => {
            let is_last =
                taint.last_store(contract, slot).is_some_and(|last| last.0 == value && last.1 == wrap);
            let is_telling = before.storage(contract, slot) != value;
            let wrap = wrap.filter(|_| is_last)?;
            Some((wrap, is_telling, Outcome::Store(contract, slot)))
        }
        Effect::Call { frame, wrap, in_value } => {
            let frame = Some(&recording.frames[frame]).filter(|frame| frame.committed && !frame.is_static)?;
            let harm = match in_value {
                true => Harm::WrongPayment { to: frame.address, amount: frame.value },
                false => Harm::WrongCall { to: frame.code_address, calldata: frame.input.clone() },
            };
            Some((wrap, true, Outcome::Call(harm)))
        }
    };
    // A test can tell a slot that changed from a fixed contract's revert, so such an effect comes first.
    let effects = taint.effects.iter().filter_map(lasting).sorted_by_key(|(_, is_telling, _)| !is_telling);
    let effects = effects.unique_by(|(wrap, ..)| std::ptr::from_ref(taint.wraps[*wrap].operation));
    let describe = |(wrap, is_telling, outcome): (usize, bool, Outcome)| {
        let wrap = &taint.wraps[wrap];
        let (frame, operation) = (&recording.frames[wrap.frame], wrap.operation);
        let harm = match outcome {
            Outcome::Call(harm) => harm,
            Outcome::Store(contract, slot) if is_telling => wrong_store(recording, before, contract, slot)?,
            Outcome::Store(..) => other_change(recording, before)?,
        };
        let function = recording.entry_of(wrap.frame).function_name();
        let kind = format!("{}int{}", if operation.signed { "" } else { "u" }, operation.bits);
        let name = match operation.operator {
            '+' => "addition",
            '-' => "subtraction",
            '*' => "multiplication",
            _ => "power",
        };
        let blame = blame(frame.known?, operation)?;
        let title = format!("{kind} {name} wraps in {function}");
        Some(verdict(Kind::Overflow, blame, function, title, harm))
    };
    effects.filter_map(describe).collect()
}

/// A wrapped zero may leave its own slot as it was while the call goes through and changes others.
fn other_change(recording: &Recording<'_>, before: &impl Machine) -> Option<Harm> {
    recording.taint.effects.iter().rev().find_map(|effect| {
        let Effect::Store { contract, slot, .. } = *effect else { return None };
        let (value, _) = recording.taint.last_store(contract, slot)?;
        (before.storage(contract, slot) != value).then(|| wrong_store(recording, before, contract, slot))?
    })
}

/// Describes the last change of a slot so that a test can find it wherever the variable has moved.
fn wrong_store(recording: &Recording<'_>, before: &impl Machine, of: Address, key: U256) -> Option<Harm> {
    let (mut values, mut changes) = (HashMap::new(), Vec::new());
    for effect in &recording.taint.effects {
        let Effect::Store { contract, slot, value, wrap } = *effect else { continue };
        if contract == of {
            let old = values.insert(slot, value).unwrap_or_else(|| before.storage(of, slot));
            let flipped = (old ^ value) >> ((old ^ value).trailing_zeros() / 8 * 8);
            changes.extend((old != value).then_some((slot, value, flipped, wrap.is_none())));
        }
    }
    changes.retain(|(slot, value, ..)| values[slot] == *value);
    let (slot, value, flipped, _) = changes.remove(changes.iter().rposition(|change| change.0 == key)?);
    changes.retain(|&(_, other, bits, is_right)| is_right && (other == value || bits == flipped));
    Some(Harm::WrongStore { contract: of, slot, value, flipped, lookalikes: changes.len() })
}

fn blame(known: &Known, operation: &Operation) -> Option<Blame> {
    let location = known.code()?.locate(operation.pc)?;
    let end = location.span.end;
    let blame = Blame::from(location);
    Some(Blame { key: hash((blame.key, end)), ..blame })
}

/// The identity that a lasting wrap of `operation` would have.
pub(crate) fn identity(known: &Known, operation: &Operation) -> Option<u64> {
    blame(known, operation).map(|blame| hash((Kind::Overflow, blame.key)))
}

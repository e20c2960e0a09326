//! A source-level operation that wraps, and whose wrong result lasts.

use gannet_evm::Machine;
use gannet_project::Operation;
use itertools::Itertools;

use super::blame::Blame;
use super::taint::Effect;
use super::{hash, verdict};
use crate::catalog::Known;
use crate::recording::Recording;
use crate::{Harm, Kind, Verdict};

pub(super) fn examine(recording: &Recording<'_>, before: &impl Machine) -> Vec<Verdict> {
    let taint = &recording.taint;
    let lasting = |effect: &Effect| match *effect {
        Effect::Store { contract, slot, value, wrap } => {
            let harm = Harm::WrongStore { contract, slot, value };
            let is_last =
                taint.last_store(contract, slot).is_some_and(|last| last.0 == value && last.1 == wrap);
            let is_telling = before.storage(contract, slot) != value;
            Some((wrap.filter(|_| is_last)?, is_telling, harm))
        }
        Effect::Call { frame, wrap, in_value } => {
            let frame = Some(&recording.frames[frame]).filter(|frame| frame.committed && !frame.is_static)?;
            let harm = match in_value {
                true => Harm::WrongPayment { to: frame.address, amount: frame.value },
                false => Harm::WrongCall { to: frame.code_address, calldata: frame.input.clone() },
            };
            Some((wrap, true, harm))
        }
    };
    // A test can tell a slot that changed from a fixed contract's revert, so such an effect comes first.
    let effects = taint.effects.iter().filter_map(lasting).sorted_by_key(|(_, is_telling, _)| !is_telling);
    let describe = |(wrap, is_telling, harm): (usize, bool, Harm)| {
        let wrap = &taint.wraps[wrap];
        let (frame, operation) = (&recording.frames[wrap.frame], wrap.operation);
        let harm = if is_telling { harm } else { other_change(recording, before)? };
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
        (before.storage(contract, slot) != value).then_some(Harm::WrongStore { contract, slot, value })
    })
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

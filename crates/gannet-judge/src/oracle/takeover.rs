//! A contract that self-destructs for an attacker, or runs an attacker's code as its own.

use alloy_primitives::{Address, U256};
use gannet_evm::Machine;

use super::{blame, verdict};
use crate::actors::is_attacker;
use crate::recording::{Act, Frame, Recording};
use crate::{Harm, Kind, Oracle, SCRIPT, Verdict, World};

pub(super) fn examine(world: &World, recording: &Recording<'_>, before: &impl Machine) -> Vec<Verdict> {
    let takeover = |index| {
        selfdestruct(world, recording, index, before).or_else(|| delegatecall(world, recording, index))
    };
    (0..recording.frames.len()).filter_map(takeover).collect()
}

fn selfdestruct(
    world: &World,
    recording: &Recording<'_>,
    index: usize,
    before: &impl Machine,
) -> Option<Verdict> {
    let frame = &recording.frames[index];
    let (contract, beneficiary) = (frame.address, frame.beneficiary()?);
    let entry = recording.entry_of(index);
    let function = entry.function_name();
    let title = if is_attacker(beneficiary) && world.is_on(Oracle::Selfdestruct) {
        format!("{function} self-destructs the contract in favour of an attacker")
    } else if is_attacker(entry.caller) && world.is_on(Oracle::AnySelfdestruct) {
        format!("an attacker makes the contract self-destruct through {function}")
    } else {
        return None;
    };
    let harm =
        Harm::Selfdestruct { contract, beneficiary, amount: balance_at_end(recording, contract, before) };
    Some(verdict(Kind::Selfdestruct, blame::call(frame, &frame.trail), function, title, harm))
}

/// What `contract` would hold after the transaction if it did not self-destruct.
pub(super) fn balance_at_end(recording: &Recording<'_>, contract: Address, before: &impl Machine) -> U256 {
    let sum = |side: fn(&Frame<'_>) -> Address| -> U256 {
        recording.frames.iter().filter(|frame| side(frame) == contract).map(Frame::payment).sum()
    };
    (before.balance(contract) + sum(|frame| frame.address)).saturating_sub(sum(|frame| frame.caller))
}

/// It counts once the attacker's code has written to the script as the victim, which shows that it could
/// write anything and that the effect commits.
fn delegatecall(world: &World, recording: &Recording<'_>, index: usize) -> Option<Verdict> {
    let frame = &recording.frames[index];
    let reaches_script = |act: &Act| matches!(act, Act::Call(at) if recording.frames[*at].address == SCRIPT && recording.frames[*at].committed);
    let is_borrowed = frame.address != frame.code_address && is_attacker(frame.code_address);
    if !(is_borrowed && world.is_on(Oracle::Delegatecall) && frame.acts.iter().any(reaches_script)) {
        return None;
    }
    let function = recording.entry_of(index).function_name();
    let title = format!("{function} runs an attacker's code through delegatecall");
    let blame = blame::call(&recording.frames[frame.parent?], &frame.site);
    let harm = Harm::Delegatecall { from: frame.address, to: frame.code_address };
    Some(verdict(Kind::Delegatecall, blame, function, title, harm))
}

//! The payment that completes a theft or a leak.

use alloy_primitives::utils::format_ether;
use alloy_primitives::{Address, U256};
use gannet_evm::Machine;

use super::takeover::balance_at_end;
use super::{blame, verdict};
use crate::actors::{self, is_attacker};
use crate::recording::Recording;
use crate::{BalanceChange, Harm, Kind, Oracle, Step, Verdict, World, role_of};

impl World {
    /// Whether ether sent to `address` is gone to someone with no part in the world.
    pub(crate) fn is_stranger(&self, machine: &impl Machine, address: Address) -> bool {
        !address.is_zero()
            && role_of(address).is_none()
            && machine.nonce(address) == 0
            && machine.code(address).is_empty()
    }
}

pub(super) fn examine(world: &World, recording: &Recording<'_>, before: &impl Machine) -> Vec<Verdict> {
    let mut payments = Vec::new();
    for (index, frame) in recording.frames.iter().enumerate() {
        if let Some(parent) = frame.parent.filter(|_| frame.kind != gannet_evm::CallKind::Create) {
            payments.push((parent, &frame.site, frame.address, frame.payment()));
        }
        if let Some(beneficiary) = frame.beneficiary() {
            payments.push((
                index,
                &frame.trail,
                beneficiary,
                balance_at_end(recording, frame.address, before),
            ));
        }
    }
    payments.retain(|&(payer, _, _, amount)| !amount.is_zero() && recording.frames[payer].is_contract());

    let mut verdicts = Vec::new();
    let theft = payments.iter().rfind(|payment| is_attacker(payment.2));
    if let Some(&(payer, trail, ..)) = theft.filter(|_| world.is_on(Oracle::EtherTheft)) {
        let function = recording.entry_of(payer).function_name();
        let title = format!("{function} pays an attacker");
        let harm = Harm::Theft { gain: U256::ZERO, changes: Vec::new() };
        verdicts.push(verdict(
            Kind::EtherTheft,
            blame::call(&recording.frames[payer], trail),
            function,
            title,
            harm,
        ));
    }
    let leak = payments
        .iter()
        .rfind(|payment| world.is_on(Oracle::EtherLeak) && world.is_stranger(before, payment.2));
    if let Some(&(payer, trail, to, amount)) = leak {
        let function = recording.entry_of(payer).function_name();
        let title =
            format!("an attacker sends {} of others' to a stranger through {function}", ether(amount));
        let blame = blame::call(&recording.frames[payer], trail);
        verdicts.push(verdict(Kind::EtherLeak, blame, function, title, Harm::Leak { to, amount }));
    }
    verdicts
}

/// Makes a payment to an attacker a theft, if the attackers are richer for it `after` the step.
pub(crate) fn complete(world: &World, mut verdict: Verdict, after: &impl Machine) -> Option<Verdict> {
    if verdict.kind == Kind::EtherTheft {
        let gain = U256::try_from(actors::gain(after)).ok().filter(|gain| !gain.is_zero())?;

        verdict.harm = Harm::Theft { gain, changes: changes(world, after, []) };
    }
    Some(verdict)
}

/// Names the first re-entrant call of `steps`, or without one the function that pays.
pub(crate) fn theft_title(world: &World, gain: U256, payer: &str, steps: &[Step]) -> String {
    let nested = steps.iter().flat_map(|step| &step.call.replies).find_map(|reply| reply.calls.first());
    match nested.and_then(|call| world.function_of(call)) {
        Some(function) => {
            format!("attacker gains {} through re-entry into {}()", ether(gain), function.name())
        }
        None => format!("attacker gains {} through {payer}", ether(gain)),
    }
}

/// The named accounts, and those of `others`, whose balance is not what it was in the root.
pub(crate) fn changes(
    world: &World,
    after: &impl Machine,
    others: impl IntoIterator<Item = Address>,
) -> Vec<BalanceChange> {
    let named = world.accounts.iter().map(|&(_, address, before)| (address, before));
    let unnamed =
        others.into_iter().filter(|other| world.name_of(*other).is_none()).map(|it| (it, U256::ZERO));
    (named.chain(unnamed).map(|(account, before)| BalanceChange {
        account,
        before,
        after: after.balance(account),
    }))
    .filter(|change| change.before != change.after)
    .collect()
}

/// An amount in ether where that is short, and in wei otherwise.
fn ether(wei: U256) -> String {
    let text = format_ether(wei);
    let text = text.trim_end_matches('0').trim_end_matches('.');
    if text.starts_with("0.0000") { format!("{wei} wei") } else { format!("{text} ether") }
}

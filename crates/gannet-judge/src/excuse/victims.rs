//! What honest parties lose or get when the attackers gain.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, U256};
use gannet_evm::Machine;
use itertools::Itertools;

use crate::actors::{SECOND_USER, is_attacker, is_named, profit, side};
use crate::edit::{self, is_honest, variants};
use crate::lab::Lab;
use crate::{ACTORS, Call, DEPLOYER, Function, Step};

/// Someone who has never dealt with the contract.
const BYSTANDER: Address = Address::repeat_byte(0xb9);

impl Lab<'_> {
    /// Honest parties would succeed without the attackers too, and would then be paid more.
    pub(super) fn diverts(&mut self, steps: &[Step]) -> bool {
        let alone = edit::honest_only(steps);
        !self.successes(&alone).contains(&false) && self.honest_receipts(&alone) > self.honest_receipts(steps)
    }

    /// The attackers first take a place that only one can have, and users then lose their claims.
    pub(super) fn seizes(&mut self, steps: &[Step]) -> bool {
        let mut early = (0..edit::honest_part(steps)).filter(|&index| !is_honest(&steps[index]));
        let is_exclusive = |index: usize| {
            let rival = Call { sender: SECOND_USER, ..steps[index].call.clone() };
            self.after(&steps[..=index], |lab| !lab.run(&rival.into()).is_success())
        };
        early.any(is_exclusive) && self.costs_a_claim(steps)
    }

    /// A user who paid could get ether back after the last honest step, and can get less at the end.
    pub(super) fn costs_a_claim(&mut self, steps: &[Step]) -> bool {
        let honest_part = &steps[..edit::honest_part(steps)];
        deposits(steps).any(|(user, paid)| {
            let [before, after] = [honest_part, steps].map(|steps| self.claims(steps, user, paid));
            before.iter().max() > after.iter().max()
        })
    }

    /// The most that the attackers' calls add to what one plain call pays a user who paid.
    fn credited(&mut self, steps: &[Step]) -> U256 {
        // The time passes all the same, so a lock that runs out is no credit.
        let mut idle = steps.to_vec();
        idle.iter_mut().filter(|step| !is_honest(step)).for_each(|step| step.call.target = BYSTANDER);
        let rises = deposits(steps).flat_map(|(user, paid)| {
            let [before, after] = [&idle, steps].map(|steps| self.claims(steps, user, paid));
            after.into_iter().zip(before).map(|(after, before)| after.saturating_sub(before))
        });
        rises.max().unwrap_or_default()
    }

    /// What each plain call pays `user` after `steps`, beyond what it would pay anyone.
    fn claims(&mut self, steps: &[Step], user: Address, paid: U256) -> Vec<U256> {
        self.play(steps);
        let functions = self.functions().filter(|(_, function)| !function.view);
        let calls = functions.cartesian_product([paid, U256::ZERO, U256::ONE]);
        let claims = calls.map(|((target, function), number)| {
            let [own, anyones] = [user, BYSTANDER].map(|sender| {
                let Some(call) = plain_call(sender, target, function, number) else { return U256::ZERO };
                self.aside(|lab| {
                    let before = lab.evm.balance(sender);
                    lab.run(&call.into());
                    lab.evm.balance(sender).saturating_sub(before)
                })
            });
            own.saturating_sub(anyones)
        });
        claims.collect()
    }

    /// The wei that honest actors are paid, counting each step in which one ends richer.
    fn honest_receipts(&mut self, steps: &[Step]) -> i128 {
        let profits = |lab: &Self| side(false).map(|actor| profit(&lab.evm, actor)).collect_vec();
        self.after(&[], |lab| {
            let receipts = steps.iter().map(|step| {
                let before = profits(lab);
                lab.run(step);
                profits(lab).iter().zip(before).map(|(after, before)| (after - before).max(0)).sum::<i128>()
            });
            receipts.sum()
        })
    }

    /// An honest party gets something for its ether, or had its chance, although it acted first.
    pub(super) fn is_deal(&mut self, steps: &[Step]) -> bool {
        self.is_trade(steps) || self.is_wager(steps) || self.is_fee(steps) || shares_a_secret(steps)
    }

    /// The attackers hand something over to an honest party: an item's ownership, or part of a holding.
    fn is_trade(&mut self, steps: &[Step]) -> bool {
        let Some((_, before)) = steps.split_last() else { return false };
        let is_trusted = |address| crate::role_of(address).is_some_and(|role| !role.is_attacker());
        if self.replaces(steps, before.len(), is_attacker, is_trusted) {
            return true;
        }
        let is_holding = |function: &Function| function.view && function.inputs == [DynSolType::Address];
        self.functions().filter(|(_, function)| is_holding(function)).any(|(target, function)| {
            let [theirs, ours] = [true, false].map(|attackers| {
                [before, steps]
                    .map(|steps| self.after(steps, |lab| lab.holdings(target, function, attackers)))
            });
            theirs[0] > theirs[1] && ours[1] > ours[0]
        })
    }

    fn holdings(&mut self, target: Address, function: &Function, attackers: bool) -> U256 {
        let calls = side(attackers).filter_map(|holder| plain_call(holder, target, function, U256::ZERO));
        calls.fold(U256::ZERO, |sum, call| {
            let succeeds = self.run(&call.into()).is_success();
            let word = self.evm.output().first_chunk::<32>().filter(|_| succeeds);
            sum.saturating_add(word.map_or(U256::ZERO, |word| U256::from_be_bytes(*word)))
        })
    }

    /// The attackers pay or credit honest parties far more than they gain, as a keeper's call does.
    fn is_fee(&mut self, steps: &[Step]) -> bool {
        let Some((_, before)) = steps.split_last() else { return false };
        let enough = 4 * self.play(steps).gain;
        self.honest_receipts(steps) - self.honest_receipts(before) >= enough
            || edit::stake(steps).is_zero() && self.credited(steps).saturating_to::<i128>() >= enough
    }

    /// Both sides stake, and the honest side would have won with another move or by playing last.
    fn is_wager(&mut self, steps: &[Step]) -> bool {
        let stakes = steps.iter().filter(|step| !step.call.value.is_zero()).collect_vec();
        let (honest, hostile): (Vec<&Step>, Vec<_>) = stakes.iter().partition(|step| is_honest(step));
        let (Some(opponent), Some(player)) = (honest.first(), hostile.last()) else { return false };
        let (opponent, player) = (opponent.call.sender, player.call.sender);
        let is_one_game = stakes.iter().map(|step| &step.call.data).all_equal() && !self.costs_a_claim(steps);
        let swapped = is_one_game.then(|| {
            let mut steps = steps.to_vec();
            [(opponent, BYSTANDER), (player, opponent), (BYSTANDER, player)]
                .into_iter()
                .for_each(|(old, new)| edit::rename(&mut steps, old, new));
            steps
        });
        // The winner may have to collect, as the attacker does after the last stake.
        let mut wins = |steps: &[Step]| {
            let mut collected = steps.to_vec();
            let collecting = collected.iter_mut().rev().take_while(|step| step.call.value.is_zero());
            collecting.for_each(|step| step.call.sender = opponent);
            [steps, &collected]
                .into_iter()
                .any(|steps| self.after(steps, |lab| profit(&lab.evm, opponent) > 0))
        };
        let moves = [0u8, 1, 2, 3].map(U256::from);
        !wins(steps) && variants(steps, |_| true, &moves).chain(swapped).any(|steps| wins(&steps))
    }

    /// Whether the `index`th step overwrites an actor's address in storage, with another's or with none.
    pub(super) fn replaces(
        &mut self,
        steps: &[Step],
        index: usize,
        is_old: impl Fn(Address) -> bool,
        is_new: impl Fn(Address) -> bool,
    ) -> bool {
        let held = |word: &U256| {
            let mut actors = ACTORS.iter().map(|actor| actor.address);
            actors.find(|actor| is_named(*actor, &word.to_be_bytes::<32>())).unwrap_or_default()
        };
        self.after(&steps[..index], |lab| {
            lab.run_observed(&steps[index], |evm, _| {
                evm.writes().any(|write| is_old(held(write.old)) && is_new(held(write.new)))
            })
        })
    }
}

impl<'w> Lab<'w> {
    fn functions(&self) -> impl Iterator<Item = (Address, &'w Function)> + use<'w> {
        self.world
            .targets
            .iter()
            .flat_map(|target| target.functions.iter().map(|function| (target.address, function)))
    }
}

/// Each user who pays in, and how much.
fn deposits(steps: &[Step]) -> impl Iterator<Item = (Address, U256)> {
    let payments =
        steps.iter().filter(|step| is_honest(step)).map(|step| (step.call.sender, step.call.value));
    payments.filter(|(payer, paid)| *payer != DEPLOYER && !paid.is_zero())
}

/// A call whose numbers are all `number` and whose addresses are all its sender.
fn plain_call(sender: Address, target: Address, function: &Function, number: U256) -> Option<Call> {
    let arguments = function.inputs.iter().map(|kind| match kind {
        DynSolType::Address => Some(sender.into()),
        DynSolType::Uint(_) | DynSolType::Int(_) => Some(number.into()),
        DynSolType::Bool => Some(true.into()),
        DynSolType::Bytes | DynSolType::String => Some(DynSolValue::Bytes(Vec::new())),
        _ => None,
    });
    let data = function.encode(&DynSolValue::Tuple(arguments.collect::<Option<_>>()?));
    Some(Call { sender, target, data, ..Call::default() })
}

/// Whether an honest step still needs something like a hash, which the attackers do not merely copy. The
/// search knows what is behind it because it plays both sides, but a real attacker would not.
pub(super) fn shares_a_secret(steps: &[Step]) -> bool {
    let (honest, hostile): (Vec<&Step>, Vec<_>) = steps.iter().partition(|step| is_honest(step));
    let is_copied = |word: &[u8]| hostile.iter().any(|step| step.call.data.windows(32).any(|it| it == word));
    let mut words =
        honest.iter().flat_map(|step| step.call.data.get(4..).unwrap_or_default().chunks_exact(32));
    words.any(|word| word.iter().unique().count() > 22 && !is_copied(word))
}

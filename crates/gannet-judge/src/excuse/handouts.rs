//! Designs that give anyone a little: faucets, welcome gifts and a keeper's bounty.

use alloy_primitives::U256;
use gannet_evm::Machine;
use itertools::Itertools;

use super::designs::PLENTY;
use crate::actors::{SECOND_USER, USER, is_named, profit, side};
use crate::edit::{self, is_honest};
use crate::lab::Lab;
use crate::{Call, DEPLOYER, ETHER, Step};

/// A faucet hands out no more than this at a time.
const MAX_DRIP: i128 = ETHER as i128;
const MAX_GIFT: i128 = MAX_DRIP / 100;
/// A bounty is at most 2% of what the contract holds.
const MAX_BOUNTY: i128 = PLENTY as i128 / 50;

impl Lab<'_> {
    /// The attackers pay nothing, take no role, and get little.
    pub(super) fn is_faucet(&mut self, steps: &[Step]) -> bool {
        edit::stake(steps).is_zero() && self.gains_at_most(steps, MAX_DRIP) && !self.takes_a_role(steps)
    }

    /// The attackers net very little and only once, as with a cashback or an airdrop. That may leave the
    /// contract short, but it comes out of no particular user's deposit.
    pub(super) fn is_welcome_gift(&mut self, steps: &[Step]) -> bool {
        let twice = [steps, &edit::attack_at_once(steps)].concat();
        let is_once =
            self.successes(&twice).contains(&false) || self.play(&twice).gain <= self.play(steps).gain;
        let (honest, attack) = steps.split_at(edit::honest_part(steps));
        let mut deposits = edit::honest_only(honest);
        deposits.retain(|step| step.call.sender != DEPLOYER && !step.call.value.is_zero());
        for call in deposits.iter_mut().map(|step| &mut step.call) {
            call.sender = if call.sender == USER { SECOND_USER } else { USER };
        }
        (is_once && self.gains_at_most(steps, MAX_GIFT) && !self.takes_a_role(steps))
            && !self.costs_a_claim(&[honest, &deposits, attack].concat())
    }

    /// The attackers pay nothing and get a small share of the balance, which nobody can get again at once.
    pub(super) fn is_bounty(&mut self, steps: &[Step]) -> bool {
        let mut rival = edit::attack_at_once(steps);
        side(true).for_each(|attacker| edit::rename(&mut rival, attacker, SECOND_USER));
        let (honest, attack) = steps.split_at(edit::honest_part(steps));
        let [some, more] = [PLENTY, 2 * PLENTY].map(|wei| {
            self.after(honest, |lab| {
                lab.fund_targets(|balance| balance + U256::from(wei));
                let (gain, before) = (lab.run_all(attack), profit(&lab.evm, SECOND_USER));
                lab.run_all(&rival);
                (profit(&lab.evm, SECOND_USER) <= before).then_some(gain)
            })
        });
        some.zip(more).is_some_and(|(some, more)| 0 < some && some + some / 2 < more)
            && edit::stake(steps).is_zero()
            && self.gains_at_most(steps, MAX_BOUNTY)
    }

    /// The attackers name no victim, and stay within `limit` however much there is and they ask for.
    fn gains_at_most(&mut self, steps: &[Step], limit: i128) -> bool {
        let names_victim =
            |step: &Step| !is_honest(step) && side(false).any(|it| is_named(it, &step.call.data));
        let much = U256::from(1234 * ETHER);
        let (mut richer, mut greedier) = (steps.to_vec(), steps.to_vec());
        for paid in steps.iter().map(|step| step.call.value).filter(|paid| !paid.is_zero()).unique() {
            edit::set_amounts(&mut richer, |amount| amount == paid, much);
        }
        edit::set_amounts(&mut greedier, |amount| (1..128).contains(&amount.bit_len()), much);
        !steps.iter().any(names_victim)
            && self.best_gain_if_rich(steps) <= limit
            && [richer, greedier].iter().all(|steps| self.gain_if_rich(steps) <= limit)
    }

    /// The paying call is at first for the deployer and not for the attackers, and spends no credit of theirs.
    fn takes_a_role(&mut self, steps: &[Step]) -> bool {
        let Some((last, before)) = steps.split_last() else { return false };
        let honest = edit::honest_only(before);
        let [for_deployer, for_attacker] = [DEPLOYER, last.call.sender].map(|sender| {
            let step = Step { call: Call { sender, ..last.call.clone() }, ..last.clone() };
            self.after(&honest, |lab| {
                let balance = lab.evm.balance(last.call.target);
                lab.run(&step);
                lab.evm.balance(last.call.target) < balance
            })
        });
        for_deployer && !for_attacker && self.pays_off_the_books(before, last)
    }
}

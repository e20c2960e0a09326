//! Designs that pay attackers on purpose, each recognised by how the gain responds to a change.

use alloy_primitives::{Address, U256};
use gannet_evm::{Block, Machine};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::actors::{SECOND_USER, profit, side};
use crate::edit::{self, is_honest, variants};
use crate::lab::Lab;
use crate::{DEPLOYER, ETHER, Step};

/// Enough to see a game lose that is won 99 times in 100.
const DRAWS: u64 = 512;
pub(super) const PLENTY: u128 = 1_000_000 * ETHER;
const YEAR: u64 = 365 * 86_400;

impl Lab<'_> {
    pub(super) fn is_giveaway(&mut self, steps: &[Step]) -> bool {
        let world = self.world;
        let is_listed = |step: &Step| {
            let function = world.function_of(&step.call).filter(|_| !step.call.is_reentered());
            function.is_some_and(|it| {
                world.settings.giveaways.iter().any(|name| *name == it.signature || name == it.name())
            })
        };
        steps.iter().any(is_listed)
    }

    /// The gain vanishes under other randomness, or comes and goes as the time or the block number moves on.
    pub(super) fn is_lottery(&mut self, steps: &[Step]) -> bool {
        let mut rng = SmallRng::seed_from_u64(0);
        let mut redrawn = steps.to_vec();
        let mut loses = |lab: &mut Self| {
            lab.change_block(|block| {
                (block.hash_salt, block.coinbase) = (rng.random(), Address::new(rng.random()))
            });
            for (index, (step, original)) in redrawn.iter_mut().zip(steps).enumerate() {
                let is_new_block = index == 0 || !original.advance.is_none();
                step.advance.prevrandao = is_new_block.then(|| U256::from_limbs(rng.random()));
            }
            lab.run_all(&redrawn) <= 0
        };
        (0..DRAWS).any(|_| self.after(&[], &mut loses))
            || self.flickers(steps, |block, offset| block.timestamp += offset)
            || self.flickers(steps, |block, offset| block.number += offset)
    }

    /// A gain that lasts for a while and then ends is a window of opportunity, not luck.
    fn flickers(&mut self, steps: &[Step], shift: fn(&mut Block, u64)) -> bool {
        let mut wins = (1..DRAWS).map(|offset| {
            self.after(&[], |lab| {
                lab.change_block(|block| shift(block, offset));
                lab.run_all(steps) > 0
            })
        });
        wins.position(|wins| !wins).is_some_and(|first_loss| first_loss == 0 || wins.any(|wins| wins))
    }

    /// The gain needs waiting, and either grows with it or is a fraction of a deposit.
    pub(super) fn is_interest(&mut self, steps: &[Step]) -> bool {
        let with_waits = |wait: fn(u64) -> u64| {
            let mut steps = steps.to_vec();
            for advance in steps.iter_mut().map(|step| &mut step.advance) {
                (advance.seconds, advance.blocks) = (wait(advance.seconds), wait(advance.blocks));
            }
            steps
        };
        let needs_waiting = self.play(&with_waits(|_| 0)).gain <= 0;
        needs_waiting && {
            let longer =
                with_waits(|wait| if wait == 0 { 0 } else { wait.saturating_mul(2).saturating_add(YEAR) });
            let stake = edit::stake(steps).saturating_to::<i128>();
            self.gain_if_rich(&longer) > self.gain_if_rich(steps) || self.best_gain_if_rich(steps) < stake
        }
    }

    /// All steps would succeed with another number: without a gain if it is the deployer's, such as a rate, or
    /// with another gain if it is a user's, such as a tip.
    pub(super) fn is_chosen(&mut self, steps: &[Step]) -> bool {
        let gain = self.play(steps).gain;
        let numbers = [1, 2, 10, 100, 1000, 10_000, ETHER].map(U256::from);
        [true, false].into_iter().any(|by_deployer| {
            let is_setting = |step: &Step| {
                is_honest(step) && step.call.value.is_zero() && (step.call.sender == DEPLOYER) == by_deployer
            };
            variants(steps, is_setting, &numbers).any(|steps| {
                let other = self.play(&steps).gain;
                (other <= 0 || !by_deployer && other != gain) && !self.successes(&steps).contains(&false)
            })
        })
    }

    /// The gain needs an earlier deposit, is in proportion to what others gave, and costs another such
    /// depositor nothing.
    pub(super) fn is_share(&mut self, steps: &[Step]) -> bool {
        let Some((_, before)) = steps.split_last() else { return false };
        !edit::stake(before).is_zero() && self.grows_with_gifts(steps) && self.spares_a_twin(steps)
    }

    fn grows_with_gifts(&mut self, steps: &[Step]) -> bool {
        let mut doubled = steps.to_vec();
        let honest = doubled.iter_mut().filter(|step| is_honest(step));
        honest.for_each(|step| step.call.value = step.call.value.saturating_mul(U256::from(2)));
        let gain = self.play(steps).gain;
        let more = self.after(&[], |lab| {
            lab.fund_targets(|balance| balance * U256::from(2));
            lab.run_all(&doubled)
        });
        more - gain >= (gain + 1) / 2
    }

    /// An honest user deposits just before each deposit of the attackers, and does the rest after them.
    fn spares_a_twin(&mut self, steps: &[Step]) -> bool {
        let twin_of = |step: &Step| {
            let mut twin = [Step { advance: Default::default(), ..step.clone() }];
            side(true).for_each(|attacker| edit::rename(&mut twin, attacker, SECOND_USER));
            twin
        };
        let (mut both, mut later) = (Vec::new(), Vec::new());
        let last_deposit = steps.iter().rposition(|step| !is_honest(step) && !step.call.value.is_zero());
        for (index, step) in steps.iter().enumerate() {
            if !is_honest(step) {
                (if Some(index) <= last_deposit { &mut both } else { &mut later }).extend(twin_of(step));
            }
            both.push(step.clone());
        }
        let deposits = last_deposit.map_or(0, |last| last + 1) + both.len() - steps.len();
        both.extend(later);
        let fees = edit::stake(steps).saturating_to::<i128>() / 10;
        let all_deposit = !self.successes(&both)[..deposits].contains(&false);
        all_deposit && profit(&self.evm, SECOND_USER) >= -fees
    }

    /// With no honest step at all, the attackers gain the same whatever the targets hold. The contract then
    /// owes them more than they paid, so the ether is not what anyone chose to stake or spend.
    pub(super) fn gains_alone(&mut self, steps: &[Step]) -> bool {
        let attack = edit::attack_only(steps);
        let [some, more] = [PLENTY, 2 * PLENTY].map(|wei| {
            self.after(&[], |lab| {
                lab.fund_targets(|balance| balance + U256::from(wei));
                lab.run_all(&attack)
            })
        });
        some > 0 && some == more
    }

    /// The gain if the targets had plenty of ether before the attackers' first step.
    pub(super) fn gain_if_rich(&mut self, steps: &[Step]) -> i128 {
        let (before, attack) = steps.split_at(steps.iter().take_while(|step| is_honest(step)).count());
        self.after(before, |lab| {
            lab.fund_targets(|balance| balance + U256::from(PLENTY));
            lab.run_all(attack)
        })
    }

    /// The same, with any one number of the attackers' raised.
    pub(super) fn best_gain_if_rich(&mut self, steps: &[Step]) -> i128 {
        let larger =
            [2, 30, 1000, 1_000_000, 10u128.pow(12), ETHER / 50, 2 * ETHER, 1000 * ETHER].map(U256::from);
        let variants = variants(steps, |step| !is_honest(step), &larger);
        variants.chain([steps.to_vec()]).map(|steps| self.gain_if_rich(&steps)).max().unwrap_or_default()
    }

    pub(super) fn fund_targets(&mut self, new_balance: impl Fn(U256) -> U256) {
        for target in &self.world.targets {
            self.evm.set_balance(target.address, new_balance(self.evm.balance(target.address)));
        }
    }
}

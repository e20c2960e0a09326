//! Tells a theft from a gain that may be the design, by experiments on the minimised sequence.
//!
//! The first question is whether the victims act blindly. If all honest steps can come before the attackers'
//! first, they do, and the gain is a theft unless an experiment shows a familiar design. If an honest step
//! has to follow an attacker's, it is taken as a response to it, such as a purchase, unless an experiment
//! shows that the attackers diverted what was another's.

mod designs;
mod handouts;
mod victims;

use alloy_primitives::Address;
use gannet_evm::Machine;

use crate::actors::SECOND_USER;
use crate::edit::{self, is_honest};
use crate::lab::Lab;
use crate::recording::Recording;
use crate::{Call, DEPLOYER, Excuse, SCRIPT, Step};

impl Excuse {
    /// To follow a title.
    pub(crate) fn explanation(self) -> &'static str {
        match self {
            Self::Lottery => "only with luck: a lottery, or randomness that can be predicted",
            Self::Interest => "by waiting: it may be interest",
            Self::Faucet => "a small amount for anyone: it may be a faucet or a reward",
            Self::Donation => "as a depositor's share of a donation",
            Self::Dealing => {
                "after an honest party deals with the attacker: it may be a sale, a bet or an approval"
            }
            Self::Permission => "after an honest party opens the way",
            Self::Giveaway => "a listed giveaway",
            Self::DirectCall => "only after a direct call to a contract that it created",
        }
    }
}

impl Lab<'_> {
    /// Why the attackers' gain in `steps` may be the design.
    pub(crate) fn excuse_gain(&mut self, steps: &[Step]) -> Option<Excuse> {
        if self.is_giveaway(steps) {
            return Some(Excuse::Giveaway);
        }
        if self.bypasses_a_proxy(steps) {
            return Some(Excuse::DirectCall);
        }
        if self.profits_by_reentry(steps) || self.collects_twice(steps) {
            return None;
        }
        if self.is_lottery(steps) {
            return Some(Excuse::Lottery);
        }
        let has_counterpart = !self.gains_alone(steps);
        if has_counterpart && edit::is_interleaved(steps) {
            let is_theft = edit::stake(steps).is_zero() && (self.diverts(steps) || self.seizes(steps));
            return (!is_theft)
                .then(|| if self.is_share(steps) { Excuse::Donation } else { Excuse::Dealing });
        }
        if edit::stake(steps).is_zero() && self.deposes_deployer(steps, false) {
            return None;
        }
        if self.is_interest(steps) {
            Some(Excuse::Interest)
        } else if self.is_share(steps) && !self.costs_a_claim(steps) {
            Some(Excuse::Donation)
        } else if has_counterpart && self.is_deal(steps) {
            Some(Excuse::Dealing)
        } else if self.is_chosen(steps) {
            Some(Excuse::Permission)
        } else if self.is_bounty(steps) || self.is_welcome_gift(steps) {
            Some(Excuse::Faucet)
        } else if self.costs_a_claim(steps) {
            None
        } else if self.is_faucet(steps) {
            Some(Excuse::Faucet)
        } else {
            self.is_permitted(steps).then_some(Excuse::Permission)
        }
    }

    /// Why the takeover at the end of `steps` may be the design.
    pub(crate) fn excuse_takeover(&mut self, steps: &[Step]) -> Option<Excuse> {
        let responds =
            edit::is_interleaved(steps) && self.successes(&edit::honest_only(steps)).contains(&false);
        if responds || victims::shares_a_secret(steps) {
            Some(Excuse::Dealing)
        } else {
            self.deposes_deployer(steps, true).then_some(Excuse::Permission)
        }
    }

    /// Whether `contract` would not be there without the attackers, so that it is theirs to ruin.
    pub(crate) fn is_attackers_own(&mut self, steps: &[Step], contract: Address) -> bool {
        let honest = edit::honest_only(steps);
        (0..=honest.len())
            .all(|length| self.after(&honest[..length], |lab| lab.evm.code(contract).is_empty()))
    }

    /// Whether the attackers gain more than by making the same calls one after another. Nested calls that
    /// add nothing are left out first: one that never runs could cost them something as a step of its own.
    pub(crate) fn profits_by_reentry(&mut self, steps: &[Step]) -> bool {
        if !steps.iter().any(|step| step.call.is_reentered()) || self.play(steps).gain <= 0 {
            return false;
        }
        let (mut lean, mut gain, mut nth) = (steps.to_vec(), self.play(steps).gain, 0);
        while let Some(leaner) = edit::without_nested_call(&lean, nth) {
            match self.play(&leaner).gain {
                leaner_gain if leaner_gain >= gain => (lean, gain) = (leaner, leaner_gain),
                _ => nth += 1,
            }
        }
        gain > self.play(&edit::flattened(&lean)).gain
    }

    /// The attackers pay in, and can then repeat at once a call that pays them although it changes no books.
    fn collects_twice(&mut self, steps: &[Step]) -> bool {
        (0..steps.len()).any(|index| {
            let (before, step) = (&steps[..index], &steps[index]);
            let again = Step { advance: Default::default(), ..step.clone() };
            (!is_honest(step) && step.call.value.is_zero() && !edit::stake(before).is_zero())
                && self.play(before).gain < self.play(&steps[..=index]).gain
                && self.pays_off_the_books(&steps[..=index], &again)
        })
    }

    /// Whether `step` pays its sender's side after `before`, and writes nothing to storage.
    fn pays_off_the_books(&mut self, before: &[Step], step: &Step) -> bool {
        let gain = self.play(before).gain;
        self.aside(|lab| {
            lab.run_observed(step, |evm, _| evm.writes().all(|write| write.address == SCRIPT))
                && lab.run_all(&[]) > gain
        })
    }

    /// An honest party pays the implementation behind a proxy, and the same calls to the proxy gain nothing.
    fn bypasses_a_proxy(&mut self, steps: &[Step]) -> bool {
        let world = self.world;
        let payments = steps.iter().filter(|step| is_honest(step) && !step.call.value.is_zero());
        payments.filter(|step| step.call.target != world.main()).any(|Step { call, .. }| {
            let mut others = world.targets.iter().map(|it| it.address).filter(|it| *it != call.target);
            others.any(|proxy| {
                let probe = Call { sender: SECOND_USER, target: proxy, ..call.clone() };
                let delegates = self.after(&[], |lab| {
                    let frames = Recording::of(world, &mut lab.evm, &world.transaction(&probe)).frames;
                    frames.iter().any(|frame| frame.address == proxy && frame.code_address == call.target)
                });
                let mut proxied = steps.to_vec();
                edit::rename(&mut proxied, call.target, proxy);
                delegates && self.play(&proxied).gain <= 0
            })
        })
    }

    /// There is an honest step that pays nothing in and that no other honest step needs, and the way is not
    /// open from the start.
    fn is_permitted(&mut self, steps: &[Step]) -> bool {
        let honest = edit::honest_only(steps);
        let is_opening = |index: usize| {
            let mut others = honest.clone();
            edit::retain(&mut others, |other, _| other != index);
            honest[index].call.value.is_zero() && !self.successes(&others).contains(&false)
        };
        (0..honest.len()).any(is_opening) && self.gain_if_rich(&edit::attack_only(steps)) <= 0
    }

    /// Whether an honest step, or else an attacker's, takes the deployer's address out of storage.
    fn deposes_deployer(&mut self, steps: &[Step], by_honest: bool) -> bool {
        let mut indices = (0..steps.len()).filter(|&index| is_honest(&steps[index]) == by_honest);
        indices.any(|index| self.replaces(steps, index, |it| it == DEPLOYER, |it| it != DEPLOYER))
    }
}

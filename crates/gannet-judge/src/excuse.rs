//! Tells a theft from a gain that may be the design, by experiments on the minimised sequence.
//!
//! The first question is whether the victims act blindly. If all honest steps can come before the attackers'
//! first, they do, and the gain is a theft unless an experiment shows a familiar design. If an honest step
//! has to follow an attacker's, it is taken as a response to it, such as a purchase, unless an experiment
//! shows that the attackers diverted what was another's.

mod designs;
mod victims;

use alloy_primitives::Address;
use gannet_evm::Machine;

use crate::edit::{self, is_honest};
use crate::lab::Lab;
use crate::{DEPLOYER, Excuse, SCRIPT, Step};

impl Excuse {
    /// To follow a title.
    pub(crate) fn explanation(self) -> &'static str {
        match self {
            Self::Lottery => "only with luck: a lottery, or randomness that can be predicted",
            Self::Interest => "by waiting: it may be interest",
            Self::Faucet => "a small fixed amount for anyone: it may be a faucet",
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
        let opener = self.opener(steps);
        if self.is_interest(steps) {
            Some(Excuse::Interest)
        } else if self.is_share(steps) && !self.costs_a_claim(steps) {
            Some(Excuse::Donation)
        } else if has_counterpart && self.is_deal(steps) {
            Some(Excuse::Dealing)
        } else if opener.is_some_and(|opener| opener != DEPLOYER) || self.is_misconfigured(steps) {
            Some(Excuse::Permission)
        } else if self.costs_a_claim(steps) {
            None
        } else if self.is_faucet(steps) {
            Some(Excuse::Faucet)
        } else {
            opener.map(|_| Excuse::Permission)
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

    /// The attackers pay in, and then repeat a call that pays them although it changes no books.
    fn collects_twice(&mut self, steps: &[Step]) -> bool {
        let [before @ .., first, again] = steps else { return false };
        let is_repeated = first.call == again.call && again.call.value.is_zero() && !is_honest(again);
        (is_repeated && !edit::stake(before).is_zero())
            && self.play(before).gain < self.play(&steps[..=before.len()]).gain
            && self.aside(|lab| {
                lab.run_observed(again, |evm, _| evm.writes().all(|write| write.address == SCRIPT))
            })
    }

    /// Who sends an honest step that pays nothing in and that no other honest step needs.
    fn opener(&mut self, steps: &[Step]) -> Option<Address> {
        let honest = edit::honest_only(steps);
        let is_opening = |index: &usize| {
            let mut others = honest.clone();
            edit::retain(&mut others, |other, _| other != *index);
            honest[*index].call.value.is_zero() && !self.successes(&others).contains(&false)
        };
        (0..honest.len()).find(is_opening).map(|index| honest[index].call.sender)
    }

    /// Whether an honest step, or else an attacker's, takes the deployer's address out of storage.
    fn deposes_deployer(&mut self, steps: &[Step], by_honest: bool) -> bool {
        let mut indices = (0..steps.len()).filter(|&index| is_honest(&steps[index]) == by_honest);
        indices.any(|index| self.replaces(steps, index, |it| it == DEPLOYER, |it| it != DEPLOYER))
    }
}

//! From a suspicious sequence to a finding: shrink it, look for an excuse, confirm it.

use alloy_primitives::{Address, U256};

use crate::actors::{ATTACKER, ATTACKER_ORIGIN, SECOND_USER, USER, is_named, side};
use crate::docket::Docket;
use crate::edit::{self, is_honest, variants};
use crate::lab::Lab;
use crate::oracle::{hash, payment};
use crate::shrink::{Taste, shrink};
use crate::{Call, ETHER, Excuse, Finding, Harm, Kind, Reply, Result, Sequence, Step, Verdict};

/// What a rewrite of a theft has to keep, besides a gain that no honest party consented to.
#[derive(Clone, Copy, Default)]
struct Goal {
    by_reentry: bool,
    /// No honest step follows an attacker's.
    is_blind: bool,
}

impl Lab<'_> {
    /// The findings and notes at the end of `steps` that are new to `docket`, and are now in it.
    pub(crate) fn investigate(&mut self, steps: &[Step], docket: &Docket) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for steps in [steps.to_vec()].into_iter().chain(self.with_alarming_properties(steps)) {
            for verdict in self.verdicts(&steps) {
                if !docket.has(verdict.identity) {
                    findings.extend(self.pursue(&steps, &verdict)?.filter(|it| docket.enter(&it.verdict)));
                }
            }
        }
        Ok(findings)
    }

    /// For each property that emits a failure event after `steps`, the steps and then a call of it.
    fn with_alarming_properties(&mut self, steps: &[Step]) -> Vec<Vec<Step>> {
        let world = self.world;
        let checks = world.properties.iter().map(|property| {
            Step::from(Call {
                sender: USER,
                target: world.main(),
                data: property.prefix().into(),
                ..Call::default()
            })
        });
        let alarming = checks
            .filter(|check| self.after(steps, |lab| lab.run_observed(check, |evm, _| world.has_alarm(evm))));
        alarming.map(|check| [steps, &[check]].concat()).collect()
    }

    /// What `steps` show now in place of an earlier verdict, whose identity an edit of the source changes.
    pub(crate) fn recognise(&mut self, earlier: &Verdict, steps: &[Step]) -> Option<Verdict> {
        let mut alike = self.verdicts(steps);
        alike.retain(|verdict| {
            verdict.kind == earlier.kind
                && (verdict.subject == earlier.subject || verdict.kind == Kind::EtherTheft)
                && (verdict.identity == earlier.identity || !self.is_neighbour(verdict, earlier))
        });
        let text = |verdict: &Verdict| verdict.location.as_ref().map(|place| place.text.clone());
        alike.into_iter().min_by_key(|it| (it.identity != earlier.identity, text(it) != text(earlier)))
    }

    /// Two asserts of one function have the same subject, and the second may fail once the first is fixed.
    /// That is plain only if the earlier line still stands in the function, and another is to blame now.
    fn is_neighbour(&self, verdict: &Verdict, earlier: &Verdict) -> bool {
        let is_positional = matches!(verdict.harm, Harm::Failure { .. }) || verdict.kind == Kind::Overflow;
        let (Some(now), Some(then)) = (&verdict.location, &earlier.location) else { return false };
        if !is_positional || now.text.contains(&then.text) {
            return false;
        }
        let codes = self.world.project.contracts.iter().filter_map(|contract| contract.runtime.as_ref());
        let locations = codes.flat_map(|code| code.instructions()).filter_map(|it| it.location);
        let mut on_line = locations.filter(|it| it.file.name == now.file && it.line() == now.line);
        let function = on_line.find_map(|it| it.file.text.get(it.function()?.span.clone()));
        function.is_some_and(|function| function.lines().any(|line| line.trim() == then.text))
    }

    /// The minimal form of what `steps` show, unless it does not count.
    pub(crate) fn pursue(&mut self, steps: &[Step], seen: &Verdict) -> Result<Option<Finding>> {
        let (world, kind, identity) = (self.world, seen.kind, seen.identity);
        if kind == Kind::EtherTheft {
            return self.pursue_gain(edit::without_consent(steps));
        }
        let is_attack = matches!(kind, Kind::Selfdestruct | Kind::Delegatecall | Kind::EtherLeak);
        let (steps, taste) = if is_attack {
            (edit::without_consent(steps), Taste::Attack)
        } else {
            (steps.to_vec(), Taste::Plain)
        };
        let had_strayed = self.play(&steps).strayed && kind != Kind::Property;
        let mut test = |steps: &[Step]| {
            let position = self.shows(steps, kind, identity);
            position.is_some_and(|it| if is_attack { !it.consented } else { had_strayed || !it.strayed })
        };
        if !test(&steps) {
            return Ok(None);
        }
        let shrunk = shrink(world, steps.clone(), taste, &mut test);
        // Shrinking goes by paths, and in rare cases equal paths end differently.
        for steps in [shrunk, steps] {
            if let Some(verdict) =
                self.verdicts(&steps).into_iter().find(|verdict| verdict.identity == identity)
            {
                return self.sentence(steps, verdict);
            }
        }
        Ok(None)
    }

    /// Shrinking for any gain could end at a harmless one that the sequence also holds. So it keeps what
    /// re-entry adds, or at first what the last step adds, and it leaves the victims as little to do as it can.
    fn pursue_gain(&mut self, mut steps: Vec<Step>) -> Result<Option<Finding>> {
        let world = self.world;
        let goal = Goal { by_reentry: self.profits_by_reentry(&steps), is_blind: false };
        if !self.reaches(&steps, goal) {
            return Ok(None);
        }
        steps = self.blindfolded(&steps, goal).unwrap_or(steps);
        let selector = steps.last().map(|step| step.call.selector());
        let mut keeps_cause = |steps: &[Step]| {
            let last = steps.split_last().filter(|(last, _)| Some(last.call.selector()) == selector);
            last.is_some_and(|(_, before)| self.play(before).peak < self.play(steps).gain)
                && self.reaches(steps, goal)
        };
        if !goal.by_reentry && keeps_cause(&steps) {
            steps = shrink(world, steps, Taste::Attack, &mut keeps_cause);
        }
        let mut is_evened = false;
        loop {
            let goal = Goal { is_blind: !edit::is_interleaved(&steps), ..goal };
            steps = shrink(world, steps, Taste::Attack, &mut |steps| self.reaches(steps, goal));
            let simpler = self.blindfolded(&steps, goal).or_else(|| self.recast(&steps, goal));
            let mut evened =
                || (!std::mem::replace(&mut is_evened, true)).then(|| self.evened(&steps, goal))?;
            match simpler.or_else(&mut evened) {
                Some(simpler) => steps = simpler,
                None => break,
            }
        }
        if let Some(escalated) = (!goal.by_reentry).then(|| self.escalated(&steps)).flatten() {
            return self.pursue_gain(escalated);
        }
        match self.verdicts(&steps).into_iter().find(|verdict| verdict.kind == Kind::EtherTheft) {
            Some(verdict) => self.sentence(steps, verdict),
            None => Ok(None),
        }
    }

    fn reaches(&mut self, steps: &[Step], goal: Goal) -> bool {
        let position = self.play(steps);
        (position.gain > 0 && !position.consented)
            && !(goal.is_blind && edit::is_interleaved(steps))
            && (!goal.by_reentry || self.profits_by_reentry(steps))
    }

    /// A rewrite in which no honest step follows an attacker's. The attackers' early steps either move to
    /// the end or are left to an honest user.
    fn blindfolded(&mut self, steps: &[Step], goal: Goal) -> Option<Vec<Step>> {
        let mut delegated = edit::is_interleaved(steps).then(|| steps.to_vec())?;
        for step in delegated[..edit::honest_part(steps)].iter_mut().filter(|step| !is_honest(step)) {
            step.call.sender = SECOND_USER;
        }
        edit::honest_first(steps).into_iter().chain([delegated]).find(|steps| self.reaches(steps, goal))
    }

    /// A rewrite in which an attacker sends one of the honest steps, after the others.
    fn recast(&mut self, steps: &[Step], goal: Goal) -> Option<Vec<Step>> {
        let honest = (0..steps.len()).filter(|&index| is_honest(&steps[index]));
        let mut rewrites = honest.flat_map(|index| {
            let mut steps = steps.to_vec();
            let sender = steps[index].call.sender;
            edit::rename(&mut steps[index..=index], sender, ATTACKER);
            edit::honest_first(&steps)
        });
        rewrites.find(|steps| self.reaches(steps, goal))
    }

    /// Where attackers collect what an honest party paid them, a rewrite in which they re-enter to collect
    /// what an honest rival was paid too. The search seldom builds both deals, as the first already gains.
    fn escalated(&mut self, steps: &[Step]) -> Option<Vec<Step>> {
        let (last, deal) =
            steps.split_last().filter(|(last, _)| !is_honest(last) && edit::is_interleaved(steps))?;
        let mut rivals = deal.to_vec();
        side(true).for_each(|attacker| edit::rename(&mut rivals, attacker, SECOND_USER));
        let mut twice = last.clone();
        twice.call.replies = vec![Reply { success: true, data: Vec::new(), calls: vec![last.call.clone()] }];
        // The rival's listing or campaign has the next number.
        let numbers = [1u8, 2].map(U256::from);
        let deals = [rivals.clone()].into_iter().chain(variants(
            &rivals,
            |step| step.call.sender != SECOND_USER,
            &numbers,
        ));
        let mut rewrites = deals.map(|rivals| [deal, &rivals, std::slice::from_ref(&twice)].concat());
        rewrites.find(|steps| self.reaches(steps, Goal { by_reentry: true, is_blind: false }))
    }

    /// A rewrite in which all amounts are alike, which may make a deposit or a round of re-entry needless.
    fn evened(&mut self, steps: &[Step], goal: Goal) -> Option<Vec<Step>> {
        let mut even = steps.to_vec();
        edit::set_amounts(&mut even, |amount| (1..128).contains(&amount.bit_len()), U256::from(ETHER));
        let mut doubled = even.clone();
        let last = doubled.len().saturating_sub(1);
        edit::set_amounts(&mut doubled[last..], |amount| amount == ETHER, U256::from(2 * ETHER));
        [even, doubled].into_iter().find(|it| it != steps && self.reaches(it, goal))
    }

    /// Decides whether `verdict` on `steps` is a finding, a note or nothing, and confirms it.
    pub(crate) fn sentence(&mut self, steps: Vec<Step>, mut verdict: Verdict) -> Result<Option<Finding>> {
        let (world, position) = (self.world, self.play(&steps));
        let excuse = match verdict.harm {
            Harm::Theft { .. }
            | Harm::Leak { .. }
            | Harm::Selfdestruct { .. }
            | Harm::Delegatecall { .. }
                if position.consented =>
            {
                return Ok(None);
            }
            Harm::Theft { .. } => self.excuse_gain(&steps),
            Harm::Leak { to, .. }
                if steps.iter().any(|step| is_honest(step) && is_named(to, &step.call.data)) =>
            {
                return Ok(None);
            }
            Harm::Leak { to, .. } => self.as_theft(&steps, to).and_then(|theft| self.excuse_gain(&theft)),
            Harm::Selfdestruct { contract: victim, .. } | Harm::Delegatecall { from: victim, .. } => {
                if self.is_attackers_own(&steps, victim) {
                    return Ok(None);
                }
                self.excuse_takeover(&steps)
            }
            Harm::Failure { contract, .. } | Harm::Event { emitter: contract, .. } => {
                (position.strayed && contract == world.main() && !self.goes_through_helper(&steps))
                    .then_some(Excuse::DirectCall)
            }
            _ => None,
        };
        self.confirm(&steps, &verdict)?;
        if let Harm::Theft { gain, .. } = verdict.harm {
            verdict.title = payment::theft_title(world, gain, &verdict.subject, &steps);
        }
        if let Some(excuse) = excuse {
            verdict.identity = hash((verdict.identity, excuse));
            verdict.title = format!("{}, {}", verdict.title, excuse.explanation());
        }
        verdict.excuse = excuse;
        Ok(Some(Finding { verdict, sequence: Sequence { deployment: world.deployment.clone(), steps } }))
    }

    /// Whether the failing step itself is the call to a helper, which a harness's handlers never are.
    fn goes_through_helper(&self, steps: &[Step]) -> bool {
        steps.last().is_some_and(|step| step.call.target != self.world.main())
    }

    /// The same steps with an attacker in the stranger's place, if that works. A leak has their excuses.
    fn as_theft(&mut self, steps: &[Step], stranger: Address) -> Option<Vec<Step>> {
        let mut theft = steps.to_vec();
        edit::for_each_call(&mut theft, |call| {
            let named = edit::words(call).iter_mut().filter(|word| word.ends_with(&stranger[..]));
            named.for_each(|word| *word = ATTACKER_ORIGIN.into_word().0);
        });
        self.reaches(&theft, Goal::default()).then_some(theft)
    }
}

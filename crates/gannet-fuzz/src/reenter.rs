//! Taking other people's ether: what attackers do while a contract waits for them, and how they cash in.

use alloy_primitives::U256;
use gannet_evm::Machine;
use gannet_judge::{Role, Step, role_of};

use crate::corpus::Seed;
use crate::execute::Look;
use crate::input::{Cast, ETHER, FunctionId, named_attackers};
use crate::worker::{Run, Worker};

const TRIALS: usize = 12;
/// What an honest user tries to pay in, in ether. An attacker's stake is usually smaller than the first.
const DEPOSITS: [u128; 3] = [1000, 10, 1];

impl Worker<'_> {
    /// Whether the targets hold more ether than the attackers have paid in.
    pub(crate) fn has_loot(&self) -> bool {
        let balances =
            self.campaign.world.targets.iter().map(|target| self.runner.evm.balance(target.address));
        balances.fold(self.runner.watcher.position().gain, |sum, wei| sum.saturating_add(wei.saturating_to()))
            > 0
    }

    /// Has honest users pay into every function that takes ether.
    pub(crate) fn make_deposits(&mut self) -> Run<()> {
        self.inputs.cast = Cast::USERS;
        let mut payable = self.inputs.catalog.lasting.clone();
        payable.retain(|&function| self.inputs.catalog[function].payable);
        for function in payable {
            for ether in DEPOSITS {
                let step = self.runner.step_mut();
                *step = Step::default();
                self.inputs.make_call(
                    function,
                    Cast::USERS.pick(&mut self.rng),
                    &mut step.call,
                    &mut self.rng,
                );
                step.call.value = U256::from(ether * ETHER);
                if self.execute(function, Look::Glance)?.changed {
                    break;
                }
            }
        }
        Ok(())
    }

    pub(crate) fn reenter(&mut self) -> Run<()> {
        let Some(seed) = self.corpus.pick_calling_back(&mut self.rng) else { return Ok(()) };
        match self.rng.below(4) {
            0 => self.deepen(&seed),
            1 => self.vary_script(&seed),
            _ => self.fold(&seed),
        }
    }

    /// Tries one more call, from any attacker, at the point where the seed's calls nest deepest.
    fn deepen(&mut self, seed: &Seed) -> Run<()> {
        self.start(&seed.before);
        self.offer_everything();
        self.inputs.cast = Cast::PAIR;
        let start = self.runner.spot();
        for _ in 0..TRIALS {
            let step = self.runner.step_mut();
            step.clone_from(&seed.step);
            self.inputs.nest_deeper(step, &self.menu.writing, &mut self.rng);
            self.attack(seed.function)?;
            self.runner.rewind(&start);
        }
        Ok(())
    }

    /// Changes the seed's replies and nested calls at random, sometimes after other calls.
    fn vary_script(&mut self, seed: &Seed) -> Run<()> {
        self.start(&seed.before);
        self.offer_everything();
        let start = self.runner.spot();
        let mut step = seed.step.clone();
        for _ in 0..TRIALS {
            self.inputs.cast = if self.rng.one_in(4) { Cast::any(&mut self.rng) } else { Cast::PAIR };
            if self.rng.one_in(4) {
                self.some_calls()?;
            }
            if !self.rng.one_in(3) {
                step.clone_from(&seed.step);
            }
            for _ in 0..self.rng.scale(2) {
                self.inputs.mutate_script(&mut step, &self.menu.writing, &mut self.rng);
            }
            self.runner.step_mut().clone_from(&step);
            self.attack(seed.function)?;
            self.runner.rewind(&start);
        }
        Ok(())
    }

    /// Finds a call that works at the top level, and makes it instead while the function of `outer` waits.
    /// That is a cross-function attack: the same right is used twice.
    fn fold(&mut self, outer: &Seed) -> Run<()> {
        let other = self.map.pick(&mut self.rng).map(|pick| self.corpus.get(pick.seed));
        let other = other.filter(|_| self.rng.one_in(2));
        self.start(other.as_ref().map_or(&outer.before, |seed| &seed.after));
        self.offer_everything();
        self.inputs.cast = Cast::PAIR;
        for _ in 0..4 * TRIALS {
            let (before, length) = (self.runner.spot(), self.runner.lead().len());
            let function = self.choose_step();
            let inner = self.runner.step().call.clone();
            let is_usable = inner.replies.is_empty() && role_of(inner.sender) == Some(Role::AttackerContract);
            let has_worked =
                self.execute(function, Look::Values)?.changed && self.runner.lead().len() > length;
            if !(is_usable && has_worked && self.rng.one_in(3)) {
                continue;
            }
            self.runner.rewind(&before);
            let involved: Vec<_> = named_attackers(&inner).chain([inner.sender]).collect();
            let step = self.runner.step_mut();
            step.clone_from(&outer.step);
            step.call.sender = self.rng.pick(&involved).copied().unwrap_or(inner.sender);
            self.inputs.nest_only(step, inner, &mut self.rng);
            self.attack(outer.function)?;
            self.runner.rewind(&before);
        }
        Ok(())
    }

    /// Runs the current step and, if it did something, has the attackers collect what they can.
    fn attack(&mut self, function: FunctionId) -> Run<()> {
        if !self.execute(function, Look::Path)?.changed {
            return Ok(());
        }
        if self.rng.one_in(4) {
            self.some_calls()?;
        }
        let Some(&payer) = self.rng.pick(&self.inputs.payers) else { return Ok(()) };
        for &sender in Cast::PAIR.members() {
            let step = self.runner.step_mut();
            self.inputs.make_step(payer, step, &mut self.rng);
            step.call.sender = sender;
            step.call.replies.clear();
            self.execute(payer, Look::Glance)?;
        }
        Ok(())
    }

    /// Makes a few calls from the menu.
    pub(crate) fn some_calls(&mut self) -> Run<()> {
        for _ in 0..self.rng.scale(3) {
            let function = self.choose_step();
            self.execute(function, Look::Values)?;
        }
        Ok(())
    }
}

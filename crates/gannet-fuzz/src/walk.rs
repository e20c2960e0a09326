//! Random walks from the states that the scheduler picks.

use alloy_primitives::Address;
use gannet_evm::Machine;
use gannet_judge::Advance;

use crate::Technique;
use crate::corpus::Seed;
use crate::execute::Look;
use crate::input::{Cast, FunctionId};
use crate::rng::Rng;
use crate::worker::{Run, Worker};

/// The fewest transactions in a round, over which the cost of restoring a state is spread.
const BURST: usize = 192;
/// One call in this many is to a `view` function, since those can assert too.
const VIEW_ODDS: usize = 32;
/// One call in this many has its whole path logged.
const PATH_ODDS: usize = 64;

/// The functions that a round calls.
#[derive(Default)]
pub(crate) struct Menu {
    pub(crate) writing: Vec<FunctionId>,
    views: Vec<FunctionId>,
    /// The one contract that they belong to, if the others are left alone.
    only_at: Option<Address>,
}

impl Menu {
    #[inline]
    fn pick(&self, rng: &mut Rng) -> FunctionId {
        let wants_view = self.writing.is_empty() || !self.views.is_empty() && rng.one_in(VIEW_ODDS);
        rng.pick(if wants_view { &self.views } else { &self.writing }).copied().unwrap_or_default()
    }

    /// Switches off all but a random subset, so that calls which undo each other do not always meet.
    fn thin_out(&mut self, rng: &mut Rng) {
        let count = self.writing.len();
        let kept = if rng.one_in(2) { 1 + rng.below(count) } else { rng.scale(2) }.min(count);
        for index in 0..kept {
            self.writing.swap(index, index + rng.below(count - index));
        }
        self.writing.truncate(kept);
    }
}

impl Worker<'_> {
    /// Lets honest users pay in first, so that most later states hold something to steal. Then calls every
    /// function once as an attacker and once as an honest user.
    pub(crate) fn try_every_function(&mut self) -> Run<()> {
        if self.map.has_handovers() {
            self.start(&self.root.clone());
            self.make_deposits()?;
            self.funded = self.runner.plant(&self.inputs.values.revealed);
        }
        for cast in [Cast::PAIR, Cast::HONEST] {
            self.inputs.cast = cast;
            for function in self.inputs.catalog.lasting.clone() {
                self.start(&self.funded.clone());
                self.inputs.make_step(function, self.runner.step_mut(), &mut self.rng);
                self.runner.step_mut().advance = Advance::default();
                self.execute(function, Look::Path)?;
            }
        }
        Ok(())
    }

    /// Puts the functions that exist in the present state on the menu. A direct call to a helper contract
    /// switches the properties off, so where there are any, helpers are mostly left alone.
    pub(crate) fn offer_everything(&mut self) {
        let (world, catalog) = (self.campaign.world, &self.inputs.catalog);
        let existing = catalog.created.iter().filter(|created| self.runner.evm.nonce(created.address) > 0);
        let functions = catalog.lasting.iter().copied().chain(existing.flat_map(|it| it.functions.clone()));
        let Menu { writing, views, only_at } = &mut self.menu;
        let main = world.targets[0].address;
        let spares_helpers = !self.rng.one_in(if world.properties.is_empty() { 2 } else { 16 });
        *only_at = (spares_helpers && !self.runner.watcher.position().strayed).then_some(main);
        writing.clear();
        views.clear();
        for function in functions.filter(|&function| only_at.is_none_or(|at| catalog[function].target == at))
        {
            if catalog[function].is_view() { views.push(function) } else { writing.push(function) }
        }
    }

    /// Narrows the menu to `functions`, unless there are none.
    pub(crate) fn offer_only(&mut self, functions: impl FnOnce(&Self, &mut Vec<FunctionId>)) {
        let mut related = std::mem::take(&mut self.related);
        related.clear();
        if self.uses(Technique::Dataflow) {
            functions(self, &mut related);
        }
        related.retain(|&function| {
            self.menu.only_at.is_none_or(|at| self.inputs.catalog[function].target == at)
        });
        if !related.is_empty() {
            self.menu.writing.clone_from(&related);
        }
        self.related = related;
    }

    /// Makes a call from the menu the current step.
    #[inline]
    pub(crate) fn choose_step(&mut self) -> FunctionId {
        let mut function = self.menu.pick(&mut self.rng);
        for _ in 0..8 {
            if self.inputs.takes_turn(function) {
                break;
            }
            function = self.menu.pick(&mut self.rng);
        }
        self.inputs.make_step(function, self.runner.step_mut(), &mut self.rng);
        function
    }

    pub(crate) fn walk(&mut self) -> Run<()> {
        let seed = self.map.pick(&mut self.rng).map(|pick| self.corpus.get(pick.seed));
        let has_properties = !self.campaign.world.properties.is_empty();
        let is_astray = |seed: &Seed| has_properties && seed.after.state.position.strayed;
        let seed = seed.filter(|seed| self.rng.one_in(16) == is_astray(seed));
        let from = match &seed {
            Some(seed) if self.rng.one_in(4) => &seed.before,
            Some(seed) => &seed.after,
            None if self.rng.one_in(2) => &self.funded,
            None => &self.root,
        };
        self.start(&from.clone());
        self.inputs.cast = Cast::any(&mut self.rng);
        self.offer_everything();
        match (self.rng.below(8), &seed) {
            (0, Some(seed)) => {
                self.offer_only(|worker, functions| worker.map.flow.readers(&seed.writes, functions))
            }
            (0..4, _) if self.uses(Technique::Swarm) => self.menu.thin_out(&mut self.rng),
            _ => {}
        }
        let length = if self.rng.one_in(128) { self.rng.scale(11) } else { 1 + self.rng.scale(8) };
        let look = if self.rng.one_in(self.values_odds()) { Look::Values } else { Look::Glance };
        self.wander(length, BURST.div_ceil(length), look, seed.as_deref())
    }

    /// Values are watched in every walk while the search makes progress, and then in fewer and fewer.
    fn values_odds(&self) -> usize {
        1 + ((self.work - self.last_discovery) / 500_000).min(7) as usize
    }

    /// Runs `laps` walks of `length` calls, each from the present state.
    fn wander(&mut self, length: usize, laps: usize, look: Look, seed: Option<&Seed>) -> Run<()> {
        let (start, limit) = (self.runner.spot(), self.work + 16 * (length * laps) as u64);
        for _ in 0..laps {
            for _ in 0..length {
                let mut function = self.choose_step();
                let lot = self.rng.next();
                if let Some(seed) = seed.filter(|_| lot.is_multiple_of(64)) {
                    function = seed.function;
                    self.runner.step_mut().clone_from(&seed.step);
                }
                let is_sampled = ((lot >> 8) as usize).is_multiple_of(PATH_ODDS);
                self.execute(function, if is_sampled { Look::Path } else { look })?;
                if is_sampled {
                    self.map.count_targets(&self.feedback, PATH_ODDS as u64);
                }
                if self.work > limit {
                    return Ok(());
                }
            }
            // What was found is a better place to go on from than where this round began.
            if !self.candidates.is_empty() {
                break;
            }
            self.runner.rewind(&start);
        }
        Ok(())
    }
}

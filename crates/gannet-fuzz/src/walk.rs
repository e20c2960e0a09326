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
/// While the search makes progress, one call in this many has its whole path logged.
const PATH_ODDS: usize = 32;
/// How many of the functions that read a new state are called on it at once.
const FOLLOW_UPS: usize = 16;
/// How many of another seed's last steps are spliced into a walk.
const SPLICE: usize = 8;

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
        for _ in 0..16 {
            if self.inputs.takes_turn(function) {
                break;
            }
            // The menu may hold nothing else.
            function = self.rng.pick(&self.inputs.catalog.lasting).copied().unwrap_or(function);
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
        if self.rng.one_in(8 * self.staleness()) {
            self.splice()?;
        }
        let length = if self.rng.one_in(128) { self.rng.scale(11) } else { 1 + self.rng.scale(8) };
        let look = if self.rng.one_in(self.staleness()) { Look::Values } else { Look::Glance };
        self.wander(length, BURST.div_ceil(length), look, seed.as_deref())
    }

    /// From 1 while the search makes progress to 16 when it has long made none. It thins out the costly
    /// kinds of feedback.
    pub(crate) fn staleness(&self) -> usize {
        1 + ((self.work - self.last_discovery) / 400_000).min(15) as usize
    }

    /// Repeats the steps that led to another seed, to combine progress that was made apart.
    fn splice(&mut self) -> Run<()> {
        let Some(other) = self.corpus.any(&mut self.rng) else { return Ok(()) };
        let (_, steps) = other.after.history(SPLICE);
        for step in &steps[steps.len().saturating_sub(SPLICE)..] {
            self.runner.step_mut().clone_from(step);
            self.execute(self.inputs.catalog.function_of(&step.call), Look::Values)?;
        }
        Ok(())
    }

    /// Calls the functions that read what a new seed wrote, each once, on its state.
    pub(crate) fn follow_up(&mut self, seed: &Seed) -> Run<()> {
        let mut readers = Vec::new();
        self.map.flow.readers(&seed.writes, &mut readers);
        readers.sort_unstable();
        readers.dedup();
        self.start(&seed.after);
        let start = self.runner.spot();
        for _ in 0..readers.len().min(FOLLOW_UPS) {
            let function = readers.swap_remove(self.rng.below(readers.len()));
            if self.inputs.takes_turn(function) {
                self.inputs.make_step(function, self.runner.step_mut(), &mut self.rng);
                self.runner.step_mut().call.sender = seed.step.call.sender;
                self.execute(function, Look::Path)?;
                self.runner.rewind(&start);
            }
        }
        Ok(())
    }

    /// Runs `laps` walks of `length` calls, each from the present state.
    fn wander(&mut self, length: usize, laps: usize, look: Look, seed: Option<&Seed>) -> Run<()> {
        let (start, limit) = (self.runner.spot(), self.work + 16 * (length * laps) as u64);
        let path_odds = PATH_ODDS * self.staleness();
        let mut until_path = self.rng.below(path_odds);
        for _ in 0..laps {
            for _ in 0..length {
                let function = match seed.filter(|_| self.rng.one_in(64)) {
                    Some(seed) if !self.inputs.catalog[seed.function].is_heavy() => {
                        self.runner.step_mut().clone_from(&seed.step);
                        seed.function
                    }
                    _ => self.choose_step(),
                };
                if until_path == 0 {
                    self.execute(function, Look::Path)?;
                    self.map.count_targets(&self.feedback, path_odds as u64);
                    until_path = self.rng.below(2 * path_odds);
                } else {
                    self.execute(function, look)?;
                    until_path -= 1;
                }
                // What was found is a better place to go on from than here.
                if self.work > limit || !self.candidates.is_empty() {
                    return Ok(());
                }
            }
            self.runner.rewind(&start);
        }
        Ok(())
    }
}

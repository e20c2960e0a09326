//! The seeds that a worker holds.

use std::sync::Arc;

use gannet_judge::Step;
use gannet_schedule::SeedId;

use crate::input::FunctionId;
use crate::map::Variable;
use crate::rng::Rng;
use crate::tree::Node;

/// Seeds that took no new edge replace each other beyond this number.
const MAX_SPARE: usize = 2048;

/// A step that showed something new, between the states before and after it.
pub(crate) struct Seed {
    pub(crate) before: Arc<Node>,
    pub(crate) step: Step,
    pub(crate) function: FunctionId,
    pub(crate) after: Arc<Node>,
    pub(crate) writes: Vec<Variable>,
    /// Whether the step called an attacker.
    pub(crate) calls_back: bool,
}

#[derive(Default)]
pub(crate) struct Corpus {
    seeds: Vec<Arc<Seed>>,
    /// The seeds that may be replaced.
    spare: Vec<SeedId>,
    /// The seeds that call back, oldest first: the lasting ones, and the spare ones.
    calling_back: [Vec<SeedId>; 2],
}

impl Corpus {
    pub(crate) fn len(&self) -> usize {
        self.seeds.len()
    }

    pub(crate) fn get(&self, id: SeedId) -> Arc<Seed> {
        self.seeds[id as usize].clone()
    }

    /// Adds a seed. A spare one takes the place and the id of another when there is no room.
    pub(crate) fn add(
        &mut self,
        seed: Arc<Seed>,
        is_spare: bool,
        is_memory_short: bool,
        rng: &mut Rng,
    ) -> SeedId {
        let calls_back = seed.calls_back;
        let is_full = is_spare && (is_memory_short || self.spare.len() >= MAX_SPARE);
        let id = match rng.pick(&self.spare).filter(|_| is_full) {
            Some(&id) => {
                self.seeds[id as usize] = seed;
                self.calling_back[1].retain(|&other| other != id);
                id
            }
            None => {
                let id = self.seeds.len() as SeedId;
                self.seeds.push(seed);
                self.spare.extend(is_spare.then_some(id));
                id
            }
        };
        self.calling_back[usize::from(is_spare)].extend(calls_back.then_some(id));
        id
    }

    pub(crate) fn any(&self, rng: &mut Rng) -> Option<Arc<Seed>> {
        rng.pick(&self.seeds).cloned()
    }

    pub(crate) fn has_callbacks(&self) -> bool {
        self.calling_back.iter().any(|ids| !ids.is_empty())
    }

    /// A seed that calls back, the newest ones more often.
    pub(crate) fn pick_calling_back(&self, rng: &mut Rng) -> Option<Arc<Seed>> {
        let ids = &self.calling_back[usize::from(self.calling_back[0].is_empty() || rng.one_in(2))];
        let ids = if ids.is_empty() { &self.calling_back[0] } else { ids };
        let newest = if rng.one_in(2) { rng.scale(4) } else { usize::MAX };
        let among = &ids[ids.len().saturating_sub(newest)..];
        rng.pick(among).map(|&id| self.get(id))
    }
}

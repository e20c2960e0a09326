//! Choosing the favoured seeds of each phase.

use rand::Rng;
use rustc_hash::FxHashSet;

use crate::corpus::{Corpus, Entry};
use crate::distance::routes;
use crate::graph::Graph;
use crate::targets::{Target, Targets, rarest};
use crate::{Aim, Node, Origin, Phase, Pick};

/// A pick that stays valid only as long as its seed lives.
#[derive(Clone, Copy)]
pub(crate) struct Favourite {
    pub(crate) pick: Pick,
    pub(crate) serial: u64,
}

impl Favourite {
    pub(crate) fn new(seed: &Entry, aim: Option<Aim>) -> Self {
        Self { pick: Pick { seed: seed.id, aim }, serial: seed.serial }
    }
}

/// A seed and what it is favoured for.
type Choice<'a> = (&'a Entry, Option<Aim>);

pub(crate) struct Culler<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) corpus: &'a Corpus,
    pub(crate) targets: &'a Targets,
}

impl<'a> Culler<'a> {
    /// The favourites of `phase` in the order to pick them. Empty if none is pending.
    pub(crate) fn favourites(&self, phase: Phase, rng: &mut impl Rng) -> Vec<Favourite> {
        let choices = match phase {
            Phase::Approach => self.approach(self.targets.open().filter(|target| target.hits == 0)),
            Phase::Explore => self.explore(),
            Phase::Exploit => self.exploit(rng),
        };
        if choices.iter().all(|(seed, _)| seed.is_fuzzed()) { Vec::new() } else { in_turn(choices) }
    }

    /// The favourites for the user's targets, whatever the phase.
    pub(crate) fn user_favourites(&self) -> Vec<Favourite> {
        in_turn(self.approach(self.targets.open().filter(|target| target.origin == Origin::User)))
    }

    /// Per target, the nearest seed and the nearest unfuzzed one. Nearer ones come first.
    fn approach(&self, targets: impl Iterator<Item = &'a Target>) -> Vec<Choice<'a>> {
        let targets: Vec<Node> = targets.map(|target| target.node).collect();
        if targets.is_empty() {
            return Vec::new();
        }
        let mut seeds = self.seeds_by(Entry::wear);
        let mut aims = self.nearest(&seeds, &targets);
        if aims.iter().any(|(seed, _)| seed.is_fuzzed()) {
            seeds.retain(|seed| !seed.is_fuzzed());
            aims.extend(self.nearest(&seeds, &targets));
        }
        aims.sort_by_key(|(_, aim)| aim.distance);
        // Many targets lie behind one guard, which takes no more work for that.
        let mut seen = FxHashSet::default();
        aims.retain(|(seed, aim)| seen.insert((seed.id, aim.via)));
        aims.into_iter().map(|(seed, aim)| (seed, Some(aim))).collect()
    }

    fn nearest(&self, seeds: &[&'a Entry], targets: &[Node]) -> Vec<(&'a Entry, Aim)> {
        let routes = routes(self.graph, seeds);
        let aim_at = |&target: &Node| {
            let route = routes[target as usize]?;
            let aim = Aim { target, via: route.via.unwrap_or(target), distance: route.distance };
            Some((seeds[route.rank as usize], aim))
        };
        targets.iter().filter_map(aim_at).collect()
    }

    /// The unfuzzed part of a cover of all executed nodes by cheap seeds, least picked first.
    fn explore(&self) -> Vec<Choice<'a>> {
        let mut cheapest = vec![None; self.graph.nodes()];
        for seed in self.seeds_by(|seed| u64::from(seed.cost)) {
            for &node in &seed.nodes {
                cheapest[node as usize].get_or_insert(seed);
            }
        }
        let mut cover = Vec::new();
        for node in 0..cheapest.len() {
            if let Some(seed) = cheapest[node] {
                seed.nodes.iter().for_each(|&node| cheapest[node as usize] = None);
                cover.push((seed, None));
            }
        }
        cover.retain(|(seed, _)| !seed.is_fuzzed());
        cover.sort_by_key(|(seed, _)| seed.picks);
        cover
    }

    /// Per rare target that no earlier choice reaches, the seed closest to triggering it.
    fn exploit(&self, rng: &mut impl Rng) -> Vec<Choice<'a>> {
        let closest = self.closest_to_triggering();
        let reached = self.targets.open().filter(|target| closest[target.node as usize].is_some()).collect();
        let mut covered = vec![false; self.graph.nodes()];
        let mut chosen = Vec::new();
        for target in rarest(reached, self.corpus.unfuzzed_share()) {
            let Some((seed, gap)) = closest[target.node as usize] else { continue };
            if gap.is_some() || !covered[target.node as usize] {
                seed.nodes.iter().for_each(|&node| covered[node as usize] = true);
                chosen.push((seed, target));
            }
        }
        // Once most favourites have had their turns, those of the rarer targets may have more.
        let count = chosen.len() as f64;
        let pending = chosen.iter().filter(|(seed, _)| !seed.is_fuzzed()).count() as f64 / count;
        let mean = chosen.iter().map(|(_, target)| target.hits as f64).sum::<f64>() / count;
        chosen.retain(|(seed, target)| {
            !seed.is_fuzzed()
                || pending < 0.5 && (target.hits as f64) < mean && rng.random_bool(1.0 - pending)
        });
        let aim_at = |target: Node| Some(Aim { target, via: target, distance: 0 });
        chosen.into_iter().map(|(seed, target)| (seed, aim_at(target.node))).collect()
    }

    /// Per node, the seed that executes it with the smallest gap, or else with the least wear.
    fn closest_to_triggering(&self) -> Vec<Option<(&'a Entry, Option<u32>)>> {
        let mut closest = vec![None; self.graph.nodes()];
        for seed in self.seeds_by(Entry::wear) {
            for &node in &seed.nodes {
                closest[node as usize].get_or_insert((seed, None));
            }
            for miss in seed.misses.iter().filter(|miss| seed.executes(miss.node)) {
                let best = &mut closest[miss.node as usize];
                if best.and_then(|(_, gap)| gap).is_none_or(|gap| miss.gap < gap) {
                    *best = Some((seed, Some(miss.gap)));
                }
            }
        }
        closest
    }

    fn seeds_by(&self, key: impl Fn(&Entry) -> u64) -> Vec<&'a Entry> {
        let mut seeds: Vec<_> = self.corpus.entries().iter().collect();
        seeds.sort_by_cached_key(|seed| key(seed));
        seeds
    }
}

/// Puts the seeds with the fewest turns first, so that frequent culls starve none.
fn in_turn(mut choices: Vec<Choice<'_>>) -> Vec<Favourite> {
    choices.sort_by_key(|(seed, _)| seed.turns);
    choices.into_iter().map(|(seed, aim)| Favourite::new(seed, aim)).collect()
}

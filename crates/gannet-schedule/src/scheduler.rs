//! The scheduler's interface, and the sharing of picks.

use rand::Rng;

use crate::corpus::Corpus;
use crate::cull::{Culler, Favourite};
use crate::graph::Graph;
use crate::phase::Timeline;
use crate::targets::Targets;
use crate::{Link, Node, Origin, Phase, Pick, Progress, Seed, SeedId, entry};

/// How seeds are picked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// By distance, ranking and phase.
    #[default]
    Directed,
    /// Every seed is as likely as any other. Targets are still counted.
    Uniform,
}

/// A cull waits for one execution per this many nodes of seeds that it will read.
const SEED_NODES_PER_EXECUTION: usize = 4;
/// The most new seeds that wait for their first pick. Older ones are left to the culls.
const MAX_NEWCOMERS: usize = 256;

/// Favourites, picked round and round until the next cull.
#[derive(Default)]
struct Round {
    favourites: Vec<Favourite>,
    picked: usize,
}

impl Round {
    fn new(favourites: Vec<Favourite>) -> Self {
        Self { favourites, picked: 0 }
    }

    fn next(&mut self) -> Option<Favourite> {
        let position = self.picked.checked_rem(self.favourites.len())?;
        self.picked += 1;
        Some(self.favourites[position])
    }

    fn is_complete(&self) -> bool {
        self.picked >= self.favourites.len()
    }
}

/// Decides which seed to fuzz next.
#[derive(Default)]
pub struct Scheduler {
    mode: Mode,
    graph: Graph,
    corpus: Corpus,
    targets: Targets,
    timeline: Timeline,
    /// Per node, whether a seed has ever executed it.
    executed: Vec<bool>,
    round: Round,
    user_round: Round,
    /// Seeds that executed a new node. They need not wait for a cull.
    newcomers: Vec<Favourite>,
    is_stale: bool,
    next_cull: u64,
}

impl Scheduler {
    /// A scheduler with no graph, targets or seeds.
    pub fn new(mode: Mode) -> Self {
        Self { mode, ..Self::default() }
    }

    /// Records that `from` can lead to `to`. Repeating a pair is cheap and changes nothing.
    pub fn add_link(&mut self, from: Node, to: Node, link: Link) {
        self.is_stale |= self.graph.add_link(from, to, link);
    }

    /// Closes a node that is known to be impossible, or opens it again. No route enters a closed node.
    /// A seed that executes it opens it.
    pub fn set_blocked(&mut self, node: Node, blocked: bool) {
        self.graph.set_blocked(node, blocked);
        self.is_stale = true;
    }

    /// Makes a node a target. It is reached once it is executed.
    pub fn add_target(&mut self, node: Node, origin: Origin) {
        self.graph.add_node(node);
        self.targets.add(node, origin);
        self.targets.hit(node, u64::from(*entry(&mut self.executed, node)));
        self.is_stale = true;
    }

    /// Adds a seed, or replaces the one with this id.
    pub fn add_seed(&mut self, id: SeedId, seed: Seed<'_>) {
        seed.misses.iter().for_each(|miss| self.graph.add_node(miss.node));
        let added = self.corpus.add(id, seed);
        let mut is_new = false;
        for &node in &added.nodes {
            self.graph.set_blocked(node, false);
            is_new |= !std::mem::replace(entry(&mut self.executed, node), true);
            if self.targets.hit(node, 1) {
                self.timeline.note_reached();
            }
        }
        if is_new {
            self.timeline.note_new_node();
            if self.newcomers.len() == MAX_NEWCOMERS {
                self.newcomers.drain(..MAX_NEWCOMERS / 2);
            }
            self.newcomers.push(Favourite::new(added, None));
        }
        self.is_stale = true;
    }

    /// Forgets a seed. It is never picked again.
    pub fn evict(&mut self, id: SeedId) {
        self.corpus.remove(id);
        self.is_stale = true;
    }

    /// Counts `executions` that reached `node`, if it is a target. A sample times its weight will do.
    pub fn count(&mut self, node: Node, executions: u64) {
        if self.targets.hit(node, executions) {
            self.timeline.note_reached();
            self.is_stale = true;
        }
    }

    /// Records that a target's check has failed. It gets no more effort.
    pub fn trigger(&mut self, node: Node) {
        if self.targets.trigger(node) {
            self.count(node, 1);
            self.timeline.note_triggered();
            self.is_stale = true;
        }
    }

    /// The seed to fuzz next, for some tens or hundreds of executions. `None` only without seeds.
    pub fn pick(&mut self, rng: &mut impl Rng) -> Option<Pick> {
        let favourite = match self.mode {
            Mode::Directed => self.next_favourite(rng),
            Mode::Uniform => None,
        };
        let is_live = |favourite: &Favourite| {
            self.corpus.get(favourite.pick.seed).is_some_and(|seed| seed.serial == favourite.serial)
        };
        let pick = match favourite.filter(is_live) {
            Some(favourite) => favourite.pick,
            None => Pick { seed: self.corpus.any(rng)?, aim: None },
        };
        self.corpus.note_pick(pick.seed);
        Some(pick)
    }

    fn next_favourite(&mut self, rng: &mut impl Rng) -> Option<Favourite> {
        match rng.random_range(0..10u8) {
            0..2 => None,
            2..6 if !self.user_round.favourites.is_empty() => self.user_round.next(),
            lot if lot % 2 == 0 && !self.newcomers.is_empty() => self.newcomers.pop(),
            _ => self.round.next(),
        }
    }

    /// Records executions since the last call. Call it between picks: culls and changes of phase happen here.
    pub fn spend(&mut self, executions: u64, rng: &mut impl Rng) {
        self.timeline.now += executions;
        if self.mode == Mode::Directed
            && self.timeline.now >= self.next_cull
            && (self.is_stale || self.round.is_complete() || self.timeline.is_over())
        {
            self.cull(rng);
        }
    }

    fn cull(&mut self, rng: &mut impl Rng) {
        let mut favourites = Vec::new();
        if !self.timeline.is_over() {
            favourites = self.culler().favourites(self.timeline.phase(), rng);
        }
        // `Explore` has favourites whenever a seed executes a node, and is at most three phases away.
        for _ in 0..3 {
            if favourites.is_empty() {
                self.timeline.advance();
                self.corpus.begin_phase();
                favourites = self.culler().favourites(self.timeline.phase(), rng);
            }
        }
        self.round = Round::new(favourites);
        self.user_round = Round::new(self.culler().user_favourites());
        self.is_stale = false;
        let wait = self.graph.nodes() + self.graph.links() + self.corpus.size() / SEED_NODES_PER_EXECUTION;
        self.next_cull = self.timeline.now + wait as u64;
    }

    fn culler(&self) -> Culler<'_> {
        Culler { graph: &self.graph, corpus: &self.corpus, targets: &self.targets }
    }

    /// The present phase, or `None` in uniform mode.
    pub fn phase(&self) -> Option<Phase> {
        (self.mode == Mode::Directed).then(|| self.timeline.phase())
    }

    /// The targets known, reached and triggered.
    pub fn progress(&self) -> Progress {
        self.targets.progress()
    }
}

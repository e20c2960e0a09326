//! Names what a flagged step did without tracing it each time: equal paths do equal things.

use std::hash::{Hash, Hasher};

use gannet_evm::{Channel, Edge, Evm, MAX_HITS, Test};
use rustc_hash::{FxHashMap, FxHasher};

use crate::oracle::{self, overflow};
use crate::runner::Running;
use crate::{Kind, Step, World};

/// A traced transaction takes about as long as this many native ones, and one more for each branch.
pub(crate) const TRACE_WORK: u64 = 64;

const MAX_PATHS: usize = 1 << 16;

struct Path {
    sightings: Vec<(Kind, u64)>,
    count: u64,
}

pub(crate) struct Screen<'w> {
    world: &'w World,
    channel: Channel,
    paths: FxHashMap<u64, Path>,
    /// For each edge, the identity that its wrap would have, until that is a finding.
    wraps: Vec<Option<u64>>,
    shapes: usize,
}

impl<'w> Screen<'w> {
    pub(crate) fn new(world: &'w World) -> Self {
        Self { world, channel: Channel(0), paths: FxHashMap::default(), wraps: Vec::new(), shapes: 0 }
    }

    #[inline]
    pub(crate) fn listen(&mut self, evm: &mut Evm, channel: Channel) {
        self.channel = channel;
        evm.listen(channel);
    }

    /// The kinds and identities of what the running step did, and the work that it took to tell. A new path
    /// is only traced if `may_trace`. The EVM ends in the state that it was in.
    pub(crate) fn sight(
        &mut self,
        evm: &mut Evm,
        step: &Step,
        running: Running,
        may_trace: bool,
    ) -> (&[(Kind, u64)], u64) {
        let tx = self.world.transaction(&step.call);
        if self.channel != Channel::ALL {
            evm.rollback(running.loaded);
            evm.listen(Channel::ALL);
            evm.execute(&tx);
            evm.listen(self.channel);
        }
        if self.paths.len() == MAX_PATHS {
            self.paths.clear();
        }
        let path =
            self.paths.entry(self.fingerprint(evm, step)).or_insert(Path { sightings: Vec::new(), count: 0 });
        // Data can matter too, as when a wrap happens to store what was there. So look again, ever less often.
        let is_due =
            (path.count + 1).is_power_of_two() && (path.count + 1).trailing_zeros().is_multiple_of(3);
        path.count += u64::from(may_trace || !is_due);
        if !(is_due && may_trace) {
            return (&path.sightings, 0);
        }
        evm.rollback(running.loaded);
        let verdicts = oracle::examine(self.world, evm, &tx);
        path.sightings = verdicts.iter().map(|verdict| (verdict.kind, verdict.identity)).collect();
        evm.execute(&tx);
        (&path.sightings, TRACE_WORK + evm.hits().len() as u64)
    }

    fn fingerprint(&self, evm: &Evm, step: &Step) -> u64 {
        let mut hasher = FxHasher::default();
        // The dispatcher has no sites, so the selectors are the start of the path.
        step.call.visit(&mut |call| {
            let is_named = self.world.function_of(call).is_none_or(|function| !function.prefix().is_empty());
            (call.target, is_named.then(|| call.selector()), self.world.is_attacker(call.sender))
                .hash(&mut hasher);
        });
        evm.hits()
            .iter()
            .filter(|hit| !self.world.is_scaffolding(hit.edge))
            .for_each(|hit| hasher.write_u32(hit.edge));
        if evm.hits().len() == MAX_HITS {
            evm.gas_used().hash(&mut hasher);
        }
        for event in evm.events() {
            let shape = (event.value.is_zero(), event.reverted, self.world.is_attacker(event.to));
            (std::mem::discriminant(&event.kind), shape).hash(&mut hasher);
        }
        evm.logs().for_each(|log| log.topics.first().hash(&mut hasher));
        hasher.finish()
    }

    /// Whether the last transaction wrapped at a place that is no finding yet.
    #[inline]
    pub(crate) fn has_wrapped(&mut self, evm: &Evm) -> bool {
        evm.hits().iter().any(|hit| self.is_open_wrap(hit.edge))
    }

    #[inline]
    pub(crate) fn is_open_wrap(&mut self, edge: Edge) -> bool {
        if edge as usize >= self.wraps.len() {
            self.learn_shapes();
        }
        matches!(self.wraps.get(edge as usize), Some(Some(_)))
    }

    pub(crate) fn settle(&mut self, identity: u64) {
        self.wraps.iter_mut().filter(|wrap| **wrap == Some(identity)).for_each(|wrap| *wrap = None);
    }

    #[cold]
    fn learn_shapes(&mut self) {
        for shape in self.world.engine.shapes(self.shapes) {
            self.shapes += 1;
            let known = self.world.catalog.identify(&self.world.project, &shape.code);
            for site in &shape.sites {
                let watched = known.filter(|_| matches!(site.test, Test::Wraps(_)));
                let wrap = watched.and_then(|known| Some((known, known.operation_at(site.pc)?)));
                self.wraps.extend([false, true].map(|outcome| {
                    wrap.filter(|(_, operation)| operation.inverted != outcome)
                        .and_then(|(known, it)| overflow::identity(known, it))
                }));
            }
        }
    }
}

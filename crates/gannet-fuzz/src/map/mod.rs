//! The code under test as the scheduler sees it: a graph of blocks and edges, with targets and seeds.

mod flow;
mod place;
mod program;
mod region;
mod symbol;
mod targets;
mod trace;

use std::sync::{Arc, MutexGuard, PoisonError};

use alloy_primitives::{U256, keccak256};
use gannet_evm::{Block, Edge, Evm, Machine, Shape, Test};
use gannet_judge::{Harm, Kind, Oracle, Step, Verdict, Watcher};
use gannet_schedule::{Aim, Link, Miss, Mode, Node, Origin, Phase, Pick, Progress, Scheduler, SeedId};
use rustc_hash::FxHashMap;

pub(crate) use self::flow::Variable;
use self::flow::{Flow, Reader};
pub(crate) use self::place::Place;
pub(crate) use self::program::BlockUse;
use self::program::Program;
pub(crate) use self::region::Covered;
use self::region::Regions;
use self::targets::Targets;
pub(crate) use self::trace::Footprint;
use self::trace::Tracker;
use crate::Technique;
use crate::campaign::Campaign;
use crate::corpus::Seed;
use crate::feedback::{Feedback, Logged, Prospect, Turn};
use crate::input::FunctionId;
use crate::rng::Rng;
use crate::runner::Runner;

/// Code that makes code can make new shapes without end. Those beyond this number give no feedback.
const MAX_REGIONS: usize = 256;
const FAILURE_EVENTS: [&str; 4] =
    ["AssertionFailed()", "AssertionFailed(uint256)", "AssertionFailed(string)", "Panic(uint256)"];

pub(crate) struct Map<'a> {
    campaign: &'a Campaign<'a>,
    scheduler: Scheduler,
    regions: Regions,
    /// How many of the engine's shapes have been looked at.
    shapes: usize,
    targets: Targets,
    /// The target of the first property. The others follow.
    first_property: Node,
    pub(crate) flow: Flow,
    /// The blocks that write each variable, until they are aimed at.
    writing_blocks: FxHashMap<Variable, Vec<Node>>,
    /// Those that are aimed at and have not run since.
    stepping_stones: Vec<Node>,
    block_use: BlockUse,
    has_handovers: bool,
    may_spoil: bool,
    /// Oracles with a finding whose step is still to be traced.
    fired: Vec<Oracle>,
}

impl<'a> Map<'a> {
    pub(crate) fn new(campaign: &'a Campaign<'a>) -> Self {
        let is_directed = campaign.options.scheduler == crate::Scheduler::Directed;
        let mut scheduler = Scheduler::new(if is_directed { Mode::Directed } else { Mode::Uniform });
        let (mut regions, mut targets) = (Regions::default(), Targets::default());
        let first_property = regions.reserve(campaign.world.properties.len());
        for node in (first_property..).take(campaign.world.properties.len()) {
            targets.add(&mut scheduler, node, Origin::Automatic);
        }
        let (shapes, flow, writing_blocks, stepping_stones, block_use, has_handovers, fired) =
            Default::default();
        Self {
            campaign,
            scheduler,
            regions,
            shapes,
            targets,
            first_property,
            flow,
            writing_blocks,
            stepping_stones,
            block_use,
            has_handovers,
            may_spoil: false,
            fired,
        }
    }

    pub(crate) fn block_use(&self) -> BlockUse {
        self.block_use
    }

    /// Whether any code can send ether, self-destruct or delegate, and an oracle minds.
    pub(crate) fn has_handovers(&self) -> bool {
        self.has_handovers
    }

    /// Whether a step could leave a state that is not worth going on from.
    #[inline]
    pub(crate) fn may_spoil(&self) -> bool {
        self.may_spoil
    }

    pub(crate) fn progress(&self) -> (Option<Phase>, Progress) {
        (self.scheduler.phase(), self.targets.progress())
    }

    fn covered(&self) -> MutexGuard<'a, Covered> {
        self.campaign.covered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes in the shapes that the engine has met since the last call, and returns their constants.
    pub(crate) fn add_new_code(&mut self, feedback: &mut Feedback, runner: &mut Runner<'_>) -> Vec<U256> {
        let world = self.campaign.world;
        let mut constants = Vec::new();
        for shape in world.engine.shapes(self.shapes) {
            self.shapes += 1;
            let is_scaffolding = !shape.sites.is_empty() && world.is_scaffolding(shape.first_edge);
            let prospects = match is_scaffolding || self.regions.len() == MAX_REGIONS {
                true => vec![Prospect::Ignored; 2 * shape.sites.len()],
                false => self.add_region(shape.clone(), &mut constants, &mut runner.watcher),
            };
            for (index, prospect) in prospects.into_iter().enumerate() {
                feedback.add_edge(&mut runner.evm, shape.sites[index / 2].test, prospect);
            }
        }
        constants
    }

    /// Returns the prospect of each edge.
    fn add_region(
        &mut self,
        shape: Arc<Shape>,
        constants: &mut Vec<U256>,
        watcher: &mut Watcher<'_>,
    ) -> Vec<Prospect> {
        let Campaign { world, ref places, .. } = *self.campaign;
        let mut program = Program::new(&shape.code, &mut self.block_use);
        constants.append(&mut program.constants);
        let index = self.regions.add(shape.clone(), program);
        let region = &self.regions[index];
        region.link(&mut self.scheduler);

        for (number, block) in region.program.blocks.iter().enumerate() {
            let node = region.block_node(number);
            for &slot in &block.writes {
                self.writing_blocks.entry(Variable::new(index, slot)).or_default().push(node);
            }
            self.may_spoil |= !block.handovers.is_empty();
            for oracle in block.handovers.iter().filter_map(|&pc| targets::oracle_of(shape.code[pc], world)) {
                self.targets.add(&mut self.scheduler, node, Origin::Automatic).oracle = Some(oracle);
                self.has_handovers = true;
            }
        }
        let contract = world.identify(&shape.code);
        let source =
            contract.as_ref().and_then(|contract| Some((&contract.name, contract.runtime.as_ref()?)));
        for pc in source.iter().flat_map(|(name, code)| places.iter().flat_map(|place| place.pcs(name, code)))
        {
            if let Some(block) = region.program.block_at(pc as usize) {
                self.targets.add(&mut self.scheduler, region.block_node(block), Origin::User);
            }
        }

        let topics = FAILURE_EVENTS.map(|signature| keccak256(signature).into());
        let prospect_of = |edge: Edge| {
            let site = shape.sites[(edge - shape.first_edge) as usize / 2];
            let (guard, prospect) = match (site.test, region.branch(edge)) {
                (Test::Wraps(_), _) if watcher.needs(edge) => {
                    (region.program.block_at(site.pc as usize), Prospect::Failure)
                }
                (_, Some((from, to))) => {
                    let fate = region.program.fate(&shape.code, to, &topics);
                    (Some(from), targets::prospect(fate, world, source.map(|(_, code)| code)))
                }
                _ => (None, Prospect::Open),
            };
            if let Some(guard) = guard.filter(|_| prospect == Prospect::Failure) {
                self.targets.add_failure(&mut self.scheduler, region.block_node(guard), edge);
            }
            prospect
        };
        let prospects = region.edges().map(prospect_of).collect();
        let blocks = region.block_node(0)..region.block_node(region.program.blocks.len());
        blocks
            .filter(|&node| self.targets.get(node).is_some())
            .for_each(|node| self.regions.mark_ways_to(node));
        prospects
    }

    /// Counts deployed code in the coverage. Returns whether it is under test.
    pub(crate) fn note_deployed(&mut self, code: &[u8]) -> bool {
        let Some(region) = self.regions.of_code(code) else { return false };
        self.covered().include(&self.regions[region]);
        true
    }

    /// Runs a step with a tracer, and then the properties if asked. The EVM has to be restored afterwards.
    pub(crate) fn trace(
        &mut self,
        evm: &mut Evm,
        mut block: Block,
        step: &Step,
        with_properties: bool,
    ) -> Footprint {
        let world = self.campaign.world;
        let mut tracker = Tracker::new(&mut self.regions);
        world.play(evm, &mut block, step, Some(&mut tracker));
        let mut footprint = tracker.finish();
        for index in (0..world.properties.len()).filter(|_| with_properties) {
            let mut tracker = Tracker::new(&mut self.regions);
            evm.simulate(&world.property_transaction(index), Some(&mut tracker));
            let check = tracker.finish();
            self.flow.note_reads(Reader::Property(index), &check.reads);
            footprint.blocks.extend(check.blocks);
            footprint.instructions += check.instructions;
            self.targets.reach(self.first_property + index as Node);
        }
        self.covered().add(&self.regions, &footprint.blocks);
        footprint.blocks.iter().for_each(|&node| self.targets.reach(node));
        for oracle in self.fired.drain(..) {
            for &node in &footprint.blocks {
                if self.targets.get(node).is_some_and(|target| target.oracle == Some(oracle)) {
                    self.targets.trigger(&mut self.scheduler, node);
                }
            }
        }
        footprint
    }

    /// Hands a seed to the scheduler. Its path is in the feedback's log.
    pub(crate) fn add_seed(&mut self, id: SeedId, seed: &Seed, footprint: &Footprint, feedback: &Feedback) {
        self.flow.note_reads(Reader::Function(seed.function), &footprint.reads);
        self.flow.note_writes(seed.function, &seed.writes);
        footprint.links.iter().for_each(|&(from, to)| self.scheduler.add_link(from, to, Link::Costs(0)));
        let (mut nodes, mut misses) = (footprint.blocks.clone(), Vec::new());
        for &Logged { operands, turn } in &feedback.log {
            let Some(region) = self.regions.of_edge(turn.edge) else { continue };
            nodes.push(region.edge_node(turn.edge));
            nodes.extend(turn.property.map(|index| self.first_property + index as Node));
            if let Some(target) = self.targets.of_failure(turn.edge) {
                self.targets.trigger(&mut self.scheduler, target);
            }
            if feedback.guards.contains_key(&(turn.edge ^ 1)) {
                let gap = operands.gap(feedback.test(turn.edge)).bit_len() as u32;
                let missed = [Some(region.edge_node(turn.edge ^ 1)), self.targets.of_failure(turn.edge ^ 1)];
                misses.extend(missed.into_iter().flatten().map(|node| Miss { node, gap }));
            }
        }
        for wanted in feedback.log.iter().map(|logged| logged.turn.flipped()) {
            let is_in_the_way = feedback.guards.contains_key(&wanted.edge) && self.is_on_the_way(wanted);
            if is_in_the_way && self.campaign.options.uses(Technique::Dataflow) {
                self.aim_at_writers(seed.function, wanted.property);
            }
        }
        misses.sort_unstable_by_key(|miss| (miss.node, miss.gap));
        misses.dedup_by_key(|miss| miss.node);
        let cost = (footprint.instructions + 64 * seed.before.depth as u64).min(u32::MAX.into()) as u32;
        self.scheduler.add_seed(id, gannet_schedule::Seed { nodes: &nodes, misses: &misses, cost });
        for node in self.stepping_stones.extract_if(.., |node| footprint.blocks.contains(node)) {
            self.scheduler.trigger(node);
        }
    }

    /// Marks a finding's target as triggered, or returns true if that takes a trace of its last step.
    pub(crate) fn note_finding(&mut self, verdict: &Verdict) -> bool {
        if let Harm::Property { function, .. } = &verdict.harm {
            let index = self.campaign.world.properties.iter().position(|it| it.signature == *function);
            index.into_iter().for_each(|index| {
                self.targets.trigger(&mut self.scheduler, self.first_property + index as Node)
            });
        }
        self.fired.push(match verdict.kind {
            Kind::EtherTheft | Kind::EtherLeak => Oracle::EtherTheft,
            Kind::Selfdestruct => Oracle::Selfdestruct,
            Kind::Delegatecall => Oracle::Delegatecall,
            _ => return false,
        });
        true
    }

    pub(crate) fn pick(&mut self, rng: &mut Rng) -> Option<Pick> {
        self.scheduler.pick(rng.source())
    }

    pub(crate) fn spend(&mut self, work: u64, rng: &mut Rng) {
        self.scheduler.spend(work, rng.source());
    }

    /// Counts the checks that a sampled path has passed, as `weight` executions each.
    pub(crate) fn count_targets(&mut self, feedback: &Feedback, weight: u64) {
        let passed =
            feedback.log.iter().filter(|logged| feedback.prospect(logged.turn.edge ^ 1) == Prospect::Failure);
        for node in passed.filter_map(|logged| self.targets.of_failure(logged.turn.edge ^ 1)) {
            self.scheduler.count(node, weight);
        }
    }

    /// The edge that has to be taken next to get to the aim, or to trigger it.
    pub(crate) fn guard_in_the_way(&self, aim: Aim, feedback: &Feedback, rng: &mut Rng) -> Option<Edge> {
        let property = aim.via.checked_sub(self.first_property).map(|index| index as usize);
        if property.is_some_and(|index| index < self.campaign.world.properties.len()) {
            let lies_inside =
                |edge: &Edge| feedback.guards.get(edge).is_some_and(|guard| guard.property == property);
            let guards: Vec<_> = feedback.unsolved.iter().copied().filter(lies_inside).collect();
            return rng.pick(&guards).copied();
        }
        self.regions.edge_of(aim.via).or_else(|| rng.pick(&self.targets.get(aim.via)?.failures).copied())
    }

    /// Whether the directed scheduler has a reason to want this outcome.
    pub(crate) fn is_on_the_way(&self, wanted: Turn) -> bool {
        let leads_there =
            || self.regions.of_edge(wanted.edge).is_some_and(|region| region.leads_to_target(wanted.edge));
        self.campaign.options.scheduler == crate::Scheduler::Directed
            && (wanted.property.is_some() || self.targets.of_failure(wanted.edge).is_some() || leads_there())
    }

    /// Makes targets of the blocks that write what a guard in the way may depend on.
    fn aim_at_writers(&mut self, function: FunctionId, property: Option<usize>) {
        for variable in self.flow.reads(function, property) {
            for node in self.writing_blocks.remove(variable).unwrap_or_default() {
                if self.targets.get(node).is_none() && !self.covered().has_run(&self.regions, node) {
                    self.scheduler.add_target(node, Origin::Automatic);
                    self.stepping_stones.push(node);
                    self.regions.mark_ways_to(node);
                }
            }
        }
    }

    /// Routes no more effort through an edge that cannot be taken.
    pub(crate) fn block(&mut self, edge: Edge) {
        if let Some(region) = self.regions.of_edge(edge) {
            self.scheduler.set_blocked(region.edge_node(edge), true);
        }
    }
}

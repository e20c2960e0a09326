//! The one traced run of each seed, which shows its blocks, its jumps and the variables that it touches.

use std::collections::BTreeMap;

use alloy_primitives::U256;
use gannet_evm::{CallKind, Entry, Exit, Step, Tracer};
use gannet_schedule::Node;
use revm::bytecode::opcode::{BALANCE, CALL, KECCAK256, SELFBALANCE, SLOAD, SSTORE};
use rustc_hash::FxHashSet;

use super::flow::Variable;
use super::region::Regions;
use crate::input::read;

/// What one transaction did.
#[derive(Default)]
pub(crate) struct Footprint {
    /// The blocks that it entered, each once.
    pub(super) blocks: Vec<Node>,
    /// The moves between blocks that the code alone does not show: calls and computed jumps.
    pub(super) links: Vec<(Node, Node)>,
    pub(super) reads: Vec<Variable>,
    pub(crate) writes: Vec<Variable>,
    /// Whether it wrote a slot that is near no variable, as a huge index does.
    pub(crate) writes_far_into_array: bool,
    pub(crate) instructions: u64,
}

struct Frame {
    /// `None` in code that is not under test.
    region: Option<usize>,
    block: Option<usize>,
    /// The slot that the last instruction hashed, whose result is now on the stack.
    hashed: Option<U256>,
}

pub(super) struct Tracker<'r> {
    regions: &'r mut Regions,
    frames: Vec<Frame>,
    /// The declared slot behind each hash.
    origins: BTreeMap<U256, U256>,
    entered: FxHashSet<Node>,
    linked: FxHashSet<(Node, Node)>,
    footprint: Footprint,
}

impl<'r> Tracker<'r> {
    pub(super) fn new(regions: &'r mut Regions) -> Self {
        let (frames, origins, entered, linked, footprint) = Default::default();
        Self { regions, frames, origins, entered, linked, footprint }
    }

    pub(super) fn finish(mut self) -> Footprint {
        for variables in [&mut self.footprint.reads, &mut self.footprint.writes] {
            variables.sort_unstable();
            variables.dedup();
        }
        self.footprint
    }

    /// The declared slot of the mapping or array that `key` lies in.
    fn origin(&self, key: U256) -> Option<U256> {
        let (hash, slot) = self.origins.range(..=key).next_back()?;
        ((key - hash).bit_len() <= 32).then_some(*slot)
    }

    fn node_of(&self, frame: &Frame) -> Option<Node> {
        Some(self.regions[frame.region?].block_node(frame.block?))
    }

    fn enter_block(&mut self, region: usize, block: usize) {
        let node = self.regions[region].block_node(block);
        if self.entered.insert(node) {
            self.footprint.blocks.push(node);
        }
        let previous = self.frames.last().and_then(|frame| frame.block);
        let is_plain = previous.is_some_and(|previous| {
            let previous = &self.regions[region].program.blocks[previous];
            [previous.next, previous.jump].contains(&Some(block))
        });
        let from = self.frames.iter().rev().find_map(|frame| self.node_of(frame));
        self.footprint
            .links
            .extend(from.map(|from| (from, node)).filter(|&link| !is_plain && self.linked.insert(link)));
    }

    fn touch(&mut self, region: usize, step: &Step<'_>) -> Option<U256> {
        let operand = |depth: usize| step.stack.iter().rev().nth(depth).copied().unwrap_or_default();
        let variable = |key| Variable::new(region, self.origin(key).unwrap_or(key));
        match step.opcode {
            SLOAD => self.footprint.reads.push(variable(operand(0))),
            SSTORE => {
                let key = operand(0);
                self.footprint.writes.push(variable(key));
                self.footprint.writes_far_into_array |= key.bit_len() > 32 && self.origin(key).is_none();
            }
            BALANCE | SELFBALANCE => self.footprint.reads.push(Variable::ETHER),
            CALL if !operand(2).is_zero() => self.footprint.reads.push(Variable::ETHER),
            KECCAK256 if operand(1) >= U256::from(32) => {
                let last = operand(0).saturating_add(operand(1)).saturating_to::<usize>() - 32;
                let slot = read(step.memory, last);
                return Some(self.origin(slot).unwrap_or(slot));
            }
            _ => {}
        }
        None
    }
}

impl Tracer for Tracker<'_> {
    fn enter(&mut self, entry: &Entry<'_>) {
        let region = (entry.kind != CallKind::Create).then(|| self.regions.of_code(entry.code)).flatten();
        self.footprint.writes.extend((!entry.value.is_zero()).then_some(Variable::ETHER));
        self.frames.push(Frame { region, block: None, hashed: None });
    }

    fn step(&mut self, step: &Step<'_>) {
        self.footprint.instructions += 1;
        let Some(&Frame { region: Some(region), mut block, hashed }) = self.frames.last() else { return };
        if let Some((slot, &hash)) = hashed.zip(step.stack.last()) {
            self.origins.insert(hash, slot);
        }
        let program = &self.regions[region].program;
        if let Some(index) = program.block_at(step.pc).filter(|&index| program.blocks[index].start == step.pc)
        {
            self.enter_block(region, index);
            block = Some(index);
        }
        let hashed = self.touch(region, step);
        if let Some(frame) = self.frames.last_mut() {
            (frame.block, frame.hashed) = (block, hashed);
        }
    }

    fn exit(&mut self, _: &Exit<'_>) {
        self.frames.pop();
    }
}

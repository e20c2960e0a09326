//! Numbering the blocks and edges of all code under test as the scheduler's nodes.

use std::ops::Index;
use std::sync::Arc;

use alloy_primitives::B256;
use gannet_evm::{Edge, Shape, shape_hash};
use gannet_schedule::{Link, Node, Scheduler};
use rustc_hash::FxHashMap;

use super::program::Program;
use crate::Coverage;
use crate::feedback::feature;

/// One shape of code. Its blocks have consecutive nodes, and its edges follow.
pub(super) struct Region {
    pub(super) shape: Arc<Shape>,
    pub(super) program: Program,
    first_node: Node,
    /// Per block, the blocks that lead to it.
    sources: Vec<Vec<usize>>,
    /// Per block, whether a target can be reached from it.
    leads_to_target: Vec<bool>,
}

impl Region {
    pub(super) fn block_node(&self, block: usize) -> Node {
        self.first_node + block as Node
    }

    pub(super) fn edge_node(&self, edge: Edge) -> Node {
        self.block_node(self.program.blocks.len()) + (edge - self.shape.first_edge)
    }

    pub(super) fn edges(&self) -> std::ops::Range<Edge> {
        self.shape.first_edge..self.shape.first_edge + 2 * self.shape.sites.len() as Edge
    }

    /// The block that ends in the jump that `edge` decides, and the block that it leads to.
    pub(super) fn branch(&self, edge: Edge) -> Option<(usize, usize)> {
        let jump = self.shape.sites[(edge - self.shape.first_edge) as usize / 2].jump?;
        let from = self.program.block_at(jump.pc as usize)?;
        let block = &self.program.blocks[from];
        Some((from, if jump.taken_if == (edge & 1 == 1) { block.jump? } else { block.next? }))
    }

    /// Whether `edge` leads towards a target. One that decides no jump does if its own block does.
    pub(super) fn leads_to_target(&self, edge: Edge) -> bool {
        let site = self.shape.sites[(edge - self.shape.first_edge) as usize / 2];
        let block = self.branch(edge).map(|(_, to)| to).or(self.program.block_at(site.pc as usize));
        block.is_some_and(|block| self.leads_to_target[block])
    }

    /// Tells the scheduler how control flows. Branches that no edge decides, as in the dispatcher, are free.
    pub(super) fn link(&self, scheduler: &mut Scheduler) {
        let mut is_guarded = vec![false; self.program.blocks.len()];
        for edge in self.edges() {
            if let Some((from, to)) = self.branch(edge) {
                is_guarded[from] = true;
                scheduler.add_link(self.block_node(from), self.edge_node(edge), Link::Flow);
                scheduler.add_link(self.edge_node(edge), self.block_node(to), Link::Flow);
            }
        }
        for (index, block) in self.program.blocks.iter().enumerate().filter(|&(index, _)| !is_guarded[index])
        {
            for to in block.successors() {
                scheduler.add_link(self.block_node(index), self.block_node(to), Link::Costs(0));
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Regions {
    all: Vec<Region>,
    /// By a quick hash of the code itself, since finding its shape takes a keccak.
    by_code: FxHashMap<u64, Option<usize>>,
    /// Nodes in use, which need not all belong to a region.
    nodes: Node,
}

impl Regions {
    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    /// Reserves `count` nodes, and returns the first.
    pub(super) fn reserve(&mut self, count: usize) -> Node {
        self.nodes += count as Node;
        self.nodes - count as Node
    }

    pub(super) fn add(&mut self, shape: Arc<Shape>, program: Program) -> usize {
        let first_node = self.reserve(program.blocks.len() + 2 * shape.sites.len());
        let mut sources = vec![Vec::new(); program.blocks.len()];
        for (index, block) in program.blocks.iter().enumerate() {
            block.successors().for_each(|to| sources[to].push(index));
        }
        let leads_to_target = vec![false; sources.len()];
        self.by_code.clear();
        self.all.push(Region { shape, program, first_node, sources, leads_to_target });
        self.all.len() - 1
    }

    pub(super) fn of_code(&mut self, code: &[u8]) -> Option<usize> {
        *self.by_code.entry(feature(code)).or_insert_with(|| {
            let hash = shape_hash(code);
            self.all.iter().position(|region| region.shape.hash == hash)
        })
    }

    pub(super) fn of_edge(&self, edge: Edge) -> Option<&Region> {
        self.all
            .get(self.all.partition_point(|region| region.edges().end <= edge))
            .filter(|it| it.edges().contains(&edge))
    }

    fn of_node(&self, node: Node) -> Option<(&Region, usize)> {
        let region = self.all[..self.all.partition_point(|region| region.first_node <= node)].last()?;
        Some((region, (node - region.first_node) as usize))
    }

    /// Marks the blocks from which the block `target` can be reached.
    pub(super) fn mark_ways_to(&mut self, target: Node) {
        let count = self.all.partition_point(|region| region.first_node <= target);
        let Some(region) = self.all[..count].last_mut() else { return };
        let mut pending = vec![(target - region.first_node) as usize];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut region.leads_to_target[block], true) {
                pending.extend(&region.sources[block]);
            }
        }
    }

    /// The edge that `node` stands for, if it is no block.
    pub(super) fn edge_of(&self, node: Node) -> Option<Edge> {
        let (region, offset) = self.of_node(node)?;
        region.edges().nth(offset.checked_sub(region.program.blocks.len())?)
    }
}

impl Index<usize> for Regions {
    type Output = Region;

    fn index(&self, index: usize) -> &Region {
        &self.all[index]
    }
}

/// The blocks that any worker has run: per shape and block, `None` for data and otherwise whether it ran.
#[derive(Default)]
pub(crate) struct Covered(FxHashMap<B256, Vec<Option<bool>>>);

impl Covered {
    /// Counts a region's blocks in the total.
    pub(super) fn include(&mut self, region: &Region) -> &mut [Option<bool>] {
        let blocks = || region.program.blocks.iter().map(|block| block.is_code.then_some(false)).collect();
        self.0.entry(region.shape.hash).or_insert_with(blocks)
    }

    pub(super) fn add(&mut self, regions: &Regions, blocks: &[Node]) {
        for (region, block) in blocks.iter().filter_map(|&node| regions.of_node(node)) {
            self.include(region)[block] = Some(true);
        }
    }

    pub(super) fn has_run(&mut self, regions: &Regions, node: Node) -> bool {
        regions.of_node(node).is_some_and(|(region, block)| self.include(region)[block] == Some(true))
    }

    pub(crate) fn count(&self) -> Coverage {
        let blocks = || self.0.values().flatten().flatten();
        Coverage { blocks_hit: blocks().filter(|&&has_run| has_run).count(), blocks_total: blocks().count() }
    }
}

//! Decides what one unit of native code covers.
//!
//! A block is cloned for each combination of stack height and return addresses that reaches it. That
//! inlines internal functions, makes every jump static, and lets words stay in registers across blocks.
//! Whatever cannot be planned so (a computed jump, deep recursion, cold code beyond the budget) becomes a
//! way out of the unit.

mod flow;

use alloy_primitives::U256;
use rustc_hash::FxHashMap;

use crate::blocks::{BasicBlock, Comparison, Ending, Origin};
use crate::{Analysis, Program};

/// A unit this small, in instructions, includes the code that has not run yet.
const WHOLE_BUDGET: usize = 4_000;
/// No unit is larger. Compile time grows faster than size.
const BUDGET: usize = 24_000;
/// The most words that a unit has on the stack. Register allocation is quadratic in the live ones.
const MAX_HEIGHT: usize = 128;
/// How often one return address may be on the stack before the call counts as recursion.
const RECURSION: usize = 3;

/// Where a unit begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Start {
    /// The start of a basic block.
    pub pc: u32,
    /// How many words from the top of the stack the unit may use.
    pub window: u32,
    /// The first four bytes of calldata, if the unit is only for calls that have them.
    pub selector: Option<u32>,
}

/// What tells one clone of a block from another, for one stack word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Known {
    Nothing,
    Label(u32),
    Selector(u32),
}

/// Where control goes after a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    Node(usize),
    /// Out of the unit, to the block at this pc.
    Leave(usize),
    /// Out of the unit, to the target on the stack.
    ComputedJump,
    BadJump,
    Never,
}

/// One clone of a block.
#[derive(Debug)]
pub(crate) struct Node<'a> {
    pub block: &'a BasicBlock,
    pub height: usize,
    /// Falling through, then jumping.
    pub ways: [Way; 2],
    /// Which words of the stack can still matter on entry.
    pub live: Vec<bool>,
    /// Set if this is the header of a loop.
    pub repeats: Option<Loop>,
    /// Whether every path from here fails or leaves the unit.
    pub is_cold: bool,
}

#[derive(Debug)]
pub(crate) struct Loop {
    /// Which words of the stack may differ in the next iteration.
    pub varies: Vec<bool>,
    /// Whether its body may change memory or storage.
    pub writes: bool,
}

/// The control-flow graph of one unit. It is reducible.
#[derive(Debug)]
pub struct Plan<'a> {
    pub(crate) program: &'a Program,
    pub(crate) start: Start,
    /// In reverse post-order, so a way to the same or an earlier node closes a loop.
    pub(crate) nodes: Vec<Node<'a>>,
}

impl<'a> Plan<'a> {
    /// Plans the unit at `start`, unless not even its first block fits the window. A large unit only
    /// follows branches that `has_run`.
    pub fn new(
        program: &'a Program,
        analysis: &'a Analysis,
        start: Start,
        has_run: &dyn Fn(usize) -> bool,
    ) -> Option<Self> {
        let explore = |budget, has_run| Explorer::explore(program, analysis, start, budget, has_run);
        let whole = explore(WHOLE_BUDGET, &|_| true);
        let nodes = if whole.size < WHOLE_BUDGET { whole.nodes } else { explore(BUDGET, has_run).nodes };
        (!nodes.is_empty()).then(|| Self { program, start, nodes: flow::analyse(program, nodes) })
    }

    /// What it takes to compile, in instructions.
    pub fn size(&self) -> usize {
        self.nodes.iter().map(|node| size(node.block, node.height)).sum()
    }

    /// The most words that it ever has on the stack, the window included.
    pub(crate) fn peak_height(&self) -> usize {
        self.nodes.iter().map(|node| node.height + node.block.growth).max().unwrap_or(0)
    }
}

/// What a block takes to compile, in instructions. A branch may become a way out, which writes back the whole
/// stack, and allocating registers for that is quadratic in its height.
fn size(block: &BasicBlock, height: usize) -> usize {
    block.instructions + if matches!(block.ending, Ending::Branch { .. }) { height * height / 64 } else { 0 }
}

struct Explorer<'a, 'f> {
    program: &'a Program,
    analysis: &'a Analysis,
    selector: Option<u32>,
    budget: usize,
    has_run: &'f dyn Fn(usize) -> bool,
    size: usize,
    nodes: Vec<Node<'a>>,
    /// The stack on entry to each node.
    contexts: Vec<Vec<Known>>,
    indices: FxHashMap<(usize, Vec<Known>), usize>,
}

impl<'a, 'f> Explorer<'a, 'f> {
    fn explore(
        program: &'a Program,
        analysis: &'a Analysis,
        start: Start,
        budget: usize,
        has_run: &'f dyn Fn(usize) -> bool,
    ) -> Self {
        let (selector, nodes, contexts, indices) =
            (start.selector, Vec::new(), Vec::new(), FxHashMap::default());
        let mut this =
            Self { program, analysis, selector, budget, has_run, size: 0, nodes, contexts, indices };
        this.way_to(start.pc as usize, &vec![Known::Nothing; start.window as usize]);
        let mut next = 0;
        while next < this.nodes.len() {
            let context = std::mem::take(&mut this.contexts[next]);
            this.nodes[next].ways = this.ways(this.nodes[next].block, &context);
            next += 1;
        }
        this
    }

    fn ways(&mut self, block: &BasicBlock, context: &[Known]) -> [Way; 2] {
        let kept = context[..context.len() - block.reads.len()].iter().copied();
        let after: Vec<_> =
            kept.chain(block.outputs.iter().map(|&origin| self.known(origin, context))).collect();
        let (falls, target) = match &block.ending {
            Ending::Halt => (false, None),
            Ending::FallThrough => (true, None),
            Ending::Jump(target) => (false, Some(*target)),
            Ending::Branch { target, comparison, taken_if } => {
                let jumps = self.outcome(comparison, context).map(|outcome| outcome == *taken_if);
                (jumps != Some(true), (jumps != Some(false)).then_some(*target))
            }
        };
        let fall = if falls { self.way_to(block.end, &after) } else { Way::Never };
        let jump =
            match target.map(|target| self.value(target, context).map(|pc| self.program.destination(pc))) {
                None => Way::Never,
                Some(None) => Way::ComputedJump,
                Some(Some(None)) => Way::BadJump,
                Some(Some(Some(pc))) => self.way_to(pc, &after),
            };
        [fall, jump]
    }

    fn known(&self, origin: Origin, context: &[Known]) -> Known {
        match origin {
            Origin::Input(depth) | Origin::MaskedInput(depth) => context[context.len() - 1 - depth],
            Origin::Label(pc) => Known::Label(pc),
            Origin::Selector => self.selector.map_or(Known::Nothing, Known::Selector),
            _ => Known::Nothing,
        }
    }

    fn value(&self, origin: Origin, context: &[Known]) -> Option<U256> {
        match self.known(origin, context) {
            Known::Label(value) | Known::Selector(value) => Some(U256::from(value)),
            Known::Nothing => origin.constant(),
        }
    }

    fn outcome(&self, comparison: &Comparison, context: &[Known]) -> Option<bool> {
        Some(
            comparison
                .test
                .holds(&self.value(comparison.left, context)?, &self.value(comparison.right, context)?),
        )
    }

    fn way_to(&mut self, pc: usize, context: &[Known]) -> Way {
        let key = (pc, context.to_vec());
        if let Some(&index) = self.indices.get(&key) {
            return Way::Node(index);
        }
        let Some(block) = self.analysis.block(pc).filter(|block| self.admits(block, context)) else {
            return Way::Leave(pc);
        };
        self.size += size(block, context.len());
        self.indices.insert(key, self.nodes.len());
        self.contexts.push(context.to_vec());
        let (height, ways) = (context.len(), [Way::Never; 2]);
        self.nodes.push(Node { block, height, ways, live: Vec::new(), repeats: None, is_cold: false });
        Way::Node(self.nodes.len() - 1)
    }

    /// Straight code that has not run is admitted too: most of it reverts, in less code than leaving takes.
    fn admits(&self, block: &BasicBlock, context: &[Known]) -> bool {
        let fits = block.reads.len() <= context.len() && context.len() + block.growth <= MAX_HEIGHT;
        let is_wanted = (self.has_run)(block.start) || !matches!(block.ending, Ending::Branch { .. });
        let newest_label = context.iter().rev().find(|known| matches!(known, Known::Label(_)));
        let recurses = context.iter().filter(|&known| Some(known) == newest_label).count() > RECURSION;
        fits && is_wanted && !recurses && self.size < self.budget && block.instructions <= BUDGET
    }
}

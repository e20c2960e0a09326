//! Basic blocks, each summarised by what it does to the stack, and the probe sites found on the way.

use std::collections::VecDeque;

use alloy_primitives::U256;
use revm::bytecode::opcode::*;
use rustc_hash::FxHashSet;

use crate::program::{OpcodeRules, Program, immediate_size};
use crate::{Jump, Site, Test, evaluate, is_pure};

/// Where a stack word came from, as far as one block can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The word this far below the top when the block began.
    Input(usize),
    /// The low 32 bits of that word. Old solc masks jump targets so.
    MaskedInput(usize),
    /// A pushed jump destination.
    Label(u32),
    Constant(U256),
    FirstCalldataWord,
    Selector,
    /// Non-zero exactly when the block's `index`th comparison has this outcome.
    Comparison {
        index: usize,
        outcome: bool,
    },
    Computed,
}

impl Origin {
    pub(crate) fn constant(self) -> Option<U256> {
        match self {
            Self::Label(pc) => Some(U256::from(pc)),
            Self::Constant(value) => Some(value),
            _ => None,
        }
    }
}

/// A test together with its operands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Comparison {
    pub pc: usize,
    pub test: Test,
    pub left: Origin,
    pub right: Origin,
    /// False for `SUB` and `XOR`, which only count as comparisons if they decide a jump.
    is_explicit: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Ending {
    /// The frame ends.
    Halt,
    FallThrough,
    Jump(Origin),
    Branch {
        target: Origin,
        comparison: Box<Comparison>,
        taken_if: bool,
    },
}

#[derive(Debug)]
pub(crate) struct BasicBlock {
    pub start: usize,
    pub end: usize,
    pub instructions: usize,
    /// One entry for each word it takes from the stack, top first: whether it does more than move it.
    pub reads: Vec<bool>,
    /// The words it leaves in their place, top last.
    pub outputs: Vec<Origin>,
    /// How far the stack rises above its starting height.
    pub growth: usize,
    /// Whether it may change memory or storage.
    pub writes: bool,
    pub ending: Ending,
}

/// The basic blocks of a program, and its sites, both in order.
#[derive(Debug)]
pub struct Analysis {
    blocks: Vec<BasicBlock>,
    /// Every comparison and every other conditional jump, except those of the selector dispatcher.
    pub sites: Vec<Site>,
}

impl Analysis {
    /// Analyses a program in one pass.
    pub fn new(program: &Program, rules: &OpcodeRules) -> Self {
        let mut analysis = Self { blocks: Vec::new(), sites: Vec::new() };
        // Dispatchers only jump forwards, so their blocks are known by the time they are scanned.
        let mut dispatcher = FxHashSet::default();
        let mut start = 0;
        // The block at the very end is the `STOP` that is implied there.
        while start <= program.code().len() {
            let mut scan = Scan::new(program, rules, start, dispatcher.contains(&start));
            scan.run();
            scan.add_sites(&mut analysis.sites);
            if let (Ending::Branch { target, .. }, true) = (&scan.block.ending, scan.leaves_selector()) {
                dispatcher.insert(scan.block.end);
                dispatcher.extend(target.constant().map(|pc| pc.saturating_to::<usize>()));
            }
            start = scan.block.end;
            analysis.blocks.push(BasicBlock { outputs: scan.stack.into(), ..scan.block });
        }
        analysis
    }

    /// The block that starts at `pc`.
    pub(crate) fn block(&self, pc: usize) -> Option<&BasicBlock> {
        self.blocks.binary_search_by_key(&pc, |block| block.start).ok().map(|index| &self.blocks[index])
    }
}

/// One block being summarised.
struct Scan<'a> {
    program: &'a Program,
    rules: &'a OpcodeRules,
    block: BasicBlock,
    stack: VecDeque<Origin>,
    comparisons: Vec<Comparison>,
    selector_on_top: bool,
}

impl<'a> Scan<'a> {
    fn new(program: &'a Program, rules: &'a OpcodeRules, start: usize, selector_on_top: bool) -> Self {
        let block = BasicBlock {
            start,
            end: start,
            instructions: 0,
            reads: Vec::new(),
            outputs: Vec::new(),
            growth: 0,
            writes: false,
            ending: Ending::FallThrough,
        };
        Self { program, rules, block, stack: VecDeque::new(), comparisons: Vec::new(), selector_on_top }
    }

    fn run(&mut self) {
        while matches!(self.block.ending, Ending::FallThrough) {
            let pc = self.block.end;
            let opcode = self.program.padded()[pc];
            if opcode == JUMPDEST && pc != self.block.start {
                return;
            }
            self.block.end += 1 + immediate_size(opcode);
            self.block.instructions += 1;
            self.step(pc, opcode);
            self.block.growth =
                self.block.growth.max(self.stack.len().saturating_sub(self.block.reads.len()));
        }
    }

    fn step(&mut self, pc: usize, opcode: u8) {
        let rule = self.rules[usize::from(opcode)];
        let inputs = usize::from(rule.inputs);
        while self.stack.len() < inputs {
            self.stack.push_front(Origin::Input(self.block.reads.len()));
            self.block.reads.push(false);
        }
        let (height, deepest) = (self.stack.len(), self.stack.len() - inputs);
        match opcode {
            _ if !rule.exists => self.block.ending = Ending::Halt,
            POP => self.stack.truncate(deepest),
            PUSH0..=PUSH32 => self.stack.push_back(self.pushed(pc, opcode)),
            DUP1..=DUP16 => self.stack.push_back(self.stack[deepest]),
            SWAP1..=SWAP16 => self.stack.swap(deepest, height - 1),
            _ => {
                let mut operands = [Origin::Constant(U256::ZERO); 7];
                operands[..inputs].fill_with(|| self.read());
                let result = self.operate(pc, opcode, operands[0], operands[1], operands[2]);
                self.stack.extend((rule.outputs > 0).then_some(result));
            }
        }
    }

    fn read(&mut self) -> Origin {
        let origin = self.stack.pop_back().expect("inputs were added");
        if let Origin::Input(depth) = origin {
            self.block.reads[depth] = true;
        }
        origin
    }

    /// Data that looks like a label only costs extra clones. Labels are one byte wide only in tiny programs.
    fn pushed(&self, pc: usize, opcode: u8) -> Origin {
        let value = self.program.immediate(pc);
        match self.program.destination(value) {
            Some(label) if opcode > PUSH1 || self.program.code().len() < 512 => Origin::Label(label as u32),
            _ => Origin::Constant(value),
        }
    }

    fn operate(&mut self, pc: usize, opcode: u8, a: Origin, b: Origin, c: Origin) -> Origin {
        use Origin::*;
        self.block.writes |= matches!(opcode, SSTORE | CREATE | CREATE2)
            || OpCode::new(opcode)
                .is_some_and(|op| op.modifies_memory() && !matches!(opcode, MLOAD | KECCAK256));
        if let Some(test) = Test::of_opcode(opcode) {
            let is_explicit = !matches!(opcode, SUB | XOR);
            self.comparisons.push(self::Comparison { pc, test, left: a, right: b, is_explicit });
            if is_explicit || a.constant().is_none() || b.constant().is_none() {
                return Comparison { index: self.comparisons.len() - 1, outcome: is_explicit };
            }
        }
        let is = |origin: Origin, value: U256| origin.constant() == Some(value);
        let is_mask = |origin| is(origin, U256::from(u32::MAX));
        match (opcode, a, b) {
            (STOP | RETURN | REVERT | INVALID | SELFDESTRUCT, ..) => self.block.ending = Ending::Halt,
            (JUMP, ..) => self.block.ending = Ending::Jump(a),
            (JUMPI, ..) => self.block.ending = self.branch(pc, a, b),
            (ISZERO, Comparison { index, outcome }, _) => return Comparison { index, outcome: !outcome },
            (CALLDATALOAD, ..) if is(a, U256::ZERO) => return FirstCalldataWord,
            (SHR, _, FirstCalldataWord) if is(a, U256::from(224)) => return Selector,
            (DIV, FirstCalldataWord, _) if is(b, U256::ONE << 224) => return Selector,
            (AND, mask, kept @ (Label(_) | Selector)) | (AND, kept @ (Label(_) | Selector), mask)
                if is_mask(mask) =>
            {
                return kept;
            }
            (AND, mask, Input(depth)) | (AND, Input(depth), mask) if is_mask(mask) => {
                return MaskedInput(depth);
            }
            _ => {}
        }
        match (is_pure(opcode), a.constant(), b.constant(), c.constant()) {
            (true, Some(a), Some(b), Some(c)) => Constant(evaluate(opcode, a, b, c)),
            _ => Computed,
        }
    }

    fn branch(&self, pc: usize, target: Origin, condition: Origin) -> Ending {
        let (comparison, taken_if) = match condition {
            Origin::Comparison { index, outcome } => (self.comparisons[index], outcome),
            left => {
                let right = Origin::Constant(U256::ZERO);
                (Comparison { pc, test: Test::Zero, left, right, is_explicit: false }, false)
            }
        };
        Ending::Branch { target, comparison: Box::new(comparison), taken_if }
    }

    fn is_selector(&self, origin: Origin) -> bool {
        origin == Origin::Selector || (self.selector_on_top && origin == Origin::Input(0))
    }

    fn leaves_selector(&self) -> bool {
        match self.stack.back() {
            Some(&top) => self.is_selector(top),
            None => false,
        }
    }

    fn add_sites(&self, sites: &mut Vec<Site>) {
        let decider = match &self.block.ending {
            Ending::Branch { comparison, taken_if, .. } => {
                Some((&**comparison, Some(Jump { pc: self.block.end as u32 - 1, taken_if: *taken_if })))
            }
            _ => None,
        };
        let decides =
            |comparison: &Comparison| decider.is_some_and(|(decider, _)| decider.pc == comparison.pc);
        let others = self.comparisons.iter().filter(|&other| other.is_explicit && !decides(other));
        let first = sites.len();
        for (comparison, jump) in others.map(|other| (other, None)).chain(decider) {
            if !self.is_selector(comparison.left) && !self.is_selector(comparison.right) {
                sites.push(Site { pc: comparison.pc as u32, test: comparison.test, jump });
            }
        }
        sites[first..].sort_by_key(|site| site.pc);
    }
}

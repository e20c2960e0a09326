//! Variables, branches, loops, internal functions, and the ways a frame ends.

use alloy_primitives::U256;
use rand::Rng;
use revm::bytecode::opcode::*;

use super::builder::Builder;
use crate::assembly::{Item, Label};
use crate::words::pick;

/// Scratch memory that jump targets pass through, so that the compiler loses sight of them.
const TARGET_SLOT: usize = 0;

/// An internal function. Its first argument bounds its recursion, and it returns one word.
#[derive(Clone, Copy)]
pub(super) struct Function {
    entry: Label,
    more_arguments: usize,
    is_recursive: bool,
}

impl Function {
    pub(super) fn random(builder: &mut Builder<'_>) -> Self {
        Self { entry: builder.label(), more_arguments: builder.below(4), is_recursive: builder.one_in(3) }
    }
}

impl Builder<'_> {
    /// The depth of a slot that may be overwritten and that a swap reaches.
    fn writable_depth(&mut self) -> Option<u8> {
        let slots = self.stack.iter().rev().zip(0..=16).skip(1);
        let depths: Vec<u8> =
            slots.filter_map(|(&is_writable, depth)| is_writable.then_some(depth)).collect();
        (!depths.is_empty()).then(|| pick(self.rng, &depths))
    }

    /// Pops the top of the stack into a variable, if there is one.
    fn store_variable(&mut self) {
        match self.writable_depth() {
            Some(depth) => _ = self.op(SWAP1 + depth - 1).op(POP),
            None => self.observe(),
        }
    }

    /// Overwrites a variable, or updates it so that it widens with each turn of a loop.
    pub(super) fn assign(&mut self) {
        self.expression(1);
        match self.writable_depth() {
            Some(depth) if depth < 16 && self.one_in(2) => {
                self.op(DUP1 + depth).op_one_of(&[ADD, ADD, SUB, MUL, OR, XOR]).op(SWAP1 + depth - 1).op(POP);
            }
            _ => self.store_variable(),
        }
    }

    pub(super) fn scope(&mut self) {
        let height = self.stack.len();
        let count = pick(self.rng, &[1, 2, 3, 14]);
        self.variables(count);
        self.block();
        self.observe_down_to(height);
    }

    /// Permutes variables, which a loop's back edge must then move all at once.
    pub(super) fn shuffle(&mut self) {
        self.push(0);
        let depths: Vec<_> = (0..3).filter_map(|_| self.writable_depth()).collect();
        for depth in depths.iter().chain(depths.first()) {
            self.op(SWAP1 + depth - 1);
        }
        self.op(POP);
    }

    pub(super) fn branch(&mut self) {
        let (otherwise, end) = (self.label(), self.label());
        let keeps_condition = self.one_in(6);
        self.condition();
        if keeps_condition {
            self.op(DUP1);
        }
        self.jump_if(otherwise).block();
        self.variable();
        self.observe_with_range();
        if self.one_in(2) {
            self.jump(end).define(otherwise).block();
            self.variable();
            self.observe_with_range();
            self.define(end);
        } else {
            self.define(otherwise);
        }
        if keeps_condition {
            self.observe();
        }
    }

    /// Pushes a number of turns.
    fn turns(&mut self) {
        match self.below(12) {
            0 => self.small(0x7f),
            1..6 => _ = self.push_one_of(&[0, 1, 2, 3, 9]),
            _ => self.small(7),
        }
    }

    /// Counts up or down, sometimes across the edge of a limb, and may leave early.
    pub(super) fn counted_loop(&mut self) {
        let (head, end) = (self.label(), self.label());
        if self.one_in(2) {
            self.turns();
            self.define(head).op(DUP1).op(ISZERO).jump_if(end).loop_body(end);
            self.push(1).op(SWAP1).op(SUB).jump(head).define(end).observe();
        } else {
            let edge = U256::ONE << pick(self.rng, &[1usize, 1, 1, 32, 64, 128, 255]);
            let start = edge - U256::from(2);
            self.turns();
            self.push_word(start).op(ADD).push_word(start).define(head).loop_body(end);
            self.push_one_of(&[1, 1, 2, 32]).op(ADD).op(DUP2).op(DUP2).op(LT).jump_if(head);
            self.define(end).observe();
            self.op(POP);
        }
    }

    fn loop_body(&mut self, end: Label) {
        self.block();
        if self.one_in(4) {
            self.condition();
            self.jump_if(end);
        }
        if self.one_in(2) {
            self.assign();
        }
    }

    /// Blocks that jump among themselves until their fuel ends, which makes irreducible loops.
    pub(super) fn tangle(&mut self) {
        let blocks: Vec<_> = (0..2 + self.below(3)).map(|_| self.label()).collect();
        let end = self.label();
        self.turns();
        self.jump_among(&blocks);
        for &block in &blocks {
            self.define(block).op(DUP1).op(ISZERO).jump_if(end).push(1).op(SWAP1).op(SUB).block();
            self.assign();
            self.jump_among(&blocks);
        }
        self.define(end).op(POP);
    }

    fn jump_among(&mut self, labels: &[Label]) {
        let [first, second] = [(); 2].map(|()| pick(self.rng, labels));
        match self.below(5) {
            0 => {
                self.emit(Item::Target(first)).op(DUP1).emit(Item::Target(second)).op(XOR).small(1);
                self.op(MUL).op(XOR).op(JUMP);
            }
            1 => {
                self.choice(|it| {
                    let label = pick(it.rng, labels);
                    it.emit(Item::Target(label));
                });
                self.op(JUMP);
            }
            _ => {
                self.condition();
                self.target(first).op(JUMPI).target(second).op(JUMP);
            }
        }
    }

    /// Pushes a jump target, at times in disguise.
    fn target(&mut self, label: Label) -> &mut Self {
        self.emit(Item::Target(label));
        match self.below(12) {
            0 => self.push(0xffff_ffff).op(AND),
            1 => self.push(TARGET_SLOT).op(MSTORE).push(TARGET_SLOT).op(MLOAD),
            2 => self.op(CALLER).op(ADD).op(CALLER).op(SWAP1).op(SUB),
            _ => self,
        }
    }

    pub(super) fn call_function(&mut self) {
        if self.functions.is_empty() {
            return self.observe_expression();
        }
        for _ in 0..=self.below(2) {
            let function = pick(self.rng, &self.functions);
            self.invoke(function, |it| if it.one_in(8) { it.small(0x1ff) } else { it.turns() });
            if self.one_in(2) { self.store_variable() } else { self.observe() }
        }
    }

    fn invoke(&mut self, function: Function, first_argument: impl FnOnce(&mut Self)) {
        let (height, back) = (self.stack.len(), self.label());
        self.target(back);
        first_argument(self);
        for _ in 0..function.more_arguments {
            self.expression(0);
        }
        self.target(function.entry).op(JUMP).define(back).stack.truncate(height + 1);
    }

    pub(super) fn define_function(&mut self, function: Function) {
        // The return address is on the stack too, and may be read as data.
        self.stack = [vec![false; 2], vec![true; function.more_arguments]].concat();
        self.define(function.entry).block();
        if function.is_recursive {
            let done = self.label();
            let fuel = DUP1 + function.more_arguments as u8;
            self.op(fuel).op(ISZERO).jump_if(done);
            self.invoke(function, |it| _ = it.push(1).op(fuel + 2).op(SUB));
            self.store_variable();
            self.define(done);
        }
        self.expression(1);
        while self.stack.len() > 2 {
            self.op_one_of(&[ADD, XOR, SUB]);
        }
        self.op(SWAP1).op(JUMP);
    }

    /// Runs `rare` for about a quarter of the inputs.
    fn seldom(&mut self, rare: impl FnOnce(&mut Self)) {
        let end = self.label();
        self.condition();
        self.jump_if(end).small(1);
        self.jump_if(end);
        rare(self);
        self.define(end);
    }

    pub(super) fn early_exit(&mut self) {
        self.seldom(Self::exit);
    }

    pub(super) fn exit(&mut self) {
        match self.below(9) {
            0 => self.op(STOP),
            1 => self.op(INVALID),
            2 => self.account().op(SELFDESTRUCT),
            3 => {
                let panic = U256::from(0x4e48_7b71) << 224;
                self.push_word(panic).push(0).op(MSTORE).push_one_of(&[1, 0x11]).push(4).op(MSTORE);
                self.push(0x24).push(0).op(REVERT)
            }
            4 | 5 => self.op(MSIZE).push(0).op(REVERT),
            _ => self.range().op_one_of(&[RETURN, RETURN, REVERT]),
        };
    }

    /// Code that no compiler emits.
    pub(super) fn fault(&mut self) {
        match self.below(8) {
            0 => self.fill_stack(),
            1 => self.grow_stack_in_loop(),
            2 => self.seldom(|it| _ = it.op_one_of(&[POP, ADD, DUP16, SWAP16, DUP1, SWAP1, PC])),
            3 => self.seldom(|it| {
                let bytes: Vec<u8> = (0..=it.below(12)).map(|_| it.rng.random()).collect();
                it.items.push(Item::Raw(bytes.into()));
            }),
            4 => self.seldom(|it| {
                it.small(0xff);
                it.op(JUMP);
            }),
            5 => self.bad_jump(),
            6 => self.seldom(|it| {
                let head = it.label();
                it.define(head).block();
                it.op(CALLER).op(BALANCE).op(POP).jump(head);
            }),
            _ => self.seldom(|it| {
                it.huge().huge().huge().op_one_of(&[
                    MLOAD,
                    MSTORE,
                    KECCAK256,
                    CALLDATACOPY,
                    MCOPY,
                    RETURNDATACOPY,
                ]);
            }),
        }
    }

    /// A conditional jump to a `JUMPDEST` byte inside push data, or to a valid target plus high bits.
    fn bad_jump(&mut self) {
        let label = self.label();
        let error = pick(self.rng, &[U256::from(2), U256::ONE << 32, U256::ONE << 64, U256::ONE << 255]);
        self.small(1);
        self.emit(Item::Target(label)).push_word(error).op(ADD).op(JUMPI).define(label).push(0x5b).op(POP);
    }

    /// Comes within a few slots of the stack's limit in straight-line code.
    fn fill_stack(&mut self) {
        let count = 1024usize.saturating_sub(self.stack.len() + self.below(8));
        self.items.push(Item::Raw(vec![CALLVALUE; count].into()));
        self.observe_expression();
        self.items.push(Item::Raw(vec![POP; count].into()));
    }

    /// Leaves one more word on the stack with each turn, up to about the limit, then takes them off again.
    fn grow_stack_in_loop(&mut self) {
        let (grow, shrink) = (self.label(), self.label());
        let base = pick(self.rng, &[1, 1012]);
        self.push(0).small(15);
        self.push(base).op(ADD).define(grow).push(1).op(DUP2).op(SUB).op(DUP1).jump_if(grow);
        self.op(POP).define(shrink).jump_if(shrink);
    }
}

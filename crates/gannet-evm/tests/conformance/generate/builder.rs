//! Emits instructions while tracking the stack, and lays out whole programs.

use alloy_primitives::U256;
use gannet_evm::SpecId;
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use revm::bytecode::opcode::*;

use super::SELECTORS;
use super::control::Function;
use crate::assembly::{Assembly, Item, Label};
use crate::words::pick;

/// Emits code that leaves the stack's height as it was.
type Statement = fn(&mut Builder<'_>);

/// Each kind of statement, with its usual weight.
const STATEMENTS: [(Statement, u32); 18] = [
    (|it| it.observe_expression(), 12),
    (|it| it.assign(), 10),
    (|it| it.scope(), 4),
    (|it| it.shuffle(), 3),
    (|it| it.branch(), 10),
    (|it| it.counted_loop(), 6),
    (|it| it.tangle(), 3),
    (|it| it.call_function(), 8),
    (|it| it.early_exit(), 3),
    (|it| it.fault(), 1),
    (|it| it.store_memory(), 8),
    (|it| it.copy_memory(), 5),
    (|it| it.allocate(), 5),
    (|it| it.store_state(), 6),
    (|it| it.log(), 2),
    (|it| it.call(), 6),
    (|it| it.create(), 2),
    (|it| it.read_state(), 6),
];

pub(super) struct Builder<'a> {
    pub(super) rng: &'a mut SmallRng,
    pub(super) spec: SpecId,
    /// The constants of the whole case.
    pub(super) constants: &'a mut Vec<U256>,
    pub(super) items: Vec<Item>,
    /// The current function's part of the stack, top last: whether statements may overwrite each slot.
    pub(super) stack: Vec<bool>,
    /// The internal functions that the current code may call.
    pub(super) functions: Vec<Function>,
    /// Statements still to emit.
    pub(super) budget: usize,
    /// Whether expressions keep to calldata, variables and pure instructions.
    pub(super) only_computes: bool,
    /// The instruction that makes values observable.
    observer: u8,
    observations: usize,
    statements: Vec<(Statement, u32)>,
    labels: Label,
}

impl<'a> Builder<'a> {
    pub(super) fn new(rng: &'a mut SmallRng, spec: SpecId, constants: &'a mut Vec<U256>) -> Self {
        let mut statements = STATEMENTS.to_vec();
        for (_, weight) in &mut statements[1..] {
            *weight *= pick(rng, &[0, 0, 1, 1, 4]);
        }
        Self {
            observer: pick(rng, &[MSTORE, MSTORE, LOG1, LOG1, SSTORE]),
            rng,
            spec,
            constants,
            items: Vec::new(),
            stack: Vec::new(),
            functions: Vec::new(),
            budget: 0,
            only_computes: false,
            observations: 0,
            statements,
            labels: 0,
        }
    }

    /// A contract of about `size` statements, and internal functions.
    pub(super) fn program(mut self, size: usize) -> Assembly {
        self.functions = (0..self.below(2 + size / 10)).map(|_| Function::random(&mut self)).collect();
        if !self.one_in(4) {
            self.push(0x80).push(0x40).op(MSTORE);
        }
        if size > 5 && self.one_in(2) {
            self.dispatcher(size)
        } else {
            self.entry_point(size)
        }
        while let Some(function) = self.functions.pop() {
            self.budget = 3;
            self.define_function(function);
        }
        if self.one_in(10) {
            self.items.push(Item::Raw([PUSH32, JUMPDEST].into()));
        }
        Assembly(self.items)
    }

    /// Straight-line code and branches around `opcode`, with operands of every form.
    pub(super) fn calculation(mut self, opcode: u8) -> Assembly {
        (self.only_computes, self.observer) = (true, MSTORE);
        self.statements = STATEMENTS[..6].to_vec();
        self.variables(3);
        for _ in 0..14 {
            self.bracket(|it| {
                it.operation(opcode, 0);
                it.observe_with_range();
            });
        }
        self.budget = 8;
        while self.budget > 0 {
            self.statement();
        }
        self.observe_down_to(0);
        self.op(MSIZE).push(0).op(RETURN);
        Assembly(self.items)
    }

    /// Runs a statement or two and deploys a small program, or something that cannot be deployed.
    pub(super) fn init_code(mut self) -> Assembly {
        self.budget = self.below(3);
        self.block();
        match self.below(10) {
            0 => self.exit(),
            1 => _ = self.push(0xef).push(0).op(MSTORE8).push(1).push(0).op(RETURN),
            2 => _ = self.push_one_of(&[0x6000, 0x6001, 100]).push(0).op(RETURN),
            3 => _ = self.push(0x33ff).push(0).op(MSTORE).push(2).push(30).op(RETURN),
            _ => {
                let runtime = Builder::new(self.rng, self.spec, self.constants).program(1);
                self.copy_in(&runtime);
                self.op(RETURN);
            }
        }
        Assembly(self.items)
    }

    /// The forms that solc emits: the selector by shift or by division, tested in a chain or by halves.
    fn dispatcher(&mut self, size: usize) {
        let (fallback, upper_half) = (self.label(), self.label());
        let entries = SELECTORS.map(|_| self.label());
        if !self.one_in(4) {
            self.push(4).op(CALLDATASIZE).op(LT).jump_if(fallback);
        }
        if self.spec >= SpecId::PETERSBURG && !self.one_in(3) {
            self.push(0).op(CALLDATALOAD).push(0xe0).op(SHR);
        } else {
            self.push(0)
                .op(CALLDATALOAD)
                .push_word(U256::ONE << 224)
                .op(SWAP1)
                .op(DIV)
                .push(0xffff_ffff)
                .op(AND);
        }
        let is_split = self.one_in(2);
        if is_split {
            self.op(DUP1).push(SELECTORS[1] as usize).op(LT).jump_if(upper_half);
        }
        for (index, (selector, entry)) in SELECTORS.into_iter().zip(entries).enumerate() {
            if is_split && index == 2 {
                self.jump(fallback).define(upper_half);
            }
            self.op(DUP1).emit(Item::Push(U256::from(selector), 4)).op(EQ).jump_if(entry);
        }
        self.stack.clear();
        self.define(fallback).entry_point(1);
        for entry in entries {
            self.stack = vec![true];
            self.define(entry).entry_point(size / entries.len());
        }
    }

    fn entry_point(&mut self, size: usize) {
        self.budget = size;
        let count = self.below(2 + size.min(4));
        self.variables(count);
        while self.budget > 0 {
            self.statement();
        }
        self.observe_down_to(0);
        if self.one_in(5) { self.exit() } else { _ = self.op(MSIZE).push(0).op(RETURN) }
    }

    /// A few statements, as the budget allows.
    pub(super) fn block(&mut self) {
        for _ in 0..=self.below(3) {
            if self.budget > 0 {
                self.statement();
            }
        }
    }

    fn statement(&mut self) {
        self.budget -= 1;
        let (statement, _) = *self.statements.choose_weighted(self.rng, |(_, weight)| *weight).unwrap();
        self.bracket(statement);
    }

    fn bracket(&mut self, statement: impl FnOnce(&mut Self)) {
        let stack = self.stack.clone();
        self.items.push(Item::Begin);
        statement(self);
        self.items.push(Item::End);
        self.stack = stack;
    }

    pub(super) fn variables(&mut self, count: usize) {
        for _ in 0..count {
            self.expression(1);
            *self.stack.last_mut().unwrap() = true;
        }
    }

    /// Pops the top of the stack into something that the comparison sees.
    pub(super) fn observe(&mut self) {
        self.observations += 1;
        let place = 0x100 + 32 * self.observations;
        let overwrites = self.one_in(2);
        match self.observer {
            LOG1 => self.push(0).push(0).op(LOG1),
            SSTORE => self.push(3).op(SLOAD).op(DUP1).op(DUP1).op(ADD).op(ADD).op(ADD).push(3).op(SSTORE),
            _ if overwrites => self.push(place).op(MSTORE),
            _ => self.push(place).op(MLOAD).op(ADD).push(place).op(MSTORE),
        };
    }

    pub(super) fn observe_down_to(&mut self, height: usize) {
        while self.stack.len() > height {
            if self.one_in(5) { _ = self.op(POP) } else { self.observe() }
        }
    }

    /// Emits `opcode`. Where the fork lacks it, it nearly always emits a stand-in with its stack effect.
    pub(super) fn op(&mut self, opcode: u8) -> &mut Self {
        let (inputs, outputs) = OpCode::new(opcode).map_or((0, 0), |it| it.input_output());
        if self.spec >= introduced_in(opcode) || self.one_in(100) {
            self.items.push(Item::Op(opcode));
        } else if opcode == REVERT {
            self.items.push(Item::Op(INVALID));
        } else {
            self.items.extend((outputs..inputs).map(|_| Item::Op(POP)));
            self.items.extend((inputs..outputs).map(|_| Item::push(U256::ZERO)));
        }
        if !(DUP1..=SWAP16).contains(&opcode) {
            self.stack.truncate(self.stack.len().saturating_sub(inputs.into()));
            self.stack.extend((0..outputs).map(|_| false));
        } else if outputs > inputs {
            self.stack.push(false);
        }
        self
    }

    /// Emits an item that pushes one word.
    pub(super) fn emit(&mut self, item: Item) -> &mut Self {
        self.items.push(item);
        self.stack.push(false);
        self
    }

    pub(super) fn push_word(&mut self, value: U256) -> &mut Self {
        if value.is_zero() && self.one_in(2) { self.op(PUSH0) } else { self.emit(Item::push(value)) }
    }

    pub(super) fn push(&mut self, value: usize) -> &mut Self {
        self.push_word(U256::from(value))
    }

    pub(super) fn push_one_of(&mut self, values: &[usize]) -> &mut Self {
        let value = pick(self.rng, values);
        self.push(value)
    }

    pub(super) fn op_one_of(&mut self, opcodes: &[u8]) -> &mut Self {
        let opcode = pick(self.rng, opcodes);
        self.op(opcode)
    }

    pub(super) fn label(&mut self) -> Label {
        self.labels += 1;
        self.labels
    }

    pub(super) fn define(&mut self, label: Label) -> &mut Self {
        self.items.push(Item::Define(label));
        self
    }

    pub(super) fn jump(&mut self, label: Label) -> &mut Self {
        self.emit(Item::Target(label)).op(JUMP)
    }

    pub(super) fn jump_if(&mut self, label: Label) -> &mut Self {
        self.emit(Item::Target(label)).op(JUMPI)
    }

    pub(super) fn one_in(&mut self, count: u32) -> bool {
        self.rng.random_ratio(1, count)
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.rng.random_range(..bound)
    }
}

/// Kept apart from the table in the compiler, which is under test.
fn introduced_in(opcode: u8) -> SpecId {
    match opcode {
        REVERT | RETURNDATASIZE | RETURNDATACOPY | STATICCALL => SpecId::BYZANTIUM,
        SHL | SHR | SAR | EXTCODEHASH | CREATE2 => SpecId::PETERSBURG,
        CHAINID | SELFBALANCE => SpecId::ISTANBUL,
        BASEFEE => SpecId::LONDON,
        PUSH0 => SpecId::SHANGHAI,
        TLOAD | TSTORE | MCOPY | BLOBHASH | BLOBBASEFEE => SpecId::CANCUN,
        CLZ => SpecId::OSAKA,
        _ => SpecId::FRONTIER,
    }
}

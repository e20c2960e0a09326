//! Code that pushes one word: constant, narrow or wide, alone or combined.

use alloy_primitives::U256;
use gannet_evm::is_pure;
use revm::bytecode::opcode::*;

use super::builder::Builder;
use super::{ARGUMENTS, BLOCK_NUMBER};
use crate::assembly::Item;
use crate::words::{mask, near, pick, width, word};

const ENVIRONMENT: [u8; 19] = [
    ADDRESS,
    ORIGIN,
    CALLER,
    CALLVALUE,
    CALLDATASIZE,
    CODESIZE,
    GASPRICE,
    RETURNDATASIZE,
    COINBASE,
    TIMESTAMP,
    NUMBER,
    DIFFICULTY,
    GASLIMIT,
    CHAINID,
    SELFBALANCE,
    BASEFEE,
    BLOBBASEFEE,
    PC,
    MSIZE,
];
const COMPARISONS: [u8; 9] = [LT, LT, GT, GT, SLT, SGT, EQ, SUB, XOR];

pub(super) fn pure_opcodes() -> Vec<u8> {
    (0..=u8::MAX).filter(|&opcode| is_pure(opcode)).collect()
}

impl Builder<'_> {
    pub(super) fn expression(&mut self, depth: usize) {
        match self.below(if depth == 0 { 11 } else { 26 }) {
            0..3 => self.constant(),
            3..6 => self.variable(),
            6 => self.argument(),
            7..10 => self.narrow(),
            10 | 11 if !self.only_computes => self.read(),
            10 | 11 => self.argument(),
            12 => self.choice(|it| it.expression(depth - 1)),
            _ => {
                let opcode = if self.one_in(3) {
                    pick(self.rng, &[ADD, SUB, MUL, AND])
                } else {
                    pick(self.rng, &pure_opcodes())
                };
                self.operation(opcode, depth - 1);
            }
        }
    }

    pub(super) fn operation(&mut self, opcode: u8, depth: usize) {
        let inputs = OpCode::new(opcode).unwrap().inputs();
        for position in (0..inputs).rev() {
            match (opcode, position) {
                (SHL | SHR | SAR, 0) if !self.one_in(4) => self.amount(300),
                (BYTE | SIGNEXTEND, 0) | (EXP, 1) if !self.one_in(4) => self.amount(34),
                (EXP, 0) if self.one_in(2) => _ = self.push_one_of(&[0, 1, 2, 4, 10, 256]),
                _ if position + 1 < inputs && self.one_in(12) => _ = self.op(DUP1),
                _ => self.expression(depth),
            }
        }
        self.op(opcode);
    }

    /// A shift or an index up to about `bound`.
    fn amount(&mut self, bound: usize) {
        let amount = if self.one_in(2) { self.below(bound) } else { width(self.rng) % bound };
        if self.one_in(2) { _ = self.push(amount) } else { self.small(bound.next_power_of_two() - 1) }
    }

    pub(super) fn constant(&mut self) {
        let value = if self.one_in(4) && !self.constants.is_empty() {
            let earlier = pick(self.rng, self.constants);
            near(self.rng, earlier)
        } else {
            word(self.rng)
        };
        self.constants.push(value);
        // Wide pushes of narrow values are how immutables look.
        if self.one_in(10) {
            self.emit(Item::Push(value, 32))
        } else {
            self.push_word(value)
        };
    }

    pub(super) fn variable(&mut self) {
        match self.stack.len().min(16) {
            0 => self.argument(),
            reach => {
                let depth = self.below(reach) as u8;
                self.op(DUP1 + depth);
            }
        }
    }

    pub(super) fn argument(&mut self) {
        let index = self.below(ARGUMENTS);
        self.push(4 + 32 * index).op(CALLDATALOAD);
    }

    fn unknown(&mut self) {
        if self.one_in(3) { self.variable() } else { self.argument() }
    }

    /// An unknown value under a mask.
    pub(super) fn small(&mut self, mask: usize) {
        self.unknown();
        self.push(mask).op(AND);
    }

    /// An unknown value whose range the compiler can bound.
    fn narrow(&mut self) {
        let bits = width(self.rng);
        self.unknown();
        match self.below(10) {
            0..4 => self.push_word(mask(bits)).op(AND),
            4 => self.push(256 - bits).op(SHR),
            5 => self.push((bits - 1) / 8).op(SIGNEXTEND),
            6 => self.push_word(mask(bits)).op(SWAP1).op(MOD),
            7 => self.push(bits - 1).op(SHL),
            8 => self.push_word(mask(bits)).op(OR),
            _ => self.op(ISZERO),
        };
    }

    /// One of two values, which meet at a join.
    pub(super) fn choice(&mut self, mut arm: impl FnMut(&mut Self)) {
        let (second, join) = (self.label(), self.label());
        self.condition();
        self.jump_if(second);
        arm(self);
        self.jump(join).define(second).stack.pop();
        arm(self);
        self.define(join);
    }

    /// Mostly a comparison of a variable, from which the compiler may learn its range.
    pub(super) fn condition(&mut self) {
        match self.below(8) {
            0 => self.expression(1),
            1 => self.small(1),
            2 => self.variable(),
            form => {
                if form < 6 {
                    self.constant()
                } else {
                    self.expression(0)
                }
                self.unknown();
                if self.one_in(3) {
                    self.op(SWAP1);
                }
                self.op_one_of(&COMPARISONS);
            }
        }
        for _ in 0..self.below(3) {
            self.op(ISZERO);
        }
        if self.one_in(10) {
            self.condition();
            self.op_one_of(&[AND, OR]);
        }
    }

    /// A value from memory, storage, another account or the environment.
    fn read(&mut self) {
        match self.below(14) {
            0 | 1 => self.push(0x40).op(MLOAD),
            2 | 3 => self.offset().op(MLOAD),
            4 | 5 => self.key().op(SLOAD),
            6 => self.key().op(TLOAD),
            7 => self.range().op(KECCAK256),
            8 => self.account().op_one_of(&[BALANCE, EXTCODESIZE, EXTCODEHASH]),
            9 => self.source_offset().op(CALLDATALOAD),
            10 if self.one_in(2) => self.source_offset().op(BLOBHASH),
            10 => {
                self.push_one_of(&[0, 1, 2, 256, 257, BLOCK_NUMBER as usize]).op(NUMBER).op(SUB).op(BLOCKHASH)
            }
            11 => self.op_one_of(&[GAS, MSIZE]),
            _ => self.op_one_of(&ENVIRONMENT),
        };
    }

    pub(super) fn read_state(&mut self) {
        self.read();
        self.observe_with_range();
    }

    pub(super) fn observe_expression(&mut self) {
        self.expression(2);
        self.observe_with_range();
    }

    /// Observes a value, and sometimes a result that a wrong idea of its range would fold wrongly.
    pub(super) fn observe_with_range(&mut self) {
        if self.one_in(2) {
            let edge = mask(width(self.rng)).wrapping_add(U256::from(self.below(2)));
            self.push_word(edge)
                .op(DUP2)
                .op_one_of(&[LT, GT, SLT, EQ, AND, ADD, SUB, MUL, DIV, MOD])
                .observe();
        }
        self.observe();
    }
}

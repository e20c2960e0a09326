//! Calls of every kind, precompiles and creations.

use alloy_primitives::U256;
use revm::bytecode::opcode::*;

use super::builder::Builder;
use super::{ABSENT, ARGUMENTS, CONTRACTS, DELEGATOR, MINER, SELECTORS, TWIN, USER};
use crate::assembly::Item;
use crate::words::pick;

impl Builder<'_> {
    /// Pushes an address, at times with dirt above its 160 bits.
    pub(super) fn account(&mut self) -> &mut Self {
        let address = match self.below(12) {
            0 => return self.op_one_of(&[ADDRESS, CALLER, ORIGIN]),
            1 => {
                return self
                    .push_one_of(&[0, 1, 2, 3, 4, 4, 4, 5, 6, 7, 8, 9, 10, 11, 13, 16, 17, 18, 0x100]);
            }
            2 => pick(self.rng, &CONTRACTS).create(1),
            3 | 4 => pick(self.rng, &[TWIN, DELEGATOR, DELEGATOR, USER, ABSENT, MINER]),
            _ => pick(self.rng, &[CONTRACTS[0], CONTRACTS[1], CONTRACTS[1], CONTRACTS[2], CONTRACTS[2]]),
        };
        self.emit(Item::Push(address.into_word().into(), 20));
        match self.below(10) {
            0 => self.push_word(U256::MAX << 160).op(OR),
            1 => {
                self.small(3);
                self.op(XOR)
            }
            _ => self,
        }
    }

    fn value(&mut self) -> &mut Self {
        match self.below(10) {
            0 => _ = self.op_one_of(&[CALLVALUE, SELFBALANCE]),
            1 => _ = self.huge(),
            2 | 3 => self.small(1),
            _ => _ = self.push_one_of(&[0, 0, 0, 1]),
        }
        self
    }

    fn gas(&mut self) -> &mut Self {
        match self.below(8) {
            0 => self.small(0xfff),
            1 => _ = self.huge(),
            2 | 3 => _ = self.op(GAS),
            _ => _ = self.push_one_of(&[0, 2300, 2301, 10_000, 50_000, 50_000, 100_000]),
        }
        self
    }

    pub(super) fn call(&mut self) {
        if self.one_in(6) {
            self.call_with(|it| _ = it.push_one_of(&[1, 2, 3, 4, 4, 5, 6, 7, 8, 9, 10, 11, 0x100]));
        } else {
            self.call_with(|it| _ = it.account());
        }
    }

    fn call_with(&mut self, callee: impl FnOnce(&mut Self)) {
        let opcode = pick(self.rng, &[CALL, CALL, CALL, STATICCALL, DELEGATECALL, CALLCODE]);
        self.range();
        if self.one_in(3) {
            self.range()
        } else {
            self.calldata()
        };
        if matches!(opcode, CALL | CALLCODE) {
            self.value();
        }
        callee(self);
        self.gas().op(opcode).observe();
        self.observe_return_data();
        self.observe_free_pointer();
    }

    /// Writes a selector and this frame's arguments to memory, and pushes their length and offset.
    fn calldata(&mut self) -> &mut Self {
        let (start, length) = (pick(self.rng, &[0x60, 0x80, 0x400]), 32 * ARGUMENTS);
        let selector = U256::from(pick(self.rng, &SELECTORS)) << 224;
        self.push_word(selector).push(start).op(MSTORE);
        self.push(length).push_one_of(&[4, 36]).push(start + 4).op(CALLDATACOPY).push(4 + length).push(start)
    }

    fn observe_return_data(&mut self) {
        if self.one_in(2) {
            self.op(RETURNDATASIZE).push(0).push(0x400).op(RETURNDATACOPY);
            self.op(RETURNDATASIZE).push(0x400).op(KECCAK256).observe();
        }
    }

    /// Creates a contract, and often calls it in the same transaction.
    pub(super) fn create(&mut self) {
        let opcode = pick(self.rng, &[CREATE, CREATE2]);
        if opcode == CREATE2 {
            self.small(1);
        }
        match self.below(10) {
            0 => _ = self.range(),
            1 => _ = self.push_one_of(&[0xc000, 0xc001]).push(0x1000),
            _ => {
                let init_code = Builder::new(self.rng, self.spec, self.constants).init_code();
                self.copy_in(&init_code);
            }
        }
        self.value().op(opcode).observe_return_data();
        let created = self.stack.len();
        for _ in 0..self.below(3) {
            self.call_with(|it| _ = it.op(DUP1 + (it.stack.len() - created) as u8));
        }
        self.op(DUP1).op(EXTCODEHASH).observe();
        self.observe();
    }
}

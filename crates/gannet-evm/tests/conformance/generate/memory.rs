//! Memory and storage traffic that overlaps itself and the free-memory pointer.

use alloy_primitives::U256;
use revm::bytecode::opcode::*;

use super::builder::Builder;
use crate::assembly::{Assembly, Item};
use crate::words::{near, pick};

const FREE_POINTER: usize = 0x40;

impl Builder<'_> {
    /// Pushes an offset in memory.
    pub(super) fn offset(&mut self) -> &mut Self {
        match self.below(16) {
            0..3 => _ = self.push_one_of(&[0, 0x20, 0x60, 0x80, 0xa0, 0xc0]),
            3..6 => _ = self.push_one_of(&[1, 0x1f, 0x21, 0x3f, 0x40, 0x41, 0x5e, 0x5f, 0x61, 0x7f]),
            6..10 => {
                self.push(FREE_POINTER).op(MLOAD);
                // Stray writes make the pointer huge, which ends the frame.
                if !self.one_in(4) {
                    self.push(0x3ff).op(AND);
                }
                self.push_one_of(&[0, 0, 4, 0x20, 0x24, 0x40]).op(ADD);
            }
            10..13 => {
                let mask = pick(self.rng, &[0x60, 0x7f, 0xff, 0xfff]);
                self.small(mask);
            }
            13 => _ = self.op(MSIZE),
            14 => self.choice(|it| _ = it.push_one_of(&[0, 0x40, 0x80, 0x800])),
            _ => _ = self.push_one_of(&[0x3e0, 0x400, 0x1000, 0x5000]),
        }
        self
    }

    pub(super) fn length(&mut self) -> &mut Self {
        match self.below(4) {
            0 => self.small(0x7f),
            _ => _ = self.push_one_of(&[0, 1, 4, 31, 32, 32, 33, 64, 64, 65, 96, 136, 200]),
        }
        self
    }

    /// Pushes a length and an offset. With no length, any offset is allowed.
    pub(super) fn range(&mut self) -> &mut Self {
        match self.below(30) {
            0 => self.push(0).huge(),
            1 => self.op(CALLER).op(ISZERO).huge(),
            _ => self.length().offset(),
        }
    }

    /// Pushes a word that is small once truncated, or that overflows when a length is added.
    pub(super) fn huge(&mut self) -> &mut Self {
        let edge = U256::ONE << pick(self.rng, &[31usize, 32, 63, 64, 64, 128, 255, 256]);
        let value = near(self.rng, edge).wrapping_sub(U256::from(32 * self.below(2)));
        self.push_word(value);
        if self.one_in(2) {
            self.small(1);
            self.op(MUL);
        }
        self
    }

    /// Pushes an offset into calldata or code, often near or past its end.
    pub(super) fn source_offset(&mut self) -> &mut Self {
        match self.below(6) {
            0 => _ = self.huge(),
            1 => self.small(0xff),
            2 => _ = self.push_one_of(&[1, 31, 32]).op_one_of(&[CALLDATASIZE, CODESIZE]).op(SUB),
            _ => _ = self.push_one_of(&[0, 0, 1, 2, 3, 4, 100, 101, 131, 132]),
        }
        self
    }

    /// Pushes one of a few storage keys, which are constant, computed or hashed.
    pub(super) fn key(&mut self) -> &mut Self {
        match self.below(8) {
            0 | 1 => self.small(3),
            2 | 3 => {
                self.small(1);
                self.push(0)
                    .op(MSTORE)
                    .push_one_of(&[0, 1])
                    .push(0x20)
                    .op(MSTORE)
                    .push(0x40)
                    .push(0)
                    .op(KECCAK256);
            }
            4 => _ = self.huge(),
            _ => _ = self.push_one_of(&[0, 1, 2, 4]),
        }
        self
    }

    pub(super) fn store_memory(&mut self) {
        if self.one_in(3) {
            self.small(0xff)
        } else {
            self.expression(1)
        }
        self.offset().op_one_of(&[MSTORE, MSTORE, MSTORE8]).observe_free_pointer();
    }

    pub(super) fn copy_memory(&mut self) {
        match self.below(6) {
            0 => self.length().source_offset().offset().op(CALLDATACOPY),
            1 => self.length().source_offset().offset().op(CODECOPY),
            2 => self.length().source_offset().offset().account().op(EXTCODECOPY),
            3 if self.one_in(6) => self.length().source_offset().offset().op(RETURNDATACOPY),
            3 => self.op(RETURNDATASIZE).push(0).offset().op(RETURNDATACOPY),
            _ => self.range().offset().op(MCOPY),
        };
        self.observe_free_pointer();
    }

    /// Shows whether the last write reached the pointer, or grew memory.
    pub(super) fn observe_free_pointer(&mut self) {
        match self.below(4) {
            0 => self.op(MSIZE).observe(),
            1 => {}
            _ => self.push(FREE_POINTER).op(MLOAD).observe(),
        }
    }

    /// Moves the free-memory pointer as solc does and writes through the old one, or points it at itself.
    pub(super) fn allocate(&mut self) {
        if self.one_in(4) {
            if self.one_in(2) {
                self.small(0xe0)
            } else {
                _ = self.push_one_of(&[0, 0x20, 0x40, 0x80, 0x80])
            }
            self.push(FREE_POINTER).op(MSTORE);
        }
        self.push(FREE_POINTER).op(MLOAD).op(DUP1).length().op(ADD).push(FREE_POINTER).op(MSTORE);
        self.expression(0);
        self.op(DUP2).op(MSTORE).block();
        self.op(MLOAD).observe();
        self.observe_free_pointer();
    }

    /// Values repeat, so that slots return to their original value and earn each kind of refund.
    pub(super) fn store_state(&mut self) {
        match self.below(3) {
            0 => self.small(1),
            1 => _ = self.push_one_of(&[0, 0, 1]),
            _ => self.expression(1),
        }
        let (store, load) = pick(self.rng, &[(SSTORE, SLOAD), (SSTORE, SLOAD), (TSTORE, TLOAD)]);
        self.key().op(store);
        if self.one_in(2) {
            self.key().op(load).observe();
        }
    }

    pub(super) fn log(&mut self) {
        let topics = self.below(5) as u8;
        (0..topics).for_each(|_| self.expression(0));
        self.range().op(LOG0 + topics);
    }

    /// Embeds `code` as data, copies it to memory, and pushes its length and offset there.
    pub(super) fn copy_in(&mut self, code: &Assembly) {
        let (data, end) = (self.label(), self.label());
        let mut bytes = code.assemble();
        let length = bytes.len();
        // A push at the end of the data must not swallow the label after it.
        bytes.extend([STOP; 32]);
        self.jump(end).define(data).items.push(Item::Raw(bytes.into()));
        self.define(end).push(length).push_one_of(&[0, 0x80, 0x400]);
        self.op(DUP2).emit(Item::Target(data)).push(1).op(ADD).op(DUP3).op(CODECOPY);
    }
}

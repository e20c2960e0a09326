//! Bytecode together with its link references and source map.

use alloy_primitives::{Address, Bytes};

use crate::{Location, Result};

/// Deploy code or runtime code.
#[derive(Debug)]
pub struct Code {
    /// The bytecode, with zeros where library addresses go.
    pub bytes: Bytes,
    /// Where library addresses go.
    pub links: Vec<Link>,
}

/// The place of one library address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    /// The library's [`qualified_name`](crate::Contract::qualified_name).
    pub library: String,
    /// Offset of the 20 bytes.
    pub offset: usize,
}

/// What a jump means in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jump {
    /// It calls an internal function, which may be one of the compiler's own.
    Into,
    /// It returns from one.
    Out,
    /// It stays within a function, or the instruction is no jump.
    Regular,
}

/// An instruction and its entry in the source map.
#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    /// Its offset.
    pub pc: u32,
    /// Its opcode.
    pub opcode: u8,
    /// What it means as a jump.
    pub jump: Jump,
    /// Where the user wrote it. `None` for the compiler's own code (helpers and the dispatcher).
    pub location: Option<Location<'a>>,
}

/// An instruction that performs unchecked arithmetic written in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    /// Its offset.
    pub pc: u32,
    /// `ADD`, `SUB`, `MUL` or `EXP`.
    pub opcode: u8,
    /// Whether its type is signed.
    pub signed: bool,
    /// Width of its type, 8 to 256.
    pub bits: u16,
    /// Whether it stands in an `unchecked` block. Otherwise its compiler is older than 0.8.
    pub in_unchecked_block: bool,
}

/// Why solc before 0.8 emitted an `INVALID` instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// An `assert`, or `invalid()` in assembly.
    Assert,
    /// An index out of bounds, or `pop` on an empty array.
    Bounds,
    /// Division or remainder by zero.
    Division,
    /// A conversion to an enum out of range.
    Enum,
    /// Another check of the compiler's, such as a call through an unset function variable.
    Other,
}

impl Code {
    /// The bytecode with library addresses filled in. `address_of` is asked for each [`Link::library`].
    pub fn link(&self, address_of: impl Fn(&str) -> Option<Address>) -> Result<Bytes> {
        todo!()
    }

    /// Whether instructions can be traced to source text.
    pub fn has_source(&self) -> bool {
        todo!()
    }

    /// The instructions in order, up to the end of the source map if there is one.
    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        std::iter::empty()
    }

    /// The instruction that starts at `pc`.
    pub fn instruction(&self, pc: u32) -> Option<Instruction<'_>> {
        todo!()
    }

    /// Where the user wrote the instruction at `pc`. `None` for the compiler's own code or without source.
    pub fn locate(&self, pc: u32) -> Option<Location<'_>> {
        todo!()
    }

    /// The instructions whose source starts on this line of a file whose name ends in `file`.
    pub fn pcs_of_line(&self, file: &str, line: usize) -> Vec<u32> {
        todo!()
    }

    /// The arithmetic of the source that can wrap silently, in order of pc. It leaves out checked
    /// arithmetic, inline assembly and the compiler's own. `None` without a source map and an AST.
    pub fn operations(&self) -> Option<Vec<Operation>> {
        todo!()
    }

    /// What the `INVALID` instruction at `pc` checks.
    pub fn check_at(&self, pc: u32) -> Check {
        todo!()
    }
}

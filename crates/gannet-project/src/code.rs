//! Bytecode together with its link references and source map.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use alloy_primitives::{Address, Bytes};
use semver::Version;

use crate::analysis::{arithmetic, checks};
use crate::source_map::{self, Compilation, Entry, Span};
use crate::{Error, Location, Result};

/// Deploy code or runtime code.
#[derive(Debug)]
pub struct Code {
    /// The bytecode, with zeros where library addresses go.
    pub bytes: Bytes,
    /// Where library addresses go.
    pub links: Vec<Link>,
    pub(crate) source_map: String,
    pub(crate) compiler: Option<Version>,
    pub(crate) compilation: Arc<Compilation>,
    pub(crate) entries: OnceLock<Vec<Entry>>,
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
    /// The source's operator: `+`, `-`, `*`, or `^` for a power.
    pub operator: char,
    /// Whether the source wraps exactly when the instruction does not. The optimiser turns an unsigned
    /// `x - 1` into an `ADD` of minus one, which wraps for every `x` but zero.
    pub inverted: bool,
    /// Whether its type is signed.
    pub signed: bool,
    /// Width of its type, 8 to 256.
    pub bits: u16,
    /// Whether it stands in an `unchecked` block. Otherwise its compiler is older than 0.8.
    pub in_unchecked_block: bool,
    /// Whether an operand is converted from a signed number, as in `total + uint256(delta)`.
    pub has_signed_term: bool,
    /// Whether its result is converted to the other signedness at the same width, as in `int256(a - b)`.
    pub is_reinterpreted: bool,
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
        let mut bytes = self.bytes.to_vec();
        for Link { library, offset } in &self.links {
            let address = address_of(library).ok_or_else(|| Error::Unlinked(library.clone()))?;
            bytes[*offset..][..address.len()].copy_from_slice(address.as_slice());
        }
        Ok(bytes.into())
    }

    /// Whether instructions can be traced to source text.
    pub fn has_source(&self) -> bool {
        !self.source_map.is_empty() && !self.compilation.files.is_empty()
    }

    /// The instructions in order, up to the end of the source map if there is one.
    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'_>> {
        self.entries().iter().map(|entry| self.describe(entry))
    }

    /// The instruction that starts at `pc`.
    pub fn instruction(&self, pc: u32) -> Option<Instruction<'_>> {
        Some(self.describe(&self.entries()[self.index_of(pc)?]))
    }

    /// Where the user wrote the instruction at `pc`. `None` for the compiler's own code or without source.
    pub fn locate(&self, pc: u32) -> Option<Location<'_>> {
        self.instruction(pc)?.location
    }

    /// The instructions whose source starts on this line of a file whose name ends in `file`.
    pub fn pcs_of_line(&self, file: &str, line: usize) -> Vec<u32> {
        let is_there =
            |place: &Location<'_>| place.line() == line && Path::new(&place.file.name).ends_with(file);
        let there =
            self.instructions().filter(|instruction| instruction.location.as_ref().is_some_and(is_there));
        there.map(|instruction| instruction.pc).collect()
    }

    /// The arithmetic of the source that can wrap silently, in order of pc. It leaves out checked
    /// arithmetic, inline assembly and the compiler's own. `None` without a source map and an AST.
    pub fn operations(&self) -> Option<Vec<Operation>> {
        arithmetic::operations(self)
    }

    /// What the `INVALID` instruction at `pc` checks.
    pub fn check_at(&self, pc: u32) -> Check {
        self.index_of(pc).map_or(Check::Other, |index| checks::classify(self, index))
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        self.entries.get_or_init(|| source_map::decode(&self.bytes, &self.source_map))
    }

    /// The text of a span, whether it is the user's code or the compiler's.
    pub(crate) fn resolve(&self, span: Span) -> Option<Location<'_>> {
        let file = self.compilation.files.get(&span.file)?;
        let span = span.start as usize..span.end as usize;
        file.text.get(span.clone()).map(|_| Location { file, span })
    }

    fn index_of(&self, pc: u32) -> Option<usize> {
        self.entries().binary_search_by_key(&pc, |entry| entry.pc).ok()
    }

    fn describe(&self, entry: &Entry) -> Instruction<'_> {
        // The compiler gives its own code the span of the whole contract.
        let location = entry.span.and_then(|span| self.resolve(span)).filter(|location| {
            location.file.outline().contracts.iter().all(|contract| contract.start != location.span.start)
        });
        Instruction { pc: entry.pc, opcode: entry.opcode, jump: entry.jump, location }
    }
}

//! What is known of a word, and of the bytes in memory, calldata and return data.

use std::ops::{BitOr, Range};

use alloy_primitives::U256;
use gannet_solve::{Op, Term, Terms, low_mask};

/// Bytes past this offset have no shadow of their own.
const MAX_CELLS: usize = 1 << 17;

/// What a word depends on besides its term.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Taint(u8);

impl Taint {
    /// Storage, the block, an immutable or an undeclared part of the call.
    pub(crate) const STATE: Self = Self(1);
    /// An input, in a way that the term does not show.
    pub(crate) const INEXACT: Self = Self(2);
    /// A declared length.
    pub(crate) const LENGTH: Self = Self(4);
    /// A constraint that holds something at its current value.
    pub(crate) const PIN: Self = Self(8);

    pub(crate) fn has_any(self, of: Self) -> bool {
        self.0 & of.0 != 0
    }
}

impl BitOr for Taint {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The shadow of a word. The default is a constant of the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shadow {
    pub(crate) term: Option<Term>,
    pub(crate) taint: Taint,
}

impl Shadow {
    pub(crate) const STATE: Self = Self::concrete(Taint::STATE);

    pub(crate) const fn concrete(taint: Taint) -> Self {
        Self { term: None, taint }
    }

    pub(crate) fn of(terms: &Terms, term: Term, taint: Taint) -> Self {
        Self { term: Some(term).filter(|&term| terms.as_constant(term).is_none()), taint }
    }

    pub(crate) fn tainted(self, taint: Taint) -> Self {
        Self { taint: self.taint | taint, ..self }
    }
}

/// A word together with its shadow.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Word {
    pub(crate) value: U256,
    pub(crate) shadow: Shadow,
}

impl Word {
    pub(crate) fn term(&self, terms: &mut Terms) -> Term {
        self.shadow.term.unwrap_or_else(|| terms.constant(self.value))
    }

    /// As an offset or a size. Larger ones than this run out of gas or lie past the end of any data.
    pub(crate) fn size(&self) -> usize {
        self.value.saturating_to::<usize>().min(1 << 30)
    }
}

/// One byte of a word. Byte 0 is the highest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Cell {
    shadow: Shadow,
    byte: u8,
}

/// The shadow of a string of bytes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cells {
    cells: Vec<Cell>,
    /// Applies to every byte.
    pub(crate) taint: Taint,
}

impl Cells {
    pub(crate) fn filled(len: usize, shadow: Shadow) -> Self {
        let mut cells = Self::default();
        cells.write(0..len, |_| Cell { shadow, byte: 0 }, shadow == Shadow::default());
        cells
    }

    fn get(&self, offset: usize) -> Cell {
        let cell = self.cells.get(offset).copied().unwrap_or_default();
        Cell { shadow: cell.shadow.tainted(self.taint), ..cell }
    }

    fn write(&mut self, range: Range<usize>, cell: impl Fn(usize) -> Cell, is_plain: bool) {
        if !is_plain && !range.is_empty() {
            self.cells.resize(range.end.clamp(self.cells.len(), MAX_CELLS), Cell::default());
            if range.end > MAX_CELLS {
                self.taint = self.taint | Taint::INEXACT | Taint::STATE;
            }
        }
        for offset in range.start..range.end.min(self.cells.len()) {
            self.cells[offset] = cell(offset - range.start);
        }
    }

    /// Writes the given bytes of a word at `offset`.
    pub(crate) fn store(&mut self, offset: usize, shadow: Shadow, bytes: Range<usize>) {
        let cell = |position| Cell { shadow, byte: (bytes.start + position) as u8 };
        self.write(offset..offset + bytes.len(), cell, shadow == Shadow::default());
    }

    pub(crate) fn fill(&mut self, range: Range<usize>, taint: Taint) {
        self.write(range, |_| Cell { shadow: Shadow::concrete(taint), byte: 0 }, taint == Taint::default());
    }

    /// Overwrites `range` with the start of `source`.
    pub(crate) fn paste(&mut self, range: Range<usize>, source: &Self) {
        self.write(
            range,
            |offset| source.get(offset),
            source.cells.is_empty() && source.taint == Taint::default(),
        );
    }

    pub(crate) fn slice(&self, range: Range<usize>, taint: Taint) -> Self {
        let end = range.end.min(self.cells.len());
        Self { cells: self.cells[range.start.min(end)..end].to_vec(), taint: self.taint | taint }
    }

    /// The terms that have bytes here.
    pub(crate) fn terms(&self) -> impl Iterator<Item = Shadow> {
        self.cells.chunk_by(|a, b| a.shadow == b.shadow).map(|run| run[0].shadow)
    }

    /// The word that starts with the bytes in `range` and ends in zeros. `bytes` are the real bytes.
    pub(crate) fn load(&self, terms: &mut Terms, bytes: &[u8], range: Range<usize>) -> Word {
        let mut word = [0; 32];
        let present = &bytes[range.start.min(bytes.len())..range.end.min(bytes.len())];
        word[..present.len()].copy_from_slice(present);
        let value = U256::from_be_bytes(word);
        let cells = &self.cells[range.start.min(self.cells.len())..range.end.min(self.cells.len())];
        let taint = cells.iter().fold(self.taint, |taint, cell| taint | cell.shadow.taint);
        let (mut position, mut concrete, mut pieces) = (0, value, None);
        for run in cells.chunk_by(|a, b| {
            a.shadow.term == b.shadow.term && (a.shadow.term.is_none() || a.byte + 1 == b.byte)
        }) {
            if let Some(term) = run[0].shadow.term {
                let from = usize::from(run[0].byte);
                let op = if from > position { Op::Shl } else { Op::Shr };
                let moved = terms.with(op, term, U256::from(8 * from.abs_diff(position)));
                let mask = low_mask(8 * run.len()) << (8 * (32 - position - run.len()));
                let piece = terms.with(Op::And, moved, mask);
                pieces = Some(pieces.map_or(piece, |pieces| terms.binary(Op::Or, pieces, piece)));
                concrete &= !mask;
            }
            position += run.len();
        }
        let term = pieces.map(|pieces| terms.with(Op::Or, pieces, concrete));
        Word { value, shadow: term.map_or(Shadow::concrete(taint), |term| Shadow::of(terms, term, taint)) }
    }
}

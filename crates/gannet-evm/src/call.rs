//! One call in progress: its gas, and its share of the memory arena.

use std::ops::{Deref, DerefMut, Range};

use alloy_primitives::U256;
use gannet_jit::{Frame, MAX_MEMORY_LIMIT, MIN_MEMORY_LIMIT, STACK_LIMIT, Status, in_register, read_by_limb};
use memmap2::MmapMut;
use revm::primitives::constants::CALL_STACK_LIMIT;

use crate::codes::CodeId;
use crate::state::AccountId;

/// The deepest frame that may start. The top level has depth zero.
pub(crate) const MAX_DEPTH: usize = CALL_STACK_LIMIT as usize;

/// Zeros between two frames' memory, so that calldata at the very end of one can be padded in place.
const GAP: usize = 32;

/// What an instruction gives: nothing, or the end of its frame.
pub(crate) type Flow<T = ()> = Result<T, Status>;

/// Stacks and memory for all frames. Pages are committed when first touched.
///
/// A frame's memory starts just after its parent's, and is zeroed when the frame ends. So everything
/// beyond the innermost frame's size is zero, and growing it costs nothing.
#[derive(Debug)]
pub(crate) struct Arena {
    memory: MmapMut,
    stacks: MmapMut,
}

impl Arena {
    pub(crate) fn new() -> Self {
        // Frames that start beyond the limit still get their minimum.
        let overhang = (MAX_DEPTH + 2) * 2 * MIN_MEMORY_LIMIT as usize;
        let map = |size| MmapMut::map_anon(size).expect("address space for the EVM's memory");
        Self {
            memory: map(MAX_MEMORY_LIMIT as usize + overhang),
            stacks: map((MAX_DEPTH + 2) * STACK_LIMIT * size_of::<U256>()),
        }
    }
}

/// A range of a frame's memory that has been paid for.
#[derive(Clone, Debug)]
pub(crate) struct Span(Range<usize>);

impl Span {
    pub(crate) const EMPTY: Self = Self(0..0);

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}

/// Who is called, by whom, with what.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Message<'a> {
    pub account: AccountId,
    pub address: U256,
    pub caller: U256,
    pub value: U256,
    pub code: CodeId,
    /// Must be followed by 32 zero bytes while the call runs.
    pub calldata: &'a [u8],
    pub gas: u64,
    pub is_static: bool,
}

/// A [`Frame`] with what only the host needs. Helpers get the first and cast it to this.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Call {
    frame: Frame,
    pub account: AccountId,
    pub code: CodeId,
    pub depth: usize,
    pub is_static: bool,
    /// Bytes of the arena from this frame's memory on.
    room: u64,
}

impl Deref for Call {
    type Target = Frame;
    #[inline(always)]
    fn deref(&self) -> &Frame {
        &self.frame
    }
}

impl DerefMut for Call {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Frame {
        &mut self.frame
    }
}

impl Call {
    #[inline(always)]
    pub(crate) fn outermost(arena: &mut Arena, message: Message<'_>) -> Self {
        Self::new(message, arena.memory.as_mut_ptr(), MAX_MEMORY_LIMIT, arena.stacks.as_mut_ptr().cast(), 0)
    }

    #[inline(always)]
    pub(crate) fn child(&self, message: Message<'_>) -> Self {
        let used = self.memory_size.next_multiple_of(32) as usize + GAP;
        let (memory, stack) = (self.memory.wrapping_add(used), self.stack.wrapping_add(STACK_LIMIT));
        Self::new(message, memory, self.room.saturating_sub(used as u64), stack, self.depth + 1)
    }

    #[inline(always)]
    fn new(message: Message<'_>, memory: *mut u8, room: u64, stack: *mut U256, depth: usize) -> Self {
        // `words² / 512 <= gas` bounds the bytes by `2^9.5 * sqrt(gas)`.
        let affordable = 1 << ((u64::BITS - message.gas.leading_zeros() + 20) / 2);
        let frame = Frame {
            gas: message.gas as i64,
            memory,
            memory_size: 0,
            memory_limit: room.min(affordable).max(MIN_MEMORY_LIMIT),
            calldata: message.calldata.as_ptr(),
            calldata_size: message.calldata.len() as u64,
            return_data_size: 0,
            output_offset: 0,
            output_size: 0,
            stack,
            height: 0,
            pc: 0,
            environment: std::ptr::null_mut(),
            address: message.address,
            caller: message.caller,
            value: message.value,
        };
        Self {
            frame,
            account: message.account,
            code: message.code,
            depth,
            is_static: message.is_static,
            room,
        }
    }

    /// Takes `cost` and checks that the frame is not overdrawn. Costs are far below `i64::MAX`.
    #[inline(always)]
    pub(crate) fn charge(&mut self, cost: u64) -> Flow {
        self.gas -= cost as i64;
        if self.gas_left() < 0 { Err(Status::OutOfGas) } else { Ok(()) }
    }

    #[inline(always)]
    pub(crate) fn require_writable(&self) -> Flow {
        if self.is_static { Err(Status::Halt) } else { Ok(()) }
    }

    /// Grows memory over a range. Call [`Call::charge`] before doing work in proportion to it.
    #[inline(always)]
    pub(crate) fn span(&mut self, offset: u64, size: u64) -> Flow<Span> {
        if size == 0 {
            return Ok(Span::EMPTY);
        }
        let end = offset.saturating_add(size);
        if end >= self.memory_limit + 32 {
            return Err(Status::OutOfGas);
        }
        self.memory_size = self.memory_size.max(end);
        Ok(Span(offset as usize..end as usize))
    }

    /// All of memory, as `MSIZE` counts it.
    pub(crate) fn whole_memory(&self) -> Span {
        Span(0..self.memory_size.next_multiple_of(32) as usize)
    }

    #[inline(always)]
    pub(crate) fn bytes(&self, span: &Span) -> &[u8] {
        // SAFETY: a span lies within the frame's limit, which lies within the arena.
        unsafe { std::slice::from_raw_parts(self.memory.add(span.0.start), span.0.end - span.0.start) }
    }

    #[inline(always)]
    pub(crate) fn bytes_mut(&mut self, span: &Span) -> &mut [u8] {
        // SAFETY: as in `bytes`. No other frame's memory overlaps it.
        unsafe { std::slice::from_raw_parts_mut(self.memory.add(span.0.start), span.0.end - span.0.start) }
    }

    pub(crate) fn copy_within(&mut self, from: &Span, to: &Span) {
        let whole = self.whole_memory();
        self.bytes_mut(&whole).copy_within(from.0.clone(), to.0.start);
    }

    /// Runs `inner` on the bytes of `span` while the 32 bytes after them read as zero, which saves
    /// copying calldata. This frame is suspended meanwhile and cannot tell.
    #[inline(always)]
    pub(crate) fn lend<T>(&self, span: &Span, inner: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: the span ends within this frame's memory, which is followed by `GAP` unused bytes.
        unsafe {
            let padding = self.memory.add(span.0.end).cast::<[u64; 4]>();
            let saved = padding.read_unaligned().map(in_register);
            padding.write_unaligned([0; 4]);
            let result = inner(self.bytes(span));
            padding.write_unaligned(saved);
            result
        }
    }

    #[inline(always)]
    pub(crate) fn calldata<'a>(&self) -> &'a [u8] {
        // SAFETY: the caller keeps the message's calldata alive and unchanged until the call has ended.
        unsafe { std::slice::from_raw_parts(self.frame.calldata, self.calldata_size as usize) }
    }

    #[inline(always)]
    pub(crate) fn set_output(&mut self, span: Span) {
        (self.output_offset, self.output_size) = (span.0.start as u64, span.len() as u64);
    }

    #[inline(always)]
    pub(crate) fn output(&self) -> &[u8] {
        self.bytes(&Span(self.output_offset as usize..(self.output_offset + self.output_size) as usize))
    }

    /// Restores the arena's zeros.
    #[inline(always)]
    pub(crate) fn release_memory(&mut self) {
        let whole = self.whole_memory();
        self.bytes_mut(&whole).fill(0);
    }
}

/// One of [`gannet_jit::quantity_operands`].
#[inline(always)]
pub(crate) fn quantity(operand: &U256) -> u64 {
    operand.as_limbs()[0]
}

/// The word, or `u64::MAX` if it is larger.
#[inline(always)]
pub(crate) fn small(word: &U256) -> u64 {
    let [low, a, b, c] = read_by_limb(word).into_limbs();
    if a | b | c == 0 { low } else { u64::MAX }
}

//! The memory layout and the calls that native code shares with its host.

use std::sync::atomic::AtomicBool;

use alloy_primitives::U256;
use revm::bytecode::opcode::*;

/// The most words that a stack holds.
pub const STACK_LIMIT: usize = 1024;

/// Every frame can address this much memory, so native code does not check constant offsets below it.
pub const MIN_MEMORY_LIMIT: u64 = 4096;

/// No frame can address more memory than this.
pub const MAX_MEMORY_LIMIT: u64 = 256 << 20;

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Status {
    /// `STOP`, `RETURN` or `SELFDESTRUCT`.
    Success = 1,
    /// `REVERT`, or a call that could not start for lack of funds or depth.
    Revert,
    /// The designated invalid opcode, `0xfe`.
    Invalid,
    /// Gas ran out.
    OutOfGas,
    /// Any other exceptional halt: a bad jump, the stack's limits, a write in a static call.
    Halt,
    /// The host stopped the whole transaction. No contract can catch this.
    Aborted,
}

impl Status {
    /// Whether the call's effects stand.
    #[inline]
    pub fn is_success(self) -> bool {
        self == Self::Success
    }
}

/// What native code and helpers return: the [`Status`] that ends the frame, or a way to go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Signal(pub(crate) u8);

impl Signal {
    /// Go on: from a helper with the next instruction, from native code at [`Frame::pc`].
    pub const CONTINUE: Self = Self(0);
    /// Jump to [`Frame::pc`], which has not been checked yet.
    pub const JUMP: Self = Self(u8::MAX);

    /// The status, if the frame has ended.
    #[inline]
    pub fn status(self) -> Option<Status> {
        use Status::*;
        Some(match self.0 {
            1 => Success,
            2 => Revert,
            3 => Invalid,
            4 => OutOfGas,
            5 => Halt,
            6 => Aborted,
            _ => return None,
        })
    }
}

impl From<Status> for Signal {
    #[inline]
    fn from(status: Status) -> Self {
        Self(status as u8)
    }
}

/// One call in progress.
///
/// Gas is settled lazily: `gas` ignores memory and may fall below zero. That cannot be observed,
/// because [`Frame::gas_left`] is checked before anything that depends on it, and because a frame that
/// ends overdrawn is undone together with everything it reported.
#[derive(Debug)]
#[repr(C)]
pub struct Frame {
    /// Gas left, before the cost of memory.
    pub gas: i64,
    /// The frame's memory. It is zero from `memory_size` to at least 32 bytes past `memory_limit`.
    pub memory: *mut u8,
    /// The end of the highest access so far, not rounded.
    pub memory_size: u64,
    /// A word at this offset or above cannot be paid for.
    pub memory_limit: u64,
    /// Calldata, followed by 32 zero bytes.
    pub calldata: *const u8,
    /// Its length.
    pub calldata_size: u64,
    /// The length of what the last inner call returned.
    pub return_data_size: u64,
    /// Where in memory the output starts, once the frame has ended.
    pub output_offset: u64,
    /// The length of the output.
    pub output_size: u64,
    /// Room for [`STACK_LIMIT`] words. Native code writes it only when it leaves.
    pub stack: *mut U256,
    /// Words on the stack.
    pub height: u64,
    /// Where to go on after a change of tier.
    pub pc: u64,
    /// What all frames of the transaction share.
    pub environment: *mut Environment,
    /// `ADDRESS`.
    pub address: U256,
    /// `CALLER`.
    pub caller: U256,
    /// `CALLVALUE`.
    pub value: U256,
}

impl Frame {
    /// Gas left with memory paid for. Negative once the frame is overdrawn.
    #[inline]
    pub fn gas_left(&self) -> i64 {
        let words = self.memory_size.div_ceil(32);
        self.gas - (3 * words + words * words / 512) as i64
    }
}

/// What all frames of a transaction share.
#[derive(Debug)]
#[repr(C)]
pub struct Environment {
    /// A byte for each edge. Zero means that its hits are recorded.
    pub muted: *const u8,
    /// Where the next hit goes.
    pub next_hit: *mut Hit,
    /// A spare record that takes all hits once the log is full.
    pub spare_hit: *mut Hit,
    /// Polled in loops.
    pub abort: *const AtomicBool,
    /// Transaction and block values, at the indices of [`Environment::index`].
    pub words: [U256; 10],
}

impl Environment {
    /// Which of `words` an opcode reads, if it reads one.
    #[inline(always)]
    pub const fn index(opcode: u8) -> Option<usize> {
        match opcode {
            COINBASE..=CHAINID => Some((opcode - COINBASE) as usize),
            BASEFEE => Some(6),
            BLOBBASEFEE => Some(7),
            ORIGIN => Some(8),
            GASPRICE => Some(9),
            _ => None,
        }
    }
}

/// One outcome of one site: `first edge of the code + 2 * site index + outcome`, so `edge ^ 1` is the other.
pub type Edge = u32;

/// A site that was reached with an edge that is not muted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Hit {
    /// The first operand of the site's test.
    pub left: U256,
    /// The second.
    pub right: U256,
    /// The site and its outcome.
    pub edge: Edge,
}

/// Runs one instruction whose static gas is paid. `operands` lie as on the stack, the top last, and a
/// result replaces the first of them.
pub type Operation = unsafe extern "C" fn(frame: *mut Frame, operands: *mut U256) -> Signal;

/// The operands that an instruction uses as offsets, sizes or gas, as a bit for each depth. An [`Operation`]
/// gets only their lowest limb, which is at least 2^63 if the word does not fit it.
pub const fn quantity_operands(opcode: u8) -> u8 {
    match opcode {
        KECCAK256 | LOG0..=LOG4 | RETURN | REVERT => 0b11,
        CALLDATACOPY | CODECOPY | MCOPY => 0b111,
        EXTCODECOPY => 0b1110,
        DELEGATECALL | STATICCALL => 0b11_1101,
        CALL | CALLCODE => 0b111_1001,
        _ => 0,
    }
}

/// The host's side of native code.
#[derive(Debug)]
pub struct Helpers {
    /// Every instruction that touches the world or a range of memory, by opcode.
    pub operations: [Option<Operation>; 256],
    /// `SLOAD` of the key with these limbs. Charges for a cold slot. The result must be read at once.
    pub load_slot: unsafe extern "C" fn(frame: *mut Frame, u64, u64, u64, u64) -> *const U256,
    /// Keccak-256 of memory that is paid for. The result must be read at once.
    pub hash: unsafe extern "C" fn(frame: *mut Frame, data: *const u8, size: usize) -> *const U256,
}

/// Reads a word that may just have been written. Words are written limb by limb, and the wider read that
/// the compiler would choose has to wait until those writes reach the cache.
#[inline(always)]
pub fn read_by_limb(word: &U256) -> U256 {
    let [a, b, c, d] = word.as_limbs();
    U256::from_limbs([in_register(*a), in_register(*b), in_register(*c), in_register(*d)])
}

/// Keeps the compiler from merging this value's load with its neighbours'.
#[inline(always)]
pub fn in_register(value: u64) -> u64 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    let value = {
        let mut value = value;
        // SAFETY: there are no instructions.
        unsafe {
            std::arch::asm!("/* {} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags))
        };
        value
    };
    value
}

//! The functions through which native code reaches the host.

use alloy_primitives::U256;
use gannet_jit::{Frame, Helpers, Operation, Signal};
use revm::bytecode::opcode::*;

use crate::call::Call;
use crate::host::Host;

macro_rules! operations {
    ($($opcode:ident)*) => {{
        let mut table: [Option<Operation>; 256] = [None; 256];
        $(table[$opcode as usize] = Some(operate::<$opcode>);)*
        table
    }};
}

pub(crate) static HELPERS: Helpers = Helpers {
    operations: operations!(
        EXP KECCAK256 BALANCE EXTCODESIZE EXTCODEHASH SELFBALANCE BLOCKHASH BLOBHASH
        CALLDATACOPY CODECOPY RETURNDATACOPY MCOPY EXTCODECOPY SSTORE TLOAD TSTORE LOG0 LOG1 LOG2 LOG3 LOG4
        CREATE CREATE2 CALL CALLCODE DELEGATECALL STATICCALL RETURN REVERT SELFDESTRUCT
    ),
    load_slot,
    hash,
};

/// # Safety
/// `frame` must be the one that `Host::drive` gave to the unit that is running.
#[inline(always)]
unsafe fn owners<'a>(frame: *mut Frame) -> (&'a mut Host, &'a mut Call) {
    // SAFETY: `drive` derived both pointers from these types, which start with what they point to, and it
    // does not touch either until the unit returns.
    unsafe { (&mut *(*frame).environment.cast(), &mut *frame.cast()) }
}

unsafe extern "C" fn operate<const OPCODE: u8>(frame: *mut Frame, operands: *mut U256) -> Signal {
    let (inputs, outputs) = const { OpCode::new_or_unknown(OPCODE).input_output() };
    // SAFETY: native code passes its frame, and the instruction's operands with room for a result.
    unsafe {
        let (host, call) = owners(frame);
        match host.operate(OPCODE, call, std::slice::from_raw_parts(operands, inputs.into())) {
            Ok(result) if outputs > 0 => operands.write(result),
            Ok(_) => {}
            Err(status) => return status.into(),
        }
    }
    Signal::CONTINUE
}

/// The usual case calls nothing, and so has no registers to save.
unsafe extern "C" fn load_slot(frame: *mut Frame, a: u64, b: u64, c: u64, d: u64) -> *const U256 {
    #[inline(never)]
    unsafe extern "C" fn in_general(frame: *mut Frame, a: u64, b: u64, c: u64, d: u64) -> *const U256 {
        // SAFETY: native code passes its frame.
        let (host, call) = unsafe { owners(frame) };
        host.load_slot(call, U256::from_limbs([a, b, c, d]))
    }
    // SAFETY: native code passes its frame.
    unsafe {
        let (host, call) = owners(frame);
        match host.load_recent_slot(call, U256::from_limbs([a, b, c, d])) {
            Some(value) => value,
            None => in_general(frame, a, b, c, d),
        }
    }
}

unsafe extern "C" fn hash(frame: *mut Frame, data: *const u8, size: usize) -> *const U256 {
    // SAFETY: native code passes its frame and a range of that frame's memory.
    unsafe { owners(frame).0.hashes.hash(std::slice::from_raw_parts(data, size)) }
}

//! Contracts that loop, recurse or hoard memory end as they do on stock revm, on a thread of default size.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use alloy_primitives::{Address, U256};
use gannet_evm::{Engine, Evm, Machine, Receipt, Reference, Rules, Status, Tiering, Tx};
use revm::bytecode::opcode::*;

const CONTRACT: Address = Address::repeat_byte(0xc0);
const TIERINGS: [Tiering; 3] = [Tiering::Interpreter, Tiering::Eager, Tiering::Auto];
const ENDLESS_LOOP: [u8; 3] = [JUMPDEST, PUSH0, JUMP];
/// Enough to keep some after 1,024 calls have each held back a 64th.
const VAST_GAS: u64 = 1 << 60;

fn call(machine: &mut dyn Machine, code: &[u8], gas: u64) -> Receipt {
    machine.set_code(CONTRACT, code);
    machine.transact(&Tx { to: Some(CONTRACT), gas, ..Tx::default() }, None)
}

/// The receipt that stock revm and every tier agree on.
fn run(code: &[u8], gas: u64) -> Receipt {
    let expected = call(&mut Reference::new(Rules::default()), code, gas);
    for tiering in TIERINGS {
        let actual = call(&mut Evm::new(Engine::new(Rules::default(), tiering)), code, gas);
        assert_eq!(actual, expected, "{tiering:?}");
    }
    expected
}

/// Counts its frames in transient storage, runs `recurse`, and returns the count.
fn counting_frames(recurse: &[u8]) -> Vec<u8> {
    let count = [PUSH0, TLOAD, PUSH1, 1, ADD, PUSH0, TSTORE];
    [&count, recurse, &[PUSH0, TLOAD, PUSH0, MSTORE, PUSH1, 32, PUSH0, RETURN]].concat()
}

fn returned_word(receipt: &Receipt) -> u64 {
    assert_eq!(receipt.status, Status::Success);
    U256::from_be_slice(&receipt.output).to()
}

#[test]
fn endless_loops_run_out_of_gas() {
    let computed = [JUMPDEST, CALLDATASIZE, JUMP];
    let irreducible = [CALLVALUE, PUSH1, 8, JUMPI, JUMPDEST, PUSH1, 8, JUMP, JUMPDEST, PUSH1, 4, JUMP];
    let logging = [JUMPDEST, PUSH0, PUSH0, LOG0, PUSH0, JUMP];
    let comparing = [JUMPDEST, GAS, CALLVALUE, LT, PUSH0, JUMPI];
    let calling =
        [JUMPDEST, PUSH0, PUSH0, PUSH0, PUSH0, PUSH1, 4, GAS, STATICCALL, PUSH0, JUMPI, PUSH0, JUMP];
    let creating = [JUMPDEST, PUSH0, PUSH0, PUSH0, CREATE, POP, PUSH0, JUMP];
    let storing = [JUMPDEST, GAS, GAS, TSTORE, PUSH0, JUMP];
    for code in
        [&ENDLESS_LOOP[..], &computed, &irreducible, &logging, &comparing, &calling, &creating, &storing]
    {
        assert_eq!(run(code, 10_000_000).status, Status::OutOfGas);
    }
}

#[test]
fn an_endless_loop_stops_when_aborted() {
    for tiering in TIERINGS {
        let mut evm = Evm::new(Engine::new(Rules::default(), tiering));
        let flag = Arc::new(AtomicBool::new(false));
        evm.abort_on(flag.clone());
        let raiser = std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(50));
            flag.store(true, Ordering::Relaxed);
        });
        assert_eq!(call(&mut evm, &ENDLESS_LOOP, VAST_GAS).status, Status::Aborted, "{tiering:?}");
        raiser.join().unwrap();
    }
}

#[test]
fn endless_internal_recursion_overflows_the_stack() {
    assert_eq!(run(&[JUMPDEST, PUSH1, 5, PUSH0, JUMP, JUMPDEST, JUMP], 10_000_000).status, Status::Halt);
}

#[test]
fn calls_nest_to_the_depth_limit() {
    for (opcode, zeros) in [(CALL, 5), (CALLCODE, 5), (DELEGATECALL, 4)] {
        let code = counting_frames(&[vec![PUSH0; zeros], vec![ADDRESS, GAS, opcode]].concat());
        assert_eq!(returned_word(&run(&code, VAST_GAS)), 1025);
    }
}

#[test]
fn calls_nest_to_the_depth_limit_with_full_stacks() {
    let live_across_the_call = [GAS, PUSH0, MSTORE8, PUSH0, MLOAD].repeat(1000);
    let recurse = [PUSH0, PUSH0, PUSH0, PUSH0, ADDRESS, GAS, DELEGATECALL];
    let code =
        counting_frames(&[&live_across_the_call, &recurse[..], &[XOR; 1000], &[PUSH1, 1, TSTORE]].concat());
    assert_eq!(returned_word(&run(&code, VAST_GAS)), 1025);
}

#[test]
fn creations_nest_to_the_depth_limit() {
    let code = [CODESIZE, PUSH0, PUSH0, CODECOPY, PUSH0, PUSH0, LOG0, CODESIZE, PUSH0, PUSH0, CREATE];
    assert_eq!(run(&code, VAST_GAS).logs.len(), 1025);
}

#[test]
fn memory_ends_at_256_mib() {
    let touch = |offset: u32| [&[PUSH0, PUSH4][..], &offset.to_be_bytes(), &[MSTORE8]].concat();
    assert_eq!(run(&touch((256 << 20) - 1), VAST_GAS).status, Status::Success);
    assert_eq!(run(&touch((256 << 20) + 32), VAST_GAS).status, Status::OutOfGas);
}

#[test]
fn nested_frames_share_the_memory_limit() {
    let take_17_mib = [PUSH0, PUSH4, 0x01, 0x10, 0, 0, MSTORE8];
    let recurse = [PUSH0, PUSH0, PUSH0, PUSH0, ADDRESS, GAS, DELEGATECALL];
    assert_eq!(returned_word(&run(&counting_frames(&[&take_17_mib[..], &recurse].concat()), VAST_GAS)), 15);
}

#[test]
fn a_frame_that_asks_for_too_much_memory_leaves_none_of_its_own_behind() {
    for tiering in TIERINGS {
        let evm = &mut Evm::new(Engine::new(Rules::default(), tiering));
        let write_then_fail = [PUSH1, 7, PUSH0, MSTORE, ADDRESS, MLOAD];
        assert_eq!(call(evm, &write_then_fail, 100_000).status, Status::OutOfGas);
        assert_eq!(returned_word(&call(evm, &[PUSH1, 32, PUSH0, RETURN], 100_000)), 0, "{tiering:?}");
    }
}

#[test]
fn memory_that_no_machine_has_runs_out_of_gas() {
    for shift in [32, 36, 63, 64, 255] {
        for opcode in [MLOAD, MSTORE, KECCAK256, CALLDATACOPY, MCOPY, LOG0, RETURN] {
            let code = [PUSH1, 1, PUSH1, shift, SHL, DUP1, DUP1, opcode];
            assert_eq!(run(&code, 1 << 32).status, Status::OutOfGas);
        }
    }
}

#[test]
fn init_code_beyond_what_is_kept_still_runs() {
    // Twelve distinct init codes of 1 MiB, each of which returns one byte of runtime code.
    let init_code = [PUSH4, PUSH1, 1, PUSH0, RETURN, PUSH1, 224, SHL, PUSH0, MSTORE];
    let create = [GAS, PUSH1, 32, MSTORE, PUSH3, 0x10, 0, 0, PUSH0, PUSH0, CREATE, EXTCODESIZE, ADD];
    let code = [&init_code[..], &[PUSH0], &create.repeat(12), &[PUSH0, MSTORE, PUSH1, 32, PUSH0, RETURN]];
    assert_eq!(returned_word(&run(&code.concat(), 30_000_000)), 12);
}

//! The attackers' contracts, and the transactions that tell them what to do during a step.

use alloy_primitives::{Address, U256, address, hex};
use alloy_sol_types::{SolCall, sol};
use gannet_evm::Tx;

use crate::{Call, DEPLOYER, MAX_NESTING, Step};

/// The Solidity source of `Attacker` and `Script`.
pub const ATTACKER_SOURCE: &str = include_str!("../contracts/Attacker.sol");
/// Where `Script` is installed.
pub const SCRIPT: Address = address!("005c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c");
/// With less gas than this, an attacker contract can only accept or refuse a call.
pub const CALLBACK_GAS: u64 = 20_100;

/// The runtime code of `Attacker`, for Byzantium and later.
pub fn attacker_code() -> Vec<u8> {
    runtime_code(include_str!("../contracts/Attacker.hex"))
}

/// The runtime code of `Script`, for Byzantium and later.
pub fn script_code() -> Vec<u8> {
    runtime_code(include_str!("../contracts/Script.hex"))
}

pub(crate) fn runtime_code(text: &str) -> Vec<u8> {
    hex::decode(text.trim()).expect("committed code is hex")
}

sol! {
    function enlist(address attacker);
    function reply(uint8 depth, bool success, bytes data);
    function reenter(uint8 depth, address sender, address target, uint256 value, bytes data);
    function answer(bytes4 selector, bool success, bytes data);
    function clear();
}

fn to_script(data: &[u8]) -> Tx<'_> {
    Tx { caller: DEPLOYER, origin: DEPLOYER, to: Some(SCRIPT), data, gas: 1 << 40, ..Tx::default() }
}

/// The transaction that empties the script after a step.
pub(crate) fn clearing() -> Tx<'static> {
    to_script(&clearCall::SELECTOR)
}

/// Passes `send` each transaction that loads `step` into the script, built in `buffer`.
pub(crate) fn load(step: &Step, buffer: &mut Vec<u8>, send: &mut impl FnMut(&Tx<'_>)) {
    for answer in &step.answers {
        let selector = U256::from(u32::from_be_bytes(answer.selector.0)) << 224;
        encode(buffer, answerCall::SELECTOR, &[selector, U256::from(answer.success)], &answer.data);
        send(&to_script(buffer));
    }
    load_replies(&step.call, 1, buffer, send);
}

fn load_replies(call: &Call, depth: usize, buffer: &mut Vec<u8>, send: &mut impl FnMut(&Tx<'_>)) {
    if depth > MAX_NESTING {
        return;
    }
    for reply in &call.replies {
        encode(buffer, replyCall::SELECTOR, &[U256::from(depth), U256::from(reply.success)], &reply.data);
        send(&to_script(buffer));
        for nested in &reply.calls {
            let (sender, target) = (nested.sender.into_word().into(), nested.target.into_word().into());
            let words = [U256::from(depth), sender, target, nested.value];
            encode(buffer, reenterCall::SELECTOR, &words, &nested.data);
            send(&to_script(buffer));
            load_replies(nested, depth + 1, buffer, send);
        }
    }
}

/// Encodes a call whose arguments are `words` and then `bytes`. Unlike `abi_encode`, it does not allocate.
fn encode(buffer: &mut Vec<u8>, selector: [u8; 4], words: &[U256], bytes: &[u8]) {
    buffer.clear();
    buffer.extend(selector);
    for word in words.iter().chain(&[U256::from(32 * (words.len() + 1)), U256::from(bytes.len())]) {
        buffer.extend(word.to_be_bytes::<32>());
    }
    buffer.extend(bytes);
    buffer.resize(buffer.len() + bytes.len().next_multiple_of(32) - bytes.len(), 0);
}

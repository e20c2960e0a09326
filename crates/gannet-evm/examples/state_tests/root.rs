//! The hashes that a state test expects.

use std::collections::BTreeSet;
use std::hash::DefaultHasher;

use alloy_primitives::{Address, B256, Log, U256, keccak256};
use alloy_rlp::{Encodable, encode, encode_list};
use gannet_evm::{Evm, Machine};
use triehash::sec_trie_root;

struct Keccak;

impl hash_db::Hasher for Keccak {
    type Out = [u8; 32];
    type StdHasher = DefaultHasher;
    const LENGTH: usize = 32;

    fn hash(bytes: &[u8]) -> [u8; 32] {
        keccak256(bytes).0
    }
}

/// The root of the state that these accounts make up. Empty ones do not exist (EIP-161).
pub(crate) fn state_root(evm: &Evm, addresses: BTreeSet<Address>) -> B256 {
    let exists =
        |&it: &Address| evm.nonce(it) != 0 || evm.balance(it) != U256::ZERO || !evm.code(it).is_empty();
    let accounts =
        addresses.into_iter().filter(exists).map(|address| (address, encode_account(evm, address)));
    sec_trie_root::<Keccak, _, _, _>(accounts).into()
}

fn encode_account(evm: &Evm, address: Address) -> Vec<u8> {
    let slots = evm.slots(address).into_iter().map(|(key, value)| (B256::from(key), encode(value)));
    let storage_root = sec_trie_root::<Keccak, _, _, _>(slots);
    let fields: [&dyn Encodable; 4] =
        [&evm.nonce(address), &evm.balance(address), &storage_root, &keccak256(evm.code(address))];
    let mut encoded = Vec::new();
    encode_list::<_, dyn Encodable>(&fields, &mut encoded);
    encoded
}

pub(crate) fn logs_hash(logs: Vec<Log>) -> B256 {
    keccak256(encode(logs))
}

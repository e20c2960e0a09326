//! The JSON form of a state test.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256, Bytes, U64, U128, U256};
use serde::Deserialize;

/// One file: tests by name.
pub(crate) type File = BTreeMap<String, Test>;

#[derive(Deserialize)]
pub(crate) struct Test {
    pub(crate) env: Env,
    pub(crate) pre: BTreeMap<Address, Account>,
    pub(crate) transaction: Transaction,
    /// Cases by fork.
    pub(crate) post: BTreeMap<String, Vec<Case>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Env {
    pub(crate) current_coinbase: Address,
    pub(crate) current_gas_limit: U64,
    pub(crate) current_number: U64,
    pub(crate) current_timestamp: U64,
    #[serde(default)]
    pub(crate) current_base_fee: U64,
    #[serde(default)]
    pub(crate) current_random: U256,
    #[serde(default)]
    pub(crate) current_excess_blob_gas: U64,
}

#[derive(Deserialize)]
pub(crate) struct Account {
    pub(crate) balance: U256,
    pub(crate) nonce: U64,
    pub(crate) code: Bytes,
    pub(crate) storage: BTreeMap<U256, U256>,
}

/// A family of transactions, of which a case picks one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Transaction {
    pub(crate) sender: Address,
    /// Empty for a creation.
    pub(crate) to: Bytes,
    pub(crate) data: Vec<Bytes>,
    pub(crate) gas_limit: Vec<U64>,
    /// Text, because an invalid transaction's value may not fit a word.
    pub(crate) value: Vec<String>,
    #[serde(alias = "gasPrice")]
    pub(crate) max_fee_per_gas: U256,
    pub(crate) max_priority_fee_per_gas: Option<U128>,
    /// One for each `data`.
    #[serde(default)]
    pub(crate) access_lists: Vec<Option<Vec<Access>>>,
    #[serde(default)]
    pub(crate) blob_versioned_hashes: Vec<B256>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Access {
    pub(crate) address: Address,
    pub(crate) storage_keys: Vec<U256>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Case {
    pub(crate) indexes: Indexes,
    /// The state root afterwards.
    pub(crate) hash: B256,
    /// The hash of the logs.
    pub(crate) logs: B256,
    /// Why no block may hold the transaction.
    pub(crate) expect_exception: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Indexes {
    pub(crate) data: usize,
    pub(crate) gas: usize,
    pub(crate) value: usize,
}

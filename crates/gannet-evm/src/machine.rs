//! What Gannet's EVM and stock revm have in common, so that a judgement is written once for both.

use alloy_primitives::{Address, B256, Bytes, Log, U256, keccak256};
use revm::primitives::hardfork::SpecId;
use serde::{Deserialize, Serialize};

use crate::{Status, Tracer};

/// The rules that stay fixed for a whole campaign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// The fork, from Spurious Dragon to Osaka.
    pub spec: SpecId,
    /// What `CHAINID` returns.
    pub chain_id: u64,
    /// Whether the limits on the size of code and init code apply.
    pub limit_code_size: bool,
}

impl Rules {
    /// The forks that the host implements.
    pub const SPECS: std::ops::RangeInclusive<SpecId> = SpecId::SPURIOUS_DRAGON..=SpecId::OSAKA;
}

impl Default for Rules {
    fn default() -> Self {
        Self { spec: *Self::SPECS.end(), chain_id: 1, limit_code_size: false }
    }
}

/// The block that transactions run in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    /// `NUMBER`.
    pub number: u64,
    /// `TIMESTAMP`.
    pub timestamp: u64,
    /// `GASLIMIT`. It does not bound a transaction's gas.
    pub gas_limit: u64,
    /// `PREVRANDAO`, and `DIFFICULTY` before the merge.
    pub prevrandao: U256,
    /// `COINBASE`.
    pub coinbase: Address,
    /// `BASEFEE`. No fee is charged.
    pub basefee: u64,
    /// `BLOBBASEFEE`.
    pub blob_basefee: u128,
    /// Varies every block hash. With zero, hashes are the ones forge uses.
    pub hash_salt: u64,
}

impl Block {
    /// The hash of the earlier block `number`.
    pub fn hash_of(&self, number: u64) -> B256 {
        match self.hash_salt {
            0 => keccak256(number.to_string()),
            salt => keccak256(format!("{number}/{salt}")),
        }
    }
}

/// A top-level call or creation. It pays no fee and no intrinsic gas, and only a creation raises the
/// caller's nonce. The caller may be a contract.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tx<'a> {
    /// `msg.sender`, who pays `value`.
    pub caller: Address,
    /// `tx.origin`.
    pub origin: Address,
    /// The callee, or `None` to run `data` as init code.
    pub to: Option<Address>,
    /// Wei sent along.
    pub value: U256,
    /// Calldata or init code.
    pub data: &'a [u8],
    /// Gas available to the first instruction.
    pub gas: u64,
    /// The rest of a signed transaction, where it matters.
    pub envelope: Option<&'a Envelope>,
}

/// The parts of a signed transaction that code can observe but the search does not vary.
#[derive(Clone, Debug, Default)]
pub struct Envelope {
    /// `GASPRICE`.
    pub gas_price: u128,
    /// `BLOBHASH`.
    pub blob_hashes: Vec<B256>,
    /// Accounts and slots that start warm.
    pub access_list: Vec<(Address, Vec<U256>)>,
}

/// The result of a transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// How it ended.
    pub status: Status,
    /// Return or revert data. Empty for a successful creation.
    pub output: Bytes,
    /// Gas spent, before any refund.
    pub gas_used: u64,
    /// The refund earned, before the cap. Zero unless it succeeded.
    pub gas_refund: u64,
    /// The address of a successful creation.
    pub created: Option<Address>,
    /// The logs that stand. A [`Tracer`] sees those of reverted calls too.
    pub logs: Vec<Log>,
}

/// An EVM with a world state.
pub trait Machine {
    /// Sets the block of the transactions that follow.
    fn set_block(&mut self, block: &Block);
    /// Runs a transaction and keeps its effects.
    fn transact(&mut self, tx: &Tx<'_>, tracer: Option<&mut dyn Tracer>) -> Receipt;
    /// Runs a transaction and discards its effects.
    fn simulate(&mut self, tx: &Tx<'_>, tracer: Option<&mut dyn Tracer>) -> Receipt;

    /// An account's wei.
    fn balance(&self, address: Address) -> U256;
    /// An account's nonce.
    fn nonce(&self, address: Address) -> u64;
    /// An account's runtime code.
    fn code(&self, address: Address) -> Bytes;
    /// One storage slot.
    fn storage(&self, address: Address, key: U256) -> U256;

    /// Overwrites an account's wei.
    fn set_balance(&mut self, address: Address, balance: U256);
    /// Overwrites an account's nonce.
    fn set_nonce(&mut self, address: Address, nonce: u64);
    /// Overwrites an account's runtime code.
    fn set_code(&mut self, address: Address, code: &[u8]);
    /// Overwrites one storage slot.
    fn set_storage(&mut self, address: Address, key: U256, value: U256);
}

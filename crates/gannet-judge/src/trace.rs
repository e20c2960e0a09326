//! A transaction as a tree of calls, with names where an ABI gives them.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, B256, Bytes, U256};
use gannet_evm::{CallKind, Status};

use crate::Place;

/// One call. The attackers' script is left out: a re-entrant call hangs under its callback.
#[derive(Clone, Debug)]
pub struct Trace {
    /// How it was entered.
    pub kind: CallKind,
    /// `msg.sender`.
    pub caller: Address,
    /// The account whose code ran.
    pub callee: Address,
    /// The name of that code's contract.
    pub contract: Option<String>,
    /// `msg.value`.
    pub value: U256,
    /// Calldata.
    pub input: Bytes,
    /// The function and its arguments.
    pub function: Option<Decoded>,
    /// What it did, in order.
    pub items: Vec<Item>,
    /// How it ended.
    pub status: Status,
    /// Return or revert data.
    pub output: Bytes,
    /// The results under an empty name, or the error: `Error`, `Panic` or a custom one.
    pub result: Option<Decoded>,
    /// Where it failed, if it did.
    pub failed_at: Option<Place>,
    /// The gas that it used.
    pub gas_used: u64,
}

/// Something that a call did.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Item {
    /// It called or created.
    Call(Box<Trace>),
    /// It logged `topics` and `data`, which are this `event`.
    Log { topics: Vec<B256>, data: Bytes, event: Option<Decoded> },
    /// It self-destructed in favour of `beneficiary`.
    Selfdestruct { beneficiary: Address },
}

/// A function, event or error with its values.
#[derive(Clone, Debug)]
pub struct Decoded {
    /// Its name.
    pub name: String,
    /// Each value with its name, which may be empty.
    pub values: Vec<(String, DynSolValue)>,
}

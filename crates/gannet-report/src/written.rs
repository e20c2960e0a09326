//! Calls as people read and edit them: with signatures, decoded arguments and named accounts.

use alloy_dyn_abi::{DynSolType, Specifier};
use alloy_json_abi::Function;
use alloy_primitives::{Bytes, Selector};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One call. Its calldata is the selector of `call`, then the encoding of `args`, then `data`.
/// Only a step, which is a call at the top level, may have `wait`, `answers` or `times`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WrittenCall {
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) wait: Wait,
    pub(crate) from: String,
    /// Without it, the contract under test.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) to: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) call: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) args: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) data: Option<Bytes>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) value: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) replies: Vec<WrittenReply>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) answers: Vec<WrittenAnswer>,
    /// How often the step runs in a row, its `wait` included.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) times: Option<usize>,
}

/// The change of block before a step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Wait {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) seconds: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) blocks: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) prevrandao: Option<alloy_primitives::U256>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) gas_limit: Option<u64>,
}

/// What an attacker contract does in one callback.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WrittenReply {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) calls: Vec<WrittenCall>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reverts: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) data: Bytes,
}

/// How attackers answer one function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WrittenAnswer {
    /// A signature, a selector, or [`PLAIN_ETHER`].
    pub(crate) call: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reverts: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) data: Bytes,
}

/// Stands for a call without calldata in an answer.
pub(crate) const PLAIN_ETHER: &str = "receive()";

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What it takes to encode a call.
#[derive(Clone, Debug)]
pub(crate) struct Signature {
    /// As in `transfer(address,uint256)`.
    pub(crate) text: String,
    pub(crate) selector: Selector,
    pub(crate) inputs: Vec<DynSolType>,
}

impl Signature {
    /// Deeper or longer than any function that solc can compile.
    const MAX_TEXT: usize = 8192;

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let function = (text.len() <= Self::MAX_TEXT).then(|| Function::parse(text.trim()).ok()).flatten();
        let signature = function.as_ref().and_then(Self::of);
        signature.ok_or_else(|| format!("\"{text}\" is not a signature like transfer(address,uint256)"))
    }

    /// `None` for a type that the ABI cannot encode, such as a library's storage reference.
    pub(crate) fn of(function: &Function) -> Option<Self> {
        Some(Self {
            text: function.signature(),
            selector: gannet_project::selector(function),
            inputs: function.inputs.iter().map(Specifier::resolve).try_collect().ok()?,
        })
    }
}

//! What can be called.

use std::sync::Arc;

use alloy_dyn_abi::{DynSolType, DynSolValue, Specifier};
use alloy_json_abi::{Param, StateMutability};
use alloy_primitives::{Address, Selector};
use gannet_project::Contract;

/// A contract to call.
#[derive(Clone, Debug)]
pub struct Target {
    /// Where it is.
    pub address: Address,
    /// What it is.
    pub contract: Arc<Contract>,
    /// What can be called. Only the contract under test may have nothing, if it only checks others.
    pub functions: Arc<[Function]>,
}

/// An entry point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// `withdraw(uint256)`, `receive()` or `fallback()`.
    pub signature: String,
    /// How calldata reaches it.
    pub entry: Entry,
    /// The types of its arguments.
    pub inputs: Vec<DynSolType>,
    /// The types of its results.
    pub outputs: Vec<DynSolType>,
    /// Whether it accepts ether.
    pub payable: bool,
    /// Whether it is `view` or `pure`.
    pub view: bool,
}

/// How calldata reaches a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// It starts with this selector.
    Selector(Selector),
    /// It is empty.
    Receive,
    /// It matches no other function.
    Fallback,
}

impl Function {
    /// The entry points of `contract`. One whose types the ABI cannot spell, such as a library's storage
    /// reference, cannot be called from outside and is left out.
    pub(crate) fn all_of(contract: &Contract) -> Vec<Self> {
        let abi = &contract.abi;
        let named = abi.functions().filter_map(|function| {
            Some(Self {
                signature: function.signature(),
                entry: Entry::Selector(gannet_project::selector(function)),
                inputs: types_of(&function.inputs)?,
                outputs: types_of(&function.outputs).unwrap_or_default(),
                payable: function.state_mutability == StateMutability::Payable,
                view: matches!(function.state_mutability, StateMutability::View | StateMutability::Pure),
            })
        });
        let unnamed = |signature: &str, entry, mutability| Self {
            signature: signature.into(),
            entry,
            inputs: Vec::new(),
            outputs: Vec::new(),
            payable: mutability == StateMutability::Payable,
            view: false,
        };
        let receive = abi.receive.map(|it| unnamed("receive()", Entry::Receive, it.state_mutability));
        let fallback = abi.fallback.map(|it| unnamed("fallback()", Entry::Fallback, it.state_mutability));
        named.chain(receive).chain(fallback).collect()
    }

    /// The one of `functions` that `data` reaches.
    pub(crate) fn reached<'a>(functions: &'a [Self], data: &[u8]) -> Option<&'a Self> {
        let find = |entry| functions.iter().find(|function| function.entry == entry);
        let direct = match data.first_chunk() {
            Some(selector) => find(Entry::Selector(selector.into())),
            None => find(Entry::Receive).filter(|_| data.is_empty()),
        };
        direct.or_else(|| find(Entry::Fallback))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.signature.split('(').next().unwrap_or_default()
    }

    /// Its selector, or nothing for `receive` and `fallback`.
    pub(crate) fn prefix(&self) -> &[u8] {
        match &self.entry {
            Entry::Selector(selector) => selector.as_slice(),
            Entry::Receive | Entry::Fallback => &[],
        }
    }

    pub(crate) fn encode(&self, arguments: &DynSolValue) -> Vec<u8> {
        [self.prefix(), &arguments.abi_encode_params()].concat()
    }

    /// The arguments in `data`, as a tuple.
    pub(crate) fn decode(&self, data: &[u8]) -> Option<DynSolValue> {
        DynSolType::Tuple(self.inputs.clone()).abi_decode_params(data.strip_prefix(self.prefix())?).ok()
    }
}

pub(crate) fn types_of(parameters: &[Param]) -> Option<Vec<DynSolType>> {
    parameters.iter().map(|parameter| parameter.resolve().ok()).collect()
}

//! A transaction as a tree of calls, with names where an ABI gives them.

use alloy_dyn_abi::{DynSolType, DynSolValue, EventExt};
use alloy_json_abi::{Event, Param};
use alloy_primitives::{Address, B256, Bytes, U256};
use alloy_sol_types::{Panic, Revert, SolError};
use gannet_evm::{CallKind, Status};
use gannet_project::Contract;
use itertools::Itertools;

use crate::function::types_of;
use crate::oracle::blame;
use crate::recording::{Act, Frame, Recording};
use crate::{Place, SCRIPT, World};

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

impl Trace {
    /// The tree of the `index`th frame.
    pub(crate) fn of(world: &World, recording: &Recording<'_>, index: usize) -> Self {
        let frame = &recording.frames[index];
        let contract = frame.known.map(|known| &*known.contract);
        let contracts = || contract.into_iter().chain(world.project.contracts.iter().map(|it| &**it));
        let function = (contracts().flat_map(|contract| contract.abi.functions()))
            .filter(|_| frame.kind != CallKind::Create)
            .find(|function| frame.input.starts_with(gannet_project::selector(function).as_slice()));
        let result = match frame.status {
            Status::Success => {
                function.and_then(|function| Decoded::new("", &function.outputs, &frame.output))
            }
            _ => decode_error(contracts(), &frame.output),
        };
        let failed =
            (!frame.status.is_success()).then(|| blame::last_location(frame, &frame.trail)).flatten();
        Self {
            kind: frame.kind,
            caller: frame.caller,
            callee: frame.code_address,
            contract: contract.map(|contract| contract.name.clone()),
            value: frame.value,
            input: frame.input.clone(),
            function: function.and_then(|it| Decoded::new(&it.name, &it.inputs, &frame.input[4..])),
            items: items(world, recording, frame),
            status: frame.status,
            output: frame.output.clone(),
            result,
            failed_at: failed.as_ref().map(Place::from),
            gas_used: frame.gas_used,
        }
    }
}

fn items(world: &World, recording: &Recording<'_>, frame: &Frame<'_>) -> Vec<Item> {
    let of_act = |act: &Act| match act {
        Act::Call(index) => match &recording.frames[*index] {
            child if child.address == SCRIPT || child.caller == SCRIPT => items(world, recording, child),
            _ => vec![Item::Call(Trace::of(world, recording, *index).into())],
        },
        Act::Log { .. } if frame.address == SCRIPT => Vec::new(),
        Act::Log { topics, data, .. } => {
            let event = decode_event(world, topics, data);
            vec![Item::Log { topics: topics.clone(), data: data.clone(), event }]
        }
        Act::Selfdestruct(beneficiary) => vec![Item::Selfdestruct { beneficiary: *beneficiary }],
    };
    frame.acts.iter().flat_map(of_act).collect()
}

impl Decoded {
    fn new(name: &str, parameters: &[Param], data: &[u8]) -> Option<Self> {
        let values = DynSolType::Tuple(types_of(parameters)?).abi_decode_params(data).ok()?;
        let names = parameters.iter().map(|parameter| parameter.name.clone());
        Some(Self { name: name.into(), values: names.zip(values.as_tuple()?.iter().cloned()).collect() })
    }

    /// Its strings, numbers and addresses, for a title.
    pub(crate) fn plain_values(&self) -> String {
        let plain = |(_, value): &(String, DynSolValue)| match value {
            DynSolValue::String(text) => Some(text.clone()),
            DynSolValue::Uint(number, _) => Some(number.to_string()),
            DynSolValue::Int(number, _) => Some(number.to_string()),
            DynSolValue::Address(address) => Some(address.to_string()),
            _ => None,
        };
        self.values.iter().filter_map(plain).join(", ")
    }
}

/// Decodes a log by the events of all contracts, since libraries emit theirs through others.
pub(crate) fn decode_event(world: &World, topics: &[B256], data: &[u8]) -> Option<Decoded> {
    let decode = |event: &Event| {
        let parts = event.decode_log_parts(topics.iter().copied(), data).ok()?;
        let (mut indexed, mut body) = (parts.indexed.into_iter(), parts.body.into_iter());
        let values = event.inputs.iter().map(|input| {
            Some((input.name.clone(), if input.indexed { indexed.next() } else { body.next() }?))
        });
        Some(Decoded { name: event.name.clone(), values: values.collect::<Option<_>>()? })
    };
    world.catalog.events(topics.first()?).iter().find_map(decode)
}

fn decode_error<'a>(contracts: impl Iterator<Item = &'a Contract>, output: &[u8]) -> Option<Decoded> {
    let built_in = |name: &str, value| Decoded { name: name.into(), values: vec![(String::new(), value)] };
    if let Ok(revert) = Revert::abi_decode(output) {
        return Some(built_in("Error", revert.reason.into()));
    }
    if let Ok(panic) = Panic::abi_decode(output) {
        return Some(built_in("Panic", panic.code.into()));
    }
    let (selector, data) = output.split_first_chunk::<4>()?;
    let error =
        contracts.flat_map(|contract| contract.abi.errors()).find(|error| error.selector() == selector)?;
    Decoded::new(&error.name, &error.inputs, data)
}

/// How a transaction failed, to follow its subject in a sentence.
pub(crate) fn failure(status: Status, output: &Bytes, contract: Option<&Contract>) -> String {
    match (status, decode_error(contract.into_iter(), output)) {
        (Status::Revert, Some(error)) if error.name == "Error" => {
            format!("reverts: {}", error.plain_values())
        }
        (Status::Revert, Some(error)) => format!("reverts with {}({})", error.name, error.plain_values()),
        (Status::Revert, None) if output.is_empty() => "reverts with no reason".into(),
        (Status::Revert, None) => format!("reverts with {}", output),
        (Status::Invalid, _) => "reverts at an invalid instruction (a failed assert, in old solc)".into(),
        (Status::OutOfGas, _) => "runs out of gas".into(),
        _ => "halts at an instruction that is malformed or newer than the EVM version".into(),
    }
}

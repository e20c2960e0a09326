//! Properties: functions that must return true, or just not revert if they return nothing.

use alloy_primitives::{Bytes, U256};
use gannet_evm::{Machine, Status};
use gannet_project::PROPERTY_PREFIXES;

use super::blame::{self, Blame};
use super::{hash, lists, verdict};
use crate::recording::Recording;
use crate::{Entry, Error, Function, Harm, Kind, Oracle, Result, Settings, Verdict, World, trace};

/// Takes the properties out of `functions`. In a contract with `setUp`, `invariant` is a prefix too.
pub(crate) fn extract(
    functions: &mut Vec<Function>,
    settings: &Settings,
    has_set_up: bool,
) -> Result<Vec<Function>> {
    let mut listed = Vec::new();
    for entry in lists::read(&settings.properties) {
        let is_it = |function: &&Function| match &entry.hash {
            Some(hash) => function.prefix() == &hash[..4],
            None => function.name() == entry.text,
        };
        let found = functions.iter().filter(is_it).find(|function| can_be_property(function));
        let problem = "is no function of the contract that takes nothing and returns a bool or nothing";
        listed.push(
            found.ok_or_else(|| Error::Input(format!("the property \"{}\" {problem}", entry.text)))?.entry,
        );
    }
    let is_named = |function: &Function| {
        let mut prefixes = PROPERTY_PREFIXES.into_iter().chain(has_set_up.then_some("invariant"));
        prefixes.any(|prefix| function.signature.starts_with(prefix))
    };
    let mistyped = functions.iter().find(|function| is_named(function) && !can_be_property(function));
    if let Some(function) = mistyped.filter(|_| !settings.disable.contains(&Oracle::Property)) {
        return Err(Error::Input(format!(
            "{} is named like a property, which must take nothing and return a bool or nothing; \
             if it is none, pass --no-oracle property",
            function.signature
        )));
    }
    let is_property = |it: &mut Function| is_named(it) && can_be_property(it) || listed.contains(&it.entry);
    Ok(functions.extract_if(.., is_property).collect())
}

fn can_be_property(function: &Function) -> bool {
    let returns_truth = matches!(function.outputs[..], [] | [alloy_dyn_abi::DynSolType::Bool]);
    matches!(function.entry, Entry::Selector(_)) && function.inputs.is_empty() && returns_truth
}

/// Whether a check that ended like this passes. Without an ABI, any word returned must be true.
#[inline]
pub(crate) fn holds(status: Status, output: &[u8]) -> bool {
    status == Status::Aborted
        || status.is_success() && output.first_chunk() != Some(&U256::ZERO.to_be_bytes::<32>())
}

pub(crate) fn identity(property: &Function) -> u64 {
    hash((Kind::Property, hash(&property.signature)))
}

/// The properties that do not hold on `machine`.
pub(crate) fn examine(world: &World, machine: &mut impl Machine) -> Vec<Verdict> {
    let broken = |(index, property): (usize, &Function)| {
        let tx = world.property_transaction(index);
        let receipt = machine.simulate(&tx, None);
        let recording =
            (!holds(receipt.status, &receipt.output)).then(|| Recording::of(world, machine, &tx))?;
        let frame = recording.frames.first()?;
        let (name, contract) = (property.name(), &world.targets[0].contract);
        let title = match frame.status {
            Status::Success => format!("property {name}() is false"),
            status => format!("property {name}() {}", trace::failure(status, &frame.output, Some(contract))),
        };
        let harm = Harm::Property {
            contract: frame.address,
            caller: tx.caller,
            function: property.signature.clone(),
            calldata: Bytes::copy_from_slice(tx.data),
            returns_bool: !property.outputs.is_empty() || frame.status.is_success(),
        };
        let blame = Blame { key: hash(&property.signature), place: blame::definition(frame, name) };
        Some(verdict(Kind::Property, blame, name.into(), title, harm))
    };
    world.properties.iter().enumerate().filter(|_| world.is_on(Oracle::Property)).filter_map(broken).collect()
}

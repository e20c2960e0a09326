//! Translating between the judge's steps and their written form, without loss.

use std::collections::HashMap;

use alloy_dyn_abi::{DynSolType, DynSolValue, Specifier};
use alloy_primitives::{Address, Bytes, Selector, U256};
use gannet_judge::{Advance, Answer, Call, Deployment, MAX_NESTING, Reply, Role, Step, World, role_of};
use gannet_project::Contract;
use itertools::Itertools;

use crate::names::Names;
use crate::text::{amount, count};
use crate::tree::call_line;
use crate::value::{describe, from_json, parse_amount, plain, to_json};
use crate::written::{PLAIN_ETHER, Signature, Wait, WrittenAnswer, WrittenCall, WrittenReply};

/// A saved sequence has at most this many steps, repeats included.
const MAX_STEPS: usize = 100_000;

/// The names and functions of one world.
#[derive(Clone)]
pub(crate) struct Codec {
    pub(crate) names: Names,
    pub(crate) under_test: Address,
    signatures: HashMap<Selector, Signature>,
}

/// Calldata in three parts.
pub(crate) struct Calldata<'a> {
    pub(crate) signature: &'a Signature,
    /// `None` unless the calldata starts with their canonical encoding.
    pub(crate) arguments: Option<Vec<DynSolValue>>,
    pub(crate) rest: &'a [u8],
}

impl Codec {
    pub(crate) fn new(world: &World) -> Self {
        // Later entries win, and the contract under test knows its own selectors best.
        let targets = world.targets.iter().rev().map(|target| &target.contract);
        let functions =
            world.project.contracts.iter().chain(targets).flat_map(|contract| contract.abi.functions());
        let signatures = functions.filter_map(Signature::of).map(|signature| (signature.selector, signature));
        Self {
            names: Names::of_world(world),
            under_test: world.targets[0].address,
            signatures: signatures.collect(),
        }
    }

    pub(crate) fn knows(&self, signature: &str) -> bool {
        Signature::parse(signature).is_ok_and(|signature| self.signatures.contains_key(&signature.selector))
    }

    /// `None` if no known function has its selector.
    pub(crate) fn split<'a>(&'a self, calldata: &'a [u8]) -> Option<Calldata<'a>> {
        let (selector, body) = calldata.split_first_chunk::<4>()?;
        let signature = self.signatures.get(&Selector::from(selector))?;
        Some(match self.decode(&signature.inputs, body) {
            Some((arguments, rest)) => Calldata { signature, arguments: Some(arguments), rest },
            None => Calldata { signature, arguments: None, rest: body },
        })
    }

    /// The values that `encoded` starts with, if writing and reading them gives the same bytes.
    fn decode<'a>(&self, inputs: &[DynSolType], encoded: &'a [u8]) -> Option<(Vec<DynSolValue>, &'a [u8])> {
        let kind = DynSolType::Tuple(inputs.to_vec());
        let values = kind.abi_decode_sequence(encoded).ok()?;
        let again = from_json(&kind, &to_json(&values, &self.names), &self.names).ok()?;
        let rest = encoded.strip_prefix(again.abi_encode_sequence()?.as_slice())?;
        Some((again.as_tuple()?.to_vec(), rest))
    }

    /// The constructor's arguments, if they are canonical.
    pub(crate) fn constructor_arguments(
        &self,
        contract: &Contract,
        encoded: &[u8],
    ) -> Option<Vec<DynSolValue>> {
        let parameters = contract.abi.constructor.iter().flat_map(|constructor| &constructor.inputs);
        let inputs: Vec<_> = parameters.map(Specifier::resolve).try_collect().ok()?;
        self.decode(&inputs, encoded).filter(|(_, rest)| rest.is_empty()).map(|(values, _)| values)
    }

    /// `deployer → new Bank{value: 1 ether}(5)`.
    pub(crate) fn describe_creation(&self, contract: &Contract, deployment: &Deployment) -> String {
        let arguments = match self.constructor_arguments(contract, &deployment.arguments) {
            Some(values) => values.iter().map(|value| describe(value, &self.names)).join(", "),
            None => format!("raw {}", deployment.arguments),
        };
        let value = (!deployment.value.is_zero()).then(|| amount(deployment.value));
        call_line("deployer → new ", "", &contract.name, value.as_deref(), &arguments)
    }

    pub(crate) fn write(&self, steps: &[Step]) -> Vec<WrittenCall> {
        steps.iter().dedup_with_count().map(|(times, step)| self.write_step(step, times)).collect()
    }

    pub(crate) fn write_step(&self, step: &Step, times: usize) -> WrittenCall {
        let Advance { seconds, blocks, prevrandao, gas_limit } = step.advance;
        WrittenCall {
            wait: Wait { seconds, blocks, prevrandao, gas_limit },
            answers: step.answers.iter().map(|answer| self.write_answer(answer)).collect(),
            times: (times > 1).then_some(times),
            ..self.write_call(&step.call)
        }
    }

    fn write_call(&self, call: &Call) -> WrittenCall {
        let parts = self.split(&call.data);
        let arguments = parts.as_ref().and_then(|parts| parts.arguments.as_ref());
        let rest = parts.as_ref().map_or(&call.data[..], |parts| parts.rest);
        let lacks_arguments = parts.is_some() && arguments.is_none();
        let replies = call.replies.iter().map(|reply| WrittenReply {
            calls: reply.calls.iter().map(|call| self.write_call(call)).collect(),
            reverts: !reply.success,
            data: reply.data.clone().into(),
        });
        WrittenCall {
            from: self.names.of(call.sender),
            to: Some(self.names.of(call.target)),
            call: parts.as_ref().map(|parts| parts.signature.text.clone()),
            args: arguments
                .filter(|values| !values.is_empty())
                .map(|values| values.iter().map(|value| to_json(value, &self.names)).collect()),
            data: (lacks_arguments || !rest.is_empty()).then(|| Bytes::copy_from_slice(rest)),
            value: (!call.value.is_zero()).then(|| amount(call.value).into()),
            replies: replies.collect(),
            ..WrittenCall::default()
        }
    }

    fn write_answer(&self, answer: &Answer) -> WrittenAnswer {
        let call = match self.signatures.get(&answer.selector) {
            _ if answer.selector.is_zero() => PLAIN_ETHER.to_owned(),
            Some(signature) => signature.text.clone(),
            None => answer.selector.to_string(),
        };
        WrittenAnswer { call, reverts: !answer.success, data: answer.data.clone().into() }
    }

    pub(crate) fn read(&self, written: &[WrittenCall]) -> Result<Vec<Step>, String> {
        let mut steps = Vec::new();
        for (index, entry) in written.iter().enumerate() {
            let step = self.read_step(entry).map_err(|problem| format!("step {}: {problem}", index + 1))?;
            let times = entry.times.unwrap_or(1);
            if times > MAX_STEPS - steps.len() {
                return Err(format!("a sequence can have at most {MAX_STEPS} steps"));
            }
            steps.extend(std::iter::repeat_n(step, times));
        }
        Ok(steps)
    }

    fn read_step(&self, written: &WrittenCall) -> Result<Step, String> {
        let Wait { seconds, blocks, prevrandao, gas_limit } = written.wait;
        Ok(Step {
            advance: Advance { seconds, blocks, prevrandao, gas_limit },
            call: self.read_call(written, 0)?,
            answers: written.answers.iter().map(read_answer).try_collect()?,
        })
    }

    fn read_call(&self, written: &WrittenCall, depth: usize) -> Result<Call, String> {
        let sender = self.names.address(&written.from)?;
        check_place(written, role_of(sender), depth)?;
        let replies = written.replies.iter().map(|reply| {
            let calls = reply.calls.iter().map(|call| self.read_call(call, depth + 1)).try_collect()?;
            Ok::<_, String>(Reply { success: !reply.reverts, data: reply.data.to_vec(), calls })
        });
        Ok(Call {
            sender,
            target: written.to.as_ref().map_or(Ok(self.under_test), |name| self.names.address(name))?,
            value: written.value.as_ref().map_or(Ok(U256::ZERO), |value| parse_amount(&plain(value)?))?,
            data: self.read_calldata(written)?,
            replies: replies.try_collect()?,
        })
    }

    fn read_calldata(&self, written: &WrittenCall) -> Result<Vec<u8>, String> {
        let rest = written.data.as_ref().map_or(&[][..], |data| data);
        let Some(text) = &written.call else {
            return match written.args {
                Some(_) => Err("\"args\" needs a \"call\"".into()),
                None => Ok(rest.to_vec()),
            };
        };
        let signature = Signature::parse(text)?;
        let encoded = match (&written.args, &written.data) {
            (None, Some(_)) => Vec::new(),
            (arguments, _) => {
                let (arguments, inputs) = (arguments.as_deref().unwrap_or_default(), &signature.inputs);
                if arguments.len() != inputs.len() {
                    let expected = count(inputs.len(), "argument");
                    return Err(format!("{text} takes {expected}, not {}", arguments.len()));
                }
                let values =
                    inputs.iter().zip(arguments).map(|(kind, json)| from_json(kind, json, &self.names));
                DynSolValue::Tuple(values.try_collect()?).abi_encode_params()
            }
        };
        Ok([&signature.selector[..], &encoded, rest].concat())
    }
}

/// Refuses what the judge would silently leave out, or could not pay for.
fn check_place(written: &WrittenCall, sender: Option<Role>, depth: usize) -> Result<(), String> {
    let is_plain = written.wait == Wait::default() && written.answers.is_empty() && written.times.is_none();
    match (sender, depth) {
        (None, _) => Err(format!("{} is not an actor such as attacker, user or deployer", written.from)),
        (_, 0) => Ok(()),
        _ if depth > MAX_NESTING => Err(format!("replies can nest at most {MAX_NESTING} deep")),
        _ if !is_plain => Err("a call within a reply cannot have \"wait\", \"answers\" or \"times\"".into()),
        (Some(Role::AttackerContract), _) => Ok(()),
        _ => Err(format!("only an attacker contract can call within a reply, and {} is none", written.from)),
    }
}

fn read_answer(written: &WrittenAnswer) -> Result<Answer, String> {
    let selector = match written.call.trim() {
        PLAIN_ETHER => Selector::ZERO,
        text => text.parse().or_else(|_| Signature::parse(text).map(|signature| signature.selector))?,
    };
    Ok(Answer { selector, success: !written.reverts, data: written.data.to_vec() })
}

#[cfg(test)]
mod tests {
    use gannet_judge::ACTORS;
    use rand::rngs::SmallRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    const FUNCTIONS: [&str; 6] = [
        "a()",
        "b(uint8,int16,bool)",
        "c(address,bytes3)",
        "d(string,bytes)",
        "e((int256,string)[])",
        "f(uint256[2][])",
    ];

    /// Words that are often valid offsets, lengths and small values, so that some calldata is canonical.
    fn calldata(rng: &mut SmallRng, codec: &Codec) -> Vec<u8> {
        let selectors = codec.signatures.keys().sorted().collect_vec();
        let mut data = selectors.choose(rng).unwrap().to_vec();
        for _ in 0..rng.random_range(0..8) {
            let small = [0, 0, 1, 2, 32, 64, 96].map(U256::from);
            let odd = [U256::MAX, U256::from(0xff61) << 240, ACTORS[0].address.into_word().into()];
            data.extend([&small[..], &odd].concat().choose(rng).unwrap().to_be_bytes::<32>());
        }
        if rng.random_ratio(1, 4) {
            data.truncate(rng.random_range(0..=data.len()));
        }
        data
    }

    fn call(rng: &mut SmallRng, codec: &Codec, depth: u32) -> Call {
        let replies = (0..rng.random_range(0..=depth)).map(|_| Reply {
            success: rng.random(),
            data: calldata(rng, codec),
            calls: vec![call(rng, codec, depth - 1)],
        });
        Call {
            replies: replies.collect(),
            sender: ACTORS[rng.random_range(0..2)].address,
            target: Address::repeat_byte(rng.random()),
            value: U256::from(rng.random::<u128>()) << rng.random_range(0..128) >> rng.random_range(0..256),
            data: calldata(rng, codec),
        }
    }

    #[test]
    fn any_step_is_read_back_exactly() {
        let signatures =
            FUNCTIONS.map(|text| Signature::parse(text).unwrap()).map(|each| (each.selector, each));
        let codec =
            Codec { names: Names::of_actors(), under_test: Address::ZERO, signatures: signatures.into() };
        let rng = &mut SmallRng::seed_from_u64(1);
        let mut decoded = 0;
        for _ in 0..3000 {
            let selector = calldata(rng, &codec).first_chunk().map_or(Selector::ZERO, Selector::from);
            let step = Step {
                advance: Advance {
                    seconds: rng.random(),
                    blocks: 1,
                    prevrandao: Some(U256::MAX),
                    gas_limit: None,
                },
                call: call(rng, &codec, 2),
                answers: vec![Answer { selector, success: rng.random(), data: calldata(rng, &codec) }],
            };
            let steps = vec![step; rng.random_range(1..3)];
            let text = serde_json::to_string(&codec.write(&steps)).unwrap();
            decoded += usize::from(text.contains("args"));
            assert_eq!(codec.read(&serde_json::from_str::<Vec<_>>(&text).unwrap()), Ok(steps), "{text}");
        }
        assert!(decoded > 300, "only {decoded} steps had decoded arguments");
    }
}

//! Every number in a step that can be read and changed, behind one interface.

use alloy_primitives::{Address, U256};
use gannet_judge::{Call, Role, Step, role_of};

use super::catalog::FunctionId;
use super::format::Format;
use super::generate::{DELAY_BITS, Inputs, WEI_BITS};
use super::word::{Kind, Word, write};
use crate::rng::Rng;

/// Where in a step a field lies. Calls are numbered in the order of [`Call::visit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Argument { call: usize, function: FunctionId },
    Reply { call: usize, reply: usize },
    Answer(usize),
    Value { call: usize },
    Sender { call: usize },
    Seconds,
    Blocks,
    Prevrandao,
    GasLimit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    pub(crate) part: Part,
    /// The offset matters only in data.
    pub(crate) word: Word,
}

/// The number of calls in a tree.
pub(crate) fn size(call: &Call) -> usize {
    let mut size = 0;
    call.visit(&mut |_| size += 1);
    size
}

/// The `nth` call of a tree, or its root if there are not so many.
pub(crate) fn nth_call(root: &mut Call, mut nth: usize) -> &mut Call {
    if nth == 0 || nth >= size(root) {
        return root;
    }
    nth -= 1;
    let holder = root.replies.iter_mut().flat_map(|reply| &mut reply.calls).find(|call| {
        let holds = nth < size(call);
        nth -= if holds { 0 } else { size(call) };
        holds
    });
    nth_call(holder.expect("the tree has more calls than `nth`"), nth)
}

impl Inputs {
    /// Replaces the contents of `fields` with those of `step`.
    pub(crate) fn list_fields(&mut self, step: &Step, fields: &mut Vec<Field>) {
        let Self { catalog, words, block_use, .. } = self;
        let scalar = |part, kind| Field { part, word: Word { offset: 0, kind } };
        let mut add_data = |fields: &mut Vec<Field>, part, format: &Format, data: &[u8]| {
            format.words(data, words);
            fields.extend(words.iter().map(|&word| Field { part, word }));
        };
        fields.clear();
        let mut call = 0;
        step.call.visit(&mut |visited| {
            let function = catalog.function_of(visited);
            add_data(fields, Part::Argument { call, function }, &catalog[function].format, &visited.data);
            fields.extend(
                catalog[function].payable.then(|| scalar(Part::Value { call }, Kind::Uint(WEI_BITS))),
            );
            fields.push(scalar(Part::Sender { call }, Kind::Address));
            for (reply, content) in visited.replies.iter().enumerate() {
                add_data(fields, Part::Reply { call, reply }, &Format::Untyped, &content.data);
            }
            call += 1;
        });
        for (index, answer) in step.answers.iter().enumerate() {
            add_data(fields, Part::Answer(index), &Format::Untyped, &answer.data);
        }
        fields.extend(block_use.time.then(|| scalar(Part::Seconds, Kind::Uint(DELAY_BITS))));
        fields.extend(block_use.number.then(|| scalar(Part::Blocks, Kind::Uint(DELAY_BITS))));
        fields.extend(block_use.randomness.then(|| scalar(Part::Prevrandao, Kind::Uint(256))));
        fields.extend(block_use.gas_limit.then(|| scalar(Part::GasLimit, Kind::Uint(63))));
    }

    /// The data that holds a field, if any does, and its format.
    fn data_of<'s>(&self, step: &'s mut Step, part: Part) -> Option<(&Format, &'s mut Vec<u8>)> {
        Some(match part {
            Part::Argument { call, function } => {
                (&self.catalog[function].format, &mut nth_call(&mut step.call, call).data)
            }
            Part::Reply { call, reply } => {
                (&Format::Untyped, &mut nth_call(&mut step.call, call).replies.get_mut(reply)?.data)
            }
            Part::Answer(index) => (&Format::Untyped, &mut step.answers.get_mut(index)?.data),
            _ => return None,
        })
    }

    /// A field's value. A part of the block that the step leaves alone reads as zero.
    pub(crate) fn get(&self, step: &mut Step, field: Field) -> U256 {
        match field.part {
            Part::Value { call } => nth_call(&mut step.call, call).value,
            Part::Sender { call } => nth_call(&mut step.call, call).sender.into_word().into(),
            Part::Seconds => U256::from(step.advance.seconds),
            Part::Blocks => U256::from(step.advance.blocks),
            Part::Prevrandao => step.advance.prevrandao.unwrap_or_default(),
            Part::GasLimit => U256::from(step.advance.gas_limit.unwrap_or_default()),
            part => self
                .data_of(step, part)
                .map(|(format, data)| format.get(data, field.word))
                .unwrap_or_default(),
        }
    }

    /// Sets a field to `value`, wrapped into its type. A sender changes only to one who can send that call.
    /// A new length moves the fields after it.
    pub(crate) fn set(&self, step: &mut Step, field: Field, value: U256, rng: &mut Rng) {
        let value = field.word.kind.fit(value);
        match field.part {
            Part::Value { call } => nth_call(&mut step.call, call).value = value,
            Part::Sender { call } => {
                let sender = Address::from_word(value.into());
                if role_of(sender).is_some_and(|role| call == 0 || role == Role::AttackerContract) {
                    nth_call(&mut step.call, call).sender = sender;
                }
            }
            Part::Seconds => step.advance.seconds = value.to(),
            Part::Blocks => step.advance.blocks = value.to(),
            Part::Prevrandao => step.advance.prevrandao = Some(value),
            Part::GasLimit => step.advance.gas_limit = Some(value.to()),
            part => match (self.data_of(step, part), field.word.kind) {
                (Some((format, data)), Kind::Length(nth)) => format.resize(data, nth, value.to(), rng),
                (Some((_, data)), _) => write(data, field.word.offset, value),
                (None, _) => {}
            },
        }
    }
}

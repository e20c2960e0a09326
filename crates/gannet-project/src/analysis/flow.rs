//! Follows values through straight-line code: which instruction made each, and which are constant.

use alloy_primitives::U256;
use revm::bytecode::opcode::{self as op, OpCode};

use crate::source_map::{Entry, data_length};

/// An index into [`Flow::values`].
pub(super) type Id = usize;

/// The result of an instruction, or a word that was on the stack at the start.
#[derive(Debug, Default)]
pub(super) struct Value {
    pub(super) made_by: Option<Entry>,
    /// The operands, from the top of the stack down.
    pub(super) inputs: Vec<Id>,
    pub(super) constant: Option<U256>,
}

#[derive(Debug)]
pub(super) struct Flow {
    /// Starts with the words on the stack, from the top down. Instructions without a result are here too.
    pub(super) values: Vec<Value>,
    /// The stack at the end, from the bottom up.
    pub(super) stack: Vec<Id>,
}

/// How many words of the initial stack are told apart. No instruction reaches deeper.
const REACH: usize = 17;

impl Flow {
    pub(super) fn through(code: &[u8], entries: &[Entry]) -> Self {
        let values = std::iter::repeat_with(Value::default).take(REACH).collect();
        let mut flow = Self { values, stack: (0..REACH).rev().collect() };
        for entry in entries {
            flow.step(code, entry);
        }
        flow
    }

    pub(super) fn opcode(&self, id: Id) -> Option<u8> {
        self.values[id].made_by.map(|entry| entry.opcode)
    }

    /// The instructions that take this value as an operand.
    pub(super) fn users(&self, id: Id) -> impl Iterator<Item = u8> {
        let users = self.values[id..].iter().filter(move |value| value.inputs.contains(&id));
        users.filter_map(|value| value.made_by).map(|entry| entry.opcode).filter(|&opcode| opcode != op::POP)
    }

    fn step(&mut self, code: &[u8], entry: &Entry) {
        while self.stack.len() < REACH {
            self.stack.insert(0, self.values.len());
            self.values.push(Value::default());
        }
        let top = self.stack.len() - 1;
        match entry.opcode {
            opcode @ op::DUP1..=op::DUP16 => {
                self.stack.push(self.stack[top - usize::from(opcode - op::DUP1)])
            }
            opcode @ op::SWAP1..=op::SWAP16 => {
                self.stack.swap(top, top - 1 - usize::from(opcode - op::SWAP1))
            }
            opcode => {
                let (taken, left) = OpCode::new(opcode).map_or((0, 0), |known| known.input_output());
                let inputs: Vec<_> = (0..taken).filter_map(|_| self.stack.pop()).collect();
                let constant = if (op::PUSH0..=op::PUSH32).contains(&opcode) {
                    code[entry.pc as usize + 1..].get(..data_length(opcode)).map(U256::from_be_slice)
                } else {
                    self.fold(opcode, &inputs)
                };
                self.stack.extend((left > 0).then_some(self.values.len()));
                self.values.push(Value { made_by: Some(*entry), inputs, constant });
            }
        }
    }

    /// Covers the instructions with which solc spells constants and masks.
    fn fold(&self, opcode: u8, inputs: &[Id]) -> Option<U256> {
        let operand = |index: usize| self.values[*inputs.get(index)?].constant;
        let first = operand(0)?;
        Some(match opcode {
            op::NOT => !first,
            op::ADD => first.wrapping_add(operand(1)?),
            op::SUB => first.wrapping_sub(operand(1)?),
            op::MUL => first.wrapping_mul(operand(1)?),
            op::EXP => first.wrapping_pow(operand(1)?),
            op::AND => first & operand(1)?,
            op::SHL => operand(1)?.wrapping_shl(first.saturating_to()),
            _ => return None,
        })
    }
}

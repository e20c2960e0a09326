//! Code with symbolic jump targets, so that a part can be cut out and the rest still runs.

use std::collections::HashMap;
use std::fmt;

use alloy_primitives::{Bytes, U256};
use revm::bytecode::opcode::{JUMPDEST, OpCode, PUSH0, PUSH2};

pub(crate) type Label = u32;

#[derive(Clone, Debug)]
pub(crate) enum Item {
    Op(u8),
    /// A value, and how many bytes it takes.
    Push(U256, u8),
    /// A `JUMPDEST`.
    Define(Label),
    /// Pushes a label's offset, or one past all code if the label was cut out.
    Target(Label),
    Raw(Bytes),
    /// No code: these bracket a statement, which leaves the stack's height as it was.
    Begin,
    End,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Assembly(pub(crate) Vec<Item>);

impl Item {
    /// The shortest push that every fork has.
    pub(crate) fn push(value: U256) -> Self {
        Self::Push(value, value.byte_len().max(1) as u8)
    }

    fn len(&self) -> usize {
        match self {
            Self::Op(_) | Self::Define(_) => 1,
            Self::Push(_, width) => 1 + usize::from(*width),
            Self::Target(_) => 3,
            Self::Raw(bytes) => bytes.len(),
            Self::Begin | Self::End => 0,
        }
    }
}

impl Assembly {
    pub(crate) fn raw(bytes: impl Into<Bytes>) -> Self {
        Self(vec![Item::Raw(bytes.into())])
    }

    pub(crate) fn assemble(&self) -> Vec<u8> {
        let labels = self.labels();
        let mut code = Vec::new();
        for item in &self.0 {
            match item {
                Item::Op(opcode) => code.push(*opcode),
                Item::Push(value, width) => {
                    code.push(PUSH0 + width);
                    code.extend(&value.to_be_bytes::<32>()[32 - usize::from(*width)..]);
                }
                Item::Define(_) => code.push(JUMPDEST),
                Item::Target(label) => {
                    code.push(PUSH2);
                    code.extend(labels.get(label).map_or(u16::MAX, |&pc| pc as u16).to_be_bytes());
                }
                Item::Raw(bytes) => code.extend(bytes.iter()),
                Item::Begin | Item::End => {}
            }
        }
        code
    }

    fn labels(&self) -> HashMap<Label, usize> {
        let mut labels = HashMap::new();
        let mut pc = 0;
        for item in &self.0 {
            if let Item::Define(label) = item {
                labels.insert(*label, pc);
            }
            pc += item.len();
        }
        labels
    }
}

impl fmt::Display for Assembly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.labels();
        for item in &self.0 {
            match item {
                Item::Op(opcode) => write!(f, " {}", OpCode::name_by_op(*opcode))?,
                Item::Push(value, 20 | 32) => write!(f, " PUSH{}:{value:#x}", item.len() - 1)?,
                Item::Push(value, _) => write!(f, " {value:#x}")?,
                Item::Define(label) => write!(f, "\n    @{:#x}:", labels[label])?,
                Item::Target(label) => write!(f, " @{:#x}", labels.get(label).unwrap_or(&0xffff))?,
                Item::Raw(bytes) => write!(f, " [{} bytes]", bytes.len())?,
                Item::Begin | Item::End => {}
            }
        }
        Ok(())
    }
}

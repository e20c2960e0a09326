//! Follows the result of a wrapped operation through the stack, memory and storage.
//!
//! A wrap lasts when its result is stored or passed on, or when it lets a comparison come out differently
//! and something is stored after that. A comparison with the wrap's own operand is how code checks for a
//! wrap, so it does not count. A later wrap that cancels the first, as in `a - b + c`, clears the taint,
//! and so does a mask that the source asks for.

use alloy_primitives::aliases::I512;
use alloy_primitives::{Address, U256, U512};
use gannet_evm::{Status, Step};
use gannet_project::Operation;
use revm::bytecode::opcode::{self, *};
use rustc_hash::FxHashMap;

use super::idiom;
use crate::catalog::{Known, arithmetic_of};
use crate::recording::Frame;

/// A loop may wrap without end, and its first wraps tell as much as all.
const MAX_WRAPS: usize = 1024;

pub(crate) struct Wrap<'w> {
    pub frame: usize,
    pub operation: &'w Operation,
    operands: [U256; 2],
}

/// Something that a transaction does, in a frame that has not failed so far.
pub(crate) enum Effect {
    Store { contract: Address, slot: U256, value: U256, wrap: Option<usize> },
    Call { frame: usize, wrap: usize, in_value: bool },
}

/// What is wrong with a word.
#[derive(Clone, Copy)]
struct Stain {
    wrap: usize,
    /// The exact value less the word's, while that is known. Only its sign holds for a product.
    error: Option<I512>,
    /// Whether the word is a comparison's outcome, which matters only if a jump depends on it.
    is_outcome: bool,
}

struct Shadow<'w> {
    index: usize,
    address: Address,
    known: Option<&'w Known>,
    /// The stains of stack words, by their distance from the bottom.
    stack: Vec<Option<Stain>>,
    memory: FxHashMap<usize, Stain>,
    first_effect: usize,
    /// The wrap that has steered this frame past a check.
    steered: Option<usize>,
    /// The wrap in the call that is about to start, and whether it is in the value.
    outgoing: Option<(usize, bool)>,
}

#[derive(Default)]
pub(crate) struct Taint<'w> {
    pub wraps: Vec<Wrap<'w>>,
    pub effects: Vec<Effect>,
    frames: Vec<Shadow<'w>>,
    /// The stain of the value that a slot was last given.
    storage: FxHashMap<(Address, U256), Stain>,
}

impl<'w> Taint<'w> {
    pub(crate) fn enter(&mut self, index: usize, frame: &Frame<'w>) {
        let first_effect = self.effects.len();
        if let Some((wrap, in_value)) = self.frames.last_mut().and_then(|parent| parent.outgoing.take()) {
            self.effects.push(Effect::Call { frame: index, wrap, in_value });
        }
        self.frames.push(Shadow {
            index,
            address: frame.address,
            known: frame.known.filter(|known| known.has_operations()),
            stack: Vec::new(),
            memory: FxHashMap::default(),
            first_effect,
            steered: None,
            outgoing: None,
        });
    }

    pub(crate) fn exit(&mut self, status: Status) {
        if let Some(frame) = self.frames.pop().filter(|_| !status.is_success()) {
            for effect in self.effects.drain(frame.first_effect..) {
                if let Effect::Store { contract, slot, .. } = effect {
                    self.storage.remove(&(contract, slot));
                }
            }
        }
    }

    /// The value that a slot ends with, and the wrap behind it.
    pub(crate) fn last_store(&self, of: Address, key: U256) -> Option<(U256, Option<usize>)> {
        self.effects.iter().rev().find_map(|effect| match *effect {
            Effect::Store { contract, slot, value, wrap } if (contract, slot) == (of, key) => {
                Some((value, wrap))
            }
            _ => None,
        })
    }

    pub(crate) fn step(&mut self, step: &Step<'_>) {
        let Some(frame) = self.frames.last_mut().filter(|frame| frame.known.is_some()) else { return };
        let Some(info) = opcode::OPCODE_INFO[usize::from(step.opcode)] else { return };
        let height = step.stack.len();
        let Some(base) = height.checked_sub(info.inputs().into()) else { return };
        frame.stack.resize(height, None);
        match step.opcode {
            DUP1..=DUP16 => frame.stack.push(frame.stack[base]),
            SWAP1..=SWAP16 => frame.stack.swap(base, height - 1),
            _ => {
                let mut operands = [(U256::ZERO, None); 7];
                let popped = step.stack[base..].iter().copied().zip(frame.stack.drain(base..)).rev();
                operands.iter_mut().zip(popped).for_each(|(operand, word)| *operand = word);
                let stain = self.execute(step, &operands);
                if let Some(frame) = self.frames.last_mut().filter(|_| info.outputs() == 1) {
                    frame.stack.push(stain);
                }
            }
        }
    }

    /// Applies an instruction to its operands, top first, and gives the stain of its result.
    fn execute(&mut self, step: &Step<'_>, operands: &[(U256, Option<Stain>); 7]) -> Option<Stain> {
        let frame = self.frames.last_mut()?;
        let [(a, first), (b, second), ..] = *operands;
        let any = first.or(second);
        match step.opcode {
            ADD | SUB | MUL | EXP => match frame.known?.operation_at(step.pc as u32) {
                Some(operation) => return self.compute(operation, [(a, first), (b, second)]),
                None => return any.map(Stain::blurred),
            },
            LT | GT | SLT | SGT | EQ => return self.compare(step.opcode, [(a, first), (b, second)]),
            AND if any.is_some() && idiom::is_written_mask(frame.known?, step.pc as u32) => {}
            // solc masks narrow types and tests flags with these, which keeps what a word stands for.
            AND | SIGNEXTEND => return any,
            ISZERO if any.is_some_and(|stain| stain.is_outcome) => return any,
            ISZERO => return any.filter(|_| a.is_zero()).map(|stain| Stain { is_outcome: true, ..stain }),
            opcode if gannet_evm::is_pure(opcode) => return any.map(Stain::blurred),
            MLOAD => return frame.memory.get(&a.saturating_to()).copied(),
            SLOAD => return self.storage.get(&(frame.address, a)).copied(),
            MSTORE => remember(&mut frame.memory, a.saturating_to(), second),
            SSTORE => {
                remember(&mut self.storage, (frame.address, a), second);
                let wrap = second.map(|stain| stain.wrap).or(frame.steered);
                self.effects.push(Effect::Store { contract: frame.address, slot: a, value: b, wrap });
            }
            JUMPI => {
                let wrap = second.filter(|it| it.is_outcome)?.wrap;
                let operation = self.wraps[wrap].operation;
                if b.is_zero() || !idiom::ends_countdown(frame.known?, step.pc as u32, operation) {
                    frame.steered.get_or_insert(wrap);
                }
            }
            CALL => {
                let (start, size) = (operands[3].0.saturating_to::<usize>(), operands[4].0.saturating_to());
                let passed =
                    frame.memory.iter().filter(|(at, _)| (start..start.saturating_add(size)).contains(at));
                let in_data = passed.map(|(_, stain)| (stain.wrap, false)).min();
                let steered = frame.steered.filter(|_| !operands[2].0.is_zero());
                frame.outgoing =
                    operands[2].1.map(|it| it.wrap).or(steered).map(|wrap| (wrap, true)).or(in_data);
            }
            _ => {}
        }
        None
    }

    fn compute(
        &mut self,
        operation: &'w Operation,
        [(a, first), (b, second)]: [(U256, Option<Stain>); 2],
    ) -> Option<Stain> {
        let wraps = arithmetic_of(operation).wraps(a, b) != operation.inverted
            && !idiom::is_right_in_twos_complement(operation, a, b);
        let own_error = if wraps { error_of(operation, a, b) } else { I512::ZERO };
        let error_in = |stain: Option<Stain>| stain.map_or(Some(I512::ZERO), |stain| stain.error);
        let Some(earlier) = first.or(second) else {
            let frame = self.frames.last().filter(|_| wraps && self.wraps.len() < MAX_WRAPS)?.index;
            self.wraps.push(Wrap { frame, operation, operands: [a, b] });
            return Some(Stain { wrap: self.wraps.len() - 1, error: Some(own_error), is_outcome: false });
        };
        let error = match (operation.opcode, error_in(first).zip(error_in(second))) {
            (ADD, Some((first, second))) => Some(own_error + first + second),
            (SUB, Some((first, second))) => Some(own_error + first - second),
            (MUL, _) if first.is_none() && a.is_zero() || second.is_none() && b.is_zero() => Some(I512::ZERO),
            _ => None,
        };
        (error != Some(I512::ZERO)).then_some(Stain { error, ..earlier })
    }

    /// The outcome is stained if exact arithmetic could give the other one, unless it checks for the wrap.
    fn compare(&self, opcode: u8, [(a, first), (b, second)]: [(U256, Option<Stain>); 2]) -> Option<Stain> {
        let (stain, other) = first.map(|stain| (stain, b)).or(second.map(|stain| (stain, a)))?;
        let wrap = &self.wraps[stain.wrap];
        let low_bits = |word: U256| word << (256 - usize::from(wrap.operation.bits));
        // A product is checked by dividing it again, so comparing the product itself is no check.
        let is_product = matches!(wrap.operation.opcode, MUL | EXP) && stain.error.is_some();
        if !is_product && wrap.operands.iter().any(|operand| low_bits(*operand) == low_bits(other)) {
            return None;
        }
        let holds = !gannet_evm::evaluate(opcode, a, b, U256::ZERO).is_zero();
        // The exact value lies outside the type, so beyond the other operand on the side of its error.
        let is_left_greater = stain.error.map(|error| error.is_positive() == first.is_some());
        let exactly =
            is_left_greater.map(|is_greater| opcode != EQ && is_greater == matches!(opcode, GT | SGT));
        (exactly.is_some_and(|exactly| exactly != holds)).then_some(Stain {
            is_outcome: true,
            error: None,
            ..stain
        })
    }
}

impl Stain {
    fn blurred(self) -> Self {
        Self { error: None, ..self }
    }
}

fn remember<K: std::hash::Hash + Eq>(stains: &mut FxHashMap<K, Stain>, key: K, stain: Option<Stain>) {
    match stain {
        Some(stain) => stains.insert(key, stain),
        None => stains.remove(&key),
    };
}

/// The exact result of an operation that wraps, less the wrapped one.
fn error_of(operation: &Operation, a: U256, b: U256) -> I512 {
    let is_negative = |word: U256| operation.signed && word.bit(usize::from(operation.bits) - 1);
    let is_below = match operation.opcode {
        ADD => operation.inverted || is_negative(a),
        SUB => !operation.signed || is_negative(a),
        MUL => is_negative(a) != is_negative(b),
        _ => is_negative(a) && b.bit(0),
    };
    // A product may be off by many times the range. A larger step keeps a sum from seeming to cancel it.
    let extra = if matches!(operation.opcode, MUL | EXP) { 64 } else { 0 };
    let range = I512::from_raw(U512::ONE << (usize::from(operation.bits) + extra));
    if is_below { -range } else { range }
}

//! Carrying shadows into and out of frames.

use std::ops::Range;
use std::sync::Arc;

use alloy_primitives::{Address, U256};
use gannet_evm::{CallKind, Entry, Exit, Shape};
use gannet_solve::Op;
use revm::bytecode::opcode::*;

use crate::Input;
use crate::recorder::{Frame, Run, span};
use crate::shadow::{Cells, Shadow, Taint, Word};

/// The precompile that returns its input. Old compilers copy memory with it.
const IDENTITY: Address = Address::with_last_byte(4);

/// A call or a creation, as its maker sees it.
pub(crate) struct Call {
    value: Shadow,
    input: Cells,
    /// Where the output goes in memory.
    output: Range<usize>,
    /// Applies to all that comes back.
    taint: Taint,
}

impl Run {
    /// Notes the operands of a call or a creation, and returns the shadow of its result.
    pub(crate) fn prepare_call(&mut self, opcode: u8, operands: &[Word]) -> Shadow {
        let none = Word::default();
        let (callee, value, rest) = match opcode {
            CALL | CALLCODE => (operands[1], operands[2], &operands[3..]),
            DELEGATECALL | STATICCALL => (operands[1], none, &operands[2..]),
            _ => (operands.get(3).copied().unwrap_or(none), operands[0], &operands[1..3]),
        };
        let (input, output) = rest.split_at(2);
        let (mut taint, input_taint) = (self.path.pin(callee.shadow), self.pin(input));
        let input = self.frame.memory.slice(span(&input[0], &input[1]), input_taint);
        self.pin_destination(output);
        let output = if let [offset, size] = output {
            span(offset, size)
        } else {
            taint = taint | self.pin_bytes(&input);
            0..0
        };
        // Another callee or other init code could write anything.
        if taint.has_any(Taint::INEXACT) && opcode != STATICCALL {
            self.storage.blur();
        }
        self.frame.return_data = Cells::default();
        self.frame.call = Some(Call { value: value.shadow, input, output, taint });
        // Whether the caller can afford another amount is not modelled.
        let may_fail = if value.shadow.term.is_some() { Taint::INEXACT } else { value.shadow.taint };
        Shadow::STATE.tainted(taint | may_fail)
    }

    /// Pins the terms in `bytes`, and returns the taint of anything computed from them.
    pub(crate) fn pin_bytes(&mut self, bytes: &Cells) -> Taint {
        bytes.terms().fold(bytes.taint, |taint, shadow| taint | self.path.pin(shadow))
    }

    pub(crate) fn enter(&mut self, entry: &Entry<'_>, shape: Option<Arc<Shape>>) {
        let mut frame = Frame {
            shape,
            address: entry.address,
            caller: Shadow::STATE,
            value: Shadow::STATE,
            input: entry.input.to_vec(),
            checkpoint: self.storage.checkpoint(),
            ..Frame::default()
        };
        match &mut self.frame.call {
            None => self.declare_inputs(entry, &mut frame),
            Some(call) => {
                frame.calldata = std::mem::take(&mut call.input);
                frame.calldata_size = Shadow::concrete(frame.calldata.taint);
                frame.value = call.value;
            }
        }
        match entry.kind {
            CallKind::DelegateCall => (frame.caller, frame.value) = (self.frame.caller, self.frame.value),
            CallKind::CallCode | CallKind::StaticCall => {}
            CallKind::Create | CallKind::Call => {
                self.storage.transfer(&mut self.path.terms, entry.caller, entry.address, frame.value);
            }
        }
        if entry.kind == CallKind::Create {
            frame.calldata = Cells::default();
        } else if entry.code.is_empty() && entry.code_address == IDENTITY {
            frame.output = frame.calldata.clone();
        } else if entry.code.is_empty() && entry.code_address.into_word()[..30] == [0; 30] {
            frame.output.taint = self.pin_bytes(&frame.calldata);
        }
        self.callers.push(std::mem::replace(&mut self.frame, frame));
    }

    pub(crate) fn exit(&mut self, exit: &Exit<'_>) {
        let callee = std::mem::replace(&mut self.frame, self.callers.pop().unwrap_or_default());
        if !exit.status.is_success() {
            self.storage.roll_back(callee.checkpoint);
        }
        let Some(Call { output, taint, .. }) = self.frame.call.take() else { return };
        self.frame.return_data = callee.output.slice(0..exit.output.len(), taint | Taint::STATE);
        let written = output.start..output.end.min(output.start + exit.output.len());
        self.frame.memory.paste(written, &self.frame.return_data);
        // An account without code returns nothing, where another callee might have.
        if taint.has_any(Taint::INEXACT) && exit.output.len() < output.len() {
            self.frame.memory.taint = self.frame.memory.taint | Taint::INEXACT;
        }
    }

    /// Makes the variables of a transaction's first frame.
    fn declare_inputs(&mut self, entry: &Entry<'_>, frame: &mut Frame) {
        let tx = self.transaction.index;
        self.transaction.origin = Shadow::STATE;
        frame.calldata = Cells::filled(entry.input.len(), Shadow::STATE);
        for input in std::mem::take(&mut self.transaction.inputs) {
            match input {
                Input::Value { .. } => frame.value = self.path.declare(tx, &input, entry.value),
                Input::Sender { .. } => {
                    frame.caller = self.path.declare(tx, &input, entry.caller.into_word().into());
                    self.transaction.origin = Shadow::STATE.tainted(Taint::INEXACT);
                }
                Input::Seconds { .. } => self.seconds = self.delay(self.seconds, &input),
                Input::Blocks { .. } => self.blocks = self.delay(self.blocks, &input),
                _ => self.declare_argument(&input, frame),
            }
        }
    }

    fn delay(&mut self, clock: Shadow, input: &Input) -> Shadow {
        let delay = self.path.declare(self.transaction.index, input, U256::ZERO);
        let terms = &mut self.path.terms;
        let parts = [clock, delay].map(|shadow| Word { value: U256::ZERO, shadow }.term(terms));
        Shadow { term: Some(terms.apply(Op::Add, &parts)), ..delay }
    }

    /// An argument that is cut off, or that is not a clean value of its type, stays concrete.
    fn declare_argument(&mut self, input: &Input, frame: &mut Frame) {
        let is_present =
            |range: &Range<usize>| (1..=32).contains(&range.len()) && range.end <= frame.input.len();
        let Some(range) = input.range().filter(is_present) else { return };
        let current = frame.calldata.load(&mut self.path.terms, &frame.input, range.clone()).value;
        let shadow = self.path.declare(self.transaction.index, input, current);
        if shadow.term.is_some_and(|term| self.path.terms.value(term) == current) {
            frame.calldata.store(range.start, shadow, 0..range.len());
        }
        // A longer array comes with more calldata, so the decoder's checks must not hold its length back.
        if matches!(input, Input::Length { .. }) && frame.calldata_size.term.is_none() {
            let growth = self.path.terms.variable(U256::ZERO, U256::from(u32::MAX));
            frame.calldata_size = Shadow { term: Some(growth), taint: Taint::LENGTH };
        }
    }
}

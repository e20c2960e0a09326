//! Message calls, and the start and end of every frame.

use alloy_primitives::U256;
use gannet_jit::{Status, read_by_limb};
use revm::precompile::{Precompile, PrecompileStatus};

use super::{Host, Mark};
use crate::bytes::{append, copy};
use crate::call::{Call, Flow, MAX_DEPTH, Message, quantity};
use crate::codes::CodeId;
use crate::state::{AccountId, same, to_address};
use crate::{CallKind, Entry, EventKind, Exit};

/// The selector of `Panic(uint256)`.
const PANIC: [u8; 4] = [0x4e, 0x48, 0x7b, 0x71];

impl Host {
    /// One of the four call instructions. Gives whether the callee succeeded.
    #[inline(always)]
    pub(super) fn call(&mut self, call: &mut Call, kind: CallKind, operands: &[U256]) -> Flow<bool> {
        let [output_size, output_offset, input_size, input_offset, value @ .., callee, gas] = operands else {
            unreachable!("calls have six or seven operands");
        };
        let value = value.first().map_or(U256::ZERO, read_by_limb);
        let has_value = !same(&value, &U256::ZERO);
        if has_value && kind == CallKind::Call {
            call.require_writable()?;
        }
        let input = call.span(quantity(input_offset), quantity(input_size))?;
        let output = call.span(quantity(output_offset), quantity(output_size))?;
        let callee = self.charged_account(call, callee);
        let (code, mut cost) = self.code_to_run(callee);
        if has_value {
            let creates_callee = kind == CallKind::Call && self.state[callee].is_empty();
            cost += self.prices.transfer_value_cost() + self.prices.new_account_cost(true, creates_callee);
        }
        let gas =
            self.pass_gas(call, cost, quantity(gas))? + u64::from(has_value) * self.prices.call_stipend();

        let own = read_by_limb(&call.address);
        let (account, address, caller, value) = match kind {
            CallKind::DelegateCall => {
                (call.account, own, read_by_limb(&call.caller), read_by_limb(&call.value))
            }
            CallKind::CallCode => (call.account, own, own, value),
            _ => (callee, self.state[callee].address, own, value),
        };
        let is_static = call.is_static || kind == CallKind::StaticCall;
        let (status, unused) = call.lend(
            &input,
            #[inline(always)]
            |calldata| {
                let mut child =
                    call.child(Message { account, address, caller, value, code, calldata, gas, is_static });
                (self.run_call(&mut child, kind, callee), child.gas)
            },
        );
        self.resume(call, status, unused, callee)?;
        copy(call.bytes_mut(&output), &self.return_data);
        Ok(status.is_success())
    }

    /// Charges `cost`, then takes the gas for an inner frame: what is `wanted`, up to 63/64 of the rest.
    #[inline(always)]
    pub(super) fn pass_gas(&self, call: &mut Call, cost: u64, wanted: u64) -> Flow<u64> {
        call.charge(cost)?;
        self.poll(call)?;
        let left = call.gas_left() as u64;
        let gas = wanted.min(left - left / 64);
        call.gas -= gas as i64;
        Ok(gas)
    }

    /// Brings a frame up to date after its inner frame has ended.
    #[inline(always)]
    pub(super) fn resume(&mut self, call: &mut Call, status: Status, unused: i64, callee: AccountId) -> Flow {
        call.gas += unused;
        call.return_data_size = self.return_data.len() as u64;
        let (kind, code) = match status {
            Status::Aborted => return Err(Status::Aborted),
            Status::Invalid => (EventKind::Invalid, U256::ZERO),
            Status::Revert if self.return_data.len() == 36 && self.return_data.starts_with(&PANIC) => {
                (EventKind::Panic, U256::from_be_slice(&self.return_data[4..]))
            }
            _ => return Ok(()),
        };
        self.feedback.event(kind, call.address, self.state[callee].address, code);
        Ok(())
    }

    /// Runs a call to its end, after which `call.gas` is what goes back to the caller.
    #[inline(always)]
    pub(super) fn run_call(&mut self, call: &mut Call, kind: CallKind, callee: AccountId) -> Status {
        let mark = self.mark();
        let pays = kind != CallKind::DelegateCall && !same(&read_by_limb(&call.value), &U256::ZERO);
        if pays || self.state[callee].is_watched || self.tracer.is_some() {
            self.announce(call, kind, callee, pays);
        }
        let start = match (call.depth > MAX_DEPTH, pays) {
            (true, _) => Err(Status::Revert),
            (false, true) => self.pay(call),
            (false, false) => Ok(()),
        };
        self.return_data.clear();
        let status = match (start, self.state[callee].precompile) {
            (Err(status), _) => status,
            (Ok(()), Some(precompile)) => self.run_precompile(call, precompile),
            (Ok(()), None) => self.run_code(call),
        };
        self.finish(call, mark, status)
    }

    /// Tells the search and the tracer that a frame starts.
    #[cold]
    pub(super) fn announce(&mut self, call: &Call, kind: CallKind, callee: AccountId, pays: bool) {
        let (callee, gas, is_static) = (&self.state[callee], call.gas as u64, call.is_static);
        if call.depth > 0 && (pays || callee.is_watched || kind == CallKind::Create) {
            let event =
                EventKind::Call { kind, selector: call.calldata().first_chunk().copied(), is_static, gas };
            let from = if kind == CallKind::DelegateCall { call.address } else { call.caller };
            self.feedback.event(event, from, callee.address, if pays { call.value } else { U256::ZERO });
        }
        if let Some(tracer) = self.tracer() {
            tracer.enter(&Entry {
                kind,
                caller: to_address(call.caller),
                address: to_address(call.address),
                code_address: to_address(callee.address),
                code: self.codes[call.code].shared.program.code(),
                value: call.value,
                input: call.calldata(),
                gas,
                is_static,
            });
        }
    }

    /// Runs the frame's code, settles its gas, and leaves its output in `return_data`.
    #[inline(always)]
    pub(super) fn run_code(&mut self, call: &mut Call) -> Status {
        /// Enough for eight nested frames and for compiling in the last of them.
        const NEEDED: usize = 1 << 20;
        if call.code == CodeId::EMPTY {
            return Status::Success;
        }
        let status = if call.depth % 8 == 7 {
            stacker::maybe_grow(NEEDED, 16 * NEEDED, || self.drive(call))
        } else {
            self.drive(call)
        };
        call.gas = call.gas_left();
        let status = if call.gas < 0 && status != Status::Aborted { Status::OutOfGas } else { status };
        self.return_data.clear();
        if matches!(status, Status::Success | Status::Revert) {
            append(&mut self.return_data, call.output());
        }
        call.release_memory();
        status
    }

    #[cold]
    fn run_precompile(&mut self, call: &mut Call, precompile: &Precompile) -> Status {
        let Ok(output) = precompile.execute(call.calldata(), call.gas as u64, 0) else {
            return Status::Halt;
        };
        let status = match output.status {
            _ if output.gas_used > call.gas as u64 => return Status::OutOfGas,
            PrecompileStatus::Halt(reason) if reason.is_oog() => return Status::OutOfGas,
            PrecompileStatus::Halt(_) => return Status::Halt,
            PrecompileStatus::Success => Status::Success,
            PrecompileStatus::Revert => Status::Revert,
        };
        call.gas -= output.gas_used as i64;
        self.return_data.extend_from_slice(&output.bytes);
        status
    }

    #[inline(always)]
    pub(super) fn finish(&mut self, call: &mut Call, mark: Mark, status: Status) -> Status {
        if !status.is_success() {
            self.undo(mark, status);
            if status != Status::Revert {
                call.gas = 0;
                self.return_data.clear();
            }
        }
        if let Some(tracer) = self.tracer() {
            tracer.exit(&Exit { status, output: &self.return_data, gas_left: call.gas as u64 });
        }
        status
    }
}

//! The instructions that touch the world or a range of memory, by opcode.

use alloy_primitives::{B256, U256};
use gannet_jit::{Status, read_by_limb};
use revm::bytecode::opcode::*;
use revm::primitives::constants::BLOCK_HASH_HISTORY;

use super::Host;
use crate::CallKind;
use crate::bytes::copy_padded;
use crate::call::{Call, Flow, Span, quantity, small};
use crate::state::to_address;

impl Host {
    /// Runs an instruction whose static gas is paid. `operands` lie as on the stack, the top last. Gives the
    /// result, which is meaningless for instructions that have none.
    #[inline(always)]
    pub(crate) fn operate(&mut self, opcode: u8, call: &mut Call, operands: &[U256]) -> Flow<U256> {
        let operand = |depth: usize| read_by_limb(&operands[operands.len() - 1 - depth]);
        let quantity = |depth: usize| quantity(&operands[operands.len() - 1 - depth]);
        let nothing = |()| U256::ZERO;
        let flag = |holds: bool| U256::from(u64::from(holds));
        match opcode {
            EXP => {
                call.charge(self.prices.exp_cost(operand(1)))?;
                Ok(gannet_jit::evaluate(EXP, operand(0), operand(1), U256::ZERO))
            }
            KECCAK256 => {
                let data = call.span(quantity(0), quantity(1))?;
                call.charge(self.prices.keccak256_cost(data.len()))?;
                Ok(*self.hashes.hash(call.bytes(&data)))
            }
            BALANCE | EXTCODESIZE | EXTCODEHASH => {
                let id = self.charged_account(call, &operand(0));
                Ok(match opcode {
                    BALANCE => self.state[id].balance,
                    EXTCODESIZE => U256::from(self.codes[self.state[id].code].shared.program.code().len()),
                    _ => self.code_hash(id),
                })
            }
            SELFBALANCE => Ok(self.state[call.account].balance),
            BLOCKHASH => Ok(self.block_hash(small(&operand(0)))),
            BLOBHASH => {
                Ok(self.blob_hashes.get(small(&operand(0)) as usize).map_or(U256::ZERO, |&hash| hash.into()))
            }
            CALLDATACOPY | CODECOPY | MCOPY => {
                self.copy(opcode, call, quantity(0), quantity(1), quantity(2)).map(nothing)
            }
            RETURNDATACOPY => {
                let [to, from, size] = [0, 1, 2].map(|depth| small(&operand(depth)));
                // A size beyond 64 bits counts as a lack of gas instead.
                if from.saturating_add(size) > call.return_data_size && operand(2).bit_len() <= 64 {
                    return Err(Status::Halt);
                }
                self.copy(opcode, call, to, from, size).map(nothing)
            }
            EXTCODECOPY => {
                let id = self.charged_account(call, &operand(0));
                let destination = self.copy_destination(call, quantity(1), quantity(3))?;
                let code = self.codes[self.state[id].code].shared.program.code();
                copy_padded(call.bytes_mut(&destination), code, quantity(2));
                Ok(U256::ZERO)
            }
            SLOAD => Ok(*self.load_slot(call, operand(0))),
            SSTORE => self.store_slot(call, operand(0), operand(1)).map(nothing),
            TLOAD => Ok(self.load_transient(call, operand(0))),
            TSTORE => self.store_transient(call, operand(0), operand(1)).map(nothing),
            LOG0..=LOG4 => {
                self.log(call, quantity(0), quantity(1), &operands[..operands.len() - 2]).map(nothing)
            }
            CREATE | CREATE2 => self.create(call, operands),
            CALL => self.call(call, CallKind::Call, operands).map(flag),
            CALLCODE => self.call(call, CallKind::CallCode, operands).map(flag),
            DELEGATECALL => self.call(call, CallKind::DelegateCall, operands).map(flag),
            STATICCALL => self.call(call, CallKind::StaticCall, operands).map(flag),
            RETURN | REVERT => {
                let output = call.span(quantity(0), quantity(1))?;
                call.set_output(output);
                Err(if opcode == RETURN { Status::Success } else { Status::Revert })
            }
            SELFDESTRUCT => self.self_destruct(call, &operand(0)).map(nothing),
            _ => unreachable!("opcode {opcode:#x} does not need the host"),
        }
    }

    fn block_hash(&self, number: u64) -> U256 {
        match self.block.number.checked_sub(number) {
            Some(1..=BLOCK_HASH_HISTORY) => self.block.hash_of(number).into(),
            _ => U256::ZERO,
        }
    }

    #[inline(always)]
    fn copy(&mut self, opcode: u8, call: &mut Call, to: u64, from: u64, size: u64) -> Flow {
        if opcode == MCOPY {
            let source = call.span(from, size)?;
            let destination = self.copy_destination(call, to, size)?;
            call.copy_within(&source, &destination);
            return Ok(());
        }
        let destination = self.copy_destination(call, to, size)?;
        let source = match opcode {
            CALLDATACOPY => call.calldata(),
            CODECOPY => self.codes[call.code].shared.program.code(),
            _ => &self.return_data,
        };
        copy_padded(call.bytes_mut(&destination), source, from);
        Ok(())
    }

    #[inline(always)]
    fn copy_destination(&self, call: &mut Call, offset: u64, size: u64) -> Flow<Span> {
        let destination = call.span(offset, size)?;
        call.charge(self.prices.copy_cost(destination.len()))?;
        Ok(destination)
    }

    #[inline(always)]
    fn log(&mut self, call: &mut Call, offset: u64, size: u64, reversed_topics: &[U256]) -> Flow {
        call.require_writable()?;
        let data = call.span(offset, size)?;
        call.charge(self.prices.log_cost(reversed_topics.len() as u8, data.len() as u64))?;
        let topics = reversed_topics.iter().rev().map(read_by_limb);
        self.feedback.log(read_by_limb(&call.address), topics.clone(), call.bytes(&data));
        if let Some(tracer) = self.tracer() {
            tracer.log(
                to_address(call.address),
                &topics.map(B256::from).collect::<Vec<_>>(),
                call.bytes(&data),
            );
        }
        Ok(())
    }
}

//! `CREATE`, `CREATE2` and top-level creations.

use alloy_primitives::U256;
use gannet_jit::Status;
use revm::primitives::{eip170::MAX_CODE_SIZE, eip3860::MAX_INITCODE_SIZE};

use super::{Host, Scoped};
use crate::call::{Call, Flow, MAX_DEPTH, Message, Span, small};
use crate::codes::CodeId;
use crate::state::{Field, to_address, to_word};
use crate::{CallKind, SpecId};

impl Host {
    /// Either instruction. Gives the new address, or zero.
    pub(super) fn create(&mut self, call: &mut Call, operands: &[U256]) -> Flow<U256> {
        let [salt @ .., size, offset, value] = operands else {
            unreachable!("creations have three or four operands");
        };
        call.require_writable()?;
        let is_metered = self.spec.is_enabled_in(SpecId::SHANGHAI);
        let is_limited = is_metered && self.engine.rules().limit_code_size;
        if is_limited && (MAX_INITCODE_SIZE as u64 + 1..u64::MAX).contains(&small(size)) {
            return Err(Status::Halt);
        }
        let init_code = call.span(small(offset), small(size))?;
        let cost = if salt.is_empty() {
            self.prices.create_cost()
        } else {
            self.prices.create2_cost(init_code.len())
        };
        let gas = self.pass_gas(
            call,
            cost + self.prices.initcode_cost(init_code.len()) * u64::from(is_metered),
            u64::MAX,
        )?;

        let code = self.codes.load_init(&self.engine, call.bytes(&init_code));
        let address = match salt.first() {
            Some(salt) => {
                let hash = self.codes[code].shared.hash();
                to_word(to_address(call.address).create2(salt.to_be_bytes(), hash))
            }
            None => self.next_address(call.address),
        };
        let (account, caller, value) = (self.state.account(address), call.address, *value);
        let (status, unused) = call.lend(&Span::EMPTY, |calldata| {
            let message = Message { account, address, caller, value, code, calldata, gas, is_static: false };
            let mut child = call.child(message);
            (self.run_creation(&mut child), child.gas)
        });
        self.resume(call, status, unused, account)?;
        Ok(if status.is_success() { address } else { U256::ZERO })
    }

    pub(super) fn next_address(&mut self, creator: U256) -> U256 {
        let account = self.state.account(creator);
        to_word(to_address(creator).create(self.state[account].nonce))
    }

    /// Runs a creation to its end, after which `call.gas` is what goes back to the creator.
    pub(super) fn run_creation(&mut self, call: &mut Call) -> Status {
        let creator = self.state.account(call.caller);
        let nonce = self.state[creator].nonce.checked_add(1);
        let can_start = call.depth <= MAX_DEPTH && self.state[creator].balance >= call.value;
        // These two stand even if the creation fails.
        if let (true, Some(nonce)) = (can_start, nonce) {
            self.state.set(Field::Nonce(creator, nonce));
            self.access_account(&call.address);
        }
        let mark = self.mark();
        self.announce(call, CallKind::Create, call.account, !call.value.is_zero());
        self.return_data.clear();
        let status = match (can_start, nonce) {
            (true, Some(_)) => self.construct(call).err().unwrap_or(Status::Success),
            _ => Status::Revert,
        };
        self.codes.release(call.code);
        self.finish(call, mark, status)
    }

    fn construct(&mut self, call: &mut Call) -> Flow {
        let account = &self.state[call.account];
        // Storage collides too (EIP-7610). An empty account has none, which nearly always saves the search.
        let has_storage =
            || !account.is_empty() && self.state.slots_of(|owner| owner == call.account).next().is_some();
        if account.code != CodeId::EMPTY || account.nonce != 0 || has_storage() {
            return Err(Status::Halt);
        }
        self.state[call.account].created_in = self.transaction;
        self.scoped.push(Scoped::Created(call.account));
        self.state.set(Field::Nonce(call.account, 1));
        if !call.value.is_zero() {
            self.pay(call)?;
        }
        match self.run_code(call) {
            Status::Success => self.deposit(call),
            status => Err(status),
        }
    }

    /// Makes the constructor's output the account's code.
    fn deposit(&mut self, call: &mut Call) -> Flow {
        let code = std::mem::take(&mut self.return_data);
        let is_too_long = self.engine.rules().limit_code_size && code.len() > MAX_CODE_SIZE;
        if is_too_long || (self.spec.is_enabled_in(SpecId::LONDON) && code.first() == Some(&0xef)) {
            return Err(Status::Halt);
        }
        call.gas -= self.prices.code_deposit_cost(code.len()) as i64;
        if call.gas < 0 {
            return Err(Status::OutOfGas);
        }
        let code = self.codes.load(&self.engine, &code);
        self.state.set(Field::Code(call.account, code));
        Ok(())
    }
}

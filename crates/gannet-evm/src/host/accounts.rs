//! Access to accounts, their ether, and their end.

use alloy_primitives::U256;
use gannet_jit::{Status, read_by_limb};
use revm::bytecode::opcode::{COINBASE, ORIGIN};

use super::{Host, Scoped};
use crate::call::{Call, Flow};
use crate::codes::CodeId;
use crate::state::{AccountId, Field, same};
use crate::{EventKind, SpecId};

impl Host {
    /// Finds and warms the account that `word` names, and says what that costs beyond a warm access.
    #[inline(always)]
    pub(super) fn access_account(&mut self, word: &U256) -> (AccountId, u64) {
        let [low, middle, high, _] = read_by_limb(word).into_limbs();
        let address = U256::from_limbs([low, middle, high & u64::from(u32::MAX), 0]);
        let id = self.state.account(address);
        if self.state[id].warm_in >= self.transaction || self.starts_warm(&address) {
            return (id, 0);
        }
        self.state[id].warm_in = self.transaction;
        self.scoped.push(Scoped::WarmAccount(id));
        (id, self.prices.cold_account_additional_cost())
    }

    /// Asked only of accounts that look cold, which saves three look-ups in every transaction.
    #[inline(always)]
    fn starts_warm(&mut self, address: &U256) -> bool {
        same(address, &self.top_level_caller)
            || same(address, self.word_mut(ORIGIN))
            || (same(address, self.word_mut(COINBASE)) && self.spec.is_enabled_in(SpecId::SHANGHAI))
    }

    #[inline(always)]
    pub(super) fn charged_account(&mut self, call: &mut Call, word: &U256) -> AccountId {
        let (id, cost) = self.access_account(word);
        call.gas -= cost as i64;
        id
    }

    /// The code that a call to `account` runs, and the cost of following its EIP-7702 designator.
    #[inline(always)]
    pub(super) fn code_to_run(&mut self, account: AccountId) -> (CodeId, u64) {
        let code = self.state[account].code;
        if code.is_designator() { self.delegated_code(code) } else { (code, 0) }
    }

    #[cold]
    fn delegated_code(&mut self, designator: CodeId) -> (CodeId, u64) {
        if !self.spec.is_enabled_in(SpecId::PRAGUE) {
            return (designator, 0);
        }
        let address = U256::from_be_slice(&self.codes[designator].shared.program.code()[3..]);
        let (delegate, cost) = self.access_account(&address);
        (self.state[delegate].code, self.prices.warm_storage_read_cost() + cost)
    }

    pub(super) fn code_hash(&self, account: AccountId) -> U256 {
        let account = &self.state[account];
        if account.is_empty() { U256::ZERO } else { self.codes[account.code].shared.hash().into() }
    }

    /// Moves the call's value. A failure leaves changes for the caller to undo.
    pub(super) fn pay(&mut self, call: &Call) -> Flow {
        let payer = self.state.account(call.caller);
        let rest = self.state[payer].balance.checked_sub(call.value).ok_or(Status::Revert)?;
        if payer != call.account {
            self.state.set(Field::Balance(payer, rest));
            let sum = self.state[call.account].balance.checked_add(call.value).ok_or(Status::Halt)?;
            self.state.set(Field::Balance(call.account, sum));
        }
        Ok(())
    }

    pub(super) fn self_destruct(&mut self, call: &mut Call, beneficiary: &U256) -> Flow {
        call.require_writable()?;
        let (heir, cold_cost) = self.access_account(beneficiary);
        let (own, balance) = (call.account, self.state[call.account].balance);
        let creates_heir = !balance.is_zero() && self.state[heir].is_empty();
        call.charge(self.prices.selfdestruct_cost(creates_heir, cold_cost > 0))?;
        self.feedback.event(EventKind::SelfDestruct, call.address, self.state[heir].address, balance);
        let is_erased =
            !self.spec.is_enabled_in(SpecId::CANCUN) || self.state[own].created_in == self.transaction;
        if !balance.is_zero() && (heir != own || is_erased) {
            self.state.set(Field::Balance(heir, self.state[heir].balance.wrapping_add(balance)));
            self.state.set(Field::Balance(own, U256::ZERO));
        }
        if is_erased && !self.destroyed.contains(&own) {
            self.refund += self.prices.selfdestruct_refund();
            self.destroyed.push(own);
            self.scoped.push(Scoped::Destroyed);
        }
        Err(Status::Success)
    }

    #[cold]
    pub(super) fn erase_destroyed(&mut self) {
        self.destroyed.sort_unstable();
        let slots = self.state.slots_of(|owner| self.destroyed.binary_search(&owner).is_ok());
        for slot in slots.collect::<Vec<_>>() {
            self.state.set(Field::Slot(slot, U256::ZERO));
        }
        while let Some(account) = self.destroyed.pop() {
            self.state.set(Field::Balance(account, U256::ZERO));
            self.state.set(Field::Nonce(account, 0));
            self.state.set(Field::Code(account, CodeId::EMPTY));
        }
    }
}

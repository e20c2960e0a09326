//! Persistent and transient storage.

use alloy_primitives::U256;
use gannet_jit::Status;
use revm::context_interface::context::SStoreResult;

use super::{Host, Scoped};
use crate::SpecId;
use crate::call::{Call, Flow};
use crate::state::{AccountId, Field, SlotId, same};

impl Host {
    /// Finds and warms a slot, and says whether it was cold.
    #[inline(always)]
    pub(super) fn access_slot(&mut self, account: AccountId, key: U256) -> (SlotId, bool) {
        let id = self.state.slot(account, key);
        let is_cold = std::mem::replace(&mut self.state[id].warm_in, self.transaction) != self.transaction;
        if is_cold {
            self.scoped.push(Scoped::WarmSlot(id));
        }
        (id, is_cold)
    }

    /// Leaves the check for gas to later, so that native code needs no branch after it.
    #[inline(always)]
    pub(crate) fn load_slot(&mut self, call: &mut Call, key: U256) -> &U256 {
        let (id, is_cold) = self.access_slot(call.account, key);
        if is_cold {
            call.gas -= self.prices.cold_storage_additional_cost() as i64;
        }
        &self.state[id].value
    }

    #[inline(always)]
    pub(super) fn store_slot(&mut self, call: &mut Call, key: U256, new_value: U256) -> Flow {
        call.require_writable()?;
        let is_net_metered = self.spec.is_enabled_in(SpecId::ISTANBUL);
        if is_net_metered && call.gas_left() <= self.prices.call_stipend() as i64 {
            return Err(Status::OutOfGas);
        }
        let (id, is_cold) = self.access_slot(call.account, key);
        let slot = &mut self.state[id];
        if slot.written_in != self.transaction {
            (slot.written_in, slot.original) = (self.transaction, slot.value);
        }
        let values = SStoreResult { original_value: slot.original, present_value: slot.value, new_value };
        let cost = self.prices.sstore_dynamic_gas(is_net_metered, &values, is_cold);
        call.gas -= (self.prices.sstore_static_gas() + cost) as i64;
        self.refund += self.prices.sstore_refund(is_net_metered, &values);
        if !same(&values.present_value, &new_value) {
            self.state.set(Field::Slot(id, new_value));
        }
        Ok(())
    }

    pub(super) fn load_transient(&self, call: &Call, key: U256) -> U256 {
        self.state.find_slot(call.account.transient(), key).map_or(U256::ZERO, |id| self.state[id].value)
    }

    pub(super) fn store_transient(&mut self, call: &Call, key: U256, value: U256) -> Flow {
        call.require_writable()?;
        let id = self.state.slot(call.account.transient(), key);
        self.transient_writes.push((id, std::mem::replace(&mut self.state[id].value, value)));
        self.scoped.push(Scoped::TransientWrite);
        Ok(())
    }
}

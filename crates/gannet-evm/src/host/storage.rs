//! Persistent and transient storage.

use alloy_primitives::U256;
use gannet_jit::{Status, read_by_limb};
use revm::context_interface::cfg::GasParams;
use revm::context_interface::context::SStoreResult;

use super::{Host, Scoped};
use crate::SpecId;
use crate::call::{Call, Flow};
use crate::state::{AccountId, Field, SlotId, same};

/// revm's prices for storage, worked out ahead for every case.
#[derive(Debug)]
pub(super) struct StoragePrices {
    cold_load: i64,
    /// A store needs more gas than this.
    sentry: i64,
    /// Cost and refund, by [`case`].
    stores: [(i32, i32); 128],
}

/// Everything that the price of a store depends on, a bit each.
#[inline(always)]
fn case(original: &U256, present: &U256, new: &U256, is_cold: bool) -> usize {
    let zeros = [original, present, new].map(|value| same(value, &U256::ZERO));
    let facts = [same(original, present), same(present, new), same(original, new), is_cold];
    zeros.into_iter().chain(facts).fold(0, |case, fact| case << 1 | usize::from(fact))
}

impl StoragePrices {
    pub(super) fn new(prices: &GasParams, spec: SpecId) -> Self {
        let is_net_metered = spec.is_enabled_in(SpecId::ISTANBUL);
        let mut stores = [(0, 0); 128];
        // Zero and three other values are enough to make up every case.
        for digits in 0..128usize {
            let [original_value, present_value, new_value] = [0, 2, 4].map(|shift| U256::from(digits >> shift & 3));
            let (values, is_cold) = (SStoreResult { original_value, present_value, new_value }, digits >= 64);
            let cost = prices.sstore_static_gas() + prices.sstore_dynamic_gas(is_net_metered, &values, is_cold);
            stores[case(&original_value, &present_value, &new_value, is_cold)] =
                (cost as i32, prices.sstore_refund(is_net_metered, &values) as i32);
        }
        let sentry = if is_net_metered { prices.call_stipend() as i64 } else { -1 };
        Self { cold_load: prices.cold_storage_additional_cost() as i64, sentry, stores }
    }
}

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
            call.gas -= self.storage_prices.cold_load;
        }
        &self.state[id].value
    }

    #[inline(always)]
    pub(super) fn store_slot(&mut self, call: &mut Call, key: U256, new: U256) -> Flow {
        call.require_writable()?;
        if call.gas_left() <= self.storage_prices.sentry {
            return Err(Status::OutOfGas);
        }
        let (id, is_cold) = self.access_slot(call.account, key);
        let slot = &mut self.state[id];
        let present = read_by_limb(&slot.value);
        let original = if slot.written_in == self.transaction { read_by_limb(&slot.original) } else { present };
        (slot.written_in, slot.original) = (self.transaction, original);
        let (cost, refund) = self.storage_prices.stores[case(&original, &present, &new, is_cold)];
        call.gas -= i64::from(cost);
        self.refund += i64::from(refund);
        if !same(&present, &new) {
            self.state.set(Field::Slot(id, new));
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

//! Persistent and transient storage.

use alloy_primitives::U256;
use gannet_jit::{Status, read_by_limb};
use revm::context_interface::cfg::GasParams;
use revm::context_interface::context::SStoreResult;

use super::{Host, Scoped};
use crate::SpecId;
use crate::call::{Call, Flow};
use crate::state::{Field, SlotId, same};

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
    let is_zero = |value| usize::from(same(value, &U256::ZERO));
    let equal = |a, b| usize::from(same(a, b));
    let zeros = is_zero(original) | is_zero(present) << 1 | is_zero(new) << 2;
    let equalities = equal(original, present) | equal(present, new) << 1 | equal(original, new) << 2;
    zeros | equalities << 3 | usize::from(is_cold) << 6
}

impl StoragePrices {
    pub(super) fn new(prices: &GasParams, spec: SpecId) -> Self {
        let is_net_metered = spec.is_enabled_in(SpecId::ISTANBUL);
        let mut stores = [(0, 0); 128];
        // Zero and three other values are enough to make up every case.
        for digits in 0..128usize {
            let [original_value, present_value, new_value] =
                [0, 2, 4].map(|shift| U256::from(digits >> shift & 3));
            let (values, is_cold) = (SStoreResult { original_value, present_value, new_value }, digits >= 64);
            let cost =
                prices.sstore_static_gas() + prices.sstore_dynamic_gas(is_net_metered, &values, is_cold);
            stores[case(&original_value, &present_value, &new_value, is_cold)] =
                (cost as i32, prices.sstore_refund(is_net_metered, &values) as i32);
        }
        let sentry = if is_net_metered { prices.call_stipend() as i64 } else { -1 };
        Self { cold_load: prices.cold_storage_additional_cost() as i64, sentry, stores }
    }
}

impl Host {
    /// Warms a slot, and says whether it was cold.
    #[inline(always)]
    pub(super) fn warm_slot(&mut self, id: SlotId) -> bool {
        let is_cold = self.state[id].warm_in != self.transaction;
        if is_cold {
            self.scoped.push(Scoped::WarmSlot(id));
            self.state[id].warm_in = self.transaction;
        }
        is_cold
    }

    /// Leaves the check for gas to later, so that native code needs no branch after it.
    #[inline(always)]
    pub(crate) fn load_slot(&mut self, call: &mut Call, key: U256) -> &U256 {
        let id = self.state.slot(call.account, key);
        self.read_slot(call, id)
    }

    /// [`Host::load_slot`], unless that would have to search or allocate.
    #[inline(always)]
    pub(crate) fn load_recent_slot(&mut self, call: &mut Call, key: U256) -> Option<&U256> {
        let id = self.state.recent_slot(call.account, key)?;
        (self.scoped.len() < self.scoped.capacity()).then(|| self.read_slot(call, id))
    }

    #[inline(always)]
    fn read_slot(&mut self, call: &mut Call, id: SlotId) -> &U256 {
        if self.warm_slot(id) {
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
        let id = self.state.slot(call.account, key);
        let is_cold = self.warm_slot(id);
        let slot = &mut self.state[id];
        let present = read_by_limb(&slot.value);
        let case = if slot.written_in == self.transaction {
            case(&read_by_limb(&slot.original), &present, &new, is_cold)
        } else {
            (slot.written_in, slot.original) = (self.transaction, present);
            case(&present, &present, &new, is_cold)
        };
        let (cost, refund) = self.storage_prices.stores[case];
        call.gas -= i64::from(cost);
        self.refund += i64::from(refund);
        if !same(&present, &new) {
            self.state.set(Field::Slot(id, new));
        }
        Ok(())
    }

    pub(super) fn load_transient(&self, call: &Call, key: U256) -> U256 {
        self.transient.get(&(call.account, key)).copied().unwrap_or_default()
    }

    pub(super) fn store_transient(&mut self, call: &Call, key: U256, value: U256) -> Flow {
        call.require_writable()?;
        let key = (call.account, key);
        self.transient_writes.push((key, self.transient.insert(key, value).unwrap_or_default()));
        self.scoped.push(Scoped::TransientWrite);
        Ok(())
    }
}

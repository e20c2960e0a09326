//! What a chain does around a transaction's first frame: the nonce, intrinsic gas, fees and the refund.

use alloy_primitives::{Address, U256};
use gannet_evm::{Block, Envelope, Machine, Receipt, SpecId, Tx};
use revm::context_interface::block::BlobExcessGasAndPrice;
use revm::context_interface::cfg::gas::calculate_initial_tx_gas;
use revm::primitives::eip4844::GAS_PER_BLOB;

use crate::fixture::{Env, Indexes, Test, Transaction};

pub(crate) const SPEC: SpecId = SpecId::CANCUN;
/// At most this fraction of the gas spent is refunded (EIP-3529).
const REFUND_DIVISOR: u64 = 5;

pub(crate) fn install(machine: &mut dyn Machine, test: &Test) {
    for (&address, account) in &test.pre {
        machine.set_balance(address, account.balance);
        machine.set_nonce(address, account.nonce.to());
        machine.set_code(address, &account.code);
        for (&key, &value) in &account.storage {
            machine.set_storage(address, key, value);
        }
    }
}

/// Applies one of the test's transactions, which must be valid.
pub(crate) fn apply(machine: &mut dyn Machine, test: &Test, indexes: &Indexes) -> anyhow::Result<Receipt> {
    let (transaction, block) = (&test.transaction, block(&test.env));
    let envelope = envelope(transaction, indexes, block.basefee.into());
    let (sender, gas_limit) = (transaction.sender, transaction.gas_limit[indexes.gas].to::<u64>());
    let mut tx = Tx {
        caller: sender,
        origin: sender,
        to: recipient(transaction),
        value: transaction.value[indexes.value].parse()?,
        data: &transaction.data[indexes.data],
        gas: gas_limit,
        envelope: Some(&envelope),
    };
    tx.gas -= intrinsic_gas(&tx, &envelope);

    let blob_fee = cost(envelope.blob_hashes.len() as u64 * GAS_PER_BLOB, block.blob_basefee);
    machine.set_balance(sender, machine.balance(sender) - cost(gas_limit, envelope.gas_price) - blob_fee);
    if tx.to.is_some() {
        machine.set_nonce(sender, machine.nonce(sender) + 1);
    }
    machine.set_block(&block);
    let receipt = machine.transact(&tx, None);

    let spent = gas_limit - tx.gas + receipt.gas_used;
    let charged = spent - receipt.gas_refund.min(spent / REFUND_DIVISOR);
    credit(machine, sender, cost(gas_limit - charged, envelope.gas_price));
    credit(machine, block.coinbase, cost(charged, envelope.gas_price - u128::from(block.basefee)));
    Ok(receipt)
}

pub(crate) fn recipient(transaction: &Transaction) -> Option<Address> {
    (!transaction.to.is_empty()).then(|| Address::from_slice(&transaction.to))
}

fn block(env: &Env) -> Block {
    Block {
        number: env.current_number.to(),
        timestamp: env.current_timestamp.to(),
        gas_limit: env.current_gas_limit.to(),
        prevrandao: env.current_random,
        coinbase: env.current_coinbase,
        basefee: env.current_base_fee.to(),
        blob_basefee: BlobExcessGasAndPrice::new_with_spec(env.current_excess_blob_gas.to(), SPEC)
            .blob_gasprice,
        hash_salt: 0,
    }
}

fn envelope(transaction: &Transaction, indexes: &Indexes, basefee: u128) -> Envelope {
    let max_fee: u128 = transaction.max_fee_per_gas.to();
    let access_list = transaction.access_lists.get(indexes.data).into_iter().flatten().flatten();
    Envelope {
        gas_price: transaction
            .max_priority_fee_per_gas
            .map_or(max_fee, |tip| max_fee.min(basefee + tip.to::<u128>())),
        blob_hashes: transaction.blob_versioned_hashes.clone(),
        access_list: access_list.map(|access| (access.address, access.storage_keys.clone())).collect(),
    }
}

fn intrinsic_gas(tx: &Tx<'_>, envelope: &Envelope) -> u64 {
    let accounts = envelope.access_list.len() as u64;
    let slots = envelope.access_list.iter().map(|(_, keys)| keys.len() as u64).sum();
    calculate_initial_tx_gas(SPEC, tx.data, tx.to.is_none(), accounts, slots, 0, None).initial_total_gas()
}

fn cost(gas: u64, price: u128) -> U256 {
    U256::from(gas) * U256::from(price)
}

fn credit(machine: &mut dyn Machine, address: Address, amount: U256) {
    machine.set_balance(address, machine.balance(address) + amount);
}

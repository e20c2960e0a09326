//! Stock revm as a [`Machine`]: the independent judge of the engine and of every finding.
//!
//! Instructions, frames, the journal and precompiles are revm's own. Only the steps around the first
//! frame are left out: validation, fees, intrinsic gas and the nonce of a call.

mod inspector;

use std::convert::Infallible;

use alloy_primitives::{Address, B256, Bytes, TxKind, U256};
use revm::context::result::EVMError;
use revm::context::transaction::{AccessList, AccessListItem};
use revm::context::{BlockEnv, CfgEnv, JournalTr, TransactionType, TxEnv};
use revm::context_interface::block::BlobExcessGasAndPrice;
use revm::database::CacheDB;
use revm::handler::{FrameResult, Handler, MainnetContext, MainnetEvm, MainnetHandler};
use revm::inspector::InspectorHandler;
use revm::interpreter::{FrameInput, GasTracker, InstructionResult};
use revm::state::{AccountInfo, Bytecode, EvmState};
use revm::{Context, DatabaseCommit, DatabaseRef, MainBuilder, MainContext};

use crate::{Block, Envelope, Exit, Machine, Receipt, Rules, SpecId, Status, Tracer, Tx};
use inspector::Adapter;

/// Stock revm over a state of its own. A clone is an independent copy of that state.
#[derive(Clone, Debug)]
pub struct Reference {
    rules: Rules,
    state: CacheDB<History>,
}

type Revm<'s, 't> = MainnetEvm<MainnetContext<&'s mut CacheDB<History>>, Adapter<'t>>;

impl Reference {
    /// An empty world in the default block.
    pub fn new(rules: Rules) -> Self {
        Self { rules, state: CacheDB::new(History(Block::default())) }
    }

    /// Every account that was ever read or written, in no order.
    pub fn accounts(&self) -> impl Iterator<Item = Address> {
        self.state.cache.accounts.keys().copied()
    }

    /// An account's non-zero slots, in key order.
    pub fn slots(&self, address: Address) -> Vec<(U256, U256)> {
        let storage = self.state.cache.accounts.get(&address).into_iter().flat_map(|it| &it.storage);
        let mut slots: Vec<_> =
            storage.filter(|(_, value)| !value.is_zero()).map(|(k, v)| (*k, *v)).collect();
        slots.sort_unstable();
        slots
    }

    fn run(&mut self, tx: &Tx<'_>, tracer: Option<&mut dyn Tracer>) -> (Receipt, EvmState) {
        let mut revm = Context::mainnet()
            .with_cfg(config(&self.rules))
            .with_block(block_env(&self.state.db.0))
            .with_tx(tx_env(tx))
            .with_db(&mut self.state)
            .build_mainnet_with_inspector(Adapter::new(tracer.map(|tracer| tracer as &mut dyn Tracer)));
        let result = run_first_frame(&mut revm, tx).expect("the state is in memory and cannot fail");
        let mut receipt = receipt(tx, &exit_of(&result));
        if receipt.status.is_success() {
            receipt.gas_refund =
                result.gas().refunded().try_into().expect("a transaction's refund is positive");
            receipt.logs = revm.ctx.journaled_state.take_logs();
            if let FrameResult::Create(outcome) = &result {
                receipt.created = outcome.address;
            }
        }
        (receipt, revm.ctx.journaled_state.finalize())
    }

    fn account(&self, address: Address) -> AccountInfo {
        let Ok(account) = self.state.basic_ref(address);
        account.unwrap_or_default()
    }
}

impl Machine for Reference {
    fn set_block(&mut self, block: &Block) {
        self.state.db = History(*block);
        self.state.cache.block_hashes.clear();
    }

    fn transact(&mut self, tx: &Tx<'_>, tracer: Option<&mut dyn Tracer>) -> Receipt {
        let (receipt, changes) = self.run(tx, tracer);
        self.state.commit(changes);
        receipt
    }

    fn simulate(&mut self, tx: &Tx<'_>, tracer: Option<&mut dyn Tracer>) -> Receipt {
        self.run(tx, tracer).0
    }

    fn balance(&self, address: Address) -> U256 {
        self.account(address).balance
    }

    fn nonce(&self, address: Address) -> u64 {
        self.account(address).nonce
    }

    fn code(&self, address: Address) -> Bytes {
        let Ok(code) = self.state.code_by_hash_ref(self.account(address).code_hash);
        code.original_bytes()
    }

    fn storage(&self, address: Address, key: U256) -> U256 {
        let Ok(value) = self.state.storage_ref(address, key);
        value
    }

    fn set_balance(&mut self, address: Address, balance: U256) {
        self.state.insert_account_info(address, self.account(address).with_balance(balance));
    }

    fn set_nonce(&mut self, address: Address, nonce: u64) {
        self.state.insert_account_info(address, self.account(address).with_nonce(nonce));
    }

    fn set_code(&mut self, address: Address, code: &[u8]) {
        let code = Bytes::copy_from_slice(code);
        let designator = Bytecode::new_eip7702_raw(code.clone()).ok();
        let code = designator
            .filter(|_| self.rules.spec >= SpecId::PRAGUE)
            .unwrap_or_else(|| Bytecode::new_legacy(code));
        self.state.insert_account_info(address, self.account(address).with_code(code));
    }

    fn set_storage(&mut self, address: Address, key: U256, value: U256) {
        let Ok(()) = self.state.insert_account_storage(address, key, value);
    }
}

fn run_first_frame(revm: &mut Revm<'_, '_>, tx: &Tx<'_>) -> Result<FrameResult, EVMError<Infallible>> {
    let mut handler = MainnetHandler::<_, EVMError<Infallible>, _>::default();
    handler.load_accounts(revm)?;
    for address in [tx.origin, tx.caller] {
        revm.ctx.journaled_state.load_account(address)?;
    }
    // As paying the fee would. Otherwise a contract that calls itself can stay untouched, and so unsaved.
    revm.ctx.journaled_state.touch_account(tx.caller);
    let mut gas = GasTracker::new(tx.gas, tx.gas, 0);
    let mut frame = handler.first_frame_input(revm, &mut gas)?.expect("no fork up to Osaka charges here");
    // revm has one field for both the origin and the first caller.
    match &mut frame.frame_input {
        FrameInput::Call(call) => call.caller = tx.caller,
        FrameInput::Create(create) => create.set_call(tx.caller),
        FrameInput::Empty => unreachable!("a transaction calls or creates"),
    }
    handler.inspect_run_exec_loop(revm, frame)
}

fn receipt(tx: &Tx<'_>, exit: &Exit<'_>) -> Receipt {
    Receipt {
        status: exit.status,
        output: Bytes::copy_from_slice(exit.output),
        gas_used: tx.gas - exit.gas_left,
        gas_refund: 0,
        created: None,
        logs: Vec::new(),
    }
}

fn exit_of(frame: &FrameResult) -> Exit<'_> {
    use InstructionResult::*;
    let result = frame.interpreter_result();
    let status = match result.result {
        // revm ends a creation whose nonce would overflow with `Return` and no address.
        Return if matches!(frame, FrameResult::Create(it) if it.address.is_none()) => Status::Revert,
        Stop | Return | SelfDestruct => Status::Success,
        reason if reason.is_revert() => Status::Revert,
        InvalidFEOpcode => Status::Invalid,
        OutOfGas | MemoryOOG | MemoryLimitOOG | PrecompileOOG | InvalidOperandOOG | ReentrancySentryOOG => {
            Status::OutOfGas
        }
        _ => Status::Halt,
    };
    let (output, gas_left): (&[u8], _) = match (status, frame) {
        (Status::Success, FrameResult::Create(_)) => (&[], result.gas.remaining()),
        (Status::Success | Status::Revert, _) => (&result.output, result.gas.remaining()),
        _ => (&[], 0),
    };
    Exit { status, output, gas_left }
}

fn config(rules: &Rules) -> CfgEnv {
    let mut config = CfgEnv::new_with_spec(rules.spec).with_chain_id(rules.chain_id);
    if !rules.limit_code_size {
        config.limit_contract_code_size = Some(usize::MAX);
        config.limit_contract_initcode_size = Some(usize::MAX);
    }
    config
}

fn block_env(block: &Block) -> BlockEnv {
    BlockEnv {
        number: U256::from(block.number),
        beneficiary: block.coinbase,
        timestamp: U256::from(block.timestamp),
        gas_limit: block.gas_limit,
        basefee: block.basefee,
        difficulty: block.prevrandao,
        prevrandao: Some(block.prevrandao.into()),
        blob_excess_gas_and_price: Some(BlobExcessGasAndPrice {
            excess_blob_gas: 0,
            blob_gasprice: block.blob_basefee,
        }),
        ..BlockEnv::default()
    }
}

fn tx_env(tx: &Tx<'_>) -> TxEnv {
    let Envelope { gas_price, blob_hashes, access_list } = tx.envelope.cloned().unwrap_or_default();
    let access_list = access_list.into_iter().map(|(address, keys)| AccessListItem {
        address,
        storage_keys: keys.into_iter().map(B256::from).collect(),
    });
    TxEnv {
        // The one type whose access list and blob hashes revm both reads.
        tx_type: TransactionType::Eip4844 as u8,
        caller: tx.origin,
        kind: tx.to.map_or(TxKind::Create, TxKind::Call),
        value: tx.value,
        data: Bytes::copy_from_slice(tx.data),
        gas_limit: tx.gas,
        gas_price,
        blob_hashes,
        access_list: AccessList(access_list.collect()),
        ..TxEnv::default()
    }
}

/// What lies below the cache: no accounts, only the hashes of the blocks before this one.
#[derive(Clone, Debug)]
struct History(Block);

impl DatabaseRef for History {
    type Error = Infallible;

    fn basic_ref(&self, _: Address) -> Result<Option<AccountInfo>, Infallible> {
        Ok(None)
    }

    fn code_by_hash_ref(&self, _: B256) -> Result<Bytecode, Infallible> {
        Ok(Bytecode::default())
    }

    fn storage_ref(&self, _: Address, _: U256) -> Result<U256, Infallible> {
        Ok(U256::ZERO)
    }

    fn block_hash_ref(&self, number: u64) -> Result<B256, Infallible> {
        Ok(self.0.hash_of(number))
    }
}

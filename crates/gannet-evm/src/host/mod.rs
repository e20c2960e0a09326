//! Everything that an instruction can do to the world, written once for both tiers.

mod accounts;
mod calls;
mod creation;
mod operations;
mod storage;

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use alloy_primitives::{B256, U256};
use gannet_jit::{Environment, Status, read_by_limb};
use revm::bytecode::opcode::*;
use revm::context_interface::cfg::GasParams;
use revm::precompile::{PrecompileSpecId, Precompiles};
use rustc_hash::FxHashMap;

use self::storage::StoragePrices;
use crate::bytes::append;
use crate::call::{Arena, Call, Flow, Message};
use crate::codes::Codes;
use crate::feedback::{Feedback, FeedbackMark};
use crate::hashing::HashMemo;
use crate::state::{AccountId, SlotId, State, to_word};
use crate::{Block, CallKind, Channel, Engine, Envelope, SpecId, Tracer, Tx};

type TransientKey = (AccountId, U256);

/// A fact that lasts for one transaction and is undone with the frame that made it.
#[derive(Clone, Copy, Debug)]
enum Scoped {
    WarmSlot(SlotId),
    WarmAccount(AccountId),
    Created(AccountId),
    /// The last entry of `Host::destroyed`.
    Destroyed,
    /// The last entry of `Host::transient_writes`.
    TransientWrite,
}

/// Where things stood when a frame began.
#[derive(Clone, Copy, Debug)]
struct Mark {
    journal: usize,
    scoped: usize,
    refund: i64,
    feedback: FeedbackMark,
}

/// How a top-level frame ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conclusion {
    pub status: Status,
    pub gas_used: u64,
    pub created: Option<AccountId>,
}

/// Starts with its [`Environment`], so that helpers can get from a frame to the host.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Host {
    pub environment: Environment,
    pub engine: Arc<Engine>,
    pub state: State,
    pub codes: Codes,
    pub feedback: Feedback,
    pub hashes: HashMemo,
    /// What the last call to end returned. One buffer serves all frames, because a new call replaces it.
    pub return_data: Vec<u8>,
    pub refund: i64,
    pub channel: Channel,
    pub abort: Arc<AtomicBool>,
    /// Only set while the tracer is borrowed by [`Host::run_traced`].
    tracer: Option<NonNull<dyn Tracer>>,
    arena: Arena,
    spec: SpecId,
    pub prices: GasParams,
    storage_prices: StoragePrices,
    block: Block,
    /// Counts transactions, from one.
    transaction: u64,
    top_level_caller: U256,
    /// The top-level calldata and its padding.
    calldata: Vec<u8>,
    blob_hashes: Vec<B256>,
    scoped: Vec<Scoped>,
    /// The last transaction in which a frame failed, and so took its part of `scoped` with it.
    failed_in: u64,
    destroyed: Vec<AccountId>,
    transient: FxHashMap<TransientKey, U256>,
    /// With the values that they replaced.
    transient_writes: Vec<(TransientKey, U256)>,
}

// SAFETY: the raw pointers lead into buffers that the host owns, and `tracer` is unset between calls.
unsafe impl Send for Host {}

impl Host {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        let rules = *engine.rules();
        let prices = GasParams::new_spec(rules.spec);
        let mut host = Self {
            environment: Environment {
                muted: std::ptr::null(),
                next_hit: std::ptr::null_mut(),
                spare_hit: std::ptr::null_mut(),
                abort: std::ptr::null(),
                words: Default::default(),
            },
            engine,
            state: State::new(Precompiles::new(PrecompileSpecId::from_spec_id(rules.spec))),
            codes: Codes::new(),
            feedback: Feedback::new(),
            hashes: HashMemo::new(),
            return_data: Vec::new(),
            refund: 0,
            channel: Channel(0),
            abort: Arc::default(),
            tracer: None,
            arena: Arena::new(),
            spec: rules.spec,
            storage_prices: StoragePrices::new(&prices, rules.spec),
            prices,
            block: Block::default(),
            transaction: 0,
            top_level_caller: U256::ZERO,
            calldata: Vec::new(),
            blob_hashes: Vec::new(),
            scoped: Vec::new(),
            failed_in: 0,
            destroyed: Vec::new(),
            transient: FxHashMap::default(),
            transient_writes: Vec::new(),
        };
        *host.word_mut(CHAINID) = U256::from(rules.chain_id);
        host
    }

    #[inline(always)]
    fn word_mut(&mut self, opcode: u8) -> &mut U256 {
        &mut self.environment.words[Environment::index(opcode).expect("an opcode that reads the environment")]
    }

    #[inline]
    pub(crate) fn set_block(&mut self, block: &Block) {
        self.block = *block;
        self.state.fresh_readers = 0;
        *self.word_mut(NUMBER) = U256::from(block.number);
        *self.word_mut(TIMESTAMP) = U256::from(block.timestamp);
        *self.word_mut(GASLIMIT) = U256::from(block.gas_limit);
        *self.word_mut(DIFFICULTY) = block.prevrandao;
        *self.word_mut(COINBASE) = to_word(block.coinbase);
        *self.word_mut(BASEFEE) = U256::from(block.basefee);
        *self.word_mut(BLOBBASEFEE) = U256::from(block.blob_basefee);
    }

    /// Ends a frame that is overdrawn, or whose transaction is no longer wanted.
    #[inline(always)]
    pub(crate) fn poll(&self, call: &Call) -> Flow {
        match (self.abort.load(Ordering::Relaxed), call.gas < 0) {
            (true, _) => Err(Status::Aborted),
            (false, true) => Err(Status::OutOfGas),
            (false, false) => Ok(()),
        }
    }

    #[inline(always)]
    pub(crate) fn tracer<'a>(&self) -> Option<&'a mut dyn Tracer> {
        // SAFETY: `run_traced` holds the tracer's only borrow while it is set, and callers use the
        // reference for a single call.
        self.tracer.map(|mut tracer| unsafe { tracer.as_mut() })
    }

    pub(crate) fn run_traced(&mut self, tx: &Tx<'_>, tracer: Option<&mut dyn Tracer>) -> Conclusion {
        /// Unsets the tracer even if it panics.
        struct Traced<'a>(&'a mut Host);
        impl Drop for Traced<'_> {
            fn drop(&mut self) {
                self.0.tracer = None;
            }
        }
        type Erased = Option<NonNull<dyn Tracer>>;
        // SAFETY: this only erases the lifetime, and `Traced` unsets the pointer before the borrow ends.
        self.tracer = unsafe { std::mem::transmute::<Option<&mut dyn Tracer>, Erased>(tracer) };
        Traced(self).0.run(tx)
    }

    pub(crate) fn run(&mut self, tx: &Tx<'_>) -> Conclusion {
        self.begin(tx);
        let (caller, gas) = (read_by_limb(&self.top_level_caller), tx.gas.min(i64::MAX as u64));
        self.calldata.clear();
        append(&mut self.calldata, if tx.to.is_some() { tx.data } else { &[] });
        append(&mut self.calldata, &[0; 32]);
        let address = match tx.to {
            Some(to) => to_word(to),
            None => read_by_limb(&self.next_address(caller)),
        };
        let account = self.state.account(address);
        let code = match tx.to {
            Some(_) => {
                self.state[account].warm_in = self.state[account].warm_in.max(self.transaction);
                self.code_to_run(account).0
            }
            None => self.codes.load_init(&self.engine, tx.data),
        };
        let calldata = &self.calldata[..self.calldata.len() - 32];
        let message = Message {
            account,
            address,
            caller,
            value: read_by_limb(&tx.value),
            code,
            calldata,
            gas,
            is_static: false,
        };
        let mut call = Call::outermost(&mut self.arena, message);
        let status = match tx.to {
            Some(_) => self.run_call(&mut call, CallKind::Call, account),
            None => self.run_creation(&mut call),
        };
        self.end();
        let created = (tx.to.is_none() && status.is_success()).then_some(account);
        Conclusion { status, gas_used: gas - call.gas as u64, created }
    }

    #[inline(always)]
    fn begin(&mut self, tx: &Tx<'_>) {
        self.transaction += 1;
        self.refund = 0;
        self.scoped.clear();
        self.blob_hashes.clear();
        self.top_level_caller = to_word(tx.caller);
        *self.word_mut(ORIGIN) = to_word(tx.origin);
        *self.word_mut(GASPRICE) = U256::ZERO;
        self.environment.abort = Arc::as_ptr(&self.abort);
        self.feedback.begin(&mut self.environment, self.channel);
        if let Some(envelope) = tx.envelope {
            self.open(envelope);
        }
    }

    #[cold]
    fn open(&mut self, envelope: &Envelope) {
        *self.word_mut(GASPRICE) = U256::from(envelope.gas_price);
        self.blob_hashes.clone_from(&envelope.blob_hashes);
        for (address, keys) in &envelope.access_list {
            let (account, _) = self.access_account(&to_word(*address));
            for &key in keys {
                let slot = self.state.slot(account, key);
                self.warm_slot(slot);
            }
        }
    }

    #[inline(always)]
    fn end(&mut self) {
        if !self.transient.is_empty() {
            self.transient.clear();
            self.transient_writes.clear();
            // Clearing takes time in proportion to the capacity.
            self.transient.shrink_to(64);
        }
        if !self.destroyed.is_empty() {
            self.erase_destroyed();
        }
    }

    #[inline(always)]
    fn mark(&self) -> Mark {
        Mark {
            journal: self.state.journal.len(),
            scoped: self.scoped.len(),
            refund: self.refund,
            feedback: self.feedback.mark(&self.environment),
        }
    }

    /// Makes `readers` depend on the slots that the last transaction touched, if those are all known.
    #[inline]
    pub(crate) fn note_reads(&mut self, readers: u64) {
        if readers != 0 && self.failed_in != self.transaction {
            for fact in &self.scoped {
                if let Scoped::WarmSlot(slot) = *fact {
                    self.state.add_readers(slot, readers);
                }
            }
            self.state.fresh_readers |= readers;
        }
    }

    /// Takes back what a failed frame did.
    fn undo(&mut self, mark: Mark, status: Status) {
        self.state.undo(mark.journal);
        self.refund = mark.refund;
        self.failed_in = self.transaction;
        for fact in self.scoped.drain(mark.scoped..).rev() {
            match fact {
                Scoped::WarmSlot(slot) => self.state[slot].warm_in = 0,
                Scoped::WarmAccount(account) => self.state[account].warm_in = 0,
                Scoped::Created(account) => self.state[account].created_in = 0,
                Scoped::Destroyed => drop(self.destroyed.pop()),
                Scoped::TransientWrite => {
                    let (key, old) = self.transient_writes.pop().expect("one entry for each write");
                    self.transient.insert(key, old);
                }
            }
        }
        if status == Status::OutOfGas {
            self.feedback.discard(&mut self.environment, mark.feedback);
        } else {
            self.feedback.revert(mark.feedback);
        }
    }
}

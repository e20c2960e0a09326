//! What a transaction reports to the search: hits, logs and events.

use std::ops::Range;

use alloy_primitives::{Address, U256};
use gannet_jit::{Edge, Environment, Hit, Test};

use crate::bytes::append;
use crate::state::to_address;
use crate::{CallKind, MAX_EDGES};

/// A transaction records its first `MAX_HITS` hits.
pub const MAX_HITS: usize = 4096;

/// One of four independent sets of muted edges. Every edge starts unmuted in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel(pub u8);

impl Channel {
    /// By convention never muted, so it records the whole path.
    pub const ALL: Self = Self(3);
}

/// A log of the last transaction, also from a call that reverted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogView<'a> {
    /// Who logged.
    pub address: Address,
    /// Up to four topics.
    pub topics: &'a [U256],
    /// The data.
    pub data: &'a [u8],
    /// Whether it was undone.
    pub reverted: bool,
}

/// A storage write of the last transaction that stands and changed the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Write<'a> {
    /// Whose storage.
    pub address: Address,
    /// The slot.
    pub key: &'a U256,
    /// Its value before the write.
    pub old: &'a U256,
    /// Its value now.
    pub new: &'a U256,
}

/// Something below the top level of the last transaction that an oracle may care about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The account that executed the instruction.
    pub from: Address,
    /// The account that it named.
    pub to: Address,
    /// Wei moved, or a panic's code.
    pub value: U256,
    /// Whether it was undone.
    pub reverted: bool,
}

/// The kinds of [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// A call that names a watched account or moves ether, or a creation.
    Call {
        /// The instruction.
        kind: CallKind,
        /// The start of the calldata.
        selector: Option<[u8; 4]>,
        /// Whether writes are forbidden.
        is_static: bool,
        /// Gas passed on.
        gas: u64,
    },
    /// `from` self-destructed in favour of `to`.
    SelfDestruct,
    /// The call from `from` to `to` ended in `0xfe`.
    Invalid,
    /// The call from `from` to `to` reverted with `Panic(value)`.
    Panic,
}

#[derive(Debug)]
struct LogRecord {
    address: U256,
    topics: Range<usize>,
    data: Range<usize>,
    reverted: bool,
}

/// How much had been reported when a frame began.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FeedbackMark {
    next_hit: *mut Hit,
    logs: usize,
    events: usize,
}

/// Owns the buffers that an [`Environment`] points into.
#[derive(Debug)]
pub(crate) struct Feedback {
    /// All channels, one after another. Its pages are committed only when written.
    muted: Vec<u8>,
    hits: Vec<Hit>,
    logs: Vec<LogRecord>,
    topics: Vec<U256>,
    log_data: Vec<u8>,
    pub events: Vec<Event>,
}

impl Feedback {
    pub(crate) fn new() -> Self {
        Self {
            muted: vec![0; 4 * MAX_EDGES],
            hits: vec![Hit::default(); MAX_HITS + 1],
            logs: Vec::new(),
            topics: Vec::new(),
            log_data: Vec::new(),
            events: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn begin(&mut self, environment: &mut Environment, channel: Channel) {
        environment.muted = self.channel(channel).as_ptr();
        environment.next_hit = self.hits.as_mut_ptr();
        environment.spare_hit = environment.next_hit.wrapping_add(MAX_HITS);
        self.logs.clear();
        self.topics.clear();
        self.log_data.clear();
        self.events.clear();
    }

    #[inline]
    pub(crate) fn channel(&mut self, channel: Channel) -> &mut [u8] {
        &mut self.muted[usize::from(channel.0) * MAX_EDGES..][..MAX_EDGES]
    }

    #[inline]
    pub(crate) fn hits(&self, environment: &Environment) -> &[Hit] {
        let bytes = environment.next_hit.addr().saturating_sub(self.hits.as_ptr().addr());
        &self.hits[..bytes / size_of::<Hit>()]
    }

    #[inline]
    pub(crate) fn logs(&self) -> impl Iterator<Item = LogView<'_>> {
        self.logs.iter().map(|log| LogView {
            address: to_address(log.address),
            topics: &self.topics[log.topics.clone()],
            data: &self.log_data[log.data.clone()],
            reverted: log.reverted,
        })
    }

    #[inline(always)]
    pub(crate) fn log(&mut self, address: U256, topics: impl Iterator<Item = U256>, data: &[u8]) {
        let (first_topic, first_byte) = (self.topics.len(), self.log_data.len());
        topics.for_each(|topic| self.topics.push(topic));
        append(&mut self.log_data, data);
        let (topics, data) = (first_topic..self.topics.len(), first_byte..self.log_data.len());
        self.logs.push(LogRecord { address, topics, data, reverted: false });
    }

    #[cold]
    pub(crate) fn event(&mut self, kind: EventKind, from: U256, to: U256, value: U256) {
        self.events.push(Event { kind, from: to_address(from), to: to_address(to), value, reverted: false });
    }

    #[inline]
    pub(crate) fn mark(&self, environment: &Environment) -> FeedbackMark {
        FeedbackMark { next_hit: environment.next_hit, logs: self.logs.len(), events: self.events.len() }
    }

    pub(crate) fn revert(&mut self, mark: FeedbackMark) {
        self.logs[mark.logs..].iter_mut().for_each(|log| log.reverted = true);
        self.events[mark.events..].iter_mut().for_each(|event| event.reverted = true);
    }

    /// The tiers notice a lack of gas at different points, so such a frame reports nothing.
    pub(crate) fn discard(&mut self, environment: &mut Environment, mark: FeedbackMark) {
        environment.next_hit = mark.next_hit;
        self.logs.truncate(mark.logs);
        self.events.truncate(mark.events);
    }
}

/// The interpreter's probe. Native code does the same inline.
#[inline(always)]
pub(crate) fn probe(environment: &mut Environment, test: Test, first_edge: Edge, left: U256, right: U256) {
    let edge = first_edge + Edge::from(test.holds(&left, &right));
    // SAFETY: `Feedback::begin` pointed `muted` at `MAX_EDGES` bytes and the engine hands out no edge beyond
    // them. `next_hit` never passes `spare_hit`, the last record of its buffer.
    unsafe {
        if *environment.muted.add(edge as usize) == 0 {
            *environment.next_hit = Hit { left, right, edge };
            environment.next_hit = environment.next_hit.add(1).min(environment.spare_hit);
        }
    }
}

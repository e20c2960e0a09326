//! What the search makes and the judge runs: trees of calls.

use alloy_primitives::{Address, Bytes, Selector, U256};
use gannet_evm::Block;
use serde::{Deserialize, Serialize};

/// Replies nest at most this deep.
pub const MAX_NESTING: usize = 32;

/// Steps, and the deployment that they start from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sequence {
    /// How the contract under test was created.
    pub deployment: Deployment,
    /// The transactions, in order.
    pub steps: Vec<Step>,
}

/// What the constructor was given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deployment {
    /// Its arguments, ABI-encoded.
    pub arguments: Bytes,
    /// Its `msg.value`.
    pub value: U256,
}

/// How the block changes before a step. The change stands even if the call reverts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Advance {
    /// Added to the timestamp.
    pub seconds: u64,
    /// Added to the block number.
    pub blocks: u64,
    /// The new `PREVRANDAO`.
    pub prevrandao: Option<U256>,
    /// The block's new gas limit.
    pub gas_limit: Option<u64>,
}

/// Derives `Clone` with a `clone_from` that reuses every field's allocation.
macro_rules! reusable {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl Clone for $name {
            fn clone(&self) -> Self {
                Self { $($field: Clone::clone(&self.$field),)* }
            }

            #[inline]
            fn clone_from(&mut self, source: &Self) {
                $(self.$field.clone_from(&source.$field);)*
            }
        }
    };
}

reusable! {
    /// One transaction, with all that the attackers do during it.
    pub struct Step {
        /// The change of block before it.
        pub advance: Advance,
        /// The transaction.
        pub call: Call,
        /// How attackers answer the callbacks that no reply does.
        pub answers: Vec<Answer>,
    }
}

reusable! {
    /// A call by an actor. Within a reply, only attacker contracts can send one.
    pub struct Call {
        /// `msg.sender`.
        pub sender: Address,
        /// The callee.
        pub target: Address,
        /// Wei sent along.
        pub value: U256,
        /// Calldata.
        pub data: Vec<u8>,
        /// What attacker contracts do when this call calls them, one reply for each callback that may
        /// write and has [`CALLBACK_GAS`](crate::CALLBACK_GAS).
        pub replies: Vec<Reply>,
    }
}

reusable! {
    /// What an attacker contract does in one callback. One that reverts also answers the next callback.
    pub struct Reply {
        /// Whether it returns or reverts.
        pub success: bool,
        /// The return or revert data.
        pub data: Vec<u8>,
        /// The calls that it makes first. Their failure is ignored.
        pub calls: Vec<Call>,
    }
}

reusable! {
    /// A response that needs no state, so it serves static calls too. Answers to one selector are given
    /// in turn and the last is repeated. Without one, attackers accept ether and return the word 1.
    pub struct Answer {
        /// The function called. Zero means plain ether, which a failure refuses even under a stipend.
        pub selector: Selector,
        /// Whether it returns or reverts.
        pub success: bool,
        /// The return or revert data.
        pub data: Vec<u8>,
    }
}

impl Sequence {
    /// The number of calls, re-entrant ones included.
    pub fn calls(&self) -> usize {
        let mut count = 0;
        self.steps.iter().for_each(|step| step.call.visit(&mut |_| count += 1));
        count
    }
}

impl Advance {
    /// Whether the block stays as it is.
    #[inline]
    pub fn is_none(&self) -> bool {
        self.seconds | self.blocks == 0 && self.prevrandao.is_none() && self.gas_limit.is_none()
    }

    #[inline]
    pub(crate) fn apply(&self, block: &mut Block) {
        block.timestamp = block.timestamp.saturating_add(self.seconds);
        block.number = block.number.saturating_add(self.blocks);
        block.prevrandao = self.prevrandao.unwrap_or(block.prevrandao);
        block.gas_limit = self.gas_limit.unwrap_or(block.gas_limit);
    }

    /// The change that this and then `next` make together.
    pub fn then(self, next: Self) -> Self {
        Self {
            seconds: self.seconds.saturating_add(next.seconds),
            blocks: self.blocks.saturating_add(next.blocks),
            prevrandao: next.prevrandao.or(self.prevrandao),
            gas_limit: next.gas_limit.or(self.gas_limit),
        }
    }
}

impl Step {
    /// Whether the attackers' script has to be loaded for it.
    #[inline]
    pub fn is_scripted(&self) -> bool {
        !(self.call.replies.is_empty() && self.answers.is_empty())
    }
}

impl From<Call> for Step {
    fn from(call: Call) -> Self {
        Self { call, ..Self::default() }
    }
}

impl Call {
    /// The first four bytes of its calldata, or zero.
    #[inline]
    pub fn selector(&self) -> Selector {
        self.data.first_chunk().map_or(Selector::ZERO, Selector::from)
    }

    /// Whether a reply to it makes a call.
    pub fn is_reentered(&self) -> bool {
        self.replies.iter().any(|reply| !reply.calls.is_empty())
    }

    /// Visits this call and those nested in it, in the order in which they would start.
    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Self)) {
        visitor(self);
        self.replies.iter().flat_map(|reply| &reply.calls).for_each(|call| call.visit(visitor));
    }

    /// Like [`visit`](Self::visit), to change them.
    pub fn visit_mut(&mut self, visitor: &mut impl FnMut(&mut Self)) {
        visitor(self);
        self.replies.iter_mut().flat_map(|reply| &mut reply.calls).for_each(|call| call.visit_mut(visitor));
    }
}

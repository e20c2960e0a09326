//! What the judge concludes.

use std::fmt;

use alloy_primitives::{Address, B256, Bytes, U256};
use serde::{Deserialize, Serialize};

use crate::Sequence;

/// A minimised sequence whose last step does harm, confirmed on stock revm.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// What went wrong.
    pub verdict: Verdict,
    /// How to make it happen.
    pub sequence: Sequence,
}

/// What went wrong in a sequence's last step. Its texts may quote the contract, so they are untrusted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    /// Its kind.
    pub kind: Kind,
    /// Hash of the kind and of the place that decided it. Equal findings have equal identities.
    pub identity: u64,
    /// The property, message or function concerned. Unlike the identity, it survives edits elsewhere.
    pub subject: String,
    /// One line for a person.
    pub title: String,
    /// The place in the source that decided it.
    pub location: Option<Place>,
    /// Why it may be the design. With one, this is a note and not a finding.
    pub excuse: Option<Excuse>,
    /// What a test can assert.
    pub harm: Harm,
}

/// A kind of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "each is described at the `Oracle` of the same name")]
pub enum Kind {
    Assertion,
    Property,
    Panic,
    Overflow,
    EtherTheft,
    EtherLeak,
    Selfdestruct,
    Delegatecall,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A line of source. It displays as `Bank.sol:21`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The compiler's name for the file.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The line's text, trimmed.
    pub text: String,
}

impl From<&gannet_project::Location<'_>> for Place {
    fn from(location: &gannet_project::Location<'_>) -> Self {
        Self { file: location.file.name.clone(), line: location.line(), text: location.line_text().into() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

/// Why something that an oracle saw may be the design. The title says so too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Excuse {
    /// The gain vanishes under other block randomness.
    Lottery,
    /// The gain grows with waiting.
    Interest,
    /// Anyone is handed a small amount.
    Faucet,
    /// The gain is a depositor's share of what others gave.
    Donation,
    /// An honest party chose to deal with an attacker: a purchase, a bet, an approval.
    Dealing,
    /// An honest party opened the way.
    Permission,
    /// The user listed the paying function as a giveaway.
    Giveaway,
    /// It happens only after a direct call to a contract that the one under test created.
    DirectCall,
}

/// The harm, as a test can observe it. A sequence that passes the test shows none of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "type")]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Harm {
    /// The attackers' balances together end `gain` wei above their start. `changes` lists every account
    /// whose balance changed over the sequence.
    Theft { gain: U256, changes: Vec<BalanceChange> },
    /// The last step sends `amount` wei to the stranger `to`.
    Leak { to: Address, amount: U256 },
    /// In the last step `contract` self-destructs and `beneficiary` gets its `amount` wei, maybe none.
    Selfdestruct { contract: Address, beneficiary: Address, amount: U256 },
    /// In the last step `from` runs the code of `to`. The script's `hijacked()` then returns `from`.
    Delegatecall { from: Address, to: Address },
    /// After the last step, this call reverts or returns false. `function` is its signature.
    Property { contract: Address, caller: Address, function: String, calldata: Bytes, returns_bool: bool },
    /// In the last step `contract` reverts with `Panic(code)`, or without a code reaches `0xfe`. The
    /// failure spreads to the step itself, unless it is `nested` in a re-entrant call.
    Failure { contract: Address, code: Option<U256>, nested: bool },
    /// In the last step `emitter` logs this event, in a call that may have `reverted`.
    Event { emitter: Address, topic: B256, data: Bytes, reverted: bool },
    /// After the last step, `slot` of `contract` holds `value`, which it would not without the wrap.
    WrongStore {
        contract: Address,
        slot: U256,
        value: U256,
        /// The bits that the write flips, without the zero bytes below them. They stay the same when a
        /// packed variable moves within its slot.
        #[serde(default)]
        flipped: U256,
        /// How many rightful writes of the step store the same value or flip the same bits.
        #[serde(default)]
        lookalikes: usize,
    },
    /// The last step sends `to` a wrapped `amount` of wei.
    WrongPayment { to: Address, amount: U256 },
    /// The last step passes `to` a wrapped number in `calldata`.
    WrongCall { to: Address, calldata: Bytes },
}

/// An account's wei before and after a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BalanceChange {
    /// The account.
    pub account: Address,
    /// Its wei after set-up.
    pub before: U256,
    /// Its wei after the last step.
    pub after: U256,
}

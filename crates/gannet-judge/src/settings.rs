//! What the user chose.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::U256;
use serde::{Deserialize, Serialize};

use crate::{Deployment, Error};

/// What the user chose about the world and its oracles. The default needs nothing from them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The contract under test. Without it, the obvious one.
    pub contract: Option<String>,
    /// The fork, in solc's spelling (`cancun`). Without it, the newest.
    pub evm_version: Option<String>,
    /// Constructor arguments: one text each (`5`, `1 ether`, `[1,2]`, `user`), or one hex string that
    /// encodes them all. Without them they are generated.
    pub constructor_arguments: Option<Vec<String>>,
    /// The constructor's `msg.value`. Without it, a payable constructor gets some.
    pub constructor_value: Option<U256>,
    /// A recorded deployment, which replaces both.
    pub deployment: Option<Deployment>,
    /// Wei forced into the contract after its constructor.
    pub starting_balance: Option<U256>,
    /// Whether the search answers calls to addresses that the contract names but that have no code.
    pub stand_ins: bool,
    /// Whether the contracts that it creates are called directly too. Without it, unless it is a harness.
    pub all_contracts: Option<bool>,
    /// Oracles switched on.
    pub enable: Vec<Oracle>,
    /// Oracles switched off. This wins over `enable`.
    pub disable: Vec<Oracle>,
    /// More properties: names, signatures or `selector: signature`. Each entry may be a whole list file.
    pub properties: Vec<String>,
    /// More events that mean failure: names, signatures or `topic: signature`, or whole list files.
    pub events: Vec<String>,
    /// Whether listed events count from any contract, not only the one under test.
    pub events_from_anyone: bool,
    /// Names or signatures of functions that are meant to give ether away.
    pub giveaways: Vec<String>,
}

/// Something that can be switched on or off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Oracle {
    /// Failed asserts, and `AssertionFailed`, `Panic` and listed events.
    Assertion,
    /// Properties.
    Property,
    /// Every other panic, and old solc's implicit checks.
    Panic,
    /// Wraps in code from before solc 0.8.
    Overflow,
    /// Wraps in `unchecked` blocks.
    UncheckedOverflow,
    /// The attackers together end richer.
    EtherTheft,
    /// Attackers send other people's ether to a stranger.
    EtherLeak,
    /// A self-destruct in favour of an attacker.
    Selfdestruct,
    /// A self-destruct that an attacker causes, in favour of anyone.
    AnySelfdestruct,
    /// A contract runs an attacker's code as its own.
    Delegatecall,
}

impl Oracle {
    /// Every oracle.
    pub const ALL: [Self; 10] = [
        Self::Assertion,
        Self::Property,
        Self::Panic,
        Self::Overflow,
        Self::UncheckedOverflow,
        Self::EtherTheft,
        Self::EtherLeak,
        Self::Selfdestruct,
        Self::AnySelfdestruct,
        Self::Delegatecall,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Assertion => "assertion",
            Self::Property => "property",
            Self::Panic => "panic",
            Self::Overflow => "overflow",
            Self::UncheckedOverflow => "unchecked-overflow",
            Self::EtherTheft => "ether-theft",
            Self::EtherLeak => "ether-leak",
            Self::Selfdestruct => "selfdestruct",
            Self::AnySelfdestruct => "any-selfdestruct",
            Self::Delegatecall => "delegatecall",
        }
    }
}

impl fmt::Display for Oracle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Oracle {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|oracle| oracle.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            Error::Input(format!("there is no oracle \"{name}\"; choose from {names}"))
        })
    }
}

//! Sequences, the world they run in, and the oracles that judge them.
//!
//! A [`World`] is the deployed contract with its actors and oracles. Its set-up is a list of plain actions
//! and its attackers are real bytecode, so the search, stock revm and a Foundry test all run the same thing.
//!
//! Judging has three stages, each rarer and slower than the one before:
//!
//! 1. A worker's [`Watcher`] runs every [`Step`] natively and reads a few cheap signs.
//! 2. A step that shows one is reduced to a hash of its path. A new hash is traced once, and the oracles
//!    name what happened and where. That is a finding's identity.
//! 3. A new identity is investigated: the sequence is shrunk, experiments tell a theft from a gain that may
//!    be the design, and stock revm confirms the result.
//!
//! Every budget is a count of transactions, so a seeded run repeats.

#![forbid(unsafe_code)]

mod actors;
mod catalog;
mod constructor;
mod docket;
mod edit;
mod excuse;
mod finding;
mod function;
mod inquiry;
mod judge;
mod lab;
mod mock;
mod oracle;
mod patience;
mod recording;
mod runner;
mod screen;
mod script;
mod sequence;
mod settings;
mod setup;
mod shrink;
mod trace;
mod watcher;
mod world;

pub use actors::{ACTOR_FUNDS, ACTORS, ATTACKER_ORIGIN, Actor, DEPLOYER, Role, origin_of, role_of};
pub use finding::{BalanceChange, Excuse, Finding, Harm, Kind, Place, Verdict};
pub use function::{Entry, Function, Target};
pub use judge::Replay;
pub use runner::{Callback, Mark, Position, State};
pub use script::{ATTACKER_SOURCE, CALLBACK_GAS, SCRIPT, attacker_code, script_code};
pub use sequence::{Advance, Answer, Call, Deployment, MAX_NESTING, Reply, Sequence, Step};
pub use settings::{Oracle, Settings};
pub use setup::{Installed, Setup};
pub use trace::{Decoded, Item, Trace};
pub use watcher::{Outcome, Phase, Watcher};
pub use world::{CALL_GAS, FORKS, World};

const ETHER: u128 = 10u128.pow(18);

/// The result of setting up or judging.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a world could not be set up, or a sequence judged. Messages may quote the contract.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The target or the settings are at fault.
    #[error("{0}")]
    Input(String),
    /// Gannet is at fault: its engine and stock revm disagree.
    #[error("{0}")]
    Internal(String),
}

impl From<gannet_project::Error> for Error {
    fn from(error: gannet_project::Error) -> Self {
        Self::Input(error.to_string())
    }
}

//! Sequences, the world they run in, and the oracles that judge them.

#![forbid(unsafe_code)]
#![allow(unused)]

mod actors;
mod finding;
mod judge;
mod script;
mod sequence;
mod settings;
mod trace;
mod watcher;
mod world;

pub use actors::{ACTOR_FUNDS, ACTORS, ATTACKER_ORIGIN, Actor, DEPLOYER, Role, origin_of, role_of};
pub use finding::{BalanceChange, Excuse, Finding, Harm, Kind, Place, Verdict};
pub use judge::Replay;
pub use script::{ATTACKER_SOURCE, CALLBACK_GAS, SCRIPT, attacker_code, script_code};
pub use sequence::{Advance, Answer, Call, Deployment, MAX_NESTING, Reply, Sequence, Step};
pub use settings::{Oracle, Settings};
pub use trace::{Decoded, Item, Trace};
pub use watcher::{Callback, Mark, Outcome, Phase, Position, State, Watcher};
pub use world::{CALL_GAS, Entry, Function, Installed, Setup, Target, World};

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

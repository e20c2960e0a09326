//! The deployed contracts, the actors and the oracles: all that a campaign's workers share.

use std::sync::Arc;

use alloy_dyn_abi::DynSolType;
use alloy_primitives::{Address, Bytes, Selector, U256};
use gannet_evm::{Block, Edge, Engine, Evm, Machine, Receipt, Snapshot, Tiering, Tracer, Tx};
use gannet_project::{Contract, Project};

use crate::{Call, Deployment, Oracle, Result, Settings, State, Step};

/// The gas of every call.
pub const CALL_GAS: u64 = 1 << 24;

/// All that a campaign's workers share. `Send + Sync`.
pub struct World {
    /// Where the contracts came from.
    pub project: Arc<Project>,
    /// What the user chose.
    pub settings: Settings,
    /// The code of all workers.
    pub engine: Arc<Engine>,
    /// The block of the set-up.
    pub first_block: Block,
    /// What leads from an empty state to `root`.
    pub setup: Vec<Setup>,
    /// What the constructor was given.
    pub deployment: Deployment,
    /// The state that every sequence starts from.
    pub root: State,
    /// The contracts to call in `root`. The first is the one under test.
    pub targets: Vec<Target>,
    /// The properties of the contract under test. They are not among its functions.
    pub properties: Vec<Function>,
    /// Addresses that the contract names, where attacker code answers. They send no calls.
    pub stand_ins: Vec<Address>,
    /// Every oracle, with the reason if it is off.
    pub oracles: Vec<(Oracle, Option<&'static str>)>,
    /// What the user should know about the set-up.
    pub warnings: Vec<String>,
}

/// One action of the set-up.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Setup {
    /// Sets an account's balance.
    Fund { address: Address, wei: U256 },
    /// Sets an account's code.
    Install { address: Address, code: Bytes, what: Installed },
    /// The deployer, at `nonce`, creates `contract` at `address` from the linked `code`.
    Create { contract: Arc<Contract>, nonce: u64, address: Address, code: Bytes, deployment: Deployment },
    /// The deployer calls `target`: the script's `enlist`, the mock's `mint`, or a harness's `setUp`.
    Call { target: Address, data: Bytes },
}

/// Whose code is installed.
#[derive(Clone, Debug)]
pub enum Installed {
    /// `Script` of [`ATTACKER_SOURCE`](crate::ATTACKER_SOURCE).
    Script,
    /// `Attacker` of the same source.
    Attacker,
    /// A token for a generated constructor argument.
    Mock,
    /// A contract that has no deploy code.
    Runtime(Arc<Contract>),
}

/// A contract to call.
#[derive(Clone, Debug)]
pub struct Target {
    /// Where it is.
    pub address: Address,
    /// What it is.
    pub contract: Arc<Contract>,
    /// What can be called. Never empty.
    pub functions: Arc<[Function]>,
}

/// An entry point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// `withdraw(uint256)`, `receive()` or `fallback()`.
    pub signature: String,
    /// How calldata reaches it.
    pub entry: Entry,
    /// The types of its arguments.
    pub inputs: Vec<DynSolType>,
    /// The types of its results.
    pub outputs: Vec<DynSolType>,
    /// Whether it accepts ether.
    pub payable: bool,
    /// Whether it is `view` or `pure`.
    pub view: bool,
}

/// How calldata reaches a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// It starts with this selector.
    Selector(Selector),
    /// It is empty.
    Receive,
    /// It matches no other function.
    Fallback,
}

impl World {
    /// Deploys the contract that `settings` choose.
    pub fn new(project: Arc<Project>, settings: Settings, tiering: Tiering) -> Result<Self> {
        todo!()
    }

    /// Whether `oracle` is on.
    pub fn is_on(&self, oracle: Oracle) -> bool {
        todo!()
    }

    /// Whether `address` is an attacker or a stand-in.
    pub fn is_attacker(&self, address: Address) -> bool {
        todo!()
    }

    /// Whether an honest sender of `call` would name an attacker, so that no gain after it counts.
    pub fn names_attacker(&self, call: &Call) -> bool {
        todo!()
    }

    /// The name of an actor, the script or a contract of `root`. It is unique and a Solidity identifier.
    pub fn name_of(&self, address: Address) -> Option<&str> {
        todo!()
    }

    /// The inverse of [`name_of`](Self::name_of).
    pub fn address_of(&self, name: &str) -> Option<Address> {
        todo!()
    }

    /// The contract that this runtime code is an instance of.
    pub fn identify(&self, code: &[u8]) -> Option<Arc<Contract>> {
        todo!()
    }

    /// The contract created at `address` while fuzzing, if it is one to call. Keep the answer by code.
    pub fn target_at(&self, machine: &impl Machine, address: Address) -> Option<Target> {
        todo!()
    }

    /// The function that `call` calls, as far as that is known without running anything.
    pub fn function_of(&self, call: &Call) -> Option<&Function> {
        todo!()
    }

    /// Whether `edge` lies in the attackers' own code or the mock, which the search should mute.
    pub fn is_scaffolding(&self, edge: Edge) -> bool {
        todo!()
    }

    /// The transaction that makes `call`.
    pub fn transaction<'a>(&self, call: &'a Call) -> Tx<'a> {
        todo!()
    }

    /// The transaction that checks the `index`th property.
    pub fn property_transaction(&self, index: usize) -> Tx<'_> {
        todo!()
    }

    /// Runs `step` on any machine, moving `block` on. The tracer sees only the step's own transaction.
    pub fn play(
        &self,
        machine: &mut impl Machine,
        block: &mut Block,
        step: &Step,
        tracer: Option<&mut dyn Tracer>,
    ) -> Receipt {
        todo!()
    }
}

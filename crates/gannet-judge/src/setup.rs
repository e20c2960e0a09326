//! The actions that lead from an empty state to the root, the same on any machine.

use std::sync::Arc;

use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::SolCall;
use gannet_evm::{Evm, Machine, Receipt, Status, Tx, instructions};
use gannet_project::{Contract, Project};
use revm::bytecode::opcode::{PUSH1, PUSH32};

use crate::script::enlistCall;
use crate::{ACTOR_FUNDS, ACTORS, DEPLOYER, Deployment, Error, Result, Role, SCRIPT, Settings};
use crate::{attacker_code, constructor, mock, role_of, script_code, trace};

/// Large harnesses need far more gas to deploy than a block has.
const SETUP_GAS: u64 = 1 << 29;

/// A constructor that runs out of gas this often is not tried again, since each try takes a second.
const MAX_EXHAUSTIONS: usize = 2;

/// A contract that names more unknown addresses than this gets stand-ins for the first ones only.
const MAX_STAND_INS: usize = 64;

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

impl Setup {
    /// Performs it. A creation or call that fails gives its receipt.
    pub(crate) fn perform(&self, machine: &mut impl Machine) -> Result<(), Box<Receipt>> {
        let (to, value, data) = match self {
            Self::Fund { address, wei } => {
                machine.set_balance(*address, *wei);
                return Ok(());
            }
            Self::Install { address, code, .. } => {
                machine.set_code(*address, code);
                return Ok(());
            }
            Self::Create { code, deployment, .. } => {
                (None, deployment.value, [&code[..], &deployment.arguments].concat())
            }
            Self::Call { target, data } => (Some(*target), U256::ZERO, data.to_vec()),
        };
        let (caller, origin, gas) = (DEPLOYER, DEPLOYER, SETUP_GAS);
        let receipt =
            machine.transact(&Tx { caller, origin, to, value, data: &data, gas, envelope: None }, None);
        if receipt.status.is_success() { Ok(()) } else { Err(receipt.into()) }
    }

    pub(crate) fn call(target: Address, call: &impl SolCall) -> Self {
        Self::Call { target, data: call.abi_encode().into() }
    }
}

/// Performs a set-up and writes it down.
pub(crate) struct Builder {
    pub evm: Evm,
    pub actions: Vec<Setup>,
    /// Libraries by their qualified names.
    libraries: Vec<(String, Address)>,
}

impl Builder {
    /// Starts with the actors and the attackers' script.
    pub(crate) fn new(evm: Evm) -> Result<Self> {
        let mut builder = Self { evm, actions: Vec::new(), libraries: Vec::new() };
        // Meeting the mock's code now puts all of Gannet's own edges before the first of the user's.
        let empty = builder.evm.checkpoint();
        builder.evm.set_code(SCRIPT, &mock::code());
        builder.evm.rollback(empty);
        builder.add(Setup::Install {
            address: SCRIPT,
            code: script_code().into(),
            what: Installed::Script,
        })?;
        for actor in ACTORS {
            builder.add(Setup::Fund { address: actor.address, wei: ACTOR_FUNDS })?;
            if actor.role == Role::AttackerContract {
                builder.enlist(actor.address)?;
            }
        }
        Ok(builder)
    }

    pub(crate) fn add(&mut self, action: Setup) -> Result<()> {
        self.attempt(action).map_err(|receipt| {
            Error::Input(format!("the set-up {}", trace::failure(receipt.status, &receipt.output, None)))
        })
    }

    pub(crate) fn attempt(&mut self, action: Setup) -> Result<(), Box<Receipt>> {
        action.perform(&mut self.evm)?;
        self.actions.push(action);
        Ok(())
    }

    pub(crate) fn enlist(&mut self, address: Address) -> Result<()> {
        self.add(Setup::Install { address, code: attacker_code().into(), what: Installed::Attacker })?;
        self.add(Setup::call(SCRIPT, &enlistCall { attacker: address }))
    }

    /// Deploys `contract` after its libraries.
    pub(crate) fn deploy(
        &mut self,
        project: &Project,
        contract: &Arc<Contract>,
        settings: &Settings,
    ) -> Result<(Address, Deployment)> {
        for library in project.libraries(contract)? {
            let (address, _) = self.deploy_linked(library, &Settings::default())?;
            self.libraries.push((library.qualified_name(), address));
        }
        self.deploy_linked(contract, settings)
    }

    fn deploy_linked(
        &mut self,
        contract: &Arc<Contract>,
        settings: &Settings,
    ) -> Result<(Address, Deployment)> {
        let nonce = self.evm.nonce(DEPLOYER);
        let address = DEPLOYER.create(nonce);
        let library =
            |name: &str| self.libraries.iter().find(|library| library.0 == name).map(|library| library.1);
        let Some(code) = &contract.deploy else {
            if settings.constructor_arguments.is_some() || settings.constructor_value.is_some() {
                return Err(Error::Input(format!(
                    "{} has only runtime code, so no constructor runs",
                    contract.name
                )));
            }
            let code =
                contract.runtime.as_ref().map(|code| code.link(library)).transpose()?.unwrap_or_default();
            // No creation uses up this nonce, so the address must be one that none can take.
            let address = DEPLOYER.create(u64::MAX - self.libraries.len() as u64);
            self.add(Setup::Install { address, code, what: Installed::Runtime(contract.clone()) })?;
            return Ok((address, Deployment::default()));
        };
        let code = code.link(library)?;
        let (start, performed) = (self.evm.checkpoint(), self.actions.len());
        let mut failures: Vec<Box<Receipt>> = Vec::new();
        for deployment in constructor::candidates(contract, settings)? {
            mock::install(self, &deployment.arguments, address)?;
            let (contract, code) = (contract.clone(), code.clone());
            match self.attempt(Setup::Create {
                contract,
                nonce,
                address,
                code,
                deployment: deployment.clone(),
            }) {
                Ok(()) => return Ok((address, deployment)),
                Err(receipt) => failures.push(receipt),
            }
            self.evm.rollback(start);
            self.actions.truncate(performed);
            if failures.iter().filter(|receipt| receipt.status == Status::OutOfGas).count() == MAX_EXHAUSTIONS
            {
                break;
            }
        }
        let advice = match failures.len() {
            1 => String::new(),
            tries if settings.constructor_arguments.is_some() => {
                format!(" (tried {tries} amounts of ether; give one with --constructor-value)")
            }
            tries => {
                format!(" (tried {tries} generated inputs; give them with --arg and --constructor-value)")
            }
        };
        let failure = trace::failure(failures[0].status, &failures[0].output, Some(contract));
        Err(Error::Input(format!("the constructor of {} {failure}{advice}", contract.name)))
    }

    /// The addresses without code that the user's contracts hold in their code or storage.
    pub(crate) fn unknown_addresses(&self, contracts: &[Address]) -> Vec<Address> {
        let mut words = Vec::new();
        for &contract in contracts {
            words.extend(constants(&self.evm.code(contract)));
            words.extend(self.evm.slots(contract).into_iter().map(|(_, value)| value));
        }
        // Masks and round numbers of an address's size are made of few different bytes.
        let is_varied =
            |address: &Address| address.iter().filter(|byte| !matches!(byte, 0 | 0xff)).count() >= 10;
        let mut addresses: Vec<_> = (words.into_iter())
            .filter(|word| (129..=160).contains(&word.bit_len()))
            .map(|word| Address::from_word(word.into()))
            .filter(|address| is_varied(address) && role_of(*address).is_none())
            .filter(|address| self.evm.code(*address).is_empty())
            .collect();
        addresses.sort();
        addresses.dedup();
        addresses.truncate(MAX_STAND_INS);
        addresses
    }
}

/// The numbers that `code` pushes.
pub(crate) fn constants(code: &[u8]) -> impl Iterator<Item = U256> {
    instructions(code).filter(|(_, opcode)| (PUSH1..=PUSH32).contains(opcode)).filter_map(|(pc, opcode)| {
        code.get(pc + 1..=pc + 1 + usize::from(opcode - PUSH1)).map(U256::from_be_slice)
    })
}

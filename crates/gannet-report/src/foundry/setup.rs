//! The body of `setUp`: Gannet's world, with the project's current code in it.

use std::path::Path;
use std::sync::Arc;

use alloy_primitives::{Address, U256};
use gannet_evm::SpecId;
use gannet_judge::{ACTOR_FUNDS, Deployment, Installed, SCRIPT, Setup};
use gannet_project::Contract;
use itertools::Itertools;

use super::syntax::{bytes, comment, string, wei};
use super::{Draft, Helper};
use crate::value::number;

impl Draft<'_> {
    pub(super) fn set_up(&mut self) -> Vec<String> {
        let block = self.world.first_block;
        let mut lines = vec![
            format!("vm.chainId({});", self.world.engine.rules().chain_id),
            format!("vm.roll({});", block.number),
            format!("vm.warp({});", block.timestamp),
            format!("vm.coinbase({});", self.syntax.address(block.coinbase)),
            self.set_randomness(block.prevrandao),
        ];
        for action in &self.world.setup {
            lines.extend(self.action(action));
        }
        lines
    }

    pub(super) fn set_randomness(&self, value: U256) -> String {
        let is_merged = self.world.engine.rules().spec >= SpecId::MERGE;
        format!("vm.{}({});", if is_merged { "prevrandao" } else { "difficulty" }, number(value))
    }

    fn action(&mut self, action: &Setup) -> Vec<String> {
        match action {
            Setup::Fund { address, wei: funds } => {
                let funds = if *funds == ACTOR_FUNDS { number(*funds) } else { wei(*funds) };
                vec![format!("vm.deal({}, {funds});", self.syntax.address(*address))]
            }
            Setup::Install { address, code, what } => {
                let code = match what {
                    Installed::Script => self.embed("SCRIPT_CODE", "The attackers' script.", code),
                    Installed::Attacker => self.embed("ATTACKER_CODE", "An attacker contract.", code),
                    Installed::Mock => self.embed("MOCK_CODE", "An ERC-20 token for the constructor.", code),
                    Installed::Runtime(contract) => self.code_of(contract, *address, code, "getDeployedCode"),
                };
                vec![format!("install({}, {code});", self.labelled(*address))]
            }
            Setup::Create { contract, nonce, address, code, deployment } => {
                let code = self.code_of(contract, *address, code, "getCode");
                let code = self.with_arguments(code, contract, deployment);
                self.need(Helper::Deploy);
                vec![
                    String::new(),
                    comment(&self.codec.describe_creation(contract, deployment)),
                    format!(
                        "deploy({}, {nonce}, {code}, {});",
                        self.labelled(*address),
                        wei(deployment.value)
                    ),
                ]
            }
            Setup::Call { target: SCRIPT, data } if data.len() == 36 => {
                let (script, attacker) = (self.syntax.address(SCRIPT), Address::from_slice(&data[16..]));
                vec![format!("AttackScript({script}).enlist({});", self.syntax.address(attacker))]
            }
            Setup::Call { target, data } => {
                self.need(Helper::Prepare);
                vec![format!("prepare({}, {});", self.syntax.address(*target), self.syntax.calldata(data))]
            }
        }
    }

    fn labelled(&self, address: Address) -> String {
        format!("{}, {}", self.syntax.address(address), string(&self.codec.names.of(address)))
    }

    /// An expression for a contract's code: the project's own where there is source to fix.
    fn code_of(&mut self, contract: &Contract, address: Address, code: &[u8], cheatcode: &str) -> String {
        if contract.source_path.is_none() {
            let name = format!("{}_BYTECODE", self.syntax.address(address));
            let kind = if cheatcode == "getCode" { "deploy" } else { "runtime" };
            let note =
                format!("{} has no source here. To test a fix, put its {kind} code below.", contract.name);
            return self.embed(&name, &note, code);
        }
        self.need(Helper::Compiled);
        let (folder, file) = self.split_path(contract);
        let artifact = string(&format!("{file}:{}", contract.name));
        format!("compiled(\"{cheatcode}(string)\", {}, {artifact})", string(folder))
    }

    /// The source's folder and file. The file keeps as many folders as tell it from its namesakes.
    fn split_path<'c>(&self, contract: &'c Contract) -> (&'c str, &'c str) {
        let path = &contract.source_name;
        let is_namesake = |other: &&Arc<Contract>| other.name == contract.name && other.source_name != *path;
        let namesakes = self.world.project.contracts.iter().filter(is_namesake).collect_vec();
        let is_unique = |file| namesakes.iter().all(|other| !Path::new(&other.source_name).ends_with(file));
        let mut splits = path.rmatch_indices('/').map(|(slash, _)| path.split_at(slash + 1));
        splits.find(|(_, file)| is_unique(*file)).unwrap_or(("", path))
    }

    fn with_arguments(&self, code: String, contract: &Contract, deployment: &Deployment) -> String {
        if deployment.arguments.is_empty() {
            return code;
        }
        let values = self.codec.constructor_arguments(contract, &deployment.arguments);
        match values.and_then(|values| self.syntax.arguments(&values)) {
            Some(literals) => format!("join({code}, abi.encode({}))", literals.join(", ")),
            None => format!("join({code}, {})", bytes(&deployment.arguments)),
        }
    }

    /// Declares a constant once, and returns its name.
    fn embed(&mut self, name: &str, note: &str, code: &[u8]) -> String {
        let kind = if self.syntax.is_old { "bytes" } else { "bytes constant" };
        let declaration = format!("{kind} {name} = {};", bytes(code));
        if !self.code.contains(&declaration) {
            self.code.extend([String::new(), comment(note), declaration]);
        }
        name.to_owned()
    }
}

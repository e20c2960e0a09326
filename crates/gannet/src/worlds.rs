//! From flags, or from what a saved sequence records, to a world.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use gannet_evm::Tiering;
use gannet_judge::{Settings, Step, World};
use gannet_project::Options;
use gannet_report::{Recipe, Saved};

use crate::cli::{Against, Fuzz, Load};
use crate::console;
use crate::failure::{Failure, Result};

/// Loads and deploys the target, and passes on what the user should know about that.
pub(crate) fn build(recipe: &Recipe, tiering: Tiering) -> Result<World> {
    let project = gannet_project::load(&recipe.target, &recipe.options)?;
    project.warnings.iter().for_each(console::warn);
    let world = World::new(Arc::new(project), recipe.settings.clone(), tiering)?;
    world.warnings.iter().for_each(console::warn);
    Ok(world)
}

/// The steps of a file that the user named.
pub(crate) fn steps(saved: &Saved, world: &World) -> Result<Vec<Step>> {
    let steps = saved.steps(world)?;
    for function in saved.unknown_functions(world) {
        console::warn(format_args!("{} calls {function}, which no contract here has", saved.path.display()));
    }
    Ok(steps)
}

impl Fuzz {
    pub(crate) fn recipe(&self) -> Result<Recipe> {
        let (deploy, oracles) = (&self.deploy, &self.oracles);
        let settings = Settings {
            contract: self.load.contract.clone(),
            evm_version: deploy.evm_version.clone(),
            constructor_arguments: deploy.arguments.clone(),
            constructor_value: deploy.constructor_value,
            deployment: None,
            starting_balance: deploy.starting_balance,
            stand_ins: deploy.stand_ins,
            all_contracts: deploy.all_contracts,
            enable: oracles.enable.clone(),
            disable: oracles.disable.clone(),
            properties: list(&oracles.property, &oracles.properties)?,
            events: list(&oracles.event, &oracles.events)?,
            events_from_anyone: oracles.events_from_anyone,
            giveaways: oracles.giveaway.clone(),
        };
        let options = Options { evm_version: deploy.evm_version.clone(), ..self.load.options() };
        Ok(Recipe { target: self.target.clone(), options, settings })
    }
}

impl Against {
    pub(crate) fn recipe(&self, saved: &Saved) -> Result<Recipe> {
        Ok(saved.recipe(self.target.as_deref(), self.load.contract.as_deref(), &self.load.options())?)
    }
}

impl Load {
    fn options(&self) -> Options {
        Options {
            solc: self.solc.clone(),
            solc_version: self.solc_version.clone(),
            abi: self.abi.clone(),
            runtime_code: self.runtime_code.clone(),
            trust_project: self.trust_project,
            ..Options::default()
        }
    }
}

/// The entries given by flag, and then the text of each list file.
fn list(entries: &[String], files: &[PathBuf]) -> Result<Vec<String>> {
    let texts = files.iter().map(|path| {
        fs::read_to_string(path)
            .map_err(|cause| Failure::Input(format!("cannot read {}: {cause}", path.display())))
    });
    entries.iter().cloned().map(Ok).chain(texts).collect()
}

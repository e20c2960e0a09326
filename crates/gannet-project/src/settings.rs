//! The project around a source file: its root, its remappings and its compiler settings.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use foundry_compilers::artifacts::remappings::Remapping;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use crate::solidity::lexer::tokens;
use crate::{Error, Result, files};

const FOUNDRY_CONFIG: &str = "foundry.toml";
const REMAPPINGS: &str = "remappings.txt";
const SCRIPT_CONFIGS: [&str; 6] = [
    "hardhat.config.js",
    "hardhat.config.ts",
    "hardhat.config.cjs",
    "hardhat.config.mjs",
    "truffle-config.js",
    "truffle.js",
];

/// What a project says about compiling it. The names are those of `foundry.toml`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    #[serde(skip)]
    pub(crate) root: PathBuf,
    pub(crate) src: Option<PathBuf>,
    pub(crate) out: Option<PathBuf>,
    libs: Option<Vec<PathBuf>>,
    pub(crate) remappings: Vec<Remapping>,
    /// A version or a path.
    pub(crate) solc: Option<String>,
    solc_version: Option<String>,
    /// Versions of which each file gets one that its pragma allows.
    #[serde(skip)]
    pub(crate) versions: Vec<semver::Version>,
    pub(crate) optimizer: Option<bool>,
    pub(crate) optimizer_runs: Option<u64>,
    pub(crate) optimizer_details: Option<Value>,
    #[serde(alias = "viaIR")]
    pub(crate) via_ir: Option<bool>,
    pub(crate) evm_version: Option<String>,
}

impl Settings {
    /// Those of the nearest project that holds `path`. Without one, its own folder is the root.
    pub(crate) fn around(path: &Path) -> Result<Self> {
        let folder = if path.is_dir() { path } else { files::parent(path) };
        Self::of(project_root(folder).unwrap_or(folder))
    }

    pub(crate) fn of(root: &Path) -> Result<Self> {
        let foundry = root.join(FOUNDRY_CONFIG);
        let mut settings = match SCRIPT_CONFIGS.iter().map(|name| root.join(name)).find(|path| path.is_file())
        {
            _ if foundry.is_file() => Self::from_foundry(&foundry)?,
            Some(script) => Self::from_script(&files::read(&script, files::TEXT_LIMIT)?),
            None => Self::default(),
        };
        settings.root = root.to_owned();
        let listed = root.join(REMAPPINGS);
        if listed.is_file() {
            let text = files::read(&listed, files::TEXT_LIMIT)?;
            let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
            let remappings: Vec<Remapping> =
                lines.map(str::parse).try_collect().map_err(|error| Error::invalid(&listed, error))?;
            settings.remappings.splice(0..0, remappings);
        }
        Ok(settings)
    }

    /// The folders that hold dependencies.
    pub(crate) fn library_folders(&self) -> Vec<PathBuf> {
        let names = self.libs.clone().unwrap_or_else(|| vec!["lib".into()]);
        names.iter().map(|name| self.root.join(name)).collect()
    }

    fn from_foundry(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Config {
            #[serde(default)]
            profile: BTreeMap<String, toml::Table>,
            /// Where early versions of Foundry kept the default profile.
            default: Option<toml::Table>,
        }
        let invalid = |error| Error::invalid(path, error);
        let Config { mut profile, default } =
            toml::from_str(&files::read(path, files::TEXT_LIMIT)?).map_err(invalid)?;
        let base = profile.remove("default");
        let chosen = env::var("FOUNDRY_PROFILE").ok().and_then(|name| profile.remove(&name));
        let entries = [default, base, chosen].into_iter().flatten().flatten();
        let table: toml::Table = entries.map(|(key, value)| (key.replace('-', "_"), value)).collect();
        let mut settings: Self = table.try_into().map_err(invalid)?;
        settings.solc = settings.solc.or(settings.solc_version.take());
        Ok(settings)
    }

    /// Reads the literal settings of a Hardhat or Truffle config without running it. A setting with
    /// several values, as for several compilers, is left at its default.
    fn from_script(script: &str) -> Self {
        let words = tokens(script).map(|token| token.string().unwrap_or(token.text)).collect_vec();
        let values = |key: &str| {
            let pairs = words.windows(3).filter(|pair| pair[0] == key && pair[1] == ":");
            pairs.map(|pair| pair[2]).unique().collect_vec()
        };
        let only = |key: &str| values(key).into_iter().exactly_one().ok();
        // Plugins have an `enabled` too.
        let optimizers = words.split(|word| *word == "optimizer").skip(1);
        let switches = optimizers.filter_map(|rest| {
            let mut own = rest.iter().take_while(|word| **word != "}");
            own.find(|word| **word == "enabled").and_then(|_| own.nth(1)?.parse().ok())
        });
        let versions = [values("solidity"), values("version")].concat();
        Self {
            versions: versions.iter().filter_map(|version| version.parse().ok()).collect(),
            optimizer: switches.unique().exactly_one().ok(),
            optimizer_runs: only("runs").and_then(|runs| runs.replace('_', "").parse().ok()),
            via_ir: only("viaIR").and_then(|switch| switch.parse().ok()),
            evm_version: only("evmVersion").filter(|name| is_quoted(script, name)).map(str::to_owned),
            ..Self::default()
        }
    }
}

fn is_quoted(script: &str, word: &str) -> bool {
    tokens(script).any(|token| token.string() == Some(word))
}

/// The nearest folder, from this one up, that has a Solidity project's configuration.
pub(crate) fn project_root(folder: &Path) -> Option<&Path> {
    let names = || [FOUNDRY_CONFIG, REMAPPINGS].into_iter().chain(SCRIPT_CONFIGS);
    folder.ancestors().find(|folder| names().any(|name| folder.join(name).is_file()))
}

//! What a saved sequence was run against.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use alloy_primitives::Address;
use gannet_judge::{Settings, World};
use gannet_project::{Options, Version};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// All that it takes to set up the same world again.
///
/// It never names a program: a saved file may come from a stranger, so a compiler is known by its version.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Origin {
    pub(crate) target: SavedPath,
    /// The name under which steps call the contract under test.
    pub(crate) name: String,
    /// Where it was deployed, so that it can be named without setting up the world.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) address: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    abi: Option<SavedPath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    runtime_code: Option<SavedPath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    solc_version: Option<Version>,
    #[serde(default, serialize_with = "without_defaults")]
    pub(crate) settings: Settings,
    /// For a finding, the functions that there were. They tell a removed function from a renamed one.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) functions: BTreeSet<String>,
}

/// A path that survives moving either the whole project or the saved file alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SavedPath {
    /// From the folder of the saved file.
    relative: String,
    /// As the user gave it, from their working folder.
    given: String,
}

impl SavedPath {
    fn new(given: &Path, folder: &Path) -> Self {
        let absolute = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        // A link keeps its own name, so that a project can point it elsewhere.
        let target = match (given.parent(), given.file_name()) {
            (Some(parent), Some(name)) => absolute(&Path::new(".").join(parent)).join(name),
            _ => absolute(given),
        };
        let relative = pathdiff::diff_paths(&target, absolute(folder)).unwrap_or(target);
        Self { relative: relative.to_string_lossy().into(), given: given.to_string_lossy().into() }
    }

    pub(crate) fn resolve(&self, folder: &Path) -> PathBuf {
        let relative = folder.join(&self.relative);
        let given = PathBuf::from(&self.given);
        if relative.exists() && !same_file(&relative, &given) { relative } else { given }
    }
}

/// The signatures of all that can be called in `world`.
pub(crate) fn functions_of(world: &World) -> BTreeSet<String> {
    let functions = world.targets.iter().flat_map(|target| target.functions.iter());
    functions.map(|function| function.signature.clone()).collect()
}

fn same_file(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}

impl Origin {
    /// For a file in `folder`.
    pub(crate) fn new(world: &World, target: &Path, options: &Options, folder: &Path) -> Self {
        let under_test = &world.targets[0];
        let saved = |path: &PathBuf| SavedPath::new(path, folder);
        let compiled_by = options.solc.as_ref().and(under_test.contract.compiler.as_ref());
        Self {
            target: SavedPath::new(target, folder),
            name: world.name_of(under_test.address).unwrap_or(&under_test.contract.name).to_owned(),
            address: Some(under_test.address),
            abi: options.abi.as_ref().map(saved),
            runtime_code: options.runtime_code.as_ref().map(saved),
            solc_version: compiled_by
                .or(options.solc_version.as_ref())
                .map(|version| Version::new(version.major, version.minor, version.patch)),
            functions: BTreeSet::new(),
            settings: Settings {
                contract: Some(under_test.contract.qualified_name()),
                deployment: Some(world.deployment.clone()),
                constructor_arguments: None,
                constructor_value: None,
                ..world.settings.clone()
            },
        }
    }

    /// Fills in what `options` leave open.
    pub(crate) fn complete(&self, options: &mut Options, folder: &Path) {
        let resolve = |path: &Option<SavedPath>| path.as_ref().map(|path| path.resolve(folder));
        options.abi = options.abi.take().or_else(|| resolve(&self.abi));
        options.runtime_code = options.runtime_code.take().or_else(|| resolve(&self.runtime_code));
        options.evm_version.clone_from(&self.settings.evm_version);
        if options.solc.is_none() && options.solc_version.is_none() {
            options.solc_version.clone_from(&self.solc_version);
        }
    }

    /// Whether a file in `folder` with this origin is about the same contract as one with `current`.
    /// A target that no longer exists is taken to have moved to one of the same file name.
    pub(crate) fn is_same_contract(&self, current: &Self, folder: &Path) -> bool {
        let (recorded, target) = (self.target.resolve(folder), current.target.resolve(folder));
        let has_moved = !recorded.exists() && recorded.file_name() == target.file_name();
        self.settings.contract == current.settings.contract && (has_moved || same_file(&recorded, &target))
    }
}

fn without_defaults<S: Serializer>(settings: &Settings, serializer: S) -> Result<S::Ok, S::Error> {
    let json = |settings: &Settings| serde_json::to_value(settings).map_err(serde::ser::Error::custom);
    let (mut chosen, defaults) = (json(settings)?, json(&Settings::default())?);
    if let Value::Object(fields) = &mut chosen {
        fields.retain(|name, value| *value != defaults[name]);
    }
    chosen.serialize(serializer)
}

//! Compiles source files: picks versions, builds solc's input, and caches its output.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use alloy_primitives::keccak256;
use foundry_compilers::artifacts::EvmVersion;
use itertools::Itertools;
use semver::Version;
use serde_json::{Value, json};

use crate::artifact::standard::{Diagnostic, Output};
use crate::draft::Loaded;
use crate::imports::Graph;
use crate::settings::Settings;
use crate::solc::{self, Solc, versions};
use crate::solidity::pragma::Pragma;
use crate::source_map::Compilation;
use crate::{Error, Options, Result, files};

/// The cache's folder for compiler output. Its number is the version of that format.
const OUTPUT_FOLDER: &str = "output-1";
const OUTPUT_LIFETIME: Duration = Duration::from_hours(30 * 24);
/// The first version whose IR pipeline is no longer experimental.
const STABLE_IR: Version = Version::new(0, 8, 13);
const MAX_ERRORS_SHOWN: usize = 10;

/// Compiles files with their imports. Files that need different versions are compiled apart.
pub(crate) fn compile(targets: &[PathBuf], settings: &Settings, options: &Options) -> Result<Loaded> {
    let graph = Graph::gather(targets, settings)?;
    let (solc, version) = named_compiler(settings, options)?;
    let job = Job { graph: &graph, settings, options, solc };
    let mut groups: BTreeMap<Vec<Version>, Vec<usize>> = BTreeMap::new();
    for &target in &graph.targets {
        let candidates =
            version.clone().map_or_else(|| job.candidates(target), |version| Ok(vec![version]))?;
        groups.entry(candidates).or_default().push(target);
    }
    let mut loaded = Loaded::new(&graph.root);
    for (candidates, targets) in groups.iter().rev() {
        job.compile_group(targets, candidates, &mut loaded)?;
    }
    Ok(loaded)
}

/// The compiler and the version that flags or the project insist on, if any.
fn named_compiler(settings: &Settings, options: &Options) -> Result<(Option<Solc>, Option<Version>)> {
    let at = |path: &Path| {
        let solc = Solc::at(path)?;
        let version = solc.version.clone();
        Ok::<_, Error>((Some(solc), Some(version)))
    };
    let named = match (&options.solc, &options.solc_version, &settings.solc) {
        (Some(path), ..) => at(path)?,
        (_, Some(version), _) => (None, Some(version.clone())),
        (.., Some(setting)) => match versions::release(setting) {
            Some(version) => (None, Some(version)),
            None if options.trust_project => {
                let path = settings.root.join(setting);
                at(if path.exists() { &path } else { Path::new(setting) })?
            }
            None => {
                return Err(Error::Compiler(format!(
                    "the project wants to run {setting} as its compiler; allow that with --trust-project, \
                     or choose one with --solc or --solc-version"
                )));
            }
        },
        _ => (None, None),
    };
    match &named.1 {
        Some(old) if *old < versions::OLDEST => Err(Error::Compiler(format!(
            "solc {old} is too old: the oldest supported is {}",
            versions::OLDEST
        ))),
        _ => Ok(named),
    }
}

struct Job<'a> {
    graph: &'a Graph,
    settings: &'a Settings,
    options: &'a Options,
    /// A compiler named by its path.
    solc: Option<Solc>,
}

/// What one version made of the sources.
struct Attempt {
    version: Version,
    output: Output,
    json: String,
}

impl Job<'_> {
    fn pragmas(&self, files: &BTreeSet<usize>) -> Vec<Pragma> {
        // The compiler has the better message for a malformed pragma.
        let ranges = files.iter().flat_map(|&file| &self.graph.files[file].outline().pragmas);
        ranges.unique().filter_map(|range| Pragma::parse(range)).collect()
    }

    fn candidates(&self, target: usize) -> Result<Vec<Version>> {
        let files = self.graph.closure(&[target]);
        let pragmas = self.pragmas(&files);
        let configured = self.settings.versions.iter().filter(|version| **version >= versions::OLDEST);
        if let Some(version) =
            configured.filter(|version| pragmas.iter().all(|pragma| pragma.allows(version))).max()
        {
            return Ok(vec![version.clone()]);
        }
        let candidates = versions::candidates(&pragmas, &solc::installed_versions());
        if candidates.is_empty() {
            let files = files.iter().map(|&file| &self.graph.files[file]);
            let ranges =
                files.flat_map(|file| file.outline().pragmas.iter().map(move |range| (range, &file.name)));
            let ranges = ranges
                .unique_by(|(range, _)| *range)
                .map(|(range, name)| format!("{range} in {name}"))
                .join(", ");
            let oldest = versions::OLDEST;
            return Err(Error::Compiler(format!(
                "no solc from {oldest} on satisfies every pragma: {ranges}"
            )));
        }
        Ok(candidates)
    }

    /// Tries versions in turn until one accepts the sources.
    fn compile_group(&self, targets: &[usize], candidates: &[Version], loaded: &mut Loaded) -> Result<()> {
        let files = self.graph.closure(targets);
        let mut rejections: Vec<Attempt> = Vec::new();
        let mut failure = None;
        for version in candidates {
            let attempt = self.attempt(version, &files, &mut loaded.warnings);
            match attempt.or_else(|error| self.substitute(version, &files, &mut loaded.warnings).ok_or(error))
            {
                Ok(attempt) if attempt.output.errors().next().is_none() => {
                    if let Some(newest) = candidates.first().filter(|newest| newest.minor != version.minor) {
                        let why = if failure.is_some() { "could not be used" } else { "rejects the source" };
                        loaded
                            .warnings
                            .push(format!("compiled with solc {}, since {newest} {why}", attempt.version));
                    }
                    self.accept(attempt, targets, loaded);
                    return Ok(());
                }
                Ok(attempt) => rejections.push(attempt),
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        // The version that got furthest is the one that the source was written for.
        let closest = rejections.into_iter().min_by_key(|attempt| Reverse(progress(&attempt.output)));
        let rejection = closest.map(|Attempt { version, output, .. }| {
            let messages = output.errors().take(MAX_ERRORS_SHOWN).map(Diagnostic::describe).join("\n");
            Error::Rejected { version, messages }
        });
        Err(match (rejection, failure) {
            (Some(rejection), Some(failure)) => Error::Compiler(format!("{rejection}\n{failure}")),
            (rejection, failure) => rejection.or(failure).expect("there is a candidate"),
        })
    }

    /// Without a network, another release of the series that is at hand will do, if the pragmas chose it.
    fn substitute(
        &self,
        wanted: &Version,
        files: &BTreeSet<usize>,
        warnings: &mut Vec<String>,
    ) -> Option<Attempt> {
        let is_named =
            self.solc.is_some() || self.options.solc_version.is_some() || self.settings.solc.is_some();
        let (pragmas, available) = (self.pragmas(files), solc::available_versions());
        if is_named || available.contains(wanted) {
            return None;
        }
        let kin = available.iter().filter(|version| versions::series(version) == versions::series(wanted));
        let version = kin.filter(|version| pragmas.iter().all(|pragma| pragma.allows(version))).max()?;
        warnings.push(format!("solc {wanted} cannot be obtained, so {version} is used"));
        self.attempt(version, files, warnings).ok()
    }

    fn attempt(
        &self,
        version: &Version,
        files: &BTreeSet<usize>,
        warnings: &mut Vec<String>,
    ) -> Result<Attempt> {
        let attempt = self.run(version, &self.input(version, files, self.settings.via_ir == Some(true)))?;
        let is_too_deep =
            attempt.output.errors().any(|error| error.message.to_lowercase().contains("stack too deep"));
        if is_too_deep && self.settings.via_ir.is_none() && *version >= STABLE_IR {
            warnings.push("compiled via IR, since the default pipeline reports \"stack too deep\"".into());
            return self.run(version, &self.input(version, files, true));
        }
        Ok(attempt)
    }

    fn input(&self, version: &Version, files: &BTreeSet<usize>, via_ir: bool) -> String {
        let Settings { optimizer, optimizer_runs, optimizer_details, evm_version, .. } = self.settings;
        let code = ["object", "sourceMap", "linkReferences"];
        let code = ["bytecode", "deployedBytecode"]
            .iter()
            .cartesian_product(code)
            .map(|(a, b)| format!("evm.{a}.{b}"));
        let selection = code.chain(["abi".into(), "metadata".into()]).collect_vec();
        let mut settings = json!({
            "optimizer": { "enabled": optimizer.unwrap_or(true), "runs": optimizer_runs.unwrap_or(200) },
            "remappings": files.iter().flat_map(|&file| self.graph.remappings(file)).collect_vec(),
            "outputSelection": { "*": { "": ["ast"], "*": selection } },
        });
        if let Some(details) = optimizer_details {
            settings["optimizer"]["details"] = camel_case(details);
        }
        if via_ir && *version >= Version::new(0, 7, 5) {
            settings["viaIR"] = true.into();
        }
        let evm_version = self.options.evm_version.as_deref().or(evm_version.as_deref());
        if let Some(name) = evm_version.and_then(|name| supported_evm_version(name, version)) {
            settings["evmVersion"] = name.into();
        }
        let sources = files.iter().map(|&file| &self.graph.files[file]);
        let sources: BTreeMap<_, _> =
            sources.map(|file| (&file.name, json!({ "content": file.text }))).collect();
        json!({ "language": "Solidity", "sources": sources, "settings": settings }).to_string()
    }

    /// Rejections are cached too, so that a file which needs an old compiler starts as fast as any.
    fn run(&self, version: &Version, input: &str) -> Result<Attempt> {
        let named = self.solc.as_ref().map(|solc| &solc.path);
        let key = keccak256(format!("{version} {named:?} {input}"));
        let path = files::cache_folder(OUTPUT_FOLDER)?.join(format!("{key:x}.json"));
        let parse = |json: String| -> serde_json::Result<Attempt> {
            Ok(Attempt { version: version.clone(), output: serde_json::from_str(&json)?, json })
        };
        if let Some(cached) = fs::read_to_string(&path).ok().and_then(|json| parse(json).ok()) {
            return Ok(cached);
        }
        let json = match &self.solc {
            Some(solc) => solc.standard_json(input)?,
            None => Solc::obtain(version, self.options)?.standard_json(input)?,
        };
        let attempt = parse(json)
            .map_err(|error| Error::Compiler(format!("solc {version} gave no valid output: {error}")))?;
        files::prune(files::parent(&path), OUTPUT_LIFETIME);
        files::write_atomically(&path, &attempt.json)?;
        Ok(attempt)
    }

    fn accept(&self, Attempt { version, output, json }: Attempt, targets: &[usize], loaded: &mut Loaded) {
        let files = &self.graph.files;
        let (drafts, sources) = output.into_drafts();
        let numbered = sources
            .iter()
            .filter_map(|(id, name, _)| Some((*id, files.iter().find(|file| file.name == *name)?.clone())));
        let mut drafts = Compilation::share(numbered.collect(), [json].into(), drafts);
        for draft in &mut drafts {
            draft.in_target = targets.iter().any(|&target| files[target].name == draft.source_name);
            draft.compiler.get_or_insert_with(|| version.clone());
        }
        loaded.drafts.extend(drafts);
    }
}

/// How far a compiler got: past parsing with few errors, or else far into the text.
fn progress(output: &Output) -> (usize, i64, Reverse<usize>) {
    let parse_errors = output.errors().filter(|error| error.kind == "ParserError");
    let first = parse_errors.map(|error| error.source_location.as_ref().map_or(0, |place| place.start)).min();
    (usize::from(first.is_none()), first.unwrap_or(0), Reverse(output.errors().count()))
}

/// The project's EVM version, lowered to the newest that this compiler knows, as forge does.
fn supported_evm_version(name: &str, version: &Version) -> Option<String> {
    match name.parse::<EvmVersion>().or_else(|_| name.to_lowercase().parse()) {
        Ok(known) => known.normalize_version_solc(version).map(|supported| supported.to_string()),
        Err(_) => Some(name.to_owned()),
    }
}

/// `foundry.toml` may spell solc's keys in snake case.
fn camel_case(value: &Value) -> Value {
    let Value::Object(entries) = value else { return value.clone() };
    let key = |key: &str| {
        let mut words = key.split('_');
        let first = words.next().unwrap_or_default().to_owned();
        words
            .filter_map(|word| word.split_at_checked(1))
            .fold(first, |all, (head, tail)| all + &head.to_uppercase() + tail)
    };
    entries.iter().map(|(name, value)| (key(name), camel_case(value))).collect()
}

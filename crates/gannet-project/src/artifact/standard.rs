//! solc's standard JSON output, and the metadata that several formats embed.

use std::collections::BTreeMap;

use alloy_primitives::B256;
use serde::Deserialize;
use serde_json::Value;

use crate::draft::Draft;
use crate::object::Object;
use crate::solc::versions;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Output {
    errors: Vec<Diagnostic>,
    pub(super) sources: BTreeMap<String, Source>,
    pub(super) contracts: BTreeMap<String, BTreeMap<String, Compiled>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Diagnostic {
    severity: String,
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) message: String,
    formatted_message: Option<String>,
    pub(crate) source_location: Option<SourceLocation>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct SourceLocation {
    pub(crate) start: i64,
}

#[derive(Deserialize)]
pub(super) struct Source {
    pub(super) id: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Compiled {
    pub(super) abi: Option<Vec<Value>>,
    pub(super) metadata: Option<String>,
    pub(super) evm: Evm,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Evm {
    pub(super) bytecode: Option<Object>,
    pub(super) deployed_bytecode: Option<Object>,
}

/// What solc records about how a contract was made.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    compiler: Compiler,
    pub(super) settings: MetadataSettings,
    pub(super) sources: BTreeMap<String, Fingerprint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Compiler {
    pub(super) version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct MetadataSettings {
    evm_version: Option<String>,
    /// The contract's file and name.
    pub(super) compilation_target: BTreeMap<String, String>,
}

/// What identifies a source file's text.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Fingerprint {
    pub(super) keccak256: Option<B256>,
    pub(super) content: Option<String>,
}

impl Metadata {
    /// Metadata is optional, so what cannot be read counts as absent.
    pub(super) fn parse(json: Option<&str>) -> Self {
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// A draft with the compiler and EVM version filled in.
    pub(super) fn draft(&self) -> Draft {
        let compiler = versions::release(&self.compiler.version);
        Draft { compiler, evm_version: self.settings.evm_version.clone(), ..Draft::default() }
    }
}

impl Diagnostic {
    pub(crate) fn describe(&self) -> String {
        let text = self.formatted_message.as_ref().unwrap_or(&self.message).trim_end();
        // solc quotes the line, which in generated code can be the whole file.
        let text = text.lines().map(|line| format!("{line:.300}")).collect::<Vec<_>>().join("\n");
        if self.kind == "ParserError" { format!("syntax error: {text}") } else { text }
    }
}

impl Output {
    pub(crate) fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.errors.iter().filter(|diagnostic| diagnostic.severity == "error")
    }

    /// The contracts, as yet without sources, and the number, name and fingerprint of each file.
    pub(crate) fn into_drafts(self) -> (Vec<Draft>, Vec<(u32, String, Fingerprint)>) {
        let (mut drafts, mut fingerprints) = (Vec::new(), BTreeMap::new());
        for (source_name, contracts) in self.contracts {
            for (name, compiled) in contracts {
                let metadata = Metadata::parse(compiled.metadata.as_deref());
                drafts.push(Draft {
                    name,
                    source_name: source_name.clone(),
                    abi: compiled.abi,
                    deploy: compiled.evm.bytecode.unwrap_or_default(),
                    runtime: compiled.evm.deployed_bytecode.unwrap_or_default(),
                    ..metadata.draft()
                });
                fingerprints.extend(metadata.sources);
            }
        }
        let sources = self.sources.into_iter().map(|(name, source)| {
            let fingerprint = fingerprints.remove(&name).unwrap_or_default();
            (source.id, name, fingerprint)
        });
        (drafts, sources.collect())
    }
}

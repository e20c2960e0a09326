//! Deploy code, runtime code and ABI in separate files, as `solc --bin --bin-runtime --abi` writes them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::contract_name;
use crate::analysis::recover;
use crate::draft::Draft;
use crate::object::Object;
use crate::{Error, Result, files};

const DEPLOY_EXTENSIONS: [&str; 2] = ["bin", "hex"];
const RUNTIME_EXTENSIONS: [&str; 4] = ["bin-runtime", "runtime", "runtime.bin", "runtime.hex"];
const ABI_EXTENSIONS: [&str; 2] = ["abi", "abi.json"];

/// A file of hex digits.
pub(super) struct CodeFile {
    pub(super) hex: String,
    /// The libraries that solc lists below the code, as in `// $1a…$ -> Math.sol:Math`.
    libraries: Vec<String>,
}

impl CodeFile {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = files::read(path, files::TEXT_LIMIT)?;
        let (comments, code): (Vec<_>, Vec<_>) =
            text.lines().map(str::trim).partition(|line| line.starts_with("//"));
        let libraries =
            comments.iter().filter_map(|line| Some(line.split_once(" -> ")?.1.to_owned())).collect();
        let hex = code.concat();
        Object::new(hex.clone(), None).split().map_err(|problem| {
            let is_expected = is_code_file(path) || hex.starts_with("0x");
            Error::invalid(
                path,
                if is_expected { &problem } else { "not a .sol file, a JSON artifact or bytecode in hex" },
            )
        })?;
        Ok(Self { hex, libraries })
    }
}

pub(crate) fn is_code_file(path: &Path) -> bool {
    DEPLOY_EXTENSIONS.iter().chain(&RUNTIME_EXTENSIONS).any(|extension| files::extension(path) == *extension)
}

/// Reads a JSON array, or the `abi` of a JSON object.
pub(super) fn read_abi(path: &Path) -> Result<Vec<Value>> {
    #[derive(serde::Deserialize)]
    struct Holder {
        abi: Vec<Value>,
    }
    let json = files::read(path, files::JSON_LIMIT)?;
    if json.trim_start().starts_with('{') {
        files::parse_json(path, &json).map(|Holder { abi }| abi)
    } else {
        files::parse_json(path, &json)
    }
}

/// Reads a contract from one of its files, and the libraries that it names from files alongside.
pub(super) fn read(path: &Path, is_abi: bool) -> Result<Vec<Draft>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let ending = |extensions: &[&str]| {
        let is_ending = |extension: &&&str| name.to_ascii_lowercase().ends_with(&format!(".{extension}"));
        extensions.iter().find(is_ending).map(|extension| name[..name.len() - extension.len() - 1].to_owned())
    };
    let base =
        ending(&RUNTIME_EXTENSIONS).or_else(|| ending(&ABI_EXTENSIONS)).unwrap_or_else(|| files::stem(path));
    let mut parts = Parts::find(&path.with_file_name(base));
    let own = match is_abi {
        true => &mut parts.abi,
        false if ending(&RUNTIME_EXTENSIONS).is_some() => &mut parts.runtime,
        false => &mut parts.deploy,
    };
    *own = Some(path.to_owned());
    let (target, mut wanted) = parts.read()?;
    if parts.deploy.is_none() && parts.runtime.is_none() {
        return Err(Error::invalid(
            path,
            "an ABI has no code; give the bytecode as the target and this file with --abi",
        ));
    }
    let mut drafts = vec![Draft { name: contract_name(path), in_target: true, ..target }];
    while let Some(library) = wanted.pop() {
        let (file, name) = library.rsplit_once(':').unwrap_or(("", &library));
        if !name.contains(['/', '\\'])
            && !drafts.iter().any(|draft| draft.name == name && draft.source_name == file)
        {
            let (draft, more) = Parts::find(&path.with_file_name(name)).read()?;
            drafts.push(Draft { name: name.to_owned(), source_name: file.to_owned(), ..draft });
            wanted.extend(more);
        }
    }
    Ok(drafts)
}

/// The files of one contract.
struct Parts {
    deploy: Option<PathBuf>,
    runtime: Option<PathBuf>,
    abi: Option<PathBuf>,
}

impl Parts {
    fn find(base: &Path) -> Self {
        let find = |extensions: &[&str]| {
            let cases =
                extensions.iter().flat_map(|extension| [extension.to_string(), extension.to_uppercase()]);
            cases.map(|extension| base.with_added_extension(extension)).find(|path| path.is_file())
        };
        Self {
            deploy: find(&DEPLOY_EXTENSIONS),
            runtime: find(&RUNTIME_EXTENSIONS),
            abi: find(&ABI_EXTENSIONS),
        }
    }

    /// The contract, and the qualified names of the libraries that it links.
    fn read(&self) -> Result<(Draft, Vec<String>)> {
        let mut draft = Draft { abi: self.abi.as_deref().map(read_abi).transpose()?, ..Draft::default() };
        let mut wanted = Vec::new();
        for (path, object) in [(&self.deploy, &mut draft.deploy), (&self.runtime, &mut draft.runtime)] {
            let Some(CodeFile { hex, libraries }) = path.as_deref().map(CodeFile::read).transpose()? else {
                continue;
            };
            object.object = hex;
            if libraries.is_empty() {
                wanted.extend(object.named_libraries().map(|(file, name)| format!("{file}:{name}")));
            }
            wanted.extend(libraries);
        }
        // People save code from a chain as `.bin` or `.hex` too.
        if self.runtime.is_none() && draft.deploy.split().is_ok_and(|(code, _)| recover::is_runtime(&code)) {
            std::mem::swap(&mut draft.deploy, &mut draft.runtime);
        }
        Ok((draft, wanted))
    }
}

//! Bytecode as artifacts spell it: hex digits with a placeholder for each library's address.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use alloy_primitives::{hex, keccak256};
use serde::Deserialize;

use crate::analysis::recover;
use crate::source_map::Compilation;
use crate::{Code, Link};

/// Hex digits in a library's address, and so characters in the placeholder for one.
const PLACEHOLDER_LENGTH: usize = 40;

/// The offset and text of a placeholder.
type Placeholder<'a> = (usize, &'a str);

/// Code in the form of solc's standard JSON.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Object {
    /// Hex with placeholders for libraries.
    pub(crate) object: String,
    pub(crate) source_map: Option<String>,
    pub(crate) link_references: Option<LinkReferences>,
}

/// The places of library addresses, by file and library.
pub(crate) type LinkReferences = BTreeMap<String, BTreeMap<String, Vec<Place>>>;

#[derive(Deserialize)]
pub(crate) struct Place {
    start: usize,
}

impl Object {
    pub(crate) fn new(object: String, source_map: Option<String>) -> Self {
        Self { object, source_map, link_references: None }
    }

    /// The digits without blanks around them or `0x` before them.
    pub(crate) fn hex(&self) -> &str {
        let text = self.object.trim();
        text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text)
    }

    /// The digits of the runtime code within this deploy code, or none if they cannot be made out.
    pub(crate) fn runtime_part(&self) -> Result<&str, String> {
        let (bytes, _) = self.split()?;
        let Some(range) = recover::runtime_range(&bytes) else { return Ok("") };
        if range.end > bytes.len() {
            return Err(format!("the bytecode is truncated: it has {} of {} bytes", bytes.len(), range.end));
        }
        Ok(self.hex().get(2 * range.start..2 * range.end).unwrap_or_default())
    }

    /// The file and name of each library, where link references or placeholders spell them out.
    pub(crate) fn named_libraries(&self) -> impl Iterator<Item = (&str, &str)> {
        let placeholders =
            self.split().unwrap_or_default().1.into_iter().map(|(_, text)| text.trim_matches('_'));
        let spelt = placeholders
            .filter(|text| !text.starts_with('$'))
            .map(|text| text.rsplit_once(':').unwrap_or(("", text)));
        self.libraries().map(|(file, name, _)| (file.as_str(), name.as_str())).chain(spelt)
    }

    /// The bytes with zeros for libraries, and the offset and text of each placeholder.
    pub(crate) fn split(&self) -> Result<(Vec<u8>, Vec<Placeholder<'_>>), String> {
        let mut rest = self.hex();
        let (mut bytes, mut placeholders) = (Vec::new(), Vec::new());
        loop {
            let (digits, after) = rest.split_at(rest.find("__").unwrap_or(rest.len()));
            if !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                return Err("the bytecode is not hexadecimal".into());
            }
            bytes.extend(
                hex::decode(digits)
                    .map_err(|_| "the bytecode is truncated: it has an odd number of digits")?,
            );
            if after.is_empty() {
                return Ok((bytes, placeholders));
            }
            let split = after.split_at_checked(PLACEHOLDER_LENGTH);
            let (placeholder, after) =
                split.ok_or("the bytecode is truncated within a library's placeholder")?;
            placeholders.push((bytes.len(), placeholder));
            bytes.extend([0; PLACEHOLDER_LENGTH / 2]);
            rest = after;
        }
    }

    /// The file and name of each library that the link references list.
    fn libraries(&self) -> impl Iterator<Item = (&String, &String, &Vec<Place>)> {
        let files = self.link_references.iter().flatten();
        files.flat_map(|(file, libraries)| libraries.iter().map(move |(name, places)| (file, name, places)))
    }

    /// `names` has the file and name of every contract that a placeholder may mean.
    pub(crate) fn decode(
        self,
        names: &[(String, String)],
        compilation: &Arc<Compilation>,
    ) -> Result<Option<Code>, String> {
        let (bytes, placeholders) = self.split()?;
        let link = |(offset, placeholder): (usize, &str)| {
            let listed =
                self.libraries().find(|(.., places)| places.iter().any(|place| place.start == offset));
            let listed = listed.map(|(file, name, _)| (file, name)).filter(|(file, _)| !file.is_empty());
            let meant = || {
                names
                    .iter()
                    .map(|(file, name)| (file, name))
                    .find(|(file, name)| stands_for(placeholder, file, name))
            };
            let library = match listed.or_else(meant) {
                Some((file, name)) if file.is_empty() => name.clone(),
                Some((file, name)) => format!("{file}:{name}"),
                None => placeholder.trim_matches('_').to_owned(),
            };
            Link { library, offset }
        };
        let links = placeholders.into_iter().map(link).collect();
        Ok((!bytes.is_empty()).then(|| Code {
            bytes: bytes.into(),
            links,
            source_map: self.source_map.unwrap_or_default(),
            compiler: None,
            compilation: compilation.clone(),
            entries: OnceLock::new(),
        }))
    }
}

/// Placeholders hold a hash of `file:name` since 0.5, its start before that, and Truffle's just the name.
fn stands_for(placeholder: &str, file: &str, name: &str) -> bool {
    let qualified = format!("{file}:{name}");
    let hashed = format!("${:.34}$", hex::encode(keccak256(&qualified)));
    [&hashed, &qualified, name].iter().any(|text| placeholder == format!("__{text:_<36.36}__"))
}

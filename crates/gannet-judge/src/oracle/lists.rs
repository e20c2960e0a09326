//! Lists of properties and events: one name, signature or `hash: signature` to a line.

use alloy_primitives::{hex, keccak256};

/// One line of a list.
pub(crate) struct Listed {
    /// The line, for messages.
    pub text: String,
    /// The selector or topic, unless the line is only a name.
    pub hash: Option<Vec<u8>>,
}

/// Reads entries that are single lines or whole files, where `#` and `//` begin comments.
pub(crate) fn read(entries: &[String]) -> impl Iterator<Item = Listed> {
    let lines = entries.iter().flat_map(|entry| entry.trim_start_matches('\u{feff}').lines());
    let bare = lines.filter_map(|line| line.split('#').next()?.split("//").next()).map(str::trim);
    bare.filter(|line| !line.is_empty()).map(|line| {
        let digits = line.split(':').next().unwrap_or_default().trim();
        let given = hex::decode(digits).ok().filter(|hash| matches!(hash.len(), 4 | 32));
        let signature = line.contains('(').then(|| keccak256(line.replace(char::is_whitespace, "")).to_vec());
        Listed { text: line.into(), hash: given.or(signature) }
    })
}

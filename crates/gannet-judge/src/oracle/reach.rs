//! Which functions a call can be in, going by the names that the source mentions.
//!
//! solc's optimiser merges equal blocks of different functions, and the source map then names only one of
//! them. An instruction that seems to lie in a function which the call cannot reach is such a block.

use gannet_project::{Code, Location};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) struct Reach {
    /// A number for each function's name. Overloads and overrides share one.
    ids: FxHashMap<String, usize>,
    /// For each entry point, the functions that it can lead to, itself included.
    reached: FxHashMap<String, FxHashSet<usize>>,
}

impl Reach {
    pub(crate) fn of<'a>(code: &Code, entries: impl Iterator<Item = &'a str>) -> Self {
        let mut texts: FxHashMap<&str, FxHashMap<usize, &str>> = FxHashMap::default();
        for location in code.instructions().filter_map(|instruction| instruction.location) {
            if let Some(function) = location.function() {
                let text = location.file.text.get(function.span.clone()).unwrap_or_default();
                texts.entry(&function.name).or_default().insert(text.as_ptr().addr(), text);
            }
        }
        let ids: FxHashMap<String, usize> = texts.keys().map(|name| name.to_string()).zip(0..).collect();
        let mut mentions = vec![FxHashSet::default(); ids.len()];
        for (name, overloads) in &texts {
            mentions[ids[*name]]
                .extend(overloads.values().flat_map(|text| words(text)).filter_map(|it| ids.get(it)));
        }
        let closure = |entry: &str| {
            let mut open = vec![*ids.get(entry)?];
            let mut reached = FxHashSet::from_iter(open.clone());
            while let Some(id) = open.pop() {
                open.extend(mentions[id].iter().copied().filter(|other| reached.insert(*other)));
            }
            Some((entry.to_owned(), reached))
        };
        Self { reached: entries.filter_map(closure).collect(), ids }
    }

    /// Whether a call of `entry` cannot be at `location`.
    pub(crate) fn excludes(&self, entry: &str, location: &Location<'_>) -> bool {
        let id = location.function().and_then(|function| self.ids.get(&function.name));
        self.reached.get(entry).zip(id).is_some_and(|(reached, id)| !reached.contains(id))
    }
}

pub(super) fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$')
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it| !is_in_word(it)).filter(|word| !word.is_empty())
}

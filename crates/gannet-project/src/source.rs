//! Source files and places in them.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::solidity::outline::Outline;

/// A source file as the compiler saw it.
#[derive(Debug)]
pub struct SourceFile {
    /// The compiler's name for it, such as `src/Bank.sol`.
    pub name: String,
    /// Where it is on this machine, unless only an artifact holds its text.
    pub path: Option<PathBuf>,
    /// Its text. Spans are byte offsets into this.
    pub text: String,
    line_starts: OnceLock<Vec<usize>>,
    outline: OnceLock<Outline>,
}

impl SourceFile {
    pub(crate) fn new(name: String, path: Option<PathBuf>, text: String) -> Self {
        Self { name, path, text, line_starts: OnceLock::new(), outline: OnceLock::new() }
    }

    pub(crate) fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(&self.text))
    }

    pub(crate) fn line_of(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start <= offset)
    }

    fn line_starts(&self) -> &[usize] {
        let after_breaks = self.text.match_indices('\n').map(|(index, _)| index + 1);
        self.line_starts.get_or_init(|| std::iter::once(0).chain(after_breaks).collect())
    }
}

/// A function, modifier or constructor with a body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// The contract or library that holds it. Empty for a free function.
    pub contract: String,
    /// Its name, or `constructor`, `fallback` or `receive`.
    pub name: String,
    /// From its keyword to its closing brace.
    pub span: Range<usize>,
}

/// A stretch of source. It displays as `Bank.sol:21`.
#[derive(Clone, Debug)]
pub struct Location<'a> {
    /// The file.
    pub file: &'a SourceFile,
    /// Byte offsets into the file's text.
    pub span: Range<usize>,
}

impl<'a> Location<'a> {
    /// The line on which it starts, from 1.
    pub fn line(&self) -> usize {
        self.file.line_of(self.span.start)
    }

    /// The text that it covers.
    pub fn text(&self) -> &'a str {
        self.file.text.get(self.span.clone()).unwrap_or_default()
    }

    /// The whole line on which it starts, trimmed.
    pub fn line_text(&self) -> &'a str {
        let start = self.file.line_starts()[self.line() - 1];
        self.file.text[start..].lines().next().unwrap_or_default().trim()
    }

    /// The function or modifier that it lies in.
    pub fn function(&self) -> Option<&'a Definition> {
        let functions = &self.file.outline().functions;
        let begun = functions.partition_point(|function| function.span.start <= self.span.start);
        functions[..begun].last().filter(|function| function.span.contains(&self.span.start))
    }
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file.name, self.line())
    }
}

//! Source files and places in them.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

/// A source file as the compiler saw it.
#[derive(Debug)]
pub struct SourceFile {
    /// The compiler's name for it, such as `src/Bank.sol`.
    pub name: String,
    /// Where it is on this machine, unless only an artifact holds its text.
    pub path: Option<PathBuf>,
    /// Its text. Spans are byte offsets into this.
    pub text: String,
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
        todo!()
    }

    /// The text that it covers.
    pub fn text(&self) -> &'a str {
        todo!()
    }

    /// The whole line on which it starts, trimmed.
    pub fn line_text(&self) -> &'a str {
        todo!()
    }

    /// The function or modifier that it lies in.
    pub fn function(&self) -> Option<&'a Definition> {
        todo!()
    }
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file.name, self.line())
    }
}

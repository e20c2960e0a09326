//! solc's source maps, and the sources and ASTs that their file numbers refer to.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use revm::bytecode::opcode::{PUSH0, PUSH1, PUSH32};

use crate::analysis::ast::Ast;
use crate::draft::Draft;
use crate::{Jump, SourceFile};

/// What one run of the compiler knew. All contracts from that run share it.
#[derive(Debug, Default)]
pub(crate) struct Compilation {
    /// The files whose text was found, by their number in source maps.
    pub(crate) files: BTreeMap<u32, Arc<SourceFile>>,
    /// JSON documents that may hold the files' ASTs, at any depth.
    pub(crate) documents: Arc<[String]>,
    ast: OnceLock<Ast>,
}

impl Compilation {
    pub(crate) fn new(files: BTreeMap<u32, Arc<SourceFile>>, documents: Arc<[String]>) -> Arc<Self> {
        Arc::new(Self { files, documents, ast: OnceLock::new() })
    }

    /// Gives all these contracts one compilation.
    pub(crate) fn share(
        files: BTreeMap<u32, Arc<SourceFile>>,
        documents: Arc<[String]>,
        drafts: Vec<Draft>,
    ) -> Vec<Draft> {
        let compilation = Self::new(files, documents);
        drafts.into_iter().map(|draft| Draft { compilation: compilation.clone(), ..draft }).collect()
    }

    /// Read on first use, since most runs never need it.
    pub(crate) fn ast(&self) -> &Ast {
        self.ast.get_or_init(|| Ast::read(&self.documents))
    }
}

/// A stretch of a numbered file, as source maps and ASTs give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub(crate) file: u32,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    /// Reads `start:length:file`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split(':');
        Self::from_fields(fields.next()?, fields.next()?, fields.next()?)
    }

    /// A field is -1 where code has no source.
    fn from_fields(start: &str, length: &str, file: &str) -> Option<Self> {
        let start: u32 = start.parse().ok()?;
        Some(Self { file: file.parse().ok()?, start, end: start.checked_add(length.parse().ok()?)? })
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }
}

/// An instruction and what the source map says of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) pc: u32,
    pub(crate) opcode: u8,
    pub(crate) jump: Jump,
    pub(crate) span: Option<Span>,
}

/// How many bytes of data follow an opcode.
pub(crate) fn data_length(opcode: u8) -> usize {
    if (PUSH1..=PUSH32).contains(&opcode) { usize::from(opcode - PUSH0) } else { 0 }
}

/// A source map's item for each instruction.
pub(crate) fn items(map: &str) -> impl Iterator<Item = (Option<Span>, Jump)> {
    // An empty or missing field repeats that of the item before.
    let mut fields = [""; 4];
    map.split(';').map(move |item| {
        for (field, value) in fields.iter_mut().zip(item.split(':')).filter(|(_, value)| !value.is_empty()) {
            *field = value;
        }
        let [start, length, file, jump] = fields;
        let jump = match jump {
            "i" => Jump::Into,
            "o" => Jump::Out,
            _ => Jump::Regular,
        };
        (Span::from_fields(start, length, file), jump)
    })
}

/// Pairs instructions with a source map's items. An empty map leaves them all without a span.
pub(crate) fn decode(code: &[u8], map: &str) -> Vec<Entry> {
    let mut items = items(map);
    let unmapped = map.is_empty().then_some((None, Jump::Regular));
    let (mut entries, mut pc) = (Vec::new(), 0);
    while let (Some(&opcode), Some((span, jump))) = (code.get(pc), items.next().or(unmapped)) {
        entries.push(Entry { pc: pc as u32, opcode, jump, span });
        pc += 1 + data_length(opcode);
    }
    entries
}

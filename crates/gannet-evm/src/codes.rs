//! One worker's handles on shared code, so that calls take no lock and touch no shared counter.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use gannet_jit::Program;
use rustc_hash::FxHashMap;

use crate::engine::{CODE_OVERHEAD, Code};
use crate::tiering::{Dispatch, LocalUnits};

/// An index into [`Codes`], above a bit that marks an EIP-7702 designator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CodeId(pub u32);

impl CodeId {
    pub(crate) const EMPTY: Self = Self(0);

    pub(crate) fn is_designator(self) -> bool {
        self.0 & 1 == 1
    }
}

#[derive(Debug)]
pub(crate) struct LocalCode {
    pub shared: Arc<Code>,
    pub units: LocalUnits,
}

#[derive(Debug)]
pub(crate) struct Codes {
    codes: Vec<LocalCode>,
    /// By the address of the shared code, which `codes` keeps alive.
    ids: FxHashMap<usize, CodeId>,
    bytes: usize,
    pub dispatch: Dispatch,
}

impl Codes {
    pub(crate) fn new() -> Self {
        let shared = Arc::new(Code::new(Program::new(&[]), None));
        let empty = LocalCode { shared, units: LocalUnits::default() };
        Self { codes: vec![empty], ids: FxHashMap::default(), bytes: 0, dispatch: Dispatch::new() }
    }

    /// Roughly the bytecode held, in bytes.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn id(&mut self, code: &Arc<Code>) -> CodeId {
        let bytes = code.program.code();
        if bytes.is_empty() {
            return CodeId::EMPTY;
        }
        *self.ids.entry(Arc::as_ptr(code).addr()).or_insert_with(|| {
            self.bytes += bytes.len() + CODE_OVERHEAD;
            self.codes.push(LocalCode { shared: code.clone(), units: LocalUnits::default() });
            let is_designator = bytes.len() == 23 && bytes.starts_with(&[0xef, 0x01, 0x00]);
            CodeId((self.codes.len() as u32 - 1) << 1 | u32::from(is_designator))
        })
    }
}

impl Index<CodeId> for Codes {
    type Output = LocalCode;
    #[inline(always)]
    fn index(&self, id: CodeId) -> &LocalCode {
        &self.codes[id.0 as usize >> 1]
    }
}

impl IndexMut<CodeId> for Codes {
    #[inline(always)]
    fn index_mut(&mut self, id: CodeId) -> &mut LocalCode {
        &mut self.codes[id.0 as usize >> 1]
    }
}

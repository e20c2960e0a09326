//! One worker's handles on shared code, so that calls take no lock and touch no shared counter.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use alloy_primitives::U256;
use gannet_jit::Program;
use revm::bytecode::eip7702::EIP7702_MAGIC_BYTES;
use rustc_hash::FxHashMap;

use crate::engine::{CODE_OVERHEAD, Code};
use crate::tiering::LocalUnits;

/// An index into [`Codes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CodeId(u32);

impl CodeId {
    pub(crate) const EMPTY: Self = Self(0);
}

#[derive(Debug)]
pub(crate) struct LocalCode {
    pub shared: Arc<Code>,
    pub units: LocalUnits,
    /// The account that this code points to, if it is an EIP-7702 designator.
    pub delegate: Option<U256>,
}

#[derive(Debug)]
pub(crate) struct Codes {
    codes: Vec<LocalCode>,
    /// By the address of the shared code, which `codes` keeps alive.
    ids: FxHashMap<usize, CodeId>,
    bytes: usize,
}

impl Codes {
    pub(crate) fn new() -> Self {
        let shared = Arc::new(Code::new(Program::new(&[]), None));
        let empty = LocalCode { shared, units: LocalUnits::default(), delegate: None };
        Self { codes: vec![empty], ids: FxHashMap::default(), bytes: 0 }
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
            let delegate = match bytes.strip_prefix(EIP7702_MAGIC_BYTES) {
                Some([0, address @ ..]) if address.len() == 20 => Some(U256::from_be_slice(address)),
                _ => None,
            };
            self.bytes += bytes.len() + CODE_OVERHEAD;
            self.codes.push(LocalCode { shared: code.clone(), units: LocalUnits::default(), delegate });
            CodeId(self.codes.len() as u32 - 1)
        })
    }
}

impl Index<CodeId> for Codes {
    type Output = LocalCode;
    #[inline(always)]
    fn index(&self, id: CodeId) -> &LocalCode {
        &self.codes[id.0 as usize]
    }
}

impl IndexMut<CodeId> for Codes {
    #[inline(always)]
    fn index_mut(&mut self, id: CodeId) -> &mut LocalCode {
        &mut self.codes[id.0 as usize]
    }
}

//! One worker's handles on shared code, so that calls take no lock and touch no shared counter.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use gannet_jit::Program;
use rustc_hash::FxHashMap;

use crate::engine::{CODE_OVERHEAD, Code, CodeKind, Engine};
use crate::tiering::{Dispatch, LocalUnits};

/// Init code is kept up to this size in all, so that a factory's gets compiled. It costs almost no gas, so
/// one transaction can bring any amount.
const KEPT_INIT_BYTES: usize = 4 << 20;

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
    /// Whether it is only held while it runs.
    is_passing: bool,
}

#[derive(Debug)]
pub(crate) struct Codes {
    codes: Vec<LocalCode>,
    /// By the address of the shared code, which `codes` keeps alive.
    ids: FxHashMap<usize, CodeId>,
    bytes: usize,
    init_bytes: usize,
    pub dispatch: Dispatch,
}

impl LocalCode {
    fn new(shared: Arc<Code>, is_passing: bool) -> Self {
        Self { shared, units: LocalUnits::default(), is_passing }
    }
}

impl Codes {
    pub(crate) fn new() -> Self {
        let empty = LocalCode::new(Arc::new(Code::new(Program::new(&[]), None)), false);
        let (ids, dispatch) = (FxHashMap::default(), Dispatch::new());
        Self { codes: vec![empty], ids, bytes: 0, init_bytes: 0, dispatch }
    }

    pub(crate) fn load(&mut self, engine: &Engine, runtime_code: &[u8]) -> CodeId {
        self.id(&engine.load(runtime_code, CodeKind::Runtime))
    }

    /// Call [`Codes::release`] once it has run.
    pub(crate) fn load_init(&mut self, engine: &Engine, init_code: &[u8]) -> CodeId {
        if self.init_bytes + init_code.len() > KEPT_INIT_BYTES && !init_code.is_empty() {
            self.bytes += CODE_OVERHEAD;
            return self.add(LocalCode::new(Arc::new(Code::new(Program::new(init_code), None)), true));
        }
        let before = self.bytes;
        let id = self.id(&engine.load(init_code, CodeKind::Init));
        self.init_bytes += self.bytes - before;
        id
    }

    /// Frees init code that there was no room to keep. Its id is not used again.
    pub(crate) fn release(&mut self, id: CodeId) {
        if self[id].is_passing {
            self[id] = LocalCode::new(self[CodeId::EMPTY].shared.clone(), false);
        }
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
        let address = Arc::as_ptr(code).addr();
        self.ids.get(&address).copied().unwrap_or_else(|| {
            self.bytes += bytes.len() + CODE_OVERHEAD;
            let id = self.add(LocalCode::new(code.clone(), false));
            self.ids.insert(address, id);
            id
        })
    }

    fn add(&mut self, code: LocalCode) -> CodeId {
        let bytes = code.shared.program.code();
        let is_designator = bytes.len() == 23 && bytes.starts_with(&[0xef, 0x01, 0x00]);
        self.codes.push(code);
        CodeId((self.codes.len() as u32 - 1) << 1 | u32::from(is_designator))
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

//! The code of a campaign, analysed and compiled once for all its workers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use alloy_primitives::{B256, Bytes, keccak256};
use gannet_jit::{Analysis, Arithmetic, Edge, OpcodeRules, Program, Site, Test};
use gannet_jit::{immediate_size, instructions, opcode_rules};
use revm::bytecode::opcode::{PUSH20, PUSH32};
use rustc_hash::FxHashMap;

use crate::Rules;
use crate::tiering::{SharedUnits, Tiering};

/// Edges are below this.
pub const MAX_EDGES: usize = 1 << 22;

/// Code that contracts generate beyond this many bytes of distinct shapes runs without sites.
const MAX_SHAPE_BYTES: usize = 8 << 20;

/// Code that no state holds any more is forgotten once this much has come in.
const CODE_CACHE_BYTES: usize = 4 << 20;

/// Identifies runtime code up to its immutables and library addresses (`PUSH32` and `PUSH20` data).
pub fn shape_hash(runtime_code: &[u8]) -> B256 {
    let mut masked = runtime_code.to_vec();
    for (pc, opcode) in instructions(runtime_code).filter(|&(_, opcode)| matches!(opcode, PUSH20 | PUSH32)) {
        masked[pc + 1..runtime_code.len().min(pc + 1 + immediate_size(opcode))].fill(0);
    }
    keccak256(masked)
}

/// Runtime code up to its immutables. All contracts of one shape share their edges.
#[derive(Debug)]
pub struct Shape {
    /// Its [`shape_hash`].
    pub hash: B256,
    /// The first code seen with this shape.
    pub code: Bytes,
    /// The edge of the first site's false outcome.
    pub first_edge: Edge,
    /// Sorted by pc. The selector dispatcher has none.
    pub sites: Vec<Site>,
    /// For each pc, the index of its site, or a number that is no index.
    site_indices: Box<[u32]>,
}

impl Shape {
    /// The test at `pc` and the edge of its false outcome.
    #[inline]
    pub fn probe(&self, pc: usize) -> Option<(Test, Edge)> {
        let index = self.site_indices[pc];
        self.sites.get(index as usize).map(|site| (site.test, self.first_edge + 2 * index))
    }
}

/// One exact piece of code.
#[derive(Debug)]
pub(crate) struct Code {
    pub program: Program,
    /// Absent for init code.
    pub shape: Option<Arc<Shape>>,
    pub units: SharedUnits,
    hash: OnceLock<B256>,
    /// The blocks that have been interpreted, by their first pc.
    seen: Box<[AtomicBool]>,
}

impl Code {
    pub(crate) fn new(program: Program, shape: Option<Arc<Shape>>) -> Self {
        let seen = program.padded().iter().map(|_| AtomicBool::new(false)).collect();
        Self { program, shape, units: SharedUnits::default(), hash: OnceLock::new(), seen }
    }

    pub(crate) fn hash(&self) -> B256 {
        *self.hash.get_or_init(|| keccak256(self.program.code()))
    }

    pub(crate) fn has_seen(&self, pc: usize) -> bool {
        self.seen[pc].load(Ordering::Relaxed)
    }

    /// Reads first, so that workers do not fight over the cache line.
    #[inline]
    pub(crate) fn see(&self, pc: usize) {
        if !self.has_seen(pc) {
            self.seen[pc].store(true, Ordering::Relaxed);
        }
    }
}

/// Whether code is deployed or only constructs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CodeKind {
    Runtime,
    Init,
}

/// Analysed and compiled code, shared by all the EVMs of a campaign.
#[derive(Debug)]
pub struct Engine {
    rules: Rules,
    pub(crate) tiering: Tiering,
    pub(crate) opcodes: OpcodeRules,
    library: Mutex<Library>,
}

#[derive(Debug, Default)]
struct Library {
    /// One map for each [`CodeKind`].
    codes: [FxHashMap<Box<[u8]>, Arc<Code>>; 2],
    bytes_since_sweep: usize,
    shapes: Vec<Arc<Shape>>,
    shapes_by_hash: FxHashMap<B256, Arc<Shape>>,
    shape_bytes: usize,
    edges: Edge,
    arithmetic: FxHashMap<B256, Vec<(u32, Arithmetic)>>,
    compiled: (usize, Duration),
}

impl Engine {
    /// An engine with no code yet.
    ///
    /// # Panics
    /// If the fork is not one of [`Rules::SPECS`].
    pub fn new(rules: Rules, tiering: Tiering) -> Arc<Self> {
        assert!(Rules::SPECS.contains(&rules.spec), "unsupported fork {}", rules.spec);
        Arc::new(Self { rules, tiering, opcodes: opcode_rules(rules.spec), library: Mutex::default() })
    }

    /// The rules it was made with.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Adds [`Test::Wraps`] sites at these pcs to code of this shape. Call before such code is deployed.
    pub fn watch_arithmetic(&self, runtime_code: &[u8], operations: &[(u32, Arithmetic)]) {
        self.library().arithmetic.insert(shape_hash(runtime_code), operations.to_vec());
    }

    /// Shapes in order of first appearance, starting with the `from`th. Their edge ranges are consecutive.
    pub fn shapes(&self, from: usize) -> Vec<Arc<Shape>> {
        self.library().shapes.get(from..).unwrap_or_default().to_vec()
    }

    /// The shape of runtime code that some state holds. Init code has none.
    pub fn shape_of(&self, code: &[u8]) -> Option<Arc<Shape>> {
        self.library().codes[CodeKind::Runtime as usize].get(code)?.shape.clone()
    }

    /// Units compiled, and the time that took.
    pub fn compiled(&self) -> (usize, Duration) {
        self.library().compiled
    }

    pub(crate) fn count_compilation(&self, time: Duration) {
        let compiled = &mut self.library().compiled;
        *compiled = (compiled.0 + 1, compiled.1 + time);
    }

    pub(crate) fn load(&self, bytes: &[u8], kind: CodeKind) -> Arc<Code> {
        let mut library = self.library();
        if let Some(code) = library.codes[kind as usize].get(bytes) {
            return code.clone();
        }
        library.make_room(bytes.len());
        let program = Program::new(bytes);
        let shape = if kind == CodeKind::Runtime { library.shape(&program, &self.opcodes) } else { None };
        let code = Arc::new(Code::new(program, shape));
        library.codes[kind as usize].insert(bytes.into(), code.clone());
        code
    }

    fn library(&self) -> MutexGuard<'_, Library> {
        self.library.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Roughly the bytes that a [`Code`] takes beyond those of its bytecode.
pub(crate) const CODE_OVERHEAD: usize = 256;

impl Library {
    fn make_room(&mut self, bytes: usize) {
        self.bytes_since_sweep += bytes + CODE_OVERHEAD;
        if self.bytes_since_sweep > CODE_CACHE_BYTES {
            self.bytes_since_sweep = 0;
            for codes in &mut self.codes {
                codes.retain(|_, code| Arc::strong_count(code) > 1);
            }
        }
    }

    fn shape(&mut self, program: &Program, opcodes: &OpcodeRules) -> Option<Arc<Shape>> {
        let hash = shape_hash(program.code());
        if let Some(shape) = self.shapes_by_hash.get(&hash) {
            return Some(shape.clone());
        }
        if self.shape_bytes > MAX_SHAPE_BYTES {
            return None;
        }
        let sites = self.sites(hash, program, opcodes);
        if self.edges as usize + 2 * sites.len() > MAX_EDGES {
            return None;
        }
        let mut site_indices: Box<[u32]> = vec![u32::MAX; program.padded().len()].into();
        for (index, site) in sites.iter().enumerate() {
            site_indices[site.pc as usize] = index as u32;
        }
        let code = Bytes::copy_from_slice(program.code());
        let shape = Arc::new(Shape { hash, code, first_edge: self.edges, sites, site_indices });
        self.edges += 2 * shape.sites.len() as Edge;
        self.shape_bytes += shape.code.len() + CODE_OVERHEAD;
        self.shapes.push(shape.clone());
        self.shapes_by_hash.insert(hash, shape.clone());
        Some(shape)
    }

    /// A pc has one site. Where a watched `SUB` also decides a jump, the wrap is what gets reported.
    fn sites(&self, hash: B256, program: &Program, opcodes: &OpcodeRules) -> Vec<Site> {
        let watched = self.arithmetic.get(&hash).into_iter().flatten();
        let mut sites: Vec<Site> = watched
            .filter(|(pc, arithmetic)| program.code().get(*pc as usize) == Some(&arithmetic.opcode))
            .map(|&(pc, arithmetic)| Site { pc, test: Test::Wraps(arithmetic), jump: None })
            .chain(Analysis::new(program, opcodes).sites)
            .collect();
        sites.sort_by_key(|site| site.pc);
        sites.dedup_by_key(|site| site.pc);
        sites
    }
}

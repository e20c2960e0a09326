//! Native code, and the memory that holds it.

use std::fmt;
use std::sync::{LazyLock, Mutex, PoisonError};

use alloy_primitives::U256;
use cranelift_codegen::ir::AbiParam;
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use revm::context_interface::cfg::GasParams;

use crate::lower::lower;
use crate::{Edge, Frame, Helpers, OpcodeRules, Plan, STACK_LIMIT, Signal, Site};

/// What a unit is compiled against.
#[derive(Debug)]
pub struct Target<'a> {
    /// The fork's opcodes.
    pub opcodes: &'a OpcodeRules,
    /// The fork's other prices.
    pub prices: &'a GasParams,
    /// The sites to report, sorted by pc.
    pub sites: &'a [Site],
    /// The edge of the first site's false outcome.
    pub first_edge: Edge,
    /// The host.
    pub helpers: &'a Helpers,
    /// Whether Cranelift checks its input, which is slow.
    pub verify: bool,
}

type Function = unsafe extern "C" fn(frame: *mut Frame, window: *mut U256) -> Signal;

/// The way into a [`Unit`], small enough to keep in a dispatch table.
#[derive(Clone, Copy, Debug)]
pub struct Entrance {
    function: Function,
    window: u16,
    /// The highest stack that it can start on without overflowing.
    max_height: u16,
}

/// Native code for one [`Plan`]. Any thread can run it.
pub struct Unit {
    /// Valid while the unit lives.
    pub entrance: Entrance,
    /// Owns the code. The lock only makes that shareable.
    module: Mutex<Option<JITModule>>,
}

impl fmt::Debug for Unit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Unit({:?})", self.entrance)
    }
}

/// This machine, with the features that it has at run time. Limbs are laid out little-endian.
fn isa(verify: bool) -> Result<OwnedTargetIsa, String> {
    if !cfg!(all(target_endian = "little", target_pointer_width = "64")) {
        return Err("only 64-bit little-endian machines are supported".into());
    }
    let mut flags = settings::builder();
    let chosen = [
        ("opt_level", "none"),
        ("regalloc_algorithm", "backtracking"),
        ("enable_verifier", if verify { "true" } else { "false" }),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
    ];
    for (name, value) in chosen {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}

impl Unit {
    /// Fails if Cranelift does not support this machine, or if the system refuses executable memory.
    pub fn compile(plan: &Plan<'_>, target: &Target<'_>) -> Result<Self, String> {
        static ISAS: LazyLock<[Result<OwnedTargetIsa, String>; 2]> = LazyLock::new(|| [false, true].map(isa));
        let isa = ISAS[usize::from(target.verify)].clone()?;
        let mut module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        let mut context = module.make_context();
        context.func.signature.params = vec![AbiParam::new(I64); 2];
        context.func.signature.returns = vec![AbiParam::new(I8).uext()];
        lower(plan, target, &mut context.func);

        let describe = |error| format!("{error:?}");
        let id = module.declare_anonymous_function(&context.func.signature).map_err(describe)?;
        module.define_function(id, &mut context).map_err(describe)?;
        module.finalize_definitions().map_err(describe)?;
        // SAFETY: the function was declared with this signature, in the machine's C convention.
        let function =
            unsafe { std::mem::transmute::<*const u8, Function>(module.get_finalized_function(id)) };
        let window = plan.start.window as usize;
        let max_height = STACK_LIMIT + window - plan.peak_height();
        let entrance = Entrance { function, window: window as u16, max_height: max_height as u16 };
        Ok(Self { entrance, module: Mutex::new(Some(module)) })
    }
}

impl Entrance {
    /// Whether it can start on a stack of this height.
    #[inline]
    pub fn accepts(&self, height: u64) -> bool {
        height <= u64::from(self.max_height)
    }

    /// Runs until the frame ends or leaves the unit.
    ///
    /// # Safety
    /// The unit must be alive. The frame must be as [`Frame`] describes it and as the helpers expect it. It
    /// must be running the planned program from the planned start, on a stack that holds the window and
    /// that the unit [accepts](Self::accepts). Its environment must have a byte for each of the target's edges.
    #[inline]
    pub unsafe fn run(&self, frame: *mut Frame) -> Signal {
        // SAFETY: guaranteed by the caller.
        unsafe {
            (self.function)(frame, (*frame).stack.add((*frame).height as usize - usize::from(self.window)))
        }
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            // SAFETY: `Entrance::run` requires the unit to be alive, so nothing is running it now.
            unsafe { module.free_memory() };
        }
    }
}

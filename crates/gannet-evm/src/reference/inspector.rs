//! Feeds a [`Tracer`] from revm's inspector hooks, and bounds the transaction's memory.

use alloy_primitives::Log;
use revm::Inspector;
use revm::context::{ContextTr, JournalTr, LocalContextTr};
use revm::handler::FrameResult;
use revm::interpreter::interpreter_types::{Jumps, LoopControl};
use revm::interpreter::{
    CallInputs, CallOutcome, CallScheme, CreateInputs, CreateOutcome, FrameInput, InstructionResult,
    Interpreter,
};
use revm::state::EvmState;

use super::exit_of;
use crate::{CallKind, Entry, Step, Tracer};

/// Bytes of memory that the live frames of a transaction may hold together.
const MEMORY_LIMIT: usize = 256 << 20;

pub(super) struct Adapter<'t> {
    tracer: Option<&'t mut dyn Tracer>,
}

impl<'t> Adapter<'t> {
    pub(super) fn new(tracer: Option<&'t mut dyn Tracer>) -> Self {
        Self { tracer }
    }
}

impl<C: ContextTr<Journal: JournalTr<State = EvmState>>> Inspector<C> for Adapter<'_> {
    fn step(&mut self, interpreter: &mut Interpreter, _: &mut C) {
        let Some(tracer) = &mut self.tracer else { return };
        // revm runs a `STOP` for empty init code, though not for an account without code.
        if interpreter.bytecode.is_empty() {
            return;
        }
        tracer.step(&Step {
            pc: interpreter.bytecode.pc(),
            opcode: interpreter.bytecode.opcode(),
            stack: interpreter.stack.data(),
            memory: &interpreter.memory.context_memory(),
            gas: interpreter.gas.remaining(),
        });
    }

    fn step_end(&mut self, interpreter: &mut Interpreter, context: &mut C) {
        if context.local().shared_memory_buffer().borrow().len() > MEMORY_LIMIT {
            // The instruction may already have chosen to call or return.
            interpreter.bytecode.action().take();
            interpreter.bytecode.reset_action();
            interpreter.halt(InstructionResult::MemoryLimitOOG);
        }
    }

    fn log(&mut self, _: &mut C, log: Log) {
        let Some(tracer) = &mut self.tracer else { return };
        tracer.log(log.address, log.topics(), &log.data.data);
    }

    fn call(&mut self, context: &mut C, call: &mut CallInputs) -> Option<CallOutcome> {
        self.tracer.as_mut()?.enter(&Entry {
            kind: match call.scheme {
                CallScheme::Call => CallKind::Call,
                CallScheme::CallCode => CallKind::CallCode,
                CallScheme::DelegateCall => CallKind::DelegateCall,
                CallScheme::StaticCall => CallKind::StaticCall,
            },
            caller: call.caller,
            address: call.target_address,
            code_address: call.bytecode_address,
            code: call.known_bytecode.1.original_byte_slice(),
            value: call.value.get(),
            input: &call.input.as_bytes(context),
            gas: call.gas_limit,
            is_static: call.is_static,
        });
        None
    }

    fn create(&mut self, context: &mut C, create: &mut CreateInputs) -> Option<CreateOutcome> {
        let tracer = self.tracer.as_mut()?;
        let address = create.created_address(context.journal().evm_state()[&create.caller()].info.nonce);
        tracer.enter(&Entry {
            kind: CallKind::Create,
            caller: create.caller(),
            address,
            code_address: address,
            code: create.init_code(),
            value: create.value(),
            input: &[],
            gas: create.gas_limit(),
            is_static: false,
        });
        None
    }

    fn frame_end(&mut self, _: &mut C, _: &FrameInput, result: &mut FrameResult) {
        let Some(tracer) = &mut self.tracer else { return };
        tracer.exit(&exit_of(result));
    }
}

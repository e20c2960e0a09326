//! Tier 0. It runs constructors, cold code and everything that is traced.

use alloy_primitives::U256;
use gannet_jit::{
    Environment, STACK_LIMIT, Status, Test, evaluate, immediate_size, quantity_operands, read_by_limb,
};
use revm::bytecode::opcode::*;

use crate::Step;
use crate::bytes::copy_padded;
use crate::call::{Call, Flow, small};
use crate::engine::Code;
use crate::feedback::probe;
use crate::host::Host;

struct Interpreter<'a> {
    host: &'a mut Host,
    call: &'a mut Call,
    code: &'a Code,
    stack: &'a mut [U256; STACK_LIMIT],
    height: usize,
    pc: usize,
}

/// Runs a frame from `call.pc` to its end. Also gives the number of instructions that took.
pub(crate) fn interpret(host: &mut Host, call: &mut Call) -> (Status, u64) {
    // SAFETY: the host keeps its code alive until the next `restore`, which is never inside a transaction.
    let code = unsafe { &*std::sync::Arc::as_ptr(&host.codes[call.code].shared) };
    // SAFETY: each depth has its own stack of this size in the arena, and any bytes are a valid word.
    let stack = unsafe { &mut *call.stack.cast() };
    let (height, pc) = (call.height as usize, call.pc as usize);
    code.see(pc);
    let is_traced = host.tracer().is_some();
    let interpreter = Interpreter { host, call, code, stack, height, pc };
    if is_traced { interpreter.run::<true>() } else { interpreter.run::<false>() }
}

/// Gives each pure opcode its own arm, so that [`evaluate`] is specialised and the loop has one dispatch.
macro_rules! match_with_pure_arms {
    ($this:ident, $opcode:ident, [$($pure:ident)*], [$($probed:ident)*], { $($arms:tt)* }) => {
        match $opcode {
            $($pure => $this.compute::<$pure>(),)*
            $($probed => {
                $this.probe();
                $this.compute::<$probed>();
            })*
            $($arms)*
        }
    };
}

impl Interpreter<'_> {
    fn run<const TRACED: bool>(mut self) -> (Status, u64) {
        let mut steps = 0;
        loop {
            steps += 1;
            if let Err(status) = self.step::<TRACED>() {
                return (status, steps);
            }
        }
    }

    #[inline(always)]
    fn step<const TRACED: bool>(&mut self) -> Flow {
        let opcode = self.code.program.padded()[self.pc];
        if TRACED {
            self.trace(opcode)?;
        }
        let rule = self.host.engine.opcodes[usize::from(opcode)];
        self.call.gas -= i64::from(rule.gas);
        let deepest = self.height.wrapping_sub(usize::from(rule.inputs));
        if !rule.exists || deepest > STACK_LIMIT - usize::from(rule.outputs) {
            return Err(Status::Halt);
        }
        match_with_pure_arms!(
            self,
            opcode,
            [DIV SDIV MOD SMOD ADDMOD MULMOD SIGNEXTEND ISZERO AND OR NOT BYTE SHL SHR SAR CLZ],
            [ADD MUL SUB XOR LT GT SLT SGT EQ],
            {
                STOP => return Err(Status::Success),
                INVALID => return Err(Status::Invalid),
                JUMP => return self.jump(),
                JUMPI => return self.branch(),
                JUMPDEST => self.code.see(self.pc),
                POP => self.height -= 1,
                PUSH0..=PUSH32 => {
                    self.push(self.code.program.immediate(self.pc));
                    self.pc += immediate_size(opcode);
                }
                DUP1..=DUP16 => self.push(read_by_limb(&self.stack[deepest])),
                SWAP1..=SWAP16 => {
                    let (top, deep) = (self.pop(), read_by_limb(&self.stack[deepest]));
                    self.stack[deepest] = top;
                    self.push(deep);
                }
                MLOAD | MSTORE | MSTORE8 => self.access_memory(opcode)?,
                CALLDATALOAD => {
                    let mut word = [0; 32];
                    copy_padded(&mut word, self.call.calldata(), small(&self.stack[deepest]));
                    self.stack[deepest] = U256::from_be_bytes(word);
                }
                _ => match self.context(opcode) {
                    Some(word) => self.push(word),
                    None => self.ask_host(opcode, deepest, rule.outputs > 0)?,
                },
            }
        );
        self.pc += 1;
        Ok(())
    }

    fn trace(&mut self, opcode: u8) -> Flow {
        let gas = u64::try_from(self.call.gas_left()).map_err(|_| Status::OutOfGas)?;
        let (stack, memory) = (&self.stack[..self.height], self.call.bytes(&self.call.whole_memory()));
        if let Some(tracer) = self.host.tracer() {
            tracer.step(&Step { pc: self.pc, opcode, stack, memory, gas });
        }
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, word: U256) {
        self.stack[self.height] = word;
        self.height += 1;
    }

    #[inline(always)]
    fn pop(&mut self) -> U256 {
        self.height -= 1;
        read_by_limb(&self.stack[self.height])
    }

    #[inline(always)]
    fn compute<const OPCODE: u8>(&mut self) {
        let inputs = const { OpCode::new_or_unknown(OPCODE).inputs() };
        let mut operand = |position| if position < inputs { self.pop() } else { U256::ZERO };
        let result = evaluate(OPCODE, operand(0), operand(1), operand(2));
        self.push(result);
    }

    #[inline(always)]
    fn probe(&mut self) {
        if let Some((test, edge)) = self.code.shape.as_ref().and_then(|shape| shape.probe(self.pc)) {
            let (top, second) =
                (read_by_limb(&self.stack[self.height - 1]), read_by_limb(&self.stack[self.height - 2]));
            let (left, right) = if test == Test::Zero { (second, U256::ZERO) } else { (top, second) };
            probe(&mut self.host.environment, test, edge, left, right);
        }
    }

    /// Every loop jumps, so this is where a lack of gas has to be noticed at the latest.
    #[inline(always)]
    fn jump(&mut self) -> Flow {
        let target = self.pop();
        self.pc = self.code.program.destination(target).ok_or(Status::Halt)?;
        self.host.poll(self.call)
    }

    #[inline(always)]
    fn branch(&mut self) -> Flow {
        self.probe();
        let (target, condition) = (self.pop(), self.pop());
        if condition.is_zero() {
            self.pc += 1;
            self.code.see(self.pc);
            return Ok(());
        }
        self.push(target);
        self.jump()
    }

    #[inline(always)]
    fn access_memory(&mut self, opcode: u8) -> Flow {
        let offset = self.pop();
        let span = self.call.span(small(&offset), if opcode == MSTORE8 { 1 } else { 32 })?;
        if opcode == MLOAD {
            self.push(U256::from_be_bytes::<32>(self.call.bytes(&span).try_into().expect("one word")));
            return Ok(());
        }
        let word = self.pop();
        match self.call.bytes_mut(&span) {
            [byte] => *byte = word.byte(0),
            bytes => bytes[..32].copy_from_slice(&word.to_be_bytes::<32>()),
        }
        Ok(())
    }

    /// The word that an instruction reads from the frame or the environment, if it is of that kind.
    #[inline(always)]
    fn context(&self, opcode: u8) -> Option<U256> {
        Some(match opcode {
            ADDRESS => self.call.address,
            CALLER => self.call.caller,
            CALLVALUE => self.call.value,
            CALLDATASIZE => U256::from(self.call.calldata_size),
            RETURNDATASIZE => U256::from(self.call.return_data_size),
            CODESIZE => U256::from(self.code.program.code().len()),
            PC => U256::from(self.pc),
            MSIZE => U256::from(self.call.whole_memory().len()),
            GAS => U256::from(self.call.gas_left() as u64),
            _ => self.host.environment.words[Environment::index(opcode)?],
        })
    }

    #[inline(always)]
    fn ask_host(&mut self, opcode: u8, deepest: usize, has_result: bool) -> Flow {
        if opcode == EXP {
            self.probe();
        }
        let result = operate(self.host, opcode, self.call, &mut self.stack[deepest..self.height])?;
        self.height = deepest;
        if has_result {
            self.push(result);
        }
        Ok(())
    }
}

/// Keeps the host's large instructions out of the loop.
#[inline(never)]
fn operate(host: &mut Host, opcode: u8, call: &mut Call, operands: &mut [U256]) -> Flow<U256> {
    for (depth, operand) in operands.iter_mut().rev().enumerate() {
        if quantity_operands(opcode) >> depth & 1 == 1 {
            *operand = U256::from(small(operand));
        }
    }
    host.operate(opcode, call, operands)
}

//! Runs a step natively, and keeps track of what it means for the attackers.

use alloy_primitives::{Address, Selector};
use gannet_evm::{Block, CallKind, Checkpoint, Event, EventKind, Evm, Machine, Snapshot, Status};

use crate::actors::{self, is_attacker};
use crate::oracle::hash;
use crate::world::Helpers;
use crate::{ACTORS, CALLBACK_GAS, Oracle, Role, SCRIPT, Step, World, role_of, script};

/// What a sequence has led to besides the EVM's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The current block.
    pub block: Block,
    /// The wei that the attackers together have gained. Negative while they have paid in.
    pub gain: i128,
    /// Whether an honest call has named an attacker, so that gains and takeovers may be by consent.
    pub consented: bool,
    /// Whether a helper of the contract under test was called directly, which switches properties off.
    pub strayed: bool,
    /// The highest gain so far. Only a higher one is news.
    pub(crate) peak: i128,
    /// The wei that attackers' steps have sent to strangers.
    pub(crate) leaked: i128,
    /// Whether the state or the block has changed since the properties were checked.
    pub(crate) is_unchecked: bool,
    /// A Bloom filter of who has called what, to tell kinds of sequences apart.
    pub(crate) history: u64,
}

impl Position {
    pub(crate) fn at(block: Block) -> Self {
        Self {
            block,
            gain: 0,
            consented: false,
            strayed: false,
            peak: 0,
            leaked: 0,
            is_unchecked: false,
            history: 0,
        }
    }
}

/// A state to resume from, on any worker.
#[derive(Clone)]
pub struct State {
    /// The EVM's part.
    pub snapshot: Snapshot,
    /// The rest.
    pub position: Position,
}

/// A point to undo to, valid as long as its checkpoint is.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    checkpoint: Checkpoint,
    position: Position,
}

/// A call to an attacker contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Callback {
    /// Who called.
    pub from: Address,
    /// The attacker.
    pub to: Address,
    /// Zero for plain ether.
    pub selector: Selector,
    /// Whether it was static, so that only an `Answer` serves it.
    pub is_static: bool,
    /// Whether it had too little gas for anything but accepting or refusing.
    pub stipend: bool,
}

/// A step whose transaction has run, with its script still loaded.
#[derive(Clone, Copy)]
pub(crate) struct Running {
    pub status: Status,
    /// Just before the transaction.
    pub loaded: Checkpoint,
    start: Checkpoint,
}

/// The cheap signs of a step.
#[derive(Clone, Copy, Default)]
pub(crate) struct Signs {
    pub changed: bool,
    /// A call ended in a panic or `0xfe` that an oracle may mind, or an event means failure.
    pub failed: bool,
    pub taken_over: bool,
    pub gained: bool,
    pub leaked: bool,
    pub spoilt: bool,
}

pub(crate) struct Runner<'w> {
    world: &'w World,
    pub position: Position,
    pub callbacks: Vec<Callback>,
    pub created: Vec<Address>,
    buffer: Vec<u8>,
}

impl<'w> Runner<'w> {
    /// A runner, and its EVM in the root state.
    pub(crate) fn new(world: &'w World) -> (Self, Evm) {
        let mut evm = Evm::new(world.engine.clone());
        evm.restore(&world.root.snapshot);
        evm.set_block(&world.first_block);
        let attackers = ACTORS.iter().filter(|actor| actor.role == Role::AttackerContract);
        attackers.map(|actor| &actor.address).chain(&world.stand_ins).for_each(|address| evm.watch(*address));
        let position = world.root.position;
        (Self { world, position, callbacks: Vec::new(), created: Vec::new(), buffer: Vec::new() }, evm)
    }

    /// Runs a whole step, calling `observe` after its own transaction.
    pub(crate) fn run<T>(
        &mut self,
        evm: &mut Evm,
        step: &Step,
        observe: impl FnOnce(&Evm, Status) -> T,
    ) -> T {
        let running = self.start(evm, step);
        let observed = observe(evm, running.status);
        let signs = self.read(evm, step, running);
        self.finish(evm, step, running, signs);
        observed
    }

    #[inline]
    pub(crate) fn start(&mut self, evm: &mut Evm, step: &Step) -> Running {
        if !step.advance.is_none() {
            step.advance.apply(&mut self.position.block);
            evm.set_block(&self.position.block);
            self.position.is_unchecked = true;
        }
        let start = evm.checkpoint();
        if step.is_scripted() {
            script::load(step, &mut self.buffer, &mut |tx| _ = evm.execute(tx));
        }
        let loaded = evm.checkpoint();
        Running { status: evm.execute(&self.world.transaction(&step.call)), loaded, start }
    }

    /// Reads the signs of the transaction that [`start`](Self::start) ran, and moves the position on.
    #[inline]
    pub(crate) fn read(&mut self, evm: &Evm, step: &Step, running: Running) -> Signs {
        let mut signs = Signs { changed: evm.checkpoint() != running.loaded, ..Signs::default() };
        signs.failed = match running.status {
            Status::Invalid => true,
            Status::Revert => self.minds_output(evm.output()),
            _ => false,
        } || self.world.has_alarm(evm);
        self.callbacks.clear();
        self.created.clear();
        let mut has_paid = false;
        for event in evm.events() {
            has_paid |= self.read_event(evm, step, event, &mut signs);
        }
        if signs.changed && step.is_scripted() && !has_paid && step.call.value.is_zero() {
            signs.changed = !self.created.is_empty() || evm.writes().any(|write| write.address != SCRIPT);
        }
        if signs.changed {
            self.record(evm, step, has_paid, &mut signs);
        }
        signs
    }

    #[inline]
    pub(crate) fn finish(&mut self, evm: &mut Evm, step: &Step, running: Running, signs: Signs) {
        match (step.is_scripted(), signs.changed || signs.taken_over) {
            (true, true) => _ = evm.execute(&script::clearing()),
            (true, false) => evm.rollback(running.start),
            (false, _) => {}
        }
    }

    #[inline]
    fn minds_output(&self, output: &[u8]) -> bool {
        const PANIC: [u8; 4] = <alloy_sol_types::Panic as alloy_sol_types::SolError>::SELECTOR;
        output.len() == 36 && output.starts_with(&PANIC) && self.minds_panic(output[35] == 1)
    }

    #[inline]
    fn minds_panic(&self, is_assertion: bool) -> bool {
        self.world.is_on(if is_assertion { Oracle::Assertion } else { Oracle::Panic })
    }

    /// Returns whether the event moved ether.
    fn read_event(&mut self, evm: &Evm, step: &Step, event: &Event, signs: &mut Signs) -> bool {
        let Event { from, to, value, reverted, .. } = *event;
        let world = self.world;
        match event.kind {
            EventKind::Invalid => signs.failed = true,
            EventKind::Panic => signs.failed |= self.minds_panic(value == 1),
            EventKind::SelfDestruct if !reverted => {
                let is_any = world.is_on(Oracle::AnySelfdestruct);
                signs.taken_over |= is_any || is_attacker(to) && world.is_on(Oracle::Selfdestruct);
                signs.spoilt |= from == world.main();
            }
            EventKind::SelfDestruct => {}
            EventKind::Call { kind: CallKind::Create, .. } => self.created.extend((!reverted).then_some(to)),
            EventKind::Call { kind: CallKind::DelegateCall | CallKind::CallCode, .. } => {
                let is_hijack = !reverted && is_attacker(to);
                signs.taken_over |= is_hijack && world.is_on(Oracle::Delegatecall);
                signs.spoilt |= is_hijack && from == world.main();
            }
            EventKind::Call { selector, is_static, gas, .. } => {
                let answers = role_of(to) == Some(Role::AttackerContract) || world.stand_ins.contains(&to);
                if answers && from != SCRIPT {
                    let selector = selector.map_or(Selector::ZERO, Selector::from);
                    self.callbacks.push(Callback {
                        from,
                        to,
                        selector,
                        is_static,
                        stipend: gas < CALLBACK_GAS,
                    });
                }
            }
        }
        let is_payment = matches!(event.kind, EventKind::Call { .. } | EventKind::SelfDestruct);
        let pays = is_payment && !reverted && (!value.is_zero() || event.kind == EventKind::SelfDestruct);
        if pays
            && world.is_on(Oracle::EtherLeak)
            && is_attacker(step.call.sender)
            && world.is_stranger(evm, to)
        {
            self.position.leaked = self.position.leaked.saturating_add(value.saturating_to());
            signs.leaked = true;
        }
        pays
    }

    #[inline]
    fn record(&mut self, evm: &Evm, step: &Step, has_paid: bool, signs: &mut Signs) {
        let (world, position, call) = (self.world, &mut self.position, &step.call);
        let by_attacker = is_attacker(call.sender);
        position.is_unchecked = true;
        position.consented = position.consented || !by_attacker && world.names_attacker(call);
        position.history |= 1 << (hash((call.selector(), by_attacker, step.is_scripted())) % 64);
        if world.helpers == Helpers::Exposed {
            call.visit(&mut |call| position.strayed |= call.target != world.main());
        }
        if has_paid || !call.value.is_zero() && is_attacker(call.target) {
            position.gain = actors::gain(evm);
        } else if by_attacker {
            position.gain -= call.value.saturating_to::<i128>();
        }
        signs.gained = position.gain > position.peak && world.is_on(Oracle::EtherTheft);
        signs.leaked &= position.leaked.saturating_add(position.gain.min(0)) > 0;
        position.peak = position.peak.max(position.gain);
    }

    #[inline]
    pub(crate) fn mark(&self, evm: &Evm) -> Mark {
        Mark { checkpoint: evm.checkpoint(), position: self.position }
    }

    #[inline]
    pub(crate) fn rollback(&mut self, evm: &mut Evm, mark: &Mark) {
        evm.rollback(mark.checkpoint);
        self.move_to(evm, &mark.position);
    }

    pub(crate) fn restore(&mut self, evm: &mut Evm, state: &State) {
        evm.restore(&state.snapshot);
        self.position = state.position;
        evm.set_block(&state.position.block);
    }

    #[inline]
    fn move_to(&mut self, evm: &mut Evm, position: &Position) {
        if position.block != self.position.block {
            evm.set_block(&position.block);
        }
        self.position = *position;
    }
}

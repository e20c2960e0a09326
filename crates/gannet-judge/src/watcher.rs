//! The hot path: runs a step and notices, for a few ns, whether the judge should look at it.

use alloy_primitives::Address;
use gannet_evm::{Channel, Edge, Evm, Status};
use rustc_hash::FxHashSet;

use crate::lab::Lab;
use crate::oracle::{hash, property};
use crate::patience::Patience;
use crate::runner::{Runner, Running, Signs};
use crate::screen::Screen;
use crate::{Callback, Finding, Function, Kind, Mark, Oracle, Position, Result, State, Step, World};

/// Which transaction the EVM's accessors describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The step's own, which ended like this.
    Step(Status),
    /// The check of `World::properties[index]`.
    Property(usize),
}

/// What came of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// How its transaction ended.
    pub status: Status,
    /// Whether it changed the EVM's state.
    pub changed: bool,
    /// Whether it may show something new. Pass the whole sequence to [`Watcher::investigate`].
    pub suspicious: bool,
    /// Whether it shows a finding that is already known.
    pub recurred: bool,
    /// Whether the state is not worth going on from, as the contract under test is destroyed or hijacked.
    pub spoilt: bool,
}

/// One worker's runner and oracles. All its methods take the same `Evm`, from [`Watcher::new`].
pub struct Watcher<'w> {
    world: &'w World,
    runner: Runner<'w>,
    screen: Screen<'w>,
    patience: Patience,
    /// This worker's copy of the part of the docket that it has met.
    known: FxHashSet<u64>,
    /// The properties that are not known to be broken.
    open_properties: Vec<usize>,
    lab: Option<Box<Lab<'w>>>,
}

impl<'w> Watcher<'w> {
    /// A watcher, and an EVM in the root state that listens on channel 0.
    pub fn new(world: &'w World) -> (Self, Evm) {
        let (runner, evm) = Runner::new(world);
        let watcher = Self {
            world,
            runner,
            screen: Screen::new(world),
            patience: Patience::new(),
            known: FxHashSet::default(),
            open_properties: (0..world.properties.len()).filter(|_| world.is_on(Oracle::Property)).collect(),
            lab: None,
        };
        (watcher, evm)
    }

    /// Runs `step` and then, if it could matter, the properties. `observe` is called after each of those
    /// transactions.
    #[inline]
    pub fn run(&mut self, evm: &mut Evm, step: &Step, mut observe: impl FnMut(&Evm, Phase)) -> Outcome {
        let running = self.runner.start(evm, step);
        let status = running.status;
        observe(evm, Phase::Step(status));
        let signs = self.runner.read(evm, step, running);
        let mut outcome = Outcome {
            status,
            changed: signs.changed,
            suspicious: false,
            recurred: false,
            spoilt: signs.spoilt,
        };
        self.patience.earn();
        let wrapped = signs.changed && self.world.switches.watches_wraps() && self.screen.has_wrapped(evm);
        if signs.failed | signs.taken_over | signs.gained | signs.leaked | wrapped {
            self.look_closer(evm, step, running, signs, &mut outcome);
        }
        self.runner.finish(evm, step, running, signs);

        let position = &mut self.runner.position;
        if position.is_unchecked && status.is_success() && !position.strayed {
            position.is_unchecked = false;
            let checkpoint = evm.checkpoint();
            for at in (0..self.open_properties.len()).rev() {
                let index = self.open_properties[at];
                // It held before and nothing that it read has changed. Other channels log whole paths.
                if evm.would_repeat(index) && evm.channel() == Channel(0) {
                    continue;
                }
                let status = evm.execute(&self.world.property_transaction(index));
                observe(evm, Phase::Property(index));
                let holds = property::holds(status, evm.output());
                if self.world.has_alarm(evm) {
                    outcome.suspicious |= self.patience.admits(hash((index, evm.gas_used())), 0);
                }
                evm.rollback(checkpoint);
                if holds {
                    evm.note_reads(index);
                } else {
                    self.see_broken(at, &mut outcome);
                }
            }
        }
        outcome
    }

    #[cold]
    fn look_closer(
        &mut self,
        evm: &mut Evm,
        step: &Step,
        running: Running,
        signs: Signs,
        outcome: &mut Outcome,
    ) {
        let position = self.runner.position;
        let call = &step.call;
        let function = self.world.function_of(call).map(Function::prefix);
        let manner =
            hash((function, call.is_reentered(), self.world.is_attacker(call.sender), position.consented));
        let may_trace = signs.failed || signs.taken_over || self.patience.may_trace(manner);
        let (sightings, work) = self.screen.sight(evm, step, running, may_trace);
        if work > 0 {
            self.patience.count_trace(manner, work);
        }
        let mut settled = Vec::new();
        for &(kind, identity) in sightings {
            if kind == Kind::EtherTheft && !signs.gained || kind == Kind::EtherLeak && !signs.leaked {
                continue;
            }
            if self.known.contains(&identity)
                || self.world.docket.has(identity) && self.known.insert(identity)
            {
                outcome.recurred = true;
                settled.extend((kind == Kind::Overflow).then_some(identity));
            } else {
                let is_late = position.block.timestamp != self.world.first_block.timestamp;
                let sort = hash((identity, manner, is_late, position.strayed));
                outcome.suspicious |= self.patience.admits(sort, position.history);
            }
        }
        settled.into_iter().for_each(|identity| self.screen.settle(identity));
    }

    #[cold]
    fn see_broken(&mut self, at: usize, outcome: &mut Outcome) {
        let identity = property::identity(&self.world.properties[self.open_properties[at]]);
        if self.world.docket.has(identity) {
            self.open_properties.remove(at);
            outcome.recurred = true;
        } else {
            outcome.suspicious |= self.patience.admits(identity, self.runner.position.history);
        }
    }

    /// Runs `step` with no oracle, to get back to a state that was judged before.
    pub fn rerun(&mut self, evm: &mut Evm, step: &Step) -> Status {
        self.runner.run(evm, step, |_, status| status)
    }

    /// Whether the watcher reads the hits of `edge`, so that it must not be muted. It does for a wrap until
    /// that is a finding.
    pub fn needs(&mut self, edge: Edge) -> bool {
        self.world.switches.watches_wraps() && self.screen.is_open_wrap(edge)
    }

    /// The calls to attacker contracts during the last step, in order, those of nested calls included.
    #[inline]
    pub fn callbacks(&self) -> &[Callback] {
        &self.runner.callbacks
    }

    /// The contracts that the last step created.
    #[inline]
    pub fn created(&self) -> &[Address] {
        &self.runner.created
    }

    /// Judges `steps`, which lead from the root to a suspicious outcome. Returns the findings and notes
    /// that no worker has had yet, minimised and confirmed. With no steps it checks the root's properties,
    /// which one worker must do at the start.
    pub fn investigate(&mut self, steps: &[Step]) -> Result<Vec<Finding>> {
        let world = self.world;
        let lab = self.lab.get_or_insert_with(|| Lab::new(world).into());
        let findings = lab.investigate(steps, &world.docket)?;
        let work = std::mem::take(&mut lab.work);
        if findings.iter().all(|finding| finding.verdict.excuse.is_some()) {
            self.patience.spend(work);
        }
        Ok(findings)
    }

    /// Use this in place of `Evm::listen`, since the watcher switches channels and back.
    #[inline]
    pub fn listen(&mut self, evm: &mut Evm, channel: Channel) {
        self.screen.listen(evm, channel);
    }

    /// The block and the attackers' gain.
    #[inline]
    pub fn position(&self) -> &Position {
        &self.runner.position
    }

    /// A point to undo to.
    #[inline]
    pub fn mark(&self, evm: &Evm) -> Mark {
        self.runner.mark(evm)
    }

    /// Undoes the steps since `mark`.
    #[inline]
    pub fn rollback(&mut self, evm: &mut Evm, mark: &Mark) {
        self.runner.rollback(evm, mark);
    }

    /// The current state.
    pub fn save(&self, evm: &mut Evm) -> State {
        State { snapshot: evm.snapshot(), position: self.runner.position }
    }

    /// Goes to `state`.
    pub fn restore(&mut self, evm: &mut Evm, state: &State) {
        self.runner.restore(evm, state);
    }
}

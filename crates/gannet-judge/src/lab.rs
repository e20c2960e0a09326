//! An EVM of the judge's own, for running many variants of one sequence quickly.

use gannet_evm::{Block, Channel, Evm, Machine, Reference, Status};
use rustc_hash::FxHashSet;

use crate::oracle::{self, payment, property};
use crate::runner::Runner;
use crate::screen::{Screen, TRACE_WORK};
use crate::{Error, Kind, Mark, Position, Result, Step, Verdict, World};

/// The EVM frees memory only when it is restored.
const STEPS_BETWEEN_RESTORES: u64 = 10_000;

pub(crate) struct Lab<'w> {
    pub world: &'w World,
    pub evm: Evm,
    /// Roughly the transactions run, for budgets.
    pub work: u64,
    runner: Runner<'w>,
    screen: Screen<'w>,
    /// The steps that led to the current state, each with the point before it. Variants share a start.
    played: Vec<(Step, Mark, Status)>,
    since_restore: u64,
    reference: Option<Reference>,
}

impl<'w> Lab<'w> {
    pub(crate) fn new(world: &'w World) -> Self {
        let (runner, mut evm) = Runner::new(world);
        let mut screen = Screen::new(world);
        screen.listen(&mut evm, Channel::ALL);
        Self { world, evm, work: 0, runner, screen, played: Vec::new(), since_restore: 0, reference: None }
    }

    /// Goes to the state after `steps`.
    pub(crate) fn play(&mut self, steps: &[Step]) -> Position {
        if self.since_restore > STEPS_BETWEEN_RESTORES {
            self.runner.restore(&mut self.evm, &self.world.root);
            self.played.clear();
            self.since_restore = 0;
        }
        let shared = self.played.iter().zip(steps).take_while(|(played, step)| played.0 == **step).count();
        if let Some((_, mark, _)) = self.played.get(shared) {
            self.runner.rollback(&mut self.evm, mark);
        }
        self.played.truncate(shared);
        for step in &steps[shared..] {
            let mark = self.runner.mark(&self.evm);
            let status = self.run(step);
            self.played.push((step.clone(), mark, status));
        }
        self.runner.position
    }

    /// Which of `steps` succeed.
    pub(crate) fn successes(&mut self, steps: &[Step]) -> Vec<bool> {
        self.play(steps);
        self.played.iter().map(|(_, _, status)| status.is_success()).collect()
    }

    /// Runs `experiment` after `steps`, and undoes all that it does.
    pub(crate) fn after<T>(&mut self, steps: &[Step], experiment: impl FnOnce(&mut Self) -> T) -> T {
        self.play(steps);
        self.aside(experiment)
    }

    /// Runs `experiment` from here and undoes all that it does. It must not call [`play`](Self::play).
    pub(crate) fn aside<T>(&mut self, experiment: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.runner.mark(&self.evm);
        let result = experiment(self);
        self.runner.rollback(&mut self.evm, &mark);
        result
    }

    /// Runs one step of an experiment.
    pub(crate) fn run(&mut self, step: &Step) -> Status {
        self.run_observed(step, |_, status| status)
    }

    /// The same, calling `observe` while the EVM still describes the step's own transaction.
    pub(crate) fn run_observed<T>(&mut self, step: &Step, observe: impl FnOnce(&Evm, Status) -> T) -> T {
        self.count(1);
        self.runner.run(&mut self.evm, step, observe)
    }

    /// Runs the steps of an experiment, and gives the attackers' gain.
    pub(crate) fn run_all(&mut self, steps: &[Step]) -> i128 {
        steps.iter().for_each(|step| _ = self.run(step));
        self.runner.position.gain
    }

    /// Changes the block within an experiment.
    pub(crate) fn change_block(&mut self, change: impl FnOnce(&mut Block)) {
        change(&mut self.runner.position.block);
        self.evm.set_block(&self.runner.position.block);
    }

    fn count(&mut self, transactions: u64) {
        self.work += transactions;
        self.since_restore += transactions;
    }

    /// The position after `steps`, if their last one does what has this kind and identity.
    pub(crate) fn shows(&mut self, steps: &[Step], kind: Kind, identity: u64) -> Option<Position> {
        let world = self.world;
        if kind == Kind::Property {
            let index = world.properties.iter().position(|it| property::identity(it) == identity)?;
            return self.after(steps, |lab| {
                let status = lab.evm.execute(&world.property_transaction(index));
                (!property::holds(status, lab.evm.output())).then_some(lab.runner.position)
            });
        }
        let (last, before) = steps.split_last()?;
        self.after(before, |lab| {
            lab.count(1);
            let running = lab.runner.start(&mut lab.evm, last);
            let signs = lab.runner.read(&lab.evm, last, running);
            let is_flagged = match kind {
                Kind::Overflow => signs.changed && lab.screen.has_wrapped(&lab.evm),
                Kind::EtherLeak => signs.leaked,
                _ => signs.failed | signs.taken_over,
            };
            if !is_flagged {
                return None;
            }
            let is_seen = if kind == Kind::Overflow {
                // Whether a wrap lasts depends on the data, not only on the path.
                lab.count(TRACE_WORK);
                lab.evm.rollback(running.loaded);
                let verdicts = oracle::examine(world, &mut lab.evm, &world.transaction(&last.call));
                verdicts.iter().any(|verdict| verdict.identity == identity)
            } else {
                let (sightings, work) = lab.screen.sight(&mut lab.evm, last, running, true);
                lab.work += work;
                sightings.contains(&(kind, identity))
            };
            is_seen.then_some(lab.runner.position)
        })
    }

    /// The edges that `steps` take, and how each function that they call ends.
    pub(crate) fn coverage(&mut self, steps: &[Step]) -> FxHashSet<u64> {
        let world = self.world;
        let mut covered = FxHashSet::default();
        self.after(&[], |lab| {
            for step in steps {
                lab.run_observed(step, |evm, status| {
                    let edges = evm.hits().iter().map(|hit| hit.edge);
                    covered.extend(edges.filter(|edge| !world.is_scaffolding(*edge)).map(u64::from));
                    // The dispatcher has no edges, so a function without a branch would not show.
                    let function = world.function_of(&step.call).map(|function| &function.signature);
                    covered.insert(oracle::hash((step.call.target, function, status)));
                });
            }
        });
        covered
    }

    /// All that the oracles see at the end of `steps`, before any excuse.
    pub(crate) fn verdicts(&mut self, steps: &[Step]) -> Vec<Verdict> {
        self.after(&steps[..steps.len().saturating_sub(1)], |lab| {
            lab.count(TRACE_WORK);
            let mut block = lab.runner.position.block;
            let verdicts = conclude(lab.world, &mut lab.evm, &mut block, steps.last());
            lab.change_block(|current| *current = block);
            verdicts
        })
    }

    /// Fails unless stock revm comes to the same verdict.
    pub(crate) fn confirm(&mut self, steps: &[Step], verdict: &Verdict) -> Result<()> {
        let world = self.world;
        let mut reference = match &self.reference {
            Some(reference) => reference.clone(),
            None => self.reference.insert(world.reference()?).clone(),
        };
        let mut block = world.first_block;
        for step in &steps[..steps.len().saturating_sub(1)] {
            world.play(&mut reference, &mut block, step, None);
        }
        if conclude(world, &mut reference, &mut block, steps.last()).contains(verdict) {
            return Ok(());
        }
        Err(Error::Internal(format!("stock revm does not confirm \"{}\" after {steps:?}", verdict.title)))
    }
}

fn conclude<M: Machine>(
    world: &World,
    machine: &mut M,
    block: &mut Block,
    last: Option<&Step>,
) -> Vec<Verdict> {
    let seen = last.map(|step| {
        world.stage(machine, block, step, |machine, tx| {
            let verdicts = oracle::examine(world, machine, tx);
            machine.transact(tx, None);
            verdicts
        })
    });
    let mut verdicts: Vec<_> =
        seen.into_iter().flatten().filter_map(|it| payment::complete(world, it, machine)).collect();
    verdicts.extend(property::examine(world, machine));
    verdicts
}

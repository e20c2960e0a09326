//! Snapshots and checkpoints on two EVMs of one engine, against plain copies of stock revm's state.

use std::collections::BTreeSet;

use alloy_primitives::U256;
use gannet_evm::{Checkpoint, Engine, Evm, Machine, Reference, Snapshot, Tiering};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::case::Case;
use crate::compare::{Agreement, same_receipt, same_state};
use crate::generate;
use crate::words::{pick, word};

struct Worker {
    evm: Evm,
    model: Reference,
    checkpoints: Vec<(Checkpoint, Reference)>,
}

pub(crate) fn check(seed: u64) {
    let case = generate::programs(seed);
    let rng = &mut SmallRng::seed_from_u64(seed);
    let engine = Engine::new(case.rules, if seed.is_multiple_of(4) { Tiering::Eager } else { Tiering::Auto });
    let new_worker = |_| Worker {
        evm: Evm::new(engine.clone()),
        model: Reference::new(case.rules),
        checkpoints: Vec::new(),
    };
    let mut workers: [Worker; 2] = std::array::from_fn(new_worker);
    case.install(&mut workers[0].evm);
    case.install(&mut workers[0].model);
    let mut snapshots = vec![(workers[0].evm.snapshot(), workers[0].model.clone())];
    let mut addresses = BTreeSet::new();
    for step in 0..400 {
        let worker = &mut workers[rng.random_range(0..2)];
        let agreement = worker.act(rng, &case, &mut snapshots);
        addresses.extend(worker.model.accounts());
        if let Err(difference) =
            agreement.and_then(|()| same_state(&worker.model, &worker.evm, addresses.clone()))
        {
            panic!("GANNET_DIFFERENTIAL_SEED={seed}, step {step}: {difference}");
        }
    }
}

impl Worker {
    fn act(
        &mut self,
        rng: &mut SmallRng,
        case: &Case,
        snapshots: &mut Vec<(Snapshot, Reference)>,
    ) -> Agreement {
        match rng.random_range(0..12) {
            0 | 1 => snapshots.push((self.evm.snapshot(), self.model.clone())),
            2 => {
                let (snapshot, model) = pick(rng, snapshots);
                self.evm.restore(&snapshot);
                self.model = model;
                self.checkpoints.clear();
            }
            3 => self.checkpoints.push((self.evm.checkpoint(), self.model.clone())),
            4 if !self.checkpoints.is_empty() => {
                let index = rng.random_range(..self.checkpoints.len());
                self.checkpoints.truncate(index + 1);
                self.evm.rollback(self.checkpoints[index].0);
                self.model = self.checkpoints[index].1.clone();
            }
            5 => self.overwrite(rng, case),
            _ => {
                let transaction = pick(rng, &case.transactions);
                let [expected, actual] = self.machines().map(|machine| {
                    machine.set_block(&transaction.block);
                    machine.transact(&transaction.as_tx(), None)
                });
                return same_receipt(&expected, &actual);
            }
        }
        Ok(())
    }

    fn overwrite(&mut self, rng: &mut SmallRng, case: &Case) {
        let address = pick(rng, &case.accounts).address;
        let code = pick(rng, &case.accounts).code.assemble();
        let (field, small, value) = (rng.random_range(0..4), rng.random_range(1..4), word(rng));
        for machine in self.machines() {
            match field {
                0 => machine.set_balance(address, value >> 64),
                1 => machine.set_nonce(address, machine.nonce(address).saturating_add(small)),
                2 => machine.set_code(address, &code),
                _ => {
                    // An empty account has no storage.
                    machine.set_nonce(address, machine.nonce(address).max(1));
                    machine.set_storage(address, U256::from(small), value);
                }
            }
        }
    }

    fn machines(&mut self) -> [&mut dyn Machine; 2] {
        [&mut self.model, &mut self.evm]
    }
}

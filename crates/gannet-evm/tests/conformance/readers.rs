//! A transaction that the EVM says would repeat must really do so, whatever has happened since it ran.

use gannet_evm::{Engine, Evm, Machine, Tiering};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::case::Case;
use crate::words::pick;

/// Returns how often a repeat was promised across a change of state.
pub(crate) fn check(case: &Case, seed: u64) -> usize {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let mut evm = Evm::new(Engine::new(case.rules, Tiering::Auto));
    case.install(&mut evm);
    let (root, start) = (evm.snapshot(), evm.checkpoint());
    let readers: Vec<_> = (0..8).map(|_| pick(rng, &case.transactions)).collect();
    let mut receipts = vec![None; readers.len()];
    let mut promises = 0;
    for _ in 0..100 {
        let before = evm.checkpoint();
        match rng.random_range(0..24) {
            0 => evm.restore(&root),
            1 => evm.rollback(start),
            2 => evm.set_block(&pick(rng, &case.transactions).block),
            _ => _ = evm.execute(&pick(rng, &case.transactions).as_tx()),
        }
        let has_changed = evm.checkpoint() != before;
        for (index, reader) in readers.iter().enumerate() {
            let is_promised = evm.would_repeat(index);
            let receipt = Some(evm.simulate(&reader.as_tx(), None));
            evm.note_reads(index);
            assert!(!is_promised || receipt == receipts[index], "seed {seed}: reader {index} did not repeat");
            promises += usize::from(is_promised && has_changed);
            receipts[index] = receipt;
        }
    }
    promises
}

//! The oracles. Each reads one traced transaction and says what went wrong in it and where. Whether a gain
//! or a takeover counts depends on the whole sequence, which is for [`excuse`](crate::excuse) to say.

pub(crate) mod blame;
pub(crate) mod event;
mod failure;
mod idiom;
mod lists;
pub(crate) mod overflow;
pub(crate) mod payment;
pub(crate) mod property;
pub(crate) mod reach;
pub(crate) mod switches;
pub(crate) mod taint;
mod takeover;

use std::hash::Hash;

use gannet_evm::{Machine, Tx};
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use crate::recording::Recording;
use crate::{Harm, Kind, Verdict, World};
use blame::Blame;

/// What `tx` would do on `machine`. Any payment to an attacker or a stranger is listed, with no gain yet.
pub(crate) fn examine(world: &World, machine: &mut impl Machine, tx: &Tx<'_>) -> Vec<Verdict> {
    let recording = Recording::of(world, machine, tx);
    let mut verdicts = event::examine(world, &recording);
    verdicts.extend(failure::examine(world, &recording));
    verdicts.extend(overflow::examine(&recording, machine));
    verdicts.extend(takeover::examine(world, &recording, machine));
    verdicts.extend(payment::examine(world, &recording, machine));
    verdicts.into_iter().unique_by(|verdict| verdict.identity).collect()
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&FxBuildHasher, value)
}

fn verdict(kind: Kind, blame: Blame, subject: String, title: String, harm: Harm) -> Verdict {
    Verdict {
        kind,
        identity: hash((kind, blame.key)),
        subject,
        title,
        location: blame.place,
        excuse: None,
        harm,
    }
}

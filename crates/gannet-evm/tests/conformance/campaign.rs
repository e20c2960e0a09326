//! Which seeds run: a fixed few, or as many as fit in `GANNET_DIFFERENTIAL_SECONDS`.

use std::time::{Duration, Instant};

use crate::case::Case;
use crate::compare::{Tally, compare};
use crate::shrink::shrink;

/// One family of cases.
pub(crate) struct Campaign {
    /// How many run at the least.
    pub(crate) cases: u64,
    /// Its share of a timed run.
    pub(crate) percent_of_time: u32,
}

impl Campaign {
    /// Consecutive seeds from `GANNET_DIFFERENTIAL_SEED`.
    pub(crate) fn seeds(&self) -> impl Iterator<Item = u64> {
        let first = setting("GANNET_DIFFERENTIAL_SEED");
        let time = Duration::from_secs(setting("GANNET_DIFFERENTIAL_SECONDS")) * self.percent_of_time / 100;
        let is_verbose = setting("GANNET_DIFFERENTIAL_VERBOSE") != 0;
        let (start, cases) = (Instant::now(), self.cases);
        (first..).take_while(move |seed| seed - first < cases || start.elapsed() < time).inspect(
            move |seed| {
                if is_verbose {
                    eprintln!("seed {seed}");
                }
            },
        )
    }

    /// Compares the case of each seed, and panics with a reproducer at the first difference.
    pub(crate) fn compare(&self, case_of: impl Fn(u64) -> Case) -> Tally {
        let mut tally = Tally::default();
        for seed in self.seeds() {
            let case = case_of(seed);
            if let Err(difference) = compare(&case, &mut tally) {
                eprintln!("GANNET_DIFFERENTIAL_SEED={seed} differs in {}. Shrinking.", difference.subject);
                let (case, difference) = shrink(case, difference);
                panic!("GANNET_DIFFERENTIAL_SEED={seed}\n{case}\n{difference}");
            }
        }
        println!("{tally}");
        assert!(tally.eager_units > 0, "nothing was compiled eagerly");
        assert!(tally.auto_units > 0, "nothing grew hot enough to be compiled");
        tally
    }
}

fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(0, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

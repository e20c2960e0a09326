//! Sharing a worker's time among its activities, by counted work and never by a clock.
//!
//! Each activity pays a price for its work, and the one that has paid least runs next. The price of a
//! specialised activity rises while it finds nothing, so a finished search is nearly all plain walks.

/// What a worker does for one round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Activity {
    Predict,
    Prove,
    Reenter,
    Climb,
    Walk,
}

impl Activity {
    /// Ties go to the earlier one.
    const ALL: [Self; 5] = [Self::Predict, Self::Prove, Self::Reenter, Self::Climb, Self::Walk];

    /// The price of a unit of work right after a discovery, and the most that it becomes.
    fn prices(self) -> (u64, u64) {
        match self {
            Self::Predict => (2, 320),
            // Each guard has an allowance of its own besides.
            Self::Prove => (1, 24),
            Self::Reenter => (3, 12),
            Self::Climb => (6, 192),
            Self::Walk => (8, 8),
        }
    }
}

/// Fruitless work after which a price has risen by one. Later it rises faster.
const PATIENCE: u64 = 25_000;
/// How far an activity with nothing to do may fall behind, to catch up when it has.
const MAX_CREDIT: u64 = 400_000;

#[derive(Default)]
pub(crate) struct Pace {
    paid: [u64; Activity::ALL.len()],
    fruitless: [u64; Activity::ALL.len()],
}

impl Pace {
    pub(crate) fn next(&mut self, is_ready: impl Fn(Activity) -> bool) -> Activity {
        let floor = self.paid[Activity::Walk as usize].saturating_sub(MAX_CREDIT);
        self.paid.iter_mut().for_each(|paid| *paid = floor.max(*paid));
        let ready = Activity::ALL.into_iter().filter(|&activity| is_ready(activity));
        ready.min_by_key(|&activity| self.paid[activity as usize]).unwrap_or(Activity::Walk)
    }

    /// Prices also rise with the `staleness` of the whole search.
    pub(crate) fn charge(&mut self, activity: Activity, work: u64, has_discovered: bool, staleness: usize) {
        let fruitless = &mut self.fruitless[activity as usize];
        *fruitless = if has_discovered { *fruitless / 4 } else { *fruitless + work };
        let rise = (*fruitless / PATIENCE).min(u16::MAX.into());
        let (least, most) = activity.prices();
        self.paid[activity as usize] +=
            work.max(1) * ((least + rise + rise * rise / 8) * staleness as u64).min(most);
    }
}

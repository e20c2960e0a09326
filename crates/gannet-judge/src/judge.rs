//! Judging whole sequences outside a search.

use crate::{BalanceChange, Finding, Result, Step, Trace, Verdict, World};

/// A sequence as it ran on stock revm.
#[derive(Clone, Debug)]
pub struct Replay {
    /// One trace for each step.
    pub traces: Vec<Trace>,
    /// Every account whose balance changed.
    pub changes: Vec<BalanceChange>,
}

impl World {
    /// Runs `steps` on stock revm and decodes what happens.
    pub fn replay(&self, steps: &[Step]) -> Result<Replay> {
        todo!()
    }

    /// The finding as it is now, if `steps` still show it. The source may have been edited since. A search
    /// in this world then does not report it again.
    pub fn recheck(&self, verdict: &Verdict, steps: &[Step]) -> Result<Option<Finding>> {
        todo!()
    }

    /// Every finding and note that `steps` show at any point, minimised.
    pub fn findings(&self, steps: &[Step]) -> Result<Vec<Finding>> {
        todo!()
    }

    /// Minimises a finding.
    pub fn shrink(&self, finding: &Finding) -> Result<Finding> {
        todo!()
    }

    /// Minimises `steps` while they still reach every edge that they reach now.
    pub fn shrink_keeping_coverage(&self, steps: &[Step]) -> Vec<Step> {
        todo!()
    }
}

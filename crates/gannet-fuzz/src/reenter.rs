//! Exploring what attackers can do while a contract waits for them.

use crate::execute::Look;
use crate::input::Cast;
use crate::worker::{Run, Worker};

const TRIALS: usize = 24;

impl Worker<'_> {
    /// Varies the replies of a step that calls back. Calls before it prepare, and calls after it cash in.
    pub(crate) fn reenter(&mut self) -> Run<()> {
        let Some(seed) = self.corpus.pick_calling_back(&mut self.rng) else { return Ok(()) };
        self.start(&seed.before);
        self.offer_everything();
        let start = self.runner.spot();
        let mut step = seed.step.clone();
        for _ in 0..TRIALS {
            self.inputs.cast = if self.rng.one_in(4) { Cast::any(&mut self.rng) } else { Cast::PAIR };
            if self.rng.one_in(2) {
                self.some_calls()?;
            }
            if !self.rng.one_in(3) {
                step.clone_from(&seed.step);
            }
            for _ in 0..self.rng.scale(2) {
                self.inputs.mutate_script(&mut step, &self.menu.writing, &mut self.rng);
            }
            self.runner.step_mut().clone_from(&step);
            if self.execute(seed.function, Look::Path)?.changed {
                self.some_calls()?;
            }
            self.runner.rewind(&start);
        }
        Ok(())
    }

    fn some_calls(&mut self) -> Run<()> {
        for _ in 0..self.rng.scale(3) {
            let function = self.choose_step();
            self.execute(function, Look::Values)?;
        }
        Ok(())
    }
}

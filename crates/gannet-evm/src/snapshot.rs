//! World states as a tree of differences, which any worker can move through.

use std::sync::Arc;

use alloy_primitives::U256;
use rustc_hash::FxHashSet;

use crate::codes::Codes;
use crate::engine::Code;
use crate::state::{Field, State};

/// A new snapshot absorbs a parent with at most this many changes. That keeps the chain short when a
/// long sequence changes the same few slots.
const SMALL_LAYER: usize = 16;

/// Table entries and bytes of code that may pile up, beyond a multiple of the live ones, before they go.
const SPARE_ENTRIES: usize = 4096;
const SPARE_CODE_BYTES: usize = 2 << 20;

/// An immutable world state that is cheap to clone. Any EVM of the same engine can restore it. The block
/// is not part of it.
#[derive(Clone, Debug)]
pub struct Snapshot(Arc<Layer>);

impl Snapshot {
    /// Heap bytes of its own difference from the snapshot before it.
    pub fn bytes(&self) -> usize {
        let code_size = |change: &Change| match &change.value {
            Value::Code(code) => code.program.code().len(),
            _ => 0,
        };
        size_of::<Layer>()
            + size_of_val(&*self.0.changes)
            + self.0.changes.iter().map(code_size).sum::<usize>()
    }
}

#[derive(Debug)]
struct Layer {
    parent: Option<Arc<Layer>>,
    /// The number of ancestors.
    depth: usize,
    changes: Box<[Change]>,
}

/// Unlinks in a loop, because a long chain would overflow the stack.
impl Drop for Layer {
    fn drop(&mut self) {
        while let Some(mut parent) = self.parent.take().and_then(Arc::into_inner) {
            self.parent = parent.parent.take();
        }
    }
}

/// A [`Field`] without one worker's ids.
#[derive(Debug)]
struct Change {
    address: U256,
    value: Value,
}

#[derive(Debug)]
enum Value {
    Slot { key: U256, value: U256 },
    Balance(U256),
    Nonce(u64),
    Code(Arc<Code>),
}

/// The chain of layers that a worker's state is made of.
#[derive(Debug, Default)]
pub(crate) struct Lineage {
    /// Each with the length of the journal after it.
    layers: Vec<(Arc<Layer>, usize)>,
    live_entries: usize,
    live_code_bytes: usize,
}

impl Lineage {
    /// Forgets the layers that an undo to `journal_length` takes back.
    #[inline]
    pub(crate) fn cut(&mut self, journal_length: usize) {
        while self.layers.pop_if(|(_, end)| *end > journal_length).is_some() {}
    }

    pub(crate) fn capture(&mut self, state: &State, codes: &Codes) -> Snapshot {
        match self.layers.last() {
            Some((layer, end)) if *end == state.journal.len() => return Snapshot(layer.clone()),
            Some((layer, _)) if layer.depth > 0 && layer.changes.len() <= SMALL_LAYER => {
                drop(self.layers.pop())
            }
            _ => {}
        }
        let (parent, start) =
            self.layers.last().map_or((None, 0), |(layer, end)| (Some(layer.clone()), *end));
        let changes = net_changes(state, codes, start);
        let layer = Arc::new(Layer { parent, depth: self.layers.len(), changes });
        self.layers.push((layer.clone(), state.journal.len()));
        Snapshot(layer)
    }

    pub(crate) fn restore(&mut self, state: &mut State, codes: &mut Codes, snapshot: &Snapshot) {
        // Always, so that what gets skipped does not depend on when the tables are cleared.
        state.forget_readers();
        let drops_code = codes.bytes() > 2 * self.live_code_bytes + SPARE_CODE_BYTES;
        let starts_over = drops_code || state.entries() > 4 * self.live_entries + SPARE_ENTRIES;
        if drops_code {
            *codes = Codes::new();
        }
        if starts_over {
            self.layers.clear();
            state.clear();
        }
        self.move_to(state, codes, &snapshot.0);
        if starts_over {
            self.live_entries = state.entries();
        }
        if drops_code {
            self.live_code_bytes = codes.bytes();
        }
    }

    fn move_to(&mut self, state: &mut State, codes: &mut Codes, target: &Arc<Layer>) {
        let is_applied =
            |layer: &Arc<Layer>| self.layers.get(layer.depth).is_some_and(|(own, _)| Arc::ptr_eq(own, layer));
        let ancestry = std::iter::successors(Some(target), |layer| layer.parent.as_ref());
        let missing: smallvec::SmallVec<[_; 16]> = ancestry.take_while(|layer| !is_applied(layer)).collect();
        self.layers.truncate(target.depth + 1 - missing.len());
        state.undo(self.layers.last().map_or(0, |(_, end)| *end));
        for layer in missing.into_iter().rev() {
            for change in &layer.changes {
                let account = state.account(change.address);
                let field = match &change.value {
                    Value::Slot { key, value } => Field::Slot(state.slot(account, *key), *value),
                    Value::Balance(balance) => Field::Balance(account, *balance),
                    Value::Nonce(nonce) => Field::Nonce(account, *nonce),
                    Value::Code(code) => Field::Code(account, codes.id(code)),
                };
                state.set(field);
            }
            self.layers.push((layer.clone(), state.journal.len()));
        }
    }
}

/// The fields that differ from what they were when the journal had length `start`.
fn net_changes(state: &State, codes: &Codes, start: usize) -> Box<[Change]> {
    let mut seen = FxHashSet::default();
    let change = |old: &Field| {
        let (account, slot) = match *old {
            Field::Slot(id, _) => (state[id].owner, Some(id)),
            Field::Balance(id, _) | Field::Nonce(id, _) | Field::Code(id, _) => (id, None),
        };
        seen.insert((std::mem::discriminant(old), account, slot)).then_some(())?;
        let account = &state[account];
        let value = match *old {
            Field::Slot(id, old) if state[id].value != old => {
                Value::Slot { key: state[id].key, value: state[id].value }
            }
            Field::Balance(_, old) if account.balance != old => Value::Balance(account.balance),
            Field::Nonce(_, old) if account.nonce != old => Value::Nonce(account.nonce),
            Field::Code(_, old) if account.code != old => Value::Code(codes[account.code].shared.clone()),
            _ => return None,
        };
        Some(Change { address: account.address, value })
    };
    state.journal[start..].iter().filter_map(change).collect()
}

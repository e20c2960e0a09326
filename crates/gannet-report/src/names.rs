//! What accounts are called.

use alloy_primitives::Address;
use gannet_judge::{ACTORS, SCRIPT, Setup, World};
use itertools::Itertools;

/// Accounts with their names. Names are unique, and an account goes by its first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names(Vec<(Address, String)>);

impl Names {
    pub(crate) fn of_actors() -> Self {
        ACTORS.iter().map(|actor| (actor.address, actor.name.to_owned())).collect()
    }

    /// The actors, and the contracts that exist before the first step.
    pub(crate) fn of_world(world: &World) -> Self {
        let installed = world.setup.iter().filter_map(|action| match action {
            Setup::Install { address, .. } | Setup::Create { address, .. } => Some(*address),
            Setup::Fund { .. } | Setup::Call { .. } => None,
        });
        let targets = world.targets.iter().map(|target| target.address);
        let accounts =
            ACTORS.iter().map(|actor| actor.address).chain([SCRIPT]).chain(targets).chain(installed);
        accounts.unique().filter_map(|address| Some((address, world.name_of(address)?.to_owned()))).collect()
    }

    /// Gives an account a name, with a number if that is taken.
    pub(crate) fn add(&mut self, address: Address, name: String) {
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let mut candidates = [name.clone()].into_iter().chain(numbered);
        let free = candidates.find(|candidate| self.0.iter().all(|(_, name)| name != candidate));
        self.0.extend(free.map(|name| (address, name)));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Address, &str)> {
        self.0.iter().map(|(address, name)| (*address, name.as_str()))
    }

    pub(crate) fn get(&self, address: Address) -> Option<&str> {
        self.iter().find(|named| named.0 == address).map(|(_, name)| name)
    }

    /// An account's name, or else its address.
    pub(crate) fn of(&self, address: Address) -> String {
        self.get(address).map_or_else(|| address.to_string(), str::to_owned)
    }

    /// Reads a name or an address. Letter case matters only between names that differ in nothing else.
    pub(crate) fn address(&self, text: &str) -> Result<Address, String> {
        let text = text.trim();
        let exact = self.iter().find(|(_, name)| *name == text);
        let named = exact.or_else(|| self.iter().find(|(_, name)| name.eq_ignore_ascii_case(text)));
        named.map(|(address, _)| address).or_else(|| text.parse().ok()).ok_or_else(|| {
            let names = self.iter().unique_by(|(address, _)| *address).map(|(_, name)| name).join(", ");
            format!("\"{text}\" is neither an address nor one of {names}")
        })
    }
}

impl FromIterator<(Address, String)> for Names {
    fn from_iter<I: IntoIterator<Item = (Address, String)>>(accounts: I) -> Self {
        let mut names = Self::default();
        accounts.into_iter().for_each(|(address, name)| names.add(address, name));
        names
    }
}

//! Who sends calls.

use alloy_primitives::{Address, U256, address};
use gannet_evm::Machine;

/// The wei that every actor starts with: far more than exists, but all together still fit the 96 bits that
/// careful contracts keep ether in.
pub const ACTOR_FUNDS: U256 = U256::from_limbs([0, 1 << 28, 0, 0]);

/// How far an actor is trusted, and what it can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It deployed the contract and is trusted with it.
    Deployer,
    /// An honest user.
    User,
    /// An attacker that can be called back, and call from there.
    AttackerContract,
    /// An attacker without code.
    AttackerAccount,
}

impl Role {
    /// Whether it is one of the cooperating attackers.
    #[inline]
    pub fn is_attacker(self) -> bool {
        matches!(self, Self::AttackerContract | Self::AttackerAccount)
    }
}

/// A sender of calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Actor {
    /// Its name in reports, which is also a Solidity identifier.
    pub name: &'static str,
    /// Its address.
    pub address: Address,
    /// Its role.
    pub role: Role,
}

/// The sender of the constructor.
pub const DEPLOYER: Address = address!("d0d0d0d0d0d0d0d0d0d0d0d0d0d0d0d0d0d0d001");
pub(crate) const USER: Address = address!("b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b001");
pub(crate) const SECOND_USER: Address = address!("b1b1b1b1b1b1b1b1b1b1b1b1b1b1b1b1b1b1b102");
pub(crate) const ATTACKER: Address = address!("a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a101");
/// `tx.origin` of the calls that attacker contracts send.
pub const ATTACKER_ORIGIN: Address = address!("e1e1e1e1e1e1e1e1e1e1e1e1e1e1e1e1e1e1e101");

/// Every actor. No address starts with a zero, so no small number names one.
pub const ACTORS: [Actor; 9] = {
    const fn actor(name: &'static str, address: Address, role: Role) -> Actor {
        Actor { name, address, role }
    }
    [
        actor("attacker", ATTACKER, Role::AttackerContract),
        actor("attacker2", address!("a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2a202"), Role::AttackerContract),
        actor("attacker3", address!("a3a3a3a3a3a3a3a3a3a3a3a3a3a3a3a3a3a3a303"), Role::AttackerContract),
        actor("attacker4", address!("a4a4a4a4a4a4a4a4a4a4a4a4a4a4a4a4a4a4a404"), Role::AttackerContract),
        actor("attackerEoa", ATTACKER_ORIGIN, Role::AttackerAccount),
        actor("attackerEoa2", address!("e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e202"), Role::AttackerAccount),
        actor("user", USER, Role::User),
        actor("user2", SECOND_USER, Role::User),
        actor("deployer", DEPLOYER, Role::Deployer),
    ]
};

/// Each actor at the first byte of its address, which no two share.
static BY_FIRST_BYTE: [Option<&Actor>; 256] = {
    let (mut table, mut index) = ([None; 256], 0);
    while index < ACTORS.len() {
        table[ACTORS[index].address.0.0[0] as usize] = Some(&ACTORS[index]);
        index += 1;
    }
    table
};

/// The role of the actor at `address`.
#[inline]
pub fn role_of(address: Address) -> Option<Role> {
    BY_FIRST_BYTE[usize::from(address[0])].filter(|actor| actor.address == address).map(|actor| actor.role)
}

/// Whether `address` is one of the attackers.
#[inline]
pub(crate) fn is_attacker(address: Address) -> bool {
    role_of(address).is_some_and(Role::is_attacker)
}

/// The addresses of the attackers, or of everyone else.
pub(crate) fn side(attackers: bool) -> impl Iterator<Item = Address> {
    ACTORS.iter().filter(move |actor| actor.role.is_attacker() == attackers).map(|actor| actor.address)
}

/// The wei that an actor has gained since the start.
pub(crate) fn profit(machine: &impl Machine, actor: Address) -> i128 {
    machine.balance(actor).saturating_to::<i128>().min(i128::MAX >> 4) - ACTOR_FUNDS.to::<i128>()
}

/// The wei that the attackers together have gained.
pub(crate) fn gain(machine: &impl Machine) -> i128 {
    side(true).map(|attacker| profit(machine, attacker)).sum()
}

/// Whether `address` stands anywhere in `data`, aligned or not.
pub(crate) fn is_named(address: Address, data: &[u8]) -> bool {
    data.windows(Address::len_bytes()).any(|window| window == address)
}

/// Whether any attacker's address stands in `data`.
#[inline]
pub(crate) fn names_attacker(data: &[u8]) -> bool {
    // An actor's address repeats its first byte 19 times, so looking at every 19th byte cannot miss it.
    (0..data.len().div_ceil(19)).any(|sample| {
        let actor = BY_FIRST_BYTE[usize::from(data[19 * sample])];
        actor.is_some_and(|actor| actor.role.is_attacker() && is_named(actor.address, data))
    })
}

/// `tx.origin` of a transaction from `sender`.
#[inline]
pub fn origin_of(sender: Address) -> Address {
    if role_of(sender) == Some(Role::AttackerContract) { ATTACKER_ORIGIN } else { sender }
}

//! Making a new step: who sends it, when, and with what.

use alloy_primitives::{Address, U256};
use gannet_judge::{ACTORS, Advance, Answer, Call, Role, Step, Target, role_of};

use super::catalog::{Catalog, FunctionId};
use super::field::Field;
use super::format::Format;
use super::values::Values;
use super::word::{Kind, Word, write};
use crate::map::{BlockUse, Place};
use crate::rng::Rng;

/// No delay is longer than this many bits of seconds or of blocks.
pub(super) const DELAY_BITS: u16 = 33;
/// No value has more bits, so that an actor can afford several.
pub(super) const WEI_BITS: u16 = 96;

/// The actors of one burst. With few of them, calls build on each other.
#[derive(Clone, Copy)]
pub(crate) struct Cast(&'static [Address]);

/// The `nth` actor with this role.
const fn actor(role: Role, mut nth: usize) -> Address {
    let mut index = 0;
    loop {
        if ACTORS[index].role as u8 == role as u8 {
            if nth == 0 {
                return ACTORS[index].address;
            }
            nth -= 1;
        }
        index += 1;
    }
}

const ATTACKER: Address = actor(Role::AttackerContract, 0);
const HELPER: Address = actor(Role::AttackerContract, 1);
const THIRD: Address = actor(Role::AttackerContract, 2);
const FOURTH: Address = actor(Role::AttackerContract, 3);
const ACCOUNT: Address = actor(Role::AttackerAccount, 0);
const SECOND_ACCOUNT: Address = actor(Role::AttackerAccount, 1);
const USER: Address = actor(Role::User, 0);
const SECOND_USER: Address = actor(Role::User, 1);
const DEPLOYER: Address = actor(Role::Deployer, 0);

impl Cast {
    /// Those who can call from within a callback.
    pub(crate) const CONTRACTS: Self = Self(&[ATTACKER, HELPER, HELPER, THIRD, FOURTH]);
    pub(crate) const USERS: Self = Self(&[USER]);
    pub(crate) const HONEST: Self = Self(&[USER, USER, SECOND_USER, DEPLOYER]);
    pub(crate) const PAIR: Self = Self(&[ATTACKER, HELPER]);
    const EVERYONE: Self =
        Self(&[ATTACKER, HELPER, THIRD, FOURTH, ACCOUNT, SECOND_ACCOUNT, USER, SECOND_USER, DEPLOYER]);
    const ALL: [Self; 8] = [
        Self(&[ATTACKER, ATTACKER, ATTACKER, USER]),
        Self(&[ATTACKER, ATTACKER, HELPER, USER]),
        Self(&[ATTACKER, USER, DEPLOYER]),
        Self(&[ATTACKER, HELPER, ACCOUNT, USER, DEPLOYER]),
        Self(&[ACCOUNT, ACCOUNT, ATTACKER, USER]),
        Self::PAIR,
        Self::HONEST,
        Self::EVERYONE,
    ];

    pub(crate) fn members(self) -> &'static [Address] {
        self.0
    }

    pub(crate) fn any(rng: &mut Rng) -> Self {
        Self::ALL[rng.below(Self::ALL.len())]
    }

    #[inline]
    pub(crate) fn pick(self, rng: &mut Rng) -> Address {
        self.0[rng.below(self.0.len())]
    }
}

impl Default for Cast {
    fn default() -> Self {
        Self::EVERYONE
    }
}

/// All that steps are made from.
#[derive(Default)]
pub(crate) struct Inputs {
    pub(crate) catalog: Catalog,
    pub(crate) values: Values,
    pub(crate) cast: Cast,
    pub(crate) block_use: BlockUse,
    /// Whether there is ether or control to take, which honest senders should not hand to attackers.
    pub(crate) guards_ether: bool,
    /// The functions that have paid attackers.
    pub(crate) payers: Vec<FunctionId>,
    /// The actor last named in an argument, who may have been given something to use.
    named: Option<Address>,
    /// Scratch space.
    pub(super) words: Vec<Word>,
    pub(super) fields: Vec<Field>,
}

impl Inputs {
    pub(crate) fn add_target(&mut self, target: &Target, is_created: bool, places: &[Place], rng: &mut Rng) {
        let functions = self.catalog.add(target, is_created);
        for function in functions.clone() {
            self.catalog[function].add_template(&self.values, rng);
            if !is_created && places.iter().any(|place| place.names(self.catalog.name(function))) {
                self.catalog.lasting.extend(std::iter::repeat_n(function, functions.len().div_ceil(4)));
            }
        }
    }

    /// Whether `function` may have this turn. One that burnt much gas sits some out.
    #[inline]
    pub(crate) fn takes_turn(&mut self, function: FunctionId) -> bool {
        let idle_turns = &mut self.catalog[function].idle_turns;
        *idle_turns == 0 || {
            *idle_turns -= 1;
            false
        }
    }

    /// Overwrites `step` with a call of `function`: a new one, or one that has worked before.
    #[inline]
    pub(crate) fn make_step(&mut self, function: FunctionId, step: &mut Step, rng: &mut Rng) {
        let lot = rng.next();
        let callable = &self.catalog[function];
        let example = if lot & 3 == 0 && !callable.is_heavy() { rng.pick(&callable.examples) } else { None };
        // A script takes many times as long as the call itself.
        match example.filter(|example| !example.is_scripted() || lot & 0x30 == 0) {
            Some(example) => {
                step.clone_from(example);
                if lot & 4 == 0 {
                    step.call.sender = self.sender(rng);
                }
                if lot & 8 == 0 {
                    self.mutate_call(function, &mut step.call, rng);
                }
            }
            None => {
                step.answers.clear();
                if (lot >> 16) & 63 == 0 && self.catalog[function].sends_ether {
                    step.answers.push(Answer { success: false, ..Answer::default() });
                }
                if self.block_use != BlockUse::default() && (lot >> 8) & 7 == 0 {
                    step.advance = self.advance(rng);
                } else if !step.advance.is_none() {
                    step.advance = Advance::default();
                }
                let sender = self.sender(rng);
                self.make_call(function, sender, &mut step.call, rng);
            }
        }
    }

    /// Overwrites `call` with a new call of `function`.
    #[inline]
    pub(crate) fn make_call(
        &mut self,
        function: FunctionId,
        sender: Address,
        call: &mut Call,
        rng: &mut Rng,
    ) {
        let callable = &mut self.catalog[function];
        let is_fixed = matches!(callable.format, Format::Fixed { .. });
        if !is_fixed && (callable.templates.len() < 4 || rng.one_in(32)) {
            callable.add_template(&self.values, rng);
        }
        let is_modest = callable.is_heavy();
        callable.is_modest = is_modest;
        callable.modest_turns -= u32::from(is_modest);
        let chosen = if is_fixed { 0 } else { rng.below(callable.templates.len()) };
        (call.sender, call.target) = (sender, callable.target);
        call.value = if callable.payable { self.wei(sender, rng) } else { U256::ZERO };
        call.replies.clear();
        call.data.clone_from(&self.catalog[function].templates[chosen].data);
        // Contents mostly stay as they are, so that two calls can agree on a name.
        let keeps_bytes = is_fixed || !rng.one_in(4);
        for index in 0..self.catalog[function].templates[chosen].words.len() {
            let Word { offset, kind } = self.catalog[function].templates[chosen].words[index];
            let value = match kind {
                Kind::Length(_) => continue,
                Kind::Chunk(_) if keeps_bytes => continue,
                Kind::Uint(_) | Kind::Int(_) if is_modest => Values::modest(kind, rng),
                _ => self.draw(kind, sender, rng),
            };
            write(&mut call.data, offset, value);
        }
    }

    /// A value for a word of a call from `sender`.
    #[inline]
    pub(super) fn draw(&mut self, kind: Kind, sender: Address, rng: &mut Rng) -> U256 {
        match kind {
            Kind::Address => self.address(sender, rng).into_word().into(),
            // A whole word may be an address in disguise, above all where there is no ABI.
            Kind::Uint(256) | Kind::Fixed(32) | Kind::Chunk(32) if self.guards_ether && rng.one_in(16) => {
                self.address(sender, rng).into_word().into()
            }
            _ => self.values.draw(kind, rng),
        }
    }

    #[inline(always)]
    fn address(&mut self, sender: Address, rng: &mut Rng) -> Address {
        let cast = match rng.below(16) {
            0 | 1 => return self.values.address(rng),
            2 | 3 => return sender,
            4 => Cast::EVERYONE,
            _ if self.guards_ether && !role_of(sender).is_some_and(Role::is_attacker) => Cast::HONEST,
            _ => self.cast,
        };
        *self.named.insert(cast.pick(rng))
    }

    #[inline]
    pub(super) fn sender(&mut self, rng: &mut Rng) -> Address {
        self.named.take().filter(|_| rng.one_in(3)).unwrap_or_else(|| self.cast.pick(rng))
    }

    pub(super) fn wei(&self, sender: Address, rng: &mut Rng) -> U256 {
        // A theft may need more in the contract than the attackers have put in.
        let is_generous =
            self.guards_ether && rng.one_in(3) && !role_of(sender).is_some_and(Role::is_attacker);
        Kind::Uint(WEI_BITS).fit(self.values.wei(rng).wrapping_mul(U256::from(if is_generous {
            1000
        } else {
            1
        })))
    }

    /// A change of those parts of the block that some code reads.
    pub(crate) fn advance(&mut self, rng: &mut Rng) -> Advance {
        const PERIODS: [u64; 6] = [12, 60, 3600, 86_400, 7 * 86_400, 365 * 86_400];
        let mut advance = Advance::default();
        if self.block_use.time || self.block_use.number {
            advance.seconds = match rng.below(8) {
                0..3 => 12 * rng.scale(2) as u64,
                3..6 => PERIODS[rng.below(PERIODS.len())] * rng.scale(3) as u64 + rng.below(2) as u64,
                _ => self.values.draw(Kind::Uint(24), rng).to(),
            };
            advance.blocks = advance.seconds.div_ceil(12);
        }
        if self.block_use.randomness && rng.one_in(2) {
            advance.prevrandao = Some(rng.word());
        }
        if self.block_use.gas_limit && rng.one_in(2) {
            advance.gas_limit = Some(self.values.draw(Kind::Uint(40), rng).to());
        }
        advance
    }
}

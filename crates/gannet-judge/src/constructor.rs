//! A constructor's arguments and value: the user's, or plausible ones until one is accepted.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_json_abi::{Param, StateMutability};
use alloy_primitives::{Address, B256, Bytes, I256, U256};
use gannet_project::Contract;
use itertools::Itertools;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::actors::{SECOND_USER, USER};
use crate::function::types_of;
use crate::mock::{self, MOCKS};
use crate::oracle::switches::is_harness;
use crate::setup::constants;
use crate::world::FIRST_BLOCK;
use crate::{ACTORS, DEPLOYER, Deployment, ETHER, Error, Result, Settings};

const ATTEMPTS: usize = 400;
const DAY: u128 = 86_400;
/// Arguments with more elements than this are not generated.
const MAX_WORDS: usize = 10_000;

/// What to try, the most plausible first. Never empty, and the same whatever the search's seed.
pub(crate) fn candidates(contract: &Contract, settings: &Settings) -> Result<Vec<Deployment>> {
    if let Some(deployment) = &settings.deployment {
        return Ok(vec![deployment.clone()]);
    }
    let constructor = contract.abi.constructor.as_ref();
    let parameters = constructor.map_or(&[][..], |constructor| &constructor.inputs);
    let types = types_of(parameters)
        .filter(|types| types.iter().map(DynSolType::minimum_words).sum::<usize>() < MAX_WORDS);
    let types = types.ok_or_else(|| {
        Error::Input(format!("cannot encode the constructor arguments of {}", contract.name))
    })?;
    let given =
        settings.constructor_arguments.as_ref().map(|texts| parse(contract, &types, texts)).transpose()?;
    let declared =
        constructor.is_some_and(|constructor| constructor.state_mutability == StateMutability::Payable);
    let payable = declared || contract.abi_is_recovered;

    let code = contract.deploy.as_ref().map_or(&[][..], |code| &code.bytes);
    let mut generator = Generator::new(constants(code).unique().collect());
    let deployment = |attempt| {
        generator.begin(attempt);
        let arguments = given.clone().unwrap_or_else(|| generator.arguments(parameters, &types));
        let generated = if payable { generator.value(declared && !is_harness(contract)) } else { U256::ZERO };
        Deployment { arguments, value: settings.constructor_value.unwrap_or(generated) }
    };
    Ok((0..ATTEMPTS).map(deployment).unique_by(|it| (it.arguments.clone(), it.value)).collect())
}

fn parse(contract: &Contract, types: &[DynSolType], texts: &[String]) -> Result<Bytes> {
    let name = &contract.name;
    let whole = DynSolType::Tuple(types.to_vec());
    let one_by_one = || {
        if texts.len() != types.len() {
            let (wanted, given) = (types.len(), texts.len());
            return Err(format!("the constructor of {name} takes {wanted} arguments {whole}, not {given}"));
        }
        let values = types.iter().zip(texts).map(|(kind, text)| {
            let text =
                if kind.sol_type_name().contains("address") { with_addresses(text) } else { text.clone() };
            kind.coerce_str(&text)
                .map_err(|_| format!("the constructor argument \"{text}\" of {name} is no {kind}"))
        });
        Ok(DynSolValue::Tuple(values.try_collect()?).abi_encode_params().into())
    };
    let encoded = match texts {
        [text] if text.starts_with("0x") => text.parse::<Bytes>().ok(),
        _ => None,
    };
    let fits = |bytes: &Bytes| {
        let is_exact = |value: DynSolValue| value.abi_encode_params() == bytes[..];
        contract.abi_is_recovered || whole.abi_decode_params(bytes).is_ok_and(is_exact)
    };
    encoded.filter(fits).map_or_else(one_by_one, Ok).map_err(Error::Input)
}

/// Replaces the names of actors and mocks by their addresses.
fn with_addresses(text: &str) -> String {
    let names =
        ACTORS.iter().map(|actor| (actor.name.to_owned(), actor.address)).chain(mock::named()).collect_vec();
    let words = text.chars().chunk_by(char::is_ascii_alphanumeric);
    let resolve = |word: String| names.iter().find(|it| it.0 == word).map_or(word, |it| it.1.to_string());
    words.into_iter().map(|(_, word)| resolve(word.collect())).collect()
}

/// The first attempts go by the parameters' names. Later ones replace more and more values at random.
struct Generator {
    rng: SmallRng,
    constants: Vec<U256>,
    attempt: usize,
    /// Arrays mostly have to be equally long.
    length: usize,
    parties: usize,
    mocks: usize,
    dates: u128,
}

impl Generator {
    fn new(constants: Vec<U256>) -> Self {
        Self {
            rng: SmallRng::seed_from_u64(0),
            constants,
            attempt: 0,
            length: 0,
            parties: 0,
            mocks: 0,
            dates: 0,
        }
    }

    fn begin(&mut self, attempt: usize) {
        (self.attempt, self.parties, self.mocks, self.dates) = (attempt, 0, 0, 0);
        self.length = if self.strays() { self.rng.random_range(0..=3) } else { 2 };
    }

    fn strays(&mut self) -> bool {
        self.attempt > 2 && self.rng.random_ratio(1 + self.attempt as u32 % 4, 4)
    }

    fn value(&mut self, funded: bool) -> U256 {
        let usual = if funded { [10 * ETHER, ETHER, 0] } else { [0, ETHER, 10 * ETHER] };
        if self.strays() {
            self.any_number() & U256::from(u128::MAX >> 32)
        } else {
            U256::from(usual[self.attempt % 3])
        }
    }

    fn arguments(&mut self, parameters: &[Param], types: &[DynSolType]) -> Bytes {
        self.tuple(parameters, types).abi_encode_params().into()
    }

    fn tuple(&mut self, parameters: &[Param], types: &[DynSolType]) -> DynSolValue {
        DynSolValue::Tuple(parameters.iter().zip(types).map(|(it, kind)| self.argument(it, kind)).collect())
    }

    fn argument(&mut self, parameter: &Param, kind: &DynSolType) -> DynSolValue {
        let name = parameter.name.to_lowercase();
        let mut several = |inner, count| (0..count).map(|_| self.argument(parameter, inner)).collect();
        match kind {
            DynSolType::FixedArray(inner, count) => DynSolValue::FixedArray(several(inner, *count)),
            DynSolType::Array(inner) => {
                let count = if inner.nesting_depth() > 4 { 1 } else { self.length };
                DynSolValue::Array((0..count).map(|_| self.argument(parameter, inner)).collect())
            }
            DynSolType::Tuple(types) => self.tuple(&parameter.components, types),
            DynSolType::Address => self.address(parameter, &name).into(),
            DynSolType::Bool => (self.strays() && self.rng.random()).into(),
            DynSolType::Uint(bits) => DynSolValue::Uint(self.number(&name, *bits), *bits),
            DynSolType::Int(bits) => DynSolValue::Int(I256::from_raw(self.number(&name, bits - 1)), *bits),
            DynSolType::FixedBytes(size) => DynSolValue::FixedBytes(
                B256::right_padding_from(&self.rng.random::<[u8; 32]>()[..*size]),
                *size,
            ),
            DynSolType::String => String::from("Gannet").into(),
            DynSolType::Bytes => vec![1; if self.strays() { 32 } else { 0 }].into(),
            _ => DynSolValue::Function(Default::default()),
        }
    }

    /// A trusted party or a mock, never an attacker.
    fn address(&mut self, parameter: &Param, name: &str) -> Address {
        let hints =
            ["token", "asset", "oracle", "feed", "router", "registry", "impl", "logic", "weth", "erc"];
        let is_contract = parameter.internal_type.as_ref().is_some_and(|it| it.is_contract())
            || hints.iter().any(|hint| name.contains(hint)) && !name.contains("owner");
        if is_contract != (self.attempt == 2 && !is_contract || self.strays() && self.rng.random()) {
            self.mocks += 1;
            return MOCKS[(self.mocks - 1) % MOCKS.len()];
        }
        self.parties += 1 + usize::from(self.strays() && self.rng.random());
        [DEPLOYER, USER, SECOND_USER][(self.parties - 1) % 3]
    }

    fn number(&mut self, name: &str, bits: usize) -> U256 {
        let has = |hints: &[&str]| hints.iter().any(|hint| name.contains(hint));
        let usual = if has(&["duration", "period", "delay", "interval", "cooldown"]) {
            DAY
        } else if has(&["time", "deadline", "date", "expir", "start", "unlock"]) || name.ends_with("end") {
            self.dates += 1;
            u128::from(FIRST_BLOCK.timestamp) + self.dates * 30 * DAY
        } else if has(&["supply"]) {
            1_000_000 * ETHER
        } else if has(&["cap", "goal"]) {
            100 * ETHER
        } else if has(&["price", "amount", "value", "limit", "cost"]) {
            ETHER
        } else {
            2
        };
        let number = if self.strays() { self.any_number() } else { U256::from(usual) };
        if number.bit_len() <= bits { number } else { U256::ONE }
    }

    fn any_number(&mut self) -> U256 {
        let constant = self.constants.choose(&mut self.rng).copied().unwrap_or_default();
        match self.rng.random_range(0..6) {
            0 => U256::from(self.rng.random_range(0..4u8)),
            1 => U256::from(10u128.pow(self.rng.random_range(1..25))),
            2 => U256::from(u128::from(FIRST_BLOCK.timestamp) + self.rng.random_range(0..400) * DAY),
            3 => constant.saturating_add(U256::ONE),
            _ => constant,
        }
    }
}

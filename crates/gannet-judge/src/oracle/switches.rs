//! Which oracles are on, and why the others are off.

use alloy_primitives::{Address, address};
use gannet_project::Contract;

use crate::actors::is_named;
use crate::{Error, Function, Oracle, Result, Settings};

/// Where Foundry, Echidna and Medusa answer cheatcodes.
const CHEATCODES: Address = address!("7109709ECfa91a80626fF3989D68f67F5b1DD12D");

/// Whether `contract` sets up others to test, as a Foundry suite does.
pub(crate) fn is_harness(contract: &Contract) -> bool {
    contract.abi.function("setUp").into_iter().flatten().any(|function| function.inputs.is_empty())
}

/// Fails if the cheatcodes' address is in any of `places`. Calls to it would revert and hide what follows.
pub(crate) fn refuse_cheatcodes(
    contract: &Contract,
    mut places: impl Iterator<Item = impl AsRef<[u8]>>,
) -> Result<()> {
    match places.any(|place| is_named(CHEATCODES, place.as_ref())) {
        true => Err(Error::Input(format!("{} uses cheatcodes, which Gannet does not answer", contract.name))),
        false => Ok(()),
    }
}

/// Takes a harness's Foundry tests out of `functions`, and gives a warning if there were any.
pub(crate) fn leave_out_tests(
    contract: &Contract,
    functions: &mut Vec<Function>,
    properties: &[Function],
) -> Result<Option<String>> {
    let is_test = |function: &mut Function| is_harness(contract) && function.signature.starts_with("test");
    let tests: Vec<_> = functions.extract_if(.., is_test).collect();
    let Some(test) = tests.first() else { return Ok(None) };
    let message =
        format!("{} has Foundry tests such as {}, which Gannet does not run", contract.name, test.signature);
    if properties.is_empty() { Err(Error::Input(message)) } else { Ok(Some(message)) }
}

/// Every oracle, with the reason if it is off.
type Reasons = Vec<(Oracle, Option<&'static str>)>;

/// The set of oracles that are on.
#[derive(Clone, Copy)]
pub(crate) struct Switches(u16);

impl Switches {
    pub(crate) fn choose(
        contract: &Contract,
        settings: &Settings,
        has_properties: bool,
        is_for_testing: bool,
    ) -> Result<(Self, Reasons)> {
        let name = &contract.name;
        refuse_cheatcodes(
            contract,
            [&contract.deploy, &contract.runtime].into_iter().flatten().map(|it| &it.bytes),
        )?;
        let mut reasons = Reasons::new();
        for oracle in Oracle::ALL {
            // Only `unchecked` blocks can wrap under solc 0.8, so there they are what `overflow` asks for.
            let is_implied = oracle == Oracle::UncheckedOverflow
                && is_checked(contract)
                && settings.enable.contains(&Oracle::Overflow);
            let is_wanted = settings.enable.contains(&oracle) || is_implied;
            let obstacle = obstacle(oracle, contract, has_properties);
            let reason = match obstacle {
                _ if settings.disable.contains(&oracle) => Some("switched off"),
                Some(NEEDS_SOURCE | NO_PROPERTIES) if is_wanted => {
                    let obstacle = obstacle.unwrap_or_default();
                    return Err(Error::Input(format!("the {oracle} oracle cannot check {name}: {obstacle}")));
                }
                _ if is_wanted => None,
                _ => default_reason(oracle, is_for_testing).or(obstacle),
            };
            reasons.push((oracle, reason));
        }
        let on = reasons.iter().filter(|(_, reason)| reason.is_none());
        Ok((Self(on.map(|&(oracle, _)| 1 << oracle as u16).sum()), reasons))
    }

    #[inline]
    pub(crate) fn is_on(self, oracle: Oracle) -> bool {
        self.0 & 1 << oracle as u16 != 0
    }

    #[inline]
    pub(crate) fn watches_wraps(self) -> bool {
        self.is_on(Oracle::Overflow) || self.is_on(Oracle::UncheckedOverflow)
    }
}

const NEEDS_SOURCE: &str = "needs the source";
const NO_PROPERTIES: &str = "the contract has no property";

fn is_checked(contract: &Contract) -> bool {
    contract.compiler.as_ref().is_some_and(|version| (version.major, version.minor) >= (0, 8))
}

fn obstacle(oracle: Oracle, contract: &Contract, has_properties: bool) -> Option<&'static str> {
    let lacks_source = || contract.runtime.as_ref().and_then(|code| code.operations()).is_none();
    match oracle {
        Oracle::Property if !has_properties => Some(NO_PROPERTIES),
        Oracle::Overflow if is_checked(contract) => Some("solc 0.8 checks its arithmetic"),
        Oracle::Overflow | Oracle::UncheckedOverflow if lacks_source() => Some(NEEDS_SOURCE),
        _ => None,
    }
}

fn default_reason(oracle: Oracle, is_for_testing: bool) -> Option<&'static str> {
    match oracle {
        Oracle::Assertion | Oracle::Property => None,
        Oracle::Panic | Oracle::UncheckedOverflow | Oracle::EtherLeak | Oracle::AnySelfdestruct => {
            Some("opt-in")
        }
        _ => is_for_testing.then_some("opt-in for a harness"),
    }
}

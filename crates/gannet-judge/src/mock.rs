//! The token that stands for a contract which a constructor asks for.

use alloy_primitives::{Address, U256};
use alloy_sol_types::sol;

use crate::actors::{is_named, side};
use crate::setup::Builder;
use crate::{Installed, Result, Setup, script};

/// Several, since constructors insist that their tokens differ.
pub(crate) const MOCKS: [Address; 4] = [
    Address::repeat_byte(0x71),
    Address::repeat_byte(0x72),
    Address::repeat_byte(0x73),
    Address::repeat_byte(0x74),
];

/// The tokens of each honest actor and of the contract under test. Attackers have to buy theirs.
const HOLDING: u128 = 10u128.pow(27);

sol! {
    function mint(address to, uint256 amount);
    function distrust(address attacker);
}

pub(crate) fn code() -> Vec<u8> {
    script::runtime_code(include_str!("../contracts/Mock.hex"))
}

pub(crate) fn is_mock(address: Address) -> bool {
    MOCKS.contains(&address)
}

pub(crate) fn named() -> impl Iterator<Item = (String, Address)> {
    ["mock", "mock2", "mock3", "mock4"].map(String::from).into_iter().zip(MOCKS)
}

/// Installs the mocks that `arguments` name, for the contract that is about to be created at `owner`.
pub(crate) fn install(builder: &mut Builder, arguments: &[u8], owner: Address) -> Result<()> {
    for address in MOCKS.into_iter().filter(|mock| is_named(*mock, arguments)) {
        builder.add(Setup::Install { address, code: code().into(), what: Installed::Mock })?;
        for to in side(false).chain([owner]) {
            builder.add(Setup::call(address, &mintCall { to, amount: U256::from(HOLDING) }))?;
        }
        for attacker in side(true) {
            builder.add(Setup::call(address, &distrustCall { attacker }))?;
        }
    }
    Ok(())
}

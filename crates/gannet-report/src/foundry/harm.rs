//! How a test asserts each kind of harm. None requires a call to succeed, since a fix may make it revert.

use alloy_dyn_abi::DynSolType;
use alloy_primitives::{Address, U256};
use gannet_evm::{CallKind, Status};
use gannet_judge::{ACTORS, CALL_GAS, Finding, Harm, Item, SCRIPT, Trace};

use super::syntax::{bytes, fill, indent, string, wei};
use super::{Draft, Helper};
use crate::Result;
use crate::value::number;

const PANIC: [u8; 4] = [0x4e, 0x48, 0x7b, 0x71];
const RECORD_ACCESSES: &str = "vm.startStateDiffRecording();";

/// The statements around a sequence that detect its harm.
#[derive(Default)]
pub(super) struct Assertion {
    pub(super) at_start: Vec<String>,
    pub(super) before_last: Vec<String>,
    /// Whether `at_end` reads `last`, the result of the last step.
    pub(super) needs_result: bool,
    pub(super) at_end: Vec<String>,
}

impl Assertion {
    fn that(is_well: String, harm: &str) -> Self {
        Self { at_end: vec![format!("check({is_well}, {});", string(harm))], ..Self::default() }
    }

    fn after(self, statement: impl Into<String>) -> Self {
        Self { before_last: vec![statement.into()], ..self }
    }

    fn of_result(self) -> Self {
        Self { needs_result: true, ..self }
    }
}

impl Draft<'_> {
    pub(super) fn assertion(&mut self, finding: &Finding) -> Result<Assertion> {
        let codec = self.codec;
        let name = |address: &Address| codec.names.of(*address);
        let (helper, assertion) = match &finding.verdict.harm {
            Harm::Theft { .. } => (None, self.theft()),
            Harm::Leak { to, .. } => {
                let balance = format!("address({}).balance", self.syntax.address(*to));
                let harm = format!("ether leaked to {}", name(to));
                let assertion = Assertion::that(format!("{balance} <= balanceBefore"), &harm);
                (None, assertion.after(format!("uint256 balanceBefore = {balance};")))
            }
            Harm::Selfdestruct { contract, beneficiary, .. } => {
                let accounts = [contract, beneficiary].map(|account| self.syntax.address(*account));
                let harm = format!("{} was destroyed in favour of {}", name(contract), name(beneficiary));
                let assertion = Assertion::that(format!("!destroyed({})", accounts.join(", ")), &harm);
                (Some(Helper::Destroyed), assertion.after(RECORD_ACCESSES))
            }
            Harm::Delegatecall { from, .. } => {
                let (script, victim) = (self.syntax.address(SCRIPT), self.syntax.address(*from));
                let harm = format!("{} ran the code of an attacker as its own", name(from));
                (None, Assertion::that(format!("AttackScript({script}).hijacked() != {victim}"), &harm))
            }
            Harm::Property { contract, caller, function, calldata, returns_bool } => {
                let (from, to) = (self.syntax.address(*caller), self.syntax.address(*contract));
                let call = format!(
                    "Result memory property = send({from}, {to}, 0, {});",
                    self.syntax.calldata(calldata)
                );
                let holds = if *returns_bool {
                    "property.success && property.firstWord != 0"
                } else {
                    "property.success"
                };
                let mut assertion =
                    Assertion::that(holds.into(), &format!("the property {function} is broken"));
                assertion.at_end.insert(0, call);
                (None, assertion)
            }
            Harm::Failure { contract, code, .. } => {
                let replay = self.world.replay(&finding.sequence.steps)?;
                let (helper, assertion) = self.failure(*contract, *code, replay.traces.last());
                (Some(helper), assertion)
            }
            Harm::Event { emitter, topic, data, .. } => {
                // A message tells one failure from another, while numbers may change with a partial fix.
                let is_message =
                    DynSolType::String.abi_decode(data).is_ok_and(|text| text.abi_encode() == **data);
                let data = bytes(if is_message { data } else { &[] });
                let logged = format!("!logged({}, {topic}, {data})", self.syntax.address(*emitter));
                let assertion = Assertion::that(logged, &format!("{} logged the failure", name(emitter)));
                (Some(Helper::Logged), assertion.after("vm.recordLogs();"))
            }
            Harm::WrongStore { contract, value, flipped, lookalikes, .. } => {
                let (account, value) = (self.syntax.address(*contract), number(*value));
                let is_well = format!("writes({account}, {value}, {}) <= {lookalikes}", number(*flipped));
                let harm = format!("{} stored a number that wrapped", name(contract));
                (Some(Helper::Writes), Assertion::that(is_well, &harm).after(RECORD_ACCESSES))
            }
            Harm::WrongPayment { to, amount } => {
                let paid = format!("!paid({}, {})", self.syntax.address(*to), wei(*amount));
                let assertion =
                    Assertion::that(paid, &format!("{} was paid an amount that wrapped", name(to)));
                (Some(Helper::Paid), assertion.after(RECORD_ACCESSES))
            }
            Harm::WrongCall { to, calldata } => {
                let called =
                    format!("!called({}, {})", self.syntax.address(*to), self.syntax.calldata(calldata));
                let assertion =
                    Assertion::that(called, &format!("{} was passed a number that wrapped", name(to)));
                (Some(Helper::Called), assertion.after(RECORD_ACCESSES))
            }
        };
        helper.into_iter().for_each(|helper| self.need(helper));
        Ok(assertion)
    }

    fn theft(&mut self) -> Assertion {
        let actors = ACTORS.iter().filter(|actor| actor.role.is_attacker()).map(|actor| actor.address);
        let attackers = actors.chain(self.world.stand_ins.iter().copied());
        let sum: Vec<_> = attackers
            .map(|attacker| format!("total += {}.balance;", self.syntax.address(attacker)))
            .collect();
        self.helpers.push(fill(include_str!("../../templates/wealth.sol"), &[("sum", &indent(2, &sum))]));
        Assertion {
            at_start: vec!["uint256 wealthBefore = attackersWealth();".into()],
            ..Assertion::that("attackersWealth() <= wealthBefore".into(), "the attackers gained ether")
        }
    }

    fn failure(&self, contract: Address, code: Option<U256>, last: Option<&Trace>) -> (Helper, Assertion) {
        let harm = match code {
            None => format!("a check failed in {}", self.codec.names.of(contract)),
            Some(U256::ONE) => format!("an assertion failed in {}", self.codec.names.of(contract)),
            Some(code) => format!("{} panicked with code {code:#x}", self.codec.names.of(contract)),
        };
        let reaches_sender = last.is_some_and(|trace| match code {
            Some(code) => {
                trace.status == Status::Revert
                    && *trace.output == [&PANIC[..], &code.to_be_bytes::<32>()].concat()
            }
            None => !trace.status.is_success() && trace.gas_used > CALL_GAS / 8 * 7,
        });
        let code = code.unwrap_or(U256::ONE);
        if reaches_sender {
            return (
                Helper::Panicked,
                Assertion::that(format!("!panicked(last, {code:#x})"), &harm).of_result(),
            );
        }
        let is_new = last.is_some_and(|trace| creates(trace, contract));
        let contract = self.syntax.address(contract);
        if is_new {
            let assertion = Assertion::that(format!("!failedWithin({contract})"), &harm);
            return (Helper::FailedCreation, assertion.after(RECORD_ACCESSES));
        }
        let assertion = Assertion::that(format!("!panickedWithin({contract}, {code:#x})"), &harm);
        (Helper::Watch, assertion.after(format!("watch({contract});")))
    }
}

fn creates(trace: &Trace, contract: Address) -> bool {
    (trace.kind == CallKind::Create && trace.callee == contract)
        || trace.items.iter().any(|item| matches!(item, Item::Call(inner) if creates(inner, contract)))
}

//! The deployed contracts, the actors and the oracles: all that a campaign's workers share.

use std::path::PathBuf;
use std::sync::Arc;

use alloy_primitives::{Address, Bytes, U256};
use gannet_evm::{Block, Edge, Engine, Evm, Machine, Receipt, Reference, Rules, SpecId, Tiering, Tracer, Tx};
use gannet_project::{Contract, Kind, Project};

use crate::actors::{self, USER};
use crate::catalog::Catalog;
use crate::docket::Docket;
use crate::oracle::event::Alarms;
use crate::oracle::property;
use crate::oracle::switches::{Switches, is_harness, leave_out_tests, refuse_cheatcodes};
use crate::setup::Builder;
use crate::{ACTORS, Call, Deployment, Error, Function, Oracle, Position, Result, SCRIPT, Settings, Setup};
use crate::{State, Step, Target, mock, origin_of, script, trace};

/// The gas of every call.
pub const CALL_GAS: u64 = 1 << 24;

/// All that a campaign's workers share. `Send + Sync`.
pub struct World {
    /// Where the contracts came from.
    pub project: Arc<Project>,
    /// What the user chose.
    pub settings: Settings,
    /// The code of all workers.
    pub engine: Arc<Engine>,
    /// The block of the set-up.
    pub first_block: Block,
    /// What leads from an empty state to `root`.
    pub setup: Vec<Setup>,
    /// What the constructor was given.
    pub deployment: Deployment,
    /// The state that every sequence starts from.
    pub root: State,
    /// The contracts to call in `root`. The first is the one under test.
    pub targets: Vec<Target>,
    /// The properties of the contract under test. They are not among its functions.
    pub properties: Vec<Function>,
    /// Addresses that the contract names, where attacker code answers. They send no calls.
    pub stand_ins: Vec<Address>,
    /// Every oracle, with the reason if it is off.
    pub oracles: Vec<(Oracle, Option<&'static str>)>,
    /// What the user should know about the set-up.
    pub warnings: Vec<String>,
    pub(crate) switches: Switches,
    pub(crate) alarms: Alarms,
    pub(crate) catalog: Catalog,
    pub(crate) docket: Docket,
    /// Whether the contracts that the one under test creates are called, and how that counts.
    pub(crate) helpers: Helpers,
    /// Every account of `root` that has a name, with its balance there.
    pub(crate) accounts: Vec<(String, Address, U256)>,
    first_edge: Edge,
}

/// What becomes of the contracts that the one under test creates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Helpers {
    /// Only it calls them.
    Private,
    /// Anyone calls them, but its own properties and assertions need not hold after that.
    Exposed,
    /// Anyone calls them, and everything must still hold.
    Tested,
}

/// The time is that of Ethereum's first block, so that every date in a contract still lies ahead. The fees
/// and the gas limit are those of a Foundry test.
pub(crate) const FIRST_BLOCK: Block = Block {
    number: 100_000,
    timestamp: 1_438_269_988,
    gas_limit: 1 << 30,
    prevrandao: U256::from_limbs([0x2545_f491_4f6c_dd1d; 4]),
    coinbase: Address::repeat_byte(0xc0),
    basefee: 0,
    blob_basefee: 1,
    hash_salt: 0,
};

impl World {
    /// Deploys the contract that `settings` choose.
    pub fn new(project: Arc<Project>, settings: Settings, tiering: Tiering) -> Result<Self> {
        let contract = project.choose(settings.contract.as_deref())?.clone();
        let mut warnings = Vec::new();
        let mut functions = Function::all_of(&contract);
        let set_up = functions.extract_if(.., |function| function.signature == "setUp()").next();
        let properties = property::extract(&mut functions, &settings, set_up.is_some())?;
        warnings.extend(leave_out_tests(&contract, &mut functions, &properties)?);
        let config = project.fuzzer_config(&contract, !properties.is_empty());
        let unread =
            |path: &PathBuf| format!("{} marks a harness, but its settings are not read", path.display());
        warnings.extend(config.as_ref().map(unread));
        let is_for_testing = config.is_some() || is_harness(&contract);
        let (switches, oracles) =
            Switches::choose(&contract, &settings, !properties.is_empty(), is_for_testing)?;

        let spec = settings.evm_version.as_deref().map_or(Ok(Rules::default().spec), fork_named)?;
        let engine = Engine::new(Rules { spec, ..Rules::default() }, tiering);
        let mut catalog = Catalog::new(&project, &engine, switches);
        let mut evm = Evm::new(engine.clone());
        evm.set_block(&FIRST_BLOCK);
        let mut builder = Builder::new(evm)?;
        let first_edge = engine.shapes(0).iter().map(|shape| 2 * shape.sites.len() as Edge).sum();
        let scaffolding = builder.evm.contracts();

        let alarms = Alarms::new(&project, &settings)?;
        let (address, deployment) = builder.deploy(&project, &contract, &settings)?;
        let refuse_alarm = |evm: &Evm, during: &str| match alarms.sounded(evm, address)
            && switches.is_on(Oracle::Assertion)
        {
            true => Err(Error::Input(format!(
                "{during} of {} already emits an event that means failure",
                contract.name
            ))),
            false => Ok(()),
        };
        refuse_alarm(&builder.evm, "the constructor")?;
        if let Some(function) = set_up {
            let call = Setup::Call { target: address, data: Bytes::copy_from_slice(function.prefix()) };
            builder.attempt(call).map_err(|receipt| {
                Error::Input(format!(
                    "setUp() of {} {}",
                    contract.name,
                    trace::failure(receipt.status, &receipt.output, Some(&contract))
                ))
            })?;
            refuse_alarm(&builder.evm, "setUp()")?;
        }
        if let Some(wei) = settings.starting_balance {
            builder.add(Setup::Fund { address, wei })?;
        }
        let code = builder.evm.code(address);
        if code.is_empty() {
            return Err(Error::Input(format!(
                "nothing to call: {} has no code once deployed",
                contract.name
            )));
        }
        catalog.add_main(code, contract.clone());
        let mut deployed = builder.evm.contracts();
        deployed.retain(|other| *other != address && !scaffolding.contains(other) && !mock::is_mock(*other));
        deployed.insert(0, address);
        refuse_cheatcodes(
            &contract,
            deployed.iter().flat_map(|&it| builder.evm.slots(it)).map(|slot| slot.1.to_be_bytes::<32>()),
        )?;
        let stand_ins = if settings.stand_ins { builder.unknown_addresses(&deployed) } else { Vec::new() };
        stand_ins.iter().try_for_each(|&stand_in| builder.enlist(stand_in))?;

        let Builder { mut evm, actions, .. } = builder;
        let mut world = Self {
            alarms,
            helpers: choose_helpers(&project, &contract, &settings, &functions, &properties),
            root: State { snapshot: evm.snapshot(), position: Position::at(FIRST_BLOCK) },
            targets: vec![Target { address, contract, functions: functions.into() }],
            first_block: FIRST_BLOCK,
            setup: actions,
            docket: Docket::default(),
            accounts: Vec::new(),
            project,
            settings,
            engine,
            deployment,
            properties,
            stand_ins,
            oracles,
            warnings,
            switches,
            catalog,
            first_edge,
        };
        let helpers: Vec<_> =
            deployed[1..].iter().filter_map(|&helper| world.target_at(&evm, helper)).collect();
        world.targets.extend(helpers);
        if world.targets.iter().all(|target| target.functions.is_empty()) {
            let besides = if world.properties.is_empty() { "" } else { " besides its properties" };
            let name = &world.targets[0].contract.name;
            return Err(Error::Input(format!("nothing to call: {name} has no public function{besides}")));
        }
        world.name_accounts(&evm, &deployed);
        Ok(world)
    }

    fn name_accounts(&mut self, evm: &Evm, deployed: &[Address]) {
        let contract_name = |address: &Address| {
            let name = self.identify(&evm.code(*address)).map(|contract| contract.name.clone());
            (variable_name(name.as_deref().unwrap_or_default()), *address)
        };
        let named: Vec<_> = (ACTORS.iter().map(|actor| (actor.name.into(), actor.address)))
            .chain([("script".into(), SCRIPT)])
            .chain(mock::named().filter(|(_, address)| !evm.code(*address).is_empty()))
            .chain(deployed.iter().map(contract_name))
            .chain(self.stand_ins.iter().map(|address| ("standIn".into(), *address)))
            .collect();
        for (base, address) in named {
            let mut names = std::iter::once(base.clone()).chain((2..).map(|count| format!("{base}{count}")));
            let name = names.find(|name| self.address_of(name).is_none()).expect("the names never end");
            self.accounts.push((name, address, evm.balance(address)));
        }
    }

    /// Whether `oracle` is on.
    #[inline]
    pub fn is_on(&self, oracle: Oracle) -> bool {
        self.switches.is_on(oracle)
    }

    /// Whether `address` is an attacker. A stand-in is none: it answers like one, but gains nothing for them.
    #[inline]
    pub fn is_attacker(&self, address: Address) -> bool {
        actors::is_attacker(address)
    }

    /// Whether an honest sender of `call` would name an attacker, so that no gain after it counts.
    #[inline]
    pub fn names_attacker(&self, call: &Call) -> bool {
        actors::names_attacker(&call.data) || actors::is_attacker(call.target)
    }

    /// The name of an actor, the script or a contract of `root`. It is unique and a Solidity identifier.
    pub fn name_of(&self, address: Address) -> Option<&str> {
        self.accounts.iter().find(|account| account.1 == address).map(|account| account.0.as_str())
    }

    /// The inverse of [`name_of`](Self::name_of).
    pub fn address_of(&self, name: &str) -> Option<Address> {
        self.accounts.iter().find(|account| account.0 == name).map(|account| account.1)
    }

    /// The contract that this runtime code is an instance of.
    pub fn identify(&self, code: &[u8]) -> Option<Arc<Contract>> {
        self.catalog.identify(&self.project, code).map(|known| known.contract.clone())
    }

    /// The contract created at `address` while fuzzing, if it is one to call. Keep the answer by code.
    pub fn target_at(&self, machine: &impl Machine, address: Address) -> Option<Target> {
        let known = self.catalog.identify(&self.project, &machine.code(address))?;
        let (contract, functions) = (known.contract.clone(), known.functions.clone());
        let is_called =
            self.helpers != Helpers::Private && contract.kind != Kind::Library && !functions.is_empty();
        is_called.then_some(Target { address, contract, functions })
    }

    /// The function that `call` calls, as far as that is known without running anything.
    pub fn function_of(&self, call: &Call) -> Option<&Function> {
        match self.targets.iter().find(|target| target.address == call.target) {
            Some(target) => {
                let property =
                    || Function::reached(&self.properties, &call.data).filter(|_| call.target == self.main());
                property().or_else(|| Function::reached(&target.functions, &call.data))
            }
            None => self.catalog.any_function(call.selector()),
        }
    }

    /// Whether `edge` lies in the attackers' own code or the mock, which the search should mute.
    #[inline]
    pub fn is_scaffolding(&self, edge: Edge) -> bool {
        edge < self.first_edge
    }

    /// The transaction that makes `call`.
    #[inline]
    pub fn transaction<'a>(&self, call: &'a Call) -> Tx<'a> {
        let Call { sender: caller, target, value, ref data, .. } = *call;
        Tx { caller, origin: origin_of(caller), to: Some(target), value, data, gas: CALL_GAS, envelope: None }
    }

    /// The transaction that checks the `index`th property.
    #[inline]
    pub fn property_transaction(&self, index: usize) -> Tx<'_> {
        let (to, data) = (Some(self.main()), self.properties[index].prefix());
        Tx { caller: USER, origin: USER, to, data, gas: PROPERTY_GAS, ..Tx::default() }
    }

    /// Runs `step` on any machine, moving `block` on. The tracer sees only the step's own transaction.
    pub fn play(
        &self,
        machine: &mut impl Machine,
        block: &mut Block,
        step: &Step,
        tracer: Option<&mut dyn Tracer>,
    ) -> Receipt {
        self.stage(machine, block, step, |machine, tx| machine.transact(tx, tracer))
    }

    /// Calls `act` with the step's transaction while its block and its script are in place.
    pub(crate) fn stage<M: Machine, T>(
        &self,
        machine: &mut M,
        block: &mut Block,
        step: &Step,
        act: impl FnOnce(&mut M, &Tx<'_>) -> T,
    ) -> T {
        step.advance.apply(block);
        machine.set_block(block);
        script::load(step, &mut Vec::new(), &mut |tx| drop(machine.transact(tx, None)));
        let result = act(machine, &self.transaction(&step.call));
        if step.is_scripted() {
            machine.transact(&script::clearing(), None);
        }
        result
    }

    /// The address of the contract under test.
    #[inline]
    pub(crate) fn main(&self) -> Address {
        self.targets[0].address
    }

    /// Stock revm in the root state.
    pub(crate) fn reference(&self) -> Result<Reference> {
        let mut reference = Reference::new(*self.engine.rules());
        reference.set_block(&self.first_block);
        self.setup.iter().try_for_each(|action| action.perform(&mut reference)).map_err(|receipt| {
            Error::Internal(format!(
                "on stock revm the set-up {}",
                trace::failure(receipt.status, &receipt.output, None)
            ))
        })?;
        Ok(reference)
    }
}

/// A property may loop over all that a long sequence has stored.
const PROPERTY_GAS: u64 = 1 << 27;

/// A contract with properties that can take no ether is a harness in all but name: nothing could be stolen
/// through its helpers, and calling them would only break what it keeps track of.
fn choose_helpers(
    project: &Project,
    contract: &Contract,
    settings: &Settings,
    functions: &[Function],
    properties: &[Function],
) -> Helpers {
    let takes_ether = |contract: &Arc<Contract>| {
        contract.in_target
            && contract.runtime.is_some()
            && Function::all_of(contract).iter().any(|it| it.payable)
    };
    let only_checks = !properties.is_empty() && functions.iter().all(|function| function.view);
    // Foundry calls all that `setUp` creates.
    let has_invariants =
        is_harness(contract) && properties.iter().any(|it| it.signature.starts_with("invariant"));
    match settings.all_contracts {
        Some(true) => Helpers::Tested,
        Some(false) => Helpers::Private,
        None if only_checks || has_invariants => Helpers::Tested,
        None if is_harness(contract) => Helpers::Private,
        None if properties.is_empty() || project.contracts.iter().any(takes_ether) => Helpers::Exposed,
        None => Helpers::Private,
    }
}

/// `Bank` gives `bank`. A name that would not differ from its contract's, or is reserved, gets a suffix.
fn variable_name(contract: &str) -> String {
    const RESERVED: &str = "abi address alias apply auto block bool break byte bytes case catch constant \
        contract copyof default define delete emit enum error ether event external fallback final fixed function \
        immutable import indexed int interface internal library macro mapping match memory modifier msg mutable \
        new now null override partial payable private promise public pure receive reference require return \
        revert sealed selfdestruct static storage string struct suicide super supports switch this throw try tx \
        type uint unchecked view virtual vm wei";
    let clean: String = contract.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '_').collect();
    let Some(first) = clean.chars().next().filter(|first| !first.is_ascii_digit()) else {
        return "target".into();
    };
    let name = format!("{}{}", first.to_ascii_lowercase(), &clean[1..]);
    let stem = name.trim_end_matches(|it: char| it.is_ascii_digit());
    if name == clean || RESERVED.split(' ').any(|word| word == stem) { name + "Contract" } else { name }
}

/// The forks to fuzz under, oldest first, in solc's spelling.
pub const FORKS: [(&str, SpecId); 11] = [
    ("byzantium", SpecId::BYZANTIUM),
    ("constantinople", SpecId::PETERSBURG),
    ("petersburg", SpecId::PETERSBURG),
    ("istanbul", SpecId::ISTANBUL),
    ("berlin", SpecId::BERLIN),
    ("london", SpecId::LONDON),
    ("paris", SpecId::MERGE),
    ("shanghai", SpecId::SHANGHAI),
    ("cancun", SpecId::CANCUN),
    ("prague", SpecId::PRAGUE),
    ("osaka", SpecId::OSAKA),
];

fn fork_named(name: &str) -> Result<SpecId> {
    FORKS.iter().find(|fork| fork.0.eq_ignore_ascii_case(name)).map(|fork| fork.1).ok_or_else(|| {
        let names = FORKS.map(|fork| fork.0).join(", ");
        Error::Input(format!("there is no EVM version \"{name}\" to fuzz under; choose from {names}"))
    })
}

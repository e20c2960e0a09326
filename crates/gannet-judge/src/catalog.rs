//! What is known about each contract of the project, found by its deployed code.

use std::sync::{Arc, OnceLock};

use alloy_json_abi::Event;
use alloy_primitives::{B256, Bytes, Selector};
use gannet_evm::{Arithmetic, Engine};
use gannet_project::{Code, Contract, Operation, Project};
use rustc_hash::FxHashMap;

use crate::oracle::reach::Reach;
use crate::oracle::switches::Switches;
use crate::{Entry, Function, Oracle};

/// A contract that can be deployed.
pub(crate) struct Known {
    pub contract: Arc<Contract>,
    pub functions: Arc<[Function]>,
    /// The arithmetic that the overflow oracles watch, in order of pc.
    operations: Vec<Operation>,
    /// Whether the deployed code is the compiler's runtime code, so that its source map applies.
    is_mapped: bool,
    reach: OnceLock<Option<Reach>>,
}

impl Known {
    fn new(contract: &Arc<Contract>, operations: Vec<Operation>, is_mapped: bool) -> Self {
        Self {
            contract: contract.clone(),
            functions: Function::all_of(contract).into(),
            operations,
            is_mapped,
            reach: OnceLock::new(),
        }
    }

    pub(crate) fn code(&self) -> Option<&Code> {
        self.contract.runtime.as_ref().filter(|_| self.is_mapped)
    }

    pub(crate) fn reach(&self) -> Option<&Reach> {
        self.reach
            .get_or_init(|| Some(Reach::of(self.code()?, self.functions.iter().map(Function::name))))
            .as_ref()
    }

    pub(crate) fn operation_at(&self, pc: u32) -> Option<&Operation> {
        self.operations
            .binary_search_by_key(&pc, |operation| operation.pc)
            .ok()
            .map(|at| &self.operations[at])
    }

    pub(crate) fn has_operations(&self) -> bool {
        !self.operations.is_empty()
    }
}

pub(crate) struct Catalog {
    contracts: Vec<Known>,
    /// The contract under test, where its deployed code is not a runtime code of the project.
    main: Option<(Bytes, Known)>,
    events: FxHashMap<B256, Vec<Event>>,
}

impl Catalog {
    /// Also tells `engine` which arithmetic to watch.
    pub(crate) fn new(project: &Project, engine: &Engine, switches: Switches) -> Self {
        let is_watched = |operation: &Operation| {
            switches.is_on(if operation.in_unchecked_block {
                Oracle::UncheckedOverflow
            } else {
                Oracle::Overflow
            })
        };
        let mut contracts = Vec::new();
        let mut events: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for contract in &project.contracts {
            for event in contract.abi.events() {
                let alike = events.entry(event.selector()).or_default();
                if !alike.contains(event) {
                    alike.push(event.clone());
                }
            }
            let Some(code) = &contract.runtime else { continue };
            let mut operations =
                switches.watches_wraps().then(|| code.operations()).flatten().unwrap_or_default();
            operations.retain(is_watched);
            if !operations.is_empty() {
                let sites: Vec<_> = operations.iter().map(|it| (it.pc, arithmetic_of(it))).collect();
                engine.watch_arithmetic(&code.bytes, &sites);
            }
            contracts.push(Known::new(contract, operations, true));
        }
        Self { contracts, main: None, events }
    }

    pub(crate) fn add_main(&mut self, code: Bytes, contract: Arc<Contract>) {
        self.main = Some((code, Known::new(&contract, Vec::new(), false)));
    }

    pub(crate) fn identify(&self, project: &Project, code: &[u8]) -> Option<&Known> {
        match project.identify(code) {
            Some(contract) => self.contracts.iter().find(|known| Arc::ptr_eq(&known.contract, contract)),
            None => self.main.as_ref().filter(|main| main.0[..] == *code).map(|main| &main.1),
        }
    }

    pub(crate) fn any_function(&self, selector: Selector) -> Option<&Function> {
        let mut functions = self.contracts.iter().flat_map(|known| known.functions.iter());
        functions.find(|function| function.entry == Entry::Selector(selector))
    }

    pub(crate) fn events(&self, topic: &B256) -> &[Event] {
        self.events.get(topic).map_or(&[], Vec::as_slice)
    }
}

pub(crate) fn arithmetic_of(operation: &Operation) -> Arithmetic {
    Arithmetic { opcode: operation.opcode, signed: operation.signed, bits: operation.bits }
}

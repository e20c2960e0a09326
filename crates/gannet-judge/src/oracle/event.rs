//! Events that mean failure. They count even in a call that reverts.

use alloy_primitives::{Address, B256, U256, keccak256};
use gannet_evm::Evm;
use gannet_project::Project;

use super::{blame, hash, lists, verdict};
use crate::recording::{Act, Recording};
use crate::trace::decode_event;
use crate::{Error, Harm, Kind, Oracle, Result, Settings, Verdict, World};

/// These count even where no ABI declares them.
const BUILT_IN: [&str; 4] =
    ["AssertionFailed()", "AssertionFailed(uint256)", "AssertionFailed(string)", "Panic(uint256)"];

/// The topics that mean failure, each with whether it does so from any contract.
pub(crate) struct Alarms(Vec<(U256, bool)>);

impl Alarms {
    pub(crate) fn new(project: &Project, settings: &Settings) -> Result<Self> {
        let named = |name: &str| -> Vec<B256> {
            let events = project.contracts.iter().filter_map(|contract| contract.abi.event(name));
            events.flatten().map(|event| event.selector()).collect()
        };
        let built_in = BUILT_IN.map(keccak256).into_iter().chain(named("AssertionFailed"));
        let mut alarms: Vec<(U256, bool)> = built_in.map(|topic| (topic.into(), true)).collect();
        for entry in lists::read(&settings.events) {
            let topics = match &entry.hash {
                Some(hash) => B256::try_from(&hash[..]).into_iter().collect(),
                None => named(&entry.text),
            };
            if topics.is_empty() {
                let text = entry.text;
                return Err(Error::Input(format!(
                    "\"{text}\" is no event's name, signature or 32-byte topic"
                )));
            }
            alarms.extend(topics.into_iter().map(|topic| (topic.into(), settings.events_from_anyone)));
        }
        alarms.sort();
        alarms.dedup();
        Ok(Self(alarms))
    }

    #[inline]
    fn has(&self, topic: &U256, is_from_main: impl Fn() -> bool) -> bool {
        let is_it = |alarm: &U256| alarm.as_limbs()[0] == topic.as_limbs()[0] && alarm == topic;
        self.0.iter().any(|(alarm, from_anyone)| is_it(alarm) && (*from_anyone || is_from_main()))
    }

    /// Whether the last transaction logged one.
    #[inline]
    pub(crate) fn sounded(&self, evm: &Evm, main: Address) -> bool {
        evm.logs().any(|log| log.topics.first().is_some_and(|topic| self.has(topic, || log.address == main)))
    }
}

impl World {
    pub(crate) fn is_alarm(&self, emitter: Address, topic: &U256) -> bool {
        self.is_on(Oracle::Assertion) && self.alarms.has(topic, || emitter == self.main())
    }

    /// Whether the last transaction logged an event that means failure.
    #[inline]
    pub(crate) fn has_alarm(&self, evm: &Evm) -> bool {
        self.is_on(Oracle::Assertion) && self.alarms.sounded(evm, self.main())
    }
}

pub(super) fn examine(world: &World, recording: &Recording<'_>) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for (index, frame) in recording.frames.iter().enumerate() {
        for act in &frame.acts {
            let Act::Log { topics, data, trail } = act else { continue };
            let Some(&topic) = topics.first().filter(|_| !trail.is_empty()) else { continue };
            let event = decode_event(world, topics, data);
            let name = event.as_ref().map_or("AssertionFailed", |event| &event.name);
            let mut blame = blame::statement(frame, trail, name);
            let message = match &event {
                Some(event) => event.plain_values(),
                None => <String as alloy_sol_types::SolValue>::abi_decode(data).unwrap_or_default(),
            };
            // Without source, a shared helper's callers can be told apart only by what they say.
            if blame.place.is_none()
                && event.as_ref().is_none_or(|it| it.values.iter().all(|it| it.1.as_str().is_some()))
            {
                blame.key = hash((blame.key, &message));
            }
            let function = recording.entry_of(index).function_name();
            let is_built_in = BUILT_IN.map(keccak256).contains(&topic);
            let what = match &event {
                Some(event) if event.name != "AssertionFailed" => format!("event {} is emitted", event.name),
                None if !is_built_in => format!("event {topic} is emitted"),
                _ => "assertion fails".into(),
            };
            let (subject, title) = match message.is_empty() {
                true => (function.clone(), format!("{what} in {function}")),
                false => (message.clone(), format!("{what} in {function}: {message}")),
            };
            let harm =
                Harm::Event { emitter: frame.address, topic, data: data.clone(), reverted: !frame.committed };
            verdicts.push(verdict(Kind::Assertion, blame, subject, title, harm));
        }
    }
    verdicts
}

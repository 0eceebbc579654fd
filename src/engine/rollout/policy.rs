//! A blueprint's `rollout`, with its defaults, and the wave that each owner is in.

use std::time::Duration;

use serde_json::Value;

use super::OwnerRolloutState;
use crate::api::{RolloutSpec, Wave, duration};
use crate::engine::program::matches_labels;

pub struct RolloutPolicy<'a> {
    pub spec: &'a RolloutSpec,
    /// The last one takes the rest.
    pub waves: Vec<Wave>,
}

impl<'a> RolloutPolicy<'a> {
    pub fn new(spec: &'a RolloutSpec) -> Self {
        let mut waves = spec.waves.clone();
        if waves.last().is_none_or(|last| last.selector.is_some() || last.percent.is_some()) {
            let mut name = String::from("rest");
            while waves.iter().any(|wave| wave.name == name) {
                name.push('+');
            }
            waves.push(Wave { name, ..Wave::default() });
        }
        Self { spec, waves }
    }

    pub fn timeout(&self) -> Duration {
        given(&self.spec.timeout).unwrap_or(Duration::from_secs(30 * 60))
    }

    pub fn quiet_period(&self) -> Duration {
        given(&self.spec.quiet_period).unwrap_or(Duration::from_secs(5))
    }

    pub fn history_limit(&self) -> usize {
        self.spec.history_limit.unwrap_or(10)
    }

    pub fn index(&self, wave: Option<&str>) -> Option<usize> {
        self.waves.iter().position(|it| Some(&*it.name) == wave)
    }

    pub fn soak(&self, wave: Option<&str>) -> Duration {
        self.index(wave).and_then(|index| given(&self.waves[index].soak)).unwrap_or_default()
    }

    /// A bit for each wave that may take an owner with these labels.
    pub(super) fn eligibility(&self, labels: &Value) -> u64 {
        let allows = |wave: &Wave| wave.selector.as_ref().is_none_or(|selector| matches_labels(selector, labels));
        self.waves.iter().rfold(0, |bits, wave| bits << 1 | u64::from(allows(wave)))
    }

    /// The index of each owner's wave. Shares are taken from the front.
    pub(super) fn assign(&self, owners: &[&OwnerRolloutState]) -> Vec<usize> {
        let share =
            |wave: &Wave| wave.percent.map_or(usize::MAX, |percent| (owners.len() * percent.min(100)).div_ceil(100));
        let mut room: Vec<usize> = self.waves.iter().map(share).collect();
        let mut take = |owner: &&OwnerRolloutState| {
            let is_eligible =
                |index: usize| owner.eligibility.checked_shr(index as u32).is_some_and(|bits| bits & 1 == 1);
            let index = (0..room.len()).find(|index| room[*index] > 0 && is_eligible(*index)).unwrap_or(room.len() - 1);
            room[index] -= 1;
            index
        };
        owners.iter().map(&mut take).collect()
    }
}

fn given(text: &Option<String>) -> Option<Duration> {
    duration::parse(text.as_deref()?).ok()
}

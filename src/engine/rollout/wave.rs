//! Whether the wave that is under way starts, waits or ends.

use std::time::Duration;

use jiff::Timestamp;

use super::later;
use super::machine::Wait;
use super::summary::Totals;
use crate::api::{ApprovalGate, RolloutStep, ShardReport, Wave};

pub struct WaveFacts<'a> {
    pub wave: &'a Wave,
    pub soak: Duration,
    pub step: RolloutStep,
    pub totals: &'a Totals,
    /// The time since which the wave's owners have all been healthy, if they are.
    pub healthy_since: Timestamp,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq)]
pub enum WaveAction {
    Start,
    Wait(Wait),
    End,
}

pub fn decide_wave(facts: &WaveFacts) -> WaveAction {
    let Totals { sum, silent, unconfirmed } = facts.totals;
    let soaked_at = later(facts.healthy_since, facts.soak);
    if facts.step == RolloutStep::Starting {
        if facts.wave.approval { WaveAction::Wait(Wait::Approval(ApprovalGate::WaveStart)) } else { WaveAction::Start }
    } else if sum.unfinished > 0 {
        WaveAction::Wait(Wait::Owners)
    } else if silent.is_some() {
        WaveAction::Wait(Wait::Shard)
    } else if proves_nothing(facts.wave, sum) {
        WaveAction::Wait(Wait::Approval(ApprovalGate::WaveEnd))
    } else if facts.now < soaked_at {
        WaveAction::Wait(Wait::Soak(soaked_at))
    } else if unconfirmed.is_some() {
        WaveAction::Wait(Wait::RollCall)
    } else {
        WaveAction::End
    }
}

fn proves_nothing(wave: &Wave, sum: &ShardReport) -> bool {
    if sum.accountable == 0 {
        // A share of nobody is no mistake, but a selector that takes nobody may be.
        sum.taken > 0 || wave.selector.is_some()
    } else {
        sum.accountable == sum.unproven && sum.to_change > 0
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::testing::yaml;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// The wave soaks for 10 s, and its owners have been healthy since second 0.
    fn decide(wave: &str, step: RolloutStep, sum: &str, shard: Option<&str>, now: i64) -> WaveAction {
        let mut wave = yaml(wave);
        wave["name"] = json!("canary");
        let totals = Totals {
            sum: ShardReport::deserialize(yaml(sum)).unwrap(),
            silent: (shard == Some("silent")).then(|| "b".into()),
            unconfirmed: shard.map(|_| "b".into()),
        };
        let wave = &Wave::deserialize(wave).unwrap();
        let soak = Duration::from_secs(10);
        decide_wave(&WaveFacts { wave, soak, step, totals: &totals, healthy_since: at(0), now: at(now) })
    }

    #[test]
    fn a_wave_starts_by_itself_unless_it_needs_approval() {
        assert_eq!(decide("{}", RolloutStep::Starting, "{}", None, 0), WaveAction::Start);
        let waits = WaveAction::Wait(Wait::Approval(ApprovalGate::WaveStart));
        assert_eq!(decide("approval: true", RolloutStep::Starting, "{}", None, 0), waits);
    }

    #[test]
    fn a_wave_ends_only_on_fresh_proof_from_every_shard() {
        const PASSED: &str = "{taken: 2, accountable: 2}";
        const UNPROVEN: Wait = Wait::Approval(ApprovalGate::WaveEnd);
        let cases = [
            ("{}", PASSED, None, 10, None),
            ("{}", PASSED, None, 9, Some(Wait::Soak(at(10)))),
            ("{}", "{taken: 2, accountable: 2, unfinished: 1}", Some("silent"), 10, Some(Wait::Owners)),
            ("{}", PASSED, Some("silent"), 10, Some(Wait::Shard)),
            ("{}", PASSED, Some("unconfirmed"), 9, Some(Wait::Soak(at(10)))),
            ("{}", PASSED, Some("unconfirmed"), 10, Some(Wait::RollCall)),
            ("{}", "{taken: 2}", None, 10, Some(UNPROVEN)),
            ("selector: {}", "{}", None, 10, Some(UNPROVEN)),
            ("percent: 10", "{}", None, 10, None),
            ("{}", "{taken: 2, accountable: 2, unproven: 2, toChange: 1}", None, 10, Some(UNPROVEN)),
            ("{}", "{taken: 2, accountable: 2, unproven: 2}", None, 10, None),
            ("{}", "{taken: 2, accountable: 2, unproven: 1, toChange: 1}", None, 10, None),
        ];
        for (wave, sum, shard, now, wait) in cases {
            let expected = wait.map_or(WaveAction::End, WaveAction::Wait);
            assert_eq!(decide(wave, RolloutStep::Moving, sum, shard, now), expected, "{wave} {sum} {shard:?} at {now}");
        }
    }
}

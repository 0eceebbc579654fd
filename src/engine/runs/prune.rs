//! Which runs may be pruned, and which of those go.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use super::retention::{Limits, Retention};
use crate::api::RunOutcome;

/// What pruning needs to know of a run.
#[derive(Clone, Debug)]
pub struct RunFacts<'a> {
    pub labels: &'a Value,
    pub outcome: RunOutcome,
    pub created: Timestamp,
    pub is_current: bool,
    pub is_latest_success: bool,
    /// Annotated `carto.run/keep`. Such a run does not count toward any limit.
    pub is_kept: bool,
}

#[derive(Debug, Default)]
pub struct RunsToPrune {
    /// The runs to delete, oldest first.
    pub expired: Vec<ExpiredRun>,
    /// When the next of the remaining runs expires.
    pub next_expiry: Option<Timestamp>,
}

#[derive(Debug)]
pub struct ExpiredRun {
    pub index: usize,
    pub limit: &'static str,
    /// The rule, in words.
    pub cause: String,
}

/// Where a run stands: how many newer ones of its group ended the same way.
struct Rank<'a> {
    run: &'a RunFacts<'a>,
    limits: &'a Limits,
    newer: usize,
    now: Timestamp,
}

/// Says why a prunable run should go, if it should.
type Strategy = fn(&Rank) -> Option<String>;

const STRATEGIES: [(&str, Strategy); 2] = [("count", by_count), ("age", by_age)];

pub fn prunable(run: &RunFacts) -> bool {
    !(run.outcome == RunOutcome::Unfinished || run.is_current || run.is_latest_success || run.is_kept)
}

/// `runs` are oldest first.
pub fn plan(runs: &[RunFacts], policy: &Retention, now: Timestamp) -> RunsToPrune {
    let mut plan = RunsToPrune::default();
    let mut counts = HashMap::new();
    for (index, run) in runs.iter().enumerate().rev().filter(|(_, run)| !run.is_kept) {
        let (group, limits) = policy.limits(run.labels);
        let newer: &mut usize = counts.entry((group, run.outcome)).or_default();
        let rank = Rank { run, limits, newer: *newer, now };
        *newer += 1;
        if !prunable(run) {
            continue;
        }
        match STRATEGIES.iter().find_map(|(limit, strategy)| Some((*limit, strategy(&rank)?))) {
            Some((limit, cause)) => plan.expired.push(ExpiredRun { index, limit, cause }),
            None => plan.next_expiry = plan.next_expiry.into_iter().chain(expiry(&rank)).min(),
        }
    }
    plan.expired.reverse();
    plan
}

fn by_count(rank: &Rank) -> Option<String> {
    let (sort, limit) = match rank.run.outcome {
        RunOutcome::Failed => ("failed", &rank.limits.failed),
        _ => ("successful", &rank.limits.successful),
    };
    (rank.newer >= limit.value).then(|| format!("at most {} {sort} runs are kept, by {}", limit.value, limit.origin))
}

fn by_age(rank: &Rank) -> Option<String> {
    let limit = rank.limits.age.as_ref()?;
    (expiry(rank)? <= rank.now).then(|| format!("runs are kept for {} s, by {}", limit.value.as_secs(), limit.origin))
}

fn expiry(rank: &Rank) -> Option<Timestamp> {
    rank.run.created.checked_add(rank.limits.age.as_ref()?.value).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::engine::runs::RetentionSources;
    use crate::testing::seeded;

    const NOW: i64 = 100;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    proptest! {
        #![proptest_config(seeded(1024))]

        #[test]
        fn exactly_the_unprotected_runs_past_a_limit_go(
            shapes in prop::collection::vec((any::<bool>(), 0..3usize, prop::bool::weighted(0.1), 0..6i64), 1..25),
            (successful, failed, nightly_successful, nightly_age) in (1..5usize, 1..5usize, 1..5usize, 0..NOW),
        ) {
            let rule = json!({
                "selector": { "matchLabels": { "nightly": "true" } },
                "maxSuccessfulRuns": nightly_successful,
                "maxAge": format!("{nightly_age}s"),
            });
            let spec = json!({ "maxSuccessfulRuns": successful, "maxFailedRuns": failed, "rules": [rule] });
            let spec = serde_json::from_value(spec).unwrap();
            let settings = RetentionSources { owner: &Value::Null, runnable_policy: Some(&spec), namespace: &Value::Null, template_policy: None };
            let policy = Retention::new(&settings).unwrap();
            let labels = [json!({}), json!({ "nightly": "true" })];
            let latest_success = shapes.iter().rposition(|shape| shape.1 == 0);
            let runs: Vec<RunFacts> = shapes.iter().enumerate().map(|(index, (nightly, outcome, is_kept, _))| RunFacts {
                labels: &labels[usize::from(*nightly)],
                outcome: [RunOutcome::Succeeded, RunOutcome::Failed, RunOutcome::Unfinished][*outcome],
                created: at(shapes[..index].iter().map(|shape| shape.3).sum::<i64>().min(NOW)),
                is_current: index == shapes.len() - 1,
                is_latest_success: Some(index) == latest_success,
                is_kept: *is_kept,
            }).collect();

            let made = plan(&runs, &policy, at(NOW));
            let expired: Vec<usize> = made.expired.iter().map(|expired| expired.index).collect();
            for (index, run) in runs.iter().enumerate() {
                let is_nightly = shapes[index].0;
                let peers = runs[index + 1..].iter().filter(|newer| (newer.labels, newer.outcome, newer.is_kept) == (run.labels, run.outcome, false));
                let limit = if run.outcome == RunOutcome::Failed { failed } else if is_nightly { nightly_successful } else { successful };
                let is_past_a_limit = peers.count() >= limit || (is_nightly && run.created.as_second() + nightly_age <= NOW);
                let is_protected = run.is_kept || run.is_current || run.is_latest_success || run.outcome == RunOutcome::Unfinished;
                prop_assert_eq!(expired.contains(&index), is_past_a_limit && !is_protected, "run {}", index);
            }

            // What is left is at rest until the next expiry, and no longer.
            let left: Vec<_> = runs.iter().enumerate().filter(|(index, _)| !expired.contains(index)).map(|(_, run)| run.clone()).collect();
            let due = made.next_expiry.map_or(10 * NOW, Timestamp::as_second);
            prop_assert!(plan(&left, &policy, at(due - 1)).expired.is_empty());
            prop_assert_eq!(plan(&left, &policy, at(due)).expired.is_empty(), made.next_expiry.is_none());
        }
    }
}

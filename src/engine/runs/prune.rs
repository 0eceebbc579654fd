//! Which runs may be pruned, and which of those go.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use super::retention::{Limits, Policy};
use crate::api::Outcome;

/// What pruning needs to know of a run.
#[derive(Clone, Debug)]
pub struct Candidate<'a> {
    pub labels: &'a Value,
    pub outcome: Outcome,
    pub created: Timestamp,
    pub is_current: bool,
    pub is_latest_success: bool,
    /// Annotated `carto.run/keep`. Such a run does not count toward any limit.
    pub is_kept: bool,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// Oldest first.
    pub doomed: Vec<Doomed>,
    /// When the next of the remaining runs expires.
    pub next_expiry: Option<Timestamp>,
}

#[derive(Debug)]
pub struct Doomed {
    pub index: usize,
    pub limit: &'static str,
    /// The rule, in words.
    pub cause: String,
}

/// Where a run stands: how many newer ones of its group ended the same way.
struct Standing<'a> {
    run: &'a Candidate<'a>,
    limits: &'a Limits,
    newer: usize,
    now: Timestamp,
}

/// Says why a prunable run should go, if it should.
type Strategy = fn(&Standing) -> Option<String>;

const STRATEGIES: [(&str, Strategy); 2] = [("count", by_count), ("age", by_age)];

pub fn prunable(run: &Candidate) -> bool {
    !(run.outcome == Outcome::Unfinished || run.is_current || run.is_latest_success || run.is_kept)
}

/// `runs` are oldest first.
pub fn plan(runs: &[Candidate], policy: &Policy, now: Timestamp) -> Plan {
    let (mut plan, mut counts) = (Plan::default(), HashMap::new());
    for (index, run) in runs.iter().enumerate().rev().filter(|(_, run)| !run.is_kept) {
        let (group, limits) = policy.limits(run.labels);
        let newer: &mut usize = counts.entry((group, run.outcome)).or_default();
        let standing = Standing { run, limits, newer: *newer, now };
        *newer += 1;
        if !prunable(run) {
            continue;
        }
        match STRATEGIES.iter().find_map(|(limit, strategy)| Some((*limit, strategy(&standing)?))) {
            Some((limit, cause)) => plan.doomed.push(Doomed { index, limit, cause }),
            None => plan.next_expiry = plan.next_expiry.into_iter().chain(expiry(&standing)).min(),
        }
    }
    plan.doomed.reverse();
    plan
}

fn by_count(standing: &Standing) -> Option<String> {
    let (sort, limit) = match standing.run.outcome {
        Outcome::Failed => ("failed", &standing.limits.failed),
        _ => ("successful", &standing.limits.successful),
    };
    (standing.newer >= limit.value)
        .then(|| format!("at most {} {sort} runs are kept, by {}", limit.value, limit.origin))
}

fn by_age(standing: &Standing) -> Option<String> {
    let limit = standing.limits.age.as_ref()?;
    (expiry(standing)? <= standing.now)
        .then(|| format!("runs are kept for {} s, by {}", limit.value.as_secs(), limit.origin))
}

fn expiry(standing: &Standing) -> Option<Timestamp> {
    standing.run.created.checked_add(standing.limits.age.as_ref()?.value).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::engine::runs::Settings;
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
            let settings = Settings { owner: &Value::Null, runnable_policy: Some(&spec), namespace: &Value::Null, template_policy: None };
            let policy = Policy::new(&settings).unwrap();
            let labels = [json!({}), json!({ "nightly": "true" })];
            let latest_success = shapes.iter().rposition(|shape| shape.1 == 0);
            let runs: Vec<Candidate> = shapes.iter().enumerate().map(|(index, (nightly, outcome, is_kept, _))| Candidate {
                labels: &labels[usize::from(*nightly)],
                outcome: [Outcome::Succeeded, Outcome::Failed, Outcome::Unfinished][*outcome],
                created: at(shapes[..index].iter().map(|shape| shape.3).sum::<i64>().min(NOW)),
                is_current: index == shapes.len() - 1,
                is_latest_success: Some(index) == latest_success,
                is_kept: *is_kept,
            }).collect();

            let made = plan(&runs, &policy, at(NOW));
            let doomed: Vec<usize> = made.doomed.iter().map(|doomed| doomed.index).collect();
            for (index, run) in runs.iter().enumerate() {
                let is_nightly = shapes[index].0;
                let peers = runs[index + 1..].iter().filter(|newer| (newer.labels, newer.outcome, newer.is_kept) == (run.labels, run.outcome, false));
                let limit = if run.outcome == Outcome::Failed { failed } else if is_nightly { nightly_successful } else { successful };
                let is_past_a_limit = peers.count() >= limit || (is_nightly && run.created.as_second() + nightly_age <= NOW);
                let is_protected = run.is_kept || run.is_current || run.is_latest_success || run.outcome == Outcome::Unfinished;
                prop_assert_eq!(doomed.contains(&index), is_past_a_limit && !is_protected, "run {}", index);
            }

            // What is left is at rest until the next expiry, and no longer.
            let left: Vec<_> = runs.iter().enumerate().filter(|(index, _)| !doomed.contains(index)).map(|(_, run)| run.clone()).collect();
            let due = made.next_expiry.map_or(10 * NOW, Timestamp::as_second);
            prop_assert!(plan(&left, &policy, at(due - 1)).doomed.is_empty());
            prop_assert_eq!(plan(&left, &policy, at(due)).doomed.is_empty(), made.next_expiry.is_none());
        }
    }
}

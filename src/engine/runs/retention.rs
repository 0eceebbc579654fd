//! Which limits apply to a run. They are looked up afresh each time, so a tenant registers nothing.

use std::time::Duration;

use serde_json::Value;

use crate::api::annotation::{MAX_FAILED_RUNS, MAX_RUN_AGE, MAX_SUCCESSFUL_RUNS};
use crate::api::duration;
use crate::api::{LabelSelector, RetentionLimits, RetentionPolicy};
use crate::engine::program::matches_labels;
use crate::object::meta;

const DEFAULT_COUNT: usize = 10;

/// The places where limits can be set, nearest first. A matching rule comes before them all.
pub struct RetentionSources<'a> {
    pub owner: &'a Value,
    pub runnable_policy: Option<&'a RetentionPolicy>,
    pub namespace: &'a Value,
    pub template_policy: Option<&'a RetentionPolicy>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("no runs are pruned, since {origin} is [{value}]: expected {expected}")]
pub struct BadLimit {
    origin: String,
    value: String,
    expected: &'static str,
}

/// A limit, with the setting that it came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Limit<T> {
    pub value: T,
    pub origin: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    pub successful: Limit<usize>,
    pub failed: Limit<usize>,
    pub age: Option<Limit<Duration>>,
}

#[derive(Clone, Debug)]
pub struct Retention {
    rules: Vec<(LabelSelector, Limits)>,
    otherwise: Limits,
}

/// One place's three settings as text, each with its name.
type Layer = [(String, Option<String>); 3];

impl Retention {
    pub fn new(settings: &RetentionSources) -> Result<Self, BadLimit> {
        let policies = [("the Runnable's", settings.runnable_policy), ("the template's", settings.template_policy)];
        let [runnable, template] = policies
            .map(|(whose, policy)| policy.map(|policy| fields(&policy.limits, &format!("{whose} retentionPolicy"))));
        let layers = [Some(annotations(settings.owner)), runnable, Some(annotations(settings.namespace)), template];
        let layers: Vec<Layer> = layers.into_iter().flatten().collect();
        let mut rules = Vec::new();
        for (whose, policy) in policies {
            for (index, rule) in policy.iter().flat_map(|policy| &policy.rules).enumerate() {
                let own = fields(&rule.limits, &format!("{whose} retentionPolicy.rules[{index}]"));
                rules.push((rule.selector.clone(), resolve(&[&[own], &layers[..]].concat())?));
            }
        }
        Ok(Self { rules, otherwise: resolve(&layers)? })
    }

    /// The limits for a run with these labels, and a number for the group that it is counted in.
    pub fn limits(&self, labels: &Value) -> (usize, &Limits) {
        let matching = self.rules.iter().enumerate().find(|(_, (selector, _))| matches_labels(selector, labels));
        matching.map_or((self.rules.len(), &self.otherwise), |(group, (_, limits))| (group, limits))
    }
}

fn annotations(object: &Value) -> Layer {
    [MAX_SUCCESSFUL_RUNS, MAX_FAILED_RUNS, MAX_RUN_AGE].map(|key| {
        let origin = format!("the annotation {key} of {} [{}]", meta::kind(object), meta::name(object));
        (origin, meta::annotation(object, key).map(String::from))
    })
}

fn fields(limits: &RetentionLimits, parent: &str) -> Layer {
    [
        (format!("{parent}.maxSuccessfulRuns"), limits.max_successful_runs.map(|count| count.to_string())),
        (format!("{parent}.maxFailedRuns"), limits.max_failed_runs.map(|count| count.to_string())),
        (format!("{parent}.maxAge"), limits.max_age.clone()),
    ]
}

fn resolve(layers: &[Layer]) -> Result<Limits, BadLimit> {
    fn nearest<T>(
        layers: &[Layer],
        which: usize,
        expected: &'static str,
        parse: fn(&str) -> Option<T>,
    ) -> Result<Option<Limit<T>>, BadLimit> {
        let Some((origin, Some(text))) =
            layers.iter().map(|layer| layer[which].clone()).find(|(_, text)| text.is_some())
        else {
            return Ok(None);
        };
        match parse(text.trim()) {
            Some(value) => Ok(Some(Limit { value, origin })),
            None => Err(BadLimit { origin, value: text.chars().take(40).collect(), expected }),
        }
    }
    let count = |which| {
        let set = nearest(layers, which, "a whole number of at least 1", |text| {
            text.parse().ok().filter(|count| *count > 0)
        })?;
        Ok(set.unwrap_or_else(|| Limit { value: DEFAULT_COUNT, origin: "the default".into() }))
    };
    let age = nearest(layers, 2, "an age such as 90s, 72h or 30d", |text| duration::parse(text).ok())?;
    Ok(Limits { successful: count(0)?, failed: count(1)?, age })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Sets `maxFailedRuns` to its place in the order, in each place from `nearest` on.
    fn failed_limit(nearest: i64) -> usize {
        let at = |place: i64| (place >= nearest).then_some(place);
        let annotated =
            |place| json!({ "metadata": { "annotations": { MAX_FAILED_RUNS: at(place).map(|n| n.to_string()) } } });
        let rule = json!({ "selector": { "matchLabels": { "a": "b" } }, "maxFailedRuns": at(1) });
        let runnable = serde_json::from_value(json!({ "maxFailedRuns": at(3), "rules": [rule] })).unwrap();
        let template = serde_json::from_value(json!({ "maxFailedRuns": at(5) })).unwrap();
        let owner = &annotated(2);
        let namespace = &annotated(4);
        let settings =
            RetentionSources { owner, runnable_policy: Some(&runnable), namespace, template_policy: Some(&template) };
        Retention::new(&settings).unwrap().limits(&json!({ "a": "b" })).1.failed.value
    }

    #[test]
    fn the_nearest_setting_wins() {
        assert_eq!([1, 2, 3, 4, 5, 6].map(failed_limit), [1, 2, 3, 4, 5, DEFAULT_COUNT]);
    }

    #[test]
    fn a_value_that_does_not_parse_is_named() {
        for (key, value) in [(MAX_SUCCESSFUL_RUNS, "0"), (MAX_FAILED_RUNS, "a few"), (MAX_RUN_AGE, "a while")] {
            let namespace =
                &json!({ "kind": "Namespace", "metadata": { "name": "team", "annotations": { key: value } } });
            let error = Retention::new(&RetentionSources {
                owner: &Value::Null,
                runnable_policy: None,
                namespace,
                template_policy: None,
            });
            let message = error.unwrap_err().to_string();
            assert!(message.contains(&format!("{key} of Namespace [team] is [{value}]")), "{message}");
        }
    }
}

//! Judges a status by the table in `kinds.yaml`.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::generation;
use crate::api::ConditionStatus;
use crate::language::as_text;
use crate::object::{Kind, is_blank, meta, yaml};

/// A test sees that the file can be read.
static TABLE: LazyLock<KindRules> = LazyLock::new(|| {
    let documents = yaml::read(include_str!("kinds.yaml")).unwrap_or_default();
    documents.first().and_then(|document| KindRules::deserialize(&document.value).ok()).unwrap_or_default()
});

#[derive(Default, Deserialize)]
struct KindRules {
    conventions: KindRule,
    rules: Vec<KindRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct KindRule {
    kinds: Vec<String>,
    when: Option<StatusMatcher>,
    silent: bool,
    conditions: Vec<String>,
    failed: Vec<StatusMatcher>,
    pending: Vec<StatusMatcher>,
    healthy: Vec<StatusMatcher>,
    harmless: Vec<String>,
    resyncing: Option<StatusMatcher>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StatusMatcher {
    condition: Vec<String>,
    field: Option<String>,
    is: Option<Vec<String>>,
    reasons: Vec<String>,
    unless: Vec<String>,
}

/// One object's status, with the rule of its kind.
pub struct KindStatus<'a> {
    object: &'a Value,
    kind: &'a Kind,
    rule: &'static KindRule,
    conditions: Vec<&'a Value>,
}

impl<'a> KindStatus<'a> {
    pub fn new(object: &'a Value, kind: &'a Kind) -> Self {
        static NONE: LazyLock<KindRule> = LazyLock::new(KindRule::default);
        let names_it = |pattern: &String| {
            pattern
                .split_once('/')
                .is_some_and(|(group, name)| matches(group, kind.group()) && matches(name, &kind.name))
        };
        let applies = |rule: &&KindRule| {
            rule.kinds.iter().any(names_it) && rule.when.as_ref().is_none_or(|term| term.find(object, &[]).is_some())
        };
        let rule = TABLE.rules.iter().find(applies).unwrap_or(&NONE);
        let status = &object["status"];
        let holders = rule.conditions.iter().flat_map(|list| meta::items(&status[list]));
        let conditions = [status].into_iter().chain(holders).flat_map(|holder| meta::items(&holder["conditions"]));
        Self { object, kind, rule, conditions: conditions.collect() }
    }

    pub fn is_silent(&self) -> bool {
        self.rule.silent
    }

    pub fn is_resyncing(&self) -> bool {
        self.rule.resyncing.as_ref().is_some_and(|term| term.find(self.object, &self.conditions).is_some())
    }

    /// Whether anything that a controller writes decides the verdict.
    pub fn reads_the_status(&self) -> bool {
        let has_a_phase = self.is_custom() && !self.object["status"]["phase"].is_null();
        !self.conditions.is_empty() || !self.rule.healthy.is_empty() || has_a_phase
    }

    /// The oldest generation that the status, or a condition that is evidence of health, describes.
    pub fn observed_generation(&self) -> Option<i64> {
        let of_status = generation(&self.object["status"]["observedGeneration"]);
        let is_evidence = |condition: &&&Value| self.terms(|rule| &rule.healthy).any(|term| term.names(condition));
        let own = |condition: &&Value| generation(&condition["observedGeneration"]);
        let of_evidence = self.conditions.iter().filter(is_evidence).filter_map(own).min();
        let of_conditions = of_evidence.or_else(|| self.conditions.iter().filter_map(own).max());
        match of_conditions {
            // Some controllers move the status's own generation only when they succeed.
            Some(_) if self.failure().is_some() => of_conditions,
            _ => of_conditions.into_iter().chain(of_status).min(),
        }
    }

    /// With `expects_a_status` false, a kind that the table does not know may stay without one.
    pub fn judge(&self, expects_a_status: bool) -> (ConditionStatus, String) {
        let first = |list| self.terms(list).find_map(|term| term.find(self.object, &self.conditions));
        if let Some(cause) = self.failure() {
            return (ConditionStatus::False, cause);
        } else if let Some(cause) = first(|rule| &rule.pending) {
            return (ConditionStatus::Unknown, cause);
        }
        if let Some(demanded) = self.rule.healthy.first() {
            let observation = self.rule.healthy.iter().find_map(|term| term.observation(self.object, &self.conditions));
            let lacking = || (ConditionStatus::Unknown, format!("it has not reported {} yet", demanded.describe()));
            return observation.map_or_else(lacking, |message| (ConditionStatus::True, message));
        }
        let conventions = &TABLE.conventions;
        if let Some(message) =
            conventions.healthy.iter().find_map(|term| term.observation(self.object, &self.conditions))
        {
            return (ConditionStatus::True, message);
        } else if self.rule.silent || !self.is_custom() {
            return (ConditionStatus::True, String::new());
        }
        let is_a_doubt = |condition: &&&Value| match meta::text(&condition["type"]) {
            "Progressing" => condition["status"] != "False",
            other => condition["status"] != "True" && !conventions.harmless.iter().any(|it| matches(it, other)),
        };
        match self.conditions.iter().find(is_a_doubt) {
            Some(condition) => (ConditionStatus::Unknown, describe(condition)),
            None if expects_a_status && self.kind.has_status && is_blank(&self.object["status"]) => {
                let advice = "if its kind never gets one, give its template the healthRule alwaysHealthy";
                (ConditionStatus::Unknown, format!("it has no status yet: {advice}"))
            }
            None => (ConditionStatus::True, String::new()),
        }
    }

    /// A controller may leave the failure of an earlier generation among its conditions.
    fn failure(&self) -> Option<String> {
        let current = meta::generation(self.object);
        let is_current = |it: &&Value| generation(&it["observedGeneration"]).is_none_or(|own| Some(own) >= current);
        let conditions = Vec::from_iter(self.conditions.iter().copied().filter(is_current));
        self.terms(|rule| &rule.failed).find_map(|term| term.find(self.object, &conditions))
    }

    fn terms(&self, list: fn(&KindRule) -> &Vec<StatusMatcher>) -> impl Iterator<Item = &'static StatusMatcher> {
        list(self.rule).iter().chain(list(&TABLE.conventions))
    }

    /// Kubernetes' own kinds have conditions that are False in good health, as an autoscaler's `ScalingLimited` is.
    fn is_custom(&self) -> bool {
        let group = self.kind.group();
        group.contains('.')
            && (self.kind.has_status || self.object.get("status").is_some())
            && !group.ends_with("apiserver.k8s.io")
    }
}

impl StatusMatcher {
    /// If it holds, what the object says about that.
    fn find(&self, object: &Value, conditions: &[&Value]) -> Option<String> {
        let Some(pointer) = &self.field else { return self.first_of(conditions).map(describe) };
        let value = as_text(object.pointer(pointer)?);
        let message = meta::text(&object["status"]["message"]);
        let said = format!("{} is {value}: {message}", pointer[1..].replace('/', "."));
        self.allows(&value).then(|| said.trim_end_matches(": ").into())
    }

    /// The words for good news, which needs no explaining.
    fn observation(&self, object: &Value, conditions: &[&Value]) -> Option<String> {
        match self.field {
            Some(_) => self.find(object, conditions).map(|_| String::new()),
            None => self.first_of(conditions).map(|condition| meta::text(&condition["message"]).into()),
        }
    }

    /// Earlier types go first, so that `Ready` speaks for the object.
    fn first_of<'a>(&self, conditions: &[&'a Value]) -> Option<&'a Value> {
        let holds = |condition: &Value| {
            let has_reason = |reasons: &[String]| reasons.iter().any(|reason| condition["reason"] == *reason);
            // Argo CD's conditions have no status: one that is listed holds.
            self.allows(condition["status"].as_str().unwrap_or("True"))
                && (self.reasons.is_empty() || has_reason(&self.reasons))
                && !has_reason(&self.unless)
        };
        self.condition.iter().find_map(|pattern| {
            conditions.iter().copied().find(|it| matches(pattern, meta::text(&it["type"])) && holds(it))
        })
    }

    fn names(&self, condition: &Value) -> bool {
        self.condition.iter().any(|pattern| matches(pattern, meta::text(&condition["type"])))
    }

    fn allows(&self, value: &str) -> bool {
        self.is.as_ref().map_or(value == "True", |allowed| allowed.iter().any(|it| it == value))
    }

    fn describe(&self) -> String {
        match (&self.field, &self.is) {
            (Some(pointer), Some(values)) => format!("{} [{}]", pointer[1..].replace('/', "."), values.join(", ")),
            _ => format!("the condition [{}]", self.condition.join(", ")),
        }
    }
}

fn describe(condition: &Value) -> String {
    let [kind, status, message] = ["type", "status", "message"].map(|field| meta::text(&condition[field]));
    if message.is_empty() { format!("its condition [{kind}] is {status}") } else { message.into() }
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == name, |end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_can_be_read_and_each_term_is_about_one_thing() {
        let table = KindRules::deserialize(&crate::testing::yaml(include_str!("kinds.yaml"))).unwrap();
        for rule in table.rules.iter().chain([&table.conventions]) {
            assert!(rule.kinds.iter().all(|kind| kind.contains('/')), "{:?}", rule.kinds);
            for term in [&rule.failed, &rule.pending, &rule.healthy].into_iter().flatten().chain(&rule.when) {
                let is_a_field = term.field.as_ref().is_some_and(|pointer| pointer.starts_with('/'));
                assert_eq!(is_a_field, term.condition.is_empty(), "{:?}", rule.kinds);
            }
        }
    }
}

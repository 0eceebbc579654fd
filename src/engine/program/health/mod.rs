//! Health rules, and how a run ended.

mod builtin;
mod kinds;

use serde_json::Value;

use kinds::KindStatus;

use super::selector::FieldTest;
use crate::api::{
    ConditionMatcher, ConditionStatus, HealthMatchers, HealthRule, Lifecycle, Reason, RunOutcome, TemplateKind,
};
use crate::engine::status::ConditionState;
use crate::language::{Expression, OwnerBudget, OwnerView, Path, Variable, as_text};
use crate::object::{Kind, Tracked, meta};

/// An object that is to be judged.
#[derive(Clone)]
pub struct ObservedObject<'a> {
    pub object: Tracked<&'a Value>,
    pub kind: &'a Kind,
    pub has_outputs: bool,
    /// Whether the StorageClass of a claim waits for the first consumer.
    pub binds_on_first_use: bool,
    /// A rule's expressions read this as `owner`.
    pub owner: Option<&'a OwnerView>,
    budget: &'a OwnerBudget,
}

impl<'a> ObservedObject<'a> {
    pub fn new(object: Tracked<&'a Value>, kind: &'a Kind, budget: &'a OwnerBudget) -> Self {
        Self { object, kind, has_outputs: true, binds_on_first_use: false, owner: None, budget }
    }

    pub fn of_owner(self, owner: &'a OwnerView) -> Self {
        Self { owner: Some(owner), ..self }
    }

    /// Whether its controller is only checking again what it has found to be in order.
    pub fn is_resyncing(&self) -> bool {
        KindStatus::new(self.object.expose(), self.kind).is_resyncing()
    }
}

#[derive(Debug)]
pub enum HealthCheck {
    /// No rule, on a template with outputs.
    OnceOutputsAreRead,
    Always,
    Condition(String),
    /// A run's `Succeeded` condition, or what a Job or a Pod has instead.
    RunSucceeded,
    MultiMatch {
        healthy: Matchers,
        unhealthy: Matchers,
    },
    Builtin,
    /// The later items of a List that is always healthy are judged as by `Builtin`, but none has to get a status.
    BuiltinIfReported,
    Cel(Box<Expressions>),
}

#[derive(Debug)]
pub struct Expressions {
    healthy: Expression,
    unhealthy: Option<Expression>,
    message: Option<Expression>,
}

#[derive(Debug)]
pub struct Matchers {
    conditions: Vec<ConditionMatcher>,
    fields: Vec<(FieldTest, Path)>,
}

impl HealthCheck {
    pub fn new(kind: TemplateKind, lifecycle: Lifecycle, rule: Option<&HealthRule>) -> Self {
        match rule {
            Some(HealthRule { always_healthy: Some(_), .. }) => Self::Always,
            Some(rule) if rule.single_condition_type == "Succeeded" && lifecycle != Lifecycle::Mutable => {
                Self::RunSucceeded
            }
            Some(rule) if !rule.single_condition_type.is_empty() => Self::Condition(rule.single_condition_type.clone()),
            Some(HealthRule { multi_match: Some(sides), .. }) => {
                Self::MultiMatch { healthy: Matchers::new(&sides.healthy), unhealthy: Matchers::new(&sides.unhealthy) }
            }
            Some(HealthRule { builtin: Some(_), .. }) => Self::Builtin,
            Some(HealthRule { cel: Some(sources), .. }) => Self::Cel(Box::new(Expressions {
                healthy: Expression::new(&sources.healthy),
                unhealthy: sources.unhealthy.as_deref().map(Expression::new),
                message: sources.message.as_deref().map(Expression::new),
            })),
            _ if lifecycle == Lifecycle::Tekton => Self::RunSucceeded,
            _ if kind == TemplateKind::Plain => Self::Always,
            _ => Self::OnceOutputsAreRead,
        }
    }

    pub fn unstamped(&self) -> ConditionState {
        ConditionState::unknown(match self {
            Self::OnceOutputsAreRead => Reason::OutputNotAvailable,
            Self::Always => Reason::NoStampedObject,
            _ => Reason::Unknown,
        })
    }

    /// The rule's verdict, unless the object is on its way out, or its status is about an earlier spec.
    pub fn judge_current(&self, observed: &ObservedObject) -> ConditionState {
        let state = self.judge(observed);
        let object = observed.object.expose();
        let doubt = match (self.observed_generation(observed), meta::generation(object)) {
            _ if meta::is_deleting(object) => "the object is being deleted".into(),
            (Some(observed), Some(current)) if observed < current => {
                format!("the object's status is of generation {observed}, and its spec of generation {current}")
            }
            _ => return state,
        };
        ConditionState::new(ConditionStatus::Unknown, state.reason, &doubt)
    }

    /// The oldest generation that anything which the rule reads describes.
    fn observed_generation(&self, observed: &ObservedObject) -> Option<i64> {
        let object = observed.object.expose();
        object.get("status")?;
        let reading = KindStatus::new(object, observed.kind);
        let of_status = generation(&object["status"]["observedGeneration"]).filter(|_| !reading.is_silent());
        let of_condition = |kind: &str| {
            let own = meta::condition(object, kind)?.get("observedGeneration");
            Some(own.map_or(of_status, generation))
        };
        match self {
            Self::OnceOutputsAreRead | Self::Always | Self::Cel(_) => of_status,
            Self::Builtin | Self::BuiltinIfReported => reading.observed_generation().filter(|_| !reading.is_silent()),
            Self::Condition(kind) => of_condition(kind).unwrap_or(of_status),
            Self::RunSucceeded => of_condition("Succeeded").unwrap_or(of_status),
            Self::MultiMatch { healthy, unhealthy } => {
                let conditions = healthy.conditions.iter().chain(&unhealthy.conditions);
                let fields = healthy.fields.iter().chain(&unhealthy.fields).map(|_| of_status);
                conditions.filter_map(|term| of_condition(&term.kind)).chain(fields).flatten().min()
            }
        }
    }

    /// Whether the rule reads a status that does not say which generation it describes.
    pub fn reads_an_undated_status(&self, observed: &ObservedObject, reads_outputs: bool) -> bool {
        let object = observed.object.expose();
        let is_read = match self {
            Self::Always => false,
            Self::Builtin | Self::BuiltinIfReported => {
                reads_outputs || KindStatus::new(object, observed.kind).reads_the_status()
            }
            _ => true,
        };
        is_read && object.get("status").is_some() && self.observed_generation(observed).is_none()
    }

    /// What the rule makes of the status, whatever that describes.
    pub fn judge(&self, observed: &ObservedObject) -> ConditionState {
        let tracked = &observed.object;
        let object = observed.object.expose();
        let by_condition = |kind: &str, found: Option<(ConditionStatus, &str)>| {
            let absent = format!("condition with type [{kind}] not found on resource status");
            let (status, message) = found.unwrap_or((ConditionStatus::Unknown, &absent));
            ConditionState::new(status, Reason::of_condition_rule(kind), message)
        };
        match self {
            Self::OnceOutputsAreRead if observed.has_outputs => ConditionState::ok(Reason::OutputsAvailable),
            Self::OnceOutputsAreRead => self.unstamped(),
            Self::Always => ConditionState::ok(Reason::AlwaysHealthy),
            Self::Builtin | Self::BuiltinIfReported => {
                let (status, message) = builtin::judge(observed, matches!(self, Self::Builtin));
                ConditionState::new(status, Reason::BuiltinRule, &message)
            }
            Self::Cel(expressions) => expressions.judge(observed),
            Self::Condition(kind) => by_condition(kind, condition(object, kind)),
            Self::RunSucceeded => by_condition("Succeeded", run_condition(object)),
            Self::MultiMatch { healthy, unhealthy } => {
                let all_healthy = || healthy.test(tracked).collect::<Option<Vec<_>>>()?.into_iter().next();
                match (unhealthy.test(tracked).flatten().next(), all_healthy()) {
                    (Some((reason, message)), _) => ConditionState::new(ConditionStatus::False, reason, &message),
                    (None, Some((reason, message))) => ConditionState::new(ConditionStatus::True, reason, &message),
                    (None, None) => ConditionState::new(
                        ConditionStatus::Unknown,
                        Reason::NoMatchesFulfilled,
                        &healthy.first_lacking(object),
                    ),
                }
            }
        }
    }

    /// How a run that is judged by this rule ended.
    pub fn outcome(&self, run: &ObservedObject) -> RunOutcome {
        // Nothing can ever report success on a kind without a status.
        if matches!(self, Self::RunSucceeded) && !run.kind.has_status && run_condition(run.object.expose()).is_none() {
            return RunOutcome::Succeeded;
        }
        self.judge(run).status.into()
    }

    pub fn paths(&self) -> Vec<&Path> {
        let Self::MultiMatch { healthy, unhealthy } = self else { return Vec::new() };
        healthy.fields.iter().chain(&unhealthy.fields).map(|(test, _)| &test.path).collect()
    }

    /// Each with the name of its field.
    pub fn expressions(&self) -> impl Iterator<Item = (&'static str, &Expression)> {
        let all = if let Self::Cel(all) = self { Some(all) } else { None };
        let named = all.into_iter().flat_map(|all| {
            [("healthy", Some(&all.healthy)), ("unhealthy", all.unhealthy.as_ref()), ("message", all.message.as_ref())]
        });
        named.filter_map(|(name, expression)| Some((name, expression?)))
    }
}

impl Expressions {
    fn judge(&self, observed: &ObservedObject) -> ConditionState {
        let variables = |name: &str| match name {
            "self" => Some(Variable::from(observed.object.clone())),
            "owner" => Some(Tracked::public(observed.owner?.written()).into()),
            _ => None,
        };
        let holds = |expression: &Expression| observed.budget.spend(|budget| expression.holds(&variables, budget));
        let message = || {
            let message = observed.budget.spend(|budget| self.message.as_ref()?.evaluate(&variables, budget).ok());
            let (value, secrecy) = message?.into_parts();
            Some(as_text(&Tracked::new(value?, secrecy).shown()).into_owned())
        };
        let (status, message) = match (self.unhealthy.as_ref().map_or(Ok(false), holds), holds(&self.healthy)) {
            (Ok(true), _) => (ConditionStatus::False, message()),
            (Err(error), _) | (_, Err(error)) if !error.is_missing() => {
                return ConditionState::new(ConditionStatus::Unknown, Reason::ExpressionFailed, &error.to_string());
            }
            (_, Ok(true)) => (ConditionStatus::True, message()),
            (_, Ok(false)) => (ConditionStatus::Unknown, message()),
            (_, Err(lacking)) => {
                let said = message().filter(|it| !it.is_empty()).map(|it| format!("{it}; ")).unwrap_or_default();
                (ConditionStatus::Unknown, Some(format!("{said}the rule waits for a field at {lacking}")))
            }
        };
        ConditionState::new(status, Reason::ExpressionRule, &message.unwrap_or_default())
    }
}

impl Matchers {
    fn new(terms: &HealthMatchers) -> Self {
        let fields =
            terms.match_fields.iter().map(|field| (FieldTest::new(&field.term), Path::parse(&field.message_path)));
        Self { conditions: terms.match_conditions.clone(), fields: fields.collect() }
    }

    /// Names the first condition or field that a term needs and the object does not have.
    fn first_lacking(&self, object: &Value) -> String {
        let conditions = self.conditions.iter().filter(|term| meta::condition(object, &term.kind).is_none());
        let is_lacking =
            |test: &&FieldTest| test.path.one(object).is_err() && test.holds(test.path.one(object)) != Ok(true);
        let fields = self.fields.iter().map(|(test, _)| test).filter(is_lacking);
        let mut lacking = conditions
            .map(|term| format!("condition [{}]", term.kind))
            .chain(fields.map(|test| format!("field [{}]", test.path)));
        lacking.next().map(|what| format!("the rule waits for the {what}")).unwrap_or_default()
    }

    /// For each term, the reason and message if it holds.
    fn test(&self, tracked: &Tracked<&Value>) -> impl Iterator<Item = Option<(Reason, String)>> {
        let object = tracked.expose();
        let conditions = self.conditions.iter().map(move |term| {
            let found = meta::condition(object, &term.kind).filter(|found| found["status"] == term.status)?;
            let message = format!("condition status: {}, message: {}", term.status, meta::text(&found["message"]));
            Some((Reason::MatchedCondition, message))
        });
        let fields = self.fields.iter().map(move |(test, message_path)| {
            test.holds(test.path.one(object)).ok().filter(|holds| *holds)?;
            let shown = |path: &Path| {
                path.one_tracked(tracked.clone()).map(|found| as_text(&found.shown()).into_owned()).unwrap_or_default()
            };
            Some((
                Reason::MatchedField,
                format!("field value: {}, message: {}", shown(&test.path), shown(message_path)),
            ))
        });
        conditions.chain(fields)
    }
}

/// Argo Rollouts writes its generation as text.
pub(super) fn generation(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

fn condition<'a>(object: &'a Value, kind: &str) -> Option<(ConditionStatus, &'a str)> {
    let found = meta::condition(object, kind)?;
    let status = match meta::text(&found["status"]) {
        "True" => ConditionStatus::True,
        "False" => ConditionStatus::False,
        _ => ConditionStatus::Unknown,
    };
    Some((status, meta::text(&found["message"])))
}

/// Whether a run succeeded, and its message. A Job or a Pod always has an answer, if only Unknown.
pub fn run_condition(run: &Value) -> Option<(ConditionStatus, &str)> {
    let holds =
        |kind| condition(run, kind).filter(|(status, _)| *status == ConditionStatus::True).map(|(_, message)| message);
    match (meta::api_version(run), meta::kind(run)) {
        ("batch/v1", "Job") => Some(match (holds("Failed"), holds("Complete")) {
            (Some(message), _) => (ConditionStatus::False, message),
            (None, Some(message)) => (ConditionStatus::True, message),
            (None, None) => (ConditionStatus::Unknown, "the Job has not finished"),
        }),
        ("v1", "Pod") => Some(match meta::text(&run["status"]["phase"]) {
            "Succeeded" => (ConditionStatus::True, meta::text(&run["status"]["message"])),
            "Failed" => (ConditionStatus::False, meta::text(&run["status"]["message"])),
            _ => (ConditionStatus::Unknown, "the Pod has not finished"),
        }),
        _ => condition(run, "Succeeded"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Secrecy;
    use crate::testing::yaml;

    fn judge(rule: &str, object: &str, is_secret: bool) -> String {
        let rule = serde_json::from_value(yaml(rule)).unwrap();
        let health = HealthCheck::new(TemplateKind::Image, Lifecycle::Immutable, Some(&rule));
        let object = yaml(object);
        let secrecy = if is_secret { Secrecy::Values } else { Secrecy::Public };
        let ConditionState { status, reason, message } = health.judge_current(&ObservedObject::new(
            Tracked::new(&object, secrecy),
            &Kind::event(),
            &OwnerBudget::default(),
        ));
        format!("{status} {reason} {message}")
    }

    const MULTI: &str = "
        multiMatch:
          healthy:
            matchConditions: [{type: Ready, status: 'True'}]
            matchFields: [{key: status.url, operator: Exists}]
          unhealthy:
            matchFields: [{key: status.phase, operator: In, values: [Broken], messagePath: status.why}]";

    #[test]
    fn any_unhealthy_term_beats_all_healthy_ones() {
        let ready = "conditions: [{type: Ready, status: 'True', message: fine}]";
        assert_eq!(
            judge(MULTI, &format!("status: {{{ready}}}"), false),
            "Unknown NoMatchesFulfilled the rule waits for the field [status.url]"
        );
        assert_eq!(
            judge(MULTI, &format!("status: {{{ready}, url: u}}"), false),
            "True MatchedCondition condition status: True, message: fine"
        );
        let broken = format!("status: {{{ready}, url: u, phase: Broken, why: disk}}");
        assert_eq!(judge(MULTI, &broken, false), "False MatchedField field value: Broken, message: disk");
        assert_eq!(judge(MULTI, &broken, true), "False MatchedField field value: <masked>, message: <masked>");
    }

    #[test]
    fn only_a_current_status_of_an_object_that_stays_is_believed() {
        let cases = [
            ("", "", "True"),
            ("observedGeneration: 1,", "", "Unknown"),
            ("observedGeneration: 2,", "", "True"),
            ("observedGeneration: abc,", "", "True"),
            ("observedGeneration: '1',", "", "Unknown"),
            ("observedGeneration: 1,", "observedGeneration: 2", "True"),
            ("observedGeneration: 2,", "observedGeneration: 1", "Unknown"),
        ];
        let by_terms = "multiMatch: {healthy: {matchConditions: [{type: Ready, status: 'True'}]}, unhealthy: {}}";
        for ((of_status, of_condition, expected), rule) in
            cases.into_iter().flat_map(|case| [(case, "singleConditionType: Ready"), (case, by_terms)])
        {
            let status = format!("{{{of_status} conditions: [{{type: Ready, status: 'True', {of_condition}}}]}}");
            let state = judge(rule, &format!("{{metadata: {{generation: 2}}, status: {status}}}"), false);
            assert!(state.starts_with(expected), "{rule} on {status}: {state}");
        }
        let terminating = judge("alwaysHealthy: {}", "metadata: {deletionTimestamp: now}", false);
        assert_eq!(terminating, "Unknown AlwaysHealthy the object is being deleted");
    }

    #[test]
    fn expressions_judge_and_a_field_that_is_not_there_yet_settles_nothing() {
        let rule = "cel: {healthy: self.status.up > 0, unhealthy: self.status.down > 0, message: self.status.why}";
        let cases = [
            (
                "{}",
                false,
                "Unknown ExpressionRule the rule waits for a field at column 6 of [self.status.up > 0]: there is no key [status]",
            ),
            ("status: {up: 1}", false, "True ExpressionRule "),
            ("status: {up: 1, down: 1, why: disk}", false, "False ExpressionRule disk"),
            ("status: {up: 1, down: 1, why: disk}", true, "False ExpressionRule <masked>"),
            (
                "status: {up: 1, down: text}",
                false,
                "Unknown ExpressionFailed column 18 of [self.status.down > 0]: [>] does not take (string, int)",
            ),
        ];
        for (object, is_secret, state) in cases {
            assert_eq!(judge(rule, object, is_secret), state);
        }
    }

    #[test]
    fn jobs_and_pods_succeed_in_their_own_words() {
        let cases = [
            ("apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Complete, status: 'True'}]}", "True"),
            ("apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: 'True'}]}", "False"),
            ("apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: 'False'}]}", "Unknown"),
            ("apiVersion: v1, kind: Pod, status: {phase: Succeeded}", "True"),
            ("apiVersion: v1, kind: Pod, status: {phase: Failed}", "False"),
            ("apiVersion: v1, kind: Pod, status: {phase: Running}", "Unknown"),
            ("kind: Task, status: {conditions: [{type: Succeeded, status: 'False'}]}", "False"),
        ];
        for (object, status) in cases {
            let state = judge("singleConditionType: Succeeded", &format!("{{{object}}}"), false);
            assert!(state.starts_with(&format!("{status} SucceededCondition")), "{object}: {state}");
        }
    }
}

//! What a resource gives to later ones, and how that is read from its object.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::health::generation;
use crate::api::{API_VERSION, ObservedCompletion, ObservedMatch, OutputStatus};
use crate::engine::lineage::Lineage;
use crate::language::{Path, PathError, as_text};
use crate::object::yaml;
use crate::object::{Key, Kind, MASKED, Tracked, Version, meta, sha256_hex};

pub const MAX_PREVIEW: usize = 1024;

pub type OutputValues = BTreeMap<String, Tracked>;

#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub values: OutputValues,
    /// The objects that they were read from, so that a run is never started on stale ones.
    pub origins: Vec<Origin>,
    pub made_from: Lineage,
}

/// What `objects.NAME` is: a live object, or for a loop, a map of those by key.
#[derive(Clone, Debug, Default)]
pub struct ObjectContent {
    pub value: Tracked,
    pub origins: Vec<Origin>,
    pub made_from: Lineage,
}

impl ObjectContent {
    pub fn new(object: Tracked<&Value>, origins: Vec<Origin>) -> Self {
        let (object, secrecy) = object.into_parts();
        Self { value: Tracked::new(as_read(object.clone()), secrecy), origins, ..Self::default() }
    }

    pub fn by_key(entries: impl IntoIterator<Item = (String, Self)>) -> Self {
        let (values, origins): (Vec<_>, Vec<_>) =
            entries.into_iter().map(|(key, it)| ((key, it.value), it.origins)).unzip();
        Self { value: values.into_iter().collect(), origins: origins.concat(), ..Self::default() }
    }
}

/// The object without its version, so that a write which changes nothing else changes nothing that is rendered.
pub fn as_read(mut object: Value) -> Value {
    meta::take(&mut object, "resourceVersion");
    if let Cow::Owned(unmasked) = without_masks(&object) { unmasked } else { object }
}

/// One version of an object that something was derived from.
#[derive(Clone, Debug)]
pub struct Origin {
    pub kind: Arc<Kind>,
    pub key: Key,
    /// `ANY` where what counted is that there was no such object.
    pub version: Version,
    /// Whether the server itself gave it during this evaluation, so that there is nothing to confirm.
    pub is_fresh: bool,
}

impl Outputs {
    /// Values that a person gave.
    pub fn given(values: Map<String, Value>) -> Self {
        Self {
            values: values.into_iter().map(|(name, value)| (name, Tracked::public(value))).collect(),
            ..Self::default()
        }
    }

    pub fn is_secret(&self) -> bool {
        self.values.values().any(Tracked::is_secret)
    }

    /// All of them as one map.
    pub fn to_map(&self) -> Tracked {
        self.values.clone().into_iter().collect()
    }

    /// The entries of a resource's status. One whose value is unchanged keeps its time.
    pub fn statuses(&self, previous: &[OutputStatus], now: &str) -> Vec<OutputStatus> {
        const FIRST: [&str; 4] = ["url", "revision", "image", "config"];
        let values = &self.values;
        let others = values.iter().filter(|(name, _)| !FIRST.contains(&&***name));
        FIRST
            .into_iter()
            .filter_map(|name| values.get_key_value(name))
            .chain(others)
            .map(|(name, value)| {
                let (preview, digest) = value.published().map_or_else(|| (MASKED.into(), MASKED.into()), preview);
                let unchanged = previous.iter().find(|old| old.name == *name && old.digest == digest);
                let last_transition_time = unchanged.map_or(now, |old| &old.last_transition_time).into();
                OutputStatus { name: name.clone(), preview, digest, last_transition_time }
            })
            .collect()
    }
}

/// An owner's status has a mask in place of each output that is made from a Secret. That is no value to pass on,
/// so whatever reads such an owner finds no output there.
pub fn without_masks(object: &Value) -> Cow<'_, Value> {
    fn remove(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| field != MASKED);
                for field in fields.values_mut() {
                    remove(field);
                }
            }
            Value::Array(items) => {
                for item in items.iter_mut() {
                    remove(item);
                }
            }
            _ => {}
        }
    }
    let is_an_owner = object["apiVersion"] == API_VERSION || object["status"].get("platen").is_some();
    if !is_an_owner || object.get("status").is_none() {
        return Cow::Borrowed(object);
    }
    let mut object = object.clone();
    remove(&mut object["status"]);
    Cow::Owned(object)
}

fn preview(value: &Value) -> (String, String) {
    let text = yaml::to_preview(value);
    (text.chars().take(MAX_PREVIEW).collect(), format!("sha256:{}", sha256_hex(text.as_bytes())))
}

#[derive(Debug)]
pub enum OutputRule {
    /// Each output's name and path. A ClusterTemplate has none.
    Paths(Vec<(String, Path)>),
    /// The `deployment` input, once the object is complete.
    Deployment(DeploymentGate),
}

#[derive(Debug)]
pub enum DeploymentGate {
    Completion {
        succeeded: (Path, String),
        failed: Option<(Path, String)>,
    },
    /// Pairs of paths that must agree. With none, the gate is open.
    Matches(Vec<(Path, Path)>),
}

/// Why an object has no outputs.
#[derive(Debug, PartialEq)]
pub enum NoOutput {
    Missing { path: String, cause: PathError },
    NotMet(String),
    Failed(String),
    NoObservedGeneration,
}

impl OutputRule {
    pub fn read(&self, object: Tracked<&Value>, deployment: Option<&OutputValues>) -> Result<OutputValues, NoOutput> {
        match self {
            Self::Paths(paths) => {
                let read = |(name, path): &(String, Path)| match path.one_tracked(object.clone()) {
                    Ok(value) => Ok((name.clone(), value.owned())),
                    Err(cause) => Err(NoOutput::Missing { path: path.to_string(), cause }),
                };
                paths.iter().map(read).collect()
            }
            Self::Deployment(gate) => {
                gate.check(object)?;
                deployment.cloned().ok_or_else(|| NoOutput::NotMet("its deployment input has no value yet".into()))
            }
        }
    }

    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Paths(paths) => paths.iter().map(|(name, _)| &**name).collect(),
            Self::Deployment(_) => vec!["url", "revision"],
        }
    }

    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Paths(paths) => paths.iter().map(|(_, path)| path).collect(),
            Self::Deployment(DeploymentGate::Matches(pairs)) => {
                pairs.iter().flat_map(|(input, output)| [input, output]).collect()
            }
            Self::Deployment(DeploymentGate::Completion { succeeded, failed }) => {
                failed.iter().chain([succeeded]).map(|(path, _)| path).collect()
            }
        }
    }
}

impl DeploymentGate {
    pub fn new(completion: Option<ObservedCompletion>, matches: &[ObservedMatch]) -> Self {
        match completion {
            Some(ObservedCompletion { succeeded, failed }) => Self::Completion {
                succeeded: (Path::parse(&succeeded.key), succeeded.value),
                failed: failed.map(|failed| (Path::parse(&failed.key), failed.value)),
            },
            None => Self::Matches(
                matches.iter().map(|pair| (Path::parse(&pair.input), Path::parse(&pair.output))).collect(),
            ),
        }
    }

    fn check(&self, tracked: Tracked<&Value>) -> Result<(), NoOutput> {
        let object = tracked.expose();
        let shown = |value: Tracked<&Value>| as_text(&value.shown()).into_owned();
        let read = |role: &str, path: &Path| {
            path.one_tracked(tracked.clone())
                .map_err(|cause| NoOutput::NotMet(format!("could not find value on {role} [{path}]: {cause}")))
        };
        match self {
            Self::Matches(pairs) => pairs.iter().try_for_each(|(input, output)| {
                let asked = read("input", input)?;
                let achieved = read("output", output)?;
                if asked.expose() == achieved.expose() {
                    return Ok(());
                }
                let asked = shown(asked);
                let achieved = shown(achieved);
                Err(NoOutput::NotMet(format!(
                    "input [{input}] and output [{output}] do not match: {asked} != {achieved}"
                )))
            }),
            Self::Completion { succeeded: (path, desired), failed } => {
                let observed =
                    generation(&object["status"]["observedGeneration"]).ok_or(NoOutput::NoObservedGeneration)?;
                let generation = meta::generation(object).unwrap_or_default();
                if observed != generation {
                    let cause = format!(
                        "status.observedGeneration does not equal metadata.generation: {observed} != {generation}"
                    );
                    return Err(NoOutput::NotMet(cause));
                }
                if let Some((path, value)) = failed
                    && path.one(object).is_ok_and(|found| as_text(found) == *value)
                {
                    return Err(NoOutput::Failed(format!("deployment failure condition [{path}] was: {value}")));
                }
                match read("succeeded", path)? {
                    found if as_text(found.expose()) == *desired => Ok(()),
                    found => {
                        let found = shown(found);
                        Err(NoOutput::NotMet(format!(
                            "deployment success condition [{path}] was: {found}, expected: {desired}"
                        )))
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::yaml;

    /// The literal is `printf '"7"\n' | sha256sum`.
    #[test]
    fn the_digest_is_of_the_uncut_yaml() {
        assert_eq!(
            preview(&json!("7")),
            ("\"7\"\n".into(), "sha256:1e4fd7a79f27ea3b21bcff6c387dc892a0463b20fbfefeeb9dd7051125773de2".into())
        );
        let first = preview(&json!("é".repeat(2000) + "a"));
        let second = preview(&json!("é".repeat(2000) + "b"));
        assert!(first.0 == second.0 && first.0.chars().count() == 1024 && first.1 != second.1);
    }

    #[test]
    fn completion_trusts_only_a_current_status_and_checks_failure_first() {
        let completion = "{succeeded: {key: status.ok, value: 'true'}, failed: {key: status.bad, value: 'yes'}}";
        let gate = DeploymentGate::new(serde_json::from_value(yaml(completion)).unwrap(), &[]);
        let check = |status| {
            gate.check(Tracked::public(&yaml(&format!("{{metadata: {{generation: 2}}, status: {{{status}}}}}"))))
        };
        assert_eq!(check("ok: true"), Err(NoOutput::NoObservedGeneration));
        assert!(matches!(check("observedGeneration: 1, ok: true, bad: 'yes'"), Err(NoOutput::NotMet(_))));
        assert!(matches!(check("observedGeneration: 2, ok: true, bad: 'yes'"), Err(NoOutput::Failed(_))));
        assert!(matches!(check("observedGeneration: 2, ok: false"), Err(NoOutput::NotMet(_))));
        assert_eq!(check("observedGeneration: 2, ok: true"), Ok(()));
    }
}

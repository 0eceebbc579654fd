//! How a run is named, and how it is known again.

use serde::Serialize;
use serde_json::{Value, json};

use crate::api::{ConditionStatus, RunOutcome, RunRecord, annotation, label};
use crate::engine::program::{RenderContext, run_condition};
use crate::engine::stamp::{Rendered, is_ours};
use crate::object::{Digest, Key, Kind, LiveObject, Tracked, drop_nulls, label_value, meta};

/// A run's name may become a label's value, as a Job's does.
const MAX_NAME: usize = 63;

/// Starts what a record has in place of the digest of Secret data.
pub const PROVENANCE: &str = "from:";
/// Stands in for that digest after a restore, which changes every version.
pub const RESTORED: &str = "from:backup";

/// The run that one resource of one owner should have, and how that resource's runs are told from others.
pub struct DesiredRun<'a> {
    pub render_context: &'a RenderContext<'a>,
    /// The run's name is the template's own, where that has one.
    pub key: Key,
    pub kind: &'a Kind,
    /// Where the resource has a loop or a List, what tells these runs from its others.
    pub series: Option<&'a str>,
    /// The digest of what is rendered, and from which template. It leaves out the owner's UID, so that a
    /// restore from backup runs nothing again.
    pub digest: Digest,
}

/// The values that each ask for a new run whenever they change.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Reruns<'a> {
    pub of_owner: Option<&'a str>,
    pub of_resource: Option<&'a str>,
}

impl<'a> Reruns<'a> {
    /// Removing an annotation asks for nothing, so its last value is carried on.
    pub fn or_those_of(self, record: &'a RunRecord) -> Self {
        Self {
            of_owner: self.of_owner.or(record.rerun.as_deref()),
            of_resource: self.of_resource.or(record.resource_rerun.as_deref()),
        }
    }

    pub fn are_news_to(self, record: &RunRecord) -> bool {
        let Reruns { of_owner, of_resource } = self.or_those_of(record);
        of_owner != record.rerun.as_deref() || of_resource != record.resource_rerun.as_deref()
    }
}

#[derive(Clone, Debug)]
pub struct Run {
    pub live: LiveObject,
    /// 0 for a run that Cartographer made.
    pub sequence: i64,
    /// The creation time, in seconds since 1970.
    pub created: i64,
    pub outcome: RunOutcome,
    /// This is false for the last state of a run that was seen being deleted.
    pub exists: bool,
}

impl Run {
    pub fn name(&self) -> &str {
        &self.live.snapshot.key.name
    }

    pub fn order(&self) -> (i64, i64) {
        (self.sequence, self.created)
    }

    /// How it counts for pruning, where it matters that nothing piles up and that nothing is cut short.
    pub fn settled_outcome(&self, kind: &Kind) -> RunOutcome {
        let is_pod_or_job = matches!((&*kind.api_version, &*kind.name), ("v1", "Pod") | ("batch/v1", "Job"));
        match (self.outcome, run_condition(&self.live.value)) {
            (_, Some((ConditionStatus::Unknown, _))) if is_pod_or_job => RunOutcome::Unfinished,
            (RunOutcome::Unfinished, _) if !kind.has_status => RunOutcome::Succeeded,
            (outcome, _) => outcome,
        }
    }
}

/// 0 for what Platen did not number.
pub fn sequence_of(run: &Value) -> i64 {
    meta::annotation(run, annotation::RUN_SEQUENCE).and_then(|number| number.parse().ok()).unwrap_or(0)
}

/// Whether the record in a status is of a run that was rendered from Secret data.
pub fn holds_secret(record: &RunRecord) -> bool {
    record.digest.as_ref().is_some_and(|digest| digest.starts_with(PROVENANCE))
}

/// Whether a user has asked that it never be deleted.
pub fn is_kept(run: &Value) -> bool {
    meta::annotation(run, annotation::KEEP) == Some("true")
}

pub fn is_run(object: &Value) -> bool {
    meta::annotation(object, annotation::RUN_SEQUENCE).is_some()
        || match meta::label(object, label::TEMPLATE_LIFECYCLE) {
            Some(lifecycle) if lifecycle != "mutable" => true,
            _ => meta::owner(object).is_some_and(|owner| !owner.kind.has_chain()),
        }
}

impl<'a> DesiredRun<'a> {
    pub fn new(
        render_context: &'a RenderContext<'a>,
        rendered: &Rendered,
        kind: &'a Kind,
        series: Option<&'a str>,
    ) -> Self {
        let mut content = rendered.ignored.leave_out(rendered.body.clone());
        meta::take(&mut content, "ownerReferences");
        drop_nulls(&mut content);
        Self {
            render_context,
            key: rendered.key.clone(),
            kind,
            series,
            digest: Digest::of(&(content, render_context.template.id())),
        }
    }

    pub fn reruns(&self) -> Reruns<'_> {
        let RenderContext { owner, location, .. } = self.render_context;
        let asked = |resource| owner.requests.get(&format!("{}{}", annotation::RERUN_RESOURCE, label_value(resource)));
        Reruns {
            of_owner: meta::annotation(owner.object(), annotation::RERUN),
            of_resource: location.resource.and_then(asked).map(String::as_str),
        }
    }

    /// The name depends on nothing that a cache could be wrong about, so two attempts at one run collide.
    pub fn key(&self, rendered: &Rendered, sequence: i64) -> Key {
        if rendered.name().is_some() {
            return rendered.key.clone();
        }
        Key::new(&rendered.key.namespace, &self.name(&rendered.body, sequence))
    }

    fn name(&self, run: &Value, sequence: i64) -> String {
        let resource = self.render_context.location.resource.unwrap_or_default();
        let uid = self.render_context.owner.uid();
        let suffix = match self.series {
            None => Digest::of(&(uid, resource, sequence)).short(),
            Some(series) => Digest::of(&(uid, resource, sequence, series)).short(),
        };
        let prefix = meta::text(&run["metadata"]["generateName"]);
        format!("{}{suffix}", &prefix[..prefix.floor_char_boundary(MAX_NAME - suffix.len())])
    }

    /// Whether a run has the one name that Platen would give it, which no copy can have.
    pub fn has_named(&self, run: &Value) -> bool {
        let sequence = sequence_of(run);
        sequence > 0 && [&*self.key.name, &self.name(run, sequence)].contains(&meta::name(run))
    }

    /// Whether a run's name may have come from its `generateName`: by the server, or by Platen for an
    /// owner that has since been restored under another UID.
    pub fn has_a_generated_name(run: &Value) -> bool {
        let name = meta::name(run);
        let prefix = meta::text(&run["metadata"]["generateName"]);
        let suffix = if sequence_of(run) > 0 { Digest::default().short().len() } else { 5 };
        let prefix = &prefix[..prefix.floor_char_boundary(MAX_NAME - suffix)];
        !prefix.is_empty() && name.strip_prefix(prefix).is_some_and(|rest| rest.len() == suffix && !rest.contains('-'))
    }

    pub fn body(&self, rendered: &Rendered, sequence: i64, reruns: Reruns) -> Value {
        let mut body = rendered.body.clone();
        meta::set(&mut body, "name", &*self.key(rendered, sequence).name);
        meta::annotate(&mut body, annotation::RUN_SEQUENCE, sequence.to_string());
        meta::annotate(&mut body, annotation::RUN_DIGEST, self.digest.to_string());
        meta::annotate(&mut body, annotation::RUN_TEMPLATE, self.render_context.template.id());
        if let Some(series) = self.series {
            meta::annotate(&mut body, annotation::RUN_SERIES, series);
        }
        if let Some(rerun) = reruns.of_owner {
            meta::annotate(&mut body, annotation::RUN_RERUN, rerun);
        }
        if let Some(rerun) = reruns.of_resource {
            meta::annotate(&mut body, annotation::RUN_RESOURCE_RERUN, rerun);
        }
        let made_from = self.render_context.made_from();
        if !made_from.sources().is_empty() {
            meta::annotate(&mut body, annotation::RUN_MADE_FROM, json!(made_from.sources()).to_string());
        }
        body
    }

    /// Whether an object is a run of this owner and resource, from whichever template.
    pub fn includes(&self, object: &Value) -> bool {
        let resource = self.render_context.location.resource;
        is_run(object)
            && meta::annotation(object, annotation::RUN_SERIES) == self.series
            && is_ours(object, &self.render_context.owner.id, self.render_context.owner.uid())
            && resource.is_none_or(|resource| meta::is_of_resource(object, resource))
    }

    /// Whether one of its runs came from a template that the resource no longer uses.
    /// A Runnable's runs stay its own whatever template they came from.
    pub fn has_left(&self, run: &Value) -> bool {
        let template = self.render_context.template;
        let by_label = || {
            meta::label(run, label::TEMPLATE_NAME)
                .is_some_and(|name| !name.is_empty() && name != label_value(&template.name))
        };
        self.render_context.location.resource.is_some()
            && meta::annotation(run, annotation::RUN_TEMPLATE).map_or_else(by_label, |id| id != template.id())
    }

    pub fn run(&self, live: LiveObject, exists: bool) -> Run {
        let created = meta::text(&live.value["metadata"]["creationTimestamp"]).parse().map(jiff::Timestamp::as_second);
        let outcome = self
            .render_context
            .template
            .outcome(&self.render_context.observed(Tracked::public(&live.value), self.kind));
        Run { sequence: sequence_of(&live.value), live, created: created.unwrap_or(0), outcome, exists }
    }

    /// Whether a run that has no digest has what `expected` has, in every field that is rendered.
    pub fn agrees(rendered: &Rendered, run: &Value, expected: &Value) -> bool {
        fn agree(shape: &Value, left: &Value, right: &Value) -> bool {
            match shape {
                Value::Object(fields) => fields.iter().all(|(name, shape)| agree(shape, &left[name], &right[name])),
                Value::Array(items) => {
                    meta::items(left).len() == meta::items(right).len()
                        && items.iter().enumerate().all(|(index, shape)| agree(shape, &left[index], &right[index]))
                }
                _ => left == right,
            }
        }
        let mut shape = rendered.ignored.leave_out(rendered.body.clone());
        drop_nulls(&mut shape);
        meta::take(&mut shape, "ownerReferences");
        meta::take(&mut shape, "generateName");
        if let Some(Value::Object(labels)) = shape.pointer_mut("/metadata/labels") {
            // Which of these Cartographer set depends on its version.
            labels.retain(|key, _| !key.starts_with("carto.run/"));
        }
        agree(&shape, run, expected)
    }
}

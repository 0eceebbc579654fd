//! What the owner's status has of one object, or of one series of runs.

use crate::api::{ObjectStatus, RunRecord, StampedRef};
use crate::engine::program::RenderContext;
use crate::object::{Key, Kind};

#[derive(Clone, Copy, Default)]
pub struct Recorded<'a> {
    pub reference: Option<&'a StampedRef>,
    pub last_applied: Option<&'a str>,
    pub run: Option<&'a RunRecord>,
    pub dropped_fields: &'a [String],
    /// The entry in `objects`, where the resource has a loop or a List.
    pub entry: Option<&'a ObjectStatus>,
}

impl<'a> Recorded<'a> {
    /// Whether the status is Cartographer's, Platen 0.1's or none, so that the inventory does not have the runs.
    pub fn is_first_sight(&self) -> bool {
        self.reference.is_none_or(|reference| reference.object.uid.is_none())
    }

    pub fn find(render_context: &RenderContext<'a>, kind: &Kind, key: &Key, series: Option<&str>) -> Self {
        let status = &render_context.owner.status;
        let Some(resource) = render_context.location.resource else {
            return Self { reference: status.stamped_ref.as_ref(), run: status.run.as_ref(), ..Self::default() };
        };
        let Some(previous) = status.resource(resource) else { return Self::default() };
        if previous.objects.is_empty() && series.is_none() {
            let reference = previous.stamped_ref.as_ref();
            let last_applied = previous.last_applied.as_deref();
            return Self {
                reference,
                last_applied,
                run: previous.run.as_ref(),
                dropped_fields: &previous.dropped_fields,
                entry: None,
            };
        }
        let is_it = |entry: &&ObjectStatus| {
            if render_context.template.makes_runs() {
                entry.series.as_deref() == series
            } else {
                names(&entry.stamped_ref, kind, key)
            }
        };
        previous.objects.iter().find(is_it).map_or_else(Self::default, |entry| Self {
            reference: Some(&entry.stamped_ref),
            last_applied: entry.last_applied.as_deref(),
            run: entry.run.as_ref(),
            dropped_fields: &entry.dropped_fields,
            entry: Some(entry),
        })
    }
}

/// Whether a reference is to the object of this kind and key.
pub fn names(reference: &StampedRef, kind: &Kind, key: &Key) -> bool {
    let named = &reference.object.to;
    *named.name == *key.name && *named.namespace == *key.namespace && named.kind == kind.name
}

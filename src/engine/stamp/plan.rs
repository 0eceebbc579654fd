//! How to make an edit, so that the object holds what creating it afresh would give, and what others own.
//!
//! Platen knows no kind's defaults or rules, and asks the server by dry runs. What would it make of the
//! rendered object with only the others' fields added? If an apply would leave the same, an apply will do.

use std::collections::BTreeMap;

use serde_json::Value;

use super::layout::{Extra, Holder, Layout};
use super::writer::{Write, Writer};
use super::{Rendered, StampError};
use crate::object::{LiveObject, changed_paths};

/// Dry runs spent on finding which of the others' fields stand in an edit's way.
const MAX_PROBES: usize = 40;

pub struct UpdatePlan {
    /// The whole object as it should be sent, where an apply will not do.
    replacement: Option<Value>,
    /// Whether something that was stamped earlier goes, which an apply would leave.
    pub drops_leftovers: bool,
    pub changes_nothing: bool,
}

impl UpdatePlan {
    pub fn write(&self) -> Write<'_> {
        self.replacement.as_ref().map_or(Write::Apply, Write::Replace)
    }
}

/// Whether the layout leaves no doubt about what an apply would do.
pub fn suits_apply(rendered: &Rendered, layout: &Layout) -> bool {
    let is_plain = |holder: &Holder| matches!(holder, Holder::Applied | Holder::Other { .. });
    !layout.empties && !rendered.has_nulls && layout.extras.iter().all(|extra| is_plain(&extra.holder))
}

/// A set of extras that the server would accept, and what it would make of the object then.
struct Accepted {
    kept: Vec<usize>,
    result: LiveObject,
    drops_fields: bool,
}

impl Accepted {
    fn has(&self, extra: usize) -> bool {
        self.kept.binary_search(&extra).is_ok()
    }
}

pub struct UpdatePlanner<'a, 'w> {
    pub writer: &'a mut Writer<'w>,
    pub rendered: &'a Rendered,
    pub live: &'a LiveObject,
    pub layout: &'a Layout,
    /// Nothing tells any more which fields were rendered before, so any that the server does not fill in may have been.
    pub is_blind: bool,
    /// An apply has been tried, and failed.
    pub must_replace: bool,
}

impl UpdatePlanner<'_, '_> {
    pub async fn plan(&mut self) -> Result<UpdatePlan, StampError> {
        let layout = self.layout;
        let is_spared = |index: &usize| self.rendered.spares(&layout.extras[*index]);
        let (spared, leftovers): (Vec<_>, Vec<_>) =
            layout.held_by(|holder| *holder == Holder::Stamped).into_iter().partition(is_spared);
        let others = layout.held_by(|holder| matches!(holder, Holder::Other { .. }));
        let unowned = layout.held_by(|holder| *holder == Holder::Nobody);

        let bare = self.fit(&spared, &others, &unowned).await?;
        let left_out: Vec<usize> = unowned.into_iter().filter(|index| !bare.has(*index)).collect();
        let moved = layout.changed_in(&bare.result.value, &left_out);
        let lasting = self.lasting(&moved, &left_out, &bare.result).await?;
        let drops_leftovers =
            lasting.len() < moved.len() || !layout.changed_in(&bare.result.value, &leftovers).is_empty();
        // The server may fill such a field in only where its neighbours are absent too.
        let is_defaulted =
            |extra: &Extra| extra.holder == Holder::Applied && extra.place.find(&bare.result.value).is_some();
        let is_beyond_apply = self.must_replace
            || drops_leftovers
            || layout.empties
            || layout.extras.iter().any(is_defaulted)
            || bare.drops_fields
            || !others.iter().all(|index| bare.has(*index))
            || (self.rendered.has_nulls && stores_nulls(&layout.with(bare.kept.clone()), &bare.result.value));
        let [before, after] =
            [&self.live.value, &bare.result.value].map(|object| layout.without(object.clone(), &lasting));
        let changes_nothing = changed_paths(&before, &after).is_empty()
            && (self.rendered.body.get("status").is_none() || before["status"] == after["status"]);

        let replacement = if is_beyond_apply {
            Some(layout.with(self.add_what_fits(bare, vec![lasting]).await?.ok_or(StampError::Stale)?.kept))
        } else {
            None
        };
        Ok(UpdatePlan { replacement, drops_leftovers, changes_nothing })
    }

    /// Keeps all of the others' fields if it can, and leaves unowned ones to the server unless they are immutable.
    async fn fit(&mut self, spared: &[usize], others: &[usize], unowned: &[usize]) -> Result<Accepted, StampError> {
        let bases = [spared.to_vec(), [spared, unowned].concat()];
        let bases = &bases[..if unowned.is_empty() { 1 } else { 2 }];
        let mut refusal = StampError::Stale;
        for base in bases {
            match self.probe([base, others].concat()).await? {
                Ok(accepted) => return Ok(accepted),
                Err(error) => refusal = error,
            }
        }
        for base in bases.iter().filter(|_| !others.is_empty()) {
            if let Ok(alone) = self.probe(base.clone()).await? {
                return self.add_what_fits(alone, self.by_manager(others)).await?.ok_or(refusal);
            }
        }
        Err(refusal)
    }

    fn by_manager(&self, others: &[usize]) -> Vec<Vec<usize>> {
        let mut by_manager: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for index in others {
            if let Holder::Other { manager, .. } = &self.layout.extras[*index].holder {
                by_manager.entry(manager).or_default().push(*index);
            }
        }
        by_manager.into_values().collect()
    }

    /// Adds these groups of extras, but for those that contradict a rendered field, as a port that was
    /// edited by hand does by its name. `None` if there are too many of those to find.
    async fn add_what_fits(
        &mut self,
        mut best: Accepted,
        mut pending: Vec<Vec<usize>>,
    ) -> Result<Option<Accepted>, StampError> {
        pending.retain(|group| !group.is_empty());
        // One field may need another, as a mount needs its volume, so a refusal counts only once nothing more fits.
        let mut refused = Vec::new();
        let mut refused_too_soon = Vec::new();
        for _ in 0..MAX_PROBES {
            let Some(mut group) = pending.pop().or_else(|| refused_too_soon.pop()) else { return Ok(Some(best)) };
            match self.probe([&best.kept[..], &group].concat()).await? {
                Ok(accepted) => {
                    best = accepted;
                    refused_too_soon.append(&mut refused);
                }
                Err(_) if group.len() == 1 => refused.push(group),
                Err(_) => pending.extend([group.split_off(group.len() / 2), group]),
            }
        }
        Ok(None)
    }

    /// Picks, from the unowned fields that the edited object would not get, those that are no defaults of the old one
    /// either. They were allocated, or added at creation, and stay.
    async fn lasting(
        &mut self,
        moved: &[usize],
        unowned: &[usize],
        result: &LiveObject,
    ) -> Result<Vec<usize>, StampError> {
        let layout = self.layout;
        let may_last = |index: &usize| {
            let extra = &layout.extras[*index];
            let is_nulled = self.rendered.has_nulls && extra.place.find(&result.value).is_some_and(is_stored_null);
            !is_nulled && (!self.is_blind || extra.pointer.starts_with("/metadata/"))
        };
        let candidates: Vec<usize> = moved.iter().copied().filter(may_last).collect();
        if candidates.is_empty() {
            return Ok(candidates);
        }
        let stripped = layout.as_sent(self.live.value.clone(), unowned);
        match self.writer.dry_run(self.rendered, self.live, Write::Replace(&stripped)).await {
            Ok(control) => Ok(layout.changed_in(&control.result.value, &candidates)),
            Err(error) if error.is_about_content() => Ok(candidates),
            Err(error) => Err(error),
        }
    }

    /// The inner error is the server's objection to this set of extras.
    async fn probe(&mut self, mut kept: Vec<usize>) -> Result<Result<Accepted, StampError>, StampError> {
        kept.sort_unstable();
        let object = self.layout.with(kept.iter().copied());
        match self.writer.dry_run(self.rendered, self.live, Write::Replace(&object)).await {
            Ok(preview) => Ok(Ok(Accepted { kept, result: preview.result, drops_fields: preview.drops_fields })),
            Err(error) if error.is_about_content() => Ok(Err(error)),
            Err(error) => Err(error),
        }
    }
}

/// In a map of text, such as a ConfigMap's data, the server stores a null as empty text.
fn is_stored_null(value: &Value) -> bool {
    value.is_null() || value == ""
}

fn stores_nulls(sent: &Value, stored: &Value) -> bool {
    match sent {
        Value::Null => is_stored_null(stored),
        Value::Object(fields) => {
            fields.iter().any(|(name, field)| stored.get(name).is_some_and(|it| stores_nulls(field, it)))
        }
        Value::Array(items) => {
            items.iter().zip(crate::object::meta::items(stored)).any(|(item, it)| stores_nulls(item, it))
        }
        _ => false,
    }
}

//! Finds the objects of a deleted owner that no status names, and that no garbage collector would take either.
//!
//! A process may have been killed between making an object and reporting it, and kro never reported any.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use super::context::EvaluationContext;
use super::progress::Progress;
use crate::api::{InventoryEntry, ReadError, kro};
use crate::engine::inventory::{ObjectId, was_stamped};
use crate::engine::program::{Program, Template};
use crate::engine::stamp::is_left_by_kro;
use crate::engine::{Owner, ReadRequest, Requeue, Versions, inventory};
use crate::object::{Key, LiveObject, meta};

/// Takes them into the inventory. A kind that cannot be read has none that Platen could delete.
pub async fn find(
    context: EvaluationContext<'_>,
    program: &Program,
    account: &Key,
    progress: &mut Progress<'_>,
) -> Result<(), Requeue> {
    let EvaluationContext { executor, owner, .. } = context;
    let was_kros = owner.id.kind.is_defined() && meta::label(owner.object(), kro::OWNED).is_some();
    for (api_version, name) in BTreeSet::from_iter(program.templates().flat_map(Template::named_kinds)) {
        let found = async {
            let kind = &executor.discover(&name, Versions::Only(&api_version)).await?;
            let mut found =
                executor.observe(ReadRequest::Owned { kind, namespace: owner.namespace(), account }).await?;
            if was_kros {
                found.extend(executor.observe(ReadRequest::LeftByKro { kind, instance: owner.uid() }).await?);
            }
            Ok((kind.clone(), found))
        };
        let (kind, found) = match found.await {
            Ok(found) => found,
            Err(ReadError::Filling) => return Err(Requeue::Wait),
            Err(ReadError::Api(cause) | ReadError::Unwatchable { cause, .. }) if cause.is_outage() => {
                return Err(Requeue::Retry { at: None, cause: cause.to_string() });
            }
            Err(_) => continue,
        };
        for snapshot in found {
            let entry = inventory::entry(&kind, &snapshot.key, owner.namespace());
            if progress.inventory.get(&ObjectId::of(&entry)).is_none() && was_made_for(owner, &snapshot.clone().into())
            {
                progress.add_to_inventory(InventoryEntry { uid: Some(snapshot.uid.to_string()), ..entry });
            }
        }
    }
    Ok(())
}

/// A copy has the labels too, and so has what an earlier owner of the same name has left behind.
fn was_made_for(owner: &Owner, live: &LiveObject) -> bool {
    let created = |object: &Value| meta::text(&object["metadata"]["creationTimestamp"]).parse::<Timestamp>().ok();
    was_stamped(live) && (is_left_by_kro(&live.value, owner.uid()) || created(&live.value) >= created(owner.object()))
}

//! Annotates and deletes ClusterBlueprintRevisions, as `engine::rollout` has decided.

use serde_json::json;
use tracing::info;

use crate::api::{ApiError, OwnerKind, REVISION_KIND};
use crate::cluster::WriteMode;
use crate::engine::program::Revision;
use crate::engine::rollout::RevisionAction;
use crate::executor::now;
use crate::object::{Key, Kind};
use crate::operator::Context;

pub async fn apply_actions(
    context: &Context,
    owner_kind: OwnerKind,
    blueprint: &Key,
    actions: Vec<(&Revision, RevisionAction)>,
) -> Result<(), ApiError> {
    let client = &context.services.client;
    let kind = &Kind::own(REVISION_KIND);
    for (revision, action) in actions {
        let key = &Key::cluster_scoped(&revision.name);
        let reply = match action {
            RevisionAction::Keep(until) => {
                context.registry().enqueue_blueprint_at(owner_kind, blueprint, now().instant_of(until));
                continue;
            }
            RevisionAction::Delete => {
                info!(revision = revision.name, "pruning a revision");
                client.delete(kind, key, &revision.uid, Some(revision.version), WriteMode::Real).await
            }
            RevisionAction::Annotate(changes) => {
                let mut annotations = json!(revision.annotations);
                json_patch::merge(&mut annotations, &json!(changes));
                let patch = json!([
                    { "op": "replace", "path": "/metadata/resourceVersion", "value": revision.version.to_string() },
                    { "op": "add", "path": "/metadata/annotations", "value": annotations },
                ]);
                client.patch(kind, key, &patch, WriteMode::Real).await
            }
        };
        // A conflict or a deletion comes with a watch event of its own.
        if let Err(error) = reply
            && !(error.is_conflict() || error.is_not_found())
        {
            return Err(error);
        }
    }
    Ok(())
}

//! The actions on objects of one kind, as one tenant, and their entries in the journal.

use std::sync::Arc;

use serde_json::{Value, json};

use super::decide::DryRunResult;
use super::obstacle::{Obstacle, asks_for_an_address, without_allocations_of};
use super::{Rendered, StampError};
use crate::api::{ApiError, ReadError, annotation};
use crate::engine::status::EventReason;
use crate::engine::{
    Action, ActionResult, ChangeVerb, Executor, Journal, ObjectChange, Operation, ReadRequest, WriteCause,
};
use crate::object::{
    Key, Kind, LiveObject, Secrecy, Sharer, Tracked, Version, input_fields, is_shared, meta, set_sharers, sharers,
};

pub struct Writer<'a> {
    pub executor: &'a dyn Executor,
    pub kind: &'a Arc<Kind>,
    pub account: &'a Key,
    pub journal: &'a mut Journal,
}

/// The two ways to change an object.
#[derive(Clone, Copy)]
pub enum Write<'a> {
    /// Server-side apply of what is rendered.
    Apply,
    /// This in place of all its input fields, if it is still at the version that was read.
    Replace(&'a Value),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Deletion {
    Gone,
    /// A finalizer or a grace period keeps it for now.
    Terminating,
    WasGone,
}

impl Writer<'_> {
    /// Reads the object from a cache, if there is one.
    pub async fn read(&self, key: &Key, at_least: Version) -> Result<Option<LiveObject>, ReadError> {
        self.executor.observe_one(ReadRequest::Stamped { kind: self.kind, key, account: self.account, at_least }).await
    }

    /// Reads the object from the server itself.
    pub async fn get(&self, key: &Key) -> Result<Option<LiveObject>, ReadError> {
        self.executor.observe_one(ReadRequest::Fresh { kind: self.kind, key, account: self.account }).await
    }

    pub async fn send(&mut self, key: &Key, operation: Operation<'_>) -> Result<LiveObject, ApiError> {
        let reply = self.perform(key, operation, false).await?;
        if let Operation::Create(_) | Operation::Apply(_) = operation {
            self.note_dropped_fields(key, &reply.unknown_fields);
        }
        Ok(reply.object)
    }

    /// What the server would make of it.
    pub async fn ask(&self, key: &Key, operation: Operation<'_>) -> Result<LiveObject, ApiError> {
        Ok(self.perform(key, operation, true).await?.object)
    }

    /// `None` if the name is taken.
    pub(super) async fn create(&mut self, rendered: &Rendered) -> Result<Option<LiveObject>, StampError> {
        let mut refusal = None;
        if !rendered.has_nulls {
            let mut body = rendered.body.clone();
            // A version that no object has makes the apply create-only.
            meta::set(&mut body, "resourceVersion", "1");
            match self.send(&rendered.key, Operation::Apply(&body)).await {
                Err(error) if error.is_conflict() => return Ok(None),
                Err(error) if error.is_failure_of_apply() => refusal = Some(error),
                reply => return Ok(Some(reply?)),
            }
        }
        match self.send(&rendered.key, Operation::Create(&rendered.body)).await {
            Err(error) if error.is_conflict() => Ok(None),
            Err(error) => Err(error.or_clearer(refusal).into()),
            Ok(created) => Ok(Some(created)),
        }
    }

    pub(super) async fn write(
        &mut self,
        rendered: &Rendered,
        live: &LiveObject,
        write: Write<'_>,
    ) -> Result<LiveObject, StampError> {
        Ok(self.edit(rendered, live, write, false).await?.object)
    }

    pub(super) async fn dry_run(
        &mut self,
        rendered: &Rendered,
        live: &LiveObject,
        write: Write<'_>,
    ) -> Result<DryRunResult, StampError> {
        Ok(DryRunResult::new(self.edit(rendered, live, write, true).await?, write))
    }

    /// Deletes this very object, or only lets go of it while others share it.
    pub async fn release(
        &mut self,
        live: &LiveObject,
        owner_uid: &str,
        cause: WriteCause,
    ) -> Result<Deletion, StampError> {
        if is_shared(&live.value) {
            let mut others = sharers(&live.value);
            others.retain(|sharer| sharer.uid != owner_uid);
            let others = self.without_gone_leaders(others).await?;
            if !others.is_empty() {
                let after = self.share_among(live, &others).await?;
                self.note_change_of_metadata(WriteCause::Left, live, &after);
                return Ok(Deletion::Gone);
            }
        }
        self.delete(live, cause).await
    }

    /// Kubernetes removes the references to deleted owners only in time, and the annotation's entries never.
    pub(super) async fn without_gone_leaders(&self, mut sharers: Vec<Sharer>) -> Result<Vec<Sharer>, StampError> {
        while let Some(Sharer { owner, uid }) = sharers.first() {
            if self.executor.observe(ReadRequest::FreshOwner(owner)).await?.iter().any(|found| *found.uid == **uid) {
                break;
            }
            sharers.remove(0);
        }
        Ok(sharers)
    }

    pub(super) async fn share_among(
        &mut self,
        live: &LiveObject,
        sharers: &[Sharer],
    ) -> Result<LiveObject, StampError> {
        let mut object = live.value.clone();
        set_sharers(&mut object, sharers);
        let operations = replacement(live, &object);
        self.send(&live.snapshot.key, patch(&operations, live)).await.map_err(stale_on_conflict)
    }

    /// Deletes this very object.
    pub async fn delete(&mut self, live: &LiveObject, cause: WriteCause) -> Result<Deletion, StampError> {
        // Since it was read, another owner may have come to share it, or a run may have finished.
        let is_guarded = is_shared(&live.value) || cause == WriteCause::Superseded;
        let reply = match self.send(&live.snapshot.key, Operation::Delete { object: &live.snapshot, is_guarded }).await
        {
            Err(error) if error.is_conflict() && is_guarded => return Err(StampError::Stale),
            Err(error) if error.is_not_found() || error.is_conflict() => return Ok(Deletion::WasGone),
            Err(error) => {
                if error.is_outage() {
                    self.journal.doubtful_deletions.push((live.snapshot.uid.clone(), cause));
                }
                return Err(error.into());
            }
            Ok(reply) => reply,
        };
        self.journal.decided("deleted");
        let object = self.kind.stamped_ref(&live.snapshot.key);
        self.journal.changes.push(ObjectChange::deletion(object, &live.snapshot.uid, cause));
        // A Namespace has its finalizers in its spec.
        let lingers = ["metadata", "spec"].iter().any(|part| !meta::items(&reply.value[part]["finalizers"]).is_empty())
            || reply.value["metadata"]["deletionGracePeriodSeconds"].as_i64() > Some(0);
        Ok(if lingers { Deletion::Terminating } else { Deletion::Gone })
    }

    /// Sets or removes the owner's reference, and nothing else.
    pub async fn set_references(
        &mut self,
        live: &LiveObject,
        references: Option<Value>,
        cause: WriteCause,
    ) -> Result<LiveObject, StampError> {
        let mut object = live.value.clone();
        meta::take(&mut object, "ownerReferences");

        if let Some(references) = references {
            meta::set(&mut object, "ownerReferences", references);
        }
        let operations = replacement(live, &object);
        let after = self.send(&live.snapshot.key, patch(&operations, live)).await.map_err(stale_on_conflict)?;
        self.note_change_of_metadata(cause, live, &after);
        Ok(after)
    }

    /// Fails unless the server would create `new` once `old` has gone. They may have the same name.
    pub async fn check_successor(&self, old: &LiveObject, new: &Value) -> Result<(), ApiError> {
        let mut probe = without_allocations_of(&old.value, new);
        // The server looks at the name last of all, so a conflict says that all else is in order.
        let check = |probe: &Value, reply: Result<ActionResult, ApiError>| match reply {
            Err(error) if error.is_conflict() && meta::key(probe) == old.snapshot.key => Ok(()),
            Err(error) if Obstacle::find(self.kind, &old.value, probe, &error) == Some(Obstacle::Quota) => Ok(()),
            reply => reply.map(drop),
        };
        check(&probe, self.perform(&meta::key(&probe), Operation::Create(&probe), true).await)?;
        if asks_for_an_address(&probe) {
            // Only a real create tries the address. Under the name that is taken, it stores nothing.
            meta::set(&mut probe, "name", &*old.snapshot.key.name);
            check(&probe, self.perform(&old.snapshot.key, Operation::Create(&probe), false).await)?;
        }
        Ok(())
    }

    pub fn note_creation(&mut self, cause: WriteCause, rendered: &Rendered, created: &LiveObject) {
        let track =
            || if rendered.is_secret() { rendered.echo(&created.value) } else { Tracked::public(&created.value) };
        let after = self.executor.options().mode.keeps_content().then(|| track().owned());
        self.note(ChangeVerb::Created, cause, &created.snapshot.key, None, after);
    }

    /// If `after` has Secret data, or `before` may have had, then `before` shows only what `after` shows too.
    pub(super) fn note_patch(
        &mut self,
        cause: WriteCause,
        before: &LiveObject,
        after: Tracked,
        may_have_had_a_secret: bool,
    ) {
        let secrecy = if may_have_had_a_secret {
            Secrecy::echo(&before.value, after.view(), &Secrecy::Entry).except_identity(&before.value)
        } else {
            Secrecy::Public
        };
        self.note(
            ChangeVerb::Patched,
            cause,
            &before.snapshot.key,
            Some(Tracked::new(before.value.clone(), secrecy)),
            Some(after),
        );
    }

    /// Nothing is rendered here that would tell which of the object's other fields are public, so they are left out.
    fn note_change_of_metadata(&mut self, cause: WriteCause, before: &LiveObject, after: &LiveObject) {
        let claim = |live: &LiveObject| {
            let references = &live.value["metadata"]["ownerReferences"];
            let sharers = meta::annotation(&live.value, annotation::SHARED_BY);
            let mut object = json!({ "metadata": { "name": meta::name(&live.value), "ownerReferences": references } });
            if let Some(sharers) = sharers {
                meta::annotate(&mut object, annotation::SHARED_BY, sharers);
            }
            Some(Tracked::public(object))
        };
        self.note(ChangeVerb::Patched, cause, &before.snapshot.key, claim(before), claim(after));
    }

    fn note(
        &mut self,
        verb: ChangeVerb,
        cause: WriteCause,
        key: &Key,
        before: Option<Tracked>,
        after: Option<Tracked>,
    ) {
        self.journal.changes.push(ObjectChange::new(
            verb,
            self.kind.stamped_ref(key),
            cause,
            before,
            after,
            self.executor.options().mode,
        ));
    }

    async fn edit(
        &mut self,
        rendered: &Rendered,
        live: &LiveObject,
        write: Write<'_>,
        is_dry_run: bool,
    ) -> Result<ActionResult, StampError> {
        let key = &rendered.key;
        let reply = match write {
            Write::Apply => self.perform(key, Operation::Apply(&rendered.to_apply_over(&live.value)), is_dry_run).await,
            Write::Replace(object) => self.perform(key, patch(&replacement(live, object), live), is_dry_run).await,
        };
        let reply = reply.map_err(stale_on_conflict)?;
        self.note_dropped_fields(key, &reply.unknown_fields);
        Ok(reply)
    }

    async fn perform(&self, key: &Key, operation: Operation<'_>, is_dry_run: bool) -> Result<ActionResult, ApiError> {
        self.executor.perform(Action { kind: self.kind, key, account: self.account, operation, is_dry_run }).await
    }

    fn note_dropped_fields(&mut self, key: &Key, fields: &[String]) {
        self.journal.dropped_fields.get_or_insert_default().extend(fields.iter().cloned());
        if !fields.is_empty() {
            let object = self.kind.stamped_ref(key);
            let fields = fields.join(", ");
            self.journal.warn(
                EventReason::UnknownFieldDropped,
                format!("Object [{object}] is stamped without what its kind does not have: [{fields}]"),
            );
        }
    }
}

fn patch<'a>(operations: &'a [Value], live: &'a LiveObject) -> Operation<'a> {
    Operation::Patch { operations, version: &live.value["metadata"]["resourceVersion"] }
}

/// A JSON patch, since a tenant need not have the right to update. It has an operation for each top-level
/// field only, since the server limits their number.
fn replacement(live: &LiveObject, object: &Value) -> Vec<Value> {
    let old = input_fields(live.value.clone());
    let mut new = input_fields(object.clone());
    if let Some(status) = object.get("status").filter(|status| **status != live.value["status"]) {
        new["status"] = status.clone();
    }
    let set = |path: &str, value: &Value| json!({ "op": "add", "path": path, "value": value });
    let mut patch = vec![set("/metadata/uid", &json!(live.snapshot.uid))];
    for (parent, old, new) in [("", &old, &new), ("/metadata", &old["metadata"], &new["metadata"])] {
        let names = |object| Value::as_object(object).into_iter().flat_map(|fields| fields.keys());
        let added = names(new).filter(|name| old.get(name).is_none());
        for name in names(old).chain(added).filter(|name| *name != "metadata" && old.get(name) != new.get(name)) {
            let path = format!("{parent}/{}", json_patch::jsonptr::Token::new(name).encoded());
            patch
                .push(new.get(name).map_or_else(|| json!({ "op": "remove", "path": path }), |value| set(&path, value)));
        }
    }
    patch
}

/// A guard failed: the object was deleted, replaced or edited since it was read.
fn stale_on_conflict(error: ApiError) -> StampError {
    let is_replaced = error.blamed_fields().any(|field| field == "metadata.uid");
    if error.is_conflict() || is_replaced { StampError::Stale } else { error.into() }
}

//! The requests for one object, made as its tenant.

use serde_json::{Value, json};

use super::decide::Preview;
use super::{Change, Journal, Rendered, StampError, Verb};
use crate::cache::Source;
use crate::cluster::{ApiError, Client, Reply};
use crate::metrics::METRICS;
use crate::object::{Detail, Key, Kind, Live, Sharer, Version, input_fields, is_shared, meta, set_sharers, sharers};

/// Writes objects of one kind, as one tenant.
pub struct Writer<'a> {
    pub tenant: &'a Client,
    pub operator: &'a Client,
    pub source: &'a Source,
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

impl Writer<'_> {
    /// `None` if the name is taken.
    pub(super) async fn create(&mut self, rendered: &Rendered) -> Result<Option<Live>, StampError> {
        let (tenant, kind, key) = (self.tenant, self.source.kind(), &rendered.key);
        let mut refusal = None;
        if !rendered.has_nulls {
            let mut body = rendered.body.clone();
            // A version that no object has makes the apply create-only.
            meta::set(&mut body, "resourceVersion", "1");
            match self.send(key, tenant.apply(kind, key, &body)).await {
                Err(error) if error.is_conflict() => return Ok(None),
                Err(error) if error.is_failure_of_apply() => refusal = Some(error),
                reply => return Ok(Some(reply?)),
            }
        }
        match self.send(key, tenant.create(kind, &key.namespace, &rendered.body)).await {
            Err(error) if error.is_conflict() => Ok(None),
            Err(error) => Err(error.or_clearer(refusal).into()),
            Ok(created) => Ok(Some(created)),
        }
    }

    pub(super) async fn write(
        &mut self,
        rendered: &Rendered,
        live: &Live,
        write: Write<'_>,
    ) -> Result<Live, StampError> {
        let request = request(self.tenant, self.source.kind(), rendered, live, write);
        self.send(&rendered.key, request).await.map_err(stale_on_conflict)
    }

    pub(super) async fn dry_run(
        &mut self,
        rendered: &Rendered,
        live: &Live,
        write: Write<'_>,
    ) -> Result<Preview, StampError> {
        let reply = request(&self.tenant.rehearsing(), self.source.kind(), rendered, live, write).await;
        let reply = reply.map_err(stale_on_conflict)?;
        self.note_dropped_fields(&rendered.key, &reply.unknown_fields);
        let object = serde_json::from_str(&reply.body).map_err(|error| ApiError::BadReply(error.to_string()))?;
        Ok(Preview::new(object, self.source.kind(), write, !reply.unknown_fields.is_empty()))
    }

    /// Deletes this very object, or only lets go of it while others share it. Returns whether it was deleted.
    pub async fn release(&mut self, live: &Live, owner_uid: &str, cause: &str) -> Result<bool, StampError> {
        if is_shared(&live.value) {
            let mut others = sharers(&live.value);
            others.retain(|sharer| sharer.uid != owner_uid);
            let others = self.without_gone_leaders(others).await?;
            if !others.is_empty() {
                let after = self.share_among(live, &others).await?;
                self.note(Verb::Patched, "this owner no longer shares it", Some(live), Some(&after), true);
                return Ok(false);
            }
        }
        Ok(self.delete(live, cause).await?)
    }

    /// Kubernetes removes the references to deleted owners only in time, and the annotation's entries never.
    pub(super) async fn without_gone_leaders(&self, mut sharers: Vec<Sharer>) -> Result<Vec<Sharer>, StampError> {
        while let Some(Sharer { owner, uid }) = sharers.first() {
            let kind = Kind::own(owner.kind.name());
            let found = self.operator.get(&kind, &owner.key, Version::ANY).await?;
            if found.is_some_and(|json| *Live::parse(&json, &kind, Detail::Metadata).snapshot.uid == **uid) {
                break;
            }
            sharers.remove(0);
        }
        Ok(sharers)
    }

    pub(super) async fn share_among(&mut self, live: &Live, sharers: &[Sharer]) -> Result<Live, StampError> {
        let (mut object, key) = (live.value.clone(), &live.snapshot.key);
        set_sharers(&mut object, sharers);
        let patch = replacement(live, &object, true);
        self.send(key, self.tenant.patch(self.source.kind(), key, &patch)).await.map_err(stale_on_conflict)
    }

    /// Deletes this very object. Returns false if it had gone already.
    pub async fn delete(&mut self, live: &Live, cause: &str) -> Result<bool, StampError> {
        // Another owner may have come to share it since it was read.
        let version = is_shared(&live.value).then_some(live.snapshot.version);
        let outcome = self.tenant.delete(self.source.kind(), &live.snapshot.key, &live.snapshot.uid, version).await;
        let is_deleted = match outcome {
            Err(error) if error.is_conflict() && version.is_some() => return Err(StampError::Stale),
            Err(error) if error.is_not_found() || error.is_conflict() => false,
            outcome => outcome.map(|_| true)?,
        };
        if !self.tenant.rehearses() {
            self.source.forget(&live.snapshot);
        }
        if is_deleted {
            count("deleted");
            self.note(Verb::Deleted, cause, Some(live), None, false);
        }
        Ok(is_deleted)
    }

    /// Reads from the server itself.
    pub async fn get(&self, key: &Key) -> Result<Option<Live>, ApiError> {
        Ok(self.tenant.get(self.source.kind(), key, Version::ANY).await?.map(|reply| self.parse(&reply)))
    }

    pub fn parse(&self, reply: &str) -> Live {
        Live::parse(reply, self.source.kind(), Detail::Stamped)
    }

    /// Sends a request that changes the object, unless it is only rehearsed.
    pub async fn send(
        &mut self,
        key: &Key,
        request: impl Future<Output = Result<Reply, ApiError>>,
    ) -> Result<Live, ApiError> {
        let mut unknown_fields = Vec::new();
        let request = async {
            let reply = request.await?;
            unknown_fields = reply.unknown_fields;
            Ok(reply.body)
        };
        let live =
            if self.tenant.rehearses() { self.parse(&request.await?) } else { self.source.write(key, request).await? };
        self.note_dropped_fields(key, &unknown_fields);
        Ok(live)
    }

    pub fn note(&mut self, verb: Verb, cause: &str, before: Option<&Live>, after: Option<&Live>, is_secret: bool) {
        let Some(either) = after.or(before) else { return };
        // Only a patch's paths and a rehearsal need the content.
        let content = |live: Option<&Live>| {
            live.filter(|_| verb == Verb::Patched || self.tenant.rehearses()).map(|live| live.value.clone())
        };
        let change = Change {
            verb,
            object: self.source.kind().stamped_ref(&either.snapshot.key),
            cause: cause.into(),
            before: content(before),
            after: content(after),
            is_secret: is_secret || self.source.kind().is_secret(),
        };
        self.journal.changes.push(change);
    }

    fn note_dropped_fields(&mut self, key: &Key, fields: &[String]) {
        if !fields.is_empty() {
            let (object, fields) = (self.source.kind().stamped_ref(key), fields.join(", "));
            self.journal.warn(
                "UnknownFieldDropped",
                format!("Object [{object}] is stamped without what its kind does not have: [{fields}]"),
            );
        }
    }
}

async fn request(
    client: &Client,
    kind: &Kind,
    rendered: &Rendered,
    live: &Live,
    write: Write<'_>,
) -> Result<Reply, ApiError> {
    match write {
        Write::Apply => client.apply(kind, &rendered.key, &rendered.to_apply_over(&live.value)).await,
        // A busy status must not keep a mere question from being answered.
        Write::Replace(object) => {
            client.patch(kind, &rendered.key, &replacement(live, object, !client.rehearses())).await
        }
    }
}

/// A JSON patch, since a tenant need not have the right to update. It has an operation for each top-level
/// field only, since the server limits their number.
fn replacement(live: &Live, object: &Value, is_guarded: bool) -> Value {
    let (old, mut new) = (input_fields(live.value.clone()), input_fields(object.clone()));
    if let Some(status) = object.get("status").filter(|status| **status != live.value["status"]) {
        new["status"] = status.clone();
    }
    let set = |path: &str, value: &Value| json!({ "op": "add", "path": path, "value": value });
    let mut patch = vec![set("/metadata/uid", &json!(live.snapshot.uid))];
    patch.extend(is_guarded.then(|| set("/metadata/resourceVersion", &live.value["metadata"]["resourceVersion"])));
    for (parent, old, new) in [("", &old, &new), ("/metadata", &old["metadata"], &new["metadata"])] {
        let names = |object| Value::as_object(object).into_iter().flat_map(|fields| fields.keys());
        let added = names(new).filter(|name| old.get(name).is_none());
        for name in names(old).chain(added).filter(|name| *name != "metadata" && old.get(name) != new.get(name)) {
            let path = format!("{parent}/{}", json_patch::jsonptr::Token::new(name).encoded());
            patch
                .push(new.get(name).map_or_else(|| json!({ "op": "remove", "path": path }), |value| set(&path, value)));
        }
    }
    patch.into()
}

/// A guard failed: the object was deleted, replaced or edited since it was read.
fn stale_on_conflict(error: ApiError) -> StampError {
    let is_replaced = error.blamed_fields().any(|field| field == "metadata.uid");
    if error.is_conflict() || is_replaced { StampError::Stale } else { error.into() }
}

pub(super) fn count(outcome: &'static str) {
    METRICS.write_decisions.get_or_create(&[("outcome", outcome)]).inc();
}

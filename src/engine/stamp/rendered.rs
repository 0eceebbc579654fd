//! The object as it will be submitted.

use base64::prelude::*;
use serde_json::{Map, Value};

use super::claim::claim;
use super::layout::Extra;
use super::lifecycle::{self, OnDelete};
use super::{Passwords, passwords};
use crate::api::{API_VERSION, StampedRef, annotation, kro, label};
use crate::engine::program::RenderContext;
use crate::language::Rendering;
use crate::object::{
    Digest, IgnoreError, IgnoredPaths, Key, Kind, LiveObject, OwnerKey, Secrecy, Sharer, Tracked, annotate_sharers,
    drop_nulls, generated_keys, has_nulls, input_fields, is_blank, is_shared, lists_sharers_in_an_annotation, meta,
    set_sharers, sharers,
};

#[derive(Debug, thiserror::Error)]
pub enum ShapeError {
    #[error("the rendered object needs {0} as text")]
    Missing(&'static str),
    #[error("the rendered object has only a generateName, which needs lifecycle: immutable or tekton")]
    OnlyGenerateName,
    #[error("{0} must be a map")]
    NotAMap(&'static str),
    #[error(
        "cannot set namespace in resource template: it renders [{0}], and the blueprint has no crossNamespace: true"
    )]
    Namespace(String),
    #[error("the rendered object needs metadata.namespace, since its owner has none")]
    NoNamespace,
    #[error("{name}: [{0}] is not known: the one value is warn", name = annotation::DRIFT)]
    Drift(String),
    #[error("{name}: a run cannot be shared", name = annotation::SHARED)]
    SharedRun,
    #[error("{0}")]
    Lifecycle(String),
    #[error(transparent)]
    Ignore(#[from] IgnoreError),
}

#[derive(Clone)]
pub struct Rendered {
    pub key: Key,
    pub body: Value,
    /// The digest of every field that is submitted, but for the ignored ones.
    pub digest: Digest,
    pub ignored: IgnoredPaths,
    /// An apply cannot send a null as a create or an update does.
    pub has_nulls: bool,
    /// The JSON pointers of the fields whose tag yielded null.
    unset: Vec<String>,
    pub owner: OwnerKey,
    pub owner_uid: String,
    /// Which parts of `body` are made from a Secret.
    secrecy: Secrecy,
    /// Whether Secret data went into it. A Secret that is made of public values is secret only in its data.
    pub is_from_a_secret: bool,
    /// Whether only its owner's finalizer can make it go with that.
    pub needs_finalizer: bool,
}

/// The `apiVersion` and `kind` of a template's result.
pub fn kind_of(object: &Value) -> Result<(&str, &str), ShapeError> {
    let field = |name| object[name].as_str().filter(|text| !text.is_empty()).ok_or(ShapeError::Missing(name));
    Ok((field("apiVersion")?, field("kind")?))
}

impl Rendered {
    /// Gives a template's result its namespace, labels and owner.
    pub fn new(
        Rendering { object, unset }: Rendering,
        render_context: &RenderContext,
        kind: &Kind,
    ) -> Result<Self, ShapeError> {
        let (mut object, mut secrecy) = object.into_parts();
        let is_from_a_secret = !secrecy.is_public() || render_context.gives_ytt_a_secret();
        if kind.is_secret() {
            // What is secret in `stringData` moves with it.
            secrecy = secrecy.union(&Secrecy::from_iter([("data", secrecy.field("stringData"))]));
        }
        normalise(&mut object);
        // With no subresource, `status` is a field like any other, which a template may set.
        let status = object.get("status").filter(|_| !kind.has_status).cloned();
        let mut body = input_fields(object);
        check(&body, render_context, kind)?;
        claim(&mut body, render_context, kind);
        if let Some(status) = status {
            body["status"] = status;
        }
        let secrecy = secrecy.union(&Secrecy::of_kind(kind));
        let ignored = IgnoredPaths::of(&body)?;
        let digest = digest_of(&body, &ignored);
        let owner = render_context.owner;
        Ok(Self {
            key: meta::key(&body),
            has_nulls: has_nulls(&body),
            needs_finalizer: lifecycle::needs_finalizer(&body, owner.namespace(), render_context.deletion),
            unset,
            body,
            digest,
            ignored,
            owner: owner.id.clone(),
            owner_uid: owner.uid().into(),
            secrecy,
            is_from_a_secret,
        })
    }

    /// `None` for a run that has only a `generateName`.
    pub fn name(&self) -> Option<&str> {
        Some(&*self.key.name).filter(|name| !name.is_empty())
    }

    pub fn is_secret(&self) -> bool {
        self.is_from_a_secret || !self.secrecy.is_public()
    }

    pub fn tracked(&self) -> Tracked<&Value> {
        Tracked::new(&self.body, self.secrecy.clone())
    }

    /// Tracks the object as a server has it, now or before. Whoever has read Secret data in it may have copied that
    /// anywhere, so only what is rendered in public is public.
    pub fn echo<'o>(&self, object: &'o Value) -> Tracked<&'o Value> {
        let added = if self.tracked().has_secret_keys() { Secrecy::Entry } else { Secrecy::Values };
        Tracked::new(object, Secrecy::echo(object, self.tracked(), &added).except_identity(object))
    }

    /// These JSON pointers into `live`, as far as they lead through keys that are public.
    pub fn shown_paths(&self, live: &Value, paths: &[String]) -> Vec<String> {
        let secrecy = if self.is_secret() { self.secrecy.union(self.echo(live).secrecy()) } else { Secrecy::Public };
        paths.iter().map(|path| secrecy.shown_pointer(path)).collect()
    }

    /// Whether a person has set `on-delete: keep` on the live object, though the template does not.
    pub fn is_overruled_by_keep(&self, live: &LiveObject) -> bool {
        OnDelete::of(&self.body) != Some(OnDelete::Keep) && lifecycle::is_kept_by_hand(live)
    }

    /// The rendering as it would be if its template had said `on-delete: keep`.
    pub fn kept(&self) -> Self {
        let mut body = self.body.clone();
        meta::take(&mut body, "ownerReferences");
        if OnDelete::of(&body).is_some() {
            meta::annotate(&mut body, annotation::ON_DELETE, "keep");
        }
        Self { digest: digest_of(&body, &self.ignored), body, ..self.clone() }
    }

    pub fn generates_passwords(&self) -> bool {
        generated_keys(&self.body).next().is_some()
    }

    /// The digest stays as it is, since it leaves generated keys out.
    pub fn with_passwords(&self, passwords: &Passwords) -> Self {
        let mut rendered = self.clone();
        passwords.put_into(&mut rendered.body);
        rendered
    }

    pub fn adopts(&self) -> bool {
        meta::annotation(&self.body, annotation::ADOPT) == Some("true")
    }

    pub fn only_warns_of_drift(&self) -> bool {
        meta::annotation(&self.body, annotation::DRIFT).is_some()
    }

    pub fn stamped_ref(&self, kind: &Kind) -> StampedRef {
        kind.stamped_ref(&self.key)
    }

    pub fn is_shared(&self) -> bool {
        is_shared(&self.body)
    }

    /// What is rendered, with the values of `live` where it has given fields up or shares them.
    pub fn over(&self, live: &Value) -> Value {
        let mut body = self.body.clone();
        self.ignored.keep_live_values(&mut body, live);
        if self.generates_passwords() {
            Passwords::of(&self.body, &self.body).put_into(&mut body);
            Passwords::of(live, &self.body).put_into(&mut body);
        }
        if self.is_shared() {
            let us = Sharer { owner: self.owner.clone(), uid: self.owner_uid.clone() };
            let mut all = sharers(live);
            match all.iter_mut().find(|sharer| sharer.owner == us.owner) {
                Some(earlier) => *earlier = us,
                None => all.push(us),
            }
            if all.first().is_some_and(|leader| leader.owner == self.owner) {
                copy_labels(&self.body, &mut body);
            }
            meta::take(&mut body, "ownerReferences");
            if lists_sharers_in_an_annotation(live) {
                annotate_sharers(&mut body, &all);
            } else {
                set_sharers(&mut body, &all);
            }
        }
        body
    }

    /// It cannot bring back an object that was deleted meanwhile. A null would claim its field, and is left out.
    pub fn to_apply_over(&self, live: &Value) -> Value {
        let mut body = self.over(live);
        drop_nulls(&mut body);
        meta::set(&mut body, "uid", meta::uid(live));
        if !self.ignored.is_empty() {
            meta::set(&mut body, "resourceVersion", live["metadata"]["resourceVersion"].clone());
        }
        body
    }

    /// Whether Cartographer or kro stored this for the same template, so that it is no leftover of an earlier one.
    pub fn spares(&self, extra: &Extra) -> bool {
        // Cartographer's CRD filled this in, and the server counts it among the fields of whoever sent the Runnable.
        let is_old_default = self.body["apiVersion"] == API_VERSION
            && extra.pointer.starts_with("/spec/retentionPolicy/")
            && self.body["spec"].get("retentionPolicy").is_none()
            && extra.value == 10;
        is_old_default
            || is_bookkeeping_of_kro(extra)
            || (is_blank(&extra.value) && self.unset.contains(&extra.pointer))
    }
}

fn is_bookkeeping_of_kro(extra: &Extra) -> bool {
    let key = ["/metadata/labels/", "/metadata/annotations/"].iter().find_map(|map| extra.pointer.strip_prefix(map));
    key.is_some_and(|key| kro::is_bookkeeping(&key.replace("~1", "/"), meta::text(&extra.value)))
}

fn digest_of(body: &Value, ignored: &IgnoredPaths) -> Digest {
    if ignored.is_empty() { Digest::of(body) } else { Digest::of(&ignored.leave_out(body.clone())) }
}

fn copy_labels(from: &Value, to: &mut Value) {
    let Some(metadata) = meta::metadata_mut(to) else { return };
    let labels = meta::map_mut(metadata, "labels");
    for key in label::OF_A_RESOURCE {
        match meta::label(from, key) {
            Some(value) => labels.insert(key.into(), value.into()),
            None => labels.remove(key),
        };
    }
}

fn check(body: &Value, render_context: &RenderContext, kind: &Kind) -> Result<(), ShapeError> {
    for (name, field) in [("metadata.labels", "labels"), ("metadata.annotations", "annotations")] {
        if body["metadata"].get(field).is_some_and(|map| !map.is_object()) {
            return Err(ShapeError::NotAMap(name));
        }
    }
    if render_context.template.makes_runs() && meta::annotation(body, annotation::SHARED) == Some("true") {
        return Err(ShapeError::SharedRun);
    }
    if let Some(diagnostic) = lifecycle::diagnostic(body).or_else(|| passwords::diagnostic(body, kind)) {
        return Err(ShapeError::Lifecycle(diagnostic));
    }
    let has_prefix = !meta::text(&body["metadata"]["generateName"]).is_empty();
    match (meta::name(body), has_prefix, render_context.template.makes_runs()) {
        ("", true, false) => return Err(ShapeError::OnlyGenerateName),
        ("", false, true) => return Err(ShapeError::Missing("metadata.generateName")),
        ("", false, false) => return Err(ShapeError::Missing("metadata.name")),
        _ => {}
    }
    let home = render_context.owner.namespace();
    match (meta::namespace(body), meta::annotation(body, annotation::DRIFT)) {
        ("", _) if kind.namespaced && home.is_empty() && render_context.may_cross_namespaces => {
            Err(ShapeError::NoNamespace)
        }
        (other, _) if !(other.is_empty() || other == home || render_context.may_cross_namespaces) => {
            Err(ShapeError::Namespace(other.into()))
        }
        (_, Some(other)) if other != "warn" => Err(ShapeError::Drift(other.into())),
        _ => Ok(()),
    }
}

/// Gives an object the form in which it is submitted.
pub fn normalise(object: &mut Value) {
    // These are never free-form, so a null among them can only mean that there is nothing to set.
    for pointer in ["", "/metadata", "/metadata/labels"] {
        if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
            fields.retain(|_, field| !field.is_null());
        }
    }
    if object["apiVersion"] == "v1" && object["kind"] == "Secret" {
        fold_string_data(object);
    }
}

/// The server moves `stringData` into `data` and forgets who owned it, so a removed key would stay.
/// What is not text is left for the server to refuse.
fn fold_string_data(secret: &mut Value) {
    let Value::Object(fields) = secret else { return };
    if fields.get("data").is_some_and(|data| !data.is_object()) {
        return;
    }
    let mut folded = Map::new();
    if let Some(Value::Object(texts)) = fields.get_mut("stringData") {
        texts.retain(|key, text| {
            text.as_str().map(|text| folded.insert(key.clone(), BASE64_STANDARD.encode(text).into())).is_none()
        });
    }
    meta::map_mut(fields, "data").extend(folded);
    fields.retain(|_, field| !field.as_object().is_some_and(Map::is_empty));
}

//! The annotations that tell an owner which release to be on.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::annotation;
use crate::engine::Owner;
use crate::object::Digest;

const MAX_USER: usize = 256;

#[derive(Debug, PartialEq)]
pub struct ReleaseRequest {
    pub id: String,
    /// This is empty where the annotation was not set by a command.
    pub asked_by: String,
    /// It changes with the id, and each time that a command asks again.
    pub token: String,
}

/// The annotation `carto.run/release-request`. This is a stored format.
#[derive(Serialize, Deserialize)]
struct Signature {
    id: String,
    by: String,
    at: Timestamp,
}

impl ReleaseRequest {
    pub fn of(owner: &Owner) -> Option<Self> {
        let id = owner.requests.get(annotation::RELEASE).map(|id| id.trim()).filter(|id| !id.is_empty())?;
        let signature = owner.requests.get(annotation::RELEASE_REQUEST).and_then(|it| serde_json::from_str(it).ok());
        // An edit in Git changes only the id, and is not the deed of whoever last used the command.
        Some(Self::new(id, signature.filter(|signature: &Signature| signature.id == id)))
    }

    /// A command's request, and the annotations that make it.
    pub fn signed(id: &str, by: &str, at: Timestamp) -> (Self, Value) {
        let signature = Signature { id: id.into(), by: by.into(), at };
        let annotations = json!({ annotation::RELEASE: id, annotation::RELEASE_REQUEST: json!(signature).to_string() });
        (Self::new(id, Some(signature)), annotations)
    }

    /// The merge patch of annotations that withdraws any request.
    pub fn withdrawal() -> Value {
        json!({ annotation::RELEASE: null, annotation::RELEASE_REQUEST: null })
    }

    fn new(id: &str, signature: Option<Signature>) -> Self {
        let token = Digest::of(&(id, &signature)).short();
        let asked_by = signature.map(|signature| signature.by.chars().take(MAX_USER).collect()).unwrap_or_default();
        Self { id: id.into(), asked_by, token }
    }
}

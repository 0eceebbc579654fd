//! The variable `release`, which the templates of a stage read.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::StoredRelease;
use crate::api::SourceRevision;
use crate::engine::lineage::Lineage;
use crate::object::Tracked;

#[derive(Clone)]
pub struct ReleaseInput {
    pub value: Arc<Tracked>,
    pub(in crate::engine) made_from: Lineage,
}

impl ReleaseInput {
    /// Where there is no cluster, a person gives its outputs as those of a resource of this name.
    pub const NAME: &str = "release";

    pub fn of(release: &StoredRelease) -> Self {
        Self::new(&release.id, &release.outputs(), &release.made_from)
    }

    pub fn given(outputs: &Map<String, Value>) -> Self {
        Self::new("r000000000", outputs, &[])
    }

    fn new(id: &str, outputs: &Map<String, Value>, made_from: &[SourceRevision]) -> Self {
        let value = Tracked::public(json!({ "id": id, "outputs": outputs, "madeFrom": made_from })).into();
        Self { value, made_from: Lineage::Known(made_from.to_vec()) }
    }
}

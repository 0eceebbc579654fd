//! Where an owner stands with releases: those that it has had, and those that wait upstream.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::Objects;
use crate::api::{ApiError, ReleasePhase, SourceRevision};
use crate::engine::Owner;
use crate::engine::release::{History, ReleaseRequest, StagePolicy, StoredRelease};
use crate::object::{Detail, Kind, LiveObject, OwnerKey};

pub struct Standing {
    pub owner: Owner,
    pub history: History,
    /// Only a stage has one.
    pub policy: Option<StagePolicy>,
    /// This is absent unless the owner follows one in this cluster.
    pub upstream: Option<Result<History, ApiError>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseRow {
    pub id: String,
    pub made_from: Vec<SourceRevision>,
    pub created_at: Option<Timestamp>,
    /// For one that waits, this is its phase upstream.
    pub phase: ReleasePhase,
    pub is_present: bool,
    pub is_asked_for: bool,
    pub is_waiting: bool,
    pub asked_by: String,
    pub message: String,
    /// These are null for one that waits in another cluster.
    pub outputs: Value,
}

pub async fn history(objects: &dyn Objects, of: &OwnerKey) -> Result<History, ApiError> {
    let kind = Kind::release();
    let labelled = objects.list(&kind, Some(&of.key.namespace), Some(&of.selector())).await?;
    let snapshots = labelled.into_iter().map(|release| LiveObject::new(release, &kind, Detail::Stamped).snapshot);
    Ok(History::new(snapshots.filter(|release| release.owner.as_ref() == Some(of))))
}

impl Standing {
    pub async fn read(objects: &dyn Objects, owner: Owner) -> Result<Self, ApiError> {
        let mut own = history(objects, &owner.id).await?;
        if let Some(reported) = &owner.status.release {
            own.expect(reported);
        }
        let policy = StagePolicy::of(&owner);
        let upstream = match policy.as_ref().and_then(StagePolicy::local_upstream) {
            Some(upstream) => Some(history(objects, upstream).await),
            None => None,
        };
        Ok(Self { owner, history: own, policy, upstream })
    }

    pub fn visible_upstream(&self) -> Option<&History> {
        self.upstream.as_ref()?.as_ref().ok()
    }

    /// How the outputs and the sources of a release differ from those of the present one, as a diff.
    pub fn changes_to(&self, release: &StoredRelease) -> String {
        let content = |release: &StoredRelease| json!({ "outputs": release.outputs(), "madeFrom": release.made_from });
        super::diff(&self.history.present().map(content).unwrap_or_default(), &content(release))
    }

    /// What waits upstream and then the owner's own, each newest first.
    pub fn rows(&self) -> Vec<ReleaseRow> {
        let is_ahead = |release: &&StoredRelease| {
            self.history.find(&release.id).is_none()
                && self.history.present().is_none_or(|it| release.is_newer_than(it))
        };
        let waiting =
            self.visible_upstream().into_iter().flat_map(|upstream| upstream.all().iter().rev().filter(is_ahead));
        let remote = self.owner.status.pending_release.iter().filter(|it| self.history.find(&it.id).is_none());
        let remote = remote.map(|pending| ReleaseRow {
            id: pending.id.clone(),
            made_from: pending.made_from.clone(),
            created_at: None,
            phase: ReleasePhase::Verified,
            is_present: false,
            is_asked_for: self.is_asked_for(&pending.id),
            is_waiting: true,
            asked_by: String::new(),
            message: String::new(),
            outputs: Value::Null,
        });
        let waiting =
            waiting.map(|release| ReleaseRow { is_waiting: true, asked_by: String::new(), ..self.row(release) });
        remote.chain(waiting).chain(self.history.all().iter().rev().map(|release| self.row(release))).collect()
    }

    fn row(&self, release: &StoredRelease) -> ReleaseRow {
        ReleaseRow {
            id: release.id.clone(),
            made_from: release.made_from.clone(),
            created_at: Some(release.created_at),
            phase: release.status.phase,
            is_present: self.history.is_on(&release.id),
            is_asked_for: self.is_asked_for(&release.id),
            is_waiting: false,
            asked_by: release.status.asked_by.clone(),
            message: release.status.message.clone(),
            outputs: release.outputs().into(),
        }
    }

    fn is_asked_for(&self, id: &str) -> bool {
        ReleaseRequest::of(&self.owner).is_some_and(|request| request.id == id)
    }
}

//! Follows a request for a release to its outcome. Nothing that was stored before the request counts as that.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::Subject;
use crate::api::{ApiError, ConditionStatus, ConditionType, ReleasePhase};
use crate::cli::output::{print, printable};
use crate::cli::server::Server;
use crate::engine::Owner;
use crate::engine::release::{History, ReleaseRequest};
use crate::inspect::state::{blocker, readiness};
use crate::inspect::{Objects, releases};

const POLL: Duration = Duration::from_millis(500);
/// A condition may be about the moment before the request, so it has to last this long.
const SETTLING: Duration = Duration::from_secs(5);

enum Progress {
    Waiting(String),
    /// This is a failure if it lasts.
    Troubled(String),
    Failed(String),
    Done,
}

pub async fn for_outcome(subject: &Subject, request: &ReleaseRequest, timeout: Duration) -> Result<bool> {
    let id = &subject.standing.owner.id;
    let say = |text: &str| print(&printable(&format!("{text}\n")));
    let began = Instant::now();
    let mut last_good = began;
    let mut said = String::new();
    while began.elapsed() < timeout {
        tokio::time::sleep(POLL).await;
        let (owner, history) = match read(subject).await {
            Err(error) if error.is_outage() => continue,
            read => read.with_context(|| format!("cannot read {id} and its Releases"))?,
        };
        match progress(&owner, &history, request) {
            Progress::Done => return say(&format!("{id} is Ready on release [{}].", request.id)).map(|()| true),
            Progress::Troubled(_) if last_good.elapsed() < SETTLING => {}
            Progress::Failed(cause) | Progress::Troubled(cause) => {
                return say(&format!("It has failed: {cause}")).map(|()| false);
            }
            Progress::Waiting(cause) => {
                last_good = Instant::now();
                if cause != said {
                    say(&format!("Waiting: {cause}"))?;
                    said = cause;
                }
            }
        }
    }
    say(&format!("{id} is not Ready on release [{}] in time.", request.id)).map(|()| false)
}

async fn read(Subject { client, kind, standing }: &Subject) -> Result<(Owner, History), ApiError> {
    let (server, id) = (Server::new(client), &standing.owner.id);
    Ok((Owner::new(id.kind, server.get(kind, &id.key).await?), releases::history(&server, id).await?))
}

fn progress(owner: &Owner, history: &History, request: &ReleaseRequest) -> Progress {
    if ReleaseRequest::of(owner).as_ref() != Some(request) {
        return Progress::Failed("someone has changed or withdrawn the request".into());
    }
    let Some(present) = history.present().filter(|it| it.status.request.as_ref() == Some(&request.token)) else {
        return match owner.status.conditions.get(&ConditionType::ReleaseReady) {
            Some(trouble) if trouble.status == ConditionStatus::False && !owner.is_paused() => {
                Progress::Troubled(trouble.message.clone())
            }
            _ => Progress::Waiting("the operator has not acted on the request yet".into()),
        };
    };
    if present.id != request.id || present.has_failed() {
        return Progress::Failed(
            history.find(&request.id).map(|failed| failed.status.message.clone()).unwrap_or_default(),
        );
    }
    if owner.status.release.as_ref().is_none_or(|reported| reported.serial != present.status.serial) {
        return Progress::Waiting("the owner is moving".into());
    }
    match (present.status.phase, readiness(owner)) {
        (ReleasePhase::Verified, ConditionStatus::True) => Progress::Done,
        (ReleasePhase::Verified, ConditionStatus::False) => Progress::Troubled(blocker(owner).unwrap_or_default()),
        _ => Progress::Waiting(blocker(owner).unwrap_or("the release is not verified yet".into())),
    }
}

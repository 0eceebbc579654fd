//! `platen release promote`, `rollback` and `resume`. Each only sets or removes the owner's annotations.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{OwnerArgs, Subject, wait};
use crate::api::{Promotion, duration};
use crate::cli::exit_code;
use crate::cli::output::{paint_diff, print, printable};
use crate::engine::release::{ReleaseRequest, StoredRelease};
use crate::inspect::releases::Standing;
use crate::object::choose;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    owner: OwnerArgs,
    /// The release's id, as `list` shows it
    id: Option<String>,
    /// Only show what would change
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,
    /// Exit with 0 when the release is verified and the owner is Ready on it, or with 1 when it has failed
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration::parse)]
    timeout: Duration,
}

/// `by_default` gives the id where the user has given none.
pub async fn hold(args: Args, by_default: fn(&Standing) -> Result<&str>) -> Result<ExitCode> {
    let subject @ Subject { client, standing, .. } = &Subject::find(&args.owner).await?;
    let owner = &standing.owner;
    let id = args.id.as_deref().map_or_else(|| by_default(standing), Ok)?;
    print(&describe_move(standing, id, find(standing, id)?))?;
    if args.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    let user = client.who_am_i().await.context("cannot find out who you are")?;
    let (request, annotations) = ReleaseRequest::signed(id, &user, jiff::Timestamp::now());
    annotate(subject, &annotations).await?;
    if !standing.policy.as_ref().is_some_and(|policy| policy.promotion == Promotion::Manual) {
        print("It is held there until `platen release resume`.\n")?;
    }
    if owner.is_paused() {
        print("It is paused, and moves only once it is no longer so.\n")?;
    }
    if args.wait {
        wait::for_outcome(subject, &request, args.timeout).await.map(exit_code)
    } else {
        Ok(ExitCode::SUCCESS)
    }
}

pub async fn resume(subject: &Subject) -> Result<()> {
    let Standing { owner, policy, .. } = &subject.standing;
    let Some(request) = ReleaseRequest::of(owner) else {
        return print(&printable(&format!("{} is not held.\n", owner.id)));
    };
    annotate(subject, &ReleaseRequest::withdrawal()).await?;
    let is_manual = policy.as_ref().is_some_and(|policy| policy.promotion == Promotion::Manual);
    let remark = if is_manual { " Its promotion is Manual, so it stays where it is." } else { "" };
    print(&printable(&format!("{} is no longer held on release [{}].{remark}\n", owner.id, request.id)))
}

pub fn newest_upstream(Standing { owner, history, policy, upstream }: &Standing) -> Result<&str> {
    let newest = match (policy, upstream) {
        (None, _) => history.newest().with_context(|| format!("{} has no release", owner.id))?,
        (Some(policy), Some(Ok(upstream))) => {
            upstream.newest_verified().with_context(|| format!("{} has verified no release", policy.upstream))?
        }
        (Some(policy), Some(Err(error))) => {
            bail!("cannot list the Releases of {}, so give an id: {error}", policy.upstream)
        }
        (Some(_), None) => {
            let pending = owner.status.pending_release.as_ref().map(|pending| &*pending.id);
            return pending.with_context(|| format!("no newer release waits for {} in the other cluster", owner.id));
        }
    };
    Ok(&newest.id)
}

pub fn last_verified(Standing { owner, history, .. }: &Standing) -> Result<&str> {
    let before =
        history.verified_before().with_context(|| format!("{} has no verified release to go back to", owner.id))?;
    Ok(&before.id)
}

/// `None` where the user cannot see the upstream, so that only the operator can tell whether the id is valid.
fn find<'s>(standing: &'s Standing, id: &str) -> Result<Option<&'s StoredRelease>> {
    let Standing { owner, history, policy, .. } = standing;
    let upstream = standing.visible_upstream();
    match (history.find(id), upstream.and_then(|upstream| upstream.find(id))) {
        (Some(own), _) => Ok(Some(own)),
        (None, Some(offered)) if offered.is_verified() => Ok(Some(offered)),
        (None, Some(offered)) => {
            bail!("{offered} is {:?} upstream, and has to be Verified there", offered.status.phase)
        }
        (None, None) if policy.is_some() && upstream.is_none() => Ok(None),
        (None, None) => {
            let known =
                upstream.into_iter().chain([history]).flat_map(|history| history.all()).map(|release| &*release.id);
            bail!(
                "{} has no release [{id}], and none waits for it: {}",
                owner.id,
                choose(id, BTreeSet::from_iter(known).into_iter())
            )
        }
    }
}

fn describe_move(
    standing @ Standing { owner, history, .. }: &Standing,
    id: &str,
    to: Option<&StoredRelease>,
) -> String {
    let from = history.present().map_or("no release".into(), ToString::to_string);
    let Some(to) = to else {
        return printable(&format!(
            "{} is on {from}, and is to move to release [{id}], if that is verified upstream.\n",
            owner.id
        ));
    };
    let again = if to.has_failed() { " That has failed here, and is tried again." } else { "" };
    if history.is_on(id) {
        return printable(&format!("{} is on {from} already.{again}\n", owner.id));
    }
    let changes = paint_diff(&standing.changes_to(to));
    printable(&format!("{} is on {from}, and is to move to {to}.{again}\n", owner.id)) + &changes
}

async fn annotate(Subject { client, kind, standing }: &Subject, annotations: &Value) -> Result<()> {
    let id = &standing.owner.id;
    client
        .annotate_by_command(kind, &id.key, annotations)
        .await
        .map(drop)
        .with_context(|| format!("cannot annotate {id}"))
}

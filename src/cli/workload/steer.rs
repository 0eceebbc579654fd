//! `platen workload pause`, `resume`, `rerun` and `delete`.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::wait::{POLL, WaitArgs};
use super::{WorkloadArgs, explain, read, reconcile_request};
use crate::api::{Reason, annotation};
use crate::cli::output::{print, printable};
use crate::cli::target::Target;
use crate::cluster::{Client, WriteMode};
use crate::engine::Owner;
use crate::object::{Version, choose, label_value, parse_content};

pub async fn pause(args: &WorkloadArgs) -> Result<()> {
    let (client, target) = &args.connect().await?;
    annotate(client, target, json!({ annotation::PAUSED: "true" })).await?;
    say(format!("{} is paused: nothing is written for it until `platen workload resume`.", target.id))
}

pub async fn resume(args: &WorkloadArgs, wait: &WaitArgs) -> Result<bool> {
    let (client, target) = &args.connect().await?;
    match read(client, target).await?.pausing_annotation() {
        Some((key, _)) => {
            annotate(client, target, json!({ key: null })).await?;
            say(format!("{} is resumed.", target.id))?;
        }
        None => say(format!("{} is not paused.", target.id))?,
    }
    wait.if_asked(client, target).await
}

pub async fn rerun(args: &WorkloadArgs, resource: Option<&str>, wait: &WaitArgs) -> Result<bool> {
    let (client, target @ Target { id, .. }) = &args.connect().await?;
    let owner = read(client, target).await?;
    let with_runs = owner.status.resources.iter().filter(|it| it.stamped_objects().any(|(_, run)| run.is_some()));
    let mut names = Vec::from_iter(with_runs.map(|it| &*it.name));
    ensure!(!names.is_empty() || owner.status.run.is_some(), "{id} has no run to repeat");
    if let Some(name) = resource {
        if !names.contains(&name) {
            bail!("{id} has no run of a resource [{name}]: {}", choose(name, names.into_iter()));
        }
        names = vec![name];
    }
    // Templates can see `carto.run/rerun`, so each resource is asked by name. A Runnable has no named ones.
    let keys = names.iter().map(|name| format!("{}{}", annotation::RERUN_RESOURCE, label_value(name)));
    let keys = keys.chain(names.is_empty().then(|| annotation::RERUN.into()));
    let now = jiff::Timestamp::now().to_string();
    annotate(client, target, keys.map(|key| (key, &*now)).collect()).await?;

    let subject = if names.is_empty() { id.to_string() } else { format!("[{}] of {id}", names.join(", ")) };
    say(format!("{subject} will run again{}.", if owner.is_paused() { ", once it is resumed" } else { "" }))?;
    wait.if_asked(client, target).await
}

pub async fn delete(args: &WorkloadArgs, timeout: Duration) -> Result<bool> {
    let (client, target @ Target { id, kind }) = &args.connect().await?;
    let uid = read(client, target).await?.uid().to_owned();
    let deleted = client.delete(kind, &id.key, &uid, None, WriteMode::Real).await;
    deleted.map_err(|error| explain(error, &format!("delete {id}")))?;

    let began = Instant::now();
    let mut said = String::new();
    while began.elapsed() < timeout {
        let found =
            client.get(kind, &id.key, Version::ANY).await.map_err(|error| explain(error, &format!("read {id}")))?;
        let owner = found.map(|json| Owner::new(id.kind, parse_content(&json, kind)));
        let Some(owner) = owner.filter(|owner| owner.uid() == uid) else {
            return say(format!("{id} is deleted.")).map(|()| true);
        };
        if let Some(ready) =
            owner.status.conditions.ready().filter(|it| it.reason == Reason::Deleting && it.message != said)
        {
            said.clone_from(&ready.message);
            say(format!("… {said}"))?;
        }
        tokio::time::sleep(POLL).await;
    }
    say(format!("{id} is still being deleted.")).map(|()| false)
}

async fn annotate(client: &Client, Target { id, kind }: &Target, annotations: Value) -> Result<()> {
    let mut all = reconcile_request();
    for (key, value) in annotations.as_object().into_iter().flatten() {
        all[key] = value.clone();
    }
    client
        .annotate_by_command(kind, &id.key, &all)
        .await
        .map(drop)
        .map_err(|error| explain(error, &format!("annotate {id}")))
}

fn say(line: String) -> Result<()> {
    print(&(printable(&line) + "\n"))
}

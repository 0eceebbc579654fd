//! `platen workload logs`: of every Pod that descends from what a Workload stamped.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::TryStreamExt;
use serde_json::Value;
use tokio::task::JoinSet;

use super::{WorkloadArgs, read};
use crate::api::{duration, label};
use crate::cli::output::{Colour, print, printable};
use crate::cli::server::Server;
use crate::cluster::{Client, pod_log};
use crate::engine::Owner;
use crate::inspect::Objects;
use crate::object::{Key, Kind, label_value, meta};

const POLL: Duration = Duration::from_secs(2);
/// A Pod of a Knative Service is five steps from it.
const MAX_ANCESTORS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Print what there is, and end
    #[arg(long)]
    no_follow: bool,
    /// Show only lines that are newer than this
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    since: Option<Duration>,
    #[command(flatten)]
    target: WorkloadArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let (client, id) = args.target.connect().await?;
    let server = Server::new(&client);
    let mut controllers = HashMap::new();
    let mut opened = HashSet::new();
    let mut tails = JoinSet::new();
    let since = args.since.map(|since| since.as_secs().max(1).to_string()).unwrap_or_default();
    loop {
        let owner = read(&client, &id).await?;
        for pod in server.list(&Kind::pod(), Some(&id.key.namespace), None).await.context("cannot list Pods")? {
            if !descends_from(&owner, &pod, &server, &mut controllers).await {
                continue;
            }
            for (container, restarts) in started(&pod) {
                if opened.insert((meta::uid(&pod).to_owned(), container.clone(), restarts)) {
                    let params = [
                        ("container", container),
                        ("follow", (!args.no_follow).to_string()),
                        ("sinceSeconds", since.clone()),
                    ];
                    tails.spawn(tail(client.clone(), meta::key(&pod), params));
                }
            }
        }
        if args.no_follow {
            return tails.join_all().await.into_iter().collect();
        }
        tokio::time::sleep(POLL).await;
        while let Some(ended) = tails.try_join_next() {
            ended??;
        }
    }
}

/// `controllers` has, by UID, the controller of each object that has been read.
async fn descends_from(
    owner: &Owner,
    pod: &Value,
    server: &Server,
    controllers: &mut HashMap<String, Option<Value>>,
) -> bool {
    let stamped = owner.status.stamped_refs().filter_map(|it| it.object.uid.as_deref());
    let own: HashSet<&str> =
        stamped.chain(owner.status.inventory.iter().filter_map(|it| it.uid.as_deref())).chain([owner.uid()]).collect();
    // Many controllers hand their labels on, which helps where the user may not read what is in between.
    if own.contains(meta::uid(pod)) || meta::label(pod, label::WORKLOAD_NAME) == Some(&label_value(&owner.id.key.name))
    {
        return true;
    }
    let mut above = meta::controller(pod).cloned();
    for _ in 0..MAX_ANCESTORS {
        let Some(reference) = above else { break };
        let uid = meta::text(&reference["uid"]);
        if own.contains(uid) {
            return true;
        } else if !controllers.contains_key(uid) {
            let parent = async {
                let kind = server.kind(meta::text(&reference["apiVersion"]), meta::kind(&reference)).await?;
                server.get(&kind, &Key::new(kind.scope(owner.namespace()), meta::text(&reference["name"]))).await
            };
            controllers.insert(uid.into(), parent.await.ok().and_then(|parent| meta::controller(&parent).cloned()));
        }
        above = controllers.get(uid).cloned().flatten();
    }
    false
}

/// Each container that has a log, with how often it has been restarted.
fn started(pod: &Value) -> Vec<(String, u64)> {
    let all =
        ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|list| meta::items(&pod["status"][list]));
    let has_a_log = |it: &&Value| it["state"].get("waiting").is_none() || it["lastState"].get("terminated").is_some();
    all.filter(has_a_log).map(|it| (meta::text(&it["name"]).into(), it["restartCount"].as_u64().unwrap_or(0))).collect()
}

/// One log that cannot be had does not end the others.
async fn tail(client: Client, pod: Key, params: [(&str, String); 3]) -> Result<()> {
    let name = format!("{}/{}", pod.name, params[0].1);
    let warn =
        |cause: &dyn std::fmt::Display| eprintln!("{}", printable(&format!("warning: the log of {name}: {cause}")));
    let Ok(lines) = pod_log(&client, &pod, &params).await.inspect_err(|error| warn(error)) else { return Ok(()) };
    let mut lines = pin!(lines);
    while let Ok(Some(line)) = lines.try_next().await.inspect_err(|error| warn(error)) {
        print(&format!("{} {}\n", Colour::Dim.paint(&name), printable(&line)))?;
    }
    Ok(())
}

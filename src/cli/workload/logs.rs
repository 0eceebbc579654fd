//! `platen workload logs`: of every Pod that descends from what a Workload stamped.

use std::collections::{BTreeSet, HashMap, HashSet};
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
    let (client, target) = args.target.connect().await?;
    let server = Server::new(&client);
    let mut controllers = HashMap::new();
    let mut opened = HashSet::new();
    let mut tails = JoinSet::new();
    let since = args.since.map(|since| since.as_secs().max(1).to_string()).unwrap_or_default();
    loop {
        let owner = read(&client, &target).await?;
        for pod in pods_near(&owner, &server).await? {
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

/// The Pods of the owner's namespace, and of those others that it has objects in, as far as the user may list them.
async fn pods_near(owner: &Owner, server: &Server) -> Result<Vec<Value>> {
    let elsewhere = owner.status.stamped_refs().map(|reference| &*reference.object.to.namespace);
    let mut pods = Vec::new();
    for namespace in BTreeSet::from_iter(elsewhere.chain([owner.namespace()]).filter(|it| !it.is_empty())) {
        match server.list(&Kind::pod(), Some(namespace), None).await {
            Err(error) if namespace != owner.namespace() && error.code() == Some(403) => {}
            listed => pods.extend(listed.context("cannot list Pods")?),
        }
    }
    Ok(pods)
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
    let is_labelled = meta::label(pod, owner.id.kind.name_label()) == Some(&label_value(&owner.id.key.name))
        && meta::label(pod, label::INSTANCE_KIND).is_none_or(|kind| kind == owner.id.kind.name())
        && meta::namespace(pod) == owner.namespace();
    if own.contains(meta::uid(pod)) || is_labelled {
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
                let kind = server.kind(meta::api_version(&reference), meta::kind(&reference)).await?;
                server.get(&kind, &Key::new(kind.scope(meta::namespace(pod)), meta::text(&reference["name"]))).await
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

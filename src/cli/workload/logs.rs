//! `platen workload logs`: of every Pod that descends from what a Workload stamped.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use jiff::Timestamp;
use serde_json::Value;
use tokio::task::JoinSet;

use super::pods::PodFinder;
use super::{WorkloadArgs, read, warn};
use crate::api::duration;
use crate::cli::output::{Colour, print, printable};
use crate::cluster::{Client, pod_log};
use crate::engine::Owner;
use crate::inspect::pods::{container_statuses, pod_trouble};
use crate::object::{Key, meta};

const POLL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// Print what there is, and end
    #[arg(long)]
    no_follow: bool,
    /// Leave out what was logged longer ago than this
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    since: Option<Duration>,
    /// Begin with this many of the last lines of each container. One that starts later is shown whole
    #[arg(long, value_name = "LINES")]
    tail: Option<u32>,
    #[command(flatten)]
    target: WorkloadArgs,
}

type LogParams = Vec<(&'static str, String)>;

pub async fn run(args: Args) -> Result<()> {
    let (client, target) = args.target.connect().await?;
    let mut finder = PodFinder::new(&client);
    let mut opened = HashSet::new();
    let mut tails = JoinSet::new();
    let since = args.since.and_then(|since| Timestamp::now().checked_sub(since).ok());
    let since = since.map(|time| ("sinceTime", format!("{:.0}", time.max(Timestamp::UNIX_EPOCH))));
    // The limits are about the past, so they hold only for the containers that there are at first.
    let mut limits =
        Some(LogParams::from_iter(since.into_iter().chain(args.tail.map(|it| ("tailLines", it.to_string())))));
    loop {
        let owner = read(&client, &target).await?;
        let pods = finder.pods_of(&owner).await?;
        for pod in &pods {
            for (container, restarts) in started(pod) {
                let mut is_new =
                    |restarts: u64| opened.insert((meta::uid(pod).to_owned(), container.clone(), restarts));
                let mut open = |params| tails.spawn(tail(client.clone(), meta::key(pod), container.clone(), params));
                // A container can start and crash between two looks.
                if restarts.checked_sub(1).is_some_and(&mut is_new) && limits.is_none() {
                    open(vec![("previous", "true".into())]);
                }
                if is_new(restarts) {
                    open(limits.iter().flatten().cloned().chain([("follow", (!args.no_follow).to_string())]).collect());
                }
            }
        }
        if limits.take().is_some() && opened.is_empty() {
            say_why_there_is_none(&owner, &pods);
        }
        if args.no_follow {
            let lines: usize = tails.join_all().await.into_iter().sum::<Result<_>>()?;
            if lines == 0 && !opened.is_empty() {
                eprintln!("Its containers have no line to show.");
            }
            return Ok(());
        }
        tokio::time::sleep(POLL).await;
        while let Some(ended) = tails.try_join_next() {
            ended??;
        }
    }
}

fn say_why_there_is_none(owner: &Owner, pods: &[Value]) {
    let cause = if pods.is_empty() { "it has no Pod" } else { "no container of its Pods has started" };
    eprintln!("{}", printable(&format!("{} has no log yet: {cause}.", owner.id)));
    for (pod, trouble) in pods.iter().filter_map(|pod| Some((meta::name(pod), pod_trouble(pod)?))) {
        eprintln!("{}", printable(&format!("  Pod [{pod}]: {trouble}")));
    }
}

/// Each container that has a log, with how often it has been restarted.
fn started(pod: &Value) -> Vec<(String, u64)> {
    let has_a_log = |it: &&Value| it["state"].get("waiting").is_none() || it["lastState"].get("terminated").is_some();
    let all = container_statuses(pod).filter(has_a_log);
    all.map(|it| (meta::text(&it["name"]).into(), it["restartCount"].as_u64().unwrap_or(0))).collect()
}

/// Returns how many lines it has printed. One log that cannot be had does not end the others.
async fn tail(client: Client, pod: Key, container: String, mut params: LogParams) -> Result<usize> {
    let name = format!("{}/{container}", pod.name);
    let complain = |cause: &dyn std::fmt::Display| warn(&format!("the log of {name}: {cause}"));
    params.push(("container", container));
    let Ok(lines) = pod_log(&client, &pod, &params).await.inspect_err(|error| complain(error)) else { return Ok(0) };
    let mut lines = pin!(lines);
    let mut count = 0;
    while let Ok(Some(line)) = lines.try_next().await.inspect_err(|error| complain(error)) {
        print(&format!("{} {}\n", Colour::Dim.paint(&name), printable(&line)))?;
        count += 1;
    }
    Ok(count)
}

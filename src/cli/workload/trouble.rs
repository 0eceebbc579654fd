//! What an owner's status cannot say: the trouble of its Pods, and the recent Warnings about all that it has.
//!
//! Both are extras, so what the user may not read is left out in silence.

use std::collections::{BTreeSet, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::pods::PodFinder;
use super::read;
use crate::cli::output::{Colour, age, printable};
use crate::cli::target::Target;
use crate::cluster::{Client, Page};
use crate::engine::Owner;
use crate::inspect::pods::pod_trouble;
use crate::object::{Key, Kind, meta, parse_content};

const MAX_LINES: usize = 5;
const RECENT: SignedDuration = SignedDuration::from_hours(1);

/// The sections that follow the tree in `workload get`.
pub async fn report(client: &Client, target: &Target) -> String {
    let Ok(owner) = read(client, target).await else { return String::new() };
    let mut finder = PodFinder::new(client);
    let pods = finder.pods_of(&owner).await.unwrap_or_default();
    section("Pods in trouble", &of_pods(&owner, &pods)) + &warnings(client, &owner, &pods, &finder).await
}

/// A line for each of the newest Pods that are in trouble. Those of earlier runs are history.
pub fn of_pods(owner: &Owner, pods: &[Value]) -> Vec<String> {
    let earlier_runs = owner.status.inventory.iter().filter(|entry| entry.run).filter_map(|entry| entry.uid.as_deref());
    let earlier_runs: HashSet<&str> = earlier_runs.collect();
    let is_history = |pod: &Value| {
        earlier_runs.contains(meta::uid(pod))
            || meta::controller(pod).is_some_and(|above| earlier_runs.contains(meta::text(&above["uid"])))
    };
    let mut pods = Vec::from_iter(pods.iter().filter(|pod| !is_history(pod)));
    pods.sort_by_key(|pod| meta::text(&pod["metadata"]["creationTimestamp"]));
    let line = |pod: &Value| Some(format!("Pod [{}]: {}", meta::name(pod), pod_trouble(pod)?));
    pods.into_iter().rev().filter_map(line).take(MAX_LINES).collect()
}

/// The section of the latest Warnings about the owner, its objects and its Pods.
pub async fn warnings(client: &Client, owner: &Owner, pods: &[Value], finder: &PodFinder) -> String {
    let stamped = owner.status.stamped_refs().filter_map(|it| it.object.uid.as_deref());
    let of_pods = pods.iter().flat_map(|pod| finder.ancestors(pod).chain([meta::uid(pod)]));
    let uids: HashSet<&str> = stamped.chain(of_pods).chain([owner.uid()]).collect();
    let deployments = Vec::from_iter(owner.status.stamped_refs().filter(|it| it.resource == "deployments.apps"));
    let is_ours = |event: &Value| {
        let about = &event["involvedObject"];
        // A ReplicaSet that may create no Pod cannot be found through one.
        let parent = meta::text(&about["name"]).rsplit_once('-').filter(|_| about["kind"] == "ReplicaSet");
        uids.contains(meta::text(&about["uid"]))
            || parent.is_some_and(|(name, _)| deployments.iter().any(|it| it.object.to.name == name))
    };

    let mut events = Vec::new();
    let namespaces = pods.iter().map(meta::namespace).chain([owner.namespace()]);
    for namespace in BTreeSet::from_iter(namespaces.map(|it| if it.is_empty() { "default" } else { it })) {
        events.extend(warnings_in(client, namespace).await.into_iter().filter(is_ours));
    }
    let mut dated = Vec::from_iter(events.iter().filter_map(|event| Some((last_seen(event)?, event))));
    dated.retain(|(time, _)| Timestamp::now().duration_since(*time) < RECENT);
    dated.sort_by_key(|(time, _)| *time);
    let line = |(time, event): &(Timestamp, &Value)| {
        let [kind, name] = ["kind", "name"].map(|field| meta::text(&event["involvedObject"][field]));
        let [reason, message] = ["reason", "message"].map(|field| meta::text(&event[field]).trim());
        format!("{} ago, {kind} [{name}]: {reason}: {message}", age(Some(*time)))
    };
    section("Recent Warnings", &Vec::from_iter(dated[dated.len().saturating_sub(MAX_LINES)..].iter().map(line)))
}

async fn warnings_in(client: &Client, namespace: &str) -> Vec<Value> {
    let kind = Kind::event();
    let reply =
        client.fetch(&kind, &Key::new(namespace, ""), &[("fieldSelector", "type=Warning")]).await.unwrap_or_default();
    let page = serde_json::from_str::<Page>(&reply);
    page.iter().flat_map(Page::items).map(|json| parse_content(json, &kind)).collect()
}

/// The two APIs for events keep this in different fields.
fn last_seen(event: &Value) -> Option<Timestamp> {
    let times = [&event["series"]["lastObservedTime"], &event["lastTimestamp"], &event["eventTime"]];
    times.into_iter().find_map(|time| time.as_str()?.parse().ok())
}

fn section(title: &str, lines: &[String]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let body: String = lines.iter().map(|line| format!("  {}\n", printable(line).replace('\n', " "))).collect();
    format!("\n{}\n{body}", Colour::Bold.paint(title))
}

//! Finds the Pods that descend from what an owner stamped.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::api::label;
use crate::cli::server::Server;
use crate::cluster::Client;
use crate::engine::Owner;
use crate::inspect::Objects;
use crate::object::{Key, Kind, label_value, meta};

/// A Pod of a Knative Service is five steps from it.
const MAX_ANCESTORS: usize = 8;

pub struct PodFinder {
    pub server: Server,
    /// By UID, the controller of each object that has been read.
    controllers: HashMap<String, Option<Value>>,
}

impl PodFinder {
    pub fn new(client: &Client) -> Self {
        Self { server: Server::new(client), controllers: HashMap::new() }
    }

    pub async fn pods_of(&mut self, owner: &Owner) -> Result<Vec<Value>> {
        let mut own = Vec::new();
        for pod in pods_near(owner, &self.server).await? {
            if descends_from(owner, &pod, &self.server, &mut self.controllers).await {
                own.push(pod);
            }
        }
        Ok(own)
    }

    /// The UIDs of the objects between the Pod and what was stamped, as far as they have been read.
    pub fn ancestors<'a>(&'a self, pod: &'a Value) -> impl Iterator<Item = &'a str> {
        let above = |reference: &&Value| self.controllers.get(meta::text(&reference["uid"]))?.as_ref();
        std::iter::successors(meta::controller(pod), above).take(MAX_ANCESTORS).map(|it| meta::text(&it["uid"]))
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

//! What `start` and `revert` both do to the cluster, and the copies that `start` leaves for `revert`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::CartographerArgs;
use crate::cli::output::{print, printable};
use crate::cli::server::Server;
use crate::cluster::{Client, WriteMode};
use crate::inspect::Objects;
use crate::object::{Digest, Key, Kind, input_fields, meta};

pub const CRD: (&str, &str) = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
pub const DEPLOYMENT: (&str, &str) = ("apps/v1", "Deployment");
/// The selector of the operator's Deployments.
pub const PLATEN: &str = "app.kubernetes.io/name=platen";
const CONFIG_MAP: (&str, &str) = ("v1", "ConfigMap");
/// This label is on each ConfigMap that holds a copy.
const SAVED: &str = "carto.run/saved-by-migrate";
const STOPPING: Duration = Duration::from_secs(180);

pub struct Cluster {
    pub client: Client,
    server: Server,
    pub cartographer: Key,
}

impl CartographerArgs {
    pub(super) async fn connect(self) -> Result<Cluster> {
        let client = self.cluster.connect().await?;
        Ok(Cluster { server: Server::new(&client), client, cartographer: self.cartographer })
    }
}

pub fn say(step: &str) -> Result<()> {
    print(&printable(&format!("{step}\n")))
}

pub fn describe(object: &Value) -> String {
    format!("{} [{}]", meta::kind(object), meta::key(object))
}

impl Cluster {
    async fn kind_of(&self, object: &Value) -> Result<Arc<Kind>> {
        Ok(self.server.kind(meta::api_version(object), meta::kind(object)).await?)
    }

    pub async fn list(
        &self,
        (api_version, kind): (&str, &str),
        namespace: Option<&str>,
        selector: Option<&str>,
    ) -> Result<Vec<Value>> {
        let listed = async { self.server.list(&self.server.kind(api_version, kind).await?, namespace, selector).await };
        listed.await.with_context(|| format!("cannot list each {kind}"))
    }

    pub async fn find(&self, (api_version, kind): (&str, &str), key: &Key) -> Result<Option<Value>> {
        match self.server.get(&self.server.kind(api_version, kind).await?, key).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some).with_context(|| format!("cannot read the {kind} [{key}]")),
        }
    }

    pub async fn apply(&self, object: &Value) -> Result<()> {
        let reply = self.client.apply(&*self.kind_of(object).await?, &meta::key(object), object, WriteMode::Real).await;
        reply.map(drop).with_context(|| format!("cannot apply {}", describe(object)))
    }

    pub async fn patch(&self, object: &Value, operations: Value) -> Result<()> {
        let reply =
            self.client.patch(&*self.kind_of(object).await?, &meta::key(object), &operations, WriteMode::Real).await;
        reply.map(drop).with_context(|| format!("cannot change {}", describe(object)))
    }

    pub async fn delete(&self, object: &Value) -> Result<()> {
        match self
            .client
            .delete(&*self.kind_of(object).await?, &meta::key(object), meta::uid(object), None, WriteMode::Real)
            .await
        {
            Err(error) if !error.is_not_found() => {
                Err(error).with_context(|| format!("cannot delete {}", describe(object)))
            }
            _ => Ok(()),
        }
    }

    /// Replaces the CRD's whole spec, so that nothing of the other's schema stays. Deleting it would delete its
    /// objects.
    pub async fn put_crd(&self, crd: &Value) -> Result<()> {
        match self.find(CRD, &meta::key(crd)).await? {
            Some(live) => self.patch(&live, json!([{ "op": "replace", "path": "/spec", "value": crd["spec"] }])).await,
            None => self.apply(crd).await,
        }
    }

    pub async fn scale(&self, deployment: &Value, replicas: &Value) -> Result<()> {
        self.patch(deployment, json!([{ "op": "add", "path": "/spec/replicas", "value": replicas }])).await
    }

    /// Two operators must never write at once, so it waits until the last Pod has gone.
    pub async fn stop(&self, deployment: &Value) -> Result<()> {
        say(&format!("Stopping {}", describe(deployment)))?;
        self.scale(deployment, &json!(0)).await?;
        let labels = deployment["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
        let selector = Vec::from_iter(labels.map(|(key, value)| format!("{key}={}", meta::text(value)))).join(",");
        let began = Instant::now();
        let prefix = format!("{}-", meta::name(deployment));
        let runs = |pod: &Value| {
            meta::name(pod).starts_with(&prefix)
                && !["Succeeded", "Failed"].contains(&meta::text(&pod["status"]["phase"]))
        };
        while self.list(("v1", "Pod"), Some(meta::namespace(deployment)), Some(&selector)).await?.iter().any(runs) {
            ensure!(
                began.elapsed() < STOPPING,
                "{} still has Pods: does something scale it up again?",
                describe(deployment)
            );
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        Ok(())
    }

    /// The Deployment comes last, since its copy says that all the others are there.
    pub async fn save(&self, others: &[Value], deployment: &Value) -> Result<()> {
        for object in others.iter().chain([deployment]) {
            let name = format!("platen-migrate-{}", Digest::of(&describe(object)).short());
            let metadata =
                json!({ "namespace": self.cartographer.namespace, "name": name, "labels": { SAVED: "true" } });
            let mut copy = input_fields(object.clone());
            meta::take(&mut copy, "ownerReferences");
            self.apply(&json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "object": copy.to_string() } })).await?;
        }
        Ok(())
    }

    /// Each copy with the ConfigMap that holds it, the Deployment's first. Empty unless a `start` has saved all of
    /// them.
    pub async fn saved(&self) -> Result<Vec<(Value, Value)>> {
        let mut all = Vec::new();
        for holder in self.list(CONFIG_MAP, Some(&self.cartographer.namespace), Some(SAVED)).await? {
            let copy: Value = serde_json::from_str(meta::text(&holder["data"]["object"]))
                .with_context(|| format!("cannot read {}", describe(&holder)))?;
            all.push((copy, holder));
        }
        all.sort_by_key(|(copy, _)| meta::kind(copy) != DEPLOYMENT.1);
        Ok(if all.first().is_some_and(|(copy, _)| meta::kind(copy) == DEPLOYMENT.1) { all } else { Vec::new() })
    }
}

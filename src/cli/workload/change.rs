//! One owner as it is and as it is to be: how that is shown, and how it is written.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{explain, reconcile_request};
use crate::api::ApiError;
use crate::cli::diff::differ::Differ;
use crate::cli::diff::report::action;
use crate::cli::files::PLACEHOLDER_UID;
use crate::cli::output::{Colour, diff, paint_diff, printable};
use crate::cli::target::Target;
use crate::cluster::{Client, Reply, WriteMode};
use crate::object::{input_fields, meta, parse_content};

pub struct Change {
    pub target: Target,
    pub live: Option<Value>,
    pub desired: Value,
}

impl Change {
    /// The owner as the server would store it. `None` if that is what it has.
    pub async fn dry_run(&self, client: &Client) -> Result<Option<Value>> {
        if self.live.as_ref() == Some(&self.desired) {
            return Ok(None);
        }
        let reply = self.send(client, &self.desired, WriteMode::DryRun).await.map_err(|error| self.explain(error))?;
        if !reply.unknown_fields.is_empty() {
            bail!("{} has no field [{}]", self.target.id, reply.unknown_fields.join(", "));
        }
        let stored = parse_content(&reply.body, &self.target.kind);
        Ok((self.live.clone().map(input_fields) != Some(input_fields(stored.clone()))).then_some(stored))
    }

    pub async fn write(&self, client: &Client, stored: &Value) -> Result<()> {
        let mut object = self.desired.clone();
        if self.live.as_ref().is_some_and(|live| meta::generation(live) == meta::generation(stored)) {
            json_patch::merge(&mut object, &json!({ "metadata": { "annotations": reconcile_request() } }));
        }
        self.send(client, &object, WriteMode::Real).await.map(drop).map_err(|error| self.explain(error))
    }

    /// The fields that the server would refuse.
    pub async fn refused_fields(&self, client: &Client) -> Vec<String> {
        let refusal = self.send(client, &self.desired, WriteMode::DryRun).await.err();
        refusal.iter().flat_map(ApiError::blamed_fields).map(Into::into).collect()
    }

    pub fn describe(&self, stored: &Value) -> String {
        let lines = diff(&self.live.clone().map(input_fields).unwrap_or_default(), &input_fields(stored.clone()));
        format!("{}\n{}", Colour::Bold.paint(&self.target.id.to_string()), paint_diff(&lines))
    }

    /// What the change would cause, as far as the user's own rights, and their own ytt, can tell.
    pub async fn consequences(&self, differ: &Differ<'_>, mut stored: Value) -> String {
        if self.live.is_none() {
            meta::set(&mut stored, "uid", PLACEHOLDER_UID);
        }
        let mut text = String::new();
        for owner_diff in differ.diff(vec![(self.target.id.kind, stored)]).await.values() {
            for change in &owner_diff.changes {
                text +=
                    &format!("  {} {}\n", Colour::Yellow.paint(action(change)), printable(&change.object.to_string()));
            }
            let remarks = [
                ("more may follow", &owner_diff.awaits),
                ("a dry run with your own rights fails", &owner_diff.failure),
                ("not all of it could be checked", &owner_diff.unchecked),
            ];
            for (lead, remark) in remarks {
                text.extend(remark.iter().map(|remark| printable(&format!("  {lead}: {remark}\n"))));
            }
        }
        text
    }

    async fn send(&self, client: &Client, object: &Value, mode: WriteMode) -> Result<Reply, ApiError> {
        let Target { id, kind } = &self.target;
        let Some(live) = &self.live else { return client.create(kind, &id.key.namespace, object, mode).await };
        // The operator keeps writing its status, so the version is no guard.
        let guard = json!({ "op": "test", "path": "/metadata/generation", "value": meta::generation(live) });
        let patch =
            Vec::from_iter([guard].into_iter().chain(json_patch::diff(live, object).iter().map(|it| json!(it))));
        client.patch(kind, &id.key, &patch, mode).await
    }

    fn explain(&self, error: ApiError) -> anyhow::Error {
        let is_overtaken = matches!(error.code(), Some(409 | 422)) && error.blamed_fields().next().is_none();
        let doubt = if is_overtaken { ", which may have been edited meanwhile" } else { "" };
        explain(error, &format!("write {}{doubt}", self.target.id))
    }
}

//! `platen rollout list`.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::api::{BlueprintStatus, OwnerKind, RolloutStatus};
use crate::cli::output::{Format, print, table};
use crate::cli::server::Server;
use crate::cluster::Client;
use crate::inspect::Objects;
use crate::object::{Kind, meta};

/// A blueprint has no status of a rollout until it has its first revision.
type Entry = (OwnerKind, String, Option<Box<RolloutStatus>>);

pub async fn show(client: &Client, output: Option<Format>) -> Result<()> {
    let mut entries: Vec<Entry> = Vec::new();
    for kind in OwnerKind::CHAINED {
        let name = kind.blueprint_kind();
        let listed = Server::new(client).list(&Kind::own(name), None, None).await;
        let blueprints = listed.with_context(|| format!("cannot list each {name}"))?;
        let with_rollouts = blueprints.iter().filter(|blueprint| blueprint["spec"].get("rollout").is_some());
        entries.extend(with_rollouts.map(|it| (kind, meta::name(it).into(), BlueprintStatus::of(it).rollout)));
    }
    let data = |(kind, name, status): &Entry| json!({ "kind": kind.blueprint_kind(), "name": name, "rollout": status });
    print(&match output {
        Some(format) => format.write(&entries.iter().map(data).collect::<Value>()),
        None if entries.is_empty() => "No supply chain or delivery has a rollout.\n".into(),
        None => table(["NAME", "PHASE", "TARGET", "UPDATED", "FAILING", "MESSAGE"], entries.iter().map(row)),
    })
}

fn row((kind, name, status): &Entry) -> [String; 6] {
    let name = format!("{}/{name}", kind.blueprint_short_name());
    let Some(RolloutStatus { phase, progress, owners, message, .. }) = status.as_deref() else {
        return [&name, "", "", "", "", "it has no revision yet"].map(Into::into);
    };
    let updated = format!("{}/{}", owners.updated, owners.total);
    [name, phase.to_string(), progress.target.clone(), updated, owners.failing.to_string(), format!("{message:.120}")]
}

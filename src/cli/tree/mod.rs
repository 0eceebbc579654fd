//! `platen tree`: an owner's chain as it stands, and first of all what blocks it.

mod draw;

use std::io::IsTerminal;

use anyhow::{Context, Result, bail};
use serde_json::json;

pub use draw::mark;

use super::ClusterArgs;
use super::output::{Format, print};
use super::server::Server;
use crate::api::OwnerKind;
use crate::cluster::cache::{CacheReader, StoreEvent};
use crate::cluster::{Client, ListQuery};
use crate::inspect;
use crate::object::{Detail, Key, Kind, OwnerKey, Version, suggest};

#[derive(clap::Args)]
pub struct Args {
    /// A Workload's name, or KIND/NAME for a Workload, Deliverable or Runnable
    #[arg(value_name = "[KIND/]NAME")]
    target: String,
    /// The owner's namespace [default: that of the context]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Show it again whenever it changes
    #[arg(short, long)]
    watch: bool,
    /// Print a diagram, or data
    #[arg(short, long)]
    output: Option<Output>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Mermaid,
    Yaml,
    Json,
}

pub async fn run(args: Args) -> Result<()> {
    let (kind, name) = parse_target(&args.target)?;
    let client = args.cluster.connect().await?;
    let server = Server::new(&client);
    let id = OwnerKey { kind, key: Key::new(args.namespace.as_deref().unwrap_or(client.default_namespace()), name) };
    let show = async || {
        let tree = inspect::tree(&server, &id).await.with_context(|| format!("cannot read {id}"))?;
        anyhow::Ok(match args.output {
            None => draw::text(&tree),
            Some(Output::Mermaid) => draw::mermaid(&tree),
            Some(Output::Yaml) => Format::Yaml.write(&json!(tree)),
            Some(Output::Json) => Format::Json.write(&json!(tree)),
        })
    };
    if !args.watch {
        return print(&show().await?);
    }
    follow(&client, &id, show).await
}

async fn follow(client: &Client, id: &OwnerKey, show: impl AsyncFn() -> Result<String>) -> Result<()> {
    // The whole namespace, since the owners that this one stamps are shown too.
    let changed = std::sync::Arc::new(tokio::sync::Notify::new());
    let mut informers = Vec::new();
    for kind in OwnerKind::ALL {
        let reader = CacheReader::Direct(
            Box::new(client.clone()),
            ListQuery::all(Kind::own(kind.name()), Detail::Metadata).within(&*id.key.namespace),
        );
        let changed = changed.clone();
        match reader.watch(Version::ANY, Box::new(move |_: StoreEvent| changed.notify_one())).await {
            Err(error) if kind == id.kind => return Err(error).context("cannot follow it"),
            other => informers.extend(other),
        }
    }
    let mut shown = String::new();
    loop {
        let text = show().await?;
        if text != shown {
            print(if std::io::stdout().is_terminal() {
                "\x1b[H\x1b[2J"
            } else if shown.is_empty() {
                ""
            } else {
                "---\n"
            })?;
            print(&text)?;
            shown = text;
        }
        changed.notified().await;
    }
}

fn parse_target(target: &str) -> Result<(OwnerKind, &str)> {
    let Some((typed, name)) = target.split_once('/') else { return Ok((OwnerKind::WORKLOAD, target)) };
    let lower = typed.to_lowercase();
    let word = lower.trim_end_matches(".carto.run");
    match OwnerKind::ALL.into_iter().find(|kind| word.trim_end_matches('s') == kind.noun() || word == kind.short_name())
    {
        Some(kind) => Ok((kind, name)),
        None => bail!(
            "[{typed}] is no kind of owner: {}",
            suggest(word, OwnerKind::ALL.map(OwnerKind::noun))
                .unwrap_or("use workload, deliverable or runnable".into())
        ),
    }
}

//! `platen tree`: an owner's chain as it stands, and first of all what blocks it.

mod draw;

use std::io::IsTerminal;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;

use super::ClusterArgs;
use super::output::{Format, print};
use super::server::Server;
use super::target::Target;
use crate::api::OwnerKind;
use crate::cluster::cache::{CacheReader, StoreEvent};
use crate::cluster::{Client, ListQuery};
use crate::inspect;
use crate::object::{Detail, Kind, OwnerKey, Version};

pub use draw::mark;

#[derive(clap::Args)]
pub struct Args {
    /// A Workload's name, or KIND/NAME for any owner, such as webapp/shop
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
    let client = args.cluster.connect().await?;
    let server = Server::new(&client);
    let Target { id, kind } =
        Target::find(&server, &args.target, args.namespace.as_deref().unwrap_or(client.default_namespace())).await?;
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
    follow(&client, &id, kind, show).await
}

async fn follow(
    client: &Client,
    id: &OwnerKey,
    own_kind: Arc<Kind>,
    show: impl AsyncFn() -> Result<String>,
) -> Result<()> {
    // The whole namespace, since the owners that this one stamps are shown too.
    let changed = Arc::new(tokio::sync::Notify::new());
    let mut informers = Vec::new();
    for kind in OwnerKind::ALL
        .map(|kind| Kind::own(kind.name()))
        .into_iter()
        .chain(id.kind.is_defined().then(|| own_kind.clone()))
    {
        let reader = CacheReader::Direct(
            Box::new(client.clone()),
            ListQuery::all(kind.clone(), Detail::Metadata).within(&*id.key.namespace),
        );
        let changed = changed.clone();
        match reader.watch(Version::ANY, Box::new(move |_: StoreEvent| changed.notify_one())).await {
            Err(error) if kind == own_kind => return Err(error).context("cannot follow it"),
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

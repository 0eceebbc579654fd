//! `platen tree`: an owner's chain as it stands, and first of all what blocks it.

mod draw;

use anyhow::{Context, Result};
use clap_complete::ArgValueCandidates;
use serde_json::json;

use super::follow::follow;
use super::output::{Format, print};
use super::server::Server;
use super::target::Target;
use super::{ClusterArgs, completion};
use crate::api::OwnerKind;
use crate::cluster::Client;
use crate::inspect;
use crate::object::Kind;

pub use draw::mark;

#[derive(clap::Args)]
pub struct Args {
    /// A Workload's name, or KIND/NAME for any owner, such as webapp/shop
    #[arg(value_name = "[KIND/]NAME", add = ArgValueCandidates::new(completion::owners))]
    target: String,
    /// The owner's namespace [default: that of the context]
    #[arg(short, long, add = ArgValueCandidates::new(completion::namespaces))]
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
    show(args, async |_, _| String::new()).await
}

/// `appendix` gives what follows the tree, where that is text.
pub async fn show(args: Args, appendix: impl AsyncFn(&Client, &Target) -> String) -> Result<()> {
    let client = args.cluster.connect().await?;
    let server = Server::new(&client);
    let target @ Target { id, kind } =
        &Target::find(&server, &args.target, args.namespace.as_deref().unwrap_or(client.default_namespace())).await?;
    let show = async || {
        let tree = inspect::tree(&server, id).await.with_context(|| format!("cannot read {id}"))?;
        anyhow::Ok(match args.output {
            None => draw::text(&tree) + &appendix(&client, target).await,
            Some(Output::Mermaid) => draw::mermaid(&tree),
            Some(Output::Yaml) => Format::Yaml.write(&json!(tree)),
            Some(Output::Json) => Format::Json.write(&json!(tree)),
        })
    };
    if !args.watch {
        return print(&show().await?);
    }
    // The whole namespace, since the owners that this one stamps are shown too.
    let others = OwnerKind::ALL.map(|other| Kind::own(other.name())).into_iter().filter(|other| other != kind);
    follow(&client, [kind.clone()].into_iter().chain(others).collect(), Some(&id.key.namespace), show).await
}

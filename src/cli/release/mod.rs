//! `platen release`: one app's way through its stages. All of it has the user's own rights.

mod list;
mod search;
mod steer;
mod wait;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap_complete::ArgValueCandidates;

use super::output::Format;
use super::server::Server;
use super::target::Target;
use super::{ClusterArgs, completion};
use crate::api::OwnerKind;
use crate::cluster::Client;
use crate::engine::Owner;
use crate::engine::release::StagePolicy;
use crate::inspect::Objects;
use crate::inspect::releases::Standing;
use crate::object::{Key, Kind};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List an owner's releases, and those that wait upstream
    List {
        #[command(flatten)]
        owner: OwnerArgs,
        /// Print them as data
        #[arg(short, long)]
        output: Option<Format>,
    },
    /// Hold an owner on a release: by default, the newest that is verified upstream
    Promote(steer::Args),
    /// Hold an owner on a release: by default, the last verified one before the present
    Rollback(steer::Args),
    /// Let an owner that is held move by itself again
    Resume(OwnerArgs),
    /// List the owners that run a commit or an image, or have run it
    Where(search::Args),
}

#[derive(clap::Args)]
pub struct OwnerArgs {
    /// A Workload or a Deliverable, or KIND/NAME where the name is not enough, such as deliverable/shop
    #[arg(value_name = "[KIND/]NAME", add = ArgValueCandidates::new(completion::owners))]
    name: String,
    /// Its namespace [default: that of the context]
    #[arg(short, long, add = ArgValueCandidates::new(completion::namespaces))]
    namespace: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// The owner that a command is about, as it was last read.
struct Subject {
    client: Client,
    kind: Arc<Kind>,
    standing: Standing,
}

pub async fn run(verb: Verb) -> Result<ExitCode> {
    let done = |()| ExitCode::SUCCESS;
    match verb {
        Verb::List { owner, output } => list::show(&Subject::find(&owner).await?.standing, output).map(done),
        Verb::Promote(args) => steer::hold(args, steer::newest_upstream).await,
        Verb::Rollback(args) => steer::hold(args, steer::last_verified).await,
        Verb::Resume(owner) => steer::resume(&Subject::find(&owner).await?).await.map(done),
        Verb::Where(args) => search::run(args).await,
    }
}

impl Subject {
    async fn find(args: &OwnerArgs) -> Result<Self> {
        let client = args.cluster.connect().await?;
        let server = Server::new(&client);
        let namespace = args.namespace.as_deref().unwrap_or(client.default_namespace());
        let (kind, owner) = if args.name.contains('/') {
            let Target { id, kind } = Target::find(&server, &args.name, namespace).await?;
            let object = server.get(&kind, &id.key).await.with_context(|| format!("cannot read {id}"))?;
            (kind, Owner::new(id.kind, object))
        } else {
            let owner = either_kind(&server, &Key::new(namespace, &args.name)).await?;
            (Kind::own(owner.id.kind.name()), owner)
        };
        let id = owner.id.clone();
        let standing =
            Standing::read(&server, owner).await.with_context(|| format!("cannot list the Releases of {id}"))?;
        Ok(Self { client, kind, standing })
    }
}

/// Where a Workload and a Deliverable have the name, it means the one that has to do with releases.
async fn either_kind(server: &Server, key: &Key) -> Result<Owner> {
    let mut found = Vec::new();
    let mut refusal = None;
    for kind in OwnerKind::CHAINED {
        match server.get(&Kind::own(kind.name()), key).await {
            Ok(object) => found.push(Owner::new(kind, object)),
            Err(error) if error.is_not_found() => {}
            Err(error) => refusal = Some(error),
        }
    }
    let has_releases = |owner: &Owner| owner.status.release.is_some() || StagePolicy::of(owner).is_some();
    if found.iter().any(has_releases) {
        found.retain(has_releases);
    }
    let name = &key.name;
    match (found.pop(), refusal) {
        (Some(_), _) if !found.is_empty() => {
            bail!("a Workload and a Deliverable are called [{name}]: say workload/{name} or deliverable/{name}")
        }
        (Some(owner), _) => Ok(owner),
        (None, Some(error)) => Err(error).with_context(|| format!("cannot read [{key}]")),
        (None, None) => bail!("namespace [{}] has no Workload or Deliverable [{name}]", key.namespace),
    }
}

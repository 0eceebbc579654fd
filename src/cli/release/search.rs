//! `platen release where`: which owners run a commit or an image, or have run it.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::{ApiError, ReleasePhase, SourceRevision, Status};
use crate::cli::output::{Format, print, printable, table};
use crate::cli::server::Server;
use crate::cli::{ClusterArgs, exit_code};
use crate::engine::release::{History, StoredRelease, describe_sources};
use crate::inspect::{self, Objects};
use crate::object::{Detail, Kind, LiveObject, OwnerKey, Snapshot, meta};

/// Git shows at least this much of a hash.
const LEAST_HASH: usize = 7;

#[derive(clap::Args)]
pub struct Args {
    /// A revision or the start of its hash, or an image with or without its tag
    #[arg(value_name = "COMMIT-OR-IMAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    wanted: String,
    /// Look only here [default: in every namespace that you may see]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Print them as data
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Serialize)]
struct Sighting {
    namespace: String,
    owner: String,
    /// This is empty where only the owner's lineage tells of it.
    release: String,
    commit: String,
    state: String,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let lister =
        Lister { server: Server::new(&client), only: args.namespace.as_deref(), home: client.default_namespace() };
    let mut by_owner: BTreeMap<OwnerKey, Vec<Arc<Snapshot>>> = BTreeMap::new();
    let kind = Kind::release();
    for object in lister.all_visible(&kind).await.context("cannot list Releases")? {
        let release = LiveObject::new(object, &kind, Detail::Stamped).snapshot;
        if let Some(owner) = release.owner.clone() {
            by_owner.entry(owner).or_default().push(release);
        }
    }
    let mut sightings = Vec::new();
    let mut seen = BTreeSet::new();
    for (id, releases) in by_owner {
        let history = History::new(releases);
        for release in history.all().iter().rev().filter(|release| is_in(release, &args.wanted)) {
            sightings.push(Sighting::new(&id, &release.id, &release.made_from, state_of(release, &history).into()));
            seen.insert(id.clone());
        }
    }
    for (owner_kind, kind) in inspect::owner_kinds(&lister.server).await.into_iter().filter(|(it, _)| it.has_chain()) {
        let owners = lister.all_visible(&kind).await.with_context(|| format!("cannot list {owner_kind}s"))?;
        for mut object in owners {
            let id = OwnerKey { kind: owner_kind, key: meta::key(&object) };
            let status = Status::of_owner(owner_kind, object["status"].take());
            sightings.extend(in_resources(&id, &status, &args.wanted).filter(|_| !seen.contains(&id)));
        }
    }
    let is_found = !sightings.is_empty();
    let cells = |Sighting { namespace, owner, release, commit, state }| [namespace, owner, release, commit, state];
    print(&match args.output {
        Some(format) => format.write(&json!(sightings)),
        None if is_found => {
            table(["NAMESPACE", "OWNER", "RELEASE", "COMMIT", "STATE"], sightings.into_iter().map(cells))
        }
        None => printable(&format!("No owner that you may see has [{}].\n", args.wanted)),
    })?;
    Ok(exit_code(is_found))
}

impl Sighting {
    fn new(OwnerKey { kind, key }: &OwnerKey, release: &str, sources: &[SourceRevision], state: String) -> Self {
        let (namespace, owner) = (key.namespace.to_string(), format!("{}/{}", kind.noun(), key.name));
        Self { namespace, owner, release: release.into(), commit: describe_sources(sources), state }
    }
}

struct Lister<'a> {
    server: Server,
    only: Option<&'a str>,
    home: &'a str,
}

impl Lister<'_> {
    /// Someone who may not list the whole cluster gets what they may list of each namespace that they know of.
    async fn all_visible(&self, kind: &Arc<Kind>) -> Result<Vec<Value>, ApiError> {
        let is_forbidden = |error: &ApiError| error.code() == Some(403);
        match self.server.list(kind, self.only, None).await {
            Err(error) if is_forbidden(&error) && self.only.is_none() => {}
            // An install with older CRDs has no Releases.
            Err(error) if error.is_not_found() => return Ok(Vec::new()),
            listed => return listed,
        }
        let namespaces = self.server.list(&Kind::namespace(), None, None).await.unwrap_or_default();
        if namespaces.is_empty() && kind.is_release() {
            eprintln!(
                "{}",
                printable(&format!("warning: looking only in namespace [{}]: -n names another", self.home))
            );
        }
        let mut found = Vec::new();
        for namespace in BTreeSet::from_iter(namespaces.iter().map(meta::name).chain([self.home])) {
            match self.server.list(kind, Some(namespace), None).await {
                Err(error) if is_forbidden(&error) => {}
                listed => found.extend(listed?),
            }
        }
        Ok(found)
    }
}

fn state_of(release: &StoredRelease, history: &History) -> &'static str {
    match (history.is_on(&release.id), release.status.phase) {
        (true, ReleasePhase::Verified) => "runs it",
        (true, ReleasePhase::Deploying) => "is deploying it",
        (true, ReleasePhase::Failed) => "is on it, and it has failed",
        (false, ReleasePhase::Failed) => "had it, and it failed",
        (false, _) if release.status.serial == 0 => "has made it",
        (false, _) => "had it",
    }
}

/// The resources of an owner that are made from the commit, or that give the image.
fn in_resources(id: &OwnerKey, status: &Status, wanted: &str) -> Option<Sighting> {
    let found = Vec::from_iter(status.resources.iter().filter(|resource| {
        let images = resource.outputs.iter().filter(|output| output.name == "image").map(|it| it.preview.trim_end());
        resource.made_from.iter().map(|source| &*source.revision).chain(images).any(|text| mentions(text, wanted))
    }));
    let names = Vec::from_iter(found.iter().map(|resource| &*resource.name)).join(", ");
    Some(Sighting::new(id, "", &found.first()?.made_from, format!("has it in [{names}]")))
}

fn is_in(release: &StoredRelease, wanted: &str) -> bool {
    fn holds(value: &Value, wanted: &str) -> bool {
        match value {
            Value::String(text) => mentions(text, wanted),
            Value::Array(items) => items.iter().any(|item| holds(item, wanted)),
            Value::Object(fields) => fields.values().any(|field| holds(field, wanted)),
            _ => false,
        }
    }
    release.id == wanted
        || release.made_from.iter().any(|source| mentions(&source.revision, wanted))
        || holds(&release.outputs().into(), wanted)
}

/// Whether whole parts of a revision or an image are `wanted`. Only a hash may be cut short.
fn mentions(text: &str, wanted: &str) -> bool {
    let is_a_border = |neighbour: Option<char>| neighbour.is_none_or(|it| it.is_whitespace() || "/:@\"'".contains(it));
    let ends_in_a_hash = wanted.bytes().rev().take_while(u8::is_ascii_hexdigit).count() >= LEAST_HASH;
    text.match_indices(wanted).any(|(start, _)| {
        let next = text[start + wanted.len()..].chars().next();
        let is_cut = ends_in_a_hash && next.is_some_and(|it| it.is_ascii_hexdigit());
        is_a_border(text[..start].chars().next_back()) && (is_a_border(next) || is_cut)
    })
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn a_hash_may_be_cut_short_and_a_tag_may_not() {
        let (revision, image) = ("main@sha1:0123456789abcdef", "registry.example.com/shop:1.20@sha256:fedcba9876");
        for (text, wanted) in [
            (revision, "0123456"),
            (revision, revision),
            (image, "shop"),
            (image, "shop:1.20"),
            (image, "sha256:fedcba9"),
        ] {
            assert!(mentions(text, wanted), "{wanted}");
        }
        for (text, wanted) in [(revision, "012345"), (revision, "1234567"), (image, "shop:1.2"), (image, "hop")] {
            assert!(!mentions(text, wanted), "{wanted}");
        }
    }
}

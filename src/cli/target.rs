//! The owner that a command's `[KIND/]NAME` names.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::server::Server;
use crate::api::OwnerKind;
use crate::cluster::DefinedKind;
use crate::inspect::{self, Objects};
use crate::object::{Key, Kind, OwnerKey, choose};

pub struct Target {
    pub id: OwnerKey,
    pub kind: Arc<Kind>,
}

impl Target {
    /// A name alone is that of a Workload.
    pub async fn find(server: &Server, text: &str, namespace: &str) -> Result<Self> {
        let (owner_kind, name) = match text.split_once('/') {
            Some((typed, name)) => (owner_kind(server, typed).await?, name),
            None => (OwnerKind::WORKLOAD, text),
        };
        let kind = inspect::kind_of(server, owner_kind).await?;
        Ok(Self { id: OwnerKey { kind: owner_kind, key: Key::new(kind.scope(namespace), name) }, kind })
    }
}

async fn owner_kind(server: &Server, typed: &str) -> Result<OwnerKind> {
    let lower = typed.to_lowercase();
    let word = lower.trim_end_matches(".carto.run");
    let is_it = |kind: &OwnerKind| word.trim_end_matches('s') == kind.noun() || word == kind.short_name();
    if let Some(own) = OwnerKind::ALL.into_iter().find(is_it) {
        return Ok(own);
    }
    let defined = server.defined_kinds().await.context("cannot list the kinds that chains define")?;
    match &Vec::from_iter(defined.iter().filter(|it| it.is_called(&lower)))[..] {
        [only] => Ok(only.owner_kind()),
        [] => {
            let all = OwnerKind::ALL.into_iter().chain(defined.iter().map(DefinedKind::owner_kind));
            bail!("[{typed}] is no kind of owner: {}", choose(word, all.map(OwnerKind::noun)))
        }
        several => bail!(
            "[{typed}] may be any of [{}]",
            Vec::from_iter(several.iter().map(|it| it.kind.resource())).join(", ")
        ),
    }
}

//! What is wrong with the edited blueprints themselves, whoever their owners are.

use std::fmt;

use anyhow::{Context, Result};
use futures::future::OptionFuture;
use serde::Serialize;

use crate::api::OwnerKind;
use crate::cluster::{Client, Discovery, ListQuery, Page, Schemas};
use crate::engine::check::{check_program, named_kinds};
use crate::engine::kind::HarmCheck;
use crate::engine::program::{Blueprint, Catalog, Program};
use crate::engine::status::Failure;
use crate::object::{Detail, Kind, Version, parse_content};

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BlueprintFinding {
    blueprint: String,
    message: String,
    /// Whether the cluster's blueprint does not have it.
    pub is_new: bool,
}

impl fmt::Display for BlueprintFinding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} finding in [{}]: {}", if self.is_new { "a new" } else { "an old" }, self.blueprint, self.message)
    }
}

pub async fn of_blueprints(
    client: &Client,
    [before, after]: [&Catalog; 2],
    is_edited: impl Fn(&Blueprint) -> bool,
) -> Result<Vec<BlueprintFinding>> {
    let (schemas, discovery) = (Schemas::default(), Discovery::default());
    let check = async |program: &Program| {
        let shapes = schemas
            .shapes(client, &discovery, named_kinds(program))
            .await
            .context("cannot read the cluster's schemas")?;
        anyhow::Ok(check_program(program, &shapes))
    };
    let mut all = Vec::new();
    for blueprint in OwnerKind::CHAINED.into_iter().flat_map(|kind| after.blueprints(kind)).filter(|it| is_edited(it)) {
        // Its owners report a blueprint that cannot be linked.
        let Ok(program) = after.program(blueprint) else { continue };
        let stored = before.blueprint(blueprint.owner_kind, &blueprint.name).and_then(|it| before.program(it).ok());
        let earlier = OptionFuture::from(stored.map(&check)).await.transpose()?.unwrap_or_default();
        let finding = |message: String, is_new| BlueprintFinding { blueprint: blueprint.name.clone(), message, is_new };
        all.extend(check(program).await?.iter().map(|it| finding(it.to_string(), !it.is_among(&earlier))));
        if let Some(stored) = stored {
            all.extend(harm(client, stored, program).await?.map(|refusal| finding(refusal.message, true)));
        }
    }
    Ok(all)
}

/// Why the operator would refuse the edit of a defined kind. Someone who may not list every instance is not told.
async fn harm(client: &Client, stored: &Program, edited: &Program) -> Result<Option<Failure>> {
    let [current, next] = [stored, edited].map(|program| &program.spec_schema().0);
    let Some(definition) = stored.blueprint.spec.defines.as_ref().filter(|_| current != next) else { return Ok(None) };
    let kind = Kind::defined(definition);
    let mut check = HarmCheck::new(current, next);
    let take = |page: &Page| {
        for json in page.items() {
            check.add(&parse_content(json, &kind));
        }
    };
    match client.list(&ListQuery::all(kind.clone(), Detail::Content), Version::ANY, take).await {
        Err(error) if error.is_outage() => Err(error).with_context(|| format!("cannot list {}", kind.resource())),
        _ => Ok(check.refusal()),
    }
}

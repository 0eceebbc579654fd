//! `platen chains`: what a developer can ask for, and how.

use anyhow::{Result, anyhow, ensure};
use clap_complete::ArgValueCandidates;
use serde_json::{Value, json};

use super::output::{Colour, Format, print, printable, table};
use super::server::Server;
use super::{ClusterArgs, completion};
use crate::api::OwnerKind;
use crate::engine::program::{Blueprint, Catalog};
use crate::inspect::{self, Param};

/// `--output` has a longer default whole.
const MAX_DEFAULT: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// Show only this supply chain or delivery
    #[arg(add = ArgValueCandidates::new(completion::blueprints))]
    name: Option<String>,
    /// Print them as data, with each param's schema
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let catalog = catalog(&Server::new(&args.cluster.connect().await?)).await?;
    let all = OwnerKind::CHAINED.into_iter().flat_map(|kind| catalog.blueprints(kind));
    let shown: Vec<_> = all.filter(|it| args.name.as_ref().is_none_or(|name| *name == it.name)).collect();
    if let Some(name) = &args.name {
        ensure!(!shown.is_empty(), "no supply chain or delivery is called [{name}]");
    }
    let data = |it: &&Blueprint| {
        let kind = it.owner_kind.blueprint_kind();
        let params = inspect::params(it, &catalog);
        let defines = it.spec.defines.as_ref().map(|it| json!({ "apiVersion": it.api_version(), "kind": it.kind }));
        let selector = it.selector.describe();
        json!({ "kind": kind, "name": it.name, "defines": defines, "selector": selector, "params": params })
    };
    print(&match args.output {
        Some(format) => format.write(&shown.iter().map(data).collect::<Value>()),
        None if shown.is_empty() => "There is no supply chain or delivery.\n".into(),
        None => Vec::from_iter(shown.iter().map(|blueprint| text(blueprint, &catalog))).join("\n"),
    })
}

/// The roles `view` and `edit` end at a namespace, and blueprints are in none.
pub async fn catalog(server: &Server) -> Result<Catalog> {
    inspect::catalog(server).await.map_err(|error| match error.code() {
        Some(403) => {
            anyhow!("reading chains takes a ClusterRoleBinding to the ClusterRole platen-chains-reader: {error}")
        }
        _ => anyhow!(error).context("cannot list blueprints and templates"),
    })
}

fn text(blueprint: &Blueprint, catalog: &Catalog) -> String {
    let row = |param: Param| {
        let value = param.value.map(|value| value.to_string()).unwrap_or_default();
        let value = if value.chars().count() > MAX_DEFAULT { format!("{value:.MAX_DEFAULT$}…") } else { value };
        let value = if param.required {
            "(required)".into()
        } else if param.fixed {
            format!("{value} (fixed)").trim_start().into()
        } else {
            value
        };
        [param.name, param.sort.unwrap_or_default(), value, param.description.unwrap_or_default()]
    };
    let params = inspect::params(blueprint, catalog);
    let table = if params.is_empty() {
        String::new()
    } else {
        table(["PARAM", "TYPE", "DEFAULT", "DESCRIPTION"], params.into_iter().map(row))
    };
    let defined = blueprint.spec.defines.iter().map(|it| format!("for the kind {} of {}", it.kind, it.api_version()));
    let selected = format!("for {}s with {}", blueprint.owner_kind, blueprint.selector.describe().join(", and "));
    let selected = (blueprint.selector.terms() > 0 || blueprint.defined_kind.is_none()).then_some(selected);
    let terms = printable(&Vec::from_iter(defined.chain(selected)).join(", and "));
    format!("{}, {terms}\n", Colour::Bold.paint(&blueprint.name))
        + &table.lines().map(|line| format!("  {line}\n")).collect::<String>()
}

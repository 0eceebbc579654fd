//! The type checker's findings, each at its file and line.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::{Finding, by_name};
use crate::api::{OwnerKind, TemplateKind};
use crate::cli::files::Manifest;
use crate::cli::shapes::offline_shapes;
use crate::cluster::{Client, Discovery, Schemas, is_built_in};
use crate::engine::check;
use crate::engine::program::Catalog;
use crate::language::Shape;
use crate::object::group_of;

/// With a client, the cluster is asked for each kind that the files do not define.
pub async fn check(manifests: &[Manifest], catalog: &Catalog, client: Option<&Client>) -> Result<Vec<Finding>> {
    let blueprints = || OwnerKind::CHAINED.into_iter().flat_map(|kind| catalog.blueprints(kind));
    // One that cannot be linked has been reported already.
    let programs = Vec::from_iter(blueprints().filter_map(|blueprint| catalog.program(blueprint).ok()));
    let all = TemplateKind::ALL.into_iter().flat_map(|kind| catalog.template_names(kind).map(move |name| (kind, name)));
    let unused = all.filter(|(kind, name)| !programs.iter().any(|program| program.blueprint.uses(*kind, name)));
    let alone = Vec::from_iter(unused.filter_map(|(kind, name)| catalog.template(kind, name).ok()));

    let kinds = programs.iter().flat_map(|program| check::named_kinds(program));
    let kinds = BTreeSet::from_iter(kinds.chain(alone.iter().flat_map(|template| template.named_kinds())));
    let mut shapes = offline_shapes(kinds.clone(), manifests, catalog);
    if let Some(client) = client {
        let asked =
            kinds.into_iter().filter(|kind| !shapes.contains_key(kind) || is_built_in(group_of(&kind.0))).collect();
        let found = Schemas::default()
            .shapes(client, &Discovery::default(), asked)
            .await
            .context("cannot read the cluster's schemas")?;
        shapes.extend(found.into_iter().filter(|(_, shape)| *shape != Shape::Dyn));
    }

    let of_programs = programs.iter().flat_map(|program| {
        check::check_program(program, &shapes)
            .into_iter()
            .map(|finding| (finding, !program.blueprint.is_written_for_the_checker()))
    });
    let of_templates =
        alone.iter().flat_map(|template| check::check_template_alone(template, &shapes)).map(|finding| (finding, true));
    let by_name = by_name(manifests);
    let place = |(finding, is_mild): (check::Finding, bool)| {
        let manifest = by_name.get(&(finding.object.0, &*finding.object.1))?;
        let help = "`kubectl explain` lists a kind's fields, and `platen chains` a chain's params";
        Some(Finding::new(manifest, &finding.pointer, finding.to_string(), help).mild_if(is_mild))
    };
    Ok(of_programs.chain(of_templates).filter_map(place).collect())
}

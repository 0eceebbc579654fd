//! `platen import kro`: a supply chain for each ResourceGraphDefinition. What cannot be translated exactly is an error.
//!
//! ```text
//! definition → simple_schema → params
//!            → resources     → reads, resources and outputs, each expression by way of `expression`
//! ```

mod chain;
mod definition;
mod expression;
mod markers;
mod plural;
mod resources;
mod simple_schema;
#[cfg(test)]
mod tests;
mod values;

use super::output::print;
use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, ensure};

use chain::Translated;

use super::files::FileArgs;
use super::lint::Schemas;
use super::output;
use super::output::printable;
use super::shapes::offline_shapes;
use crate::api::{DEFAULT_GROUP, OwnerKind};
use crate::engine::check::{check_program, named_kinds};
use crate::engine::program::Catalog;
use crate::object::{Key, meta, yaml};

#[derive(clap::Subcommand)]
pub enum Source {
    /// Print a supply chain for each of kro's ResourceGraphDefinitions
    Kro(Args),
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// The account as which objects are written. kro wrote them all as itself
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = account)]
    service_account: Key,
    /// Let the chains take kro's CRDs, instances and objects in place. Stop kro before you apply them
    #[arg(long)]
    take_over: bool,
}

/// What cannot be translated, at a JSON pointer into the definition.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", pointer.trim_start_matches('/').replace('/', "."))]
pub struct ImportError {
    pointer: String,
    cause: String,
}

impl ImportError {
    fn new(pointer: &str, cause: impl fmt::Display) -> Self {
        Self { pointer: pointer.into(), cause: cause.to_string() }
    }
}

fn account(text: &str) -> Result<Key, &'static str> {
    let parts = text
        .split_once('/')
        .filter(|(namespace, name)| !namespace.is_empty() && !name.is_empty() && !name.contains('/'));
    parts.map(|(namespace, name)| Key::new(namespace, name)).ok_or("expected NAMESPACE/NAME, such as platform/stamper")
}

pub fn run(Source::Kro(args): &Source) -> Result<()> {
    let mut manifests = args.files.load()?;
    manifests.retain(|manifest| manifest.kind() == "ResourceGraphDefinition");
    ensure!(!manifests.is_empty(), "the files have no ResourceGraphDefinition");
    let schemas = Schemas::new()?;
    let mut chains = Vec::new();
    let mut errors = Vec::new();
    for manifest in &manifests {
        let name = meta::name(&manifest.value);
        let translated = chain::translate(&manifest.value, &args.service_account, args.take_over);
        match translated.and_then(|translated| validate(translated, &schemas)) {
            Ok(Translated { chain, notes }) => {
                for note in notes {
                    eprintln!("{}", printable(&format!("note: [{name}]: {note}")));
                }
                chains.push(chain);
            }
            Err(error) => {
                errors.push(format!("{}:{}: [{name}]: {error}", manifest.file, manifest.line(&error.pointer)));
            }
        }
    }
    ensure!(
        errors.is_empty(),
        "{} cannot be translated exactly:\n{}",
        output::plural(errors.len(), "definition"),
        errors.join("\n")
    );
    chains.iter().try_for_each(|chain| print(&format!("---\n{}", yaml::to_source(chain))))?;
    let groups = chains
        .iter()
        .map(|chain| meta::text(&chain["spec"]["defines"]["group"]))
        .filter(|group| *group != DEFAULT_GROUP);
    let groups = Vec::from_iter(BTreeSet::from_iter(groups)).join(", ");
    if !groups.is_empty() {
        eprintln!(
            "{}",
            printable(&format!(
                "note: the operator needs rights in these groups: give the chart definedGroups: [{groups}]"
            ))
        );
    }
    Ok(())
}

/// Holds the chain to what the API server and the operator would. A function that Platen lacks is found here.
fn validate(mut translated: Translated, schemas: &Schemas) -> Result<Translated, ImportError> {
    let unusable =
        |cause: &dyn fmt::Display| ImportError::new("/spec", format!("its chain could not be used: {cause}"));
    if let Some(refusal) = schemas.refusals(&translated.chain).first() {
        return Err(unusable(refusal));
    }
    let mut catalog = Catalog::default();
    catalog.insert(&translated.chain);
    for blueprint in catalog.blueprints(OwnerKind::WORKLOAD) {
        let program = catalog.program(blueprint).map_err(|failure| unusable(&failure))?;
        let findings = check_program(program, &offline_shapes(named_kinds(program), &[], &catalog));
        translated.notes.extend(findings.iter().map(|finding| format!("the type checker finds: {finding}")));
    }
    Ok(translated)
}

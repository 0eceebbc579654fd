//! `platen lint`: what the CRDs would refuse and the reconciler would report, with file and line.

mod exposure;
#[cfg(test)]
mod mutations;
mod references;
mod schema;
mod slips;
mod types;
mod variables;

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use futures::StreamExt;
use serde::Serialize;
use serde_json::json;

use super::files::{self, FileArgs, FileError, Manifest};
use super::output::{Colour, Format, plural, print, printable};
use super::{ClusterArgs, YttArgs, exit_code};
use crate::api::Reason;
use crate::engine::RenderedResource;
use crate::engine::program::Catalog;
use crate::engine::status::FailureSource;
use crate::executor::Offline;
use crate::object::meta;

pub use schema::{Schemas, check_instance};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// The namespace of owners that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// Print the findings as data
    #[arg(short, long)]
    output: Option<Format>,
    /// Fail on a warning too
    #[arg(long)]
    strict: bool,
    /// Check fields against the cluster's schemas, where the files have no CRD for a kind
    #[arg(long = "cluster")]
    uses_the_cluster: bool,
    #[command(flatten)]
    ytt: YttArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    file: String,
    line: usize,
    severity: Severity,
    message: String,
    suggestion: String,
    /// The JSON pointer within its object.
    #[serde(skip)]
    pointer: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Error,
    /// It may be right, given files that were not read.
    Warning,
}

impl Finding {
    fn new(manifest: &Manifest, pointer: &str, message: impl AsRef<str>, suggestion: impl Into<String>) -> Self {
        let message = format!("{} [{}]: {}", manifest.kind(), meta::name(&manifest.value), message.as_ref());
        Self {
            file: manifest.file.to_string(),
            line: manifest.line(pointer),
            severity: Severity::Error,
            message,
            suggestion: suggestion.into(),
            pointer: pointer.into(),
        }
    }

    fn mild_if(self, is_mild: bool) -> Self {
        Self { severity: if is_mild { Severity::Warning } else { self.severity }, ..self }
    }

    pub fn describe(&self) -> String {
        let severity = match self.severity {
            Severity::Error => Colour::Red.paint("error"),
            Severity::Warning => Colour::Yellow.paint("warning"),
        };
        let place = Colour::Bold.paint(&format!("{}:{}", self.file, self.line));
        format!("{place}: {severity}: {}\n    {}\n", printable(&self.message), printable(&self.suggestion))
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut manifests = Vec::new();
    let mut findings = Vec::new();
    for file in args.files.each() {
        match file {
            Ok(objects) => manifests.extend(objects),
            Err(FileError::Broken(file, error)) => {
                let suggestion = "mend the YAML: nothing else in this file was checked".into();
                findings.push(Finding {
                    file,
                    line: error.line,
                    severity: Severity::Error,
                    message: error.problem,
                    suggestion,
                    pointer: String::new(),
                });
            }
            Err(error) => return Err(error.into()),
        }
    }
    let has_read_all = findings.is_empty();
    let schemas = Schemas::new()?;
    let catalog = files::catalog(&manifests);
    let checked = manifests.iter().filter(|it| it.is_ours() || it.owner_kind(&catalog).is_some()).count();
    ensure!(checked > 0 || !has_read_all, args.files.nothing_read("object of carto.run"));
    findings.extend(manifests.iter().flat_map(|manifest| schemas.check(manifest)));
    findings.extend(manifests.iter().flat_map(|manifest| check_instance(manifest, &catalog)));
    // The items of a List share their document, and so its keys.
    let documents = manifests.chunk_by(Manifest::shares_document);
    findings.extend(documents.filter_map(|items| items.iter().find(|item| item.is_ours())).flat_map(repeated_keys));
    findings.extend(references::check(&manifests, &catalog, has_read_all));
    findings.extend(manifests.iter().filter(|it| it.is_ours()).flat_map(slips::check));
    findings.extend(variables::check(&manifests, &catalog, &schemas));
    findings
        .extend(manifests.iter().filter(|it| it.is_ours()).flat_map(|manifest| exposure::check(manifest, &catalog)));
    let client = if args.uses_the_cluster { Some(args.cluster.connect().await?) } else { None };
    add_the_new(&mut findings, types::check(&manifests, &catalog, client.as_ref()).await?);
    // Rendering finds the rest, but would repeat in other words what has been found already.
    if findings.iter().all(|finding| finding.severity != Severity::Error) {
        let offline = Offline::new(args.ytt.start(), manifests.iter().map(|manifest| &manifest.value));
        findings.extend(render_all(&offline, &catalog, &manifests, &args.namespace).await);
    }
    findings.sort();
    findings.dedup();

    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    let checked = plural(checked, "object");
    let summary =
        format!("{checked} checked: {}, {}\n", plural(errors, "error"), plural(findings.len() - errors, "warning"));
    print(&match args.output {
        Some(format) => format.write(&json!({ "findings": findings })),
        None => findings.iter().map(Finding::describe).chain([summary]).collect(),
    })?;
    Ok(exit_code(if args.strict { findings.is_empty() } else { errors == 0 }))
}

/// The type checker finds again some of what has been found. Of two findings at one field, the graver one stays.
fn add_the_new(findings: &mut Vec<Finding>, mut of_types: Vec<Finding>) {
    let place = |finding: &Finding| (finding.file.clone(), finding.line, finding.pointer.clone());
    let places =
        |all: &[Finding]| HashSet::<_>::from_iter(all.iter().filter(|it| it.severity == Severity::Error).map(place));
    let known = places(findings);
    of_types.retain(|finding| !known.contains(&place(finding)));
    let graver = places(&of_types);
    findings.retain(|finding| !graver.contains(&place(finding)));
    findings.extend(of_types);
}

/// The definition that counts is the last.
fn by_name(manifests: &[Manifest]) -> HashMap<(&str, &str), &Manifest> {
    let ours = manifests.iter().filter(|manifest| manifest.is_ours());
    ours.map(|manifest| ((manifest.kind(), meta::name(&manifest.value)), manifest)).collect()
}

fn repeated_keys(manifest: &Manifest) -> impl Iterator<Item = Finding> {
    manifest.repeated_keys().iter().map(|(key, line)| {
        let finding =
            Finding::new(manifest, "", format!("the key [{key}] is already set"), "remove one: only the last counts");
        Finding { line: *line, ..finding.mild_if(true) }
    })
}

async fn render_all(offline: &Offline<'_>, catalog: &Catalog, manifests: &[Manifest], namespace: &str) -> Vec<Finding> {
    let by_name = by_name(manifests);
    let mut findings = Vec::new();

    let owners = manifests.iter().filter_map(|manifest| Some((manifest, manifest.owner(catalog, namespace)?)));
    let mut rendered = pin!(offline.rendered_resources(catalog, owners));
    while let Some((manifest, owner, rendered_resources)) = rendered.next().await {
        let kind = owner.id.kind;
        for RenderedResource { template, object, .. } in rendered_resources {
            // What is read or selected need not be among the files.
            let Some(failure) = object.err().filter(|it| it.warns && it.origin != Some(FailureSource::Selector)) else {
                continue;
            };
            findings.push(
                match template.and_then(|(source, body)| Some((*by_name.get(&(source.kind, &*source.name))?, body))) {
                    Some((template, body)) => {
                        let field = if let Some(FailureSource::Field(field)) = &failure.origin { field } else { "" };
                        let pointer = format!("{body}{field}");
                        Finding::new(
                            template,
                            &pointer,
                            &failure.message,
                            format!("it fails for {}: change the one or the other", owner.id),
                        )
                    }
                    None if failure.reason == Reason::InvalidParam => Finding::new(
                        manifest,
                        if kind.is_defined() { "/spec" } else { "/spec/params" },
                        &failure.message,
                        "nothing is stamped until that is mended",
                    ),
                    None => {
                        let is_alone =
                            failure.reason != Reason::RunTemplateNotFound && catalog.blueprints(kind).next().is_none();
                        let suggestion =
                            format!("check it against its {}, which has to be among the files", kind.blueprint_kind());
                        Finding::new(manifest, "/metadata/labels", &failure.message, suggestion).mild_if(is_alone)
                    }
                },
            );
        }
    }
    findings
}

//! `platen render`: the objects that would be stamped.

use std::collections::{BTreeSet, HashMap};
use std::pin::pin;
use std::process::ExitCode;

use anyhow::{Result, bail};
use futures::StreamExt;
use serde_json::{Map, Value, json};

use super::files::{self, FileArgs};
use super::output::{Format, print, printable};
use super::{YttArgs, exit_code};
use crate::api::{OwnerKind, Reason};
use crate::engine::Owner;
use crate::engine::program::Catalog;
use crate::engine::release::ReleaseInput;
use crate::engine::status::FailureSource;
use crate::executor::Offline;
use crate::object::{choose, meta, yaml};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// What a live object would have produced: RESOURCE.url=VALUE, or another of its outputs. For a stage,
    /// release.OUTPUT=VALUE. Repeatable
    #[arg(long, value_name = "RESOURCE.OUTPUT=VALUE", value_parser = parse_output)]
    output_of: Vec<(String, String, Value)>,
    /// The namespace of owners that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// How to print the objects
    #[arg(short, long, default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    ytt: YttArgs,
}

fn parse_output(text: &str) -> Result<(String, String, Value), &'static str> {
    let named = text.split_once('=').and_then(|(name, value)| Some((name.rsplit_once('.')?, value)));
    let Some(((resource, output), value)) = named.filter(|((_, output), _)| !output.is_empty()) else {
        return Err("expected RESOURCE.OUTPUT=VALUE");
    };
    // A revision such as 1234567 stays text. Only a config or a named output can be more than that.
    let structured = yaml::read(value).ok().and_then(|mut documents| documents.pop()).map(|document| document.value);
    let structured = structured.filter(|value| match output {
        "url" | "revision" | "image" => false,
        "config" => value.is_object() || value.is_array(),
        _ => true,
    });
    Ok((resource.into(), output.into(), structured.unwrap_or_else(|| value.into())))
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let manifests = args.files.load()?;
    let catalog = files::catalog(&manifests);
    let mut offline = Offline::new(args.ytt.start(), manifests.iter().map(|manifest| &manifest.value));
    offline.assumed = supplied(args.output_of, &catalog)?;
    let owners: Vec<_> =
        manifests.iter().filter_map(|manifest| Some((manifest, manifest.owner_kind(&catalog)?))).collect();
    if owners.is_empty() {
        bail!("the files have no Workload, Deliverable or Runnable to render for, and no instance of their kinds");
    }
    let mut objects = Vec::new();
    let mut is_complete = true;
    let owners = owners
        .into_iter()
        .map(|(manifest, kind)| (manifest, Owner::new(kind, manifest.as_if_stored(&catalog, &args.namespace))));
    let mut rendered = pin!(offline.rendered_resources(&catalog, owners));
    while let Some((manifest, owner, rendered_resources)) = rendered.next().await {
        let report =
            |text: String| eprintln!("{}:{}: {}: {}", manifest.file, manifest.line(""), owner.id, printable(&text));
        for rendered_resource in rendered_resources {
            match rendered_resource.object {
                Ok(mut object) => {
                    // The server refuses a reference to an owner that has no UID yet.
                    if owner.uid() == files::PLACEHOLDER_UID {
                        meta::take(&mut object, "ownerReferences");
                    }
                    match args.output {
                        Format::Yaml => print(&format!("---\n{}", yaml::to_manifest(&object)))?,
                        Format::Json => objects.push(object),
                    }
                }
                Err(failure) => {
                    is_complete = false;
                    let advice = match (&failure.origin, &failure.reason) {
                        (Some(FailureSource::Selector), _) => " among the files",
                        (_, Reason::WaitingForRelease) => ": supply its outputs with --output-of release.OUTPUT=VALUE",
                        _ => "",
                    };
                    report(failure.message + advice);
                }
            }
            for (resource, output) in rendered_resource.awaited {
                let revision =
                    if output == "url" { format!(" --output-of {resource}.revision=VALUE") } else { String::new() };
                report(format!(
                    "an input has no value: supply it with --output-of {resource}.{output}=VALUE{revision}"
                ));
            }
        }
    }
    if let Format::Json = args.output {
        print(&Format::Json.write(&json!({ "apiVersion": "v1", "kind": "List", "items": objects })))?;
    }
    Ok(exit_code(is_complete))
}

fn supplied(flags: Vec<(String, String, Value)>, catalog: &Catalog) -> Result<HashMap<String, Map<String, Value>>> {
    let blueprints = OwnerKind::CHAINED.into_iter().flat_map(|kind| catalog.blueprints(kind));
    let resources: Vec<_> =
        blueprints.flat_map(|blueprint| blueprint.spec.resources.iter().map(move |it| (blueprint, it))).collect();
    let mut supplied: HashMap<String, Map<String, Value>> = HashMap::new();
    for (resource, output, value) in flags {
        let named: Vec<_> = resources.iter().filter(|(_, known)| known.name == resource).collect();
        if named.is_empty() && resource != ReleaseInput::NAME {
            let help = choose(&resource, resources.iter().map(|(_, known)| &*known.name));
            bail!("--output-of: no blueprint has a resource [{resource}]: {help}");
        }
        let templates =
            named.iter().flat_map(|(blueprint, _)| blueprint.templates()).filter(|(it, ..)| it.name == resource);
        let inline = named.iter().filter_map(|(blueprint, _)| blueprint.inline_template(&resource));
        let own = templates
            .filter_map(|(_, kind, name)| catalog.template(kind, name).ok())
            .chain(inline)
            .flat_map(|it| it.output_names());
        let outputs: BTreeSet<&str> = own.chain(["url", "revision", "image", "config"]).collect();
        // A loop's outputs are by key, and those of a release are another blueprint's.
        if resource != ReleaseInput::NAME
            && !outputs.contains(&*output)
            && named.iter().all(|(_, known)| known.for_each.is_none())
        {
            bail!(
                "--output-of: resource [{resource}] has no output [{output}]: {}",
                choose(&output, outputs.iter().copied())
            );
        }
        supplied.entry(resource).or_default().insert(output, value);
    }
    Ok(supplied)
}

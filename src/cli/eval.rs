//! `platen eval`: the value of one expression.

use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use serde_json::Value;

use super::exit_code;
use super::files::{self, FileArgs};
use super::output::{print, printable};
use crate::engine::Preview;
use crate::executor::Offline;
use crate::language::{Budget, Expression, Variables};
use crate::ytt::Ytt;

#[derive(clap::Args)]
pub struct Args {
    /// An expression of CEL. With -f it has the first owner among the files, its params, and its blueprint's reads
    #[arg(allow_hyphen_values = true)]
    expression: String,
    #[command(flatten)]
    files: FileArgs,
    /// The namespace of an owner that names none
    #[arg(short, long, default_value = "default")]
    namespace: String,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let expression = Expression::new(&args.expression);
    if args.files.paths.is_empty() {
        return show(&expression, &|_| None);
    }
    let manifests = args.files.load()?;
    let catalog = files::catalog(&manifests);
    let owner = manifests.iter().find_map(|manifest| manifest.owner(&catalog, &args.namespace));
    let owner = owner
        .context("the files have no Workload, Deliverable or Runnable, and no instance of a kind that they define")?;
    if owner.is_too_large() {
        bail!("{} has so many fields that the operator would refuse it", owner.id);
    }
    let offline = Offline::new(Ytt::new("ytt".into(), 1), manifests.iter().map(|manifest| &manifest.value));
    let executor = &offline.serving(&owner);
    let (context, failed_read) = Preview { executor, catalog: &catalog, owner: &owner }.context().await;
    if let Some((read, cause)) = failed_read {
        eprintln!("{}", printable(&format!("warning: no reads, because of [{read}]: {cause}")));
    }
    show(&expression, &|name| context.variable(name))
}

fn show(expression: &Expression, variables: Variables) -> Result<ExitCode> {
    let result = expression.evaluate(variables, &mut Budget::default()).map(|value| value.into_parts().0);
    match &result {
        Ok(value) => print(&format!("{:#}\n", value.as_ref().unwrap_or(&Value::Null)))?,
        Err(error) => eprintln!("error: {}", printable(&error.to_string())),
    }
    Ok(exit_code(result.is_ok()))
}

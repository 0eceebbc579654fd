//! `platen eval`: the value of one expression.

use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use serde_json::Value;

use super::exit_code;
use super::files::{self, FileArgs};
use super::output::{print, printable};
use crate::engine::Owner;
use crate::engine::program::{Chain, Program, ReadContext, Reads};
use crate::executor::Offline;
use crate::language::{Budget, Context, Expression, OwnerBudget, Params, Variables};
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
    let owner = manifests.iter().find_map(|it| Some(Owner::new(it.owner_kind()?, it.as_if_stored(&args.namespace))));
    let owner = owner.context("the files have no Workload, Deliverable or Runnable")?;
    if owner.is_too_large() {
        bail!("{} has so many fields that the operator would refuse it", owner.id);
    }
    let catalog = files::catalog(&manifests);
    let program = catalog.select(&owner).ok().map(|blueprint| Program::link(blueprint.clone().into(), &catalog));
    let mut context = Context::new(&owner.view, OwnerBudget::default());
    context.set_params(Params::new(&[], [].iter(), &owner.params));
    if let Some(program @ Program { blueprint, .. }) = &program {
        let offline = Offline::new(Ytt::new("ytt".into(), 1), manifests.iter().map(|manifest| &manifest.value));
        let (mut chain, account) = (Chain::new(&owner, program, OwnerBudget::default()), blueprint.account(&owner));
        let (executor, namespace) = (&offline.serving(&owner), owner.namespace());
        let reader = ReadContext { executor, context: &chain.context(), namespace, account: &account, afresh: false };
        match Reads::fetch(reader, blueprint).await {
            Ok(reads) => chain.reads = reads,
            Err((read, cause)) => {
                eprintln!("{}", printable(&format!("warning: no reads, because of [{}]: {cause}", read.name)))
            }
        }
        context = chain.context();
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

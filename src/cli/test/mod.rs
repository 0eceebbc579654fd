//! `platen test`: folders of template tests.

mod case;
mod stamp;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::files::load_file;
use super::output::{self, Colour, paint_diff, print, printable};
use super::{YttArgs, exit_code};
use crate::engine::stamp::normalise;
use crate::object::yaml;
use crate::object::{drop_nulls, meta};
use crate::ytt::Ytt;
use case::{Case, CompareOptions};

#[derive(clap::Args)]
pub struct Args {
    /// A tree of folders, each leaf of which is a case
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    /// Rewrite the expected file of each case that differs
    #[arg(long)]
    update: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    ytt: YttArgs,
}

enum CaseResult {
    Passed,
    Updated,
    Differs(String),
    Broken(String),
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut cases =
        args.folders.iter().map(|folder| case::find(folder, &Case::default())).collect::<Result<Vec<_>>>()?.concat();
    let is_focused = cases.iter().any(|case| case.focus);
    cases.retain(|case| case.focus || !is_focused);
    let ytt = args.ytt.start();
    let mut results = Vec::new();
    for case in &cases {
        let outcome =
            check(case, &ytt, args.update).await.unwrap_or_else(|error| CaseResult::Broken(format!("{error:#}")));
        print(&describe(case, &outcome))?;
        results.push((case, outcome));
    }
    let failed =
        results.iter().filter(|(_, outcome)| matches!(outcome, CaseResult::Differs(_) | CaseResult::Broken(_))).count();
    print(&format!("{} passed, {failed} failed\n", results.len() - failed))?;
    if is_focused {
        print("Only the cases with `focus: true` were run, so the run fails.\n")?;
    }
    if let Some(path) = &args.junit {
        std::fs::write(path, junit(&results, failed)).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(exit_code(failed == 0 && !is_focused))
}

async fn check(case: &Case, ytt: &Arc<Ytt>, update: bool) -> Result<CaseResult> {
    let actual = stamp::stamp(case, ytt).await?;
    let expected = match &case.expected {
        Some(path) if path.exists() || !update => {
            // A List is read as its items.
            let mut objects = load_file(path)?.into_iter().map(|manifest| manifest.value);
            if actual["kind"] == "List" { Some(stamp::list(objects.collect())) } else { objects.next() }
        }
        None if !update => anyhow::bail!("it has no expected.yaml: --update writes one"),
        _ => None,
    };
    let [expected, compared] = [expected.unwrap_or_default(), actual].map(|object| comparable(object, &case.compare));
    if expected == compared {
        return Ok(CaseResult::Passed);
    }
    if !update {
        return Ok(CaseResult::Differs(output::diff(&expected, &compared)));
    }
    // An inherited file serves other cases too, so this one gets its own.
    let path =
        case.expected.clone().filter(|_| case.owns_expected).unwrap_or_else(|| case.folder.join("expected.yaml"));
    std::fs::write(&path, yaml::to_manifest(&compared)).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(CaseResult::Updated)
}

fn comparable(mut object: Value, options: &CompareOptions) -> Value {
    if object["kind"] == "List"
        && let Some(Value::Array(items)) = object.get_mut("items")
    {
        for item in items.iter_mut() {
            *item = comparable(item.take(), options);
        }
        return object;
    }
    normalise(&mut object);
    // Cartographer's cases expect a null where a tag yields one.
    drop_nulls(&mut object);
    let named = [(options.ignore_owner_refs, "ownerReferences"), (options.ignore_labels, "labels")];
    let named = named.into_iter().filter(|(ignored, _)| *ignored == Some(true)).map(|(_, field)| field);
    for field in named.chain(options.ignore_metadata_fields.iter().flatten().map(String::as_str)) {
        meta::take(&mut object, field);
    }
    if let Value::Object(fields) = &mut object {
        fields.retain(|name, _| name != "status" && !(name == "metadata" && options.ignore_metadata == Some(true)));
    }
    object
}

fn describe(case: &Case, outcome: &CaseResult) -> String {
    let title = printable(&format!(
        "{}{}",
        case.folder.display(),
        case.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default()
    ));
    let details = match outcome {
        CaseResult::Passed => return format!("{} {title}\n", Colour::Green.paint("PASS")),
        CaseResult::Updated => return format!("{} {title}\n", Colour::Yellow.paint("UPDATED")),
        CaseResult::Differs(diff) => paint_diff(&format!("-expected\n+rendered\n{diff}")),
        CaseResult::Broken(error) => format!("    {}\n", printable(error)),
    };
    let description = case.description.as_ref().map(|text| format!("    {}\n", printable(text))).unwrap_or_default();
    format!("{} {title}\n{description}{details}", Colour::Red.paint("FAIL"))
}

fn junit(results: &[(&Case, CaseResult)], failed: usize) -> String {
    let escape = |text: &str| {
        printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
    };
    let cases = results.iter().map(|(case, outcome)| {
        let failure = match outcome {
            CaseResult::Passed | CaseResult::Updated => String::new(),
            CaseResult::Differs(text) => {
                format!("<failure message=\"it differs from what is expected\">{}</failure>", escape(text))
            }
            CaseResult::Broken(text) => {
                format!("<failure message=\"it could not be rendered\">{}</failure>", escape(text))
            }
        };
        format!(
            "    <testcase classname=\"platen\" name=\"{}\">{failure}</testcase>\n",
            escape(&case.folder.display().to_string())
        )
    });
    let suite = format!("<testsuite name=\"platen\" tests=\"{}\" failures=\"{failed}\">", results.len());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  {suite}\n{}  </testsuite>\n</testsuites>\n",
        cases.collect::<String>()
    )
}

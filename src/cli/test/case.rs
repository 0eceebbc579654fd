//! Finds the cases in a tree of folders, in the layout of Cartographer's `cartotest`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::api::BlueprintParam;
use crate::cli::files::{entries, load_file};

/// A leaf folder, with what it has and what it inherits.
#[derive(Clone, Default)]
pub struct Case {
    pub folder: PathBuf,
    pub name: Option<String>,
    pub description: Option<String>,
    pub template: Option<PathBuf>,
    pub template_values: Option<PathBuf>,
    pub workload: Option<PathBuf>,
    /// The cluster's other objects, for a case that renders a whole chain.
    pub objects: Option<PathBuf>,
    pub expected: Option<PathBuf>,
    /// Whether `expected` is this folder's own, and so can be rewritten without harm to other cases.
    pub owns_expected: bool,
    pub mock: Mock,
    /// A case never inherits this from its parent.
    pub chain: RealChain,
    pub focus: bool,
    pub compare: CompareOptions,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Info {
    metadata: Metadata,
    given: Given,
    expected: Option<PathBuf>,
    focus: Option<bool>,
    compare_options: CompareOptions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: Option<String>,
    description: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Given {
    template: GivenTemplate,
    workload: Option<PathBuf>,
    mock_supply_chain: Mock,
    supply_chain: RealChain,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct GivenTemplate {
    path: Option<PathBuf>,
    ytt_path: Option<PathBuf>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Mock {
    pub blueprint_inputs: Option<Value>,
    pub blueprint_params: Option<Vec<BlueprintParam>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RealChain {
    /// Each is relative to the working directory, or else to the case's folder or the nearest one above it.
    pub paths: Vec<PathBuf>,
    pub ytt_path: Option<PathBuf>,
    pub target_resource_name: Option<String>,
    pub previous_outputs: BTreeMap<String, Map<String, Value>>,
    /// The resources that are to count as skipped.
    pub skipped: Vec<String>,
    pub reads: Map<String, Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CompareOptions {
    pub ignore_metadata: Option<bool>,
    pub ignore_owner_refs: Option<bool>,
    pub ignore_labels: Option<bool>,
    pub ignore_metadata_fields: Option<Vec<String>>,
    /// Read only to refuse an unknown one: `1` and `1.0` are always the same number.
    #[serde(rename = "namedCMPOptionFuncs")]
    _comparisons: Vec<Comparison>,
}

#[derive(Clone, Deserialize)]
enum Comparison {
    ConvertNumbersToFloatsDuringComparison,
}

pub fn find(folder: &Path, parent: &Case) -> Result<Vec<Case>> {
    let entries = entries(folder)?;
    let case = read(folder, &entries, parent)?;
    let subfolders: Vec<_> = entries.iter().filter(|entry| entry.is_dir() && !entry.is_symlink()).collect();
    if subfolders.is_empty() {
        return Ok(vec![case]);
    }
    Ok(subfolders.into_iter().map(|subfolder| find(subfolder, &case)).collect::<Result<Vec<_>>>()?.concat())
}

fn read(folder: &Path, entries: &[PathBuf], parent: &Case) -> Result<Case> {
    let own = |named: Option<PathBuf>, usual: &str| {
        named.map(|path| folder.join(path)).or(Some(folder.join(usual)).filter(|path| path.is_file()))
    };
    let info = own(None, "info.yaml").map(|path| read_info(&path)).transpose()?;
    let Info { metadata, given, expected, focus, compare_options: compare } = info.unwrap_or_default();
    let parent = parent.clone();
    let mut chain = RealChain {
        ytt_path: own(given.supply_chain.ytt_path.clone(), "supply-chain-ytt-values.yaml"),
        ..given.supply_chain
    };
    let home = folder.canonicalize()?;
    for path in chain.paths.iter_mut().filter(|path| !path.exists()) {
        if let Some(found) = home.ancestors().map(|ancestor| ancestor.join(&path)).find(|found| found.exists()) {
            *path = found;
        }
    }
    if chain.paths.is_empty() {
        let is_chain = |name: &str| {
            name.starts_with("supply-chain") && name.ends_with(".yaml") && name != "supply-chain-ytt-values.yaml"
        };
        chain.paths = entries
            .iter()
            .filter(|entry| entry.file_name().and_then(|name| name.to_str()).is_some_and(is_chain))
            .cloned()
            .collect();
    }
    let expected = own(expected, "expected.yaml");
    Ok(Case {
        folder: folder.into(),
        name: metadata.name.or(parent.name),
        description: metadata.description.or(parent.description),
        template: own(given.template.path, "template.yaml").or(parent.template),
        template_values: own(given.template.ytt_path, "template-ytt-values.yaml").or(parent.template_values),
        workload: own(given.workload, "workload.yaml").or(own(None, "instance.yaml")).or(parent.workload),
        objects: own(None, "objects.yaml").or(parent.objects),
        owns_expected: expected.is_some(),
        expected: expected.or(parent.expected),
        mock: Mock {
            blueprint_inputs: given.mock_supply_chain.blueprint_inputs.or(parent.mock.blueprint_inputs),
            blueprint_params: given.mock_supply_chain.blueprint_params.or(parent.mock.blueprint_params),
        },
        chain,
        focus: focus.unwrap_or(parent.focus),
        compare: CompareOptions {
            ignore_metadata: compare.ignore_metadata.or(parent.compare.ignore_metadata),
            ignore_owner_refs: compare.ignore_owner_refs.or(parent.compare.ignore_owner_refs),
            ignore_labels: compare.ignore_labels.or(parent.compare.ignore_labels),
            ignore_metadata_fields: compare.ignore_metadata_fields.or(parent.compare.ignore_metadata_fields),
            ..compare
        },
    })
}

fn read_info(path: &Path) -> Result<Info> {
    /// Deeper than this, as in `given.mockSupplyChain.blueprintInputs`, the values are the user's data.
    const SETTING_LEVELS: usize = 3;
    let Some(mut file) = load_file(path)?.into_iter().next() else { return Ok(Info::default()) };
    drop_empty_settings(&mut file.value, SETTING_LEVELS);
    serde_path_to_error::deserialize(&file.value).map_err(|error| {
        let steps = error.path().iter().map(|step| format!("/{}", step.to_string().trim_matches(['[', ']'])));
        anyhow!("{}:{}: {error}", file.file, file.line(&steps.collect::<String>()))
    })
}

/// A key with nothing after it is as good as absent.
fn drop_empty_settings(settings: &mut Value, levels: usize) {
    if levels > 0
        && let Value::Object(fields) = settings
    {
        fields.retain(|_, field| !field.is_null());
        for field in fields.values_mut() {
            drop_empty_settings(field, levels - 1);
        }
    }
}

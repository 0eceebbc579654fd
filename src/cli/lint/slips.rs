//! What is valid, and hardly what was meant: the other language's syntax, and waves that nobody is left for.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Finding;
use crate::cli::files::Manifest;
use crate::object::meta;

const VARIABLES: &str =
    "workload|deliverable|owner|params|sources?|images?|configs?|deployment|inputs|objects|reads|release";

/// Tekton's `$(params.x)` has no `$` at its end, and a run template within a template has variables of its own.
static TAG: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(&format!(r"\$\(({VARIABLES})\b[^$]*\)\$")));
/// A shell's `${image}` has no field after its name.
static EXPRESSION: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(&format!(r"\$\{{({VARIABLES})\.[^}}]+\}}")));

pub fn check(manifest: &Manifest) -> Vec<Finding> {
    let resources = 0..meta::items(&manifest.value["spec"]["resources"]).len();
    let inline = resources.map(|index| format!("/spec/resources/{index}/object"));
    let mut findings = Vec::new();
    for body in inline.chain(["/spec/cel".into()]) {
        for (pointer, tag) in matches(manifest, &body, &TAG) {
            let help = format!("CEL has it as ${{{}}}", &tag[2..tag.len() - 2]);
            findings.push(Finding::new(manifest, &pointer, format!("[{tag}] is a tag, and stays text here"), help));
        }
    }
    for (pointer, expression) in matches(manifest, "/spec/template", &EXPRESSION) {
        let help = format!("write the tag $({})$, or put the object under `cel`", &expression[2..expression.len() - 1]);
        findings.push(Finding::new(manifest, &pointer, format!("[{expression}] is CEL, and stays text here"), help));
    }
    findings.extend(greedy_wave(manifest));
    findings.into_iter().map(|finding| finding.mild_if(true)).collect()
}

/// The first match in each text at or below `pointer`, with that text's own pointer.
fn matches<'a>(manifest: &'a Manifest, pointer: &str, pattern: &Result<Regex, regex::Error>) -> Vec<(String, &'a str)> {
    let mut found = Vec::new();
    let mut open = Vec::from_iter(manifest.value.pointer(pointer).map(|body| (pointer.to_owned(), body)));
    while let Some((pointer, value)) = open.pop() {
        let below = |step: &str| format!("{pointer}/{}", json_patch::jsonptr::Token::new(step).encoded());
        match value {
            Value::Object(fields) => open.extend(fields.iter().map(|(name, field)| (below(name), field))),
            Value::Array(items) => {
                open.extend(items.iter().enumerate().map(|(at, item)| (below(&at.to_string()), item)));
            }
            Value::String(text) => {
                found.extend(pattern.iter().find_map(|it| it.find(text)).map(|it| (pointer, it.as_str())));
            }
            _ => {}
        }
    }
    found
}

/// The first wave by which every owner is taken, unless it is the last.
fn greedy_wave(manifest: &Manifest) -> Option<Finding> {
    let waves = meta::items(&manifest.value["spec"]["rollout"]["waves"]);
    let takes_any_label = |wave: &Value| {
        ["matchLabels", "matchExpressions"].iter().all(|terms| crate::object::is_blank(&wave["selector"][terms]))
    };
    let mut taken: u64 = 0;
    let index = waves.iter().position(|wave| {
        taken = taken.saturating_add(if takes_any_label(wave) { wave["percent"].as_u64().unwrap_or(100) } else { 0 });
        taken >= 100
    })?;
    let [name, next] = [&waves[index], waves.get(index + 1)?].map(|wave| meta::text(&wave["name"]));
    Some(Finding::new(
        manifest,
        &format!("/spec/rollout/waves/{index}"),
        format!("the wave [{name}] takes every owner that is left, so [{next}] and later waves get nobody"),
        "give it a selector, or a smaller percent",
    ))
}

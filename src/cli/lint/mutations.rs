//! Measures the type checker on the examples: it finds nothing in them, and nearly every mistake that is put in.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fastrand::Rng;
use futures::FutureExt;
use json_patch::jsonptr::Token;
use regex::Regex;
use serde_json::{Value, json};

use super::{Schemas, types, variables};
use crate::api::GROUP;
use crate::cli::files::{self, Manifest};
use crate::cluster::is_built_in;
use crate::object::{group_of, meta};

const TRIALS_OF_EACH_SORT: usize = 120;
/// The keys within these are their author's own, so no schema has them.
const FREE_FORM: [&str; 8] =
    ["annotations", "data", "labels", "limits", "matchLabels", "requests", "selector", "stringData"];

/// A name that starts an expression or a tag, and the fields after it.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let roots = "owner|workload|deliverable|runnable|params|variables|objects|\
        inputs|reads|resources|self|sources?|images|configs";
    Regex::new(&format!(r#"(?:^|[^\w./"-])((?:{roots})(?:\.\??\w+)+)(\()?"#)).unwrap()
});

struct Mutation {
    example: usize,
    manifest: usize,
    pointer: String,
    new: Value,
}

fn examples() -> Vec<Vec<Manifest>> {
    let folders = files::entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples")).unwrap();
    let load = |folder: &PathBuf| {
        let own = files::entries(folder).unwrap().into_iter().filter(|path| path.is_file());
        Vec::from_iter(own.flat_map(|path| files::load_file(&path).unwrap()))
    };
    folders.iter().filter(|folder| folder.is_dir() && !folder.ends_with("template-tests")).map(load).collect()
}

fn findings(manifests: &[Manifest], schemas: &Schemas) -> Vec<String> {
    let catalog = files::catalog(manifests);
    let of_types = types::check(manifests, &catalog, None).now_or_never().unwrap().unwrap();
    variables::check(manifests, &catalog, schemas).into_iter().chain(of_types).map(|finding| finding.message).collect()
}

/// Every value within `value`, each with its JSON pointer.
fn places<'v>(value: &'v Value, pointer: &str) -> Vec<(String, &'v Value)> {
    let parts = match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (Token::new(name).encoded().to_string(), field)).collect()
        }
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    let within = parts.into_iter().flat_map(|(step, part)| places(part, &format!("{pointer}/{step}")));
    [(pointer.into(), value)].into_iter().chain(within).collect()
}

fn has_a_schema(object: &Value) -> bool {
    let group = group_of(meta::api_version(object));
    object["apiVersion"].is_string() && object["kind"] != "List" && (is_built_in(group) || group == GROUP)
}

/// The values within the bodies of templates whose kind has a schema, as far as that schema goes.
fn typed_places(manifest: &Value) -> Vec<(String, &Value)> {
    let is_a_body = |(pointer, value): &(String, &Value)| {
        let is_inline = pointer.starts_with("/spec/resources/") && pointer.ends_with("/object");
        (is_inline || ["/spec/template", "/spec/cel"].contains(&&**pointer)) && has_a_schema(value)
    };
    let is_free = |pointer: &str| {
        pointer.split('/').any(|step| FREE_FORM.contains(&step) || step == "inputs" || step == "params")
    };
    let bodies = places(manifest, "").into_iter().filter(is_a_body);
    bodies.flat_map(|(pointer, body)| places(body, &pointer)).filter(|(pointer, _)| !is_free(pointer)).collect()
}

/// One letter is left out, doubled, or swapped with the next.
fn misspelt(word: &str, rng: &mut Rng) -> String {
    let mut letters = Vec::from_iter(word.chars());
    let at = rng.usize(1..letters.len() - 1);
    match rng.u8(..3) {
        0 => drop(letters.remove(at)),
        1 if letters[at] != letters[at + 1] => letters.swap(at, at + 1),
        _ => letters.insert(at, letters[at]),
    }
    letters.into_iter().collect()
}

fn misspelt_fields(manifest: &Value, rng: &mut Rng) -> Vec<(String, Value)> {
    let mut all = Vec::new();
    for (pointer, fields) in
        typed_places(manifest).into_iter().filter_map(|(pointer, value)| Some((pointer, value.as_object()?)))
    {
        // Without these two, there is no kind whose schema could be known.
        for (name, field) in
            fields.iter().filter(|(name, _)| name.len() > 2 && *name != "kind" && *name != "apiVersion")
        {
            let mut renamed = fields.clone();
            renamed.remove(name);
            renamed.insert(misspelt(name, rng), field.clone());
            all.push((pointer.clone(), renamed.into()));
        }
    }
    all
}

fn wrong_types(manifest: &Value, rng: &mut Rng) -> Vec<(String, Value)> {
    let is_in_cel = |pointer: &str| !pointer.starts_with("/spec/template");
    let wrong = |(pointer, value): (String, &Value)| {
        let text = if is_in_cel(&pointer) { "${owner.metadata.name}" } else { "$(workload.metadata.name)$" };
        let new = match value {
            _ if pointer.ends_with("/kind") || pointer.ends_with("/apiVersion") || value.get("kind").is_some() => {
                return None;
            }
            // Such a field may be a number or a name.
            Value::Number(_)
                if pointer.ends_with("/targetPort")
                    || pointer.ends_with("Get/port")
                    || pointer.ends_with("Socket/port") =>
            {
                json!([1])
            }
            Value::Number(_) | Value::Bool(_) | Value::Array(_) | Value::Object(_) => {
                json!(if rng.bool() { "three" } else { text })
            }
            _ if is_in_cel(&pointer) && rng.bool() => json!("${owner.metadata.labels}"),
            _ => json!(["a"]),
        };
        Some((pointer, new))
    };
    typed_places(manifest).into_iter().filter_map(wrong).collect()
}

/// A variable, a param, an output or a field, within a tag or an expression.
fn misspelt_names(manifest: &Value, rng: &mut Rng) -> Vec<(String, Value)> {
    let is_of_a_known_kind = ["template", "cel"].iter().any(|body| has_a_schema(&manifest["spec"][body]));
    let mut all = Vec::new();
    for (pointer, text) in
        places(&manifest["spec"], "/spec").into_iter().filter_map(|(pointer, value)| Some((pointer, value.as_str()?)))
    {
        let is_an_expression =
            ["/when", "/items", "/expression"].iter().any(|it| pointer.ends_with(it)) || pointer.contains("/outputs/");
        if pointer == "/spec/ytt" || !(is_an_expression || text.contains("${") || text.contains("$(")) {
            continue;
        }
        for found in REFERENCE.captures_iter(text) {
            let reference = found.get(1).unwrap();
            let mut names = Vec::from_iter(reference.as_str().split('.'));
            // The last name before a bracket is that of a method.
            names.truncate(names.len() - usize::from(found.get(2).is_some()));
            let free_from = names
                .iter()
                .position(|name| FREE_FORM.contains(&name.trim_start_matches('?')))
                .map_or(names.len(), |at| at + 1);
            let known = if names[0] == "self" && !is_of_a_known_kind { 1 } else { free_from };
            let mut start = reference.start();
            for name in &names[..known] {
                let word = name.trim_start_matches('?');
                let end = start + name.len();
                all.extend((word.len() > 2).then(|| {
                    (pointer.clone(), json!([&text[..end - word.len()], &misspelt(word, rng), &text[end..]].concat()))
                }));
                start = end + 1;
            }
        }
    }
    all
}

#[test]
fn the_examples_have_no_finding() {
    let schemas = Schemas::new().unwrap();
    assert_eq!(Vec::from_iter(examples().iter().flat_map(|example| findings(example, &schemas))), [""; 0]);
}

#[test]
fn nineteen_in_twenty_mistakes_are_found_where_a_schema_is_known() {
    type Mutator = fn(&Value, &mut Rng) -> Vec<(String, Value)>;
    let sorts: [(&str, Mutator); 3] =
        [("misspelt fields", misspelt_fields), ("misspelt names", misspelt_names), ("wrong types", wrong_types)];
    let rng = &mut Rng::with_seed(std::env::var("PROPTEST_RNG_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let schemas = Schemas::new().unwrap();
    let examples = examples();
    for (sort, mutate) in sorts {
        let mut mutations = Vec::new();
        for (example, manifests) in examples.iter().enumerate() {
            for (manifest, it) in
                manifests.iter().enumerate().filter(|(_, it)| it.is_ours() && it.kind().starts_with("Cluster"))
            {
                mutations.extend(mutate(&it.value, rng).into_iter().map(|(pointer, new)| Mutation {
                    example,
                    manifest,
                    pointer,
                    new,
                }));
            }
        }
        rng.shuffle(&mut mutations);
        let is_missed = |Mutation { example, manifest, pointer, new }: &&Mutation| {
            let mut manifests = examples[*example].clone();
            *manifests[*manifest].value.pointer_mut(pointer).unwrap() = new.clone();
            findings(&manifests, &schemas).is_empty()
        };
        let describe = |it: &Mutation| {
            format!("{} {}: {:.200}", examples[it.example][it.manifest].file, it.pointer, it.new.to_string())
        };
        let missed = Vec::from_iter(mutations[..TRIALS_OF_EACH_SORT].iter().filter(is_missed).map(describe));
        println!(
            "{sort}: {} of {TRIALS_OF_EACH_SORT} found, drawn from {}",
            TRIALS_OF_EACH_SORT - missed.len(),
            mutations.len()
        );
        assert!(missed.len() * 20 <= TRIALS_OF_EACH_SORT, "{sort}:\n{}", missed.join("\n"));
    }
}

//! A ytt program, and which of its data values it can read.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::language::Context;
use crate::object::Digest;

/// Each mention of ytt's modules `data` and `library`. Where `other` matches, it cannot be told what is read.
static MENTION: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let load = r#"load\(["']@ytt:data["'], *["']data["']\)"#;
    let yaml_key = r"^[ -]*data:";
    let attribute = r"\.data\b";
    let value = r"\bdata\.values(?<path>(?:\.\w+)+)";
    Regex::new(&format!(r"(?m){load}|{yaml_key}|{attribute}|{value}|(?<other>\bdata\b|@ytt:library)")).ok()
});

#[derive(Clone, Debug)]
pub struct YttProgram {
    pub text: Arc<str>,
    pub digest: Digest,
    /// The dotted paths below `data.values` that it names. `None` if it may read any.
    paths: Option<Arc<[String]>>,
}

impl YttProgram {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), digest: Digest::of(&text), paths: named_paths(text).map(Into::into) }
    }

    /// The digest of the program and all that it is given.
    pub fn inputs(&self, context: &Context) -> Digest {
        Digest::of(&(self.digest, context.digest()))
    }

    /// The digest of the program and the values that it names, if it can read no others.
    pub fn named_inputs(&self, context: &Context) -> Option<Digest> {
        let values = Vec::from_iter(self.paths.as_ref()?.iter().map(|path| reached_by(path, context)));
        Some(Digest::of(&(self.digest, values)))
    }
}

fn named_paths(text: &str) -> Option<Vec<String>> {
    let mut paths = Vec::new();
    for mention in MENTION.as_ref()?.captures_iter(text) {
        if mention.name("other").is_some() {
            return None;
        }
        paths.extend(mention.name("path").map(|path| path.as_str()[1..].to_owned()));
    }
    paths.sort();
    paths.dedup();
    Some(paths)
}

/// The last value on the path, and how far along that is. The next name may be a method, such as `upper`.
fn reached_by<'c>(path: &str, context: &'c Context) -> Option<(usize, &'c Value)> {
    let mut names = path.split('.');
    let root = context.data_value(names.next()?)?;
    std::iter::successors(Some(root), |value| value.get(names.next()?)).enumerate().last()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::OwnerKind;
    use crate::language::{OwnerBudget, OwnerView};
    use crate::object::Tracked;

    const LOAD: &str = "#@ load(\"@ytt:data\", \"data\")\n";

    #[test]
    fn any_use_of_the_values_other_than_by_a_dotted_name_may_read_them_all() {
        let named = "metadata:\n  name: #@ data.values.item['a']\ndata:\n  b: #@ data.values.params.size + x.data";
        assert_eq!(named_paths(&format!("{LOAD}{named}")).unwrap(), ["item", "params.size"]);
        for unclear in [
            "data: #@ data.values",
            "a: #@ data.values['params']",
            "a: #@ getattr(data.values, 'params')",
            "#@ values = data",
            "a: #@ data .values.params",
            "a: #@ data.read('values.yml')",
            "#@ load('@ytt:data', other='data')",
            "#@ load('@ytt:library', 'library')",
        ] {
            assert_eq!(named_paths(&format!("{LOAD}{unclear}")), None, "{unclear}");
        }
    }

    #[test]
    fn only_a_change_to_a_named_value_changes_the_named_inputs() {
        let program = YttProgram::new(&format!("{LOAD}a: #@ data.values.params.name.upper()"));
        let owner = OwnerView::new(OwnerKind::WORKLOAD, json!({}));
        let digest = |params: Value| {
            let mut context = Context::new(&owner, OwnerBudget::default());
            context.set("params", Tracked::public(params));
            program.named_inputs(&context).unwrap()
        };
        let first = digest(json!({ "name": "a", "other": 1 }));
        assert_eq!(first, digest(json!({ "name": "a", "other": 2 })));
        for other in [json!({ "name": "b" }), json!({ "name": { "upper": "a" } }), json!("a"), json!({})] {
            assert_ne!(first, digest(other));
        }
    }
}

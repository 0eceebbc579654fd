//! The flags that change a Workload. What they do not name stays as it is.

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use crate::api::OwnerKind;
use crate::object::meta;

#[derive(clap::Args)]
#[command(next_help_heading = "What to set")]
pub struct Edits {
    /// The address of its source in Git
    #[arg(long, value_name = "URL", conflicts_with = "source_image")]
    git_repo: Option<String>,
    /// The branch to follow. With --git-tag and --git-commit, it replaces the whole reference
    #[arg(long, value_name = "NAME")]
    git_branch: Option<String>,
    /// The tag to build
    #[arg(long, value_name = "NAME")]
    git_tag: Option<String>,
    /// The commit to build
    #[arg(long, value_name = "SHA")]
    git_commit: Option<String>,
    /// An image that holds its source, in place of Git
    #[arg(long, value_name = "REF")]
    source_image: Option<String>,
    /// The folder within the source
    #[arg(long, value_name = "PATH")]
    sub_path: Option<String>,
    /// An image that is built already
    #[arg(long, value_name = "REF")]
    image: Option<String>,
    /// The account as which its objects are written
    #[arg(long, value_name = "NAME")]
    service_account: Option<String>,
    /// A label. KEY- removes one, here and below. Repeatable
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = entry)]
    labels: Vec<KeyValue>,
    /// An annotation. Repeatable
    #[arg(long = "annotation", value_name = "KEY=VALUE", value_parser = entry)]
    annotations: Vec<KeyValue>,
    /// A param. The value is JSON if it reads as that, unless the chain wants text. Repeatable
    #[arg(short, long = "param", value_name = "NAME=VALUE", value_parser = entry)]
    params: Vec<KeyValue>,
    /// An environment variable. Repeatable
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = entry)]
    env: Vec<KeyValue>,
    /// An environment variable of the build. Repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = entry)]
    build_env: Vec<KeyValue>,
}

/// With no value, it is removed.
type KeyValue = (String, Option<String>);

fn entry(text: &str) -> Result<KeyValue, &'static str> {
    let given = text.split_once('=').map(|(key, value)| (key, Some(value.into())));
    let entry = given.or(text.strip_suffix('-').map(|key| (key, None))).filter(|(key, _)| !key.is_empty());
    entry.map(|(key, value)| (key.into(), value)).ok_or("expected KEY=VALUE, or KEY- to remove it")
}

impl Edits {
    pub fn param_names(&self) -> impl Iterator<Item = &str> {
        self.params.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| &**name)
    }

    /// The params whose values read both as text and as something else.
    pub fn ambiguous_params(&self) -> impl Iterator<Item = (&str, &str)> {
        let given = self.params.iter().filter_map(|(name, text)| Some((&**name, text.as_deref()?)));
        given.filter(|(_, text)| typed(text).is_some_and(|value| value.is_number() || value.is_boolean()))
    }

    /// Each flag that sets a field which only templates read, with the path of that field within `spec`.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
        let is_set = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.is_empty());
        let has_any = |entries: &[KeyValue]| entries.iter().any(|(_, value)| value.is_some());
        let all: [(bool, &str, &[&str]); 9] = [
            (is_set(&self.git_repo), "--git-repo", &["source", "git", "url"]),
            (is_set(&self.git_branch), "--git-branch", &["source", "git", "ref", "branch"]),
            (is_set(&self.git_tag), "--git-tag", &["source", "git", "ref", "tag"]),
            (is_set(&self.git_commit), "--git-commit", &["source", "git", "ref", "commit"]),
            (is_set(&self.source_image), "--source-image", &["source", "image"]),
            (is_set(&self.sub_path), "--sub-path", &["source", "subPath"]),
            (is_set(&self.image), "--image", &["image"]),
            (has_any(&self.env), "--env", &["env"]),
            (has_any(&self.build_env), "--build-env", &["build", "env"]),
        ];
        all.into_iter().filter(|(is_given, ..)| *is_given).map(|(_, flag, field)| (flag, field))
    }

    /// An instance has only params, labels and annotations.
    pub fn check_for(&self, kind: OwnerKind) -> Result<()> {
        let git = [&self.git_repo, &self.git_branch, &self.git_tag, &self.git_commit];
        let mut texts = git.into_iter().chain([&self.source_image, &self.sub_path, &self.image, &self.service_account]);
        let is_for_a_workload = texts.any(Option::is_some) || !(self.env.is_empty() && self.build_env.is_empty());
        ensure!(
            !(kind.is_defined() && is_for_a_workload),
            "each field of a {kind} is a param: set it with --param NAME=VALUE"
        );
        let is_for_any_owner = !is_for_a_workload && self.params.is_empty();
        ensure!(
            kind.family() == OwnerKind::WORKLOAD || is_for_any_owner,
            "these flags are not for a {kind}: give a file with -f"
        );
        Ok(())
    }

    pub fn apply_to(&self, kind: OwnerKind, workload: &mut Value, wants_text: impl Fn(&str) -> bool) {
        let git = "/spec/source/git";
        let reference = [("branch", &self.git_branch), ("tag", &self.git_tag), ("commit", &self.git_commit)];
        let reference: Map<_, _> =
            reference.into_iter().filter_map(|(name, it)| Some((name.into(), json!(it.as_ref()?)))).collect();
        if self.git_repo.is_some() {
            set(workload, "/spec/source/image", Value::Null);
        } else if self.source_image.is_some() {
            set(workload, git, Value::Null);
        }
        if !reference.is_empty() {
            set(workload, &format!("{git}/ref"), reference.into());
        }
        let texts = [
            (&*format!("{git}/url"), &self.git_repo),
            ("/spec/source/image", &self.source_image),
            ("/spec/source/subPath", &self.sub_path),
            ("/spec/image", &self.image),
            ("/spec/serviceAccountName", &self.service_account),
        ];
        for (pointer, text) in texts.into_iter().filter_map(|(pointer, text)| Some((pointer, text.as_ref()?))) {
            set(workload, pointer, if text.is_empty() { Value::Null } else { json!(text) });
        }
        for (field, entries) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            for (key, value) in entries {
                set(
                    workload,
                    &format!("/metadata/{field}/{}", json_patch::jsonptr::Token::new(key).encoded()),
                    json!(value),
                );
            }
        }
        set_named(workload, "/spec/env", &self.env, |_, text| text.into());
        set_named(workload, "/spec/build/env", &self.build_env, |_, text| text.into());
        let param = |name: &str, text: &str| {
            typed(text).filter(|it| it.is_string() || !wants_text(name)).unwrap_or(text.into())
        };
        if !kind.is_defined() {
            return set_named(workload, "/spec/params", &self.params, param);
        }
        for (name, text) in &self.params {
            let pointer = format!("/spec/{}", json_patch::jsonptr::Token::new(name).encoded());
            set(workload, &pointer, text.as_ref().map(|text| param(name, text)).unwrap_or_default());
        }
    }
}

/// A number such as `1.10` is a version.
fn typed(text: &str) -> Option<Value> {
    let value: Value = serde_json::from_str(text).ok()?;
    let is_altered = value.as_number().is_some_and(|number| number.to_string() != text);
    (!(value.is_null() || is_altered)).then_some(value)
}

/// Null removes the field.
fn set(object: &mut Value, pointer: &str, value: Value) {
    let Ok(pointer) = json_patch::jsonptr::Pointer::parse(pointer) else { return };
    let nested = |leaf: Value| {
        pointer.tokens().collect::<Vec<_>>().iter().rfold(leaf, |inner, name| json!({ name.decoded(): inner }))
    };
    pointer.delete(object);
    if !value.is_null() {
        json_patch::merge(object, &nested(json!({})));
        let _ = pointer.assign(object, value);
    }
}

fn set_named(object: &mut Value, pointer: &str, entries: &[KeyValue], value: impl Fn(&str, &str) -> Value) {
    for (name, text) in entries {
        let mut list = object.pointer(pointer).map(meta::items).unwrap_or_default().to_vec();
        let place = list.iter().position(|item| item["name"] == **name).unwrap_or(list.len());
        list.retain(|item| item["name"] != **name);
        list.splice(place..place, text.as_ref().map(|text| json!({ "name": name, "value": value(name, text) })));
        set(object, pointer, if list.is_empty() { Value::Null } else { list.into() });
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;
    use crate::testing::yaml;

    fn edited(workload: &str, flags: &str) -> Value {
        let matches =
            Edits::augment_args(Command::new("apply").no_binary_name(true)).get_matches_from(flags.split(' '));
        let mut workload = yaml(workload);
        Edits::from_arg_matches(&matches).unwrap().apply_to(OwnerKind::WORKLOAD, &mut workload, |name| name == "text");
        workload
    }

    #[test]
    fn only_what_is_named_changes() {
        let before = "{metadata: {labels: {a/b: c, d: e}}, spec: {source: {git: {url: u, ref: {branch: main}}}, env: [{name: A, valueFrom: {}}, {name: B}]}}";
        let after = "{metadata: {labels: {d: e, '0': ''}}, spec: {source: {git: {url: u, ref: {tag: v1}}}, env: [{name: A, value: a=b}, {name: B}]}}";
        assert_eq!(edited(before, "--git-tag v1 -l a/b- -l 0= -e A=a=b -e C- --image="), yaml(after));
    }

    #[test]
    fn a_param_is_json_unless_that_would_alter_it_or_the_chain_wants_text() {
        let params =
            edited("spec: {}", r#"-p a=3 -p b=1.10 -p c=["eu"] -p d=eu -p text=3 -p f="3""#)["spec"]["params"].take();
        let values = Value::from_iter(meta::items(&params).iter().map(|param| param["value"].clone()));
        assert_eq!(values, json!([3, "1.10", ["eu"], "eu", "3", "3"]));
    }
}

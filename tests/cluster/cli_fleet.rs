//! `platen diff` for many owners.

use crate::scene::*;

#[test]
fn a_summary_shows_each_distinct_change_once_and_what_lies_downstream() {
    let (s, _operator) = Scene::running();
    let source = |edition: &str| {
        named_config_map(&format!("{OWN_NAME}-source"), &format!("url: '{OWN_NAME}/$(workload.spec.image)$/{edition}'"))
    };
    let build = |edition: &str| {
        task(&format!(
            "{{metadata: {{name: '{OWN_NAME}'}}, spec: {{builder: {edition}, image: $(workload.spec.image)$}}}}"
        ))
    };
    let reading = |name: &str, provider: &str| {
        let resource = s.template_of(
            "ClusterTemplate",
            name,
            named_config_map(&format!("{OWN_NAME}-{name}"), "in: $(config)$"),
            "",
        );
        with(resource, &format!("configs: [{{name: in, resource: {provider}}}]"))
    };
    let config =
        |name, body, path: &str| s.template_of("ClusterConfigTemplate", name, body, &format!("configPath: {path}"));
    s.chain(&[
        config("source", source("one"), ".data.url"),
        config("build", build("one"), ".spec.image"),
        reading("copy", "source"),
        reading("app", "build"),
    ]);
    for index in 0..13 {
        let workload = s.workload(&format!("w{index:02}"), if index == 12 { "image: other" } else { "image: usual" });
        s.ready(&s.edit(&workload, &format!("metadata: {{labels: {{index: '{index}'}}}}")));
    }
    s.rest();
    let edited = [("source", source("two")), ("build", build("two"))].map(|(name, body)| {
        let template =
            with(s.get(CARTO, "ClusterConfigTemplate", "", &s.named(name)), "metadata: {managedFields: null}");
        with(template, &json!({ "spec": { "template": body } }).to_string())
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({ "kind": "List", "items": edited }).to_string()).unwrap();
    let diff = |more: &[&str]| s.cli(&[&["diff", "-n", &s.ns, "-f", file.path().to_str().unwrap()], more].concat());
    let shown = [diff(&["--summary"]), diff(&["-o", "markdown", "-l", "index in (0, 1)"])];
    let text = shown.map(|ran| ran.to_string().replace(&s.ns, "team")).join("\n\n");
    insta::assert_snapshot!(regex::Regex::new("uid: .*").unwrap().replace_all(&text, "uid: ID"));
    assert_eq!(diff(&[]).stdout.matches("Workload [").count(), 13);
    let data: Value = serde_json::from_str(&diff(&["--summary", "-o", "json"]).stdout).unwrap();
    assert_eq!((&data["groups"][0]["count"], data["groups"][0]["owners"].as_array().unwrap().len()), (&json!(12), 10));
}

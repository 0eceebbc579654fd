//! What is shipped for editors, Argo CD and Flux.

use std::process::Command;

use crate::rollouts::{CANARY, Fleet};
use crate::scene::*;
use crate::stage::{Build, Stage, releases};

#[test]
fn the_json_schemas_take_every_example_and_refuse_a_typo() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(platen(folder.path(), &["crds", "--json-schema", "--output-dir", "schemas"]).code, 0);
    let validator = |name: &str| {
        let text = std::fs::read_to_string(folder.path().join("schemas").join(name)).unwrap();
        jsonschema::validator_for(&serde_json::from_str(&text).unwrap()).unwrap()
    };
    let all = validator("all.json");
    let examples = [
        "delivery",
        "first-chain",
        "flux-tekton-kpack",
        "helm-release",
        "options",
        "pipeline",
        "retention",
        "rollout",
        "web-service",
        "ytt-service",
    ];
    for object in examples.iter().flat_map(|name| manifests(&repository(&format!("examples/{name}")))) {
        all.validate(&object).unwrap();
        if object["apiVersion"] == CARTO {
            let (own, typo) = (
                validator(&format!("{}_v1alpha1.json", text(&object["kind"]).to_lowercase())),
                with(object.clone(), "spec: {typo: 1}"),
            );
            assert!(own.is_valid(&object) && !own.is_valid(&typo) && !all.is_valid(&typo), "{object}");
        }
    }
}

fn in_lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("[====[{text}]====]"),
        Value::Array(items) => table(items.iter().map(in_lua).collect()),
        Value::Object(fields) => {
            table(fields.iter().map(|(name, field)| format!("[ [[{name}]] ]={}", in_lua(field))).collect())
        }
        other => other.to_string(),
    }
}

/// By default, Argo CD gives a script none of Lua's libraries.
fn for_argo_cd(object: &Value) -> String {
    let group = text(&object["apiVersion"]).replace("/v1alpha1", "");
    let key = format!("resource.customizations.health.{group}_{}", text(&object["kind"]));
    let script = text(&manifests(&repository("deploy/gitops/argocd-cm.yaml"))[0]["data"][key]);
    let program = format!(
        "local print, string, table = print; obj = {}; print((function() {script} end)().status)",
        in_lua(object)
    );
    let output = Command::new(tool("lua")).args(["-e", &program]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Flux tries the three in this order, with the object's fields as variables.
fn for_flux(object: &Value) -> &'static str {
    let checks = manifests(&repository("deploy/gitops/flux.yaml"))[0]["spec"]["healthCheckExprs"].take();
    let check = checks.as_array().unwrap().iter().find(|check| check["kind"] == object["kind"]).unwrap();
    let holds = |name: &&str| {
        let (status, generation) =
            (object.get("status").unwrap_or(&json!({})).clone(), &object["metadata"]["generation"]);
        let expression =
            format!("[{status}].all(status, [{{'generation': {generation}}}].all(metadata, {}))", text(&check[name]));
        let ran = platen(&repository(""), &["eval", &expression]);
        assert_eq!(ran.code, 0, "{ran}");
        ran.stdout.trim() == "true"
    };
    ["inProgress", "failed", "current"].into_iter().find(holds).unwrap_or("inProgress")
}

fn judged(s: &Scene, object: &Value) -> String {
    let object = with(s.fresh(object), "metadata: {managedFields: null}");
    format!("{} {}", for_argo_cd(&object), for_flux(&object))
}

#[test]
fn argo_cd_and_flux_read_each_state_of_an_owner_and_of_a_rollout() {
    let f = Fleet::unserved(&format!("waves: [{CANARY}, {{name: all, approval: true}}]"));
    let judged = |object: &Value| judged(&f, object);
    let both = || [judged(&f.owners[0]), judged(&f.chain)];
    assert_eq!(both(), ["Progressing inProgress"; 2]);
    let operator = f.start(&[]);
    f.complete(&["1"; 4]);
    assert_eq!(both(), ["Healthy current"; 2]);
    f.version("bad");
    f.has(&["bad", "1", "1", "1"]);
    assert_eq!(both(), ["Progressing inProgress"; 2]);
    f.reaches("Halted", "");
    assert_eq!(both(), ["Degraded failed"; 2]);
    f.version("2");
    f.reaches("AwaitingApproval", "");
    assert_eq!(both(), ["Healthy current", "Suspended inProgress"]);
    f.annotate(&f.owners[0], "carto.run/paused", "true");
    becomes(|| judged(&f.owners[0]), "Suspended inProgress");
    let runnable = f.carto("Runnable", "job", yaml("runTemplateRef: {name: missing}"));
    becomes(|| judged(&runnable), "Degraded failed");
    drop(operator);
    assert_eq!(judged(&f.edit(&f.owners[1], "spec: {image: b}")), "Progressing inProgress");
}

#[test]
fn a_stage_and_its_release_are_judged_through_a_soak_and_a_failure() {
    let (build, _operator) = Build::released();
    let stage = Stage::new(&build, "staging", "workload: shop, soak: 1h");
    stage.reports("a", "True");
    build.ready(&stage.owner);
    let release = || for_argo_cd(&with(releases(&build, &stage.owner).pop().unwrap(), "metadata: null"));
    assert_eq!([judged(&build, &stage.owner), release()], ["Healthy current", "Progressing"]);
    build.edit(&stage.owner, "spec: {follow: {soak: null}}");
    becomes(|| [judged(&build, &stage.owner), release()], ["Healthy current", "Healthy"]);
    build.release("b");
    stage.reports("b", "False");
    becomes(|| [judged(&build, &stage.owner), release()], ["Degraded failed", "Degraded"]);
}

#[test]
fn a_defined_kind_and_its_instance_are_judged_too() {
    let s = Scene::private();
    let _operator = s.start(&[]);
    let chain = s.apply(&manifests(&repository("examples/webapp/webapp.yaml"))[0]);
    becomes(|| judged(&s, &chain), "Healthy current");
    let instance = s.here(&manifests(&repository("examples/webapp/test/instance.yaml"))[0]);
    let instance = eventually(|| s.create_as("someone", &instance).map_err(|refused| refused.message));
    let app = s.find(&with(deployment(""), "metadata: {name: store}"));
    assert_eq!(judged(&s, &instance), "Progressing inProgress");
    s.report_pods(&app, Pods::Available);
    becomes(|| judged(&s, &instance), "Healthy current");
}

//! Which commit each resource is made from.

use crate::scene::*;
use crate::stage::{Build, made_from, report};

#[test]
fn an_image_keeps_its_commit_while_the_next_is_built_and_that_costs_no_request() {
    let (s, operator) = Scene::running();
    let b = Build::on(s, "");
    b.finish("a");
    report(&b, &b.commit("b"), "Unknown", "");
    b.rest();
    let lineage = || ["source", "image", "app"].map(|resource| made_from(&b, &b.workload, resource).join(" "));
    assert_eq!(lineage(), ["b", "a", "a"]);
    let tree = b.cli(&["tree", "shop", "-n", &b.ns]).stdout;
    assert_has(&tree, "commit [b] has reached [source], and not yet [image, app]");
    assert_has(&tree, "made from a");
    assert_has(&b.cli(&["workload", "list", "-n", &b.ns]).stdout, "b (not yet in image)");

    let (_operator, mark) = b.restart(operator, "tasks");
    assert_eq!(b.calls(mark, ""), NOTHING);
    b.finish("b");
    becomes(lineage, ["b"; 3]);
    assert!(b.requests(b.began).iter().all(|request| request.resource != "releases"));
}

#[test]
fn an_output_that_comes_before_its_builder_is_healthy_has_no_lineage() {
    let (s, _operator) = Scene::running();
    let b = Build::on(s, "");
    b.finish("a");
    report(&b, &b.commit("b"), "Unknown", "image: 'shop:b'");
    b.holds("image: 'shop:b'");
    b.rest();
    assert_eq!([made_from(&b, &b.workload, "image"), made_from(&b, &b.workload, "app")], [NOTHING; 2]);
}

#[test]
fn a_status_that_names_no_generation_is_not_believed_until_it_changes() {
    let (s, operator) = Scene::running();
    let b = Build::on(s, "release: {resource: image}");
    let built =
        |commit: &str| yaml(&format!("{{image: 'shop:{commit}', conditions: [{{type: Ready, status: 'True'}}]}}"));
    b.set_status(&b.commit("a"), built("a"));
    becomes(|| made_from(&b, &b.workload, "app"), ["a"]);
    let builder = b.commit("b");
    b.rest();
    let (_operator, _) = b.restart(operator, "tasks");
    assert_eq!(made_from(&b, &b.workload, "image"), ["a"]);
    assert_eq!(b.list(CARTO, "Release", &b.ns).len(), 1);
    b.set_status(&builder, built("b"));
    becomes(|| made_from(&b, &b.workload, "app"), ["b"]);
}

/// A source, and the resource `build` that has a run for each of its revisions.
fn chain_of_runs(s: &Scene, source: Value, paths: &str) {
    let run = task("{metadata: {name: null, generateName: build-}, spec: {commit: '${source.revision}'}}");
    let build = s.cel("build", run, "{lifecycle: tekton, outputs: {image: self.status.image}}");
    let source = s.template_of("ClusterSourceTemplate", "source", source, paths);
    s.chain(&[source, with(build, "sources: [{name: s, resource: source}]")]);
}

#[test]
fn a_run_keeps_the_commit_that_it_began_with_though_it_ends_after_a_later_one_has_begun() {
    let (s, _operator) = Scene::running();
    chain_of_runs(
        &s,
        config_map("url: git, revision: $(params.commit)$"),
        "{urlPath: .data.url, revisionPath: .data.revision}",
    );
    s.given("commit: a");
    let workload = s.given("commit: b");
    for commit in ["a", "b"] {
        let run =
            s.list("example.com/v1", "Task", &s.ns).into_iter().find(|run| run["spec"]["commit"] == commit).unwrap();
        s.set_status(&run, yaml(&format!("{{image: {commit}, conditions: [{{type: Succeeded, status: 'True'}}]}}")));
        becomes(|| made_from(&s, &workload, "build"), [commit]);
    }
}

#[test]
fn a_source_from_a_secret_is_masked_wherever_lineage_goes() {
    let (s, _operator) = Scene::running();
    let secret = object("v1", "Secret", "stringData: {url: hunter2hunter2}");
    chain_of_runs(&s, secret, "{urlPath: .data.url, revisionPath: .data.url}");
    let workload = s.given("");
    assert_eq!(made_from(&s, &workload, "source"), ["<masked>"]);
    let run = &s.list("example.com/v1", "Task", &s.ns)[0];
    assert_has(&text(&run["metadata"]["annotations"]["carto.run/run-made-from"]), "<masked>");
    assert!(!format!("{}{}", s.fresh(&workload), run["metadata"]).contains("aHVudGVy"));
}

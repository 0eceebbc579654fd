//! `lint`, `test`, `diff` and `rollout` as a pipeline uses them: it has few rights, and goes by the exit status.

use crate::cli_offline::folder;
use crate::rollouts::{CANARY, Fleet};
use crate::scene::*;

fn template(name: &str, spec: Value) -> String {
    json!({ "apiVersion": CARTO, "kind": "ClusterTemplate", "metadata": { "name": name }, "spec": spec }).to_string()
}

fn chain(more: &str) -> String {
    let spec = yaml("{selector: {a: b}, resources: [{name: app, templateRef: {kind: ClusterTemplate, name: app}}]}");
    with(object(CARTO, "ClusterSupplyChain", ""), &json!({ "spec": with(spec, more) }).to_string()).to_string()
}

#[test]
fn reading_nothing_is_an_error() {
    let s = Scene::new();
    let files = folder(&[("chains/web/all.yaml", &chain("")), ("others/map.yaml", &config_map("").to_string())]);
    for command in ["lint", "diff"] {
        let run = |name: &str| s.cli(&[command, "-f", files.path().join(name).to_str().unwrap()]);
        let [shallow, foreign] = ["chains", "others"].map(run);
        assert!(shallow.code == 2 && shallow.stderr.contains("-R reads"), "{shallow}");
        assert!(foreign.code == 2 && foreign.stderr.contains("no object of carto.run"), "{foreign}");
    }
}

#[test]
fn lint_warns_of_slips_and_asks_for_no_file_that_it_was_given() {
    let lint = |chain: &str, template: &str| {
        platen(folder(&[("chain.yaml", chain), ("template.yaml", template)]).path(), &["lint", "-f", "."]).stdout
    };
    let app = |form: &str, text: &str| template("app", json!({ form: config_map(&format!("a: '{text}'")) }));
    let waves = |waves: &str| chain(&format!("rollout: {{waves: [{waves}]}}"));
    for (chain, template, expected) in [
        (chain(""), app("cel", "$(workload.spec.image)$"), "CEL has it as ${workload.spec.image}"),
        (chain(""), app("template", "${workload.spec.image}"), "write the tag $(workload.spec.image)$"),
        (chain(""), app("cel", "echo ${HOME}"), "$${"),
        (waves("{name: first}, {name: last}"), app("cel", "b"), "[last] and later waves get nobody"),
        (waves("{name: a, percent: 60}, {name: b, percent: 40}, {name: c}"), app("cel", "b"), "the wave [b]"),
        (waves(&format!("{CANARY}, {{name: a, percent: 99}}, {{name: b}}")), app("cel", "b"), "0 errors, 0 warnings"),
        (chain(""), app("template", "$(params.a) ${image} ${HOME}"), "0 errors, 0 warnings"),
        (chain(""), "spec: [".into(), "1 error, 0 warnings"),
    ] {
        assert_has(&lint(&chain, &template), expected);
    }
}

#[test]
fn template_tests_run_from_any_folder() {
    for (from, path) in [("examples/web-service", "tests"), ("docs", "../examples/web-service/tests")] {
        assert_has(&platen(&repository(from), &["test", path]).to_string(), "4 passed, 0 failed");
    }
}

#[test]
fn diff_goes_by_the_plan_for_an_account_that_may_only_read() {
    let s = Scene::private();
    let _aggregation = s.plane.controller_manager();
    s.kubectl("apply -f deploy/platen.yaml");
    s.create_account(&s.ns, "ci");
    for role in ["view", "platen-diff"] {
        s.kubectl(&format!("create clusterrolebinding ci-{role} --clusterrole={role} --serviceaccount={}:ci", s.ns));
    }
    let (ci, _operator) = (s.plane.service_account(&s.ns, "ci"), s.start(&[]));
    s.stamp(&[config_map("a: one"), deployment("app:1")]);
    let diff = |body: Value| {
        let files = folder(&[("edit.yaml", &template(&s.named("r0"), json!({ "template": body })))]);
        s.cli_as(&ci, &["diff", "-f", files.path().to_str().unwrap()]).to_string()
    };
    eventually(|| {
        Some(diff(config_map("a: one"))).filter(|it| it.ends_with("[exit 0]")).ok_or(diff(config_map("a: one")))
    });

    let mark = s.plane.mark();
    let edited = diff(config_map("a: two"));
    for part in ["-  a: one", "+  a: two", "by the plan alone", "1 to patch", "0 would fail", "[exit 1]"] {
        assert_has(&edited, part);
    }
    assert!(s.plane.requests(&ci, mark).iter().all(|it| !it.is_write() || it.resource == "selfsubjectreviews"));
    assert_has(&diff(config_map("a: $(workload.spec.nothing)$")), "1 would fail");

    s.stamp(&[config_map("a: one"), object("v1", "Secret", "stringData: {a: b}")]);
    s.find(&object("v1", "Secret", ""));
    s.rest();
    let partial = diff(config_map("a: two"));
    for part in ["not checked: User", "\"secrets\"", "0 would fail; 1 more could not be checked", "[exit 1]"] {
        assert_has(&partial, part);
    }
}

#[test]
fn diff_shows_one_edit_once_and_fails_for_one_that_would_leave_owners_waiting() {
    let (s, _operator) = Scene::running();
    let app = with(deployment("$(workload.spec.image)$"), &format!("metadata: {{name: '{OWN_NAME}'}}"));
    let source = |data: &str| named_config_map(OWN_NAME, data);
    let with_output = |data| s.template_of("ClusterConfigTemplate", "source", source(data), "configPath: .data.url");
    s.chain(&[with_output("url: a"), s.template(app.clone())]);
    for name in ["cart", "search"] {
        s.ready(&s.workload(name, &format!("image: image-{}", name.len())));
    }
    s.rest();
    let diff = |edit: String| {
        s.cli(&["diff", "--summary", "-n", &s.ns, "-f", folder(&[("a.yaml", &edit)]).path().to_str().unwrap()])
    };

    let mut with_env = app;
    set(&mut with_env, "/spec/template/spec/containers/0/env", yaml("[{name: LOG_LEVEL, value: debug}]"));
    let shown = diff(template(&s.named("r0"), json!({ "template": with_env })));
    assert_eq!((shown.stdout.matches("LOG_LEVEL").count(), shown.code), (1, 1), "{shown}");

    let misspelt = template(&s.named("source"), json!({ "template": source("ulr: a"), "configPath": ".data.url" }));
    let shown = diff(misspelt.replace("ClusterTemplate", "ClusterConfigTemplate"));
    assert!(shown.code == 2 && shown.stdout.contains("resource [source] would wait"), "{shown}");
}

#[test]
fn a_watch_ends_at_a_gate_or_in_time_and_an_approval_names_its_revision() {
    let (f, _operator) = Fleet::new(&format!("waves: [{CANARY}, {{name: all, approval: true}}]"));
    let name = f.named("chain");
    f.version("2");
    let rollout = f.reaches("AwaitingApproval", "");
    let [stable, target] = ["stable", "target"].map(|field| text(&rollout[field]));
    let listed = f.cli(&["rollout", "list"]).stdout;
    let row = Vec::from_iter(listed.lines().nth(1).unwrap().split_whitespace().take(4));
    assert_eq!(row, [&format!("csc/{name}"), "AwaitingApproval", &target, "1/4"]);

    let watch = |flag: &str| f.cli(&["rollout", "status", &name, "--watch", flag]).code;
    assert_eq!([watch("--stop-at-gate"), watch("--timeout=1s")], [3, 1]);
    assert_has(&f.cli(&["rollout", "approve", &name, &stable]).stderr, &format!("the target is [{target}]"));
    f.command("approve", &[&target]);
    f.complete(&["2"; 4]);
    assert_eq!(watch("--stop-at-gate"), 0);
}

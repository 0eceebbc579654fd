//! `platen workload` and `platen chains`, with no more than the role `edit` in one namespace.

use crate::scene::*;

/// The cluster has Kubernetes' own aggregation of roles, and its Pods.
fn as_a_developer() -> (Scene, User, Process) {
    let s = Scene::private();
    let controllers = s.plane.controller_manager();
    s.kubectl("apply -f deploy/platen.yaml");
    s.create_account(&s.ns, "developer");
    s.kubectl(&format!("create rolebinding developer -n {0} --clusterrole=edit --serviceaccount={0}:developer", s.ns));
    let developer = s.plane.service_account(&s.ns, "developer");
    becomes(|| s.cli_as(&developer, &["workload", "list", "-n", &s.ns]).code, 0);
    (s, developer, controllers)
}

#[test]
fn a_developer_finds_a_chain_submits_a_workload_and_learns_how_it_went() {
    let (s, developer, _controllers) = as_a_developer();
    let _operator = s.start(&[]);
    let data = "data: \"${{'replicas': string(params.replicas), params.key: params.version}}\"";
    let body = with(named_config_map("${workload.metadata.name}", ""), data);
    let params = "params: [{name: replicas, default: 1, description: How many, schema: {type: integer, maximum: 5}},
        {name: version, required: true, schema: {type: string}}, {name: key, default: version}, {name: registry, value: ours}]";
    s.chain_with(
        &[s.cel("app", body, "")],
        &format!("{{{params}, outputs: {{url: '\"https://\" + workload.metadata.name'}}}}"),
    );
    let run = |line: &str| {
        let line = line.replace("team", &s.ns);
        s.cli_as(&developer, &Vec::from_iter(line.split(' '))).to_string().replace(&s.ns, "team")
    };
    assert_has(&run("chains"), "ClusterRoleBinding to the ClusterRole platen-chains-reader");
    let unchecked = run("workload apply blind -n team --label scene=team --wait");
    for part in &["its params are not checked", "Created.", "has failed: InvalidParam", "[exit 1]"] {
        assert_has(&unchecked, part);
    }
    assert_has(&run("workload apply shop -n default --image a"), "takes the role edit");

    s.kubectl(&format!(
        "create clusterrolebinding chains --clusterrole=platen-chains-reader --serviceaccount={}:developer",
        s.ns
    ));
    becomes(|| run("chains").ends_with("[exit 0]"), true);
    let lines = [
        "chains",
        "workload apply shop -n team --image a",
        "workload apply shop -n team --label scene=team --param version=2 --param replicas=9",
        "workload apply shop -n team --label scene=team --param version=2 --git-repo https://example.com/shop --git-branch main --env A=1 --wait",
        "workload apply shop -n team --param replicas=3 --param registry=mine --param replica=2 --dry-run",
        "workload apply shop -n team --env A=1 --wait",
        "workload get shop -n team",
    ];
    let transcript = lines.map(|line| format!("$ platen {line}\n{}\n", run(line))).join("\n");
    insta::assert_snapshot!(transcript);
    s.sees(&named_config_map("shop", ""), "/data", yaml("{replicas: '1', version: '2'}"));

    let refused = run("workload apply shop -n team --param key=a/b --wait");
    for part in &["has failed: [app] TemplateRejectedByAPIServer", "[exit 1]"] {
        assert_has(&refused, part);
    }
    let listed = run("workload list -n team");
    for part in &["Failing", "url=https://shop", "[app] TemplateRejected", "InvalidParam"] {
        assert_has(&listed, part);
    }
    let late = run("workload apply shop -n team --annotation carto.run/paused=true --wait --timeout 2s");
    for part in &["is not Ready in time", "[exit 1]"] {
        assert_has(&late, part);
    }
}

#[test]
fn logs_follows_the_pods_of_deployments_and_runs_and_no_others() {
    let (s, developer, _controllers) = as_a_developer();
    let (_operator, _kubelet) = (s.start(&[]), Kubelet::start(&s.plane));
    let pods = "template: {spec: {nodeName: kubelet, restartPolicy: Never, containers: [{name: test, image: a}]}}";
    let job =
        object("batch/v1", "Job", &format!("{{metadata: {{name: null, generateName: test-}}, spec: {{{pods}}}}}"));
    let app = with(deployment("app:1"), "spec: {template: {spec: {nodeName: kubelet}}}");
    s.chain(&[s.template(app.clone()), s.template_of("ClusterTemplate", "test", job, "lifecycle: immutable")]);
    s.apply(&s.here(&with(app, "metadata: {name: another}")));
    s.observed(&s.workload("shop", ""));
    let args = ["workload", "logs", "shop", "-n", &s.ns, &format!("--kubeconfig={}", developer.kubeconfig.display())];
    let following = Process::spawn(BINARY.as_ref(), &args, &s.plane.folder().join("logs.log"), None);
    becomes(|| s.names("Pod").len(), 3);
    for pod in s.list("v1", "Pod", &s.ns) {
        let name = &pod["spec"]["containers"][0]["name"];
        let running = json!({ "name": name, "image": "a", "imageID": "a", "ready": true, "restartCount": 0, "state": { "running": {} } });
        s.set_status(&pod, json!({ "containerStatuses": [running] }));
    }
    becomes(|| following.log().matches("?follow=true").count(), 2);
    let printed = s.cli_as(&developer, &[&args[..5], &["--no-follow"]].concat());
    let mut sources = Vec::from_iter(printed.stdout.lines().map(|line| line.split('-').next().unwrap()));
    sources.sort();
    assert_eq!(
        (sources, printed.code, printed.stdout.contains('\x1b')),
        (vec!["stamped", "test"], 0, false),
        "{printed}"
    );
}

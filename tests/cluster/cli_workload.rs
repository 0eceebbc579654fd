//! `platen workload` and `platen chains`, with no more than the role `edit` in one namespace.

use crate::cli_offline::folder;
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

/// Runs a line in the scene's namespace.
fn run(s: &Scene, user: &User, line: &str) -> String {
    s.cli_as(user, &Vec::from_iter(["-n", &s.ns, "workload"].into_iter().chain(line.split(' ')))).to_string()
}

#[track_caller]
fn assert_has_all(text: &str, parts: &[&str]) {
    for part in parts {
        assert_has(text, part);
    }
}

#[test]
fn a_param_keeps_its_type_for_someone_who_may_not_read_chains() {
    let (s, developer, _controllers) = as_a_developer();
    let _operator = s.start(&[]);
    let params = "params: [{name: port, default: '8080'}, {name: size, default: 1}]";
    s.chain_with(&[s.template(config_map("port: $(params.port)$"))], params);
    let workload = s.workload("shop", "");
    s.ready(&workload);
    assert_has(&run(&s, &developer, "apply shop -p port=9090 -p size=2 --wait"), "[exit 0]");
    assert_eq!(s.fresh(&workload)["spec"]["params"], yaml("[{name: port, value: '9090'}, {name: size, value: 2}]"));
    assert_has(&run(&s, &developer, "apply new -p port=1 --dry-run"), r#"write --param 'port="1"'"#);

    s.serves(&s.define("shops", "{name: size, default: 1, schema: {type: integer}}", ""));
    s.open_shop("first", "image: a");
    becomes(|| run(&s, &developer, "apply shop/second -p image=2 -p size=3 --wait").ends_with("[exit 0]"), true);
    let instance = s.fresh(&s.shop("second", ""));
    assert_eq!(instance["spec"], yaml("{image: '2', size: 3}"));
    assert_has(&run(&s, &developer, "pause shop/second"), "[exit 0]");
    s.reports(&instance, "Unknown", "Paused");
    assert_has(&run(&s, &developer, "resume shop/second --wait"), "is Ready");
    assert_has(&run(&s, &developer, "delete shop/second"), "is deleted");
}

#[test]
fn a_wait_never_takes_the_status_from_before_an_edit_of_metadata() {
    let (s, operator) = Scene::running();
    s.stamp(&[with(config_map(""), "metadata: {annotations: $(workload.metadata.labels)$}")]);
    drop(operator);
    let user = s.plane.new_user();
    for line in ["apply workload -l tier=gold --wait --timeout 1s", "wait workload --timeout 1s"] {
        assert_has_all(&run(&s, &user, line), &["has not been reconciled", "[exit 1]"]);
    }
    let _operator = s.start(&[]);
    assert_has(&run(&s, &user, "wait workload"), "[exit 0]");
    assert_eq!(s.fresh(&s.here(&config_map("")))["metadata"]["annotations"]["tier"], "gold");
}

#[test]
fn files_are_all_checked_before_any_is_applied_and_a_preview_names_no_run() {
    let (s, _operator) = Scene::running();
    crate::runs::immutable_chain(&s, "lifecycle: tekton");
    let workload = |name: &str, spec: &str| {
        object(
            CARTO,
            "Workload",
            &format!("{{metadata: {{name: {name}, labels: {{scene: {}}}}}, spec: {{{spec}}}}}", s.ns),
        )
    };
    let good = format!("\u{feff}---\r\n{}\r\n---\r\n", workload("shop", "image: a, env: null"));
    let files = folder(&[
        ("good.yaml", &good),
        ("typo.yaml", &workload("cart", "imgae: a").to_string()),
        ("other.yaml", &config_map("").to_string()),
    ]);
    let user = s.plane.new_user();
    let apply = |names: &[&str], more: &str| {
        let flags: String = names.iter().map(|name| format!(" -f {}/{name}.yaml", files.path().display())).collect();
        run(&s, &user, &format!("apply{flags}{more}"))
    };
    assert_has_all(&apply(&["good", "typo"], ""), &["has no field [spec.imgae]", "[exit 2]"]);
    assert_has_all(&apply(&["good", "other"], ""), &["other.yaml:1: ConfigMap [stamped] is no kind of owner"]);
    assert_eq!(s.list(CARTO, "Workload", &s.ns), [Value::Null; 0]);

    let created = apply(&["good"], " --env A=1 --image b");
    assert_has_all(&created, &["run-*", "Created.", "reads spec.env, so --env has no effect"]);
    assert!(!created.contains("--image has no effect"), "{created}");
    assert_has_all(&apply(&["good"], ""), &["-  image: b", "+  image: a", "Changed."]);
    assert_has(&apply(&["good"], ""), "is unchanged");
}

#[test]
fn a_workload_is_rerun_paused_listed_as_it_changes_and_deleted() {
    let (s, _operator) = Scene::running();
    crate::runs::immutable_chain(&s, "lifecycle: tekton");
    let (workload, user) = (s.workload("shop", "image: a"), s.plane.new_user());
    let args = ["workload", "list", "--watch", "-n", &s.ns, &format!("--kubeconfig={}", user.kubeconfig.display())];
    let listing = Process::spawn(BINARY.as_ref(), &args, &s.plane.folder().join(format!("{}.log", s.ns)), None);
    becomes(|| listing.log().contains("Waiting"), true);
    crate::runs::finish(&s, "a", "True");
    becomes(|| listing.log().contains("Ready"), true);

    assert_has_all(&run(&s, &user, "rerun shop nothing"), &["no run of a resource [nothing]", "[exit 2]"]);
    assert_has(&run(&s, &user, "pause shop"), "[exit 0]");
    assert_has(&run(&s, &user, "rerun shop"), "once it is resumed");
    crate::runs::remain(&s, ["a"]);
    assert_has(&run(&s, &user, "resume shop --wait --timeout 1s"), "is not Ready in time");
    crate::runs::remain(&s, ["a", "a"]);
    assert_has(&run(&s, &user, "delete shop"), "is deleted");
    s.loses(&workload);
}

#[test]
fn the_trouble_of_a_pod_is_named_and_a_later_container_is_logged_whole() {
    let (s, developer, _controllers) = as_a_developer();
    let (_operator, _kubelet) = (s.start(&[]), Kubelet::start(&s.plane));
    let app = with(deployment("app:1"), "spec: {template: {spec: {nodeName: kubelet}}}");
    s.chain(&[s.template_of("ClusterTemplate", "app", app, "healthRule: {builtin: {}}")]);
    s.workload("shop", "");
    let pod = eventually(|| s.list("v1", "Pod", &s.ns).pop().ok_or("no Pod".into()));
    let report = |restarts: u32, state: &str| {
        let status = json!({ "name": "app", "image": "a", "imageID": "", "ready": false, "restartCount": restarts });
        s.set_status(&pod, json!({ "containerStatuses": [with(status, state)] }));
    };
    report(0, "state: {waiting: {reason: ImagePullBackOff, message: 'Back-off pulling image \"app:1\"'}}");
    let about =
        json!({ "kind": "Pod", "namespace": s.ns, "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"] });
    let event = json!({ "involvedObject": about, "lastTimestamp": format!("{:.0}", jiff::Timestamp::now()) });
    let event = with(object("v1", "Event", &event.to_string()), "{type: Warning, reason: Failed, message: not found}");
    s.apply(&s.here(&event));
    for line in ["get shop", "wait shop --timeout 1s"] {
        assert_has_all(&run(&s, &developer, line), &["container [app]: ImagePullBackOff", "Failed: not found"]);
    }
    assert_has_all(&run(&s, &developer, "logs shop --no-follow"), &["has no log yet", "ImagePullBackOff"]);

    let kubeconfig = format!("--kubeconfig={}", developer.kubeconfig.display());
    let args = ["workload", "logs", "shop", "-n", &s.ns, "--since=1s", "--tail=1", &kubeconfig];
    let following = Process::spawn(BINARY.as_ref(), &args, &s.plane.folder().join("logs.log"), None);
    becomes(|| following.log().contains("has no log yet"), true);
    report(1, "{state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 3, reason: Error}}}");
    becomes(|| following.log().matches("the log of /").count(), 2);
    assert!(!following.log().contains("since") && !following.log().contains("tail"), "{}", following.log());
    assert_has_all(&run(&s, &developer, "logs shop --no-follow --tail 7 --since 1h"), &["tailLines=7", "sinceTime="]);
    assert_has(&run(&s, &developer, "get shop"), "CrashLoopBackOff, after exit code 3");
}

#[test]
fn completion_offers_names_in_a_shell_and_under_kubectl() {
    let s = Scene::new();
    s.workload("shop", "");
    s.chain(&[s.template(config_map(""))]);
    let plugins = folder(&[]);
    for name in ["platen", "kubectl-platen", "kubectl_complete-platen"] {
        std::os::unix::fs::symlink(BINARY, plugins.path().join(name)).unwrap();
    }
    let offered = |program: &str, args: &[&str]| {
        let mut command = std::process::Command::new(tool(program));
        let output = command.env("PATH", plugins.path()).env("KUBECONFIG", &s.user.kubeconfig).args(args).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let in_bash = |line: &str| {
        let words = format!("COMP_WORDS=(platen {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))");
        let ask = "read -r -a spec < <(complete -p platen); ${spec[-2]} platen \"${COMP_WORDS[-1]}\"";
        offered(
            "bash",
            &["-c", &format!("eval \"$(platen completion bash)\"; {words}; {ask}; echo \"${{COMPREPLY[*]}}\"")],
        )
    };
    assert_eq!(in_bash(&format!("-n {} workload get sh", s.ns)), "shop\n");
    assert_eq!(in_bash(&format!("rollout status {}-", s.ns)), s.named("chain") + "\n");
    assert_eq!(in_bash("render --output-o"), "--output-of\n");
    assert!(offered("kubectl", &["__complete", "platen", "tree", "-n", &s.ns, "sh"]).starts_with("shop\n:4"));
}

#[test]
fn help_lists_a_commands_own_flags_first() {
    for line in ["run", "rollout status", "rollout forget", "workload apply", "release promote", "migrate start"] {
        let help = platen(&repository(""), &Vec::from_iter(line.split(' ').chain(["--help"]))).stdout;
        let (own, shared) = help.split_once("\nCluster:\n").unwrap();
        let flags = Vec::from_iter(shared.lines().filter_map(|it| it.trim().strip_prefix("--")?.split(' ').next()));
        assert_eq!(flags, ["kubeconfig", "context", "as", "as-group", "request-timeout"], "{help}");
        assert_eq!(own.matches("\nOptions:\n").count(), 1, "{help}");
    }
}

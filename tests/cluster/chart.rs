//! The Helm chart, with the real helm.

use std::process::{Command, Output};

use crate::scene::*;

const NAMESPACE: &str = "platen-system";

fn helm(s: Option<&Scene>, args: &[&str]) -> Output {
    let (home, mut command) = (tempfile::tempdir().unwrap(), Command::new(tool("helm")));
    command.env("KUBECONFIG", s.map_or("/dev/null".into(), |s| s.plane.new_user().kubeconfig)).env("HOME", home.path());
    command.current_dir(repository("")).args(args).args(["--namespace", NAMESPACE]).output().unwrap()
}

#[track_caller]
fn succeeds(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn rendered(values: &[&str]) -> Vec<Value> {
    documents(&succeeds(helm(
        None,
        &[&["template", "platen", "charts/platen", "--kube-version=1.29.0"], values].concat(),
    )))
}

#[test]
fn with_its_defaults_the_chart_is_the_plain_manifest() {
    let sorted = |mut objects: Vec<Value>| {
        objects.retain(|object| object["kind"] != "Namespace");
        for object in &mut objects {
            *object = with(object.take(), "metadata: {annotations: null}");
        }
        objects.sort_by_key(|object| (text(&object["kind"]), text(&object["metadata"]["name"])));
        objects
    };
    let plain = sorted([manifests(&repository("crds")), manifests(&repository("deploy/platen.yaml"))].concat());
    let charted = sorted(rendered(&[]));
    assert_eq!(charted.len(), plain.len());
    for (one, other) in charted.iter().zip(&plain) {
        assert!(one == other, "{}", json_patch::diff(other, one));
    }
    let chart = &manifests(&repository("charts/platen/Chart.yaml"))[0];
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
    succeeds(helm(None, &["lint", "--strict", "charts/platen"]));
}

#[test]
fn values_are_checked_and_monitoring_has_the_shipped_alerts() {
    for mistake in ["--set=replica=3", "--set=replicas=many", "--set=shards[0].name=a", "--set=namespaces={Team}"] {
        let refusal = helm(None, &["template", "platen", "charts/platen", mistake]);
        assert_has(&String::from_utf8_lossy(&refusal.stderr), "schema");
    }
    let all = rendered(&["--set=monitoring.podMonitor=true,monitoring.rules=true,monitoring.labels.release=mine"]);
    assert_eq!(all.iter().filter(|object| object["metadata"]["labels"]["release"] == "mine").count(), 2);
    let spec = |kind: &str| &all.iter().find(|object| object["kind"] == kind).unwrap()["spec"];
    assert_eq!(*spec("PrometheusRule"), manifests(&repository("deploy/monitoring/alerts.yaml"))[0]);
    assert_eq!(spec("PodMonitor")["selector"], spec("Deployment")["selector"]);
}

/// The operator as one of the chart's Deployments would run it.
fn run(s: &Scene, deployment: &str) -> Operator {
    let deployed = s.get("apps/v1", "Deployment", NAMESPACE, deployment);
    let args = deployed["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap().iter().skip(1);
    let args = Vec::from_iter(
        args.map(|arg| text(arg).replace("$(POD_NAMESPACE)", NAMESPACE).replace("8080", &free_port().to_string())),
    );
    s.start_unscoped(&s.user, &Vec::from_iter(args.iter().map(String::as_str)))
}

#[test]
fn an_install_can_be_narrowed_by_an_upgrade_and_an_uninstall_leaves_all_that_was_stamped() {
    let mut s = Scene::on(ControlPlane::start().into());
    let _collector = s.plane.controller_manager();
    succeeds(helm(Some(&s), &["install", "platen", "charts/platen", "--create-namespace"]));
    s.kubectl("wait --for=condition=Established crd --all");
    s.install_crds(&[open_crd("Task")]);
    s.user = s.plane.service_account(NAMESPACE, "platen");
    let operator = run(&s, "platen");
    crate::install::exercise(&s);
    drop(operator);

    let values = json!({
        "image": { "repository": "example.com/platen", "tag": "next", "pullSecrets": ["pull"] }, "replicas": 1,
        "shards": [{ "name": "a", "selector": "shard=a" }, { "name": "rest", "selector": "!shard" }], "namespaces": [s.ns],
        "kinds": yaml("[{apiVersion: v1, kind: ConfigMap, resource: configmaps}, {apiVersion: example.com/v1, kind: Task, resource: tasks}]"),
        "dashboard": { "enabled": true }, "chainReaders": ["system:authenticated"], "nodeSelector": { "pool": "platform" },
    });
    let file = s.plane.folder().join("values.json");
    std::fs::write(&file, values.to_string()).unwrap();
    succeeds(helm(Some(&s), &["upgrade", "platen", "charts/platen", "--values", file.to_str().unwrap()]));
    let pods = s
        .list("apps/v1", "Deployment", NAMESPACE)
        .into_iter()
        .map(|it| (text(&it["metadata"]["name"]), it["spec"]["template"]["spec"].clone()));
    let pods =
        Vec::from_iter(pods.map(|(name, pod)| {
            format!("{name} {} {}", text(&pod["containers"][0]["image"]), pod["nodeSelector"]["pool"])
        }));
    assert_eq!(
        pods,
        ["dashboard", "shard-a", "shard-rest"]
            .map(|name| format!(r#"platen-{name} example.com/platen:next "platform""#))
    );
    let may = |line: &str| {
        s.plane.kubectl(&Vec::from_iter(format!("auth can-i {line} --as {}", s.user.name).split(' '))).status.success()
    };
    becomes(
        || {
            [
                may(&format!("list secrets -n {}", s.ns)),
                may("list workloads -n default"),
                may(&format!("list tasks -n {}", s.ns)),
            ]
        },
        [false, false, true],
    );
    let (mark, operator) = (s.plane.mark(), run(&s, "platen-shard-rest"));
    let workload = s.get(CARTO, "Workload", &s.ns, "workload");
    s.poke(&workload);
    s.ready(&workload);
    assert!(s.requests(mark).iter().all(|request| request.code != 403), "{:?}", s.requests(mark));
    drop(operator);

    let stamped = s.find(&config_map(""));
    succeeds(helm(Some(&s), &["uninstall", "platen", "--wait"]));
    assert_eq!(s.list("apps/v1", "Deployment", NAMESPACE), [Value::Null; 0]);
    assert_eq!(s.kubectl("get crd -o name").matches("carto.run").count(), manifests(&repository("crds")).len());
    assert_eq!((s.fresh(&stamped), s.fresh(&workload)["metadata"].get("deletionTimestamp")), (stamped, None));
}

#[test]
fn the_charts_files_are_current_copies_and_none_is_a_link() {
    let crds = std::fs::read_dir(repository("crds")).unwrap().map(|entry| entry.unwrap().file_name());
    let crds = Vec::from_iter(crds.map(|name| format!("crds/{}", name.display())));
    let others = ["config/rbac.yaml", "config/roles.yaml", "deploy/dashboard.yaml", "deploy/monitoring/alerts.yaml"];
    let copies = others.map(|path| (path, path.rsplit('/').next().unwrap()));
    for (original, copy) in copies.into_iter().chain(crds.iter().map(|path| (&**path, &**path))) {
        let copy = repository("charts/platen/files").join(copy);
        assert!(!copy.ancestors().take(2).any(|path| path.is_symlink()), "Flux would leave {copy:?} out");
        let is_current = std::fs::read(&copy).ok() == std::fs::read(repository(original)).ok();
        assert!(is_current, "{copy:?} is out of date: run `make generate`");
    }
    assert_eq!(std::fs::read_dir(repository("charts/platen/files/crds")).unwrap().count(), crds.len());
}

#[test]
fn it_takes_over_a_plain_install_as_a_dependency_with_the_values_of_production() {
    let s = Scene::on(ControlPlane::start().into());
    s.kubectl("apply -f crds/ -f deploy/platen.yaml");
    let digest = format!("sha256:{}", "0".repeat(64));
    let values = format!(
        "platen:
          image: {{digest: '{digest}', pullPolicy: Always}}
          podLabels: {{team: platform, app.kubernetes.io/name: other}}
          podAnnotations: {{example.com/scrape: 'true'}}
          affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{{topologyKey: zone}}]}}}}
          priorityClassName: platform
          podSecurityContext: {{fsGroup: 7}}
          env: [{{name: TZ, value: UTC}}]
          podDisruptionBudget: {{enabled: true}}
          dashboard: {{enabled: true}}
          namespaces: [{}]",
        s.ns
    );
    let chart = "{apiVersion: v2, name: all, version: 1.0.0, dependencies: [{name: platen, version: '*', condition: platen.enabled}]}";
    let umbrella = crate::cli_offline::folder(&[("Chart.yaml", chart), ("values.yaml", &values), ("charts/.keep", "")]);
    let path = umbrella.path().to_str().unwrap();
    assert!(
        Command::new("cp")
            .arg("-R")
            .arg(repository("charts/platen"))
            .arg(format!("{path}/charts"))
            .status()
            .unwrap()
            .success()
    );
    let is_helm_4 = succeeds(helm(None, &["version", "--short"])).starts_with("v4");
    let install =
        ["install", "all", path, "--take-ownership"].into_iter().chain(is_helm_4.then_some("--force-conflicts"));
    succeeds(helm(Some(&s), &Vec::from_iter(install)));

    for name in ["platen", "platen-dashboard"] {
        let pod = s.get("apps/v1", "Deployment", NAMESPACE, name)["spec"]["template"].take();
        let container = &pod["spec"]["containers"][0];
        assert_eq!(pod["metadata"]["labels"], json!({ "app.kubernetes.io/name": name, "team": "platform" }));
        assert_eq!(
            pod["spec"]["securityContext"],
            yaml("{runAsNonRoot: true, fsGroup: 7, seccompProfile: {type: RuntimeDefault}}")
        );
        assert_eq!([&pod["spec"]["priorityClassName"], &container["imagePullPolicy"]], ["platform", "Always"]);
        assert!(pod["spec"]["affinity"].is_object() && pod["metadata"]["annotations"].is_object());
        assert!(text(&container["image"]).ends_with(&digest));
        assert_eq!(container["env"][1]["value"] == "UTC", name == "platen");
    }
    assert_eq!(s.get("policy/v1", "PodDisruptionBudget", NAMESPACE, "platen")["spec"]["maxUnavailable"], 1);
    let may = ["auth", "can-i", "create", "events", "-n", "default", "--as=system:serviceaccount:platen-system:platen"];
    becomes(|| s.plane.kubectl(&may).status.success(), true);
}

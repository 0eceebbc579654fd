//! Endpoints, logs, and the dashboard and alerts that are shipped.

use crate::scene::*;

#[test]
fn the_dashboard_and_the_alerts_use_only_series_that_exist() {
    let (s, port) = (Scene::private(), free_port());
    s.install_crds(&[open_crd("Task")]);
    let operator = s.start(&[&format!("--metrics-port={port}")]);
    s.chain_with(&[s.template(config_map("a: b"))], "rollout: {}");
    s.ready(&s.workload("workload", ""));
    crate::runs::run_template(&s, "");
    s.edit(&crate::runs::runnable(&s, "job", "a"), "spec: {retentionPolicy: {maxSuccessfulRuns: 1}}");
    for value in &["a", "b"] {
        crate::runs::run(&s, value, "True");
    }
    becomes(|| metric(port, r#"platen_runs_pruned_total{limit="count"}"#), 1);
    assert_eq!(
        [metric(port, "platen_runs_created_total"), metric(port, r#"platen_write_decisions_total{outcome="created"}"#)],
        [2, 1]
    );
    assert_eq!(["/healthz", "/readyz"].map(|path| fetch(port, path).unwrap()), ["ok\n"; 2]);

    let page = fetch(port, "/metrics").unwrap();
    assert!(!page.replace(&s.named("chain"), "").contains(&s.ns), "a tenant is a label");
    for file in ["grafana-dashboard.json", "alerts.yaml"] {
        let shipped = std::fs::read_to_string(repository("deploy/monitoring").join(file)).unwrap();
        assert!(yaml(&shipped).is_object());
        let uses: Vec<&str> = shipped.match_indices("platen_").map(|(start, _)| &shipped[start..]).collect();
        assert!(uses.len() >= 5, "{file}");
        for used in uses {
            let (name, rest) = used.split_at(used.find(|c: char| !c.is_ascii_lowercase() && c != '_').unwrap());
            let series =
                page.lines().find(|line| line.strip_prefix(name).is_some_and(|rest| rest.starts_with(['{', ' '])));
            let series = series.unwrap_or_else(|| panic!("{file} uses {name}, which does not exist"));
            if let Some(matcher) = rest.strip_prefix('{') {
                assert_has(series, &format!("{}=", matcher.split(['=', '!']).next().unwrap()));
            }
        }
    }
    assert!(
        operator
            .0
            .log()
            .lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok_and(|entry| entry["level"].is_string()))
    );
}

#[test]
fn it_is_alive_but_not_ready_until_it_has_listed() {
    let (s, port) = (Scene::new(), free_port());
    let proxy = Proxy::start(&s.plane, &s.user);
    proxy.inject(Fault::Refuse(503), "GET /workloads", usize::MAX);
    let _operator = s.start_as(&proxy.user, &[&format!("--metrics-port={port}")]);
    eventually(|| fetch(port, "/healthz"));
    assert_has(&fetch(port, "/readyz").unwrap_err(), "503");
    proxy.heal();
    eventually(|| fetch(port, "/readyz"));
}

#[test]
fn cartographers_flags_are_accepted() {
    let s = Scene::new();
    let limits = ["--max-concurrent-workloads=2", "--max-concurrent-deliveries=2", "--max-concurrent-runnables=2"];
    let operator =
        s.start(&[&["--log-level=debug", "--dev", "--metrics-port=0", "--pprof-port=9999"], &limits[..]].concat());
    s.chain(&[s.template(config_map("a: b"))]);
    s.ready(&s.workload("workload", ""));
    assert_has(&operator.0.log(), " WARN --pprof-port does nothing");
    assert_has(&operator.0.log(), " DEBUG ");
}

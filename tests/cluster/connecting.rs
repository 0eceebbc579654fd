//! Finding a kubeconfig, and its proxies, credentials and impersonation.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::cli_offline::folder;
use crate::scene::*;

/// The scene's own user, with a merge patch to the cluster and the user of its kubeconfig.
fn user_with(s: &Scene, cluster: Value, user: Value) -> User {
    let mut config: Value = serde_json::from_slice(&std::fs::read(&s.user.kubeconfig).unwrap()).unwrap();
    json_patch::merge(&mut config["clusters"][0]["cluster"], &cluster);
    json_patch::merge(&mut config["users"][0]["user"], &user);
    let kubeconfig = s.plane.folder().join(format!("{}.kubeconfig", number()));
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    User { kubeconfig, ..s.user.clone() }
}

#[test]
fn the_proxy_is_the_one_that_kubectl_would_use() {
    let s = Scene::new();
    let tunnel = Tunnel::start(&s.plane);
    let url = |scheme: &str| format!("{scheme}{}", tunnel.address);
    let through = |cluster: Value, variables: &[(&str, &str)]| {
        let mut command = Command::new(BINARY);
        command
            .env_clear()
            .envs(variables.iter().copied())
            .env("KUBECONFIG", user_with(&s, cluster, json!({})).kubeconfig);
        let output = command.args(["workload", "list", "-n", &s.ns]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        std::mem::take(&mut *tunnel.requests.lock()).concat()
    };
    // It reaches loopback too, and is not exempt as such.
    let remote = || json!({ "server": s.plane.url.replace("127.0.0.1", "0.0.0.0"), "tls-server-name": "127.0.0.1" });
    let head = through(remote(), &[("https_proxy", &url("http://user:p%40ss@"))]);
    assert!(
        head.starts_with("CONNECT 0.0.0.0:") && head.contains("Basic dXNlcjpwQHNz") && !head.contains(&s.user.token),
        "{head}"
    );
    assert_has(&through(remote(), &[("HTTPS_PROXY", &url(""))]), "CONNECT");
    assert_eq!(through(remote(), &[("HTTPS_PROXY", &url("http://")), ("NO_PROXY", "example.com,0.0.0.0/8")]), "");
    assert_eq!(through(json!({}), &[("HTTPS_PROXY", &url("http://"))]), "");
    assert_has(&through(json!({ "proxy-url": url("socks5://") }), &[("NO_PROXY", "*")]), "SOCKS5");

    let _operator = s.start_as(&user_with(&s, json!({ "proxy-url": url("http://") }), json!({})), &[]);
    s.stamp(&[config_map("a: b")]);
    assert!(!tunnel.requests.lock().is_empty());
}

#[test]
fn a_plugins_certificate_or_token_is_renewed_when_it_is_refused() {
    let s = Scene::new();
    let (plugin, answer) =
        (s.plane.folder().join(format!("{}.sh", s.ns)), s.plane.folder().join(format!("{}.json", s.ns)));
    std::fs::write(&plugin, format!("#!/bin/sh\ncat {}\n", answer.display())).unwrap();
    std::fs::set_permissions(&plugin, std::fs::Permissions::from_mode(0o755)).unwrap();
    let version = "client.authentication.k8s.io/v1";
    let give = |status: Value| {
        std::fs::write(
            &answer,
            json!({ "apiVersion": version, "kind": "ExecCredential", "status": status }).to_string(),
        )
        .unwrap();
    };
    let certificate = |seconds| {
        let [certificate, key] = s.plane.client_certificate(&s.user.name, Duration::from_secs(seconds));
        json!({ "clientCertificateData": certificate, "clientKeyData": key })
    };
    let user = user_with(
        &s,
        json!({}),
        json!({ "token": null, "exec": { "apiVersion": version, "command": plugin, "interactiveMode": "Never" } }),
    );
    give(json!({ "token": "revoked" }));
    let operator = s.start_as(&user, &[]);
    eventually(|| operator.0.log().contains("Unauthorized").then_some(()).ok_or(operator.0.log()));
    s.chain(&[s.template(config_map("a: $(params.a)$"))]);
    let workload = s.workload("workload", "params: [{name: a, value: one}]");
    eventually(|| {
        give(certificate(4));
        (s.fresh(&s.here(&config_map("")))["data"]["a"] == "one").then_some(()).ok_or(operator.0.log())
    });

    give(certificate(3600));
    // The last short-lived credential has to expire first.
    std::thread::sleep(Duration::from_secs(5));
    s.edit(&workload, "spec: {params: [{name: a, value: two}]}");
    s.holds("a: two");
}

#[test]
fn a_plugin_that_changes_from_a_token_to_a_certificate_between_two_runs_never_leaves_requests_anonymous() {
    let s = Scene::new();
    let version = "client.authentication.k8s.io/v1";
    let [certificate, key] = s.plane.client_certificate(&s.user.name, Duration::from_secs(3600));
    let [plugin, runs, first, later] =
        ["sh", "runs", "first", "later"].map(|it| s.plane.folder().join(format!("{}.{it}", s.ns)));
    for (file, status) in [
        (&first, json!({ "token": "revoked" })),
        (&later, json!({ "clientCertificateData": certificate, "clientKeyData": key })),
    ] {
        std::fs::write(file, json!({ "apiVersion": version, "kind": "ExecCredential", "status": status }).to_string())
            .unwrap();
    }

    let [runs, first, later] = [runs, first, later].map(|path| path.display().to_string());
    std::fs::write(
        &plugin,
        format!("#!/bin/sh\necho >> {runs}\nif [ $(wc -l < {runs}) -le 1 ]; then cat {first}; else cat {later}; fi\n"),
    )
    .unwrap();
    std::fs::set_permissions(&plugin, std::fs::Permissions::from_mode(0o755)).unwrap();
    let exec = json!({ "apiVersion": version, "command": plugin, "interactiveMode": "Never" });
    let _operator = s.start_as(&user_with(&s, json!({}), json!({ "token": null, "exec": exec })), &[]);
    s.stamp(&[config_map("a: b")]);
    assert_eq!(std::fs::read_to_string(runs).unwrap().lines().count(), 2);
}

#[test]
fn the_groups_that_a_kubeconfig_impersonates_are_not_the_tenants() {
    let s = Scene::new();
    s.create_account(&s.ns, "limited");
    s.chain(&[s.template(config_map("a: b"))]);
    let workload = s.workload("workload", "serviceAccountName: limited");
    let user = user_with(
        &s,
        json!({}),
        json!({ "as": "platform", "as-groups": ["system:masters"], "as-uid": "7", "as-user-extra": { "a": ["b"] } }),
    );
    let _operator = s.start_as(&user, &[]);
    assert_has(
        &s.reports(&workload, "False", "TemplateRejectedByAPIServer"),
        &format!("system:serviceaccount:{}:limited", s.ns),
    );
    assert_eq!(s.names("ConfigMap"), NOTHING);
}

/// `platen workload list` as in a Pod, whose own cluster would be another.
fn list_in_a_pod(s: &Scene, kubeconfig: &[&Path]) -> (i32, String) {
    let mut command = Command::new(BINARY);
    command.env_clear().env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", "1");
    command.env("KUBECONFIG", std::env::join_paths(kubeconfig).unwrap());
    let output = command.args(["-n", &s.ns, "workload", "list"]).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_mistake_in_a_kubeconfig_is_an_error_and_a_missing_file_of_several_is_none() {
    let s = Scene::new();
    let folder =
        folder(&[("broken", "clusters: ["), ("empty", "current-context: ''"), ("other", "current-context: typo")]);
    let [broken, empty, other, absent] = ["broken", "empty", "other", "absent"].map(|name| folder.path().join(name));
    let server = |url: &str| user_with(&s, json!({ "server": url }), json!({})).kubeconfig;
    for files in [&[&*absent, &empty, &s.user.kubeconfig][..], &[&server(s.plane.url.trim_start_matches("https://"))]] {
        assert_eq!(list_in_a_pod(&s, files), (0, String::new()));
    }
    for (files, cause) in [
        (&[&*absent][..], "no file of KUBECONFIG exists"),
        (&[&broken, &s.user.kubeconfig], "cannot read"),
        (&[&other, &s.user.kubeconfig], "typo"),
        (&[&empty], "cannot use the kubeconfig"),
        (&[&server("ftp://example.com")], "is no URL"),
        (&[&server("")], "cannot use the kubeconfig"),
        (&[&server("/api")], "kubeconfig"),
    ] {
        let (code, said) = list_in_a_pod(&s, files);
        assert!(code == 2 && said.contains(cause), "{files:?}: {code} {said}");
    }
}

#[test]
fn a_token_file_is_trimmed_and_preferred_and_a_plugin_runs_once_even_in_its_tokens_last_minute() {
    let s = Scene::new();
    let expiry = jiff::Timestamp::now() + Duration::from_secs(55);
    let answer =
        json!({ "kind": "ExecCredential", "status": { "token": s.user.token, "expirationTimestamp": expiry } });
    let folder = folder(&[("token", &format!("{}\r\n", s.user.token)), ("runs", "")]);
    let [token, runs] = ["token", "runs"].map(|name| folder.path().join(name));
    let plugin =
        json!({ "command": "/bin/sh", "args": ["-c", format!("echo >> {}; echo '{answer}'", runs.display())] });
    for user in [json!({ "token": "stale", "tokenFile": token }), json!({ "token": null, "exec": plugin })] {
        assert_eq!(list_in_a_pod(&s, &[&user_with(&s, json!({}), user).kubeconfig]), (0, String::new()));
    }
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "\n");
}

#[test]
fn an_expired_oidc_token_is_refreshed_once_and_kubectl_can_go_on_with_the_new_one() {
    let s = Scene::new();
    let issuer = Issuer::start(&s.plane, s.plane.service_account(&s.ns, "default").token);
    let settings = json!({
        "idp-issuer-url": issuer.url, "idp-certificate-authority": s.plane.folder().join("ca.crt"), "client-id": "platen",
        "id-token": "e30.eyJleHAiOjF9.expired", "refresh-token": "refresh0",
    });
    let user =
        user_with(&s, json!({}), json!({ "token": null, "auth-provider": { "name": "oidc", "config": settings } }));
    let original = std::fs::read(&user.kubeconfig).unwrap();
    for _ in 0..2 {
        assert_eq!(list_in_a_pod(&s, &[&user.kubeconfig]), (0, String::new()));
    }
    let listed = s.plane.kubectl(&["get", "workloads", "-n", &s.ns, "--kubeconfig", user.kubeconfig.to_str().unwrap()]);
    assert!(listed.status.success() && *issuer.refreshes.lock() == 1, "{listed:?}");
    assert_has(&std::fs::read_to_string(&user.kubeconfig).unwrap(), "refresh1");

    std::fs::write(&user.kubeconfig, original).unwrap();
    assert_has(&list_in_a_pod(&s, &[&user.kubeconfig]).1, "cannot refresh the OIDC token");
}

#[test]
fn a_command_can_act_as_someone_else() {
    let s = Scene::new();
    let list = |flags: &[&str]| s.cli(&[flags, &["workload", "list", "-n", &s.ns]].concat());
    assert_has(&list(&["--as", "nobody"]).stderr, r#"User "nobody" cannot list"#);
    assert_eq!(list(&["--as=nobody", "--as-group=system:masters"]).code, 0);
}

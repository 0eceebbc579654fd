//! The read cache is shared between users, and never shows anyone what they may not see.

use std::sync::Arc;

use crate::scene::*;

/// The dashboard, given an administrator's kubeconfig that it must not use.
pub fn serve(s: &Scene, admin: &User, flags: &[&str]) -> Served {
    s.plane.dashboard(BINARY.as_ref(), admin, flags)
}

/// A user with a role's rights in the scene's namespace only.
pub fn member(s: &Scene, name: &str, role: &str) -> (User, Value) {
    s.create_account(&s.ns, name);
    let binding = s.bind(&s.ns, name, role);
    let user = s.plane.service_account(&s.ns, name);
    let api = Api::new(&user.kubeconfig);
    becomes(|| api.call("GET", &api.path("v1", "ConfigMap", &s.ns, ""), None).is_ok(), role == "cluster-admin");
    (user, binding)
}

fn path(s: &Scene, plural: &str) -> String {
    format!("/api/v1/resources/core/v1/{plural}?namespace={}", s.ns)
}

fn outcome(answer: Answer) -> String {
    format!("{} {}", answer.code, answer.header("x-cache")).trim().into()
}

fn count(s: &Scene, user: &User, since: Mark, resource: &str) -> usize {
    s.plane.requests(user, since).iter().filter(|request| request.resource == resource).count()
}

#[test]
fn entries_are_shared_and_every_answer_waits_for_a_review() {
    let s = Scene::new();
    let Served { web, process, .. } = &serve(&s, &s.user, &[]);
    s.apply(&s.here(&config_map("a: b")));
    let ((first, binding), (second, _), (stranger, _)) =
        (member(&s, "first", "cluster-admin"), member(&s, "second", "cluster-admin"), member(&s, "stranger", "none"));
    let (list, mark) = (path(&s, "configmaps"), s.plane.mark());
    assert_eq!(outcome(web.send("GET", &list, &[], "")), "401");
    let answers =
        ["wrong", &first.token, &second.token, &stranger.token, "wrong"].map(|token| outcome(web.get(&list, token)));
    assert_eq!(answers, ["401", "200 miss", "200 hit", "403", "401"]);
    assert_eq!(web.get(&list, &second.token).json()["items"][0]["data"]["a"], "b");
    assert_eq!([count(&s, &second, mark, "selfsubjectaccessreviews"), count(&s, &second, mark, "configmaps")], [2, 0]);

    // A namespace's admin gets nothing outside it, though the entries are there.
    for wide in [path(&s, "namespaces"), path(&s, "nodes"), "/api/v1/resources/core/v1/configmaps".into()] {
        assert_eq!([&s.user, &first].map(|user| web.get(&wide, &user.token).code), [200, 403], "{wide}");
    }
    s.delete(&binding);
    becomes(|| Api::new(&first.kubeconfig).call("GET", &s.path("v1", "ConfigMap", &s.ns, ""), None).is_ok(), false);
    assert_eq!(outcome(web.get(&list, &first.token)), "403");
    assert!(!process.log().contains(&first.token));
}

#[test]
fn a_right_to_one_name_opens_neither_another_nor_the_list() {
    let s = Scene::new();
    let Served { web, .. } = &serve(&s, &s.user, &[]);
    let rules = "[{apiGroups: [''], resources: [configmaps], resourceNames: [mine], verbs: [get]}]";
    s.apply(&object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        &format!("{{metadata: {{name: {}}}, rules: {rules}}}", s.ns),
    ));
    for name in &["mine", "theirs"] {
        s.apply(&s.here(&named_config_map(name, "")));
    }
    let (user, _) = member(&s, "narrow", &s.ns);
    let targets = ["configmaps/mine", "configmaps/theirs", "configmaps", "configmaps/mine%2F..%2Ftheirs"];
    assert_eq!(targets.map(|target| web.get(&path(&s, target), &s.user.token).code), [200, 200, 200, 400]);
    becomes(|| targets.map(|target| web.get(&path(&s, target), &user.token).code), [200, 403, 403, 403]);
}

#[test]
fn nothing_is_served_when_the_review_cannot_be_made() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    let Served { web, .. } = &serve(&s, &proxy.user, &[]);
    let get = || outcome(web.get(&path(&s, "configmaps"), "the proxy has its own"));
    assert_eq!(get(), "200 miss");
    proxy.inject(Fault::Refuse(503), "selfsubjectaccessreviews", 3);
    assert_eq!([get(), get()], ["503", "200 hit"]);
}

#[test]
fn misses_share_one_call_and_refreshes_wait_their_turn() {
    let s = Scene::new();
    let (patient, eager) =
        (serve(&s, &s.user, &["--cache-refresh-debounce=1h"]), serve(&s, &s.user, &["--cache-refresh-debounce=100ms"]));
    let (list, token) = (path(&s, "configmaps"), &s.user.token);
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                for _ in 0..4 {
                    assert_eq!(patient.web.get(&list, token).code, 200);
                }
            });
        }
    });
    assert_eq!(count(&s, &s.user, s.began, "configmaps"), 1);

    let one = path(&s, "configmaps/stamped");
    assert_eq!([&list, &one].map(|path| outcome(eager.web.get(path, token))), ["200 miss", "404"]);
    let created = s.apply(&s.here(&config_map("a: b")));
    assert_eq!(outcome(eager.web.get(&one, token)), "200 miss", "the error was cached");
    becomes(
        || Some(eager.web.get(&list, token)).map(|answer| (answer.text().contains("stamped"), outcome(answer))),
        Some((true, "200 hit".to_owned())),
    );
    s.delete(&created);
    becomes(|| eager.web.get(&one, token).code, 404);
}

#[test]
fn a_reader_can_ask_for_a_fresh_answer_or_a_minimum_version() {
    let s = Scene::new();
    let Served { web, .. } = &serve(&s, &s.user, &["--cache-refresh-debounce=1h"]);
    let (list, token) = (path(&s, "configmaps"), &s.user.token);
    web.get(&list, token);
    let version = text(&s.apply(&s.here(&config_map("a: b")))["metadata"]["resourceVersion"]);
    let seen = |answer: Answer| (answer.text().contains("stamped"), outcome(answer));
    let bypass =
        web.send("GET", &list, &[("authorization", &format!("Bearer {token}")), ("cache-control", "no-cache")], "");
    assert_eq!([seen(bypass), seen(web.get(&list, token))], [(true, "200 bypass".into()), (false, "200 hit".into())]);
    let at_least = |version: &str| seen(web.get(&format!("{list}&resourceVersion={version}"), token));
    assert_eq!([at_least(&version), at_least(&version)], [(true, "200 miss".into()), (true, "200 hit".into())]);
    assert_eq!([at_least("999999999").1, at_least("soon").1], ["504", "400"]);
}

#[test]
fn every_option_is_part_of_the_key_and_stays_text() {
    let s = Scene::new();
    let Served { web, .. } = &serve(&s, &s.user, &[]);
    for name in &["a", "b"] {
        drop(s.apply(&with(s.here(&named_config_map(name, "")), &format!("metadata: {{labels: {{is: {name}}}}}"))));
    }
    let list = |options: &str| web.get(&format!("{}&{options}", path(&s, "configmaps")), &s.user.token).json();
    let next = format!("limit=1&continue={}", text(&list("limit=1")["metadata"]["continue"]));
    for (options, name) in
        [("limit=1", "a"), (&next, "b"), ("labelSelector=is%3Db", "b"), ("fieldSelector=metadata.name%3Da", "a")]
    {
        assert_eq!(
            (&list(options)["items"][0]["metadata"]["name"], list(options)["items"].get(1)),
            (&json!(name), None),
            "{options}"
        );
    }
    assert_eq!(list("labelSelector=a%26watch%3Dtrue")["code"], 400);
    assert_eq!(
        web.get(
            "/api/v1/resources/apiextensions.k8s.io/v1/customresourcedefinitions/workloads.carto.run",
            &s.user.token
        )
        .code,
        200
    );
}

#[test]
fn entries_go_by_count_by_bytes_and_by_age_or_are_never_kept() {
    let s = Scene::new();
    for name in ["a", "b", "c"] {
        s.apply(&s.here(&named_config_map(name, &format!("padding: {}", "x".repeat(400_000)))));
    }
    let get = |served: &Served, name: &str| {
        served.web.get(&path(&s, &format!("configmaps/{name}")), &s.user.token).header("x-cache").to_owned()
    };
    for bound in ["--cache-size=2", "--cache-max-mib=1"] {
        let served = serve(&s, &s.user, &[bound]);
        assert_eq!(
            ["a", "b", "a", "c", "a", "b"].map(|name| get(&served, name)),
            ["miss", "miss", "hit", "miss", "hit", "miss"],
            "{bound}"
        );
    }
    let brief = serve(&s, &s.user, &["--cache-ttl=200ms", "--cache-refresh-debounce=1h"]);
    get(&brief, "a");
    becomes(|| get(&brief, "a"), "miss");
    let off = serve(&s, &s.user, &["--cache-enabled=false"]);
    assert_eq!(["a", "a"].map(|name| get(&off, name)), ["bypass"; 2]);
}

#[test]
fn a_secret_shows_its_keys_only() {
    let s = Scene::new();
    let Served { web, .. } = &serve(&s, &s.user, &[]);
    let copy = json!({ "stringData": { "password": "correct-horse" } }).to_string();
    let mut secret = s.here(&object("v1", "Secret", "stringData: {password: correct-horse}"));
    secret["metadata"]["annotations"] = json!({ "kubectl.kubernetes.io/last-applied-configuration": copy, "kapp.k14s.io/original": copy, "note": "kept" });
    s.create_as("test", &secret).unwrap();
    for target in [
        path(&s, "secrets"),
        path(&s, "secrets/stamped"),
        path(&s, "secrets/stamped").replace("resources", "views/yaml"),
    ] {
        let body = web.get(&target, &s.user.token).text();
        assert!(
            body.contains("password")
                && body.contains("kept")
                && !body.contains("correct-horse")
                && !body.contains("Y29ycmVjdC1ob3JzZQ"),
            "{body}"
        );
    }
}

#[test]
fn entries_never_cross_contexts_and_a_failed_exchange_serves_nothing() {
    let s = Scene::new();
    let users = [0; 4].map(|_| s.plane.new_user());
    let contexts: Vec<_> = users
        .iter()
        .zip(["east", "east", "west"])
        .map(|(user, context)| (format!("Bearer {}", user.token), context))
        .collect();
    let asked = Arc::new(parking_lot::Mutex::new(0));
    let counter = asked.clone();
    let exchange = async move |headers: http::HeaderMap| {
        *counter.lock() += 1;
        contexts
            .iter()
            .find(|(token, _)| headers["authorization"] == token)
            .map(|(_, context)| *context)
            .ok_or(http::StatusCode::INTERNAL_SERVER_ERROR)
    };
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let endpoint = format!("--token-exchange-endpoint=http://{}/exchange", listener.local_addr().unwrap());
    RUNTIME.spawn(
        axum::serve(listener, axum::Router::new().route("/exchange", axum::routing::get(exchange))).into_future(),
    );
    let Served { web, .. } = &serve(&s, &s.user, &["--cluster-context-enabled", &endpoint]);
    let answers = [0, 0, 1, 2, 3, 3].map(|user| outcome(web.get(&path(&s, "configmaps"), &users[user].token)));
    assert_eq!(
        (answers, *asked.lock()),
        (["200 miss", "200 hit", "200 hit", "200 miss", "502", "502"].map(String::from), 5)
    );
}

#[test]
fn the_optional_manifest_binds_no_role() {
    let objects = manifests(&repository("deploy/dashboard.yaml"));
    assert_eq!(
        objects.iter().map(|object| text(&object["kind"])).collect::<Vec<_>>(),
        ["ServiceAccount", "Service", "Deployment"]
    );
    assert_eq!(objects[2].pointer(IMAGE).unwrap(), concat!("platen:", env!("CARGO_PKG_VERSION")));
    let s = Scene::new();
    for object in &objects {
        s.create_as("test", &s.here(object)).unwrap();
    }
}

#[test]
fn what_an_aggregated_api_lists_is_never_shared_and_a_crds_objects_are() {
    let s = Scene::private();
    s.install_crds(&[open_crd("Task")]);
    let _api = AggregatedApi::start(&s.plane);
    let Served { web, .. } = &serve(&s, &s.user, &[]);
    let read = |path: &str| {
        let user = s.plane.new_user();
        let answer = eventually(|| {
            Some(web.get(&format!("/api/v1/resources/{path}"), &user.token))
                .filter(|it| it.code == 200)
                .ok_or(path.into())
        });
        (answer.json()["items"][0]["metadata"]["name"] == *user.name, outcome(answer))
    };
    assert_eq!(
        [0, 1].map(|_| read("projects.example.com/v1/projects")),
        [0, 1].map(|_| (true, "200 bypass".to_owned()))
    );
    assert_eq!([0, 1].map(|_| read("example.com/v1/tasks").1), ["200 miss", "200 hit"]);
}

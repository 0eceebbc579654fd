//! A stage that follows an owner of another cluster.

use crate::scene::*;
use crate::stage::{Build, Stage};

fn kubeconfig_secret(s: &Scene, kubeconfig: &Value) {
    s.apply(&s.here(&with(
        object("v1", "Secret", "metadata: {name: far}"),
        &json!({ "stringData": { "value": kubeconfig.to_string() } }).to_string(),
    )));
}

fn kubeconfig_of(user: &User) -> Value {
    yaml(&std::fs::read_to_string(&user.kubeconfig).unwrap())
}

#[test]
fn stages_share_a_watch_take_up_a_new_secret_and_outlive_the_other_cluster() {
    let far = Scene::private();
    far.install_crds(&[open_crd("Task")]);
    let far_operator = far.start(&[]);
    let b = Build::on(far, "release: {resource: image}");
    b.release("a");
    b.kubectl("create clusterrole reader --verb=list,watch --resource=releases.carto.run");
    let [old, new] = ["old", "new"].map(|name| {
        b.create_account(&b.ns, name);
        b.bind(&b.ns, name, "reader");
        b.plane.service_account(&b.ns, name)
    });

    let s = Scene::new();
    let flag = format!("--allow-cluster={}", b.plane.url);
    let operator = s.start(&[&flag]);
    kubeconfig_secret(&s, &kubeconfig_of(&old));
    let follow = format!("workload: shop, namespace: {}, kubeconfigSecret: far", b.ns);
    let (automatic, manual) =
        (Stage::new(&s, "automatic", &follow), Stage::new(&s, "manual", &format!("{follow}, promotion: Manual")));
    automatic.reports("a", "True");
    s.sees(&manual.owner, "/status/pendingRelease/madeFrom/0/revision", "a");
    assert_eq!(manual.command("promote", &[]).code, 0);
    manual.reports("a", "True");
    assert_eq!(Vec::from_iter(b.plane.requests(&old, b.began).iter().map(|it| &*it.verb)), ["list", "watch"]);

    kubeconfig_secret(&s, &kubeconfig_of(&new));
    b.delete(&b.bind(&b.ns, "old", "reader"));
    becomes(|| b.plane.requests(&new, b.began).len(), 2);
    b.release("b");
    automatic.reports("b", "True");

    drop(far_operator);
    b.plane.apiserver.lock().kill();
    s.condition(&automatic.owner, "UpstreamReady", "False", "UpstreamUnreachable");
    assert!(![&old, &new].iter().any(|user| operator.0.log().contains(&user.token)));
    drop(operator);
    let _operator = s.start(&[&flag]);
    s.delete(&automatic.task());
    automatic.reports("b", "True");
    s.ready(&automatic.owner);
}

#[test]
fn a_kubeconfig_that_would_run_read_or_reach_something_else_is_refused_unused() {
    let s = Scene::new();
    let (reader, stage) = (s.plane.new_user(), Stage::new(&s, "production", "workload: shop, kubeconfigSecret: far"));
    let refusal = |part: &str| {
        becomes(|| s.condition(&stage.owner, "UpstreamReady", "False", "KubeconfigRefused").contains(part), true);
        assert!(!s.fresh(&stage.owner).to_string().contains(&reader.token));
    };
    let operator = s.start(&[]);
    refusal("does not exist");
    kubeconfig_secret(&s, &kubeconfig_of(&reader));
    refusal("--allow-cluster");
    drop(operator);

    let mut with_a_file = kubeconfig_of(&reader);
    with_a_file["users"][0]["user"]["tokenFile"] = json!(reader.kubeconfig);
    kubeconfig_secret(&s, &with_a_file);
    let _operator = s.start(&[&format!("--allow-cluster={}", s.plane.url)]);
    refusal("it has [tokenFile]");
    assert!(s.plane.requests(&reader, s.began).is_empty());
}

//! Instances beside Platen's other features: rollouts over shards, the commands, and the page.

use std::path::Path;

use crate::rollouts::CANARY;
use crate::scene::*;

#[test]
fn a_rollout_over_two_shards_keeps_every_revisions_fields_and_the_stable_defaults() {
    let s = Scene::private();
    let _shards = ["tier=canary", "tier!=canary"].map(|selector| s.start(&[&format!("--shard-selector={selector}")]));
    let rollout = &format!("rollout: {{quietPeriod: 200ms, waves: [{CANARY}, {{name: rest, approval: true}}]}}");
    let chain =
        s.define("chain", "{name: size, default: 1}, {name: old, required: false, schema: {type: string}}", rollout);
    s.serves(&chain);
    let [canary, other] = ["canary", "other"].map(|name| s.open_shop(name, "image: a"));
    s.edit(&canary, "metadata: {labels: {tier: canary}}");
    s.sees(&chain, "/status/rollout/owners/total", 2);
    let all = |name: &str| text(&s.find(&named_config_map(name, ""))["data"]["all"]);
    let before = all("other");

    s.define("chain", "{name: size, default: 2}, {name: new, default: x}", rollout);
    s.sees(&chain, "/status/rollout/phase", "AwaitingApproval");
    assert_eq!((all("canary"), all("other")), (r#"{"image":"a","new":"x","size":1}"#.into(), before));
    let fields = s.fields_of_shops();
    assert_eq!(
        (&fields["size"]["default"], &fields["new"], fields["old"].is_object()),
        (&json!(1), &yaml("type: string"), true)
    );

    assert_eq!(s.cli(&["rollout", "approve", &s.named("chain")]).code, 0);
    s.sees(&chain, "/status/rollout/phase", "Complete");
    becomes(|| s.fields_of_shops().get("old").is_none() && s.fields_of_shops()["size"]["default"] == 2, true);
    assert_eq!(all("other"), all("canary"));

    s.edit(&other, "spec: {new: mine}");
    s.observed(&other);
    let stable = s.fresh(&chain)["status"]["rollout"]["stable"].clone();
    s.define("chain", "{name: size, default: 2}", rollout);
    s.condition(&chain, "KindReady", "False", "BreakingChange");
    s.rest();
    s.sees(&chain, "/status/rollout/target", stable);
    s.ready(&other);
}

#[test]
fn the_commands_and_the_page_know_an_instance() {
    let s = Scene::private();
    let _operator = s.start(&[]);
    let chain = s.define("chain", "{name: size, default: 1}", "defines: {shortNames: [sh]}");
    s.serves(&chain);
    let cli = |line: &str| s.cli(&Vec::from_iter(line.split(' ').chain(["-n", &s.ns])));
    let applied = eventually(|| {
        Some(cli("workload apply sh/corner -p image=1 -p size=3 --wait"))
            .filter(|it| it.code == 0)
            .ok_or("refused".into())
    });
    assert_has(&applied.stdout, "create configmaps/corner");
    s.sees(&s.shop("corner", ""), "/spec", json!({ "image": "1", "size": 3 }));
    assert_has(&cli("workload apply shop/corner --git-branch main").stderr, "--param");
    assert_has(&cli("workload list").stdout, "shop/corner");
    assert_has(&cli("tree shops.apps.carto.run/corner").stdout, "configmaps/corner");
    assert_has(&cli("tree shpo/corner").stderr, "did you mean [shop]?");
    assert_has(&s.cli(&["chains"]).stdout, "for the kind Shop of apps.carto.run/v1alpha1");

    let diff = |object: Value| {
        let file = s.plane.folder().join("edit.json");
        std::fs::write(&file, object.to_string()).unwrap();
        cli(&format!("diff -f {}", file.display()))
    };
    let edited = diff(s.shop("corner", "image: b"));
    assert!(edited.code == 1 && edited.stdout.contains(r#"{"image":"b","size":1}"#), "{edited}");
    assert_has(&diff(s.shop("corner", "image: b, sise: 1")).stderr, "did you mean [size]?");
    let harmful =
        diff(with(chain, "{metadata: {managedFields: null}, spec: {params: [{name: image, required: true}]}}"));
    assert!(harmful.code == 2 && harmful.stdout.contains("would lose spec.size"), "{harmful}");

    let Served { web, .. } = &s.plane.dashboard(Path::new(BINARY), &s.user, &[]);
    let view = |path: &str| web.get(&format!("/api/v1/views/{path}"), &s.user.token).json();
    assert_eq!(view("owners")["rows"][0]["kind"], "Shop.apps.carto.run");
    assert_eq!(
        view(&format!("owners/Shop.apps.carto.run/{}/corner", s.ns))["tree"]["resources"][0]["object"],
        "configmaps/corner"
    );
}

#[test]
fn what_init_writes_passes_lint_and_its_test_and_is_served() {
    let s = Scene::private();
    let folder = &s.plane.folder().join("new");
    assert_eq!(platen(s.plane.folder(), &["init", "new", "--kind", "Site"]).code, 0);
    for command in [&["lint", "--strict", "-R", "-f", "."][..], &["test", "."], &["test", "test"]] {
        let ran = platen(folder, command);
        assert_eq!(ran.code, 0, "{ran}");
    }
    std::fs::write(folder.join("test/instance.yaml"), s.shop("a", "imag: b").to_string().replace("Shop", "Site"))
        .unwrap();
    assert_has(&platen(folder, &["test", "."]).stdout, "did you mean [image]?");
    assert_has(&platen(folder, &["init"]).stderr, "exists already");

    let _operator = s.start(&[]);
    let chain = s.apply(&manifests(&folder.join("site.yaml"))[0]);
    s.serves(&chain);
    s.condition(&chain, "Checked", "True", "Ready");
}

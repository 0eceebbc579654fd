//! What a blueprint reads: with the tenant's rights, by watch, and masked where it is secret.

use crate::scene::*;

const OWN: &str = "${workload.metadata.name}";

fn reads(read: &str) -> String {
    format!("reads: [{{name: r, apiVersion: v1, {read}}}]")
}

#[test]
fn owners_that_have_one_account_share_one_request_for_each_change() {
    let (s, operator) = Scene::running();
    let gets = |mark| s.calls(mark, "configmaps").iter().filter(|call| **call != "write").count();
    let settings = s.apply(&s.here(&named_config_map("settings", "a: first")));
    let body = task(&format!("{{metadata: {{name: '{OWN}'}}, spec: {{input: '${{reads.r.data.a}}'}}}}"));
    s.chain_with(&[s.cel("r0", body, "")], &reads("kind: ConfigMap, objectName: settings"));
    let owners = ["a", "b", "c"].map(|name| s.workload(name, ""));
    crate::runs::remain(&s, ["first"; 3]);
    s.edit(&settings, "data: {a: second}");
    crate::runs::remain(&s, ["second"; 3]);
    for owner in &owners {
        s.poke(owner);
    }
    assert_eq!(gets(s.began), 2);
    let (_operator, mark) = s.restart(operator, "tasks");
    assert_eq!(s.calls(mark, ""), ["get"]);
    s.delete(&settings);
    assert_has(&s.reports(&owners[0], "False", "ReadFailed"), "settings] does not exist");
    crate::runs::remain(&s, ["second"; 3]);
}

#[test]
fn labels_give_a_list_that_follows_the_cluster_as_far_as_the_account_may() {
    let (s, _operator) = Scene::running();
    let resources = [s.cel("r0", config_map("a: '${reads.r.map(it, it.metadata.name).join()}'"), "")];
    s.chain_with(&resources, &reads("kind: ConfigMap, matchLabels: {peer: 'yes'}"));
    let workload = s.given("");
    s.holds("a: ''");
    let peer = |name| s.apply(&s.here(&with(named_config_map(name, ""), "metadata: {labels: {peer: 'yes'}}")));
    let [last, _] = ["z", "a"].map(peer);
    s.holds("a: az");
    s.edit(&last, "metadata: {labels: null}");
    s.holds("a: a");
    // That nothing is there is not for this account to know either.
    for sought in ["matchLabels: {peer: 'yes'}", "objectName: absent, optional: true"] {
        s.chain_with(&resources, &reads(&format!("kind: ConfigMap, namespace: kube-system, {sought}")));
        s.rest();
        assert_has(&s.reports(&workload, "False", "ReadFailed"), "forbidden");
    }
    s.holds("a: a");
}

#[test]
fn only_what_is_made_from_a_secret_is_masked_and_no_name_or_key_can_be() {
    let (s, operator) = Scene::running();
    s.apply(&s.here(&object("v1", "Secret", "stringData: {word: quince}")));
    let word = "string(base64.decode(reads.r.data.word))";
    let named = |name: &str| named_config_map(name, "a: b");
    let program = "#@ load('@ytt:data', 'data')\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: #@ data.values.reads.r.data.word.lower()[:0] + 'ytt'";
    s.carto("ClusterTemplate", "ytt", json!({ "ytt": program }));
    let resources = [
        s.cel("copy", config_map(&format!("a: '${{{word}}}'")), "outputs: {a: self.data.a}"),
        s.cel("plain", named("for-${reads.r.metadata.name}"), "outputs: {a: self.data.a}"),
        json!({ "name": "ytt", "templateRef": { "kind": "ClusterTemplate", "name": s.named("ytt") } }),
        s.cel(
            "refused",
            with(named("refused"), &format!("metadata: {{labels: {{a: '${{{word}.upperAscii()}} !'}}}}")),
            "",
        ),
        s.cel("name", named("${hash.sha256(reads.r.data.word)}"), ""),
        with(s.template(named("$(inputs.c.a)$")), "inputs: [{name: c, resource: copy}]"),
        with(s.cel("keys", named("keys"), ""), &format!("forEach: {{items: '[{word}]'}}")),
    ];
    let outputs = format!("outputs: {{hidden: '{word}.size()', shown: resources.plain.a}}");
    s.chain_with(&resources, &format!("{{{}, {outputs}}}", reads("kind: Secret, objectName: stamped")));
    let workload = s.given("");
    s.holds("a: quince");
    let status = s.fresh(&workload)["status"].take();
    assert_eq!(status["outputs"], json!({ "hidden": "<masked>", "shown": "b" }));
    let all = status["resources"].as_array().unwrap();
    assert_eq!(Vec::from_iter(all[..3].iter().map(|it| it["lastApplied"].is_string())), [false, true, false]);
    for it in &all[4..] {
        assert_has(&it["conditions"].to_string(), "made from a Secret");
    }
    let shown = format!("{status} {:?} {}", s.events(&workload), operator.0.log());
    assert!(!shown.to_lowercase().contains("quince") && !shown.contains("cXVpbmNl"), "{shown}");
}

//! Secret data never reaches a status, an event or a log, and neither does a digest of it.

use crate::scene::*;

fn assert_untold(s: &Scene, operator: &Operator, owner: &Value) {
    let told = format!("{} {:?} {}", s.fresh(owner)["status"], s.events(owner), operator.0.log());
    for secret in ["correct-horse", "Y29ycmVjdC1ob3JzZQ", "31415926", "lastApplied", "sha256:"] {
        assert!(!told.contains(secret), "[{secret}] is in: {told}");
    }
}

#[test]
fn a_key_removed_from_string_data_goes_even_while_the_operator_is_down() {
    let (s, operator) = Scene::running();
    let secret = |data| object("v1", "Secret", &format!("stringData: {{{data}}}"));
    s.stamp(&[secret("a: x, b: x, c: x")]);
    s.template(secret("a: x, b: x"));
    s.sees(&secret(""), "/data", yaml("{a: eA==, b: eA==}"));
    drop(operator);
    s.template(secret("a: x"));
    let _operator = s.start(&[]);
    s.sees(&secret(""), "/data", yaml("a: eA=="));
}

#[test]
fn neither_a_secret_nor_what_is_rendered_from_it_is_told() {
    let (s, operator) = Scene::running();
    let secret = |data: &str| {
        s.template_of("ClusterConfigTemplate", "secret", object("v1", "Secret", data), "configPath: .data.password")
    };
    let copy = |data| {
        with(
            s.template_of("ClusterConfigTemplate", "copy", config_map(data), "configPath: .data"),
            "configs: [{name: c, resource: secret}]",
        )
    };
    s.chain(&[secret("stringData: {password: correct-horse}"), copy("copy: $(config)$")]);
    let workload = s.workload("workload", "");
    s.holds("copy: Y29ycmVjdC1ob3JzZQ==");
    s.ready(&workload);
    s.sees(&workload, "/status/resources/1/outputs/0/preview", "<masked>");
    s.rest();
    assert_untold(&s, &operator, &workload);
    let (operator, mark) = s.restart(operator, "configmaps");
    assert_eq!(s.calls(mark, ""), NOTHING);

    secret("stringData: {password: correct-horse-2}");
    s.event(&workload, "[secret] found a new output");
    copy("copy: ['$(config)$']");
    s.event(&workload, ".data.copy");
    for (mistake, cause) in
        [("stringData: {pin: 31415926}", ".stringData.pin"), ("data: {key: [correct-horse]}", ".data.key")]
    {
        secret(mistake);
        s.event(&workload, cause);
        let chain = s.get(CARTO, "ClusterSupplyChain", "", &s.named("chain"));
        becomes(|| s.fresh(&chain)["status"].to_string().contains(&format!("{} needs a string", &cause[1..])), true);
        assert_untold(&s, &operator, &chain);
    }
    assert_untold(&s, &operator, &workload);
}

#[test]
fn a_run_that_is_a_secret_leaves_nothing_to_guess_by_and_is_still_not_repeated() {
    let (s, operator) = Scene::running();
    let body =
        object("v1", "Secret", "{metadata: {name: null, generateName: run-}, stringData: {password: correct-horse}}");
    s.template_of("ClusterRunTemplate", "run", body, "outputs: {password: .data.password}");
    let runnable = s.carto("Runnable", "job", json!({ "runTemplateRef": { "name": s.named("run") } }));
    s.sees(&runnable, "/status/outputs/password", "<masked>");
    let run = s.list("v1", "Secret", &s.ns).remove(0);
    let of_its_content = text(&run["metadata"]["annotations"]["carto.run/run-digest"]);
    assert!(!s.fresh(&runnable).to_string().contains(&of_its_content));
    s.delete(&run);
    s.ready(&runnable);
    assert_untold(&s, &operator, &runnable);
    s.rest();
    let (_operator, mark) = s.restart(operator, "secrets");
    assert_eq!((s.calls(mark, ""), s.names("Secret").len()), (vec![], 0));
}

#[test]
fn diff_hides_a_secret_that_an_edit_stops_using() {
    let (s, operator) = Scene::running();
    let secret = object("v1", "Secret", "stringData: {password: correct-horse}");
    let vault = s.template_of("ClusterConfigTemplate", "vault", secret, "configPath: .data.password");
    s.chain(&[vault, with(s.template(config_map("a: $(config)$")), "configs: [{name: c, resource: vault}]")]);
    s.ready(&s.workload("workload", ""));
    drop(operator);
    s.chain(&[s.template_of("ClusterTemplate", "renamed", config_map("a: public"), "")]);
    let foreseen = json!(crate::cli_cluster::forecast(&s, &[]).unwrap()).to_string();
    assert!(foreseen.contains("/data/a") && !foreseen.contains("Y29ycmVjdC1ob3JzZQ"), "{foreseen}");
}

#[test]
fn an_earlier_run_of_a_secret_stays_masked_when_the_runnable_selects_something_else() {
    const ENCODED: &str = "Y29ycmVjdC1ob3JzZQ==";
    let (s, operator) = Scene::running();
    for (kind, value) in [("Secret", ENCODED), ("ConfigMap", "public")] {
        s.apply(&s.here(&object(
            "v1",
            kind,
            &format!("{{metadata: {{labels: {{pick: me}}}}, data: {{a: '{value}'}}}}"),
        )));
    }
    crate::runs::run_template(&s, "spec: {input: $(selected.data.a)$}");
    let selector = "selector: {resource: {apiVersion: v1, kind: Secret}, matchingLabels: {pick: me}}";
    let owner = s.carto("Runnable", "job", with(json!({ "runTemplateRef": { "name": s.named("run") } }), selector));
    crate::runs::unfinished(&s, ENCODED);
    s.observed(&s.edit(&owner, "spec: {selector: {resource: {kind: ConfigMap}}}"));
    let (operator, _) = s.restart(operator, "tasks");
    crate::runs::finish(&s, ENCODED, "True");
    s.sees(&owner, "/status/outputs/result", "<masked>");
    assert_untold(&s, &operator, &owner);
    crate::runs::finish(&s, "public", "True");
    s.sees(&owner, "/status/outputs/result", "public");
}

#[test]
fn only_the_fields_that_are_made_from_a_secrets_values_are_masked() {
    let (s, operator) = Scene::running();
    s.apply(&s.here(&object("v1", "Secret", "{metadata: {name: db}, stringData: {password: 'correct-horse \"x\"'}}")));
    let reads = "reads: [{name: db, apiVersion: v1, kind: Secret, objectName: db}]";
    let password = "string(base64.decode(reads.db.data.password))";
    let body = config_map(&format!("name: '${{reads.db.metadata.name}}', password: '${{{password}}}'"));
    s.chain_with(&[s.cel("app", body.clone(), "outputs: {name: self.data.name, password: self.data.password}")], reads);
    let workload = s.workload("workload", "");
    s.sees(&workload, "/status/resources/0/outputs/0/preview", "db\n");
    s.sees(&workload, "/status/resources/0/outputs/1/preview", "<masked>");

    // The server quotes a label's value, and a key, with escapes.
    for labels in [format!("{{a: '${{{password}}}'}}"), format!("'${{{{{password}: \"b\"}}}}'")] {
        s.cel("app", body.clone(), "");
        s.ready(&workload);
        s.cel("app", with(body.clone(), &format!("metadata: {{labels: {labels}}}")), "");
        assert_has(&s.reports(&workload, "False", "TemplateRejectedByAPIServer"), "<masked>");
        s.rest();
        let told = format!("{} {:?} {}", s.fresh(&workload)["status"], s.events(&workload), operator.0.log());
        assert!(!told.contains("horse"), "{told}");
    }
}

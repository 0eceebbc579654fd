//! `carto.run/generate`: a password is made once, and is never shown.

use crate::scene::*;

fn secret(name: &str, more: &str) -> Value {
    let annotations = "{carto.run/generate: 'password,token', carto.run/on-immutable: replace}";
    let body =
        format!("{{metadata: {{name: {name}, annotations: {annotations}}}, stringData: {{user: '${{params.user}}'}}}}");
    with(object("v1", "Secret", &body), more)
}

fn generated(s: &Scene, name: &str) -> [String; 2] {
    let data = &s.find(&secret(name, ""))["data"];
    [text(&data["password"]), text(&data["token"])]
}

#[test]
fn passwords_outlast_edits_renames_replacements_and_restarts() {
    let (s, operator) = Scene::running();
    let chain = |name: &str, more: &str| s.chain(&[inline("db", secret(name, more), "")]);
    chain("db", "");
    let workload = s.given("user: a");
    let first = generated(&s, "db");
    assert!(first[0].len() == 44 && first[0] != first[1], "{first:?}");

    s.given("user: b");
    s.sees(&secret("db", ""), "/data/user", "Yg==");
    chain("renamed", "");
    becomes(|| s.names("Secret"), ["renamed"]);
    chain("renamed", "type: example.com/other");
    s.sees(&secret("renamed", ""), "/type", "example.com/other");
    s.rest();
    let (operator, mark) = s.restart_without_status(operator, &workload);
    assert_eq!((s.writes(mark, "secrets"), generated(&s, "renamed")), (0, first.clone()));

    let diff = s.cli(&["diff", "-n", &s.ns]);
    assert_eq!(diff.code, 0, "{diff}");
    let shown = format!("{} {:?} {diff} {}", s.fresh(&workload), s.events(&workload), operator.0.log());
    assert!(!shown.contains(&first[0]) && s.warnings(&workload).is_empty(), "{shown}");
}

#[test]
fn a_deleted_secret_gets_new_passwords_with_a_warning() {
    let (s, _operator) = Scene::running();
    s.chain(&[inline("db", secret("db", ""), "")]);
    let workload = s.given("user: a");
    let first = generated(&s, "db");
    s.delete(&s.find(&secret("db", "")));
    s.event(&workload, "Warning PasswordsRegenerated");
    assert_ne!(generated(&s, "db")[0], first[0]);
}

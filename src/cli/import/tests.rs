//! Each feature of a definition, and what it becomes. `tests/cluster/kro.rs` has what a cluster makes of that.

use serde_json::{Value, json};

use super::chain::translate;
use super::plural;
use crate::object::{Key, meta};
use crate::testing::yaml;

fn imported(schema: &str, resources: &str) -> Result<Value, String> {
    let definition = yaml(&format!(
        "{{metadata: {{name: a}},
            spec: {{schema: {{apiVersion: v1, kind: Shop, {schema}}}, resources: [{resources}]}}}}"
    ));
    let translated =
        translate(&definition, &Key::new("platform", "stamper"), false).map_err(|error| error.to_string())?;
    let translated = super::validate(translated, &super::Schemas::new().unwrap()).map_err(|error| error.to_string())?;
    assert_eq!(yaml(&crate::object::yaml::to_source(&translated.chain)), translated.chain);
    Ok(translated.chain["spec"].clone())
}

fn config_map(id: &str, name: &str, more: &str) -> String {
    format!("{{id: {id}, template: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: '{name}'}}}}, {more}}}")
}

/// What a string in a template becomes, beside the resources `db` and `token`.
fn rewritten(text: &str) -> Result<String, String> {
    let secret = "{id: token, externalRef: {apiVersion: v1, kind: Secret, metadata: {name: token}}}";
    let own = format!("{{id: app, template: {{apiVersion: example.com/v1, kind: Task, spec: {}}}}}", json!(text));
    let chain = imported(
        "spec: {name: string, list: '[]integer'}",
        &[own, config_map("db", "db", ""), secret.into()].join(", "),
    )?;
    Ok(meta::text(&chain["resources"][0]["object"]["spec"]).into())
}

#[test]
fn a_field_of_the_schema_becomes_a_param() {
    let cases = [
        ("string", "{required: false, schema: {type: string}}"),
        (
            r#"'string | required=true description="a \"b\" c" pattern="^\d|x$"'"#,
            r#"{required: true, description: 'a "b" c', schema: {type: string, pattern: '^\d|x$'}}"#,
        ),
        ("'integer | required=true default=2'", "{default: 2}"),
        ("'float | default=1 minimum=0.5'", "{default: 1, schema: {type: number, minimum: 0.5}}"),
        (r#"'string | enum="a, 1" default=1'"#, "{default: '1', schema: {type: string, enum: [a, '1']}}"),
        (
            r#"'[]string | uniqueItems=true default=["a", "b"]'"#,
            "{default: [a, b], schema: {type: array, items: {type: string}, x-kubernetes-list-type: set}}",
        ),
        (
            "'map[string][]Port'",
            "{required: false, schema: {type: object, additionalProperties: {type: array,
            items: {type: integer, maximum: 9}}}}",
        ),
        ("Port", "{required: true, schema: {type: integer, maximum: 9}}"),
        (
            "{b: 'boolean | default=true'}",
            "{default: {}, schema: {type: object, properties: {b: {type: boolean, default: true}}}}",
        ),
        (
            "{b: 'boolean | default=true', c: Port}",
            "{required: false, schema: {type: object, required: [c],
            properties: {b: {type: boolean, default: true}, c: {type: integer, maximum: 9}}}}",
        ),
        (
            r#"'string | validation="size(self) > 1"'"#,
            "{required: false, schema: {type: string, x-kubernetes-validations: [{rule: size(self) > 1}]}}",
        ),
    ];
    for (field, expected) in cases {
        let chain =
            imported(&format!("types: {{Port: 'integer | required=true maximum=9'}}, spec: {{a: {field}}}"), "")
                .unwrap();
        let mut expected = yaml(expected);
        expected["name"] = "a".into();
        assert_eq!(chain["params"][0], expected, "{field}");
    }
}

#[test]
fn an_expression_keeps_its_meaning() {
    let cases = [
        ("${schema.spec.name}-${ schema.metadata.name }", "${params.name}-${ owner.metadata.name }"),
        (r#"${schema["spec"].name + "schema.spec"}"#, r#"${params.name + "schema.spec"}"#),
        ("${has(schema.spec) && has(schema.spec.name)}", "${has(owner.spec) && has(params.name)}"),
        ("${schema.spec.list.map(db, db + 1)} ${db.?data.a}", "${params.list.map(db, db + 1)} ${objects.db.?data.a}"),
        ("${true ? omit() : 1}", "${true ? optional.none() : 1}"),
        (
            "${hash.sha256(json.marshal({'a': db.data}))}",
            "${hex.decode(hash.sha256(json.encodeEscaped({'a': objects.db.data})))}",
        ),
        (
            "${lists.removeAtIndex(schema.spec.list, 1)}",
            "${(params.list.slice(0, 1) + params.list.slice(1 + 1, size(params.list)))}",
        ),
        ("${string(token.data.key)}", "${string(base64.decode(reads.token.data.key))}"),
        ("$${schema.spec.name} $(a)$", r#"${"$"}${params.name} $(a)$"#),
    ];
    for (text, expected) in cases {
        assert_eq!(rewritten(text).as_deref(), Ok(expected));
    }
}

#[test]
fn what_would_differ_is_refused_at_its_place() {
    let expressions = [
        (
            "${schema.spec.list.map(params, schema.spec.name)}",
            "spec.resources.0.template.spec: it gives the name [params]",
        ),
        ("${token.?data.key}", "name the key plainly"),
        ("${json.unmarshal(db.data.a) / 2}", "divide differently"),
        ("${bd.data}", "did you mean [db]?"),
        ("${nonsense(1)}", "there is no function [nonsense]"),
    ];
    for (text, expected) in expressions {
        assert!(rewritten(text).is_err_and(|error| error.contains(expected)), "{text}: {:?}", rewritten(text));
    }
    let external = |metadata: &str, more: &str| {
        format!("{{id: a, externalRef: {{apiVersion: v1, kind: Secret, metadata: {metadata}}}, {more}}}")
    };
    let definitions = [
        ("spec: {a: strng}", String::new(), "spec.schema.spec.a: there is no type [strng]: did you mean [string]?"),
        ("spec: {a: 'string | defalt=1'}", String::new(), "did you mean [default]?"),
        ("types: {A: {b: A}}, spec: {a: A}", String::new(), "or in a cycle"),
        ("novelty: 1", String::new(), "unknown field `novelty`"),
        ("status: {conditions: '${a.data}'}", config_map("a", "a", ""), "spec.schema.status.conditions"),
        ("status: {p: '${string(a.data.p)}'}", external("{name: a}", ""), "never shows a Secret's data"),
        ("", external("{name: a}", "readyWhen: ['${true}']"), "spec.resources.0.readyWhen"),
        ("", external("{selector: {}}", ""), "give it a namespace"),
    ];
    for (schema, resources, expected) in definitions {
        let outcome = imported(schema, &resources);
        assert!(outcome.as_ref().is_err_and(|error| error.contains(expected)), "{schema} {resources}: {outcome:?}");
    }
}

#[test]
fn conditions_collections_and_the_status_become_their_counterparts() {
    let resources = [
        config_map(
            "db",
            "db",
            "readyWhen: ['${has(db.data)}', '${true || false}'], includeWhen: ['${schema.spec.use}']",
        ),
        config_map("grid", "${db.metadata.name}-${x}-${z}", "forEach: [{x: '${schema.spec.xs}'}, {z: '${[\"a\"]}'}]"),
        config_map("row", "r-${x}", "forEach: [{x: '${schema.spec.xs}'}], readyWhen: ['${has(each.data)}']"),
    ];
    let schema =
        "spec: {use: boolean, xs: '[]string'}, status: {of: {rows: '${size(row)}', db: 'at ${db.metadata.name}'}}";
    let chain = imported(schema, &resources.join(", ")).unwrap();
    let expected = [
        ("/resources/0/when", json!("params.use")),
        ("/resources/0/healthRule/cel/healthy", json!("has(self.data) && (true || false)")),
        ("/resources/1/dependsOn", json!(["db"])),
        ("/resources/1/healthRule", json!({ "alwaysHealthy": {} })),
        ("/resources/1/forEach/items", json!(r#"params.xs.map(x, (["a"]).map(z, {"x": x, "z": z})).flatten(1)"#)),
        ("/resources/1/forEach/key", json!(r#"objects.db.metadata.name + "-" + item.x + "-" + item.z"#)),
        ("/resources/2/forEach", json!({ "items": "params.xs" })),
        (
            "/outputs",
            json!({
                "of.db": r#""at " + objects.db.metadata.name"#,
                "of.rows": "size(params.xs.map(item, objects.row[string(item)]))",
            }),
        ),
    ];
    for (pointer, value) in expected {
        assert_eq!(chain.pointer(pointer), Some(&value), "{pointer}");
    }
}

#[test]
fn a_kind_gets_the_plural_that_kro_gives_it() {
    let kinds = [
        "WebApp",
        "Box",
        "Policy",
        "Gateway",
        "Redis",
        "Index",
        "Repo",
        "Salesperson",
        "Alias",
        "EKSStatus",
        "Shelf",
        "Metadata",
    ];
    let plurals = [
        "webapps",
        "boxes",
        "policies",
        "gateways",
        "redis",
        "indices",
        "repoes",
        "salespeople",
        "aliases",
        "eksstatuses",
        "shelves",
        "metadata",
    ];
    assert_eq!(kinds.map(plural::of), plurals);
}

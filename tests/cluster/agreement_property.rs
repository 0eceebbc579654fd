//! `render`, `diff` and the operator give the same objects, and fail in the same words, on generated chains.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::scene::*;

const CHAINS: u64 = 8;
const KINDS: [(&str, &str, &str); 3] = [
    ("ClusterSourceTemplate", "sources", "url"),
    ("ClusterImageTemplate", "images", "image"),
    ("ClusterConfigTemplate", "configs", "config"),
];

/// The files of one chain and its Workload: tags and ytt, inputs, params, options, pass-throughs and mistakes.
fn generate(s: &Scene, name: &str, rng: &mut Rng) -> Vec<Value> {
    let own = |kind: &str, name: &str, spec| json!({ "apiVersion": CARTO, "kind": kind, "metadata": { "name": s.named(name) }, "spec": spec });
    let (mut files, mut resources, mut sorts) = (Vec::new(), Vec::new(), Vec::<usize>::new());
    for index in 0..rng.usize(2..7) {
        let (part, sort) = (format!("{name}-{index}"), rng.usize(..3));
        let mut resource =
            json!({ "name": format!("r{index}"), "templateRef": { "kind": KINDS[sort].0, "name": s.named(&part) } });
        let mut paths = vec!["workload.metadata.name".to_owned(), "params.size".into()];
        let provider = (index > 0).then(|| rng.usize(..index));
        if let Some(provider) = provider {
            let (_, inputs, output) = KINDS[sorts[provider]];
            resource[inputs] = json!([{ "name": "given", "resource": format!("r{provider}") }]);
            paths.push(format!("{inputs}.given.{output}"));
        }
        if rng.u8(..10) == 0 {
            paths.push("params.undeclared".into());
        }
        if rng.bool() {
            resource["params"] = json!([{ "name": "size", ["value", "default"][rng.usize(..2)]: index }]);
        }
        if provider.is_some_and(|provider| sorts[provider] == sort) {
            let when = |operator| json!({ "matchFields": [{ "key": "spec.image", "operator": operator }] });
            let options = json!([{ "name": s.named(&part), "selector": when("Exists") }, { "passThrough": "given", "selector": when("DoesNotExist") }]);
            resource["templateRef"] = json!({ "kind": KINDS[sort].0, "options": options });
        }
        let mut spec = if rng.u8(..3) == 0 {
            let value = Vec::from_iter(paths.iter().map(|path| format!("str(data.values.{path})"))).join(" + ");
            json!({ "ytt": format!("#@ load('@ytt:data', 'data')\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {part}}}\ndata:\n  value: #@ {value}\n") })
        } else {
            json!({ "template": named_config_map(&part, &format!("value: 'of $({})$'", paths.join(")$ $("))) })
        };
        spec["params"] = json!([{ "name": "size", "default": "small" }]);
        for field in &[["urlPath", "revisionPath"], ["imagePath"; 2], ["configPath"; 2]][sort] {
            spec[field] = ".data.value".into();
        }
        files.push(own(KINDS[sort].0, &part, spec));
        resources.push(resource);
        sorts.push(sort);
    }
    files.push(own(
        "ClusterSupplyChain",
        name,
        json!({ "selector": { "chain": s.named(name) }, "resources": resources }),
    ));
    let spec = [json!({}), json!({ "image": "app" }), json!({ "params": [{ "name": "size", "value": "large" }] })]
        [rng.usize(..3)]
    .clone();
    let metadata = json!({ "name": name, "namespace": s.ns, "labels": { "chain": s.named(name) } });
    files.push(json!({ "apiVersion": CARTO, "kind": "Workload", "metadata": metadata, "spec": spec }));
    files
}

fn contents(objects: impl IntoIterator<Item = Value>) -> BTreeMap<String, Value> {
    objects
        .into_iter()
        .map(|it| (text(&it["metadata"]["name"]), json!([it["metadata"]["labels"], it["data"]])))
        .collect()
}

#[test]
fn render_diff_and_the_operator_agree() {
    let (s, file) = (Scene::new(), tempfile::NamedTempFile::new().unwrap());
    let rng = &mut Rng::with_seed(seed());
    let files: Vec<Value> = (0..CHAINS).flat_map(|index| generate(&s, &format!("c{index}"), rng)).collect();
    std::fs::write(&file, json!({ "kind": "List", "items": files }).to_string()).unwrap();
    let run =
        |args: &[&str]| platen(&repository(""), &[args, &["-o", "json", "-f", file.path().to_str().unwrap()]].concat());
    let items = |list: &Value| list.as_array().unwrap().clone();

    let rendered = run(&["render"]);
    let by_render = contents(items(&yaml(&rendered.stdout)["items"]));
    let owners = items(
        &yaml(&run(&["diff", "-n", &s.ns, "--kubeconfig", s.user.kubeconfig.to_str().unwrap()]).stdout)["owners"],
    );
    let created = |change: Value| {
        yaml(&Vec::from_iter(text(&change["diff"]).lines().filter_map(|line| line.strip_prefix('+'))).join("\n"))
    };
    let by_diff = contents(owners.iter().flat_map(|owner| items(&owner["changes"])).map(created));
    assert!(by_render.len() as u64 > CHAINS && s.names("ConfigMap").is_empty(), "{rendered}");
    assert_eq!(by_render, by_diff);

    for object in &files {
        s.apply(object);
    }
    let _operator = s.start(&[]);
    s.rest();
    assert_eq!(contents(s.list("v1", "ConfigMap", &s.ns)), by_render);
    for owner in owners {
        let submitted = s.get(CARTO, "Workload", &s.ns, &text(&owner["name"]))["status"]["conditions"][1].take();
        assert_eq!(text(&owner["failure"]), text(&submitted["message"]));
        assert_has(&rendered.stderr, text(&submitted["message"]).lines().next().unwrap_or_default());
    }
    for object in &files {
        s.delete(object);
    }
}

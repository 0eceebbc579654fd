//! `platen render`, `lint` and `test`, and files as people save them.

use tempfile::TempDir;

use crate::scene::*;

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    folder
}

fn example(path: &str) -> String {
    std::fs::read_to_string(repository("examples").join(path)).unwrap()
}

#[test]
fn render_names_the_flag_for_an_input_that_only_a_cluster_could_give() {
    let render = |more: &[&str]| platen(&repository(""), &[&["render", "-f", "examples/delivery"], more].concat());
    insta::assert_snapshot!(render(&[]));
    let supplied = render(&["--output-of", "staging.url=a=1", "-o", "json"]);
    assert_eq!((supplied.code, &yaml(&supplied.stdout)["items"][2]["data"]["image"]), (0, &json!("a=1")));
    assert_has(&render(&["--output-of", "stagign.url=a"]).stderr, "did you mean [staging]?");
}

#[test]
fn files_as_people_save_them_render_like_clean_ones() {
    let text = example("hello/hello.yaml");
    let clean = platen(&repository("examples"), &["render", "-f", "hello"]).stdout;
    assert_has(&clean, "message: hello, workload");
    let variants = [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!(
            "---\n---\n# nothing\n---\n{text}---\nkind: Workload\napiVersion: other.example.com/v1\n---\njust text\n"
        )
        .into_bytes(),
        json!({ "apiVersion": "v1", "kind": "List", "items": documents(&text) }).to_string().into_bytes(),
        text.replace("  name: workload\n", "  <<: &shared {name: workload}\n").into_bytes(),
    ];
    for variant in variants {
        let folder = folder(&[("README.md", "{ not: [yaml"), (".hidden.yaml", "{ not: [yaml")]);
        std::fs::write(folder.path().join("saved.YML"), variant).unwrap();
        assert_eq!(platen(folder.path(), &["render", "-f", "."]).to_string(), format!("{clean}[exit 0]"));
    }
}

#[test]
fn scalars_and_keys_mean_what_they_mean_to_kubectl() {
    let value = "{a: [yes, on, N, Off, ~, 0755, 0o17, 0x1F, 0b11, 1_000, 1e3, 1.50, -.5, +1, 08, 1:30, 2001-01-01, '1', !!str 1, 1e, 0x], on: 1, 7: 2, 0x10: 3}";
    let workload = format!(
        "{{apiVersion: {CARTO}, kind: Workload, metadata: {{name: w, labels: {{a: b}}}}, spec: {{params: [{{name: p, value: {value}}}]}}}}"
    );
    let blueprints = format!(
        "{{apiVersion: {CARTO}, kind: ClusterTemplate, metadata: {{name: t}}, spec: {{template: {}}}}}\n---\n\
         {{apiVersion: {CARTO}, kind: ClusterSupplyChain, metadata: {{name: c}}, spec: {{selector: {{a: b}}, resources: [{{name: r, templateRef: {{kind: ClusterTemplate, name: t}}}}]}}}}",
        task("spec: $(params.p)$")
    );
    let folder = folder(&[("workload.yaml", &format!("---\n{workload}")), ("blueprints.yaml", &blueprints)]);
    let ours = yaml(&platen(folder.path(), &["render", "-f", ".", "-o", "json"]).stdout);
    let path = folder.path().join("workload.yaml");
    let theirs =
        Scene::new().plane.kubectl(&["create", "--dry-run=client", "-o", "json", "-f", path.to_str().unwrap()]);
    let theirs: Value = serde_json::from_slice(&theirs.stdout).unwrap();
    assert_eq!(ours["items"][0]["spec"], theirs["spec"]["params"][0]["value"]);
}

#[test]
fn a_broken_or_oversized_file_gives_its_name_and_the_cause() {
    let folder =
        folder(&[("broken.yaml", "kind: Workload\nspec: [\n  a: b: c\n"), ("large.yaml", &"#".repeat(17 << 20))]);
    for (file, said) in [
        ("broken.yaml", "error: broken.yaml:3: "),
        ("large.yaml", "the limit of 16 MiB"),
        ("absent.yaml", "error: absent.yaml: No such file"),
    ] {
        let ran = platen(folder.path(), &["render", "-f", file]);
        assert!(ran.code == 2 && ran.stderr.contains(said), "{ran}");
    }
}

#[test]
fn lint_finds_each_mistake_that_the_api_server_refuses() {
    for (kind, spec, said) in crate::validation::mistakes() {
        let object = json!({ "apiVersion": CARTO, "kind": kind, "metadata": { "name": "a" }, "spec": spec });
        let ran = platen(folder(&[("a.json", &object.to_string())]).path(), &["lint", "-f", "a.json"]);
        assert!(ran.code == 1 && ran.stdout.contains(said), "[{said}] is not in: {ran}");
    }
}

#[test]
fn lint_gives_a_file_a_line_and_a_suggestion() {
    let templates = example("pipeline/templates.yaml")
        .replace("params.registry", "params.regsitry")
        .replace("source.revision", "sources.cod.revision")
        .replace("git.ref.tag", "git.ref.tga")
        .replace("$(image)$", "$(config)$");
    let chain = example("pipeline/supply-chain.yaml");
    let rival = chain.replace("source-to-deployment", "twin").replace("name: git}", "name: gti}");
    let workload = example("pipeline/workload.yaml").replace("  env:", "  evn:").replace("v1.0.0", "1.0");
    let folder = folder(&[
        ("templates.yaml", &templates),
        ("chain.yaml", &chain),
        ("rival.yaml", &rival),
        ("workload.yaml", &workload),
        ("x.yaml", "a: ["),
    ]);
    insta::assert_snapshot!(platen(folder.path(), &["lint", "-f", "."]));
}

#[test]
fn lint_renders_to_find_what_only_an_owner_shows() {
    let folder = folder(&[("ytt.yaml", &example("ytt/ytt.yaml").replace("params.debug", "params.absent"))]);
    let findings = &yaml(&platen(folder.path(), &["lint", "-f", "ytt.yaml", "-o", "json"]).stdout)["findings"];
    assert_has(&text(&findings[0]["message"]), "struct has no .absent field");
    assert_eq!(findings[0]["line"], 10);
}

#[test]
fn the_template_tests_of_the_examples_pass() {
    insta::assert_snapshot!(platen(&repository(""), &["test", "examples/template-tests"]));
}

#[test]
fn files_that_ytt_renders_first_read_like_clean_ones_too() {
    let variants: [fn(String) -> Vec<u8>; 4] = [
        |text| text.replace('\n', "\r").into_bytes(),
        |text| format!("# A licence.\n\n{text}# A remark.\n").into_bytes(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for save in variants {
        let folder = folder(&[
            ("case/workload.yaml", &example("hello/hello.yaml")),
            ("case/expected.yaml", "{apiVersion: v1, kind: ConfigMap, data: {team: payments}}"),
            ("case/info.yaml", "compareOptions: {ignoreMetadata: true}"),
        ]);
        for name in ["template.yaml", "template-ytt-values.yaml"] {
            let saved = folder.path().join(name);
            std::fs::write(&saved, save(example(&format!("template-tests/preprocessed/{name}")))).unwrap();
            std::os::unix::fs::symlink(saved, folder.path().join("case").join(name)).unwrap();
        }
        assert_has(&platen(folder.path(), &["test", "case"]).to_string(), "1 passed, 0 failed");
    }
}

#[test]
fn an_empty_setting_is_absent_and_a_wrong_one_gives_its_line_and_field() {
    let hello = example("hello/hello.yaml");
    let test = |info| {
        let folder = folder(&[("template.yaml", &hello), ("workload.yaml", &hello), ("info.yaml", info)]);
        platen(folder.path(), &["test", ".", "--update"]).to_string()
    };
    assert_has(&test("metadata:\ngiven:\n  template:\n  supplyChain:\n    paths:\ncompareOptions:\n"), "[exit 0]");
    let wrong = test("given:\n  supplyChain:\n    paths:\n      - a\n      - {b: c}\n");
    assert_has(&wrong, "info.yaml:5: given.supplyChain.paths[1]: invalid type: map");
}

#[test]
fn a_failing_case_shows_a_diff_and_junit_and_update_mends_only_that_case() {
    let hello = example("hello/hello.yaml");
    let expected = "apiVersion: v1\nkind: ConfigMap\ndata: {message: 'hello, workload'}\n";
    let folder = folder(&[
        ("template.yaml", &hello),
        ("workload.yaml", &hello),
        ("expected.yaml", expected),
        ("info.yaml", "compareOptions: {ignoreMetadata: true}"),
        ("plain/info.yaml", ""),
        (
            "<loud>/info.yaml",
            "{metadata: {description: It shouts}, given: {mockSupplyChain: {blueprintParams: [{name: greeting, value: HEY}]}}}",
        ),
    ]);
    let failed = platen(folder.path(), &["test", ".", "--junit", "junit.xml"]);
    insta::assert_snapshot!(format!("{failed}\n{}", std::fs::read_to_string(folder.path().join("junit.xml")).unwrap()));
    assert_eq!([&["test", ".", "--update"][..], &["test", "."]].map(|args| platen(folder.path(), args).code), [0, 0]);
    assert_eq!(std::fs::read_to_string(folder.path().join("expected.yaml")).unwrap(), expected);
    std::fs::write(folder.path().join("plain/info.yaml"), "focus: true").unwrap();
    let focused = platen(folder.path(), &["test", "."]);
    assert!(focused.code == 1 && focused.stdout.contains("1 passed, 0 failed"), "{focused}");
}

#[test]
fn every_command_names_a_missing_file_and_says_the_cause_once() {
    let commands = [
        "run --kubeconfig=absent",
        "diff --kubeconfig=absent",
        "tree app --kubeconfig=absent",
        "dashboard --kubeconfig=absent",
        "render -f absent",
        "lint -f absent",
        "test absent",
    ];
    for command in commands {
        let ran = platen(folder(&[]).path(), &command.split(' ').collect::<Vec<_>>());
        assert_has(&ran.stderr, "absent");
        assert_eq!((ran.code, ran.stderr.matches("No such file").count()), (2, 1), "{ran}");
    }
}

#[test]
fn it_works_as_a_kubectl_plugin_and_offers_completions() {
    let folder = folder(&[]);
    std::os::unix::fs::symlink(BINARY, folder.path().join("kubectl-platen")).unwrap();
    let mut kubectl = std::process::Command::new(tool("kubectl"));
    kubectl.env("PATH", folder.path()).env("KUBECONFIG", "/dev/null").args(["platen", "render", "-f", "-"]);
    let output = kubectl.stdin(std::fs::File::open(repository("examples/hello/hello.yaml")).unwrap()).output().unwrap();
    assert_has(&String::from_utf8_lossy(&output.stdout), "name: workload-templated");
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&platen(folder.path(), &["completion", shell]).stdout, "PLATEN_COMPLETE");
    }
}

#[test]
fn a_dense_file_is_refused_with_the_limit_that_it_passes() {
    for (items, limit) in
        [(100_000, "Workload [dense] has more keys and values than the limit of 250000"), (600_000, "1500000")]
    {
        let head = "{apiVersion: carto.run/v1alpha1, kind: Workload, metadata: {name: dense}";
        let text = format!("{head}, spec: {{params: [{{name: p, value: [{}]}}]}}}}", "{a: 1},".repeat(items));
        let ran = platen(folder(&[("dense.yaml", &text)]).path(), &["render", "-f", "dense.yaml"]);
        assert!(
            ran.code == 2 && ran.stderr.starts_with("error: dense.yaml:1: ") && ran.stderr.contains(limit),
            "{ran}"
        );
    }
}

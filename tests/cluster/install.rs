//! What is shipped is current, and grants enough and no more.

use std::process::Command;

use crate::scene::*;

fn printed(command: &mut Command) -> String {
    let output = command.env("KUBECONFIG", "/dev/null").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_generated_files_are_current() {
    let mut files: Vec<_> = std::fs::read_dir(repository("crds")).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let shipped: String = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    assert!(printed(Command::new(BINARY).arg("crds")) == shipped, "crds/ is out of date: run `make generate`");
    let built = printed(Command::new(tool("kubectl")).arg("kustomize").arg(repository("config")));
    assert!(
        documents(&built) == manifests(&repository("deploy/platen.yaml")),
        "deploy/ is out of date: run `make generate`"
    );
    assert_has(&built, concat!("image: platen:", env!("CARGO_PKG_VERSION")));
}

#[test]
fn manifests_prints_a_complete_install_with_the_image_as_text() {
    let image = "example.com/platen:1 # {not: yaml}";
    let mut expected = [manifests(&repository("crds")), manifests(&repository("deploy/platen.yaml"))].concat();
    *expected.last_mut().unwrap().pointer_mut(IMAGE).unwrap() = image.into();
    assert!(documents(&printed(Command::new(BINARY).args(["manifests", "--image", image]))) == expected);
}

#[test]
fn the_shipped_manifest_grants_enough_for_its_own_arguments_and_no_write_of_its_own() {
    let plane = ControlPlane::start();
    let applied = plane.kubectl(&["apply", "-f", "crds/", "-f", "deploy/platen.yaml"]);
    assert!(applied.status.success() && applied.stderr.is_empty(), "not even a pod security warning: {applied:?}");
    plane.api.install_crds(&[open_crd("Task")]);
    let mut s = Scene::on(plane.into());
    s.user = s.plane.service_account("platen-system", "platen");
    let deployed = s.get("apps/v1", "Deployment", "platen-system", "platen");
    let args = deployed["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap().iter().skip(1);
    let args: Vec<_> = args
        .map(|arg| text(arg).replace("$(POD_NAMESPACE)", "platen-system").replace("8080", &free_port().to_string()))
        .collect();
    let operator = s.start_unscoped(&s.user, &args.iter().map(String::as_str).collect::<Vec<_>>());
    exercise(&s);
    assert_eq!(s.plane.kubectl(&["auth", "can-i", "create", "pods", "--as", &s.user.name]).stdout, b"no\n");
    let shown = |args: &[&str]| String::from_utf8(s.plane.kubectl(args).stdout).unwrap();
    becomes(
        || shown(&["explain", "clustersupplychains.spec.resources.templateRef"]).contains("The template to stamp"),
        true,
    );
    let table: Vec<String> = shown(&["get", "wld", "-n", &s.ns]).split_whitespace().map(String::from).collect();
    assert_eq!(
        table[..11].join(" "),
        format!("NAME SOURCE SUPPLYCHAIN READY REASON AGE workload address {} True Ready", s.named("chain"))
    );

    drop(operator);
    s.delete(&object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "metadata: {name: platen-owners}"));
    let mut narrow = Scene::on(s.plane.clone());
    narrow.user = s.user.clone();
    let binding = "{roleRef: {kind: ClusterRole, name: platen-owners}, subjects: [{kind: ServiceAccount, name: platen, namespace: platen-system}]}";
    narrow.apply(&narrow.here(&object("rbac.authorization.k8s.io/v1", "RoleBinding", binding)));
    let may_list = || {
        narrow
            .plane
            .kubectl(&["auth", "can-i", "list", "workloads.carto.run", "-n", &narrow.ns, "--as", &s.user.name])
            .stdout
    };
    becomes(may_list, b"yes\n");
    let _operator = narrow.start(&[]);
    exercise(&narrow);
}

/// Uses every right that the operator needs.
pub fn exercise(s: &Scene) {
    crate::runs::immutable_chain(s, "lifecycle: tekton");
    let workload = s.workload("workload", "{image: a, source: {git: {url: address}}}");
    crate::runs::finish(s, "a", "True");
    s.ready(&workload);
    s.event(&workload, "Created object [configmaps/stamped]");
    s.rest();
    let forbidden: Vec<_> = s.requests(s.began).into_iter().filter(|request| request.code == 403).collect();
    assert!(forbidden.is_empty(), "{forbidden:?}");
}

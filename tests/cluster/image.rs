//! As much of the image as needs no container engine: its files, run as the manifest runs them.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::scene::*;

const USER: u32 = 65532;

/// The Dockerfile's two programs and the libraries that they link, and nothing else.
fn file_tree(root: &Path) {
    let dockerfile = std::fs::read_to_string(repository("Dockerfile")).unwrap();
    let copy = |from: &Path, to: &str| {
        let to = root.join(&to[1..]);
        std::fs::create_dir_all(to.parent().unwrap()).unwrap();
        std::fs::copy(from, to).unwrap();
    };
    let copied = dockerfile
        .lines()
        .filter(|line| line.starts_with("COPY --from"))
        .filter_map(|line| line.split(' ').next_back());
    for destination in copied.filter(|destination| destination.starts_with("/usr/local/bin/")) {
        let program = if destination.ends_with("/ytt") { tool("ytt") } else { BINARY.into() };
        copy(&program, destination);
        let linked =
            String::from_utf8(std::process::Command::new("ldd").arg(&program).output().unwrap().stdout).unwrap();
        for library in linked.split_whitespace().filter(|word| word.starts_with('/')) {
            copy(Path::new(library), library);
        }
    }
    std::fs::create_dir(root.join("tmp")).unwrap();
    for (folder, mode) in [("", 0o755), ("tmp", 0o1777)] {
        std::fs::set_permissions(root.join(folder), std::fs::Permissions::from_mode(mode)).unwrap();
    }
}

#[test]
fn the_images_files_run_as_its_user_with_the_manifests_arguments_and_in_cluster_settings() {
    let s = Scene::private();
    assert!(s.plane.kubectl(&["apply", "-f", "deploy/platen.yaml"]).status.success());
    let pod = s.get("apps/v1", "Deployment", "platen-system", "platen")["spec"]["template"]["spec"].take();
    assert_has(
        &std::fs::read_to_string(repository("Dockerfile")).unwrap(),
        &format!("USER {USER}:{USER}\nENTRYPOINT [\"/usr/local/bin/platen\"]"),
    );

    let root = tempfile::tempdir().unwrap();
    file_tree(root.path());
    let mounted = root.path().join("var/run/secrets/kubernetes.io/serviceaccount");
    std::fs::create_dir_all(&mounted).unwrap();
    std::fs::copy(s.plane.folder().join("ca.crt"), mounted.join("ca.crt")).unwrap();
    std::fs::write(mounted.join("token"), s.plane.service_account("platen-system", "platen").token).unwrap();
    std::fs::write(mounted.join("namespace"), "platen-system").unwrap();

    // Only root can become another user. Anyone else gets the same files in a user namespace.
    let confine = match root.path().metadata().unwrap().uid() {
        0 => format!("--setuid={USER} --setgid={USER}"),
        _ => "--map-root-user".into(),
    };
    let probe = std::process::Command::new(tool("unshare")).args(confine.split(' ')).arg("true").output().unwrap();
    assert!(
        probe.status.success(),
        "user namespaces are restricted: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
    );
    let (port, api_port) = (free_port(), s.plane.url.rsplit(':').next().unwrap());
    let args = pod["containers"][0]["args"].as_array().unwrap().iter().map(text).collect::<Vec<_>>().join(" ");
    let line = format!(
        "-i PATH=/usr/local/bin KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT={api_port} {} {confine} --root={} /usr/local/bin/platen {}",
        tool("unshare").display(),
        root.path().display(),
        args.replace("$(POD_NAMESPACE)", "platen-system").replace("8080", &port.to_string()),
    );
    let _operator = Operator(Process::spawn(
        "env".as_ref(),
        &line.split(' ').collect::<Vec<_>>(),
        &s.plane.folder().join("image.log"),
        None,
    ));
    eventually(|| fetch(port, &text(&pod["containers"][0]["readinessProbe"]["httpGet"]["path"])));
    assert!(s.plane.kubectl(&["apply", "-n", &s.ns, "-f", "examples/ytt"]).status.success());
    s.sees(&named_config_map("mailer-env", ""), "/data/LOG_LEVEL", "debug");
}

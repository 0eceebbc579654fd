//! The tutorial's commands, as they are written.

use std::process::Command;

use crate::scene::*;

/// Runs each `sh` block of one part. A `text` block after it has lines that it prints, and `...` ends what is compared.
fn follow(heading: &str) {
    let s = Scene::private();
    let _operator = s.start_unscoped(&s.user, &[]);
    let page = std::fs::read_to_string(repository("docs/tutorial.md")).unwrap();
    let part = page.split("\n## ").find(|part| part.starts_with(heading)).unwrap();
    let folders =
        [std::path::PathBuf::from(BINARY), tool("kubectl")].map(|program| program.parent().unwrap().to_owned());
    let path =
        std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())))
            .unwrap();
    let (mut printed, mut compared) = (String::new(), 0);
    for (language, block) in part.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        if language == "text" {
            block.lines().for_each(|line| assert_has(&printed, line.split("...").next().unwrap()));
            compared += 1;
            continue;
        }
        let mut shell = Command::new("bash");
        shell
            .env("PATH", &path)
            .env("KUBECONFIG", s.plane.new_user().kubeconfig)
            .env("KUBECACHEDIR", s.plane.folder().join("kubectl"));
        // 1 is a verdict, which the text shows.
        let script = format!("exec 2>&1; set -e; platen() {{ command platen \"$@\" || [ $? = 1 ]; }}\n{block}");
        let output = shell.current_dir(repository("")).args(["-c", &script]).output().unwrap();
        printed = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{block}\n{printed}");
        s.rest();
    }
    assert!(compared >= 3);
}

#[test]
fn the_developers_path_works() {
    follow("As a developer");
}

#[test]
fn the_platform_engineers_path_works() {
    follow("As a platform engineer");
}

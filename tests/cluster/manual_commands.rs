//! The commands of the tutorial and of the guides to chains work as they are written.

use std::process::Command;

use crate::scene::*;

fn page(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

fn part_of_the_tutorial(heading: &str) -> String {
    page("docs/tutorial.md").split("\n## ").find(|part| part.starts_with(heading)).unwrap().into()
}

fn follow_on_a_cluster(part: &str) -> usize {
    let s = Scene::private();
    let _operator = s.start_unscoped(&s.user, &[]);
    follow(part, Some(&s))
}

/// Runs each `sh` block. A `text` block after it has lines that it prints, and `...` ends what is compared.
/// Returns the number of `text` blocks.
fn follow(part: &str, scene: Option<&Scene>) -> usize {
    let folders =
        [std::path::PathBuf::from(BINARY), tool("kubectl")].map(|program| program.parent().unwrap().to_owned());
    let path =
        std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())))
            .unwrap();
    let (mut printed, mut compared) = (String::new(), 0);
    for (language, block) in part.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        if language == "text" {
            for line in block.lines() {
                assert_has(&printed, line.split("...").next().unwrap());
            }
            compared += 1;
            continue;
        }
        if language != "sh" {
            continue;
        }
        let mut shell = Command::new("bash");
        shell.env("PATH", &path).env("KUBECONFIG", "/dev/null");
        if let Some(s) = scene {
            shell
                .env("KUBECONFIG", s.plane.new_user().kubeconfig)
                .env("KUBECACHEDIR", s.plane.folder().join("kubectl"));
        }
        // 1 is a verdict, which the text shows.
        let script = format!("exec 2>&1; set -e; platen() {{ command platen \"$@\" || [ $? = 1 ]; }}\n{block}");
        let output = shell.current_dir(repository("")).args(["-c", &script]).output().unwrap();
        printed = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{block}\n{printed}");
        if let Some(s) = scene {
            s.rest();
        }
    }
    compared
}

#[test]
fn the_developers_path_works() {
    assert!(follow_on_a_cluster(&part_of_the_tutorial("As a developer")) >= 3);
}

#[test]
fn the_platform_engineers_path_works() {
    assert!(follow_on_a_cluster(&part_of_the_tutorial("As a platform engineer")) >= 3);
}

#[test]
fn the_guide_to_a_first_chain_works() {
    assert!(follow_on_a_cluster(&page("docs/guides/first-chain.md")) >= 3);
}

#[test]
fn the_examples_of_real_chains_pass_lint_and_test_as_their_guides_say() {
    for guide in ["docs/guides/flux-tekton-kpack.md", "docs/guides/helm-release.md"] {
        assert_eq!(follow(&page(guide), None), 1);
    }
}

//! Checks that the pure layers use no client, runtime, clock or process.

use std::path::{Path, PathBuf};

const PURE: [&str; 4] = ["api", "object", "language", "engine"];
const IMPURE: [&str; 19] = [
    "tokio",
    "futures",
    "kube::Client",
    "kube::client",
    "http::",
    "tracing",
    "fastrand",
    "getrandom",
    "std::fs",
    "std::io::std",
    "std::net",
    "std::process",
    "std::thread",
    "std::env",
    "::now()",
    ".elapsed()",
    "println!",
    "RandomState",
    "SystemTime",
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let of_the_product = entries.filter(|path| path.file_stem().unwrap() != "tests");
    of_the_product.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

fn impurities(source: &str) -> Vec<&str> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let reaches_out =
        |line: &str| line.split("crate::").skip(1).any(|path| !PURE.iter().any(|pure| path.starts_with(pure)));
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    lines.filter(|line| reaches_out(line) || IMPURE.iter().any(|word| line.contains(word))).collect()
}

#[test]
fn the_engine_and_all_that_it_uses_know_no_client_runtime_clock_or_process() {
    for line in
        ["use crate::cluster::Client;", "use crate::{ytt, api};", "let now = Instant::now();", "tokio::spawn(work);"]
    {
        assert_eq!(impurities(line), [line]);
    }
    let files = PURE.map(|module| sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module))).concat();
    assert!(files.len() > 50);
    for file in files {
        assert_eq!(impurities(&std::fs::read_to_string(&file).unwrap()), [""; 0], "{}", file.display());
    }
}

//! What the benchmarks of the operator share.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use testbed::Api;

pub static BINARY: LazyLock<PathBuf> = LazyLock::new(|| testbed::measured_binary(env!("CARGO_BIN_EXE_platen")));
pub const CARTO: &str = "carto.run/v1alpha1";

/// A ytt program of the size that real chains have: helpers, a check, merged labels and an encoded manifest.
pub fn program(part: &str, value: &str) -> String {
    include_str!("part.yaml").replace("PART", part).replace("VALUE", value)
}

pub fn carto(kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": CARTO, "kind": kind, "metadata": { "name": name }, "spec": spec })
}

pub fn chain(resources: Value) -> Value {
    carto("ClusterSupplyChain", "chain", json!({ "selector": { "bench": "yes" }, "resources": resources }))
}

pub fn workload(namespace: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({ "namespace": namespace, "name": name, "labels": { "bench": "yes" } });
    json!({ "apiVersion": CARTO, "kind": "Workload", "metadata": metadata, "spec": spec })
}

/// What the last ConfigMap of the Workload `app` holds.
pub fn stamped_value(api: &Api, namespace: &str) -> String {
    api.get("v1", "ConfigMap", namespace, "app-config")["data"]["value"].to_string()
}

/// Seconds from the start of `act` until that ConfigMap has `expected` in it.
pub fn seconds_until_stamped(api: &Api, namespace: &str, expected: &str, act: impl FnOnce()) -> f64 {
    let began = Instant::now();
    act();
    while !stamped_value(api, namespace).contains(expected) {
        assert!(began.elapsed() < Duration::from_secs(600));
        std::thread::sleep(Duration::from_millis(10));
    }
    began.elapsed().as_secs_f64()
}

pub type Figures = Vec<(&'static str, f64)>;

/// Each figure's median over three rounds.
pub fn medians(round: impl Fn() -> Figures) -> Figures {
    let rounds = [(); 3].map(|()| round());
    let median = |row: usize| {
        let mut figures = rounds.each_ref().map(|round| round[row].1);
        figures.sort_by(f64::total_cmp);
        figures[1]
    };
    rounds[0].iter().enumerate().map(|(row, (measure, _))| (*measure, median(row))).collect()
}

/// Prints a table with these columns, and writes it as JSON too.
pub fn report(name: &str, columns: &[(String, Figures)]) {
    let rounded = |figure: f64| (figure * 100.0).round() / 100.0;
    println!("\n| |{}", columns.iter().map(|(title, _)| format!(" {title} |")).collect::<String>());
    println!("|---|{}", "---:|".repeat(columns.len()));
    for (row, (measure, _)) in columns[0].1.iter().enumerate() {
        let cells: String = columns.iter().map(|(_, figures)| format!(" {} |", rounded(figures[row].1))).collect();
        println!("| {measure} |{cells}");
    }
    let column = |(title, figures): &(String, Figures)| (title.clone(), figures.iter().copied().collect());
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.json"));
    std::fs::write(&path, format!("{:#}\n", Value::Object(columns.iter().map(column).collect::<Map<_, _>>()))).unwrap();
    println!("\nAs JSON: {}", path.display());
}

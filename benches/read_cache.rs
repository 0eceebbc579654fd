//! `make bench`: a list from the dashboard's cache, its access review included, beside the same list from the API server.

use std::path::Path;
use std::time::Instant;

use serde_json::json;
use testbed::*;

const OBJECTS: usize = 5000;
const READS: usize = 21;

fn main() {
    eprintln!("Read cache: creating {OBJECTS} ConfigMaps");
    let plane = ControlPlane::start();
    for index in 0..OBJECTS {
        let metadata = json!({ "namespace": "default", "name": format!("object-{index}") });
        plane.api.apply(&json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "padding": "x".repeat(500) } }));
    }
    // The reader is not an administrator, whom the server would let through without consulting RBAC.
    plane.api.create_tenant("default");
    let user = plane.service_account("default", "default");
    let dashboard = plane.dashboard(&measured_binary(env!("CARGO_BIN_EXE_platen")), &user, &[]);
    let (server, cache) = (Web::from(Api::new(&user.kubeconfig).client), &dashboard.web);
    let direct = || server.send("GET", "/api/v1/namespaces/default/configmaps", &[], "");
    let cached = || cache.get("/api/v1/resources/core/v1/configmaps?namespace=default", &user.token);
    becomes(|| [direct(), cached()].map(|answer| answer.json()["items"].as_array().map(Vec::len)), [Some(OBJECTS); 2]);

    let milliseconds = |read: &dyn Fn() -> Answer, served: &str| {
        let (began, answer) = (Instant::now(), read());
        assert_eq!((answer.code, answer.header("x-cache")), (200, served));
        began.elapsed().as_secs_f64() * 1000.0
    };
    let (direct, cached): (Vec<_>, Vec<_>) =
        (0..READS).map(|_| (milliseconds(&direct, ""), milliseconds(&cached, "hit"))).unzip();
    let [direct, cached] = [direct, cached].map(|mut times| *times.select_nth_unstable_by(READS / 2, f64::total_cmp).1);
    println!("\n| A list of {OBJECTS} objects | Median of {READS} |\n|---|---:|");
    println!(
        "| From the API server | {direct:.1} ms |\n| From the cache | {cached:.1} ms |\n| Ratio | {:.1} |",
        direct / cached
    );
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("read-cache.json");
    std::fs::write(&path, format!("{:#}\n", json!({ "directMilliseconds": direct, "cachedMilliseconds": cached })))
        .unwrap();
    println!("\nAs JSON: {}", path.display());
}

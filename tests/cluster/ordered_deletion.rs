//! `deletion: Ordered`, beside the real garbage collector and the real controller of namespaces.

use crate::scene::*;

/// A Ready Workload with a network, a subnet in that, and a machine in the subnet. The subnet is slow to go.
fn network(s: &Scene) -> (Value, Value) {
    let within = |name: &str, outer: &str| {
        inline(name, named_config_map(name, &format!("in: '${{objects.{outer}.metadata.name}}'")), "")
    };
    let kept = with(named_config_map("kept", ""), "metadata: {annotations: {carto.run/on-delete: keep}}");
    let network = inline("network", named_config_map("network", ""), "");
    let resources = [within("subnet", "network"), network, within("machine", "subnet"), inline("kept", kept, "")];
    let chain = s.chain_with(&resources, "deletion: Ordered");
    let workload = s.given("");
    s.ready(&workload);
    s.edit(&s.find(&named_config_map("subnet", "")), "metadata: {finalizers: [example.com/slow]}");
    (chain, workload)
}

fn own_names(s: &Scene) -> Vec<String> {
    s.names("ConfigMap").into_iter().filter(|name| name != "kube-root-ca.crt").collect()
}

fn let_the_subnet_go(s: &Scene) {
    s.edit(&s.here(&named_config_map("subnet", "")), "metadata: {finalizers: null}");
}

#[test]
fn each_object_waits_for_those_that_use_it_with_no_chain_and_across_a_restart() {
    let (s, operator) = Scene::running();
    let (chain, workload) = network(&s);
    s.delete(&chain);
    s.delete(&workload);
    assert_has(&s.reports(&workload, "Unknown", "Deleting"), "[configmaps/subnet]");
    let (_operator, mark) = s.restart(operator, "configmaps");
    assert_eq!((own_names(&s), s.writes(mark, "")), (vec!["kept".into(), "network".into(), "subnet".into()], 0));
    let_the_subnet_go(&s);
    s.loses(&workload);
    assert_eq!(own_names(&s), ["kept"]);
}

#[test]
fn the_foreground_keeps_the_order_and_orphaning_deletes_nothing() {
    let s = Scene::private();
    let _controllers = s.plane.controller_manager();
    let _operator = s.start(&[]);
    let delete =
        |cascade: &str| s.kubectl(&format!("delete workload workload -n {} --wait=false --cascade={cascade}", s.ns));
    let (_, workload) = network(&s);
    delete("orphan");
    s.loses(&workload);
    assert_eq!(own_names(&s), ["kept", "machine", "network", "subnet"]);

    let (_, workload) = network(&s);
    delete("foreground");
    s.sees(&workload, "/metadata/finalizers", json!(["carto.run/on-delete"]));
    s.reports(&workload, "Unknown", "Deleting");
    assert_eq!(own_names(&s), ["kept", "network", "subnet"]);

    s.delete(&s.get("v1", "Namespace", "", &s.ns));
    s.loses(&workload);
}

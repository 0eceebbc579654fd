//! What an old object can hold that its successor needs: a Service's addresses and ports, and a share of a quota.
//!
//! Nothing else is known to be freed by a deletion, so nothing else is a reason to delete before creating.

use serde_json::Value;

use crate::api::ApiError;
use crate::language::Quantity;
use crate::object::{Kind, meta};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    Allocation,
    Quota,
}

impl Obstacle {
    /// What `old` holds, if that is why the server refused to create `new`.
    pub fn find(kind: &Kind, old: &Value, new: &Value, refusal: &ApiError) -> Option<Self> {
        let message = refusal.to_string();
        if message.contains("already allocated") && without_allocations_of(old, new) != *new {
            return Some(Self::Allocation);
        }
        let is_freed = |[requested, used, limited]: [Vec<(&str, i128)>; 3]| {
            let amount =
                |all: &[(&str, i128)], name: &str| all.iter().find(|(own, _)| *own == name).map(|(_, amount)| *amount);
            let fits = |(name, requested): &(&str, i128)| {
                Some(
                    amount(&used, name)? - held(kind, old, new, name, *requested)? + requested
                        <= amount(&limited, name)?,
                )
            };
            requested.iter().all(|resource| fits(resource) == Some(true))
        };
        exceeded_quota(&message).filter(|_| refusal.code() == Some(403)).is_some_and(is_freed).then_some(Self::Quota)
    }
}

/// `new` without the addresses and the ports that `old` has.
pub fn without_allocations_of(old: &Value, new: &Value) -> Value {
    let mut new = new.clone();
    let Some(Value::Object(spec)) = new.get_mut("spec").filter(|_| is_a_service(old)) else { return new };
    let ports = meta::items(&old["spec"]["ports"]).iter().map(|port| &port["nodePort"]);
    let ports: Vec<&Value> = ports.chain([&old["spec"]["healthCheckNodePort"]]).filter(|it| !it.is_null()).collect();
    spec.retain(|field, value| match &**field {
        "clusterIP" => !addresses(old).any(|address| address == value),
        "clusterIPs" => !meta::items(value).iter().all(|desired| addresses(old).any(|address| address == desired)),
        "healthCheckNodePort" => !ports.contains(&&*value),
        _ => true,
    });
    for port in
        spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
    {
        port.retain(|field, value| field != "nodePort" || !ports.contains(&&*value));
    }
    new
}

/// Whether it asks for an address of its own choice. A dry run does not say whether that is free.
pub fn asks_for_an_address(object: &Value) -> bool {
    is_a_service(object) && addresses(object).next().is_some()
}

fn is_a_service(object: &Value) -> bool {
    object["apiVersion"] == "v1" && object["kind"] == "Service"
}

fn addresses(service: &Value) -> impl Iterator<Item = &Value> {
    let all = meta::items(&service["spec"]["clusterIPs"]).iter().chain([&service["spec"]["clusterIP"]]);
    all.filter(|address| !matches!(meta::text(address), "" | "None"))
}

/// The three lists of `exceeded quota: NAME, requested: a=1,b=2, used: a=1,b=2, limited: a=1,b=2`.
fn exceeded_quota(message: &str) -> Option<[Vec<(&str, i128)>; 3]> {
    fn amounts(list: &str) -> Option<Vec<(&str, i128)>> {
        let pairs = list.split(',').map(|pair| pair.split_once('='));
        pairs.map(|pair| Some((pair?.0, Quantity::parse(pair?.1)?.nanos))).collect()
    }
    let (requested, rest) =
        message.split_once("exceeded quota: ")?.1.split_once(", requested: ")?.1.split_once(", used: ")?;
    let (used, limited) = rest.split_once(", limited: ")?;
    Some([amounts(requested)?, amounts(used)?, amounts(limited)?])
}

/// How much of a quota's resource goes with `old`, where that can be told.
fn held(kind: &Kind, old: &Value, new: &Value, resource: &str, requested: i128) -> Option<i128> {
    let count = |count: usize| Quantity::parse(&count.to_string()).map(|quantity| quantity.nanos);
    let spec = &old["spec"];
    let is_alike = |field: &str| new["spec"].get(field).is_none_or(|it| *it == spec[field]);
    let resources =
        |pod: &Value| Vec::from_iter(meta::items(&pod["spec"]["containers"]).iter().map(|it| it["resources"].clone()));
    // A quota may be for one class of storage or of priority alone, and a Pod that has ended counts for none.
    let has_ended = matches!(meta::text(&old["status"]["phase"]), "Succeeded" | "Failed");
    if !(is_alike("storageClassName") && is_alike("priorityClassName")) || (kind.name == "Pod" && has_ended) {
        return None;
    }
    match resource.rsplit('/').next()? {
        own if own == kind.resource() => count(1),
        "services.loadbalancers" => count(usize::from(spec["type"] == "LoadBalancer")),
        "services.nodeports" => {
            count(meta::items(&spec["ports"]).iter().filter(|it| it.get("nodePort").is_some()).count())
        }
        "requests.storage" => Some(Quantity::parse(spec["resources"]["requests"]["storage"].as_str()?)?.nanos),
        _ => (kind.name == "Pod" && resources(old) == resources(new)).then_some(requested),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::yaml;

    #[test]
    fn only_what_the_old_object_holds_is_its_obstacle() {
        let quota = |requested, used, limited| {
            format!("exceeded quota: q, requested: {requested}, used: {used}, limited: {limited}")
        };
        let taken = "spec.ports[0].nodePort: Invalid value: 30080: provided port is already allocated".to_owned();
        let storage = |requested| quota(requested, "requests.storage=9Gi", "requests.storage=10Gi");
        let claim = "resources: {requests: {storage: 4Gi}}";
        let cases = [
            (
                "Service",
                "ports: [{nodePort: 30080}]",
                "ports: [{}, {nodePort: 30080}]",
                taken.clone(),
                Some(Obstacle::Allocation),
            ),
            ("Service", "ports: [{nodePort: 30081}]", "ports: [{nodePort: 30080}]", taken.clone(), None),
            ("Service", "clusterIP: None", "clusterIP: None", taken, None),
            ("Volume", "size: 100", "size: 100", "spec.size: Invalid value: 100: should be at most 10".into(), None),
            (
                "Secret",
                "{}",
                "{}",
                quota("count/secrets=1", "count/secrets=5", "count/secrets=5"),
                Some(Obstacle::Quota),
            ),
            ("Secret", "{}", "{}", quota("secrets=1", "secrets=6", "secrets=5"), None),
            (
                "Service",
                "type: ClusterIP",
                "{}",
                quota("services.loadbalancers=1", "services.loadbalancers=1", "services.loadbalancers=1"),
                None,
            ),
            ("PersistentVolumeClaim", claim, "{}", storage("requests.storage=5Gi"), Some(Obstacle::Quota)),
            ("PersistentVolumeClaim", claim, "{}", storage("requests.storage=6Gi"), None),
        ];
        for (kind, old, new, message, expected) in cases {
            let [old, new] = [old, new].map(|spec| json!({ "apiVersion": "v1", "kind": kind, "spec": yaml(spec) }));
            let refusal = ApiError::from_body(403, &json!({ "message": message }).to_string());
            let kind = Kind::known("v1", kind, &format!("{}s", kind.to_lowercase()), true, false);
            assert_eq!(Obstacle::find(&kind, &old, &new, &refusal), expected, "{message}");
        }
    }
}

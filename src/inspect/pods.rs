//! What is wrong with a Pod, as its status says.

use serde_json::Value;

use crate::object::meta;

pub fn container_statuses(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|list| meta::items(&pod["status"][list]))
}

/// `None` for a Pod that runs, has succeeded, is merely starting, or is on its way out.
pub fn pod_trouble(pod: &Value) -> Option<String> {
    if meta::is_deleting(pod) {
        return None;
    }
    let status = &pod["status"];
    let unscheduled = || meta::condition(pod, "PodScheduled").filter(|it| it["status"] == "False").map(cause);
    let evicted = (status["phase"] == "Failed" && status["reason"].is_string()).then(|| cause(status));
    evicted.or_else(|| container_statuses(pod).find_map(container_trouble)).or_else(unscheduled)
}

/// A container's last words are left out, since they may come from its log.
fn container_trouble(status: &Value) -> Option<String> {
    let ending = |state: &Value| {
        let ended = state.get("terminated")?;
        let reason = Some(meta::text(&ended["reason"])).filter(|it| !["", "Error", "Completed"].contains(it));
        Some(format!("exit code {}{}", ended["exitCode"], reason.map(|it| format!(" ({it})")).unwrap_or_default()))
    };
    let state = &status["state"];
    let trouble = match state["waiting"]["reason"].as_str() {
        Some("ContainerCreating" | "PodInitializing") => return None,
        Some(reason @ "CrashLoopBackOff") => {
            format!("{reason}, after {}", ending(&status["lastState"]).unwrap_or("a crash".into()))
        }
        Some(_) => cause(&state["waiting"]),
        None if state["terminated"]["exitCode"] == 0 => return None,
        None if state.get("terminated").is_some() => format!("ended with {}", ending(state)?),
        None => format!("was restarted after {}", ending(&status["lastState"]).filter(|_| status["ready"] != true)?),
    };
    Some(format!("container [{}]: {trouble}", meta::text(&status["name"])))
}

fn cause(state: &Value) -> String {
    format!("{}: {}", meta::text(&state["reason"]), meta::text(&state["message"])).trim_end_matches(": ").into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_state_that_a_kubelet_reports_has_its_words_and_a_sound_one_has_none() {
        let ended = |code: i32, reason: &str| json!({ "terminated": { "exitCode": code, "reason": reason } });
        let waiting = |reason: &str, message: &str| json!({ "waiting": { "reason": reason, "message": message } });
        let running = || json!({ "running": {} });
        let none = || json!({});
        for (state, last, ready, expected) in [
            (waiting("ContainerCreating", ""), none(), false, None),
            (running(), ended(1, "Error"), true, None),
            (running(), none(), false, None),
            (ended(0, "Completed"), none(), false, None),
            (waiting("ImagePullBackOff", "Back-off"), none(), false, Some("ImagePullBackOff: Back-off")),
            (waiting("CrashLoopBackOff", "10s"), ended(3, "Error"), false, Some("CrashLoopBackOff, after exit code 3")),
            (ended(137, "OOMKilled"), none(), false, Some("ended with exit code 137 (OOMKilled)")),
            (running(), ended(2, "Error"), false, Some("was restarted after exit code 2")),
        ] {
            let status = json!({ "name": "app", "state": state, "lastState": last, "ready": ready });
            let pod = json!({ "status": { "containerStatuses": [status] } });
            assert_eq!(pod_trouble(&pod), expected.map(|it| format!("container [app]: {it}")));
        }
        let condition =
            json!({ "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "full" });
        assert_eq!(pod_trouble(&json!({ "status": { "conditions": [condition] } })).unwrap(), "Unschedulable: full");
    }
}

//! The same template edit with and without a rollout.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testbed::*;

use crate::common::*;
use crate::{Bench, calls};

/// The first wave waits, so that the plan can be looked at by itself.
const ROLLOUT: &str =
    "{quietPeriod: 1s, waves: [{name: first, percent: 1, approval: true}, {name: tenth, percent: 10}]}";

impl Bench {
    pub fn measure_a_rollout(self) -> Figures {
        let count = self.count;
        self.install_chain("one");
        self.step("submitting and stamping, for a rollout");
        self.submit();
        let (mark, operator) = (self.plane.mark(), self.start());
        self.wait_for_statuses(mark, count);
        self.rest(mark, "watch", "configmaps");

        self.step("editing a template, with no rollout");
        let (mark, began) = (self.plane.mark(), Instant::now());
        self.install_chain("two");
        self.wait_for_statuses(mark, count);
        let (fan_out_seconds, fanned_out) = (began.elapsed().as_secs_f64(), self.rest(mark, "patch", "configmaps"));

        self.step("setting a rollout");
        let (mark, blueprint) = (self.plane.mark(), carto("ClusterSupplyChain", "chain", Value::Null));
        self.plane.api.merge(&blueprint, json!({ "spec": { "rollout": yaml(ROLLOUT) } }));
        self.wait_for_statuses(mark, count);
        self.rest(mark, "create", "clusterblueprintrevisions");

        self.step("planning");
        let mark = self.plane.mark();
        self.install_chain("three");
        let waiting = self.wait_for_phase(&blueprint, "AwaitingApproval");
        assert_eq!(waiting["plan"]["changed"], count);
        let planned = self.rest(mark, "create", "clusterblueprintrevisions");
        let entries = operator.log();
        let entry = entries.lines().rfind(|line| line.contains("planned: ")).unwrap();
        let plan_seconds = serde_json::from_str::<Value>(entry).unwrap()["seconds"].as_f64().unwrap();

        self.step("rolling out");
        let (mark, began) = (self.plane.mark(), Instant::now());
        let approval = format!("approve {}", waiting["target"].as_str().unwrap());
        self.plane.api.merge(&blueprint, json!({ "metadata": { "annotations": { "carto.run/rollout": approval } } }));
        self.wait_for_statuses(mark, 2 * count);
        assert_eq!(self.wait_for_phase(&blueprint, "Complete")["owners"]["passed"], count);
        let (seconds, rolled_out) = (began.elapsed().as_secs_f64(), self.rest(mark, "patch", "configmaps"));
        let statuses = rolled_out.iter().filter(|request| request.resource == "clustersupplychains/status").count();

        self.step("restarting");
        let (mark, peak) = (self.plane.mark(), operator.memory_mib("VmHWM"));
        drop(operator);
        let _operator = self.start();
        self.rest(mark, "watch", "configmaps");
        std::thread::sleep(Duration::from_secs(15));
        let at_rest = self.plane.requests(&self.user, mark).iter().filter(|request| !request.is_upkeep()).count();
        vec![
            ("Seconds for a template edit with no rollout", fan_out_seconds),
            ("Seconds for the plan", plan_seconds),
            ("Ratio of the plan to that edit", plan_seconds / fan_out_seconds),
            ("Seconds for the three waves", seconds),
            ("Ratio of the waves to that edit", seconds / fan_out_seconds),
            ("Requests for the plan", calls(&planned)),
            ("Requests for each Workload with no rollout", calls(&fanned_out) / count as f64),
            ("Requests for each Workload with one", calls(&rolled_out) / count as f64),
            ("Writes of the blueprint's status in a second", statuses as f64 / seconds),
            ("Requests after a restart, and then at rest", at_rest as f64),
            ("MiB resident at the peak", peak),
        ]
    }

    fn wait_for_phase(&self, blueprint: &Value, phase: &str) -> Value {
        eventually(|| {
            let rollout = self.plane.api.fresh(blueprint)["status"]["rollout"].take();
            if rollout["phase"] == phase { Ok(rollout) } else { Err(rollout.to_string()) }
        })
    }
}

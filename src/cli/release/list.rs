//! `platen release list`.

use anyhow::Result;
use serde_json::json;

use crate::api::{ConditionStatus, ConditionType, ReleasePhase};
use crate::cli::output::{Format, age, print, printable, table};
use crate::engine::release::describe_sources;
use crate::inspect::releases::{ReleaseRow, Standing};

pub fn show(standing: &Standing, format: Option<Format>) -> Result<()> {
    if let (Some(Err(error)), Some(policy)) = (&standing.upstream, &standing.policy) {
        eprintln!("{}", printable(&format!("warning: what waits at {} cannot be shown: {error}", policy.upstream)));
    }
    let rows = standing.rows();
    if let Some(format) = format {
        return print(&format.write(&json!(rows)));
    }
    let owner = &standing.owner;
    let listed = if rows.is_empty() {
        printable(&format!("{} has no release.\n", owner.id))
    } else {
        table(["", "ID", "COMMIT", "AGE", "PHASE", "ASKED BY", "NOTE"], rows.into_iter().map(cells))
    };
    let conditions = [ConditionType::ReleaseReady, ConditionType::UpstreamReady];
    let troubles = conditions.iter().filter_map(|kind| owner.status.conditions.get(kind));
    let troubles =
        troubles.filter(|it| it.status != ConditionStatus::True).map(|it| format!("\n{}: {}\n", it.reason, it.message));
    print(&(listed + &printable(&troubles.collect::<String>())))
}

fn cells(row: ReleaseRow) -> [String; 7] {
    let phase = if row.is_waiting { format!("{:?} upstream", row.phase) } else { format!("{:?}", row.phase) };
    let note = match row.phase {
        ReleasePhase::Failed => format!("{:.120}", row.message),
        _ if row.is_asked_for && row.is_present => "held here".into(),
        _ if row.is_asked_for => "asked for".into(),
        ReleasePhase::Deploying if !(row.is_present || row.is_waiting) => "left before it was verified".into(),
        _ => String::new(),
    };
    let mark = if row.is_present { "*" } else { "" };
    [mark.into(), row.id, describe_sources(&row.made_from), age(row.created_at), phase, row.asked_by, note]
}

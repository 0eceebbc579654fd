//! `platen rollout status`.

use std::collections::HashMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::{POLL, RolloutBlueprint};
use crate::api::{
    ApiError, BlueprintStatus, ConditionStatus, ConditionType, OwnerCounts, Phase, RolloutStatus, duration,
};
use crate::cli::exit_code;
use crate::cli::output::{Colour, Format, print, printable};
use crate::cli::server::Server;
use crate::engine::program::{Blueprint, Revision};
use crate::engine::rollout::{UNSHARDED, describe_plan};
use crate::inspect::Objects;
use crate::inspect::rollout::{WaveReport, waves};
use crate::object::{Key, Kind};

/// The exit status of `--stop-at-gate`, which a pipeline has to tell from both success and failure.
const AT_A_GATE: u8 = 3;

#[derive(clap::Args)]
pub struct Ending {
    /// With --watch, exit with 1 after this long [default: never]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, requires = "watch")]
    timeout: Option<Duration>,
    /// With --watch, exit with 3 when it waits for a person: for approval, or to be resumed
    #[arg(long, requires = "watch")]
    stop_at_gate: bool,
}

pub async fn show(blueprint: &RolloutBlueprint, output: Option<Format>) -> Result<()> {
    let status = blueprint.rollout()?;
    print(&match output {
        Some(format) => format.write(&json!(status)),
        None => text(blueprint, &status, pending_edit(blueprint, &status).await),
    })
}

pub async fn watch(mut blueprint: RolloutBlueprint, ending: &Ending) -> Result<ExitCode> {
    let began = Instant::now();
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?);
    let mut said = String::new();
    loop {
        let status = blueprint.rollout().unwrap_or_default();
        let mut line = format!("{}: {}", status.phase, status.message);
        let is_at_a_gate = ending.stop_at_gate && matches!(status.phase, Phase::AwaitingApproval | Phase::Paused);
        if is_at_a_gate || matches!(status.phase, Phase::Complete | Phase::Halted | Phase::RolledBack) {
            // Straight after an apply, the status is still that of the edit before.
            match pending_edit(&blueprint, &status).await {
                Some(Ok(revision)) => line = format!("waiting for [{revision}] to become the target"),
                None if status.pending.is_some() || !blueprint.is_observed() => {
                    line = "waiting for the latest edit".into();
                }
                edit => {
                    // Someone who may not read the templates has only the operator's word for them.
                    let is_rolled_out = BlueprintStatus::of(&blueprint.object)
                        .conditions
                        .get(&ConditionType::RolledOut)
                        .is_some_and(|it| it.status == ConditionStatus::True);
                    let has_reached_everyone = is_rolled_out && edit.is_none();
                    bar.finish_and_clear();
                    print(&text(&blueprint, &status, edit))?;
                    return Ok(if is_at_a_gate { AT_A_GATE.into() } else { exit_code(has_reached_everyone) });
                }
            }
        } else if status.message.is_empty() {
            line = "waiting for the first revision".into();
        }
        if ending.timeout.is_some_and(|timeout| began.elapsed() >= timeout) {
            bar.finish_and_clear();
            return print(&printable(&format!("It has not ended in time. {line}\n"))).map(|()| exit_code(false));
        }
        bar.set_length(status.owners.total as u64);
        bar.set_position((status.owners.passed + status.owners.excused) as u64);
        bar.set_message(printable(&line));
        if bar.is_hidden() && line != said {
            eprintln!("{}", printable(&line));
            said = line;
        }
        tokio::time::sleep(POLL * 2).await;
        match blueprint.refresh().await {
            Err(error) if error.downcast_ref().is_some_and(ApiError::is_outage) => {}
            other => other?,
        }
    }
}

/// The revision that the blueprint is on its way to, or why it cannot have one. `None` where that is the target,
/// or the user may not read the templates.
pub async fn pending_edit(blueprint: &RolloutBlueprint, status: &RolloutStatus) -> Option<Result<String, String>> {
    let server = Server::new(&blueprint.client);
    let mut templates = HashMap::new();
    for (_, kind, name) in Blueprint::compile(blueprint.kind, &blueprint.object).templates() {
        match server.get(&Kind::own(kind.name()), &Key::cluster_scoped(name)).await {
            Ok(template) => {
                templates.insert((kind, name.to_owned()), template);
            }
            Err(error) if error.is_not_found() => {}
            Err(_) => return None,
        }
    }
    match Revision::draft(blueprint.kind, &blueprint.object, |kind, name| templates.get(&(kind, name.into())).cloned())
    {
        Ok(draft) => (draft.name != status.progress.target).then_some(Ok(draft.name)),
        Err(failure) => Some(Err(failure.message)),
    }
}

fn text(blueprint: &RolloutBlueprint, status: &RolloutStatus, edit: Option<Result<String, String>>) -> String {
    let colour = match status.phase {
        Phase::Complete => Colour::Green,
        Phase::Halted | Phase::RolledBack => Colour::Red,
        _ => Colour::Yellow,
    };
    let progress = &status.progress;
    let OwnerCounts { total, updated, passed, failing, excused } = status.owners;
    let mut rows = vec![("stable", progress.stable.clone()), ("target", progress.target.clone())];
    rows.extend(edit.map(|edit| match edit {
        Ok(revision) => ("next", format!("{revision}, once the quiet period is over")),
        Err(cause) => ("next", format!("no revision can be made: {cause}")),
    }));
    rows.extend(progress.plan.iter().map(|plan| ("plan", describe_plan(plan))));
    rows.push((
        "owners",
        format!("{updated} of {total} updated: {passed} passed, {failing} failing, {excused} excused"),
    ));
    let spec = Blueprint::compile(blueprint.kind, &blueprint.object).spec.rollout.unwrap_or_default();
    for WaveReport { name, terms, state } in waves(&spec, progress) {
        let mark = state.map_or("·", |state| match state {
            ConditionStatus::True => "✓",
            ConditionStatus::False => "✗",
            ConditionStatus::Unknown => "…",
        });
        rows.push(("waves", format!("{mark} {name} ({terms})")));
    }
    let shards = status.shards.iter().filter(|shard| shard.name != UNSHARDED);
    rows.extend(
        shards.map(|it| ("shards", format!("{}: {} of {} updated", it.name, it.owners.updated, it.owners.total))),
    );
    let of_the_plan = progress.plan.iter().flat_map(|plan| &plan.failures);
    rows.extend(
        of_the_plan.chain(status.shards.iter().flat_map(|it| &it.failures)).map(|it| ("failing", it.to_string())),
    );
    rows.extend(progress.plan.iter().flat_map(|plan| &plan.deletions).map(|it| ("deletes", it.clone())));

    let title = Colour::Bold.paint(&format!("{}/{}", blueprint.kind.blueprint_kind(), blueprint.name()));
    let mut text =
        format!("{title} is {}\n{}\n\n", colour.paint(&status.phase.to_string()), printable(&status.message));
    for (index, (label, value)) in rows.iter().enumerate() {
        let label = if index > 0 && rows[index - 1].0 == *label { "" } else { label };
        text += &format!("  {label:9}{}\n", printable(value));
    }
    text
}

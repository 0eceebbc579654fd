//! `platen rollout history`.

use anyhow::Result;

use super::RolloutBlueprint;
use crate::cli::output::{Colour, age, paint_diff, print, table};
use crate::engine::program::Revision;
use crate::inspect::rollout::{changes, owners_on, role};

pub async fn show(blueprint: &RolloutBlueprint, with_diffs: bool) -> Result<()> {
    let status = blueprint.rollout()?;
    let revisions = blueprint.revisions().await?;
    let row = |it: &Revision| [it.name.clone(), age(it.created), owners_on(it, &status).to_string(), role(it, &status)];
    let table = table(["REVISION", "AGE", "OWNERS", "STATE"], revisions.iter().map(row));
    let mut text = String::new();
    for (index, line) in table.split_inclusive('\n').enumerate() {
        text += line;
        if with_diffs && index > 1 {
            let parts = changes(&revisions[index - 2], &revisions[index - 1]);
            text.extend(
                parts.iter().map(|(name, diff)| format!("  {}\n{}", Colour::Bold.paint(name), paint_diff(diff))),
            );
        }
    }
    print(&text)
}

//! Keeps Secret data, and digests of it, out of the record of a run that goes into the owner's status.

use super::task::ObjectTask;
use crate::api::RunRecord;
use crate::engine::program::RenderContext;
use crate::engine::runs::PROVENANCE;
use crate::object::{Digest, meta};

/// Larger outputs are remembered by this process only.
const MAX_RECORDED_OUTPUTS: usize = 32 << 10;

/// The record without what must not, or need not, be in a status.
pub fn publishable(mut record: RunRecord, task: &ObjectTask) -> RunRecord {
    if task.is_secret() {
        record.digest = Some(provenance(task));
    }
    if let Some(success) = &mut record.latest_success {
        // A Runnable has its outputs in `status.outputs` already.
        let is_in_status = !task.render_context.location.owner_kind.has_chain();
        let is_secret = std::mem::take(&mut success.has_secret_outputs);
        success.outputs.take_if(|outputs| is_secret || is_in_status || outputs.len() > MAX_RECORDED_OUTPUTS);
    }
    record
}

/// Stands in for the digest of Secret data. It is a digest of the versions of all that was read, so it gives nothing
/// away, and while it stays the same, so does what is rendered.
pub fn provenance(task: &ObjectTask) -> String {
    let RenderContext { owner, template, origins, .. } = task.render_context;
    let versions: Vec<String> = origins.iter().map(|origin| origin.version.to_string()).collect();
    let blueprint = task.blueprint.map(|blueprint| &blueprint.generation);
    format!("{PROVENANCE}{}", Digest::of(&(owner.object(), blueprint, &template.generation, versions)))
}

/// A digest of all that decides a run, apart from its Secret data. A restore leaves it as it was.
pub fn public_digest(task: &ObjectTask) -> Option<String> {
    let mut content = task.rendered.filter(|rendered| rendered.is_secret())?.tracked().public_form();
    meta::take(&mut content, "ownerReferences");
    let RenderContext { owner, template, .. } = task.render_context;
    // Nearly all that ytt has made is masked, so what it was made from has to stand in for that.
    let ytt_sources = template.ytt().map(|program| (program.digest, &owner.object()["spec"]));
    Some(Digest::of(&(content, ytt_sources)).to_string())
}

//! The requests of a takeover. `takeover` works out what they say.

use serde_json::Value;

use super::decide::Preview;
use super::writer::{parse_value, stale_on_conflict};
use super::{Rendered, StampError, Writer, takeover};
use crate::object::{Live, Version, changed_paths, input_fields, meta};

impl Writer<'_> {
    /// Makes Cartographer's fields ours, if it has any. Returns the object afterwards.
    pub(super) async fn take_over(&self, rendered: &Rendered, live: &Live) -> Result<Option<Live>, StampError> {
        if takeover::predecessor(live).is_none() {
            return Ok(None);
        }
        // The informer's copy lacks some of `managedFields`, and the list is replaced whole.
        let whole = self.tenant.get(self.source.kind(), &rendered.key, Version::ANY).await?.ok_or(StampError::Stale)?;
        let whole = parse_value(&whole)?;
        let Some(patch) = takeover::handover(&whole).filter(|_| meta::uid(&whole) == &*live.snapshot.uid) else {
            return Ok(None);
        };
        let reply = self.tenant.patch(self.source.kind(), &rendered.key, &patch).await;
        Ok(Some(self.parse(&reply.map_err(stale_on_conflict)?)))
    }

    /// Whether Cartographer set fields that the template no longer has. A dry run that removes
    /// the candidates tells them from defaults, which come back.
    pub(super) async fn has_leftovers(&self, live: &Live, preview: &Preview) -> Result<bool, StampError> {
        let Some(stripped) = takeover::without_leftovers(&live.value, live, preview.ours()) else { return Ok(false) };
        let candidates = changed_paths(&live.value, &stripped);
        let result = self.rehearse_change(live, stripped).await?;
        Ok(result
            .is_some_and(|result| candidates.iter().any(|path| result.value.pointer(path) != live.value.pointer(path))))
    }

    /// What a handover and an apply would leave. A rehearsed handover does not last, so a rehearsed
    /// apply alone removes nothing.
    pub(super) async fn foresee_takeover(&self, rendered: &Rendered, live: &Live) -> Result<Live, StampError> {
        let preview = self.dry_run(rendered, live).await?;
        let result = match takeover::without_leftovers(&preview.result.value, live, preview.ours()) {
            Some(stripped) => self.rehearse_change(live, stripped).await?,
            None => None,
        };
        Ok(result.unwrap_or(preview.result))
    }

    /// What the server would make of `live` patched into `wanted`, unless it would refuse that.
    async fn rehearse_change(&self, live: &Live, wanted: Value) -> Result<Option<Live>, StampError> {
        let patch = json_patch::diff(&input_fields(live.value.clone()), &input_fields(wanted));
        match self.tenant.rehearsing().patch(self.source.kind(), &live.snapshot.key, &patch).await {
            Err(error) if !error.is_outage() => Ok(None),
            reply => Ok(Some(self.parse(&reply?))),
        }
    }
}

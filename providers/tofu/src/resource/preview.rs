//! What the provider would do about a spec that is not applied yet. It writes nothing.

use corbel_provider::Result;
use serde_json::Value;

use super::{Call, ResourceKind, change::Edit};

/// What a provider plans for a resource.
pub enum Forecast {
    /// The resource does not exist.
    Gone,
    /// It would be changed so.
    Changes {
        /// What differs from the resource as it is now, drift included.
        edits: Vec<Edit>,
        /// The fields that only a replacement could change.
        replaced: Vec<String>,
    },
}

impl ResourceKind {
    /// `cx.parameters` are the new ones.
    pub(crate) async fn forecast(&self, cx: &Call<'_>, is_unknown: fn(&Value) -> bool) -> Result<Forecast> {
        let prior = match self.stored(cx)?.filter(|stored| stored.name == cx.name) {
            Some(stored) => self.refresh(cx, &stored).await?,
            None => self.import_by_external_name(cx).await?,
        };
        let Some(prior) = prior else { return Ok(Forecast::Gone) };
        let mut config = self.validated(cx, self.unmarked_config(cx, is_unknown)?).await?;
        self.tagging.iter().for_each(|tagging| tagging.keep(&mut config, &prior.value));
        let change = self.compare_with(cx, &prior, &config).await?;
        let (edits, replacement) = change.map(|change| (change.edits, change.replacement)).unwrap_or_default();
        Ok(Forecast::Changes { edits, replaced: replacement.map(|it| it.fields).unwrap_or_default() })
    }
}

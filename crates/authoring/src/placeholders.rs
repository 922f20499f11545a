//! The resources of a new claim that wait for others, with placeholders for what only a cluster can tell.

use corbel_api::{Object, ResourceId};
use corbel_sim::{
    Cluster, Error, Fate, Forecast, Platform, Setup, World,
    made_up::{Guess, blur, hide_made_up},
    merged,
};
use serde_json::{Value, json};

use crate::{misfit::misfit, rendered::Rendered};

/// Adds them to `rendered`, in the order in which they would be created, and says which of them would be refused.
pub(crate) fn complete(
    rendered: &mut Rendered,
    platform: &dyn Platform,
    world: &World,
    claim: &Object,
    setup: Setup<'_>,
) -> Result<Vec<String>, Error> {
    let created = |guess: Guess| -> Result<Vec<(ResourceId, Value)>, Error> {
        let cluster = Cluster::new(platform, world);
        let outlook = Forecast::new(cluster, claim, Some(setup.installation), setup.program, guess).play()?;
        let body = |(id, _, fate)| if let Fate::Create(body) = fate { Some((id, body)) } else { None };
        Ok(outlook.fates.into_iter().filter_map(body).collect())
    };
    let (first, second) = (created(Guess::First)?, created(Guess::Second)?);
    let mut misfits = Vec::new();
    for (id, body) in first {
        // Without a twin, whether it exists at all depends on a made-up value.
        let twin = second.iter().find(|(other, _)| *other == id);
        if let Some((_, twin)) = twin.filter(|_| rendered.resources.iter().all(|(known, _)| *known != id)) {
            let mut body = merged(blur(&body, twin), &json!({"metadata": {"ownerReferences": null}}));
            hide_made_up(&mut body);
            let schema = platform.schema(&Object::from(body.clone()).type_ref());
            let cause = schema.and_then(|schema| misfit(&schema, &Value::Null, &body));
            misfits.extend(cause.map(|cause| format!("{id}: {cause}")));
            rendered.unsettled.retain(|entry| entry.id() != id);
            rendered.resources.push((id, body));
        }
    }
    Ok(misfits)
}

//! Whether another release of a provider can serve the objects that exist.

use corbel_api::{Health, Object, Reason};
use corbel_runtime::Runtime;
use serde_json::Value;

use super::crds::{objects_of, type_of};
use crate::{model::Reader, program::Program};

/// The kit's fields in a config's `spec`, and Corbel's.
const NOT_SETTINGS: [&str; 4] = ["allowAdoption", "allowedNamespaces", "pollsPerSecond", "process"];

/// Fails with the first thing that `new` would drop. The API server would prune such a field without a word.
pub(super) async fn check(
    runtime: &Runtime,
    crds: &[Object],
    old: Option<&Program>,
    new: &Program,
) -> Result<(), Health> {
    let release = &new.pinned.release;
    let held = |why: String| {
        Health::stalled(Reason::UpgradeHeld, format!("{} {} is held back: {why}", release.source, release.version))
    };
    for crd in crds {
        let objects = objects_of(runtime, crd).await.map_err(|error| error.health())?;
        let Some(first) = objects.first() else { continue };
        let block = match type_of(crd) {
            None => new.config.clone(),
            Some(name) => {
                let schema =
                    new.schemas.resource(name).ok_or_else(|| held(format!("it lacks {name}, which {first:?} is")))?;
                if old.and_then(|old| old.schemas.resource(name)).is_some_and(|old| old.version > schema.version) {
                    return Err(held(format!("it cannot read the newer state of {first:?}")));
                }
                schema.block
            }
        };
        for object in &objects {
            let mut given = object["spec"].get("forProvider").unwrap_or(&object["spec"]).clone();
            if let (Value::Object(settings), None) = (&mut given, type_of(crd)) {
                settings.retain(|field, _| !NOT_SETTINGS.contains(&field.as_str()));
            }
            Reader::without_secrets()
                .read(&block, &given)
                .map_err(|misfit| held(format!("in {object:?}, {misfit}")))?;
        }
    }
    Ok(())
}

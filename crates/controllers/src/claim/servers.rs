//! The claim controllers that run, one for each definition.

use std::{collections::HashMap, sync::Arc};

use corbel_api::{ClaimDefinitionSpec, DefinitionVersion, Object};
use corbel_runtime::Error;
use parking_lot::Mutex;

use super::{Running, Served};
use crate::{Platform, crds::stored_type};

pub(crate) struct Servers {
    platform: Arc<Platform>,
    /// By the definition's name.
    running: Mutex<HashMap<String, Running>>,
}

impl Servers {
    pub(crate) fn new(platform: Arc<Platform>) -> Self {
        Self { platform, running: Mutex::default() }
    }

    /// Makes sure that a controller for this very CRD and spec runs, and that its watch works.
    pub(crate) async fn serve(&self, crd: &Object, spec: ClaimDefinitionSpec) -> Result<(), Error> {
        let definition = ClaimDefinitionSpec { versions: DefinitionVersion::all_of(crd), ..spec };
        let served = Served { kind: stored_type(crd), crd_uid: crd.uid().to_owned(), definition };
        let current =
            self.running.lock().get(crd.name()).filter(|running| running.serves(&served)).map(Running::claims);
        let claims = match current {
            Some(claims) => claims,
            None => {
                self.stop(crd.name()).await;
                let running = Running::start(self.platform.clone(), served).await?;
                let claims = running.claims();
                self.running.lock().insert(crd.name().to_owned(), running);
                claims
            }
        };
        claims.synced().await
    }

    pub(crate) async fn stop(&self, name: &str) {
        let running = self.running.lock().remove(name);
        if let Some(running) = running {
            running.stop().await;
        }
    }

    pub(crate) async fn stop_all(&self) {
        let running = std::mem::take(&mut *self.running.lock());
        futures::future::join_all(running.into_values().map(Running::stop)).await;
    }
}

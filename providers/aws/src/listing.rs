//! One listing of a kind of resource, which all settled objects of an account and region share.

use std::{collections::HashMap, sync::Arc, time::Duration};

use corbel_provider::{Error, Result};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::connection::Region;

/// A failed listing is not tried again by each object that waited for it.
const FAILURE_LIFETIME: Duration = Duration::from_secs(5);

/// A page of resources, and the marker of the next.
pub(crate) type Page<T> = (Vec<T>, Option<String>);

/// A resource that one call describes alone or by the page.
pub(crate) trait Listed: Sized + Send + Sync + 'static {
    /// The code with which the call says that the named resource does not exist.
    const NOT_FOUND: &'static str;

    fn name(&self) -> Option<&str>;

    /// Describes the resource called `name`, or else all from `marker` on.
    fn describe(
        region: &Region,
        name: Option<String>,
        marker: Option<String>,
    ) -> impl Future<Output = Result<Page<Self>>> + Send;
}

/// The resource called `name`: from the shared listing if `max_age` allows, else from a call of its own.
pub(crate) async fn find<T: Listed>(region: &Region, name: &str, max_age: Duration) -> Result<Option<Arc<T>>> {
    let listing = region.shared::<Listing<T>>();
    // Names are stored in lower case.
    let name = name.to_lowercase();
    if max_age.is_zero() {
        let page = crate::error::absent_on(T::NOT_FOUND, T::describe(region, Some(name.clone()), None).await)?;
        let found = page.and_then(|(items, _)| items.into_iter().next()).map(Arc::new);
        listing.record(name, found.clone());
        return Ok(found);
    }
    listing.refresh(max_age, |marker| T::describe(region, None, marker)).await?;
    Ok(listing.get(&name))
}

struct Listing<T> {
    /// Each with the time at which it was read.
    entries: Mutex<HashMap<String, (Instant, Arc<T>)>>,
    /// When the last listing ended, and how. It is held while listing, so that all who ask share one.
    last: tokio::sync::Mutex<Option<(Instant, Result<()>)>>,
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self { entries: Mutex::default(), last: tokio::sync::Mutex::default() }
    }
}

impl<T: Listed> Listing<T> {
    fn get(&self, name: &str) -> Option<Arc<T>> {
        self.entries.lock().get(name).map(|(_, item)| item.clone())
    }

    fn record(&self, name: String, item: Option<Arc<T>>) {
        match item {
            Some(item) => self.entries.lock().insert(name, (Instant::now(), item)),
            None => self.entries.lock().remove(&name),
        };
    }

    async fn refresh<F>(&self, max_age: Duration, page: impl Fn(Option<String>) -> F) -> Result<()>
    where
        F: Future<Output = Result<Page<T>>>,
    {
        let mut last = self.last.lock().await;
        if let Some((ended, result)) = &*last {
            let lifetime = if matches!(result, Err(Error::Retry { .. })) { FAILURE_LIFETIME } else { Duration::MAX };
            if ended.elapsed() < lifetime.min(max_age) {
                return result.clone();
            }
        }
        let started = Instant::now();
        let result = all_pages(page).await.map(|items| {
            let mut entries = self.entries.lock();
            // What was read alone in the meantime is newer than its page may be.
            entries.retain(|_, (read, _)| *read > started);
            for item in items {
                entries.entry(item.name().unwrap_or_default().to_lowercase()).or_insert((started, Arc::new(item)));
            }
        });
        *last = Some((Instant::now(), result.clone()));
        result
    }
}

/// Follows the markers to the end.
pub(crate) async fn all_pages<T, F>(page: impl Fn(Option<String>) -> F) -> Result<Vec<T>>
where
    F: Future<Output = Result<Page<T>>>,
{
    let (mut all, mut marker) = page(None).await?;
    while let Some(next) = marker.take().filter(|next| !next.is_empty()) {
        let (items, following) = page(Some(next)).await?;
        all.extend(items);
        marker = following;
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use aws_sdk_rds::types::DbInstance;

    use super::*;

    const ROUND: Duration = Duration::from_secs(60);

    fn instance(number: usize, status: &str) -> DbInstance {
        DbInstance::builder().db_instance_identifier(format!("db-{number}")).db_instance_status(status).build()
    }

    async fn page(calls: &AtomicUsize, marker: Option<String>) -> Result<Page<DbInstance>> {
        calls.fetch_add(1, Ordering::Relaxed);
        tokio::time::sleep(Duration::from_millis(300)).await;
        let first: usize = marker.map_or(0, |marker| marker.parse().unwrap());
        let items = (first..first + 100).map(|number| instance(number, "available")).collect();
        Ok((items, (first < 900).then(|| (first + 100).to_string())))
    }

    #[tokio::test(start_paused = true)]
    async fn a_thousand_readers_cost_ten_calls_a_round() {
        let (listing, calls) = (Listing::default(), AtomicUsize::new(0));
        for round in 1..=3 {
            let readers = (0..1000).map(async |number| {
                listing.refresh(ROUND, |marker| page(&calls, marker)).await.unwrap();
                assert!(listing.get(&format!("db-{number}")).is_some());
            });
            futures::future::join_all(readers).await;
            assert_eq!(calls.load(Ordering::Relaxed), round * 10);
            tokio::time::sleep(ROUND).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_listing_does_not_undo_a_later_read() {
        let (listing, calls) = (Listing::default(), AtomicUsize::new(0));
        let read_alone = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            listing.record("db-1".into(), Some(Arc::new(instance(1, "modifying"))));
        };
        tokio::join!(listing.refresh(ROUND, |marker| page(&calls, marker)), read_alone).0.unwrap();
        assert_eq!(listing.get("db-1").unwrap().db_instance_status(), Some("modifying"));
    }
}

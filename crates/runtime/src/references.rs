//! Watched reads of objects that belong to others.
//!
//! An answer is fetched once and kept until a watch on the kind's metadata shows that it may have changed. Nothing
//! else of the kind is kept, so ten thousand unrelated Secrets cost no memory and their values are never seen.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use corbel_api::{Object, Query, Selection, TypeRef};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::{
    Api, Error, Waker,
    watch::{self, Event},
};

#[derive(Default)]
pub(crate) struct References {
    kinds: Mutex<HashMap<TypeRef, Arc<OnceCell<Answers>>>>,
}

/// The answers for one kind. They are valid while its watch runs.
type Answers = Arc<Mutex<Memos>>;

#[derive(Default)]
struct Memos {
    by_query: HashMap<Query, Memo>,
    by_reader: HashMap<Waker, HashSet<Query>>,
    selectors: HashSet<Query>,
    watch_ended: bool,
}

#[derive(Default)]
struct Memo {
    answer: Arc<OnceCell<Vec<Object>>>,
    readers: HashSet<Waker>,
}

impl References {
    pub(crate) async fn read(&self, api: &Api, query: &Query, waker: &Waker) -> Result<Vec<Object>, Error> {
        let mut query = query.clone();
        match (api.is_namespaced(), &query.namespace) {
            (true, None) => return Ok(Vec::new()),
            (true, Some(_)) => {}
            (false, _) => query.namespace = None,
        }
        // The watch starts first, so that no change can fall between it and the read.
        let watched = self.watch_of(api.type_ref());
        let answers = watched.get_or_try_init(|| start_watch(api)).await?;
        let answer = answers.lock().register(&query, waker);
        answer.get_or_try_init(|| fetch(api, &query)).await.cloned()
    }

    pub(crate) fn forget(&self, waker: &Waker) {
        for answers in self.kinds.lock().values().filter_map(|watched| watched.get()) {
            answers.lock().forget(waker);
        }
    }

    /// How many objects of each kind are kept.
    pub(crate) fn sizes(&self) -> Vec<(TypeRef, usize)> {
        let size =
            |answers: &Answers| answers.lock().by_query.values().filter_map(|memo| memo.answer.get()).flatten().count();
        self.kinds.lock().iter().filter_map(|(kind, watched)| Some((kind.clone(), size(watched.get()?)))).collect()
    }

    fn watch_of(&self, type_ref: &TypeRef) -> Arc<OnceCell<Answers>> {
        let mut kinds = self.kinds.lock();
        let watched = kinds.entry(type_ref.clone()).or_default();
        if watched.get().is_some_and(|answers| answers.lock().watch_ended) {
            *watched = Arc::default();
        }
        watched.clone()
    }
}

async fn fetch(api: &Api, query: &Query) -> Result<Vec<Object>, Error> {
    let namespace = query.namespace.as_deref();
    match &query.selection {
        Selection::Name(name) => Ok(Vec::from_iter(api.get(&corbel_api::ObjectKey::new(namespace, name)).await?)),
        Selection::Labels(selector) => {
            let mut found = api.list(namespace, Some(selector)).await?;
            found.sort_by(|a, b| a.name().cmp(b.name()));
            Ok(found)
        }
    }
}

async fn start_watch(api: &Api) -> Result<Answers, Error> {
    // Only the list's version is wanted, so it selects a name that no object can have.
    let path = format!("{}?limit=1&fieldSelector=metadata.name%3D.", api.collection_path(None)?);
    let page = api.page(&path, |_| {}).await.map_err(|error| api.for_collection(error))?;
    let answers = Answers::default();
    let (api, shared) = (api.clone(), answers.clone());
    tokio::spawn(async move {
        let deliver = |event: Event<'_>| {
            let (Event::Changed(json) | Event::Deleted(json)) = event;
            shared.lock().invalidate(api.type_ref(), &api.parse(json));
        };
        let error = watch::follow(&api, None, "", watch::METADATA_ONLY, page.resource_version, deliver).await;
        tracing::debug!(kind = %api.type_ref(), %error, "reading referenced objects again");
        tokio::time::sleep(watch::relist_delay(1)).await;
        let ended = std::mem::replace(&mut *shared.lock(), Memos { watch_ended: true, ..Memos::default() });
        ended.by_reader.keys().for_each(Waker::wake);
    });
    Ok(answers)
}

impl Memos {
    fn register(&mut self, query: &Query, waker: &Waker) -> Arc<OnceCell<Vec<Object>>> {
        if self.watch_ended {
            waker.wake();
            return Arc::default();
        }
        if matches!(query.selection, Selection::Labels(_)) {
            self.selectors.insert(query.clone());
        }
        self.by_reader.entry(waker.clone()).or_default().insert(query.clone());
        let memo = self.by_query.entry(query.clone()).or_default();
        memo.readers.insert(waker.clone());
        memo.answer.clone()
    }

    fn invalidate(&mut self, type_ref: &TypeRef, changed: &Object) {
        let key = changed.key();
        let may_have_listed = |query: &Query| {
            let answer = self.by_query.get(query).and_then(|memo| memo.answer.get());
            query.namespace == key.namespace
                && answer.is_none_or(|found| found.iter().any(|one| one.name() == key.name))
        };
        let mut stale: Vec<Query> =
            self.selectors.iter().filter(|query| query.matches(changed) || may_have_listed(query)).cloned().collect();
        stale.push(Query::named(type_ref.clone(), key));
        for query in &stale {
            self.drop_memo(query).iter().for_each(Waker::wake);
        }
    }

    fn forget(&mut self, waker: &Waker) {
        for query in self.by_reader.remove(waker).unwrap_or_default() {
            let Some(memo) = self.by_query.get_mut(&query) else { continue };
            memo.readers.remove(waker);
            if memo.readers.is_empty() {
                self.drop_memo(&query);
            }
        }
    }

    fn drop_memo(&mut self, query: &Query) -> HashSet<Waker> {
        self.selectors.remove(query);
        self.by_query.remove(query).map(|memo| memo.readers).unwrap_or_default()
    }
}

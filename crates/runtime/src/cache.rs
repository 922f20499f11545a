//! A shared, watched copy of one kind.

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Weak},
};

use corbel_api::{Object, ObjectKey};
use parking_lot::Mutex;
use tokio::sync::watch::{Receiver, Sender};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    Api, Error,
    echo::OpenWrites,
    filter::Filter,
    store::{Entry, Store, version_number},
    text::{Packer, Text},
    watch::{self, Event},
    writer::Author,
};

/// A watched copy of one kind, and the way to write it. Reads show this process's writes at once.
#[derive(Clone)]
pub struct Cache(pub(crate) Arc<Shared>, pub(crate) Author);

pub(crate) struct Shared {
    pub(crate) contents: Arc<Contents>,
    /// Nothing until the first list has ended, then the result of the latest.
    state: Receiver<Option<Result<(), Error>>>,
    _stop_watch: DropGuard,
}

type Listener = dyn Fn(&Change<'_>) + Send + Sync;

pub(crate) struct Contents {
    pub(crate) api: Api,
    pub(crate) filter: Filter,
    pub(crate) store: Mutex<Store>,
    packer: Packer,
    listeners: Mutex<Vec<(Audience, Weak<Listener>)>>,
    writes: OpenWrites,
}

/// Which changes a listener is told of.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    Everything,
    News,
}

/// A write that is under way. However it ends, what the watch has shown of its object meanwhile is told then.
pub(crate) struct OpenWrite<'a> {
    contents: &'a Contents,
    key: &'a ObjectKey,
    pub(crate) reply: Option<Object>,
}

impl Drop for OpenWrite<'_> {
    fn drop(&mut self) {
        for entry in self.contents.writes.close(self.key, self.reply.as_ref()) {
            self.contents.tell_all(Audience::News, &entry, false);
        }
    }
}

/// A point in the history of one kind.
#[derive(Clone, Copy)]
pub struct Position(u64);

impl Position {
    /// Whether this version of an object of the kind had surely been written by then.
    pub fn covers(self, object: &Object) -> bool {
        (1..=self.0).contains(&version_number(object.resource_version()))
    }
}

/// Keeps a listener subscribed.
#[must_use = "the listener is dropped with this"]
pub struct Subscription {
    _listener: Arc<Listener>,
}

/// An object that was added, changed or deleted.
pub struct Change<'a> {
    /// Which object.
    pub key: &'a ObjectKey,
    /// Whether the reply to a request through this cache has shown this very version. A listener may skip such a
    /// change only if whoever made the request looks at the whole reply.
    pub is_echo: bool,
    /// The value of the cache's label on the object.
    pub mark: Option<&'a str>,
    api: &'a Api,
    text: &'a Text,
}

impl Change<'_> {
    /// The object after the change, or its last state if it was deleted.
    pub fn object(&self) -> Object {
        self.api.parse(&self.text.unpack())
    }
}

impl From<Arc<Shared>> for Cache {
    fn from(shared: Arc<Shared>) -> Self {
        Self(shared, Author::default())
    }
}

impl Cache {
    pub(crate) fn start(api: Api, filter: Filter) -> Self {
        let contents = Arc::new(Contents::new(api, filter));
        let (report, state) = tokio::sync::watch::channel(None);
        let stop = CancellationToken::new();
        tokio::spawn(stop.clone().run_until_cancelled_owned(contents.clone().mirror(report)));
        Arc::new(Shared { contents, state, _stop_watch: stop.drop_guard() }).into()
    }

    /// Uncached requests for the same kind.
    pub fn api(&self) -> &Api {
        &self.0.contents.api
    }

    /// Waits for the first list. It fails while the kind cannot be listed; the cache keeps trying.
    pub async fn synced(&self) -> Result<(), Error> {
        let mut state = self.0.state.clone();
        let result = state.wait_for(Option::is_some).await.ok().and_then(|state| state.clone());
        result.unwrap_or_else(|| Err(Error::Unavailable("the watch has stopped".to_owned())))
    }

    /// One object.
    pub fn get(&self, key: &ObjectKey) -> Option<Object> {
        let text = self.0.contents.store.lock().get(key)?.text.clone();
        Some(self.api().parse(&text.unpack()))
    }

    /// Whether the object exists, without decoding it.
    pub fn contains(&self, key: &ObjectKey) -> bool {
        self.0.contents.store.lock().get(key).is_some()
    }

    /// The keys of all objects, in order.
    pub fn keys(&self) -> Vec<ObjectKey> {
        self.0.contents.store.lock().all().map(|entry| ObjectKey::clone(&entry.key)).collect()
    }

    /// As [`Cache::keys`], each with a number that changes when its object does. It is 0 where that cannot be told.
    pub fn versions(&self) -> Vec<(Arc<ObjectKey>, u64)> {
        self.0.contents.store.lock().all().map(|entry| (entry.key.clone(), entry.version)).collect()
    }

    /// How many objects it holds, with those that were deleted a moment ago.
    pub fn size(&self) -> usize {
        self.0.contents.store.lock().size()
    }

    /// How far the watch has come.
    pub fn position(&self) -> Position {
        Position(self.0.contents.store.lock().seen)
    }

    /// All objects, in the order of their keys. Each is decoded anew.
    pub fn list(&self) -> Vec<Object> {
        self.objects().collect()
    }

    /// As [`Cache::list`], but each is decoded only when its turn comes.
    pub fn objects(&self) -> impl Iterator<Item = Object> + use<> {
        let api = self.api().clone();
        self.texts().into_iter().map(move |text| api.parse(&text.unpack()))
    }

    pub(crate) fn texts(&self) -> Vec<Text> {
        self.0.contents.store.lock().all().map(|entry| entry.text.clone()).collect()
    }

    /// The objects on which the cache's label has this value.
    pub fn marked(&self, value: &str) -> Vec<Object> {
        self.marked_reusing(value, &HashMap::new())
    }

    /// As [`Cache::marked`], but an object that `decoded` has under its UID, at the same version, is not decoded again.
    pub fn marked_reusing(&self, value: &str, decoded: &HashMap<String, Object>) -> Vec<Object> {
        let entries: Vec<Entry> = self.0.contents.store.lock().marked(value).cloned().collect();
        let known = |entry: &Entry| {
            let object = decoded.get(&*entry.uid)?;
            (entry.is(object) && object["apiVersion"] == self.api().type_ref().api_version).then(|| object.clone())
        };
        entries.iter().map(|entry| known(entry).unwrap_or_else(|| self.api().parse(&entry.text.unpack()))).collect()
    }

    /// Calls `listener` for each object that is cached now, and then for each change. It must not block.
    pub fn subscribe(&self, listener: impl Fn(&Change<'_>) + Send + Sync + 'static) -> Subscription {
        self.listen(Audience::Everything, Arc::new(listener))
    }

    /// As [`Cache::subscribe`], without the [echoes](Change::is_echo), not even those that overtake their reply.
    ///
    /// A change to an object that is being written waits for the reply, so changes may come out of order.
    pub fn subscribe_to_news(&self, listener: impl Fn(&Change<'_>) + Send + Sync + 'static) -> Subscription {
        self.listen(Audience::News, Arc::new(listener))
    }

    fn listen(&self, audience: Audience, listener: Arc<Listener>) -> Subscription {
        let contents = &self.0.contents;
        contents.listeners.lock().push((audience, Arc::downgrade(&listener)));
        let present: Vec<Entry> = contents.store.lock().all().cloned().collect();
        for entry in &present {
            tell(&*listener, &contents.change(entry, false));
        }
        Subscription { _listener: listener }
    }
}

impl Contents {
    fn new(api: Api, filter: Filter) -> Self {
        Self {
            api,
            filter,
            store: Mutex::default(),
            packer: Packer::default(),
            listeners: Mutex::default(),
            writes: OpenWrites::default(),
        }
    }

    pub(crate) fn open_write<'a>(&'a self, key: &'a ObjectKey) -> OpenWrite<'a> {
        self.writes.open(key);
        OpenWrite { contents: self, key, reply: None }
    }

    async fn mirror(self: Arc<Self>, report: Sender<Option<Result<(), Error>>>) {
        let (namespace, selector) = (self.filter.namespace.as_deref(), self.filter.parameter());
        let mut failures = 0;
        loop {
            let mut entries = Vec::new();
            let listed = self.api.pages(namespace, &selector, |json| entries.extend(self.entry(json))).await;
            let error = match listed {
                Ok(version) => {
                    let changed = self.store.lock().listed(entries, version_number(&version));
                    // Whoever subscribes once it is synced must not hear of the list twice, and whoever a listener
                    // wakes must not find an earlier failure.
                    report.send_replace(None);
                    changed.iter().for_each(|(entry, is_echo)| self.notify(entry, *is_echo));
                    report.send_replace(Some(Ok(())));
                    let take = |event: Event<'_>| self.take(event);
                    let error =
                        watch::follow(&self.api, namespace, &selector, watch::WHOLE_OBJECTS, version, take).await;
                    // Someone who may list and not watch must not list without a pause.
                    failures = if matches!(error, Error::Forbidden(_)) { failures + 1 } else { 0 };
                    error
                }
                Err(error) => {
                    failures += 1;
                    report.send_replace(Some(Err(error.clone())));
                    if matches!(error, Error::NotServed(_)) {
                        let gone = self.store.lock().listed(Vec::new(), 0);
                        gone.iter().for_each(|(entry, _)| self.notify(entry, false));
                    }
                    error
                }
            };
            tracing::debug!(kind = %self.api.type_ref(), %error, "listing again");
            tokio::time::sleep(watch::relist_delay(failures)).await;
        }
    }

    pub(crate) fn entry(&self, json: &str) -> Option<Entry> {
        Entry::new(json, self.filter.mark, &self.packer)
    }

    fn take(&self, event: Event<'_>) {
        let (Event::Changed(json) | Event::Deleted(json)) = event;
        let Some(entry) = self.entry(json) else { return };
        let is_echo = match event {
            Event::Changed(_) => self.store.lock().watched(entry.clone()),
            Event::Deleted(_) => {
                self.store.lock().watched_deletion(&entry);
                false
            }
        };
        self.notify(&entry, is_echo);
    }

    fn notify(&self, entry: &Entry, is_echo: bool) {
        self.tell_all(Audience::Everything, entry, is_echo);
        if !is_echo && !self.writes.hold(entry) {
            self.tell_all(Audience::News, entry, false);
        }
    }

    fn tell_all(&self, audience: Audience, entry: &Entry, is_echo: bool) {
        let listeners: Vec<Arc<Listener>> = {
            let mut listeners = self.listeners.lock();
            listeners.retain(|(_, listener)| listener.strong_count() > 0);
            listeners.iter().filter(|(of, _)| *of == audience).filter_map(|(_, listener)| listener.upgrade()).collect()
        };
        let change = self.change(entry, is_echo);
        listeners.iter().for_each(|listener| tell(&**listener, &change));
    }

    fn change<'a>(&'a self, entry: &'a Entry, is_echo: bool) -> Change<'a> {
        Change { key: &entry.key, is_echo, mark: entry.mark.as_deref(), api: &self.api, text: &entry.text }
    }
}

/// A listener that panics on one object must not end the watch of all the others.
fn tell(listener: &Listener, change: &Change<'_>) {
    if catch_unwind(AssertUnwindSafe(|| listener(change))).is_err() {
        tracing::error!(kind = %change.api.type_ref(), object = %change.key, "a listener panicked");
    }
}

#[cfg(test)]
mod tests {
    use corbel_api::TypeRef;

    use super::*;
    use crate::{api::Kind, transport::Transport};

    fn contents() -> Contents {
        // No request is sent.
        let client = kube::Client::try_from(kube::Config::new("http://127.0.0.1:1".parse().unwrap())).unwrap();
        let kind = Kind { type_ref: TypeRef::secret(), plural: String::new(), namespaced: false, composes: false };
        Contents::new(Api { transport: Transport::new(client), kind: Arc::new(kind) }, Filter::default())
    }

    #[tokio::test]
    async fn only_the_echo_of_a_write_is_kept_from_those_who_want_news() {
        let (contents, key) = (contents(), ObjectKey::new(None, "a"));
        let seen = Arc::new(Mutex::new(Vec::new()));
        let listener: Arc<Listener> = Arc::new({
            let seen = seen.clone();
            move |change: &Change<'_>| seen.lock().push(change.object().resource_version().to_owned())
        });
        contents.listeners.lock().push((Audience::News, Arc::downgrade(&listener)));
        let json = |version: u32| format!(r#"{{"metadata": {{"name": "a", "resourceVersion": "{version}"}}}}"#);
        let watch = |version: u32| contents.take(Event::Changed(&json(version)));

        let mut answered = contents.open_write(&key);
        (1..=3).for_each(watch);
        assert!(seen.lock().is_empty());
        answered.reply = Object::from_json(&json(2));
        drop(answered);
        assert_eq!(*seen.lock(), ["1", "3"]);

        let unanswered = contents.open_write(&key);
        watch(4);
        drop(unanswered);
        watch(5);
        assert_eq!(*seen.lock(), ["1", "3", "4", "5"]);
    }

    #[tokio::test]
    async fn a_listener_that_panics_misses_only_that_object() {
        let contents = contents();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let listener: Arc<Listener> = Arc::new({
            let seen = seen.clone();
            move |change: &Change<'_>| {
                assert_ne!(change.key.name, "poisoned");
                seen.lock().push(change.key.name.clone());
            }
        });
        contents.listeners.lock().push((Audience::Everything, Arc::downgrade(&listener)));
        for name in ["poisoned", "sound"] {
            contents.take(Event::Changed(&format!(r#"{{"metadata": {{"name": "{name}"}}}}"#)));
        }
        assert_eq!(*seen.lock(), ["sound"]);
    }
}

//! What exists, read once and indexed, with and without the proposed objects.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use corbel_api::{Object, ObjectKey, Query, RetainedClaim, Scope, Selection, TypeRef, keys};
use corbel_sim::{Before, Error};

use super::existing::Existing;

/// After this many queries of one kind, one list costs less than the rest would.
const QUERIES_BEFORE_LISTING: usize = 16;

type ByKey = BTreeMap<ObjectKey, Object>;

pub(super) struct Snapshot<'a> {
    pub(super) existing: &'a dyn Existing,
    proposed: BTreeMap<corbel_api::GroupKind, ByKey>,
    scopes: RefCell<HashMap<TypeRef, Option<Scope>>>,
    /// By kind, and then by their claim's id.
    children: RefCell<HashMap<TypeRef, HashMap<String, Vec<Object>>>>,
    answers: RefCell<HashMap<TypeRef, HashMap<Query, Vec<Object>>>>,
    listed: RefCell<HashMap<TypeRef, Result<Rc<ByKey>, Error>>>,
    /// By each of their terms.
    records: OnceCell<HashMap<String, Vec<Object>>>,
    warnings: RefCell<BTreeSet<String>>,
    hides_secrets: Cell<bool>,
}

impl<'a> Snapshot<'a> {
    pub(super) fn new(existing: &'a dyn Existing, objects: &[Object]) -> Self {
        let mut proposed: BTreeMap<_, ByKey> = BTreeMap::new();
        for object in objects {
            proposed.entry(object.type_ref().group_kind()).or_default().insert(object.key(), object.clone());
        }
        let (scopes, children, answers, listed, records, warnings, hides_secrets) = Default::default();
        Self { existing, proposed, scopes, children, answers, listed, records, warnings, hides_secrets }
    }

    fn scope(&self, kind: &TypeRef) -> Result<Option<Scope>, Error> {
        if let Some(scope) = self.scopes.borrow().get(kind) {
            return Ok(*scope);
        }
        let scope = self.existing.scope(kind)?;
        self.scopes.borrow_mut().insert(kind.clone(), scope);
        Ok(scope)
    }

    /// Every object of a kind; none, if there is no such kind.
    pub(super) fn all(&self, kind: &TypeRef) -> Result<Rc<ByKey>, Error> {
        let list = || match self.scope(kind)? {
            Some(_) => Ok(Rc::new(self.existing.list(kind, None)?.into_iter().map(|it| (it.key(), it)).collect())),
            None => Ok(Rc::default()),
        };
        self.listed.borrow_mut().entry(kind.clone()).or_insert_with(list).clone()
    }

    /// One claim's children of a kind.
    fn children(&self, kind: &TypeRef, claim_id: &str) -> Result<Vec<Object>, Error> {
        if !self.children.borrow().contains_key(kind) {
            let mut by_claim: HashMap<String, Vec<Object>> = HashMap::new();
            let listed = self.scope(kind)?.map_or(Ok(Vec::new()), |_| self.existing.list(kind, Some(keys::CLAIM_ID)));
            for child in self.unless_secret(kind, listed)? {
                by_claim.entry(child.label(keys::CLAIM_ID).unwrap_or_default().to_owned()).or_default().push(child);
            }
            self.children.borrow_mut().insert(kind.clone(), by_claim);
        }
        Ok(self.children.borrow()[kind].get(claim_id).cloned().unwrap_or_default())
    }

    /// The answer to a query as things are.
    pub(super) fn find(&self, query: &Query) -> Result<Vec<Object>, Error> {
        let kind = &query.type_ref;
        let asked = match self.answers.borrow().get(kind) {
            Some(answers) if answers.contains_key(query) => return Ok(answers[query].clone()),
            answers => answers.map_or(0, HashMap::len),
        };
        let found = match (asked >= QUERIES_BEFORE_LISTING).then(|| self.all(kind)) {
            Some(Ok(all)) => return Ok(select(&all, query)),
            _ if self.scope(kind)?.is_none() || (*kind == TypeRef::secret() && self.hides_secrets.get()) => Vec::new(),
            _ => self.unless_secret(kind, self.existing.find(query))?,
        };
        self.answers.borrow_mut().entry(kind.clone()).or_default().insert(query.clone(), found.clone());
        Ok(found)
    }

    /// The answer to a query once the files are applied.
    fn find_after(&self, query: &Query) -> Result<Vec<Object>, Error> {
        let mut found = self.find(query)?;
        if self.existing.is_replaced() {
            found.retain(|object| object.label(keys::CLAIM_ID).is_some() || corbel_sim::made_up::is_planned(object));
        }
        if let Some(proposed) = self.proposed.get(&query.type_ref.group_kind()) {
            found.retain(|object| !proposed.contains_key(&object.key()));
            found.extend(select(proposed, query));
            found.sort_by(|a, b| a.name().cmp(b.name()));
        }
        Ok(found)
    }

    /// Roles that may view a cluster often may not read its Secrets.
    fn unless_secret(&self, kind: &TypeRef, read: Result<Vec<Object>, Error>) -> Result<Vec<Object>, Error> {
        match read {
            Err(cause) if *kind == TypeRef::secret() => {
                self.hides_secrets.set(true);
                let warning = format!("changes of Secrets are left out, since they cannot be read: {cause}");
                self.warnings.borrow_mut().insert(warning);
                Ok(Vec::new())
            }
            read => read,
        }
    }

    /// The `RetainedClaim`s that have this term.
    fn records(&self, term: &str) -> Vec<Object> {
        let index = self.records.get_or_init(|| {
            let all = self.all(&TypeRef::of::<RetainedClaim>()).map(|all| all.values().cloned().collect());
            let mut index: HashMap<String, Vec<Object>> = HashMap::new();
            for record in self.unless_forbidden(all) {
                for term in record.parse::<RetainedClaim>().iter().flat_map(|it| it.spec.terms()) {
                    index.entry(term).or_default().push(record.clone());
                }
            }
            index
        });
        index.get(term).cloned().unwrap_or_default()
    }

    /// Most changes can be previewed without the right to read what deleted claims have left.
    fn unless_forbidden(&self, read: Result<Vec<Object>, Error>) -> Vec<Object> {
        read.unwrap_or_else(|cause| {
            self.warnings.borrow_mut().insert(format!("what deleted claims have left is left out: {cause}"));
            Vec::new()
        })
    }

    /// What could not be looked at.
    pub(super) fn warnings(&self) -> Vec<String> {
        self.warnings.borrow().iter().cloned().collect()
    }
}

fn select(objects: &ByKey, query: &Query) -> Vec<Object> {
    match &query.selection {
        Selection::Name(name) => {
            let at = |namespace: Option<&str>| objects.get(&ObjectKey::new(namespace, name));
            at(query.namespace.as_deref()).or_else(|| at(None)).cloned().into_iter().collect()
        }
        Selection::Labels(_) => objects.values().filter(|object| query.matches(object)).cloned().collect(),
    }
}

/// The snapshot as one claim's forecast sees it.
pub(super) struct View<'a> {
    pub(super) snapshot: &'a Snapshot<'a>,
    pub(super) claim: &'a Object,
    /// Whether the files are applied.
    pub(super) is_after: bool,
}

impl Before for View<'_> {
    fn find(&self, query: &Query) -> Result<Vec<Object>, Error> {
        // The claim to be moved from is wanted as it is stored, whatever the files say of it.
        let is_source = query.type_ref == self.claim.type_ref() && self.claim["spec"]["movedFrom"].is_object();
        let found =
            if self.is_after && !is_source { self.snapshot.find_after(query) } else { self.snapshot.find(query) };
        if query.type_ref.kind == "PersistentVolume" { Ok(self.snapshot.unless_forbidden(found)) } else { found }
    }

    fn children(&self, kind: &TypeRef, claim_id: &str) -> Result<Vec<Object>, Error> {
        self.snapshot.children(kind, claim_id)
    }

    fn records(&self, term: &str) -> Vec<Object> {
        self.snapshot.records(term)
    }

    fn scope(&self, kind: &TypeRef) -> Result<Option<Scope>, Error> {
        self.snapshot.scope(kind)
    }

    fn knows_every_kind(&self) -> bool {
        true
    }

    fn hides_secrets(&self) -> bool {
        self.snapshot.hides_secrets.get()
    }
}

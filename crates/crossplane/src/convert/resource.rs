//! One resource on its way to a template.

use corbel_compose::Segment;
use serde_json::{Value, json};

use super::{
    expr::Expr,
    tree::{Tree, keys, name},
    write,
};
use crate::{patch::Patch, template::Check};

pub(super) struct Resource {
    /// Its name in Crossplane's composition.
    pub(super) old_name: String,
    pub(super) name: String,
    pub(super) body: Tree,
    /// What its required patches need of the claim; nothing if one of them can never have it.
    pub(super) needs: Option<Vec<Expr>>,
    pub(super) ready_when: Option<Expr>,
}

impl Resource {
    pub(super) fn has(&self, path: &[&str]) -> bool {
        !matches!(self.body.read(&keys(path)), Ok(None))
    }

    /// Whether its template has the key `inner` somewhere under a key that `outer` accepts.
    pub(super) fn has_under(&self, outer: impl Fn(&str) -> bool, inner: &str) -> bool {
        let has_inner =
            |tree: &Tree| tree.any(&|it| matches!(it, Tree::Map { fields, .. } if fields.contains_key(inner)));
        self.body.any(&|tree| matches!(tree, Tree::Map { fields, .. } if fields.iter().any(|(key, it)| outer(key) && has_inner(it))))
    }

    /// Applies a patch whose value is `value`.
    pub(super) fn write_patch(&mut self, patch: &Patch, value: Tree) -> Result<(), String> {
        let target = &patch.target.segments;
        if matches!(name(&target[0]).as_str(), "apiVersion" | "kind") {
            return Err("a template's `apiVersion` and `kind` are literal".to_owned());
        }
        let (needs, value) = if patch.required { value.split() } else { (Vec::new(), value) };
        let targets = if patch.target.has_wildcard() { self.body.expand(target)? } else { vec![target.clone()] };
        if targets.is_empty() {
            return Err("its wildcard matches no field of the base".to_owned());
        }
        let write = |body, target: &Vec<Segment>| Tree::patched(Some(body), target, &value, patch.merge);
        self.body = targets.iter().try_fold(self.body.clone(), write)?;
        self.needs.iter_mut().for_each(|all| all.extend(needs.clone()));
        Ok(())
    }

    /// Sets a field whatever the patches say, if it can be set.
    pub(super) fn set(&mut self, path: &[&str], value: &Tree) {
        if let Ok(body) = Tree::patched(Some(self.body.clone()), &keys(path), value, None) {
            self.body = body;
        }
    }

    pub(super) fn remove_metadata(&mut self, unwanted: &[&str]) {
        if let Tree::Map { fields, .. } = &mut self.body
            && let Some(Tree::Map { fields, .. }) = fields.get_mut("metadata")
        {
            fields.retain(|field, _| !unwanted.contains(&field.as_str()));
        }
    }

    /// A field of the resource as it is observed.
    pub(super) fn observed(&self, path: &[Segment]) -> Expr {
        let is_text = matches!(path, [first, second, rest @ ..] if name(first) == "metadata"
            && (!rest.is_empty() || ["name", "namespace", "uid"].contains(&name(second).as_str())));
        let field =
            Expr::reference(["resources".to_owned(), self.name.clone()].into_iter().chain(path.iter().map(name)));
        field.of_kind(is_text.then_some(crate::patch::ValueType::String))
    }

    /// The entry of `resources`.
    pub(super) fn write(mut self) -> Value {
        if let Tree::Map { fields, .. } = &mut self.body {
            fields.remove("status");
            fields.retain(|field, it| field != "metadata" || !it.children().is_empty() || matches!(it, Tree::Value(_)));
            // Corbel adds to these, so they need no condition of their own.
            if let Some(Tree::Map { fields, is_own }) = fields.get_mut("metadata") {
                *is_own = true;
                for field in ["labels", "annotations"] {
                    if let Some(Tree::Map { is_own, .. }) = fields.get_mut(field) {
                        *is_own = true;
                    }
                }
            }
        }
        let needs = self.needs.as_ref().map(|needs| write::open(needs, &[]));
        let template = write::template(&self.body, needs.as_deref().unwrap_or_default());
        let mut entry = json!({"name": self.name, "template": template});
        match needs.as_deref() {
            None => entry["when"] = false.into(),
            Some([]) => {}
            // Crossplane keeps a resource whose required source goes away, so it must be held rather than deleted.
            Some(needs) => (entry["when"], entry["stateful"]) = (Expr::all_present(needs).template(), true.into()),
        }
        if let Some(test) = self.ready_when {
            entry["readyWhen"] = test.template();
        }
        entry
    }
}

/// The test that stands for readiness checks; none where the `Ready` condition decides, as it does by default.
pub(super) fn ready_when(checks: &[Check]) -> Option<Expr> {
    let own = |path: &[Segment]| Expr::reference(["self".to_owned()].into_iter().chain(path.iter().map(name)));
    let test = |check: &Check| match check {
        Check::Always => None,
        Check::Present(_, path) => Some(Expr::call("present", [own(&path.segments)])),
        Check::Equals(_, path, value) => Some(Expr::call("eq", [own(&path.segments), Expr::literal(value.clone())])),
        Check::Condition(kind, status) => {
            let actual = Expr::call("condition", [own(&[]), Expr::literal(kind.as_str())]);
            Some(Expr::call("eq", [actual, Expr::literal(status.as_str())]))
        }
    };
    if checks.iter().all(|check| matches!(check, Check::Condition(kind, status) if kind == "Ready" && status == "True"))
    {
        return None;
    }
    let tests: Vec<Expr> = checks.iter().filter_map(test).collect();
    Some(if tests.is_empty() { Expr::literal(true) } else { Expr::joined("and", tests) })
}

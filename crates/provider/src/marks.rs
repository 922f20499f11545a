//! Marks of ownership, as external resources carry them.

use corbel_api::{
    Object,
    keys::{CLAIM, PART_OF},
    naming::{self, ClaimRef},
};

const OWNER: &str = "corbel.dev/owner";
const HOLDER: &str = "corbel.dev/holder";
const ADOPTED: &str = "corbel.dev/adopted";
const PASSWORD_VERSION: &str = "corbel.dev/password-version";

/// The keys of the tags by which a cloud's cost reports group resources. They prove no ownership.
pub const ATTRIBUTION: [&str; 2] = ["corbel.dev/namespace", "corbel.dev/claim"];

/// Those tags for `object`: its namespace, and its claim if it has one.
pub fn attribution(object: &Object) -> impl Iterator<Item = (&'static str, String)> {
    let claim = object.annotation(CLAIM).and_then(ClaimRef::parse).map(|claim| fit(&claim.key.name, 253));
    let values = [object.namespace().map(str::to_owned), claim];
    ATTRIBUTION.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?)))
}

/// What the kit stores on an external resource. Values have at most 256 letters, digits and `_./-`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// The object that the resource belongs to, as `INSTALLATION/NAMESPACE/KIND/NAME`.
    pub owner: Option<String>,
    /// The cluster that may change it.
    pub holder: Option<String>,
    /// Whether someone else created it.
    pub adopted: bool,
    /// The version of the password in force. Without one, the kit has never set the password.
    pub password_version: Option<String>,
    /// What the resource was inside when it was marked: see [`PART_OF`].
    pub part_of: Option<String>,
}

/// Whose a resource is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ownership {
    Ours,
    /// This object's, in another cluster.
    HeldElsewhere,
    /// Marked in this namespace, but inside something else, of which this object's whole is a copy.
    Copied,
    /// Its predecessor's, in another namespace.
    HandedOver,
    Unmarked,
    /// Another object's.
    Foreign,
}

impl Marks {
    /// The marks of `object` in the cluster `holder`.
    pub fn of(installation: &str, holder: &str, object: &Object) -> Self {
        let namespace = object.namespace().unwrap_or_default();
        let owner = format!("{}/{namespace}/{}/{}", fit(installation, 48), object.kind(), fit(object.name(), 100));
        let part_of = whole_of(object).map(|whole| fit(whole, 100));
        Self { owner: Some(owner), holder: Some(holder.to_owned()), part_of, ..Self::default() }
    }

    /// Reads marks from keys and values, such as tags. Other keys are ignored.
    pub fn from_pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut marks = Self::default();
        for (key, value) in pairs {
            match key {
                OWNER => marks.owner = Some(value.to_owned()),
                HOLDER => marks.holder = Some(value.to_owned()),
                ADOPTED => marks.adopted = value == "true",
                PASSWORD_VERSION => marks.password_version = Some(value.to_owned()),
                PART_OF => marks.part_of = Some(value.to_owned()),
                _ => {}
            }
        }
        marks
    }

    /// The marks as keys and values. Every key starts with `corbel.dev/`.
    pub fn pairs(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [
            (OWNER, self.owner.as_deref()),
            (HOLDER, self.holder.as_deref()),
            (ADOPTED, self.adopted.then_some("true")),
            (PASSWORD_VERSION, self.password_version.as_deref()),
            (PART_OF, self.part_of.as_deref()),
        ]
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
    }

    /// These marks, with a version that no password has.
    #[must_use]
    pub fn with_stale_password(&self) -> Self {
        Self { password_version: Some("stale".to_owned()), ..self.clone() }
    }

    /// Whether Corbel has created the resource, and so has made all its settings.
    pub fn is_created_by_corbel(&self) -> bool {
        self.owner.is_some() && !self.adopted
    }

    /// Whether both owners are in one namespace of one installation.
    pub fn same_tenant(&self, other: &Self) -> bool {
        let tenant = |marks: &Self| Some(marks.owner.as_ref()?.split('/').take(2).collect::<Vec<_>>().join("/"));
        tenant(self).is_some_and(|ours| tenant(other) == Some(ours))
    }

    pub(crate) fn ownership_of(&self, found: &Self) -> Ownership {
        let has_moved = self.part_of.is_some() && found.part_of != self.part_of;
        match &found.owner {
            None => Ownership::Unmarked,
            _ if has_moved && found.part_of.is_some() && self.same_tenant(found) => Ownership::Copied,
            owner if *owner != self.owner => Ownership::Foreign,
            _ if found.holder != self.holder => Ownership::HeldElsewhere,
            // The annotation is newer than the marks.
            _ if has_moved => Ownership::Copied,
            _ => Ownership::Ours,
        }
    }
}

/// The id of what the object's resource lives inside, if anything: see [`PART_OF`].
pub(crate) fn whole_of(object: &Object) -> Option<&str> {
    object.annotation(PART_OF).filter(|whole| !whole.is_empty())
}

/// `text` if it is short and plain, else a form that is, and that no plain text has.
fn fit(text: &str, limit: usize) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
    if text.len() <= limit && text.chars().all(plain) {
        return text.to_owned();
    }
    let start: String = text.chars().filter(|c| plain(*c)).take(limit - 33).collect();
    format!("{start}_{}", naming::id(&[text]).simple())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn marks(installation: &str, holder: &str, namespace: &str, name: &str) -> Marks {
        let object = json!({"kind": "DBInstance", "metadata": {"namespace": namespace, "name": name}});
        Marks::of(installation, holder, &object.into())
    }

    #[test]
    fn only_what_is_ours_owner_and_holder_must_both_match() {
        let ours = marks("prod", "a", "payments", "db");
        assert_eq!(ours.owner.as_deref(), Some("prod/payments/DBInstance/db"));
        for (found, wanted) in [
            (Marks::from_pairs(ours.pairs().map(|(key, value)| (key as &str, value))), Ownership::Ours),
            (marks("prod", "b", "payments", "db"), Ownership::HeldElsewhere),
            (marks("test", "a", "payments", "db"), Ownership::Foreign),
            (marks("prod", "a", "search", "db"), Ownership::Foreign),
            (Marks::from_pairs([("team", "payments")]), Ownership::Unmarked),
        ] {
            assert_eq!(ours.ownership_of(&found), wanted, "{found:?}");
        }
    }

    #[test]
    fn tenants_stay_in_their_namespace_whatever_the_names() {
        let ours = marks("prod", "a", "pay", "db");
        assert!(ours.same_tenant(&marks("prod", "b", "pay", "other")));
        assert!(!ours.same_tenant(&marks("prod", "a", "payments", "db")));
        assert!(!ours.same_tenant(&marks("prod/pay", "a", "x", "db")));
        assert!(!Marks::default().same_tenant(&Marks::default()));
    }

    #[test]
    fn only_what_is_ours_a_copy_is_taken_only_within_its_namespace() {
        let inside = |whole: &str, marks: Marks| Marks { part_of: Some(whole.to_owned()), ..marks };
        let ours = inside("new", marks("prod", "a", "pay", "db"));
        for (found, wanted) in [
            (Marks::from_pairs(ours.pairs().map(|(key, value)| (key as &str, value))), Ownership::Ours),
            (inside("old", marks("prod", "b", "pay", "other")), Ownership::Copied),
            (inside("old", marks("prod", "a", "search", "db")), Ownership::Foreign),
            (inside("new", marks("prod", "a", "pay", "other")), Ownership::Foreign),
            (inside("new", marks("prod", "b", "pay", "db")), Ownership::HeldElsewhere),
            (marks("prod", "a", "pay", "other"), Ownership::Foreign),
        ] {
            assert_eq!(ours.ownership_of(&found), wanted, "{found:?}");
        }
    }

    #[test]
    fn the_longest_names_fit_a_tag_and_stay_distinct() {
        let owner = |end: &str| marks(&"é, ".repeat(90), "a", &"n".repeat(63), &("x".repeat(252) + end)).owner.unwrap();
        assert!(owner("a").len() <= 256 && owner("a").is_ascii() && !owner("a").contains(','));
        assert_ne!(owner("a"), owner("b"));
    }
}

//! A grant's fields.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::name::Name;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Parameters {
    /// The role that gets the privileges, which must be one of this namespace.
    pub(super) role: Name,
    /// The database in which it gets them, which must be one of this namespace.
    pub(super) database: Name,
    /// The privileges. What is removed from here is revoked.
    #[schemars(length(min = 1, max = 50))]
    pub(super) rules: Vec<Rule>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Observation {
    /// The role that holds the privileges, and that the grantee is a member of.
    pub(super) carrier: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.schema) == (self.objects != 'Database')",
    "message": "every rule but one for the Database names a schema"
}, {
    "rule": "!(self.objects in ['Database', 'Schema']) || !has(self.names) && !has(self.createdBy)",
    "message": "names and createdBy go with Tables, Sequences and Functions"
}, {
    "rule": "!has(self.names) || !has(self.createdBy)",
    "message": "give either names or createdBy"
}, {
    "rule": privileges_fit(),
    "message": "a privilege does not apply to these objects"
}]))]
pub(super) struct Rule {
    /// What the privileges are on. `Tables` includes views, and `Functions` includes procedures.
    pub(super) objects: Objects,
    /// The schema, or the one that the objects are in.
    pub(super) schema: Option<Name>,
    /// The objects, by name; all of the schema but those of extensions, if omitted.
    #[schemars(length(min = 1, max = 200))]
    pub(super) names: Option<Vec<Name>>,
    /// Adds default privileges: objects that this role creates in the schema have them from the start.
    pub(super) created_by: Option<Name>,
    /// The privileges.
    #[schemars(length(min = 1, max = 12))]
    privileges: Vec<Privilege>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub(super) enum Objects {
    Database,
    Schema,
    Tables,
    Sequences,
    Functions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Privilege {
    All,
    Connect,
    Create,
    Delete,
    Execute,
    Insert,
    Maintain,
    References,
    Select,
    Temporary,
    Trigger,
    Truncate,
    Update,
    Usage,
}

impl Objects {
    const EACH: [Self; 5] = [Self::Database, Self::Schema, Self::Tables, Self::Sequences, Self::Functions];

    fn privileges(self) -> &'static [&'static str] {
        match self {
            Self::Database => &["CONNECT", "CREATE", "TEMPORARY"],
            Self::Schema => &["CREATE", "USAGE"],
            Self::Tables => &["DELETE", "INSERT", "MAINTAIN", "REFERENCES", "SELECT", "TRIGGER", "TRUNCATE", "UPDATE"],
            Self::Sequences => &["SELECT", "UPDATE", "USAGE"],
            Self::Functions => &["EXECUTE"],
        }
    }
}

impl Rule {
    /// The privileges in the server's words, with `ALL` spelled out.
    pub(super) fn privileges(&self, server_version: i32) -> impl Iterator<Item = &'static str> {
        let names = move |one: &Privilege, word: &str| match one {
            Privilege::All => word != "MAINTAIN" || server_version >= 17,
            one => format!("{one:?}").eq_ignore_ascii_case(word),
        };
        self.objects.privileges().iter().copied().filter(move |word| self.privileges.iter().any(|one| names(one, word)))
    }
}

fn privileges_fit() -> String {
    let fits = |objects: Objects| {
        let words = objects.privileges().join("', '");
        format!("self.objects == '{objects:?}' && self.privileges.all(p, p in ['ALL', '{words}'])")
    };
    Objects::EACH.map(fits).join(" || ")
}

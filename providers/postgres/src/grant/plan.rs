//! The privileges that a carrier has in a database, against those that its rules ask for.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use corbel_provider::{Differences, Result};
use serde::Deserialize;

use super::spec::{Objects, Rule};
use crate::{catalog::FoundRole, name::Name, server::Session};

/// Everything that a rule can name. The server's and extensions' own objects are not among it.
const OBJECTS: &str = "
    WITH carrier AS (SELECT oid FROM pg_roles WHERE rolname = $1),
    space AS (SELECT * FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'),
    object (kind, schema, name, target, owner, acl, class, id) AS (
        SELECT 'Database', NULL::name, datname, format('DATABASE %I', datname), datdba, datacl, tableoid, oid
        FROM pg_database WHERE datname = current_database()
        UNION ALL
        SELECT 'Schema', nspname, nspname, format('SCHEMA %I', nspname), nspowner, nspacl, 0, oid FROM space
        UNION ALL
        SELECT CASE relkind WHEN 'S' THEN 'Sequences' ELSE 'Tables' END, nspname, relname,
            format('%s %I.%I', CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, nspname, relname),
            relowner, relacl, c.tableoid, c.oid
        FROM pg_class c JOIN space ON space.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
        UNION ALL
        SELECT 'Functions', nspname, proname, format('ROUTINE %s', p.oid::regprocedure), proowner, proacl,
            p.tableoid, p.oid
        FROM pg_proc p JOIN space ON space.oid = pronamespace)
    SELECT kind, schema, name, target,
        CASE WHEN NOT pg_has_role(owner, 'USAGE') THEN pg_get_userbyid(owner) END AS distant_owner,
        ARRAY(SELECT privilege_type FROM aclexplode(acl) WHERE grantee = carrier.oid) AS held
    FROM object, carrier
    WHERE owner <> carrier.oid
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = class AND objid = id AND deptype = 'e')";

const DEFAULTS: &str = "
    SELECT CASE defaclobjtype WHEN 'r' THEN 'Tables' WHEN 'S' THEN 'Sequences' ELSE 'Functions' END AS kind,
        nspname AS schema, pg_get_userbyid(defaclrole) AS creator, privilege_type AS privilege
    FROM pg_default_acl JOIN pg_namespace n ON n.oid = defaclnamespace, aclexplode(defaclacl)
    WHERE grantee = (SELECT oid FROM pg_roles WHERE rolname = $1) AND defaclobjtype IN ('r', 'S', 'f')";

#[derive(Deserialize)]
struct Object {
    kind: Objects,
    schema: Option<Name>,
    name: Name,
    /// As `GRANT` names it, quoted by the server.
    target: String,
    /// Its owner, if the admin lacks that role's rights.
    distant_owner: Option<Name>,
    held: Vec<String>,
}

#[derive(Deserialize)]
struct DefaultPrivilege {
    kind: Objects,
    schema: Name,
    creator: Name,
    privilege: String,
}

/// One privilege on one thing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Right {
    target: String,
    privilege: String,
    /// For a default privilege: whose new objects, and in which schema.
    future: Option<(Name, Name)>,
    distant_owner: Option<Name>,
}

impl Right {
    fn on(object: &Object, privilege: &str) -> Self {
        let (target, distant_owner) = (object.target.clone(), object.distant_owner.clone());
        Self { target, privilege: privilege.to_owned(), future: None, distant_owner }
    }

    fn by_default(kind: Objects, creator: &Name, schema: &Name, privilege: &str) -> Self {
        let (target, future) = (format!("{kind:?}").to_uppercase(), Some((creator.clone(), schema.clone())));
        Self { target, privilege: privilege.to_owned(), future, distant_owner: None }
    }

    fn statement(&self, verb: &str, party: &str) -> String {
        let scope = |(creator, schema): &_| format!("ALTER DEFAULT PRIVILEGES FOR ROLE {creator} IN SCHEMA {schema} ");
        let scope = self.future.as_ref().map(scope).unwrap_or_default();
        format!("{scope}{verb} {} ON {} {party}", self.privilege, self.target)
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.privilege, self.target)?;
        self.future.iter().try_for_each(|(creator, schema)| write!(f, " that {creator} creates in {schema}"))
    }
}

pub(super) struct Plan {
    lacking: BTreeSet<Right>,
    surplus: BTreeSet<Right>,
    /// Something that a rule names and the database does not have.
    pub(super) awaited: Option<String>,
}

impl Plan {
    pub(super) async fn read(session: &mut Session<'_>, carrier: &FoundRole, rules: &[Rule]) -> Result<Self> {
        let (carrier, server_version) = (&carrier.name, carrier.server_version);
        let objects: Vec<Object> = session.rows(OBJECTS, &[carrier.as_str()]).await?;
        let defaults: Vec<DefaultPrivilege> = session.rows(DEFAULTS, &[carrier.as_str()]).await?;
        let held: BTreeSet<Right> = (objects.iter())
            .flat_map(|object| object.held.iter().map(|privilege| Right::on(object, privilege)))
            .chain(defaults.iter().map(|one| Right::by_default(one.kind, &one.creator, &one.schema, &one.privilege)))
            .collect();

        let (mut wanted, mut awaited) = (BTreeSet::new(), None);
        for rule in rules {
            let of_kind = |kind| objects.iter().filter(move |one| one.kind == kind && one.schema == rule.schema);
            if let Some(schema) = rule.schema.as_ref().filter(|_| of_kind(Objects::Schema).next().is_none()) {
                awaited = Some(format!("the schema {schema}"));
                continue;
            }
            let is_named = |object: &&Object| rule.names.as_ref().is_none_or(|names| names.contains(&object.name));
            let named: Vec<&Object> = of_kind(rule.objects).filter(is_named).collect();
            if let Some(name) = rule.names.iter().flatten().find(|name| named.iter().all(|one| one.name != **name)) {
                awaited = Some(format!("{name} to be among the {:?}", rule.objects));
            }
            for privilege in rule.privileges(server_version) {
                wanted.extend(named.iter().map(|object| Right::on(object, privilege)));
                if let (Some(creator), Some(schema)) = (&rule.created_by, &rule.schema) {
                    wanted.insert(Right::by_default(rule.objects, creator, schema, privilege));
                }
            }
        }
        Ok(Self { lacking: &wanted - &held, surplus: &held - &wanted, awaited })
    }

    pub(super) fn describe(&self, into: &mut Differences) {
        if !self.lacking.is_empty() || !self.surplus.is_empty() {
            into.push("rules", summary(&self.lacking), Some(summary(&self.surplus)));
        }
    }

    /// The roles whose default privileges are to be added to.
    pub(super) fn creators(&self) -> BTreeSet<&Name> {
        self.lacking.iter().filter_map(|right| Some(&right.future.as_ref()?.0)).collect()
    }

    /// The owners that the admin must join before it can grant, each with one of its objects.
    pub(super) fn distant_owners(&self) -> BTreeMap<&Name, &str> {
        self.lacking.iter().filter_map(|right| Some((right.distant_owner.as_ref()?, right.target.as_str()))).collect()
    }

    pub(super) fn grants(&self, carrier: &Name) -> Vec<String> {
        self.lacking.iter().map(|right| right.statement("GRANT", &format!("TO {carrier}"))).collect()
    }

    pub(super) fn revocations(&self, carrier: &Name) -> Vec<String> {
        self.surplus.iter().map(|right| right.statement("REVOKE", &format!("FROM {carrier}"))).collect()
    }

    /// What `earlier` was meant to change, and did not.
    pub(super) fn unchanged_since(&self, earlier: &Self) -> Option<String> {
        let unchanged = &(&self.lacking & &earlier.lacking) | &(&self.surplus & &earlier.surplus);
        (!unchanged.is_empty()).then(|| summary(&unchanged))
    }
}

/// A schema can have more tables than a status has room for.
fn summary(rights: &BTreeSet<Right>) -> String {
    const SHOWN: usize = 3;
    let mut parts: Vec<String> = rights.iter().take(SHOWN).map(Right::to_string).collect();
    parts.extend((rights.len() > SHOWN).then(|| format!("{} more", rights.len() - SHOWN)));
    parts.join(", ")
}

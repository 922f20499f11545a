//! What a provider's schema does not say. It is data, in `quirks.yaml`.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Quirks {
    /// The providers' own names.
    providers: Vec<String>,
    /// Settings for a config that leaves them out.
    pub(crate) settings: Map<String, Value>,
    /// The map in which resources carry marks.
    pub(crate) marks_in: Option<String>,
    /// A computed map that has all that one's entries, also after an import.
    pub(crate) marks_shown_in: Option<String>,
    /// Whether marks may be long, and have capitals, dots and slashes.
    pub(crate) has_readable_marks: bool,
    /// Whether `ID@REGION` imports from another region than the config's.
    pub(crate) takes_region_in_import_ids: bool,
    /// Whether its types on the older SDK end a create by reading the resource. The newer one repeats the plan.
    pub(crate) reads_after_create: bool,
    /// Values for import ids, each from a data source and one of its attributes. `account` is also the location.
    pub(crate) variables: BTreeMap<String, (String, String)>,
    /// Attributes that change by themselves. They are left out of the status.
    pub(crate) volatile: Vec<String>,
    types: BTreeMap<String, TypeQuirks>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct TypeQuirks {
    /// What a resource is imported by, with `{NAME}` or `{NAME=DEFAULT}` for an attribute or a variable.
    pub(crate) import_id: Option<String>,
    /// Its `id` is not what it is imported by.
    pub(crate) has_other_id: bool,
    /// How to find a resource by its mark.
    pub(crate) query: Option<MarkQuery>,
    /// Its import succeeds, and makes up a value.
    pub(crate) is_never_imported: bool,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct MarkQuery {
    pub(crate) data_source: String,
    /// Its `forProvider`, as it were, with `$KEY` and `$OWNER` for the mark.
    #[serde(default)]
    pub(crate) with: Value,
    /// The list in its result: of ids, or of objects whose attribute `arn` ends in one.
    pub(crate) ids: String,
    pub(crate) arn: Option<String>,
    /// Whether the mark is in the call that creates, and the query shows it at once. No match then means no resource.
    #[serde(default)]
    pub(crate) is_conclusive: bool,
}

static SHIPPED: LazyLock<Vec<Quirks>> =
    LazyLock::new(|| serde_saphyr::from_multiple(include_str!("../quirks.yaml")).expect("a test reads the file"));
static NONE: LazyLock<Quirks> = LazyLock::new(Quirks::default);

impl Quirks {
    pub(crate) fn of(provider: &str) -> &'static Self {
        SHIPPED.iter().find(|quirks| quirks.providers.iter().any(|name| name == provider)).unwrap_or(&NONE)
    }

    pub(crate) fn of_type(&self, type_name: &str) -> TypeQuirks {
        self.types.get(type_name).cloned().unwrap_or_default()
    }
}

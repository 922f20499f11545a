//! How a resource is found when its id is not known, which decides what is guaranteed for it.

use std::collections::BTreeMap;

use crate::{
    model::{Block, Datum, Type},
    plugin::{Locator, Schemas, TypeSchema},
    quirks::{MarkQuery, TypeQuirks},
};

/// The attribute with which a resource, a data source or a listing of AWS's leaves the config's region.
pub(super) const REGION: &str = "region";

/// The ways that one type offers.
pub(super) struct Finders {
    import_id: Option<String>,
    has_other_id: bool,
    /// Each attribute of its identity, with whether an import needs it.
    identity: Vec<(String, bool)>,
    query: Option<(MarkQuery, TypeSchema)>,
    listing: Option<TypeSchema>,
    variables: Vec<String>,
    /// The attribute that the provider would fill with a random name. A derived one can be found again.
    pub(super) generated_name: Option<String>,
}

/// The best way for one resource.
pub(super) enum Finder<'a> {
    /// The attributes that name it.
    Name(BTreeMap<String, Datum>),
    Query(&'a MarkQuery, &'a TypeSchema),
    Listing(&'a TypeSchema),
    None,
}

impl Finders {
    pub(super) fn of(
        schema: &TypeSchema,
        schemas: &Schemas,
        quirks: TypeQuirks,
        variables: Vec<String>,
        has_marks: bool,
    ) -> Self {
        let needs_nothing = |listing: &TypeSchema| listing.block.fields().iter().all(|field| !field.is_required);
        let query = quirks.query.and_then(|query| Some((query.clone(), schemas.data_source(&query.data_source)?)));
        Self {
            import_id: quirks.import_id,
            has_other_id: quirks.has_other_id,
            identity: schemas.identity(&schema.name),
            query: query.filter(|_| has_marks),
            listing: schemas.listing(&schema.name).filter(|listing| has_marks && needs_nothing(listing)),
            variables,
            generated_name: generated_name(&schema.block),
        }
    }

    /// `config` is that of a create, or a resource's value.
    pub(super) fn choose(&self, config: &Datum) -> Finder<'_> {
        let named = self.naming_attributes(config).map(|mut names| {
            names.extend(config[REGION].text().map(|_| (REGION.to_owned(), config[REGION].clone())));
            Finder::Name(names)
        });
        let queried = self.query.as_ref().map(|(query, schema)| Finder::Query(query, schema));
        named.or(queried).or(self.listing.as_ref().map(Finder::Listing)).unwrap_or(Finder::None)
    }

    /// Whether the external name is the resource's own name, and nothing more.
    pub(super) fn is_named_by_id(&self) -> bool {
        !self.has_other_id
            && self.generated_name.as_ref().is_some_and(|name| self.import_id == Some(format!("{{{name}}}")))
    }

    fn naming_attributes(&self, config: &Datum) -> Option<BTreeMap<String, Datum>> {
        let wanted: Vec<(&str, bool)> = match &self.import_id {
            Some(template) => placeholders(template)
                .map(|(name, default)| (name, default.is_none() && !self.variables.iter().any(|it| it == name)))
                .collect(),
            None => self.identity.iter().map(|(name, is_needed)| (name.as_str(), *is_needed)).collect(),
        };
        let mut names = BTreeMap::new();
        for &(name, is_needed) in &wanted {
            match &config[name] {
                Datum::Unknown => return None,
                value if value.is_empty() && is_needed => return None,
                value => names.extend((!value.is_empty()).then(|| (name.to_owned(), value.clone()))),
            }
        }
        wanted.iter().any(|(_, is_needed)| *is_needed).then_some(names)
    }

    /// What imports the resource that has these [names](Finder::Name).
    pub(super) fn locator(&self, names: &BTreeMap<String, Datum>, variables: &BTreeMap<String, String>) -> Locator {
        let Some(template) = &self.import_id else {
            let identity =
                self.identity.iter().map(|(name, _)| (name.clone(), names.get(name).cloned().unwrap_or_default()));
            return Locator::Identity(Datum::Map(identity.collect()));
        };
        let mut id = String::new();
        for (text, (name, default)) in template.split('}').map(|it| it.split('{').next()).zip(placeholders(template)) {
            let value = names.get(name).and_then(Datum::text).or(variables.get(name).map(String::as_str)).or(default);
            id.extend(text.into_iter().chain(value));
        }
        Locator::Id(id + template.rsplit('}').next().unwrap_or_default())
    }
}

impl Finder<'_> {
    /// Whether a resource that is not found surely does not exist, even just after a create that was cut short.
    pub(super) fn is_conclusive(&self) -> bool {
        match self {
            Self::Name(_) => true,
            Self::Query(query, _) => query.is_conclusive,
            Self::Listing(_) | Self::None => false,
        }
    }

    /// `status.guarantee`.
    pub(super) fn guarantee(&self, has_marks: bool) -> &'static str {
        match self {
            Self::None => "Person",
            _ if !self.is_conclusive() => "Search",
            _ if has_marks => "Mark",
            _ => "Name",
        }
    }
}

/// Each `{NAME}` or `{NAME=DEFAULT}`.
fn placeholders(template: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let insides = template.split('{').skip(1).filter_map(|rest| rest.split('}').next());
    insides.map(|inside| inside.split_once('=').map_or((inside, None), |(name, default)| (name, Some(default))))
}

/// A name that may be left out, and beside which there is a prefix for the random one.
fn generated_name(block: &Block) -> Option<String> {
    let mut names = block.fields().iter().filter(|field| field.takes_value() && field.is_computed);
    let name =
        names.find(|field| field.of_type == Type::String && block.field(&format!("{}_prefix", field.name)).is_some());
    name.map(|field| field.name.clone())
}

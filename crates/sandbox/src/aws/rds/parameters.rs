//! The values in parameter groups, which moto neither checks nor resets.

use xmltree::Element;

use super::describe::check_paging;
use super::{Kind, Rds};
use crate::aws::params::Params;
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::{Fields, branch, leaf};

const POSTGRES: &str = include_str!("postgres-parameters.txt");
const STATIC_IN_MYSQL: [&str; 5] = [
    "innodb_buffer_pool_instances",
    "innodb_log_file_size",
    "lower_case_table_names",
    "performance_schema",
    "skip_name_resolve",
];
const BATCH_LIMIT: usize = 20;

struct Parameter<'a> {
    name: &'a str,
    is_static: bool,
    data_type: &'a str,
    default: Option<&'a str>,
}

impl<'a> Parameter<'a> {
    /// The parameters that a group of `family` lists before any is set.
    fn listed(family: &str) -> impl Iterator<Item = Self> {
        let table = if family.contains("postgres") { POSTGRES } else { "" };
        table.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
            let mut words = line.split_whitespace();
            Some(Self {
                name: words.next()?,
                is_static: words.next()? == "static",
                data_type: words.next()?,
                default: words.next(),
            })
        })
    }

    /// Extensions' parameters and MySQL's are in no list here, so any such name passes.
    fn find(family: &str, name: &'a str) -> Option<Self> {
        let unlisted = Self { name, is_static: STATIC_IN_MYSQL.contains(&name), data_type: "string", default: None };
        Self::listed(family)
            .find(|parameter| parameter.name == name)
            .or((name.contains('.') || !family.contains("postgres")).then_some(unlisted))
    }

    fn accepts(&self, value: &str) -> bool {
        let is_formula = value.contains('{');
        match self.data_type {
            "integer" => is_formula || value.parse::<i64>().is_ok(),
            "real" => value.parse::<f64>().is_ok(),
            "boolean" => ["0", "1", "on", "off", "true", "false"].contains(&value),
            _ => true,
        }
    }

    fn describe(&self, value: Option<&str>) -> Element {
        // AWS does not count a value that equals the default as the user's.
        let source = if value.is_none() || value == self.default { "engine-default" } else { "user" };
        let fields = [
            leaf("ParameterName", self.name),
            leaf("Source", source),
            leaf("ApplyType", if self.is_static { "static" } else { "dynamic" }),
            leaf("ApplyMethod", "pending-reboot"),
            leaf("DataType", self.data_type),
            leaf("IsModifiable", true),
        ];
        branch("Parameter", fields.into_iter().chain(value.or(self.default).map(|value| leaf("ParameterValue", value))))
    }
}

impl Rds {
    pub(super) fn describe_parameters(&self, kind: Kind, params: &Params) -> Answer<Element> {
        check_paging(params)?;
        let record = self.record(&kind.key(params))?;
        let family = record.described.text("DBParameterGroupFamily");
        let mut all: Vec<Parameter> = Parameter::listed(family)
            .chain(record.parameters.keys().filter_map(|name| Parameter::find(family, name)))
            .collect();
        all.sort_by_key(|parameter| parameter.name);
        all.dedup_by_key(|parameter| parameter.name);
        let filters = params.list("Filters");
        let is_named =
            |name: &str| filters.iter().all(|filter| filter.strings("Values").iter().any(|value| value == name));
        let mut rest = all
            .iter()
            .filter(|parameter| parameter.name >= params.text("Marker") && is_named(parameter.name))
            .map(|parameter| parameter.describe(record.parameters.get(parameter.name).map(String::as_str)))
            .filter(|item| params.get("Source").is_none_or(|source| source == item.text("Source")));
        let page = branch("Parameters", rest.by_ref().take(params.number("MaxRecords").unwrap_or(100) as usize));
        let marker = rest.next().map(|next| leaf("Marker", next.text("ParameterName")));
        Ok(branch("Result", [page].into_iter().chain(marker)))
    }

    /// Modifies or resets parameters: all of them, or none.
    pub(super) fn write_parameters(&mut self, resets: bool, kind: Kind, params: &Params) -> Answer<Element> {
        let key = kind.key(params);
        let record = self.record(&key)?;
        let family = record.described.text("DBParameterGroupFamily");
        let changes = params.list("Parameters");
        let resets_all = resets && params.get("ResetAllParameters") != Some("false");
        Refusal::value("Cannot modify more than 20 parameters in a single request.")
            .when(changes.len() > BATCH_LIMIT)?;
        Refusal::combination("No modifications were requested").when(changes.is_empty() && !resets_all)?;
        let mut values = record.parameters.clone();
        values.retain(|_, _| !resets_all);
        for change in &changes {
            let (name, value, method) =
                (change.text("ParameterName"), change.text("ParameterValue"), change.text("ApplyMethod"));
            let parameter = Parameter::find(family, name)
                .ok_or_else(|| Refusal::value(format!("Could not find parameter with name: {name}")))?;
            Refusal::value(format!("Invalid apply method for {name}: {method}"))
                .when(!["immediate", "pending-reboot"].contains(&method))?;
            Refusal::combination(format!("cannot use immediate apply method for static parameter {name}"))
                .when(parameter.is_static && method == "immediate")?;
            if resets {
                values.remove(name);
            } else {
                Refusal::value(format!("Invalid parameter value: {value} for: {name}"))
                    .when(!parameter.accepts(value))?;
                // RDS drops the spaces from a list.
                let value = if parameter.data_type == "list" { value.replace(", ", ",") } else { value.to_owned() };
                values.insert(name.to_owned(), value);
            }
        }
        let old = &record.parameters;
        let mut changed = old.keys().chain(values.keys()).filter(|name| old.get(*name) != values.get(*name));
        let needs_reboot =
            changed.any(|name| Parameter::find(family, name).is_some_and(|parameter| parameter.is_static));
        self.record_mut(&key)?.parameters = values;
        for user in self.users_of(&key) {
            self.record_mut(&user)?.database.needs_reboot |= needs_reboot;
        }
        Ok(branch("Result", [leaf(kind.id_field(), key.1)]))
    }
}

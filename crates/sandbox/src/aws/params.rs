//! The parameters of a call in AWS's query protocol.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Params(pub(super) BTreeMap<String, String>);

impl<const N: usize> From<[(&str, &str); N]> for Params {
    fn from(pairs: [(&str, &str); N]) -> Self {
        Self::of(&pairs)
    }
}

impl Params {
    pub(super) fn of(pairs: &[(&str, &str)]) -> Self {
        Self(pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect())
    }

    pub(super) fn decode(form: &[u8]) -> Self {
        Self(form_urlencoded::parse(form).into_owned().collect())
    }

    pub(super) fn encode(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Empty if the parameter is absent.
    pub(super) fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub(super) fn number(&self, name: &str) -> Option<u32> {
        self.get(name)?.parse().ok()
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.text(name) == "true"
    }

    /// Whether the parameter is there, as a value, a list or a structure.
    pub(super) fn has(&self, name: &str) -> bool {
        self.names().any(|present| present == name)
    }

    pub(super) fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    /// The top-level name of each entry.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|key| key.split('.').next())
    }

    pub(super) fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), value.to_string());
    }

    pub(super) fn set_default(&mut self, name: &str, value: impl ToString) {
        self.0.entry(name.to_owned()).or_insert_with(|| value.to_string());
    }

    /// Removes a parameter with all its members, and returns its plain value.
    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        let value = self.0.remove(name);
        self.0.retain(|key, _| key.split('.').next() != Some(name));
        value
    }

    /// The items of `NAME.Member.N`, each with its own fields; a plain item is the field without a name.
    pub(super) fn list(&self, name: &str) -> Vec<Self> {
        let mut items: BTreeMap<u32, Self> = BTreeMap::new();
        for (key, value) in &self.0 {
            let Some(rest) = key.strip_prefix(name).and_then(|rest| rest.strip_prefix('.')) else {
                continue;
            };
            let mut parts = rest.splitn(3, '.').skip(1);
            if let Some(index) = parts.next().and_then(|index| index.parse().ok()) {
                items.entry(index).or_default().set(parts.next().unwrap_or_default(), value);
            }
        }
        items.into_values().collect()
    }

    pub(super) fn strings(&self, name: &str) -> Vec<String> {
        self.list(name).iter().map(|item| item.text("").to_owned()).collect()
    }

    /// Numbers `values` from 1 under a prefix such as `SubnetIds.SubnetIdentifier`.
    pub(super) fn set_strings<T: ToString>(&mut self, prefix: &str, values: impl IntoIterator<Item = T>) {
        for (index, value) in values.into_iter().enumerate() {
            self.set(&format!("{prefix}.{}", index + 1), value);
        }
    }
}

//! Reading and editing the XML of AWS's query protocol.

use serde_json::{Map, Value};
use xmltree::{Element, XMLNode};

pub(super) fn leaf(name: &str, text: impl ToString) -> Element {
    Element { children: vec![XMLNode::Text(text.to_string())], ..Element::new(name) }
}

pub(super) fn branch(name: &str, children: impl IntoIterator<Item = Element>) -> Element {
    Element { children: children.into_iter().map(XMLNode::Element).collect(), ..Element::new(name) }
}

/// Paths are element names joined by `/`.
pub(super) trait Fields {
    fn at(&self, path: &str) -> Option<&Element>;
    /// Empty if the field is absent.
    fn text(&self, path: &str) -> &str;
    fn items(&self, path: &str) -> impl Iterator<Item = &Element>;
    /// Replaces the field of that name.
    fn put(&mut self, field: Element);
    fn remove(&mut self, name: &str);

    fn number(&self, path: &str) -> Option<u32> {
        self.text(path).parse().ok()
    }

    fn is(&self, path: &str) -> bool {
        self.text(path) == "true"
    }

    fn set(&mut self, name: &str, text: impl ToString) {
        self.put(leaf(name, text));
    }
}

impl Fields for Element {
    fn at(&self, path: &str) -> Option<&Element> {
        path.split('/').filter(|name| !name.is_empty()).try_fold(self, |element, name| element.get_child(name))
    }

    fn text(&self, path: &str) -> &str {
        self.at(path).and_then(|element| element.children.first()?.as_text()).unwrap_or_default()
    }

    fn items(&self, path: &str) -> impl Iterator<Item = &Element> {
        self.at(path).into_iter().flat_map(|list| list.children.iter().filter_map(XMLNode::as_element))
    }

    fn put(&mut self, field: Element) {
        self.remove(&field.name);
        self.children.push(XMLNode::Element(field));
    }

    fn remove(&mut self, name: &str) {
        self.take_child(name);
    }
}

pub(super) fn to_bytes(element: &Element) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Writing to memory fails only for an element without a name.
    let _ = element.write(&mut bytes);
    bytes
}

/// Leaves become strings, lists arrays, and empty elements null.
pub(super) fn to_json(element: &Element) -> Value {
    let children: Vec<&Element> = element.items("").collect();
    let Some(first) = children.first() else {
        return Some(element.text("")).filter(|text| !text.is_empty()).into();
    };
    // XML does not mark a list, and one with a single item shows only in its name.
    let is_list = ["member", "item"].contains(&first.name.as_str())
        || (children.iter().all(|child| child.name == first.name)
            && (element.name.ends_with('s') || element.name.ends_with("List"))
            && element.name != "PendingModifiedValues");
    if is_list {
        children.into_iter().map(to_json).collect()
    } else {
        children.into_iter().map(|child| (child.name.clone(), to_json(child))).collect::<Map<_, _>>().into()
    }
}

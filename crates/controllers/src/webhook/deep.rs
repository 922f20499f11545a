//! Carries values that are too deep to read past a conversion. Else one such claim would fail every list of its kind.

use corbel_api::cut_deep_json;
use serde_json::Value;

/// The texts that were cut out of a review. Each has left a string behind: its index between two tokens.
pub(super) struct SetAside<'a> {
    token: String,
    texts: Vec<&'a str>,
}

impl<'a> SetAside<'a> {
    pub(super) fn read(json: &'a str) -> Option<(Value, Self)> {
        let (token, mut texts) = (format!("<{:032x}>", rand::random::<u128>()), Vec::new());
        let value = serde_json::from_str(json).or_else(|_| {
            serde_json::from_str(&cut_deep_json(json, |text| {
                texts.push(text);
                format!("\"{token}{}{token}\"", texts.len() - 1)
            }))
        });
        Some((value.ok()?, Self { token, texts }))
    }

    pub(super) fn write(&self, value: &Value) -> String {
        let json = value.to_string();
        if self.texts.is_empty() {
            return json;
        }
        let mut pieces = json.split(&self.token);
        let mut out = pieces.next().unwrap_or_default().to_owned();
        while let Some((index, after)) = pieces.next().zip(pieces.next()) {
            let text = index.parse().ok().and_then(|index: usize| self.texts.get(index));
            // A field that this version has no place for is kept in an annotation, which must stay readable.
            let (quote, text) = if out.ends_with("\\\"") { ("\\\"", None) } else { ("\"", text) };
            out.truncate(out.strip_suffix(quote).map_or(out.len(), str::len));
            out.extend([text.copied().unwrap_or("null"), after.strip_prefix(quote).unwrap_or(after)]);
        }
        out
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deep_value_can_be_moved_and_comes_out_whole() {
        let deep = |leaf: u8| format!("{}{leaf}{}", "[".repeat(5000), "]".repeat(5000));
        let review = format!(r#"{{"a":{},"b":{},"c":"sound"}}"#, deep(1), deep(2));
        let (value, aside) = SetAside::read(&review).unwrap();
        assert_eq!(
            aside.write(&json!([value["b"], value["c"], value["a"]])),
            format!(r#"[{},"sound",{}]"#, deep(2), deep(1))
        );
        let kept: String = serde_json::from_str(&aside.write(&value["a"].to_string().into())).unwrap();
        assert_eq!(kept, format!("{}null{}", "[".repeat(99), "]".repeat(99)));
    }
}

//! JSON that is too deep to read. The API server stores up to 10,000 levels, which no recursion over a value survives.

/// The levels that are kept of a text that serde_json refuses, as it does from 128 on.
const KEPT_LEVELS: usize = 100;

/// `json` with each map or list below the kept levels replaced by what `stand_in` makes of its text.
pub fn cut_deep_json<'a>(json: &'a str, mut stand_in: impl FnMut(&'a str) -> String) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    for (at, byte) in json.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' | b'[' => {
                if depth == KEPT_LEVELS {
                    out.push_str(&json[copied..at]);
                    copied = at;
                }
                depth += 1;
            }
            b'}' | b']' => {
                depth = depth.saturating_sub(1);
                if depth == KEPT_LEVELS {
                    out.push_str(&stand_in(&json[copied..=at]));
                    copied = at + 1;
                }
            }
            _ => {}
        }
    }
    out + &json[copied..]
}

#[cfg(test)]
mod tests {
    use crate::Object;

    #[test]
    fn an_object_that_is_too_deep_keeps_all_the_rest() {
        let read = |levels: usize| {
            let deep = format!(r#"{}"\\\"]}}é"{}"#, r#"{"[":["#.repeat(levels / 2), "]}".repeat(levels / 2));
            Object::from_json(&format!(r#"{{"a": {deep}, "metadata": {{"name": "it"}}, "z": {deep}}}"#)).unwrap()
        };
        for (levels, is_cut) in [(126, false), (128, true), (10_000, true)] {
            let object = read(levels);
            assert_eq!((object.name(), object.why_unreadable().is_some()), ("it", is_cut), "{levels}");
            assert!(object["z"]["["][0].is_object());
        }
        for text in ["", "[]", "{", "}]{\"\\é", &"[".repeat(200)] {
            assert!(Object::from_json(text).is_none(), "{text}");
        }
    }
}

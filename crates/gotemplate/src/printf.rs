//! `fmt.Sprintf`. Like Go's, it never fails: a mistake shows in the text as `%!…`.

use serde_json::Value;

use super::{number, text::quote, type_name};

/// Wider fields are refused, so that a short format cannot ask for much memory.
const WIDTH_LIMIT: usize = 10_000;

/// A value as the formatter sees it.
pub(super) struct Operand {
    pub(super) type_name: &'static str,
    pub(super) shape: Shape,
}

pub(super) enum Shape {
    Nil,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Operand>),
    Map(Vec<(String, Operand)>),
}

impl From<&Value> for Operand {
    fn from(value: &Value) -> Self {
        let shape = match value {
            Value::Null => Shape::Nil,
            Value::Bool(flag) => Shape::Bool(*flag),
            Value::Number(number) => {
                number.as_i64().map_or_else(|| Shape::Float(number.as_f64().unwrap_or_default()), Shape::Integer)
            }
            Value::String(text) => Shape::Text(text.clone()),
            Value::Array(items) => Shape::List(items.iter().map(Self::from).collect()),
            Value::Object(map) => Shape::Map(map.iter().map(|(key, item)| (key.clone(), item.into())).collect()),
        };
        Self { type_name: type_name(value), shape }
    }
}

/// One `%…` of a format.
#[derive(Clone, Copy, Default)]
struct Directive {
    left: bool,
    plus: bool,
    space: bool,
    zero: bool,
    alternate: bool,
    /// `%#v`.
    go_syntax: bool,
    width: usize,
    precision: Option<usize>,
    verb: char,
    /// The length of text after which the rest of a list or map is skipped.
    limit: usize,
}

/// Formats `arguments` as Go does.
pub fn sprintf(format: &str, arguments: &[Value]) -> String {
    sprintf_within(format, arguments, usize::MAX)
}

/// Gives up soon after the text is longer than `limit`.
pub fn sprintf_within(format: &str, arguments: &[Value], limit: usize) -> String {
    format_operands(format, &arguments.iter().map(Operand::from).collect::<Vec<_>>(), limit)
}

/// Gives up soon after the text is longer than `limit`.
pub(super) fn format_operands(format: &str, arguments: &[Operand], limit: usize) -> String {
    let mut scanner = Scanner { rest: format, count: arguments.len(), next: 0, reordered: false, bad_index: false };
    let mut out = String::new();
    while let Some((text, rest)) = scanner.rest.split_once('%').filter(|_| out.len() <= limit) {
        out.push_str(text);
        scanner.rest = rest;
        match scanner.directive() {
            None => out.push_str("%!(NOVERB)"),
            Some(Directive { verb: '%', .. }) => out.push('%'),
            Some(Directive { verb, .. }) if scanner.bad_index => out.push_str(&format!("%!{verb}(BADINDEX)")),
            Some(Directive { verb, .. }) if scanner.next >= arguments.len() => {
                out.push_str(&format!("%!{verb}(MISSING)"));
            }
            Some(directive) => {
                out.push_str(&Directive { limit, ..directive }.argument(&arguments[scanner.next]));
                scanner.next += 1;
            }
        }
    }
    out.push_str(scanner.rest);
    if !scanner.reordered && scanner.next < arguments.len() {
        let plain = Directive { limit, ..Directive::default() };
        let extra: Vec<String> = arguments[scanner.next..].iter().map(|value| plain.typed(value)).collect();
        out.push_str(&format!("%!(EXTRA {})", extra.join(", ")));
    }
    out
}

struct Scanner<'a> {
    rest: &'a str,
    count: usize,
    /// The argument that the next verb takes.
    next: usize,
    reordered: bool,
    bad_index: bool,
}

impl Scanner<'_> {
    fn directive(&mut self) -> Option<Directive> {
        let rest = self.rest.trim_start_matches(['-', '+', ' ', '0', '#']);
        let has = |flag| self.rest[..self.rest.len() - rest.len()].contains(flag);
        let (left, plus, space, zero, alternate) = (has('-'), has('+'), has(' '), has('0'), has('#'));
        (self.rest, self.bad_index) = (rest, false);
        let indexed = self.index();
        let width = self.number();
        let precision = self.rest.strip_prefix('.').filter(|rest| !rest.is_empty()).map(|rest| {
            self.rest = rest;
            self.number().unwrap_or_default()
        });
        self.bad_index |= indexed && (width.is_some() || precision.is_some());
        if !indexed {
            self.index();
        }
        let verb = self.rest.chars().next()?;
        self.rest = &self.rest[verb.len_utf8()..];
        Some(Directive {
            left,
            plus: plus && verb != 'v',
            space,
            zero: zero && !left,
            alternate: alternate && verb != 'v',
            go_syntax: alternate && verb == 'v',
            width: width.unwrap_or(0),
            precision,
            verb,
            limit: 0,
        })
    }

    fn index(&mut self) -> bool {
        let Some(rest) = self.rest.strip_prefix('[') else { return false };
        let (inside, rest) = rest.split_once(']').unwrap_or(("", rest));
        (self.rest, self.reordered) = (rest, true);
        match inside.parse::<usize>().ok().filter(|position| (1..=self.count).contains(position)) {
            Some(position) => self.next = position - 1,
            None => self.bad_index = true,
        }
        true
    }

    fn number(&mut self) -> Option<usize> {
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &self.rest[..self.rest.len() - rest.len()];
        let number = digits.parse().ok().filter(|number| *number <= WIDTH_LIMIT);
        self.rest = if number.is_some() || digits.is_empty() { rest } else { "" };
        number
    }
}

impl Directive {
    fn argument(self, value: &Operand) -> String {
        match (self.verb, &value.shape) {
            ('T', _) => Self { verb: 's', ..self }.string(value.type_name).unwrap_or_default(),
            ('v', Shape::Nil) => self.pad(value.type_name),
            (verb, Shape::Nil) => format!("%!{verb}(<nil>)"),
            _ => self.value(value),
        }
    }

    /// A list or map applies the verb to each of its parts.
    fn value(self, value: &Operand) -> String {
        let text = match &value.shape {
            Shape::Nil => Some(if self.go_syntax { "interface {}(nil)" } else { "<nil>" }.to_owned()),
            Shape::Bool(flag) => matches!(self.verb, 'v' | 't').then(|| self.pad(&flag.to_string())),
            Shape::Integer(integer) => self.integer(*integer),
            Shape::Float(float) => self.float(*float),
            Shape::Text(text) => self.string(text),
            Shape::Bytes(bytes) if "vd".contains(self.verb) => {
                Some(self.enclose(value, "", bytes.iter().filter_map(|byte| self.integer((*byte).into()))))
            }
            Shape::Bytes(bytes) if "xX".contains(self.verb) => Some(self.pad(&self.hex(bytes))),
            Shape::Bytes(bytes) => self.string(&String::from_utf8_lossy(bytes)),
            Shape::List(items) => Some(self.enclose(value, "", items.iter().map(|item| self.value(item)))),
            Shape::Map(entries) => {
                let key = |key: &str| self.value(&Operand { type_name: "string", shape: Shape::Text(key.to_owned()) });
                let entries = entries.iter().map(|(name, item)| format!("{}:{}", key(name), self.value(item)));
                Some(self.enclose(value, "map", entries))
            }
        };
        text.unwrap_or_else(|| format!("%!{}({})", self.verb, self.typed(value)))
    }

    fn enclose(self, whole: &Operand, prefix: &str, parts: impl Iterator<Item = String>) -> String {
        let mut length = 0;
        let parts: Vec<String> = parts
            .take_while(|part| {
                let had_room = length <= self.limit;
                length += part.len();
                had_room
            })
            .collect();
        if self.go_syntax {
            format!("{}{{{}}}", whole.type_name, parts.join(", "))
        } else {
            format!("{prefix}[{}]", parts.join(" "))
        }
    }

    fn typed(self, value: &Operand) -> String {
        let plain = Self { verb: 'v', ..self };
        match value.shape {
            Shape::Nil => "<nil>".to_owned(),
            _ => format!("{}={}", value.type_name, plain.value(value)),
        }
    }

    fn string(self, text: &str) -> Option<String> {
        let limit = self.precision.unwrap_or(usize::MAX);
        let cut: String = text.chars().take(limit).collect();
        Some(self.pad(&match self.verb {
            'v' if self.go_syntax => quote(&cut, '"', false),
            'v' | 's' => cut,
            'q' if self.alternate && !cut.contains(|c: char| c == '`' || (c.is_ascii_control() && c != '\t')) => {
                format!("`{cut}`")
            }
            'q' => quote(&cut, '"', self.plus),
            'x' | 'X' => self.hex(text.as_bytes()),
            _ => return None,
        }))
    }

    fn hex(self, bytes: &[u8]) -> String {
        let bytes = &bytes[..self.precision.unwrap_or(usize::MAX).min(bytes.len())];
        let prefix = if self.alternate { "0x" } else { "" };
        let groups = bytes.chunks(if self.space { 1 } else { usize::MAX });
        let text = groups.map(|group| format!("{prefix}{}", hex::encode(group))).collect::<Vec<_>>().join(" ");
        if self.verb == 'X' { text.to_uppercase() } else { text }
    }

    fn integer(self, integer: i64) -> Option<String> {
        let magnitude = integer.unsigned_abs();
        let character = u32::try_from(integer).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
        let (prefix, digits) = match self.verb {
            'v' | 'd' => ("", magnitude.to_string()),
            'b' => ("0b", format!("{magnitude:b}")),
            'o' => ("0", format!("{magnitude:o}")),
            'x' => ("0x", format!("{magnitude:x}")),
            'X' => ("0X", format!("{magnitude:X}")),
            'c' => return Some(self.pad(&character.to_string())),
            'q' => return Some(self.pad(&quote(&character.to_string(), '\'', self.plus))),
            'U' => return Some(self.pad(&format!("U+{integer:04X}"))),
            _ => return None,
        };
        let sign = self.sign(integer < 0);
        let places = self.precision.unwrap_or(if self.zero { self.width.saturating_sub(sign.len()) } else { 0 });
        let digits = if self.precision == Some(0) && integer == 0 { "" } else { &digits };
        let prefix = if self.alternate { prefix } else { "" };
        Some(Self { zero: false, ..self }.pad(&format!("{sign}{prefix}{digits:0>places$}")))
    }

    fn float(self, float: f64) -> Option<String> {
        let (magnitude, decimals) = (float.abs(), self.precision.unwrap_or(6));
        let digits = match self.verb {
            _ if !float.is_finite() => return Some(self.pad(&format!("{float:+}").replace('i', "I"))),
            'f' | 'F' => format!("{magnitude:.decimals$}"),
            'e' | 'E' => number::exponential(magnitude, Some(decimals)),
            'v' | 'g' | 'G' => number::general(magnitude, self.precision),
            'b' => number::binary(magnitude),
            'x' | 'X' => number::hexadecimal(magnitude, self.precision, if self.alternate { 4 } else { 0 }),
            _ => return None,
        };
        let digits = match self.verb {
            'v' | 'g' | 'G' if self.alternate => number::with_point(&digits, decimals),
            'f' | 'F' | 'e' | 'E' if self.alternate => number::with_point(&digits, 0),
            _ => digits,
        };
        let digits = if self.verb.is_ascii_uppercase() { digits.to_uppercase() } else { digits };
        let sign = self.sign(float.is_sign_negative());
        let places = if self.zero { self.width.saturating_sub(sign.len()) } else { 0 };
        Some(self.pad(&format!("{sign}{digits:0>places$}")))
    }

    fn sign(self, negative: bool) -> &'static str {
        match (negative, self.plus, self.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    fn pad(self, text: &str) -> String {
        let width = self.width;
        match (self.left, self.zero) {
            (true, _) => format!("{text:<width$}"),
            (_, true) => format!("{text:0>width$}"),
            _ => format!("{text:>width$}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn prints_as_go_does() {
        let cases = [
            ("%s-%d", json!(["a", 7]), "a-7"),
            ("%[2]s %[1]s %s", json!(["a", "b"]), "b a b"),
            ("%5s|%-5s|%.2s|%q", json!(["a", "b", "éèe", "a\"\n"]), "    a|b    |éè|\"a\\\"\\n\""),
            ("%03d %+d %x %#x %5.3d", json!([-7, 7, 255, 255, 7]), "-07 +7 ff 0xff   007"),
            ("%v %v %v %v", json!([20.0, 1e6, 123456.5, 0.00001]), "20 1e+06 123456.5 1e-05"),
            (
                "%.0f %f %e %.3g %08.2f",
                json!([20.0, 0.5, 1234.5, 1234.5, -1.5]),
                "20 0.500000 1.234500e+03 1.23e+03 -0001.50",
            ),
            ("%v %s", json!([{"b": [1, null], "a": true}, ["x", 1]]), "map[a:true b:[1 <nil>]] [x %!s(int64=1)]"),
            ("%d %s %t %s", json!([20.0, true, true, null]), "%!d(float64=20) %!s(bool=true) true %!s(<nil>)"),
            ("%s %s 100%% %", json!(["a"]), "a %!s(MISSING) 100% %!(NOVERB)"),
            ("%x %.2X %b %#g", json!([2.5, 1.0, 3.0, 1.5]), "0x1.4p+01 0X1.00P+00 6755399441055744p-51 1.50000"),
            (
                "%+05s % x %#v",
                json!([1.0, "ab", ["a", null]]),
                r#"%!s(float64=+0001) 61 62 []interface {}{"a", interface {}(nil)}"#,
            ),
            ("x", json!(["a", 1]), "x%!(EXTRA string=a, int64=1)"),
            ("%[3]s %99999999s", json!(["a"]), "%!s(BADINDEX) %!(NOVERB)"),
        ];
        for (format, arguments, wanted) in cases {
            assert_eq!(sprintf(format, arguments.as_array().unwrap()), wanted, "{format}");
        }
    }
}

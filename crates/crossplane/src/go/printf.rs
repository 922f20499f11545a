//! `fmt.Sprintf` over JSON values. Like Go's, it never fails: a mistake shows in the text as `%!…`.

use serde_json::Value;

use super::{number, type_name};

/// Wider fields are refused, so that a short format cannot ask for much memory.
const WIDTH_LIMIT: usize = 10_000;

/// One `%…` of a format.
#[derive(Clone, Copy, Default)]
struct Directive {
    left: bool,
    plus: bool,
    space: bool,
    zero: bool,
    alternate: bool,
    width: usize,
    precision: Option<usize>,
    verb: char,
}

/// Formats `arguments` as Go does.
pub(crate) fn sprintf(format: &str, arguments: &[Value]) -> String {
    let mut scanner = Scanner { rest: format, count: arguments.len(), next: 0, reordered: false, bad_index: false };
    let mut out = String::new();
    while let Some((text, rest)) = scanner.rest.split_once('%') {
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
                out.push_str(&directive.argument(&arguments[scanner.next]));
                scanner.next += 1;
            }
        }
    }
    out.push_str(scanner.rest);
    if !scanner.reordered && scanner.next < arguments.len() {
        let extra: Vec<String> =
            arguments[scanner.next..].iter().map(|value| Directive::default().typed(value)).collect();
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
            plus,
            space,
            zero: zero && !left,
            alternate,
            width: width.unwrap_or(0),
            precision,
            verb,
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
    fn argument(self, value: &Value) -> String {
        match (self.verb, value) {
            ('T', _) | ('v', Value::Null) => self.pad(type_name(value)),
            (verb, Value::Null) => format!("%!{verb}(<nil>)"),
            _ => self.value(value),
        }
    }

    /// A list or map applies the verb to each of its parts.
    fn value(self, value: &Value) -> String {
        let text = match value {
            Value::Null => Some("<nil>".to_owned()),
            Value::Bool(flag) => matches!(self.verb, 'v' | 't').then(|| self.pad(&flag.to_string())),
            Value::Number(number) => match number.as_i64() {
                Some(integer) => self.integer(integer),
                None => self.float(number.as_f64().unwrap_or_default()),
            },
            Value::String(text) => self.string(text),
            Value::Array(items) => {
                Some(format!("[{}]", items.iter().map(|item| self.value(item)).collect::<Vec<_>>().join(" ")))
            }
            Value::Object(map) => {
                let entry =
                    |(key, item): (&String, _)| format!("{}:{}", self.value(&key.as_str().into()), self.value(item));
                Some(format!("map[{}]", map.iter().map(entry).collect::<Vec<_>>().join(" ")))
            }
        };
        text.unwrap_or_else(|| format!("%!{}({})", self.verb, self.typed(value)))
    }

    fn typed(self, value: &Value) -> String {
        let plain = Self { verb: 'v', alternate: false, ..self };
        if value.is_null() { "<nil>".to_owned() } else { format!("{}={}", type_name(value), plain.value(value)) }
    }

    fn string(self, text: &str) -> Option<String> {
        let limit = self.precision.unwrap_or(usize::MAX);
        let cut: String = text.chars().take(limit).collect();
        Some(self.pad(&match self.verb {
            'v' if self.alternate => quote(&cut, '"', false),
            'v' | 's' => cut,
            'q' => quote(&cut, '"', self.plus),
            'x' => hex::encode(&text.as_bytes()[..limit.min(text.len())]),
            'X' => hex::encode_upper(&text.as_bytes()[..limit.min(text.len())]),
            _ => return None,
        }))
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
            'f' | 'F' => format!("{magnitude:.decimals$}"),
            'e' | 'E' => number::exponential(magnitude, Some(decimals)),
            'v' | 'g' | 'G' => number::general(magnitude, self.precision),
            _ => return None,
        };
        let digits = if self.verb.is_ascii_uppercase() { digits.to_uppercase() } else { digits };
        let sign = self.sign(float.is_sign_negative());
        let places = if self.zero { self.width.saturating_sub(sign.len()) } else { 0 };
        Some(self.pad(&format!("{sign}{digits:0>places$}")))
    }

    fn sign(self, negative: bool) -> &'static str {
        match (negative, self.plus && self.verb != 'v', self.space) {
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

fn quote(text: &str, mark: char, ascii_only: bool) -> String {
    let escape = |c: char| match (c, "\x07\x08\t\n\x0b\x0c\r".find(c)) {
        (_, Some(at)) => format!("\\{}", &"abtnvfr"[at..=at]),
        _ if c == mark || c == '\\' => format!("\\{c}"),
        _ if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        _ if c.is_ascii() || !(ascii_only || c.is_control() || c.is_whitespace()) => c.to_string(),
        ('\0'..='\u{ffff}', _) => format!("\\u{:04x}", u32::from(c)),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    format!("{mark}{}{mark}", text.chars().map(escape).collect::<String>())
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
            ("x", json!(["a", 1]), "x%!(EXTRA string=a, int64=1)"),
            ("%[3]s %99999999s", json!(["a"]), "%!s(BADINDEX) %!(NOVERB)"),
        ];
        for (format, arguments, wanted) in cases {
            assert_eq!(sprintf(format, arguments.as_array().unwrap()), wanted, "{format}");
        }
    }
}

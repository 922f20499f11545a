//! Go's time layouts, which spell out the date `Mon Jan 2 15:04:05 MST 2006`.

use jiff::{civil::DateTime, fmt::strtime::BrokenDownTime, tz::Offset};

use super::Time;

/// Each field of a layout and its `strftime` directive. One that starts another comes after it.
const FIELDS: [(&str, &str); 25] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("002", "%j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("1", "%-m"),
    ("_2", "%e"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("-07:00", "%:z"),
    ("-0700", "%z"),
    ("-07", "%:::z"),
];

enum Piece<'a> {
    Literal(&'a str),
    Field(&'static str),
    /// An offset that is written `Z` in UTC.
    Zone(&'static str),
    /// Such as `.000`, or `.999` without trailing zeros.
    Fraction(&'a str),
}

fn pieces(layout: &str) -> impl Iterator<Item = Piece<'_>> {
    let mut rest = layout;
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let after = &rest[first.len_utf8()..];
        let digits = &after[..after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len()).min(10)];
        let is_fraction = (1..10).contains(&digits.len()) && ['0', '9'].iter().any(|d| digits.chars().all(|c| c == *d));
        let zone = FIELDS.iter().find(|(field, _)| field.strip_prefix('-').is_some_and(|zone| after.starts_with(zone)));
        let field = FIELDS.iter().find(|(field, _)| {
            let starts_word = |tail: &str| matches!(*field, "Jan" | "Mon") && tail.starts_with(char::is_lowercase);
            !rest.starts_with("_2006") && rest.strip_prefix(field).is_some_and(|tail| !starts_word(tail))
        });
        let (piece, length) = match (first, zone, field) {
            ('.' | ',', ..) if is_fraction => (Piece::Fraction(&rest[..=digits.len()]), 1 + digits.len()),
            ('Z', Some((zone, directive)), _) => (Piece::Zone(directive), zone.len()),
            (.., Some((field, directive))) => (Piece::Field(directive), field.len()),
            _ => (Piece::Literal(&rest[..first.len_utf8()]), first.len_utf8()),
        };
        rest = &rest[length..];
        Some(piece)
    })
}

pub(super) fn format(layout: &str, time: &Time) -> String {
    let mut fields = BrokenDownTime::from(time.civil());
    fields.set_offset(Some(time.offset));
    let field = |directive: &str| fields.to_string(directive).unwrap_or_default();
    let show = |piece| match piece {
        Piece::Literal(text) => text.to_owned(),
        Piece::Field("%Z") if time.offset.is_zero() => "UTC".to_owned(),
        Piece::Field("%Z") => field("%z"),
        Piece::Field("%y") => format!("{:02}", time.civil().year().rem_euclid(100)),
        Piece::Zone(_) if time.offset.is_zero() => "Z".to_owned(),
        Piece::Field(directive) | Piece::Zone(directive) => field(directive),
        Piece::Fraction(form) => {
            let all = format!("{}{:09}", &form[..1], time.civil().subsec_nanosecond());
            let cut = &all[..form.len()];
            if form.ends_with('9') { cut.trim_end_matches('0').trim_end_matches(['.', ',']) } else { cut }.to_owned()
        }
    };
    pieces(layout).map(show).collect()
}

pub(super) fn parse(layout: &str, text: &str) -> Option<Time> {
    let directive = |piece| match piece {
        Piece::Literal("%") => "%%",
        Piece::Literal(text) => text,
        // Seconds may always have a fraction.
        Piece::Field("%S" | "%-S") => "%S%.f",
        Piece::Fraction(_) => "",
        Piece::Field("%Z") => "UTC",
        Piece::Zone(_) if text.ends_with('Z') => "Z",
        Piece::Field(directive) | Piece::Zone(directive) => directive,
    };
    let fields = BrokenDownTime::parse(pieces(layout).map(directive).collect::<String>(), text).ok()?;
    let clock = fields.to_time().unwrap_or_default();
    let date =
        jiff::civil::Date::new(fields.year().unwrap_or(0), fields.month().unwrap_or(1), fields.day().unwrap_or(1));
    let offset = fields.offset().unwrap_or(Offset::UTC);
    Some(Time { instant: offset.to_timestamp(DateTime::from_parts(date.ok()?, clock)).ok()?, offset })
}

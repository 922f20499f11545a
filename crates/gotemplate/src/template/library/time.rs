//! Sprig's dates. The local zone is UTC, as in the real function's image.

use std::{fmt, rc::Rc};

use jiff::{SignedDuration, Span, Timestamp, civil::DateTime, tz::Offset};

use super::{Machine, Outcome, Table, layout, parse_duration};
use crate::template::{lacking, value::Value};

#[derive(Clone, Copy)]
pub(in crate::template) struct Time {
    pub(super) instant: Timestamp,
    pub(super) offset: Offset,
}

/// The first instant of the year 1, which stands for a text that could not be read.
pub(super) const ZERO: Time = Time::utc(Timestamp::constant(-62_135_596_800, 0));
const OUT_OF_RANGE: &str = "the time is out of range";

pub(super) const FUNCTIONS: Table = &[
    ("now", "", |_, m| Ok(Time::utc(m.ambient()?.now).into())),
    ("date", "string ref", |a, m| show(a.text(0), &a[1], "UTC", m)),
    ("dateInZone date_in_zone", "string ref string", |a, m| show(a.text(0), &a[1], a.text(2), m)),
    ("htmlDate", "ref", |a, m| show("2006-01-02", &a[0], "UTC", m)),
    ("htmlDateInZone", "ref string", |a, m| show("2006-01-02", &a[0], a.text(1), m)),
    ("dateModify date_modify", "string time", |a, _| a.time(1).plus(parse_duration(a.text(0)).unwrap_or_default())),
    ("mustDateModify must_date_modify", "string time", |a, _| {
        a.time(1).plus(parse_duration(a.text(0)).ok_or("argument 1 is not a duration")?)
    }),
    ("toDate", "string string", |a, _| Ok(layout::parse(a.text(0), a.text(1)).unwrap_or(ZERO).into())),
    ("mustToDate", "string string", |a, _| {
        Ok(layout::parse(a.text(0), a.text(1)).ok_or("the text does not fit the layout")?.into())
    }),
    ("unixEpoch", "time", |a, _| Ok(a.time(0).instant.as_second().to_string().into())),
];

pub(super) const METHODS: Table = &[
    ("Format", "time string", |a, _| Ok(layout::format(a.text(1), a.time(0)).into())),
    ("String", "time", |a, _| Ok(a.time(0).to_string().into())),
    ("UTC", "time", |a, _| Ok(Time::utc(a.time(0).instant).into())),
    ("Unix", "time", |a, _| Ok(Value::Int64(a.time(0).instant.as_second()))),
    ("UnixMilli", "time", |a, _| Ok(Value::Int64(a.time(0).instant.as_millisecond()))),
    ("UnixNano", "time", |a, _| Ok(Value::Int64(a.time(0).instant.as_nanosecond() as i64))),
    ("Year", "time", |a, _| Ok(Value::Int(a.time(0).civil().year().into()))),
    ("Day", "time", |a, _| Ok(Value::Int(a.time(0).civil().day().into()))),
    ("Hour", "time", |a, _| Ok(Value::Int(a.time(0).civil().hour().into()))),
    ("Minute", "time", |a, _| Ok(Value::Int(a.time(0).civil().minute().into()))),
    ("Second", "time", |a, _| Ok(Value::Int(a.time(0).civil().second().into()))),
    ("IsZero", "time", |a, _| Ok((a.time(0).instant == ZERO.instant).into())),
    ("Before", "time time", |a, _| Ok((a.time(0).instant < a.time(1).instant).into())),
    ("After", "time time", |a, _| Ok((a.time(0).instant > a.time(1).instant).into())),
    ("Equal", "time time", |a, _| Ok((a.time(0).instant == a.time(1).instant).into())),
    ("AddDate", "time int int int", |a, _| {
        Ok(a.time(0).plus_date(a.int(1), a.int(2), a.int(3)).or(Err(OUT_OF_RANGE))?.into())
    }),
];

/// The instant that a date function takes `value` for. What is neither a time nor an integer means now.
pub(super) fn instant(value: &Value, machine: &Machine) -> Result<Timestamp, String> {
    match (value, value.as_integer()) {
        (Value::Time(time), _) => Ok(time.instant),
        (_, Some(seconds)) => Ok(Timestamp::from_second(seconds).or(Err(OUT_OF_RANGE))?),
        _ => Ok(machine.ambient()?.now),
    }
}

fn show(layout: &str, value: &Value, zone: &str, machine: &Machine) -> Outcome {
    if !matches!(zone, "" | "UTC" | "Local") {
        return Err(lacking("a time zone other than UTC"));
    }
    Ok(layout::format(layout, &Time::utc(instant(value, machine)?)).into())
}

impl Time {
    pub(super) const fn utc(instant: Timestamp) -> Self {
        Self { instant, offset: Offset::UTC }
    }

    pub(super) fn civil(&self) -> DateTime {
        self.offset.to_datetime(self.instant)
    }

    pub(in crate::template) fn to_rfc3339(self) -> String {
        layout::format("2006-01-02T15:04:05.999999999Z07:00", &self)
    }

    fn plus(&self, duration: SignedDuration) -> Outcome {
        Ok(Self { instant: self.instant.checked_add(duration).or(Err(OUT_OF_RANGE))?, ..*self }.into())
    }

    /// A day that the new month lacks runs over into the next.
    fn plus_date(&self, years: i64, months: i64, days: i64) -> Result<Self, jiff::Error> {
        let civil = self.civil();
        let months = Span::new().try_months(years.saturating_mul(12).saturating_add(months))?;
        let days = Span::new().try_days(days.saturating_add(i64::from(civil.day()) - 1))?;
        let moved = civil.first_of_month().checked_add(months)?.checked_add(days)?;
        Ok(Self { instant: self.offset.to_timestamp(moved)?, ..*self })
    }
}

impl From<Time> for Value {
    fn from(time: Time) -> Self {
        Self::Time(Rc::new(time))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&layout::format("2006-01-02 15:04:05.999999999 -0700 MST", self))
    }
}

//! Times, as keyrings and `--at` write them.

use std::ops::RangeInclusive;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

pub const FORMS: &str =
    "a date such as 2030-01-31, a time such as 2030-01-31T12:00:00Z, or Unix seconds";

/// The first and last instants that `text` covers, in Unix seconds: a date covers its whole day.
/// A time with no offset is in UTC.
pub fn span(text: &str) -> Option<RangeInclusive<f64>> {
    let seconds = |time: Timestamp| time.as_duration().as_secs_f64();
    let in_utc = |time: DateTime| TimeZone::UTC.to_timestamp(time).ok();
    let text = text.trim();
    if let Ok(number) = text.parse::<f64>() {
        // Other numbers are likelier to be a year, a packed date or milliseconds.
        return (number == 0.0 || (1e8..1e11).contains(&number)).then_some(number..=number);
    }
    if !text.contains(['T', 't', ' ']) {
        let start = in_utc(text.parse::<Date>().ok()?.to_datetime(Time::midnight()))?;
        let end = start.checked_add(24.hours()).unwrap_or(Timestamp::MAX);
        return Some(seconds(start)..=seconds(end).next_down());
    }
    let instant = text.parse().ok().or_else(|| in_utc(text.parse().ok()?))?;
    Some(seconds(instant)..=seconds(instant))
}

/// The instant at which `text` starts, in Unix seconds.
pub fn parse_time(text: &str) -> Result<f64, String> {
    span(text).map(|span| *span.start()).ok_or_else(|| format!("must be {FORMS}"))
}

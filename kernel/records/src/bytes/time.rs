//! Times, as keyrings and `--at` write them.

use std::ops::RangeInclusive;

use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;

const UNREADABLE: &str =
    "must be a date such as 2030-01-31, a time such as 2030-01-31T12:00:00Z, or Unix seconds";
const AMBIGUOUS: &str = "could have its day or its month first; write it as 2030-01-31";
const SHORT_YEAR: &str = "needs all four digits of its year, as in 2030-01-31";
const DAY_NUMBER: &str =
    "looks like a spreadsheet's day number; format it as a date, such as 2030-01-31";

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const DAY_SECONDS: f64 = 86_400.0;

/// The first and last instants that `text` covers, in Unix seconds: a date covers its whole day.
/// A time with no offset is in UTC. An error completes a sentence that starts with the field's name.
pub fn span(text: &str) -> Result<RangeInclusive<f64>, &'static str> {
    let text = text.trim();
    match text.parse::<f64>() {
        Ok(seconds @ (0.0 | 1e8..1e11)) => Ok(seconds..=seconds),
        Ok(1e4..1e5) => Err(DAY_NUMBER),
        Ok(1.9e7..3e7) => iso_span(text).ok_or(UNREADABLE),
        // Other numbers are likelier to be a year or milliseconds.
        Ok(_) => Err(UNREADABLE),
        Err(_) => iso_span(text).map_or_else(|| informal_span(text), Ok),
    }
}

/// The instant at which `text` starts, in Unix seconds.
pub fn parse_time(text: &str) -> Result<f64, &'static str> {
    span(text).map(|span| *span.start())
}

fn iso_span(text: &str) -> Option<RangeInclusive<f64>> {
    // A `Timestamp` ends before 9999-12-31, which is how certificates and databases say "never".
    const EPOCH: DateTime = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0);
    let in_utc = |time: DateTime| time.duration_since(EPOCH).as_secs_f64();
    let pieces = Pieces::parse(text).ok()?;
    let offset = match pieces.to_numeric_offset() {
        Some(offset) => f64::from(offset.seconds()),
        // There is no database of zones to look the name up in.
        None if pieces.time_zone_annotation().is_some() => return None,
        None => 0.0,
    };
    let start =
        in_utc(pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()))) - offset;
    Some(if pieces.time().is_some() { start..=start } else { day_from(start) })
}

fn day_from(start: f64) -> RangeInclusive<f64> {
    start..=(start + DAY_SECONDS).next_down()
}

/// Reads what people, spreadsheets and `openssl` write, by respelling it in ISO 8601.
fn informal_span(text: &str) -> Result<RangeInclusive<f64>, &'static str> {
    let text = text.to_lowercase();
    // What follows could be an offset or a time of day.
    if ["utc - ", "gmt - "].iter().any(|unclear| text.contains(unclear)) {
        return Err(UNREADABLE);
    }
    let (mut date, mut clock, mut half_day, mut offset) = (Vec::new(), None, None, "");
    for word in text.split(|letter: char| letter == ',' || letter.is_whitespace()) {
        match word {
            "" | "utc" | "gmt" | "z" | "at" => {}
            "am" | "pm" if half_day.is_none() => half_day = Some(if word == "pm" { 12 } else { 0 }),
            _ if matches!(word.as_bytes(), [b'+' | b'-', b'0'..=b'9', ..]) => {
                if !std::mem::replace(&mut offset, word).is_empty() {
                    return Err(UNREADABLE);
                }
            }
            _ if clock.is_none() && word.contains(':') => clock = word.split_once(':'),
            _ if position(&WEEKDAYS, word).is_some() => {}
            _ => date.extend(word.split(['-', '/', '.']).filter(|part| !part.is_empty())),
        }
    }
    let is_dotted = text.split([' ', ',']).any(|word| word.contains('.') && !word.contains(':'));
    let (year, month, day) = year_month_day(&date, is_dotted)?;
    let date = format!("{year}-{month:02}-{day:02}");
    let Some((hour, rest)) = clock else {
        let midnight = iso_span(&format!("{date}T00:00{offset}")).filter(|_| half_day.is_none());
        return midnight.map(|span| day_from(*span.start())).ok_or(UNREADABLE);
    };
    let hour = match (hour.parse::<u8>(), half_day) {
        (Ok(hour), None) => hour,
        (Ok(hour @ 1..=12), Some(start)) => start + hour % 12,
        _ => return Err(UNREADABLE),
    };
    iso_span(&format!("{date}T{hour:02}:{rest}{offset}")).ok_or(UNREADABLE)
}

/// Where dates are written with dots, the day comes first.
fn year_month_day<'a>(
    parts: &[&'a str],
    is_dotted: bool,
) -> Result<(&'a str, usize, usize), &'static str> {
    let number =
        |part: &str| part.trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']).parse::<usize>().ok();
    let named = |part| position(&MONTHS, part).map(|month| month + 1);
    let is_year = |part: &str| part.len() == 4 && part.parse::<u16>().is_ok();
    let (year, month, day) = match *parts {
        [year, month, day] if is_year(year) => (year, named(month).or(number(month)), number(day)),
        [_, _, year] if year.len() == 2 && number(year).is_some() => return Err(SHORT_YEAR),
        [first, second, year] if is_year(year) => match (number(first), number(second)) {
            (None, day) => (year, named(first), day),
            (day, None) => (year, named(second), day),
            (Some(day), Some(month)) if is_dotted || day > 12 || day == month => {
                (year, Some(month), Some(day))
            }
            (month, day @ Some(13..)) => (year, month, day),
            _ => return Err(AMBIGUOUS),
        },
        _ => return Err(UNREADABLE),
    };
    month.zip(day).map(|(month, day)| (year, month, day)).ok_or(UNREADABLE)
}

/// A name may be cut to as few as three letters.
fn position(names: &[&str], word: &str) -> Option<usize> {
    names.iter().position(|name| word.len() >= 3 && name.starts_with(word))
}

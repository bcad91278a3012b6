//! Reads the values that flags and the config share: labels, shares, durations and dates.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

/// Reads `key=value`.
pub fn parse_label(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.trim().to_owned())),
        _ => Err("write it as KEY=VALUE, such as py=3.12".into()),
    }
}

/// Reads a share, as `0.3` or `30%`.
pub fn parse_share(text: &str) -> Result<f64, String> {
    let (number, scale) = text.trim().strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share =
        number.trim().parse::<f64>().ok().map(|number| number / scale).filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| "write a number from 0 to 1, such as 0.3, or a percentage, such as 30%".into())
}

/// Reads a length of time. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<std::time::Duration, String> {
    let spelled = if text.trim().parse::<f64>().is_ok() {
        format!("{}s", text.trim())
    } else {
        text.replace("S", "s").replace("H", "h")
    };
    match humantime::parse_duration(&spelled) {
        Ok(duration) if !duration.is_zero() && duration.as_secs() < u32::MAX.into() => Ok(duration),
        _ => Err(format!("`{text}` is not a length of time. Write one such as 90s, 10m or 1h 30m")),
    }
}

/// Reads a date in any spelling that can mean only one day.
pub fn parse_date(text: &str) -> Result<Date, String> {
    const SPELLINGS: [&str; 7] = ["%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"];
    let spelled = || SPELLINGS.iter().find_map(|spelling| Date::strptime(spelling, text.trim()).ok());
    let date = text.trim().parse().ok().or_else(spelled).filter(|date: &Date| date.year() >= 2000);
    date.ok_or_else(|| {
        format!("`{text}` is not a date, or could be more than one. Write it as year-month-day: 2027-02-01")
    })
}

/// Reads a point in the past, as an age or as a date in UTC.
pub fn parse_since(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    let in_utc = |time: jiff::civil::DateTime| TimeZone::UTC.to_timestamp(time).ok();
    let dated = || in_utc(text.parse().ok().or_else(|| Some(parse_date(text).ok()?.into()))?);
    // A bare number could be days as well as seconds.
    let age = || parse_duration(text).ok().filter(|_| text.parse::<f64>().is_err());
    let since = text.parse().ok().or_else(dated).or_else(|| Timestamp::now().checked_sub(age()?).ok());
    since.ok_or_else(|| "write an age such as 12h, 14d or 4w, or a date such as 2027-02-01".into())
}

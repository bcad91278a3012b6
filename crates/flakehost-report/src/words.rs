//! Numbers as people read them.

use std::time::Duration;

use jiff::Timestamp;

/// `1 run`, `2 runs`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `30%`, `0.4%`. Only a true 0 or 1 is shown as one.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        tiny if tiny > 1e-9 && tiny < 0.05 => "<0.1%".into(),
        small if small > 1e-9 && small < 0.95 => format!("{small:.1}%"),
        nearly_all if (99.5..100.0 - 1e-9).contains(&nearly_all) => ">99%".into(),
        other => format!("{other:.0}%"),
    }
}

/// `0.4s`, `12s`, `3m 05s`, `2h 10m`.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// `11-60`, in hundredths.
pub fn interval(ends: [f64; 2]) -> String {
    ends.map(|end| percent(end).trim_end_matches('%').to_owned()).join("-")
}

/// `2027-02-01 14:05`, in UTC.
pub fn moment(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M").to_string()
}

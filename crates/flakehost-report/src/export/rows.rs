//! Writes rows as CSV or JSON Lines, one at a time.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use crate::{actions, json, printable};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// With a header. Text is changed where a spreadsheet, a terminal or a CI runner would obey it.
    Csv,
    /// An object a line. Text is exact, but for secrets.
    JsonLines,
}

#[derive(serde::Serialize)]
#[serde(untagged)]
pub enum Cell<'a> {
    Text(&'a str),
    Number(u64),
    Flag(bool),
    Null,
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl From<u64> for Cell<'_> {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<usize> for Cell<'_> {
    fn from(number: usize) -> Self {
        Self::Number(number as u64)
    }
}

impl From<bool> for Cell<'_> {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// A table of `N` columns that is being written.
pub struct Rows<'a, const N: usize> {
    columns: [&'static str; N],
    sink: Sink<'a>,
    written: u64,
}

enum Sink<'a> {
    Csv(Box<csv::Writer<&'a mut dyn Write>>),
    JsonLines(BufWriter<&'a mut dyn Write>),
}

impl<'a, const N: usize> Rows<'a, N> {
    pub fn new(columns: [&'static str; N], encoding: Encoding, out: &'a mut dyn Write) -> io::Result<Self> {
        let sink = match encoding {
            Encoding::Csv => {
                let mut csv = csv::Writer::from_writer(out);
                csv.write_record(columns).map_err(io_error)?;
                Sink::Csv(csv.into())
            }
            Encoding::JsonLines => Sink::JsonLines(BufWriter::new(out)),
        };
        Ok(Self { columns, sink, written: 0 })
    }

    pub fn row(&mut self, cells: [Cell; N]) -> io::Result<()> {
        self.written += 1;
        match &mut self.sink {
            Sink::Csv(csv) => csv.write_record(cells.iter().map(field)).map_err(io_error),
            Sink::JsonLines(out) => {
                for (at, (column, cell)) in self.columns.iter().zip(&cells).enumerate() {
                    write!(out, "{}\"{column}\":", if at == 0 { '{' } else { ',' })?;
                    match cell {
                        Cell::Text(text) => out.write_all(json::finish(&serde_json::to_string(text)?).as_bytes())?,
                        _ => serde_json::to_writer(&mut *out, cell)?,
                    }
                }
                out.write_all(b"}\n")
            }
        }
    }

    /// Says how many rows were written.
    pub fn finish(self) -> io::Result<u64> {
        match self.sink {
            Sink::Csv(mut csv) => csv.flush()?,
            Sink::JsonLines(mut out) => out.flush()?,
        }
        Ok(self.written)
    }
}

fn field<'a>(cell: &Cell<'a>) -> Cow<'a, [u8]> {
    match *cell {
        Cell::Text(text) => match inert(text) {
            Cow::Borrowed(text) => text.as_bytes().into(),
            Cow::Owned(text) => text.into_bytes().into(),
        },
        Cell::Number(number) => number.to_string().into_bytes().into(),
        Cell::Flag(flag) => if flag { "true" } else { "false" }.as_bytes().into(),
        Cell::Null => Cow::Borrowed(b""),
    }
}

/// Text that stays text. A spreadsheet computes a cell that starts with one of these signs, and an apostrophe stops it.
fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let shown = printable(text);
    match actions::inert(&shown) {
        safe if is_formula => format!("'{safe}").into(),
        safe if safe == text => text.into(),
        safe => safe.into_owned().into(),
    }
}

/// The library's own conversion hides the kind of error, by which a closed pipe is known.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

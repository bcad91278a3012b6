//! A page for a terminal. It is always coloured; the stream that it is written to strips the colour when it must.

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Block, Line, Page, Part, Printable, Span, Table, Tone};

/// A column is never squeezed below this.
const NARROWEST: usize = 14;
/// The columns of `25. `.
const NUMBER: usize = 4;
const GAP: &str = "  ";

impl Page {
    /// Text that fits in `width` columns, but for commands, samples and long ids, which stay whole for copying.
    pub fn terminal(&self, width: usize) -> String {
        let blocks: Vec<String> = self.blocks.iter().map(|block| render(block, width).join("\n") + "\n").collect();
        let joined = self.blocks.iter().zip(blocks).enumerate().map(|(at, (block, text))| {
            let follows_its_lead = at > 0
                && matches!(block, Block::Command(_) | Block::Sample(_) | Block::Message(_) | Block::Bullets(_))
                && matches!(self.blocks[at - 1], Block::Text(_) | Block::Heading(_));
            if at == 0 || follows_its_lead { text } else { format!("\n{text}") }
        });
        crate::actions::inert(&joined.collect::<String>()).into_owned()
    }
}

fn render(block: &Block, width: usize) -> Vec<String> {
    let indented = |lines: Vec<String>| lines.into_iter().map(|line| format!("  {line}").trim_end().to_owned());
    let verbatim = |text: Printable, style| text.lines().map(|line| paint(style, line)).collect();
    let prose = |line: &Line, base, width| wrap(line, base, width, LongWords::Keep).into_iter().map(|(text, _)| text);
    match block.part() {
        Part::Heading(line) => prose(line, Style::new().bold(), width).collect(),
        Part::Text(line) => prose(line, Style::new(), width).collect(),
        Part::Bullets(lines) => {
            (lines.iter().flat_map(|line| prose(line, Style::new(), width.saturating_sub(2)).enumerate()))
                .map(|(at, text)| format!("{} {text}", if at == 0 { "-" } else { " " }))
                .collect()
        }
        Part::Table(table) => grid(table, width),
        Part::Command(command) => indented(verbatim(command, AnsiColor::Cyan.on_default())).collect(),
        Part::Sample(text) => indented(verbatim(text, Style::new().dimmed())).collect(),
        Part::Message(text) => {
            let rows = |line: &str| prose(&line.into(), Style::new().dimmed(), width.saturating_sub(4)).enumerate();
            let hanging = |(at, row): (usize, String)| if at == 0 { row } else { format!("  {row}") };
            indented(text.lines().flat_map(rows).map(hanging).collect()).collect()
        }
        Part::Details(title, inside) => {
            let inside = inside.blocks.iter().flat_map(|block| render(block, width.saturating_sub(2))).collect();
            prose(title, Style::new().bold(), width).chain(indented(inside)).collect()
        }
    }
}

fn paint(style: Style, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{style}{text}{style:#}") }
}

fn style(span: &Span, base: Style) -> Style {
    let colour = |colour: AnsiColor| base.fg_color(Some(colour.into()));
    match span.tone {
        Tone::Plain => base,
        Tone::Strong => base.bold(),
        Tone::Dim => base.dimmed(),
        Tone::Good => colour(AnsiColor::Green),
        Tone::Warn => colour(AnsiColor::Yellow),
        Tone::Bad => colour(AnsiColor::Red),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum LongWords {
    Keep,
    Break,
}

type Styled = (char, Style);

fn columns(text: &[Styled]) -> usize {
    text.iter().map(|(c, _)| c.width().unwrap_or(0)).sum()
}

/// A line's characters. A space within code is a NUL, so that prose does not break there.
fn characters(line: &Line, base: Style, long_words: LongWords) -> Vec<Styled> {
    let spans = line.0.iter().flat_map(|span| {
        let (glued, style) = (span.code && long_words == LongWords::Keep, style(span, base));
        span.link.as_ref().unwrap_or(&span.text).chars().map(move |c| (if glued && c == ' ' { '\0' } else { c }, style))
    });
    spans.collect()
}

/// Painted rows, each with its width.
fn wrap(line: &Line, base: Style, width: usize, long_words: LongWords) -> Vec<(String, usize)> {
    let (text, mut rows, mut row, mut used) = (characters(line, base, long_words), Vec::new(), Vec::<Styled>::new(), 0);
    for word in text.split_inclusive(|&(c, _)| c == ' ') {
        let word: Vec<Styled> = word.iter().map(|&(c, style)| (if c == '\0' { ' ' } else { c }, style)).collect();
        // A long id stays beside its number, rather than leave that on a row alone.
        let follows_number = long_words == LongWords::Keep && used <= NUMBER;
        let mut fits = follows_number || used + columns(trim(&word)) <= width;
        for &(c, style) in &word {
            let overflows = long_words == LongWords::Break && c != ' ' && used + c.width().unwrap_or(0) > width;
            if (!fits || overflows) && used > 0 {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            fits = true;
            used += c.width().unwrap_or(0);
            row.push((c, style));
        }
    }
    rows.push(row);
    let painted = |row: &[Styled]| {
        let runs = row.chunk_by(|a, b| a.1 == b.1);
        runs.map(|run| paint(run[0].1, &run.iter().map(|&(c, _)| c).collect::<String>())).collect()
    };
    rows.iter().map(|row| (painted(trim(row)), columns(trim(row)))).collect()
}

fn trim(text: &[Styled]) -> &[Styled] {
    &text[..text.iter().rposition(|&(c, _)| c != ' ').map_or(0, |last| last + 1)]
}

/// A line with as much of its first span's start left out as it takes to fit.
fn elide(line: &Line, width: usize) -> Line {
    let (mut line, mut excess) = (line.clone(), line.plain().width().saturating_sub(width));
    if let Some(first) = line.0.first_mut().filter(|_| excess > 0) {
        excess += 1;
        let rest = first.text.chars().skip_while(|c| {
            let skip = excess > 0;
            excess = excess.saturating_sub(c.width().unwrap_or(0));
            skip
        });
        first.text = std::iter::once('…').chain(rest).collect();
    }
    line
}

fn grid(table: &Table, width: usize) -> Vec<String> {
    let natural = |line: &Line| columns(&characters(line, Style::new(), LongWords::Break));
    let widest = |(at, header): (usize, &String)| {
        table.rows.iter().map(|row| natural(&row[at])).fold(header.width(), usize::max)
    };
    let mut widths: Vec<usize> = table.headers.iter().enumerate().map(widest).map(|w| w.min(width)).collect();
    let room = width.saturating_sub(GAP.len() * widths.len().saturating_sub(1));
    for _ in room..widths.iter().sum() {
        let can_shrink = |&at: &usize| widths[at] > NARROWEST;
        let widest = (0..widths.len()).filter(can_shrink).max_by_key(|&at| widths[at]);
        let Some(at) = table.elided.filter(can_shrink).or(widest) else { break };
        widths[at] -= 1;
    }
    let header: Vec<Line> = table.headers.iter().map(|header| Line::new().toned(Tone::Dim, header)).collect();
    let mut lines = Vec::new();
    for row in std::iter::once(&header).chain(&table.rows) {
        let fit = |(at, cell)| match widths[at] {
            width if table.elided == Some(at) => wrap(&elide(cell, width), Style::new(), width, LongWords::Keep),
            width => wrap(cell, Style::new(), width, LongWords::Break),
        };
        let cells: Vec<_> = row.iter().enumerate().map(fit).collect();
        for depth in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let padded = cells.iter().enumerate().map(|(at, cell)| {
                let (text, used) = cell.get(depth).map_or(("", 0), |(text, used)| (text.as_str(), *used));
                let padding = " ".repeat(widths[at].saturating_sub(used));
                if table.right.contains(&at) { padding + text } else { format!("{text}{padding}") }
            });
            lines.push(padded.collect::<Vec<_>>().join(GAP).trim_end().to_owned());
        }
    }
    lines
}

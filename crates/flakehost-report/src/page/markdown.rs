//! A page as GitHub Markdown, in which no text can add markup or mention anyone.

use super::{Block, Line, Page, Part, Printable, Span, Table, Tone};

const CUT_NOTICE: &str = "*The rest is left out for length.*\n";

impl Page {
    pub fn markdown(&self) -> String {
        self.markdown_within(usize::MAX)
    }

    /// Markdown of at most `bytes`, cut between blocks or rows so that what remains is well formed.
    pub fn markdown_within(&self, bytes: usize) -> String {
        let mut text = String::new();
        for piece in self.blocks.iter().flat_map(pieces) {
            if text.len() + piece.len() + CUT_NOTICE.len() + 1 > bytes {
                return text + "\n" + CUT_NOTICE;
            }
            text += &piece;
        }
        text.trim_end().to_owned() + "\n"
    }
}

/// A block's text, in the pieces between which it may be cut.
fn pieces(block: &Block) -> Vec<String> {
    let whole = |text: String| vec![crate::actions::inert(&text).into_owned() + "\n\n"];
    let by_line = |lines: Vec<String>| {
        lines.iter().map(|line| crate::actions::inert(line).into_owned() + "\n").chain(["\n".into()]).collect()
    };
    match block.part() {
        Part::Heading(line) => whole(format!("### {}", line.markdown())),
        Part::Text(line) => whole(line.markdown()),
        Part::Bullets(lines) => by_line(lines.iter().map(|line| format!("- {}", line.markdown())).collect()),
        Part::Table(table) => by_line(rows(table)),
        Part::Command(command) => whole(fenced("sh", &command)),
        Part::Sample(text) | Part::Message(text) => whole(fenced("text", &text)),
        Part::Details(title, inside) => {
            whole(format!("<details><summary>{}</summary>\n\n{}\n</details>", title.html(), inside.markdown()))
        }
    }
}

fn rows(table: &Table) -> Vec<String> {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule = (0..table.headers.len()).map(|at| if table.right.contains(&at) { "--:" } else { "---" }.to_owned());
    let head = format!("{}\n{}", row(table.headers.clone()), row(rule.collect()));
    // A table is split into cells before code spans are read, so a bar needs its backslash even inside one.
    let body =
        table.rows.iter().map(|cells| row(cells.iter().map(|cell| cell.markdown().replace('|', "\\|")).collect()));
    std::iter::once(head).chain(body).collect()
}

/// More backticks than the text has in a row, and at least `least`.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(least - 1) + 1)
}

fn fenced(language: &str, text: &Printable) -> String {
    let fence = fence(text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

impl Line {
    pub fn markdown(&self) -> String {
        self.0.iter().filter(|span| !span.text.is_empty()).map(inline).collect()
    }
}

fn inline(span: &Span) -> String {
    let text = &span.text;
    if span.code {
        let (fence, pad) = (fence(text, 1), if text.contains('`') { " " } else { "" });
        return format!("{fence}{pad}{text}{pad}{fence}");
    }
    let escaped = text.chars().fold(String::new(), |mut escaped, c| {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '~' | '&' | '$' => escaped.extend(['\\', c]),
            // A zero-width space keeps GitHub from reading a mention or an issue's number.
            '@' | '#' => escaped.push_str(&format!("{c}&#8203;")),
            _ => escaped.push(c),
        }
        escaped
    });
    match (&span.link, span.tone) {
        (Some(url), _) => format!("[{escaped}]({url})"),
        (None, Tone::Strong) if !escaped.trim().is_empty() => {
            escaped.replacen(escaped.trim(), &format!("**{}**", escaped.trim()), 1)
        }
        _ => escaped,
    }
}

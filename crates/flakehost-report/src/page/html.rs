//! A page as HTML: a whole file for the commands that have no richer one, or a part of the report.

use askama::Template;
use quick_xml::escape::escape;

use super::{Block, Line, Page, Part, Span, Tone};
use crate::actions;

#[derive(Template)]
#[template(path = "page.html")]
struct Plain {
    content: String,
}

/// A template's text, spelled so that GitHub Actions finds no command in it when it is printed.
pub(crate) fn finish(template: &impl Template) -> String {
    actions::inert_markup(&template.render().expect("the templates only join strings"))
}

impl Page {
    pub fn html(&self) -> String {
        finish(&Plain { content: self.html_fragment() })
    }

    pub(crate) fn html_fragment(&self) -> String {
        self.blocks.iter().map(|block| element(block) + "\n").collect()
    }
}

fn element(block: &Block) -> String {
    match block.part() {
        Part::Heading(line) => format!("<h2>{}</h2>", line.toned_html()),
        Part::Text(line) => format!("<p>{}</p>", line.toned_html()),
        Part::Bullets(lines) => {
            format!("<ul>{}</ul>", lines.iter().map(|l| format!("<li>{}</li>", l.toned_html())).collect::<String>())
        }
        Part::Table(table) => {
            let class = |at| if table.right.contains(&at) { " class=\"number\"" } else { "" };
            let row = |tag: &str, cells: Vec<String>| {
                let cells = cells.iter().enumerate().map(|(at, cell)| format!("<{tag}{}>{cell}</{tag}>", class(at)));
                format!("<tr>{}</tr>\n", cells.collect::<String>())
            };
            let body: String =
                table.rows.iter().map(|cells| row("td", cells.iter().map(Line::toned_html).collect())).collect();
            format!(
                "<div class=\"scroll\"><table>{}{body}</table></div>",
                row("th", table.headers.iter().map(|h| escape(h.as_str()).into_owned()).collect())
            )
        }
        Part::Command(text) => format!("<pre class=\"command\">{}</pre>", escape(&*text)),
        Part::Sample(text) | Part::Message(text) => format!("<pre>{}</pre>", escape(&*text)),
        Part::Details(title, inside) => {
            format!("<details><summary>{}</summary>\n{}</details>", title.html(), inside.html_fragment())
        }
    }
}

impl Line {
    /// Markup that needs no style sheet.
    pub(crate) fn html(&self) -> String {
        self.0.iter().map(inline).collect()
    }

    fn toned_html(&self) -> String {
        let spans = self.0.iter().map(|span| {
            let class = match span.tone {
                Tone::Plain | Tone::Strong => return inline(span),
                Tone::Dim => "dim",
                Tone::Good => "good",
                Tone::Warn => "warn",
                Tone::Bad => "bad",
            };
            format!("<span class=\"{class}\">{}</span>", inline(span))
        });
        spans.collect()
    }
}

fn inline(span: &Span) -> String {
    match (escape(span.text.as_str()), &span.link) {
        (text, _) if span.code => format!("<code>{text}</code>"),
        (text, Some(url)) => format!("<a href=\"{}\">{text}</a>", escape(url.as_str())),
        (text, None) if span.tone == Tone::Strong => format!("<b>{text}</b>"),
        (text, None) => text.into_owned(),
    }
}

//! A page as one plain HTML file, for the commands that have no richer one.

use quick_xml::escape::escape;

use super::{Block, Line, Page, Tone, printable};

const HEAD: &str = r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>flakehost</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
pre { padding: .75rem; overflow-x: auto; background: #8882; border-radius: 6px }
table { border-collapse: collapse }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #8884; text-align: left }
.number { text-align: right }
</style>
"#;

impl Page {
    pub fn html(&self) -> String {
        format!("{HEAD}{}</html>\n", self.html_fragment())
    }

    pub(crate) fn html_fragment(&self) -> String {
        self.blocks.iter().map(|block| element(block) + "\n").collect()
    }
}

fn element(block: &Block) -> String {
    match block {
        Block::Heading(line) => format!("<h2>{}</h2>", line.html()),
        Block::Text(line) => format!("<p>{}</p>", line.html()),
        Block::Bullets(lines) => {
            format!("<ul>{}</ul>", lines.iter().map(|l| format!("<li>{}</li>", l.html())).collect::<String>())
        }
        Block::Table(table) => {
            let class = |at| if table.right.contains(&at) { " class=\"number\"" } else { "" };
            let row = |tag: &str, cells: Vec<String>| {
                let cells = cells.iter().enumerate().map(|(at, cell)| format!("<{tag}{}>{cell}</{tag}>", class(at)));
                format!("<tr>{}</tr>\n", cells.collect::<String>())
            };
            let body: String =
                table.rows.iter().map(|cells| row("td", cells.iter().map(Line::html).collect())).collect();
            format!(
                "<table>{}{body}</table>",
                row("th", table.headers.iter().map(|h| escape(h.as_str()).into_owned()).collect())
            )
        }
        Block::Command(text) | Block::Sample(text) => format!("<pre>{}</pre>", escape(printable(text))),
        Block::Details(title, inside) => {
            format!("<details><summary>{}</summary>\n{}</details>", title.html(), inside.html_fragment())
        }
    }
}

impl Line {
    pub(crate) fn html(&self) -> String {
        let spans = self.0.iter().map(|span| match (escape(span.text.as_str()), &span.link) {
            (text, _) if span.code => format!("<code>{text}</code>"),
            (text, Some(url)) => format!("<a href=\"{}\">{text}</a>", escape(url.as_str())),
            (text, None) if span.tone == Tone::Strong => format!("<b>{text}</b>"),
            (text, None) => text.into_owned(),
        });
        spans.collect()
    }
}

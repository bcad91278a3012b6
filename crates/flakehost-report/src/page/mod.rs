//! A result as blocks of plain text, before any medium's syntax.

pub(crate) mod html;
mod markdown;
mod printable;
mod terminal;

pub(crate) use printable::Printable;
pub use printable::printable;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Dim,
    Good,
    Warn,
    Bad,
}

/// Text in one style. It is never markup.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Span {
    pub text: String,
    pub tone: Tone,
    /// Whether it is an id, a path or a piece of output.
    pub code: bool,
    pub link: Option<String>,
}

/// A run of spans: a sentence, a heading or a cell.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line(Vec<Span>);

impl Line {
    pub fn new() -> Self {
        Self::default()
    }

    fn span(mut self, text: impl ToString, span: Span) -> Self {
        self.0.push(Span { text: printable(&text.to_string()).replace('\n', " "), ..span });
        self
    }

    pub fn text(self, text: impl ToString) -> Self {
        self.span(text, Span::default())
    }

    pub fn toned(self, tone: Tone, text: impl ToString) -> Self {
        self.span(text, Span { tone, ..Span::default() })
    }

    /// Adds an id, a path or a piece of output.
    pub fn code(self, text: impl ToString) -> Self {
        self.span(text, Span { code: true, ..Span::default() })
    }

    /// Adds a link, or only its text when the address is not a plain web address. A terminal shows the address.
    pub fn link(self, text: impl ToString, url: &str) -> Self {
        let has_secret = *Printable::name(url) != *url;
        let is_web = url.starts_with("https://") || url.starts_with("http://");
        let is_plain = url.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>\"'`()|\\".contains(&byte));
        self.span(text, Span { link: (is_web && is_plain && !has_secret).then(|| url.to_owned()), ..Span::default() })
    }

    pub fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub(crate) fn is_link(&self) -> bool {
        self.0.iter().any(|span| span.link.is_some())
    }

    /// The words alone.
    pub fn plain(&self) -> String {
        self.0.iter().map(|span| span.text.as_str()).collect()
    }
}

impl From<&str> for Line {
    fn from(text: &str) -> Self {
        Self::new().text(text)
    }
}

impl From<String> for Line {
    fn from(text: String) -> Self {
        Self::new().text(text)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table {
    headers: Vec<String>,
    right: Vec<usize>,
    elided: Option<usize>,
    rows: Vec<Vec<Line>>,
}

impl Table {
    pub fn new(headers: &[&str]) -> Self {
        Self { headers: headers.iter().map(|header| printable(header).into_owned()).collect(), ..Self::default() }
    }

    /// Aligns these columns, counted from 0, to the right.
    pub fn numeric(self, columns: &[usize]) -> Self {
        Self { right: columns.to_vec(), ..self }
    }

    /// Lets a terminal cut the start off this column's cells instead of wrapping them: for ids that are also shown whole.
    pub fn eliding(self, column: usize) -> Self {
        Self { elided: Some(column), ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Line>) {
        self.rows.push(cells.into_iter().chain(std::iter::repeat(Line::new())).take(self.headers.len()).collect());
    }
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Block {
    Heading(Line),
    Text(Line),
    Bullets(Vec<Line>),
    Table(Table),
    /// A shell command to paste. It is never wrapped or cut.
    Command(String),
    /// Lines of a program's output, or of a file.
    Sample(String),
    /// A failure's message. Nobody copies it, so a terminal may wrap it.
    Message(String),
    /// A title with blocks under it, which fold away where the medium can do that.
    Details(Line, Page),
}

/// A block as the renderers see it, with no raw text left in it. Lines and tables were cleaned as they were built.
enum Part<'a> {
    Heading(&'a Line),
    Text(&'a Line),
    Bullets(&'a [Line]),
    Table(&'a Table),
    Command(Printable<'a>),
    Sample(Printable<'a>),
    Message(Printable<'a>),
    Details(&'a Line, &'a Page),
}

impl Block {
    fn part(&self) -> Part<'_> {
        match self {
            Self::Heading(line) => Part::Heading(line),
            Self::Text(line) => Part::Text(line),
            Self::Bullets(lines) => Part::Bullets(lines),
            Self::Table(table) => Part::Table(table),
            Self::Command(text) => Part::Command(Printable::name(text)),
            Self::Sample(text) => Part::Sample(Printable::name(text)),
            Self::Message(text) => Part::Message(Printable::message(text)),
            Self::Details(title, inside) => Part::Details(title, inside),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Page {
    pub blocks: Vec<Block>,
}

impl Page {
    pub fn new() -> Self {
        Self::default()
    }

    fn push(&mut self, block: Block) -> &mut Self {
        self.blocks.push(block);
        self
    }

    /// Rewrites each command for another shell. Its secrets are masked first, while their form is still a known one.
    pub(crate) fn respell(&mut self, spell: &dyn Fn(&str) -> Option<String>) {
        for block in &mut self.blocks {
            match block {
                Block::Command(text) => *text = spell(&Printable::name(text)).unwrap_or_else(|| text.clone()),
                Block::Details(_, inside) => inside.respell(spell),
                _ => {}
            }
        }
    }

    pub fn heading(&mut self, line: impl Into<Line>) -> &mut Self {
        self.push(Block::Heading(line.into()))
    }

    pub fn text(&mut self, line: impl Into<Line>) -> &mut Self {
        self.push(Block::Text(line.into()))
    }

    /// Adds a list, unless it is empty.
    pub fn bullets(&mut self, lines: impl IntoIterator<Item = Line>) -> &mut Self {
        let lines: Vec<Line> = lines.into_iter().collect();
        if lines.is_empty() { self } else { self.push(Block::Bullets(lines)) }
    }

    /// Adds a table, unless it has no rows.
    pub fn table(&mut self, table: Table) -> &mut Self {
        if table.rows.is_empty() { self } else { self.push(Block::Table(table)) }
    }

    pub fn command(&mut self, command: &str) -> &mut Self {
        self.push(Block::Command(command.to_owned()))
    }

    pub fn sample(&mut self, text: &str) -> &mut Self {
        self.push(Block::Sample(text.to_owned()))
    }

    pub fn message(&mut self, text: &str) -> &mut Self {
        self.push(Block::Message(text.to_owned()))
    }

    pub fn details(&mut self, title: impl Into<Line>, inside: Page) -> &mut Self {
        self.push(Block::Details(title.into(), inside))
    }

    pub fn append(&mut self, more: Page) -> &mut Self {
        self.blocks.extend(more.blocks);
        self
    }
}

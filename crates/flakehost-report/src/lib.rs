//! Terminal, Markdown, JSON, JUnit and HTML output of flakehost.

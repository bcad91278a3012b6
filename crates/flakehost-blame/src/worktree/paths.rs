//! Finds the checkout's path in a text, and puts the worktree's in its place.

use std::path::{Path, PathBuf};

use flakehost_host::command::quote;

/// The user's checkout, and the worktree that stands for it.
pub struct Places {
    pub checkout: PathBuf,
    pub worktree: PathBuf,
    /// The checkout's real path, and any other by which the user's shell reached it.
    spellings: Vec<String>,
}

impl Places {
    pub fn new(checkout: &Path, worktree: PathBuf) -> Self {
        let shell_dir = PathBuf::from(std::env::var_os("PWD").unwrap_or_default());
        let linked = shell_dir.ancestors().find(|dir| dunce::canonicalize(dir).is_ok_and(|real| real == checkout));
        let spellings = [checkout].into_iter().chain(linked.filter(|&dir| dir != checkout));
        Self {
            checkout: checkout.into(),
            worktree,
            spellings: spellings.map(|dir| dir.to_string_lossy().into_owned()).collect(),
        }
    }

    /// The worktree's path for one in the checkout.
    pub fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let inside = path.strip_prefix(&self.checkout).ok().filter(|_| !path.starts_with(&self.worktree))?;
        Some(self.worktree.components().chain(inside.components()).collect())
    }

    pub fn to_worktree(&self, text: &str) -> String {
        self.replace(text, |_, path| path.into())
    }

    /// The same for a shell command, in which a temporary folder with a space needs quotes that the checkout did not.
    pub fn command_in_worktree(&self, command: &str) -> String {
        self.replace(command, |before, path| {
            let is_plain = path.chars().all(|c| is_in_name(c) || r"/\:".contains(c));
            if is_plain || is_in_quotes(before) { path.into() } else { quote(path).to_string() }
        })
    }

    /// `spell` is given the text before a mention, and the worktree's path.
    fn replace(&self, text: &str, spell: impl Fn(&str, &str) -> String) -> String {
        let worktree = self.worktree.to_string_lossy();
        // In a command, the backslashes of a Windows path may be doubled.
        let doubled = |path: &str| path.replace('\\', r"\\");
        let plain = self.spellings.iter().map(|checkout| (checkout.clone(), worktree.to_string()));
        let escaped =
            self.spellings.iter().filter(|path| path.contains('\\')).map(|path| (doubled(path), doubled(&worktree)));
        plain.chain(escaped).fold(text.to_owned(), |text, (checkout, worktree)| {
            let (mut moved, mut from) = (String::new(), 0);
            // A temporary folder may lie within the checkout.
            for at in mentions(&text, &checkout).filter(|&at| !text[at..].starts_with(&worktree)) {
                moved += &text[from..at];
                moved += &spell(&text[..at], &worktree);
                from = at + checkout.len();
            }
            moved + &text[from..]
        })
    }

    /// A message as it would read in the checkout, and so with the same signature.
    pub fn to_checkout(&self, text: &str) -> String {
        text.replace(&*self.worktree.to_string_lossy(), &self.checkout.to_string_lossy())
    }

    /// The paths within the checkout that a text names, from its top.
    pub fn named_in<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let after =
            |checkout: &String| mentions(text, checkout).map(|at| &text[at + checkout.len()..]).collect::<Vec<_>>();
        let rests = self.spellings.iter().flat_map(after).filter_map(|rest| rest.strip_prefix('/'));
        rests.filter_map(|rest| rest.split(|c: char| c != '/' && !is_in_name(c)).next()).collect()
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "._-+@~".contains(c)
}

fn is_in_quotes(start: &str) -> bool {
    let step = |open: Option<char>, c| if open == Some(c) { None } else { open.or("'\"".contains(c).then_some(c)) };
    start.chars().fold(None, step).is_some()
}

/// Where a folder's path stands whole, and not as a part of another.
fn mentions<'t>(text: &'t str, folder: &'t str) -> impl Iterator<Item = usize> + 't {
    text.match_indices(folder).map(|(at, _)| at).filter(|&at| {
        let (before, after) = (&text[..at], &text[at + folder.len()..]);
        // `-I/home/me/shop/lib`
        let is_option =
            before.rsplit([' ', '\'', '"', '=']).next().is_some_and(|word| word.len() == 2 && word.starts_with('-'));
        (is_option || !before.ends_with(is_in_name)) && !after.starts_with(is_in_name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_path_is_moved_however_it_is_quoted() {
        let places = Places::new(Path::new(r"C:\app"), r"D:\w".into());
        assert_eq!(places.to_worktree(r"C:\\app\\t 'C:\app\a'"), r"D:\\w\\t 'D:\w\a'");
    }

    #[test]
    fn a_space_is_quoted_where_the_command_has_no_quotes() {
        let places = Places::new(Path::new("/app"), "/t p/app".into());
        let moved = r#"t '/t p/app'/a "it's /t p/app/b" '/t p/app'"#;
        assert_eq!(places.command_in_worktree(r#"t /app/a "it's /app/b" /app"#), moved);
    }

    #[test]
    fn only_the_whole_path_is_moved() {
        let places = Places::new(Path::new("/app"), "/tmp/w/app".into());
        let moved = "cd /tmp/w/app && P=/lib:/tmp/w/app/src t -I/tmp/w/app/lib file:///tmp/w/app/a";
        assert_eq!(places.to_worktree("cd /app && P=/lib:/app/src t -I/app/lib file:///app/a"), moved);
        let others = "/app2 /srv/app /app.old ./app http://host/app /tmp/w/app";
        assert_eq!(places.to_worktree(others), others);
        assert_eq!(
            places.named_in(r#"File "/app/src/a.py", at /tmp/w/app/b.js:3 (/app/c.js:1:2)"#),
            ["src/a.py", "c.js"]
        );
    }
}

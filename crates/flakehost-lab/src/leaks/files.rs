//! The files that earlier tests left, in the project and in the run's own temporary folder.

use std::fs;
use std::path::Path;

use anyhow::Result;
use flakehost_host::guard::{ChangedPath, Guard};
use flakehost_plugin::leak::{Kind, Leak, Value};

const TEMPORARY: &str = "$TMPDIR";

/// Lists what has changed in the run so far, and puts back what is `asked` for.
pub fn put_back(guard: &Guard, temporary: &Path, asked: &[String]) -> Result<Vec<Leak>> {
    let mut leaks = Vec::new();
    guard.put_back_midway(|changes| {
        leaks = describe(changes, Path::new(""), asked);
        leaks.iter().map(|leak| leak.is_put_back).collect()
    })?;
    // flakehost made this folder for the run, and deletes it afterwards.
    let entries = fs::read_dir(temporary).into_iter().flatten().flatten();
    let mut changes: Vec<_> =
        entries.flat_map(|entry| ChangedPath::all_new(temporary, entry.file_name().as_ref())).collect();
    changes.sort_by_key(|change| change.path.components().next().map(|first| first.as_os_str().to_owned()));
    let left = describe(&changes, Path::new(TEMPORARY), asked);
    for (change, _) in changes.iter().zip(&left).filter(|(_, leak)| leak.is_put_back) {
        let path = temporary.join(&change.path);
        _ = if change.is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    }
    Ok([leaks, left].concat())
}

fn describe(changes: &[ChangedPath], base: &Path, asked: &[String]) -> Vec<Leak> {
    let shown =
        |path: &Path| path.components().map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/");
    let side = |exists| if exists { Value::Opaque } else { Value::Absent };
    let describe = |change: &ChangedPath| {
        let path = base.join(&change.path);
        let mut leak = Leak::new(if change.is_folder { Kind::Directory } else { Kind::File }, &shown(&path));
        (leak.before, leak.after) = (side(change.existed), side(change.exists));
        leak.within.extend((!change.existed).then(|| shown(&path.with_file_name("*"))));
        leak.is_put_back = asked.contains(&leak.name);
        leak
    };
    let mut leaks: Vec<Leak> = changes.iter().map(describe).collect();
    // `folder/*` is for new files whose names differ from run to run.
    let named: Vec<String> =
        leaks.iter().filter(|leak| leak.is_put_back).flat_map(|leak| leak.within.clone()).collect();
    for leak in &mut leaks {
        leak.is_put_back |= leak.within.iter().any(|folder| asked.contains(folder) && !named.contains(folder));
    }
    leaks
}

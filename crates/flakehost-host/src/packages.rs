//! The packages of a monorepo, and which of them a folder, a report or a test belongs to.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use flakehost_core::{Section, package};
use flakehost_plugin::Info;
use flakehost_plugin::drive::Project;

use crate::registry::Registry;
use crate::{files, source};

const DEPTH: usize = 6;
const FILES: usize = 500_000;

pub(crate) struct Packages {
    pub root: PathBuf,
    manifests: Vec<String>,
    module_files: Vec<String>,
    /// Each package's path from the root, and the root's, which is empty, if it is one.
    all: OnceLock<Vec<String>>,
}

impl Packages {
    pub fn new(root: &Path, registry: &Registry) -> Self {
        let names = |of: fn(&Info) -> &Vec<String>| {
            registry.entries().iter().flat_map(|entry| of(&entry.info)).cloned().collect()
        };
        let (manifests, module_files) = (names(|info| &info.manifests), names(|info| &info.module_files));
        Self { root: root.into(), manifests, module_files, all: OnceLock::new() }
    }

    /// None in a project with just one: its tests keep their runner's ids.
    fn all(&self) -> &[String] {
        self.all.get_or_init(|| {
            let manifests = files::own(&self.root, DEPTH).take(FILES).filter(|file| {
                file.file_name().is_some_and(|name| self.manifests.iter().any(|known| name == known.as_str()))
            });
            let mut all: Vec<String> = manifests.filter_map(|file| self.path_of(file.parent()?)).collect();
            all.dedup();
            all.retain(|path| path.is_empty() || package::split(&package::qualify(path, "")).0 == Some(path));
            if all.len() > 1 { all } else { Vec::new() }
        })
    }

    fn path_of(&self, dir: &Path) -> Option<String> {
        let parts: Option<Vec<&str>> = dir.strip_prefix(&self.root).ok()?.iter().map(|part| part.to_str()).collect();
        Some(parts?.join("/"))
    }

    /// Each package with its manifests, as a launcher's plugin is shown them.
    pub fn projects(&self) -> Vec<Project> {
        let project = |path: &String| {
            let read = |name: &String| Some((name.clone(), std::fs::read(self.root.join(path).join(name)).ok()?));
            let mut project = Project::default();
            project.dir = path.clone();
            project.texts =
                self.manifests.iter().filter_map(read).map(|(name, it)| (name, source::decode(it))).collect();
            project
        };
        self.all().iter().map(project).collect()
    }

    pub fn has(&self, path: &str) -> bool {
        !path.is_empty() && self.all().iter().any(|known| known == path)
    }

    /// Whether a package or a module starts in this folder.
    pub fn starts_at(&self, dir: &Path) -> bool {
        has_any(dir, &self.manifests) || has_any(dir, &self.module_files)
    }

    /// The package that a folder is in, unless that is the root.
    pub fn of(&self, dir: &Path) -> Option<String> {
        let mut inside = dir.ancestors().take_while(|folder| folder.starts_with(&self.root));
        let nearest = inside.find(|folder| self.starts_at(folder)).filter(|folder| has_any(folder, &self.manifests))?;
        self.path_of(nearest).filter(|path| self.has(path))
    }

    /// The package whose runner wrote a report: the one that the report lies in, or in a copy of.
    pub fn of_report(&self, report: &Path, sections: &[Section]) -> Option<String> {
        let found = self.folder_around(report, &self.manifests).filter(|path| self.has(path))?;
        // A runner that was started at the root may have written there.
        let mut named = sections.iter().flat_map(|section| &section.parsed.tests).filter_map(|test| test.file.as_ref());
        let is_from_root = |file: &String| self.root.join(file).exists() && !self.root.join(&found).join(file).exists();
        (!named.next().is_some_and(is_from_root)).then_some(found)
    }

    /// The same for a module.
    pub fn module_of_report(&self, report: &Path) -> Option<String> {
        self.folder_around(report, &self.module_files)
    }

    /// The longest part of a file's path that is also a folder of the project, with one of these files in it. An
    /// artifact keeps its package's path under a folder of its own, as in `shard-2/packages/web/junit.xml`.
    fn folder_around(&self, file: &Path, names: &[String]) -> Option<String> {
        let folder = file.parent()?;
        let parts: Vec<&str> =
            folder.strip_prefix(&self.root).unwrap_or(folder).iter().filter_map(|it| it.to_str()).collect();
        let first = parts.iter().position(|part| Path::new(part).is_relative() && !part.ends_with(':'))?;
        let spans = (first..parts.len()).flat_map(|start| (start + 1..=parts.len()).map(move |end| start..end));
        let paths = spans.map(|span| parts[span].join("/")).filter(|path| has_any(&self.root.join(path), names));
        paths.max_by_key(String::len)
    }
}

fn has_any(dir: &Path, names: &[String]) -> bool {
    names.iter().any(|name| dir.join(name).is_file())
}

/// Puts the package before each id that has none.
pub(crate) fn qualify(sections: &mut [Section], package: Option<&str>) {
    let Some(package) = package else { return };
    for test in sections.iter_mut().flat_map(|section| &mut section.parsed.tests) {
        if package::split(test.id.as_str()).0.is_none() {
            test.name.get_or_insert_with(|| test.id.to_string());
            test.id = package::qualify(package, test.id.as_str()).into();
        }
    }
}

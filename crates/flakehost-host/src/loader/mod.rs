//! Finds and loads plugins that are shared libraries.
//!
//! A library's constructors run as it is opened, before anything can be asked of it. So trust is decided here by
//! where a path came from, and no path that a repository could choose is ever searched.

mod proxy;

use std::env::consts::DLL_EXTENSION;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flakehost_plugin::{Plugin, abi};
use libloading::Library;

use proxy::Proxy;

/// The variable that lists libraries, and folders of them.
pub const PATH_VARIABLE: &str = "FLAKEHOST_PLUGIN_PATH";

/// The variable that moves the user's plugin folder.
pub const FOLDER_VARIABLE: &str = "FLAKEHOST_PLUGIN_DIR";

/// The ABI versions that a library without our symbol is searched for, to tell the user which it has.
const RECOGNISED_VERSIONS: std::ops::Range<u32> = 0..100;

/// Loads a library. It stays loaded until the process ends: its threads and destructors may still need its code.
#[allow(unsafe_code, reason = "the plugin boundary")]
pub fn load(path: &Path) -> Result<Box<dyn Plugin>> {
    let failed = || format!("cannot load the plugin {}", path.display());
    // The system would look for a bare file name in its own folders, and not where the user is.
    let file = dunce::canonicalize(path).map_err(|error| anyhow!("{error}; check the path, or build the plugin first"));
    let file = file.with_context(failed)?;
    let wrong_file =
        format!("name the .{DLL_EXTENSION} file that `cargo build` makes of a `cdylib` crate for this system");
    ensure!(file.is_file(), "{}: it is not a file; {wrong_file}", failed());
    ensure!(is_cut_short(&file) != Some(true), "{}: the file is cut short; copy or build it again", failed());
    // SAFETY: opening a library runs its code, which the user chose to trust by naming or installing it.
    let library = unsafe { Library::new(&file) }.map_err(|error| {
        let reason = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        anyhow!("{}: {}; {wrong_file}", failed(), reason.trim_start_matches(&format!("{}: ", file.display())))
    })?;
    let library: &'static Library = Box::leak(Box::new(library));
    // SAFETY: the version in the symbol's name fixes its type; of any other version, only the presence is used.
    let find = |version| unsafe { library.get::<abi::Entry>(abi::symbol(version).as_str()) }.ok();
    let Some(entry) = find(abi::VERSION) else {
        bail!("{}: {}", failed(), without_entry(RECOGNISED_VERSIONS.rev().find(|&version| find(version).is_some())));
    };
    // SAFETY: exporting the symbol is the library's promise to keep the header's, and it was leaked above.
    let proxy = unsafe { Proxy::new(*entry) };
    proxy.handshake().map_err(|fault| anyhow!("{}: {fault}; rebuild it, or tell its author", failed()))?;
    Ok(Box::new(proxy))
}

/// Whether a 64-bit ELF file ends before its last part, the section table. The system would map such a file without a
/// complaint, and kill the process at the first missing page.
fn is_cut_short(path: &Path) -> Option<bool> {
    let (mut file, mut header) = (fs::File::open(path).ok()?, [0; 48]);
    file.read_exact(&mut header).ok()?;
    let section_table = u64::from_le_bytes(*header.last_chunk()?);
    Some(header.starts_with(b"\x7fELF\x02\x01") && section_table > file.metadata().ok()?.len())
}

fn without_entry(other_version: Option<u32>) -> String {
    let (ours, symbol) = (abi::VERSION, abi::symbol(abi::VERSION));
    match other_version {
        None => format!("it has no symbol `{symbol}`; if it is meant to be a plugin, add `flakehost_plugin::export!`"),
        Some(theirs) => {
            let cure = if theirs > ours { "upgrade flakehost, or rebuild it" } else { "rebuild it" };
            format!("it speaks ABI version {theirs} and this flakehost speaks {ours}; {cure} with this version's SDK")
        }
    }
}

/// The folder that `flakehost plugin install` copies libraries to, if the user has a home.
pub fn user_folder() -> Result<Option<PathBuf>> {
    match env::var_os(FOLDER_VARIABLE).filter(|value| !value.is_empty()) {
        Some(value) => absolute(FOLDER_VARIABLE, value.into()).map(Some),
        None => Ok(dirs::data_dir().filter(|dir| dir.is_absolute()).map(|dir| dir.join("flakehost").join("plugins"))),
    }
}

/// The libraries that a value of [`PATH_VARIABLE`] names. An empty entry is nothing, not the working directory.
pub fn on_path(value: &OsStr) -> Result<Vec<PathBuf>> {
    let mut libraries = Vec::new();
    for entry in env::split_paths(value).filter(|entry| !entry.as_os_str().is_empty()) {
        let entry = absolute(PATH_VARIABLE, entry)?;
        ensure!(
            entry.exists(),
            "{PATH_VARIABLE} names {}, which does not exist; remove or correct it",
            entry.display()
        );
        libraries.extend(if entry.is_dir() { in_folder(&entry)? } else { vec![entry] });
    }
    Ok(libraries)
}

/// The libraries directly inside a folder, by name; none, if it does not exist.
pub fn in_folder(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = match listed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        listed => listed.with_context(|| format!("cannot list the plugins in {}", folder.display()))?,
    };
    paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(DLL_EXTENSION)));
    paths.sort();
    Ok(paths)
}

/// A variable outlives a change of directory, so a relative path in it would run code from any repository visited.
fn absolute(variable: &str, path: PathBuf) -> Result<PathBuf> {
    ensure!(
        path.is_absolute(),
        "{variable} holds the relative path {}, which would load code from whatever folder flakehost runs in; \
         make it absolute",
        path.display()
    );
    Ok(path)
}

//! Turns a file into text: unpacks `.gz` and `.zip`, decodes, and refuses what is too large or is not text.

mod long;

use std::collections::HashSet;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub(crate) use long::LongLog;

/// The most bytes that are read from one file.
pub const FILE_LIMIT: u64 = 1 << 30;
/// The most bytes that one `.gz` or `.zip` may expand to.
pub const EXPANSION_LIMIT: u64 = 512 << 20;
/// The most members that one `.zip` may have.
pub const MEMBER_LIMIT: usize = 50_000;

/// How much of a text is looked at to tell whether it is binary.
const SAMPLE: usize = 4096;

/// One log or report.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// The file's path, followed by `/` and the member's for a `.zip`.
    pub name: String,
    /// Its decoded text.
    pub text: String,
}

enum Archive {
    Zip,
    Gzip,
}

impl Archive {
    fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Zip),
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            _ => None,
        }
    }
}

/// The texts in a file: one, or one for each text member of a `.zip`.
pub fn open(path: &Path) -> Result<Vec<Source>> {
    let name = path.display().to_string();
    let read = || {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        read_up_to(file, size, FILE_LIMIT)
    };
    from_bytes(&name, read().with_context(|| format!("cannot read {name}"))?)
}

/// The texts in a download or in standard input. An archive is known by its content, whatever its name.
pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Result<Vec<Source>> {
    let bytes = match Archive::of(&bytes) {
        Some(Archive::Zip) => return unzip(name, &bytes).with_context(|| format!("cannot unpack {name}")),
        Some(Archive::Gzip) => gunzip(&bytes).with_context(|| format!("cannot unpack {name}"))?,
        None => bytes,
    };
    let text = decode(bytes);
    ensure!(!is_blank(&text), "{name} is empty: check that the step that writes it ran");
    ensure!(!is_binary(&text), "{name} is not text: give a log or a test report, or a .gz or .zip of them");
    Ok(vec![Source { name: name.into(), text }])
}

/// Text from UTF-8, or from UTF-16 with a byte order mark. Bytes that are neither become U+FFFD.
pub fn decode(bytes: Vec<u8>) -> String {
    match String::from_utf8(bytes) {
        Ok(text) if !text.starts_with('\u{feff}') => text,
        Ok(mut text) => {
            text.remove(0);
            text
        }
        Err(error) => encoding_rs::UTF_8.decode(error.as_bytes()).0.into_owned(),
    }
}

/// Reads to the end. `stated` is the size that the container claims, which may be too low.
fn read_up_to(reader: impl Read, stated: u64, limit: u64) -> Result<Vec<u8>> {
    let too_large = || format!("it passes the limit of {} MiB: keep only the part with the test run", limit >> 20);
    ensure!(stated <= limit, too_large());
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(usize::try_from(stated)?)?;
    reader.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, too_large());
    Ok(bytes)
}

/// A `.gz` states no size that can be trusted, so it is measured before any memory is spent on it.
fn gunzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let unpacked = || flate2::read::MultiGzDecoder::new(bytes);
    let size = std::io::copy(&mut unpacked().take(EXPANSION_LIMIT + 1), &mut std::io::sink())?;
    read_up_to(unpacked(), size, EXPANSION_LIMIT)
}

fn unzip(name: &str, bytes: &[u8]) -> Result<Vec<Source>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
    ensure!(archive.len() <= MEMBER_LIMIT, "it has more than {MEMBER_LIMIT} members: unpack the ones you need");
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index)?;
        members.push((String::from_utf8_lossy(member.name_raw()).into_owned(), index, member.size()));
    }
    let jobs: HashSet<String> = members.iter().filter_map(|(path, ..)| numbered(path)).map(str::to_owned).collect();
    members.retain(|(path, ..)| !is_copy(path, &jobs));
    members.sort_by(|a, b| natord::compare(&a.0, &b.0));
    let stated = members.iter().fold(0_u64, |sum, member| sum.saturating_add(member.2));
    ensure!(stated <= EXPANSION_LIMIT, "it expands past {} MiB: unpack the members you need", EXPANSION_LIMIT >> 20);

    let mut sources: Vec<Source> = Vec::new();
    for (path, index, size) in members {
        let bytes = read_up_to(archive.by_index(index)?, size, size).with_context(|| format!("{path} is damaged"))?;
        let text = decode(bytes);
        if is_blank(&text) || is_binary(&text) {
            continue;
        }
        // Where a run's archive has only the steps of a job, they are joined into that job's log.
        let job = step_of(&path).filter(|_| flakehost_plugin::text::cut(&text, 32).contains("Z "));
        let name = format!("{name}/{}", job.unwrap_or(&path));
        match sources.last_mut().filter(|last| job.is_some() && last.name == name) {
            Some(last) => last.text.extend([if last.text.ends_with('\n') { "" } else { "\n" }, &text]),
            None => sources.push(Source { name, text }),
        }
    }
    ensure!(!sources.is_empty(), "it holds no text file");
    Ok(sources)
}

/// The `build` of `0_build.txt`, which is how a GitHub run's archive names the log of a job or a step.
fn numbered(file: &str) -> Option<&str> {
    let (number, name) = file.strip_suffix(".txt")?.split_once('_')?;
    number.parse::<i64>().is_ok().then_some(name)
}

/// The `build` of `build/3_Run tests.txt`.
fn step_of(path: &str) -> Option<&str> {
    let (job, file) = path.split_once('/')?;
    (file == "system.txt" || numbered(file).is_some()).then_some(job)
}

/// Whether a member repeats a part of a job whose whole log is in the archive, or is the Finder's metadata.
fn is_copy(path: &str, jobs: &HashSet<String>) -> bool {
    path.starts_with("__MACOSX/") || step_of(path).is_some_and(|job| jobs.contains(job))
}

fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

/// A log may hold a stray control character, but not one in every ten.
fn is_binary(text: &str) -> bool {
    let sample = flakehost_plugin::text::cut(text, SAMPLE);
    let odd = sample.chars().filter(|c| matches!(c, '\0'..='\x06' | '\x0e'..='\x1a' | '\x1c'..='\x1f')).count();
    odd * 10 > sample.chars().count()
        || (sample.contains('\0') && sample.matches('\u{fffd}').count() * 30 > sample.len())
}

#[cfg(test)]
mod tests;

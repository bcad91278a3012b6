//! A run's artifacts, unpacked in memory so that no path in one is ever written to.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::client::DOWNLOAD_LIMIT;
use super::model::{Artifact, WorkflowRun};
use super::refusal::unless;
use super::repo::Repo;

const FILE_LIMIT: usize = 50_000;

#[derive(Serialize, Deserialize)]
struct Artifacts {
    artifacts: Vec<Artifact>,
}

#[derive(Debug)]
pub struct ArtifactFile {
    /// As the archive spells it, with `/`. It is somebody else's text: never join it to a folder.
    pub path: String,
    pub bytes: Vec<u8>,
}

impl Repo {
    /// The artifacts of all of a run's attempts that have not expired, oldest first.
    pub fn artifacts(&self, run: &WorkflowRun) -> Result<Vec<Artifact>> {
        let url = self.url(&format!("/actions/runs/{}/artifacts", run.id));
        let mut artifacts = self.client.all(&url, |page: Artifacts| page.artifacts)?;
        artifacts.retain(|artifact| !artifact.expired);
        artifacts.sort_by_key(|artifact| artifact.id);
        Ok(artifacts)
    }

    /// An artifact's files, or none if it has expired since it was listed. Any other failure is an error.
    pub fn download(&self, artifact: &Artifact) -> Result<Option<Vec<ArtifactFile>>> {
        let fetch = || {
            ensure!(artifact.size_in_bytes <= DOWNLOAD_LIMIT, "it is over {} MB", DOWNLOAD_LIMIT >> 20);
            let bytes = self.client.download(&self.url(&format!("/actions/artifacts/{}/zip", artifact.id)));
            unless(&[410], bytes)?.map(|bytes| unpack(&artifact.name, bytes, DOWNLOAD_LIMIT)).transpose()
        };
        fetch().with_context(|| format!("cannot download the artifact {:?}", artifact.name))
    }
}

/// The files of a zip. A single file can be uploaded as it is, and then has the artifact's name.
fn unpack(name: &str, bytes: Vec<u8>, limit: u64) -> Result<Vec<ArtifactFile>> {
    if !bytes.starts_with(b"PK\x03\x04") && !bytes.starts_with(b"PK\x05\x06") {
        return Ok(vec![ArtifactFile { path: name.to_owned(), bytes }]);
    }
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
    ensure!(archive.len() <= FILE_LIMIT, "it holds over {FILE_LIMIT} files");
    let (mut files, mut room) = (Vec::new(), limit);
    for index in 0..archive.len() {
        let entry = archive.by_index(index)?;
        if entry.is_dir() {
            continue;
        }
        let (path, mut bytes) = (entry.name()?.replace('\\', "/"), Vec::new());
        // The size that an entry declares cannot be trusted.
        let size = entry.take(room + 1).read_to_end(&mut bytes)? as u64;
        room = room.checked_sub(size).with_context(|| format!("it unpacks to over {} MB", limit >> 20))?;
        files.push(ArtifactFile { path, bytes });
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_download_is_sniffed_and_its_unpacked_size_is_bounded() {
        assert_eq!(unpack("junit.xml", b"<testsuite/>".to_vec(), 100).unwrap()[0].path, "junit.xml");

        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for name in ["a.xml", "b\\c.xml"] {
            zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(&[b' '; 600]).unwrap();
        }
        let zip = zip.finish().unwrap().into_inner();
        assert_eq!(unpack("reports", zip.clone(), 1200).unwrap()[1].path, "b/c.xml");
        assert!(unpack("reports", zip, 1199).unwrap_err().to_string().contains("unpacks to over"));
    }
}

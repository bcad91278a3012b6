//! Archives, encodings and limits.

use std::io::Write;

use super::*;

fn zip_of(members: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn refusal(bytes: &[u8]) -> String {
    format!("{:#}", from_bytes("a.log", bytes.to_vec()).unwrap_err())
}

#[test]
fn every_encoding_gives_the_same_text() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| "\u{feff}ok ✓".encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    for bytes in ["ok ✓".into(), "\u{feff}ok ✓".into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(decode(bytes), "ok ✓");
    }
    assert_eq!(decode(b"caf\xe9".to_vec()), "caf\u{fffd}");
}

#[test]
fn a_gz_is_one_source() {
    let mut gz = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gz.write_all(b"hello\n").unwrap();
    let bytes = gz.finish().unwrap();
    assert!(refusal(&bytes[..12]).starts_with("cannot unpack a.log"));
    assert_eq!(from_bytes("a.gz", bytes).unwrap(), [Source { name: "a.gz".into(), text: "hello\n".into() }]);
}

#[test]
fn a_run_archive_gives_each_job_once() {
    let (one, two) = ("2026-01-02T03:04:05.1234567Z one", "2026-01-02T03:04:06.1234567Z two");
    let members = [
        ("0_unit.txt", "whole"),
        ("unit/1_Set up job.txt", one),
        ("unit/system.txt", one),
        ("lint/10_Check.txt", two),
        ("lint/2_Install.txt", one),
        ("shot.png", "\0\0\0"),
    ];
    let sources = from_bytes("run.zip", zip_of(&members)).unwrap();
    let found: Vec<_> = sources.iter().map(|source| (&*source.name, &*source.text)).collect();
    assert_eq!(found, [("run.zip/0_unit.txt", "whole"), ("run.zip/lint", &format!("{one}\n{two}"))]);
}

#[test]
fn what_is_not_a_log_is_refused_by_name() {
    assert!(refusal(b" \n").starts_with("a.log is empty"));
    assert!(refusal(b"\x7fELF\x02\x01\0\0\0\0").starts_with("a.log is not text"));
    assert_eq!(refusal(&zip_of(&[])), "cannot unpack a.log: it holds no text file");
}

#[test]
fn sizes_past_a_limit_are_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(FILE_LIMIT + 1).unwrap();
    assert!(format!("{:#}", open(file.path()).unwrap_err()).contains("limit of 1024 MiB"));
    assert!(read_up_to(std::io::repeat(b'a'), 0, 100).is_err());

    let mut zip = zip_of(&[("a.txt", "text")]);
    let directory = memchr::memmem::find(&zip, b"PK\x01\x02").unwrap();
    zip[directory + 27] = 0x7f;
    assert!(refusal(&zip).contains("expands past 512 MiB"));
}

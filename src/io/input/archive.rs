//! The one file inside a zip or a tar. As in a folder, names that start with `_` or `.` do not count.
//!
//! An archive of several files is refused: each could have its own format and header, and a tar cannot be listed
//! without reading all of it.

use std::io::{self, BufReader, Read};

use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::binary;
use crate::base::error::Error;
use crate::io::compression::{Compression, Lookahead, Reader};
use crate::io::store::Stored;

fn refusal(message: impl Into<String>) -> io::Error {
    io::Error::other(Error::data(message))
}

fn not_one_file(kind: &str, found: &str) -> io::Error {
    refusal(format!("this {kind} archive holds {found}, and only one of a single file is read; unpack it first"))
}

fn is_visible(name: &[u8]) -> bool {
    let is_hidden = |part: &[u8]| matches!(part, [b'_' | b'.', ..]) && !matches!(part, b"." | b"..");
    !name.split(|&byte| byte == b'/').any(is_hidden)
}

pub(super) fn zip(file: Option<Stored>, window: usize) -> io::Result<Reader<'static>> {
    let file = file.ok_or_else(|| refusal("a zip is read from its end, so it has to be a file of its own"))?;
    let mut archive = match ZipArchive::new(BufReader::new(file.reader(0..file.len))) {
        Err(ZipError::InvalidArchive(_)) => return Err(refusal("the .zip data is cut off or damaged")),
        archive => archive?,
    };
    let has = |name| archive.index_for_name(name).is_some();
    if has("[Content_Types].xml") || (has("mimetype") && has("content.xml")) {
        let is_text = has("word/document.xml") || has("ppt/presentation.xml");
        return Err(io::Error::other(binary::refusal(if is_text {
            "an Office document"
        } else {
            binary::SPREADSHEET
        })));
    }
    let is_file = |(_, name): &(usize, &[u8])| is_visible(name) && !name.ends_with(b"/");
    let files: Vec<_> = archive.file_names_raw().enumerate().filter(is_file).map(|(index, _)| index).collect();
    let [index] = files[..] else { return Err(not_one_file("zip", &format!("{} files", files.len()))) };
    let entry = archive.by_index_raw(index)?;
    let start = entry.data_start().ok_or(io::ErrorKind::InvalidData)?;
    let raw = Lookahead::new(file.reader(start..start.saturating_add(entry.compressed_size()).min(file.len)));
    let decoder = |format: Compression, raw| format.codec()?.decoder(raw, window);
    let inner = match entry.compression() {
        _ if entry.encrypted() => return Err(refusal("this zip archive is encrypted; unpack it first")),
        CompressionMethod::STORE => Box::new(raw),
        CompressionMethod::DEFLATE => decoder(Compression::Zip, raw)?,
        CompressionMethod::BZIP2 => decoder(Compression::Bzip2, raw)?,
        CompressionMethod::ZSTD => decoder(Compression::Zstd, raw)?,
        CompressionMethod::XZ => decoder(Compression::Xz, raw)?,
        _ => return Err(refusal("this zip archive has a method of compression that is not read; unpack it first")),
    };
    Ok(Box::new(ZipEntry { inner, found: (crc32fast::Hasher::new(), 0), expected: (entry.crc32(), entry.size()) }))
}

/// Checks a file's checksum and length at its end.
struct ZipEntry {
    inner: Reader<'static>,
    found: (crc32fast::Hasher, u64),
    expected: (u32, u64),
}

impl Read for ZipEntry {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.inner.read(out)?;
        self.found.0.update(&out[..len]);
        self.found.1 += len as u64;
        if len == 0 && !out.is_empty() && (self.found.0.clone().finalize(), self.found.1) != self.expected {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "its checksum is wrong"));
        }
        Ok(len)
    }
}

pub(super) fn tar(mut raw: Lookahead<'static>) -> io::Result<Reader<'static>> {
    let len = next_file(&mut raw)?.ok_or_else(|| not_one_file("tar", "no file"))?;
    Ok(Box::new(TarEntry { raw, left: len, padding: len.wrapping_neg() % 512 }))
}

/// Goes to the contents of the next file that counts, and gives their length.
fn next_file(raw: &mut Lookahead<'_>) -> io::Result<Option<u64>> {
    let mut archive = tar::Archive::new(raw);
    // Archives may have been joined, and the checksum of the compression around them is at the very end.
    archive.set_ignore_zeros(true);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        if kind.is_dir() || kind.is_pax_global_extensions() || !is_visible(&entry.path_bytes()) {
            continue;
        }
        let mut extensions = entry.pax_extensions()?.into_iter().flatten().flatten();
        let is_sparse = extensions.any(|extension| extension.key_bytes().starts_with(b"GNU.sparse."));
        let is_plain = kind.is_file() && !is_sparse;
        return if is_plain { Ok(Some(entry.size())) } else { Err(not_one_file("tar", "a link or a special file")) };
    }
    Ok(None)
}

struct TarEntry {
    raw: Lookahead<'static>,
    left: u64,
    padding: u64,
}

impl Read for TarEntry {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 {
            self.raw.skip(std::mem::take(&mut self.padding))?;
            return next_file(&mut self.raw)?.map_or(Ok(0), |_| Err(not_one_file("tar", "several files")));
        }
        match self.raw.by_ref().take(self.left).read(out)? {
            0 if !out.is_empty() => Err(io::ErrorKind::UnexpectedEof.into()),
            len => {
                self.left -= len as u64;
                Ok(len)
            }
        }
    }
}

/// The name of the first file that counts in the local archive at `path`, if its own name says that it is one.
#[cfg(feature = "ops")]
pub(crate) fn name_inside(path: &std::path::Path) -> Option<std::path::PathBuf> {
    use std::os::unix::ffi::OsStrExt;
    let (name, compression) = (path.file_name()?.as_bytes().to_ascii_lowercase(), Compression::of_path(path));
    let is_file = |name: &&[u8]| is_visible(name) && !name.ends_with(b"/");
    let open = || path.is_file().then(|| std::fs::File::open(path).ok()).flatten();
    if name.ends_with(b".zip") {
        let archive = ZipArchive::new(BufReader::new(open()?)).ok()?;
        return archive.file_names_raw().find(is_file).map(|name| std::ffi::OsStr::from_bytes(name).into());
    }
    let compression = if name.ends_with(b".tgz") { Some(Compression::Gzip) } else { compression };
    (name.ends_with(b".tgz") || name.split(|&byte| byte == b'.').rev().take(2).any(|part| part == b"tar"))
        .then_some(())?;
    let raw = Lookahead::new(open()?);
    let mut archive = tar::Archive::new(match compression {
        Some(compression) => compression.codec().ok()?.decoder(raw, 64 * crate::base::memory::MIB).ok()?,
        None => Box::new(raw),
    });
    let mut entries = archive.entries().ok()?.map_while(Result::ok);
    let entry = entries.find(|entry| entry.header().entry_type().is_file() && is_file(&&*entry.path_bytes()))?;
    Some(entry.path().ok()?.into_owned())
}

//! Binary formats, which are refused by name wherever text would be read from them or written in their place.

use std::path::Path;

use crate::base::error::{Error, Result};

/// What a format is called, its extensions, and the ways in which it starts. No text starts in any of them, so a
/// signature of letters alone goes with the byte that follows it.
type Format = (&'static str, &'static [&'static str], &'static [&'static [u8]]);

const FORMATS: &[Format] = &[
    (PARQUET, &["parquet", "pq"], &[b"PAR1\x15", b"PARE\x15"]),
    ("an Arrow file", &["arrow", "arrows", "feather"], &[b"ARROW1\0\0", b"FEA1\0"]),
    ("an ORC file", &["orc"], &[]),
    ("an Avro file", &["avro"], &[b"Obj\x01"]),
    ("a SequenceFile", &[], &[b"SEQ\x06", b"SEQ\x05", b"SEQ\x04"]),
    ("an SQLite database", &["sqlite", "sqlite3"], &[b"SQLite format 3\0"]),
    ("a DuckDB database", &["duckdb"], &[]),
    ("a PostgreSQL dump", &[], &[b"PGDMP\x01", b"PGCOPY\n\xff"]),
    (SPREADSHEET, &["xlsx", "xlsm", "xlsb", "ods"], &[]),
    ("an xls spreadsheet or another old Office file", &["xls"], &[b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"]),
    ("an Office document", &["docx", "odt", "pptx"], &[]),
    ("a PDF file", &["pdf"], &[b"%PDF-1.", b"%PDF-2."]),
    ("an HDF5 file", &["h5", "hdf5", "h5ad"], &[b"\x89HDF\r\n"]),
    ("a NumPy file", &["npy", "npz"], &[b"\x93NUMPY"]),
    ("a Python pickle", &["pkl", "pickle"], &[b"\x80\x04\x95", b"\x80\x05\x95"]),
    ("a statistics package's file", &["rds", "rdata", "sas7bdat", "sav", "dta"], &[]),
    ("a BAM, BCF or CRAM file", &["bam", "bcf", "cram"], &[b"BAM\x01", b"BCF\x02", b"CRAM\x02", b"CRAM\x03"]),
    ("an image", &["png", "jpg", "jpeg", "gif"], &[b"\x89PNG\r\n", b"\xff\xd8\xff\xe0", b"\xff\xd8\xff\xe1"]),
    ("a tar archive", &["tar", "tgz", "tbz2", "txz"], &[]),
    ("a 7z archive", &["7z"], &[b"7z\xbc\xaf\x27\x1c"]),
    ("a rar archive", &["rar"], &[b"Rar!\x1a\x07"]),
    ("an lzo file", &["lzo", "lzo_deflate"], &[b"\x89LZO\0"]),
    ("an lzip or lzma file", &["lz", "lzma"], &[b"LZIP\x01"]),
    ("a brotli file", &["br"], &[]),
    ("a .Z file", &["z"], &[b"\x1f\x9d\x90"]),
    ("compressed data", &["gzip", "bzip2", "zstd", "zlib", "zz"], &[]),
];

const PARQUET: &str = "a Parquet file";
pub(super) const SPREADSHEET: &str = "an xlsx or ods spreadsheet";

fn named_by(path: &Path) -> Option<&'static str> {
    let extension = crate::base::web::without_query(path).extension()?;
    let is_own = |own: &&str| extension.eq_ignore_ascii_case(own);
    FORMATS.iter().find(|(_, extensions, _)| extensions.iter().any(is_own)).map(|(name, ..)| *name)
}

fn shown_by(head: &[u8]) -> Option<&'static str> {
    match head {
        // A compressed chunk or an index follows the three letters, and a checksum precedes the four.
        [b'O', b'R', b'C', _, 0..=7, 0, ..] | [b'O', b'R', b'C', b'\n', 1..=8 | 14..=31, b'\n', ..] => {
            named_by("a.orc".as_ref())
        }
        [_, _, _, _, _, _, _, _, b'D', b'U', b'C', b'K', _, 0, 0, 0, ..] => named_by("a.duckdb".as_ref()),
        [0xff, 0xff, 0xff, 0xff, _, _, _, 0, 0x10, 0, 0, 0, ..] => named_by("a.arrow".as_ref()),
        _ => FORMATS
            .iter()
            .find(|(.., starts)| starts.iter().any(|start| head.starts_with(start)))
            .map(|(name, ..)| *name),
    }
}

/// Whether `head` starts with control bytes that text does not have. Hive's separators are not among them.
pub(super) fn is_binary(head: &[u8]) -> bool {
    let is_utf16 = matches!(head, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    !is_utf16 && head.iter().take(512).any(|byte| matches!(byte, 0 | 4..=8 | 14..=26))
}

pub(super) fn refusal(format: &str) -> Error {
    let advice = match format {
        PARQUET => "a command for tables reads it, if it is named .parquet or you say --format parquet",
        _ => "export or unpack it first",
    };
    Error::data(format!("it is {format}, which cannot be read as text; {advice}"))
}

/// Fails if the file `name`, which starts with `head`, is in a binary format. Text passes under any name.
pub(super) fn check_input(name: &Path, head: &[u8]) -> Result<()> {
    let named = named_by(name).filter(|_| is_binary(head));
    named.or_else(|| shown_by(head)).map_or(Ok(()), |format| Err(refusal(format)))
}

/// Fails if text that is written to `path` would pass for a binary format.
#[cfg(feature = "ops")]
pub(crate) fn check_text_output(path: &Path) -> Result<()> {
    let is_compressed = crate::Compression::of_path(path).is_some();
    let bare = if is_compressed { path.file_stem().unwrap_or_default().as_ref() } else { path };
    let advice = "name a text file, which may end in .gz, .zst, .bz2, .xz, .lz4 or .zip";
    named_by(bare).map_or(Ok(()), |format| {
        Err(Error::usage(format!("{} would pass for {format}, which is not what is written; {advice}", path.display())))
    })
}

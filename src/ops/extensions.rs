//! The format that the extensions of a command's inputs and output name.

use std::path::{Path, PathBuf};

use super::deliver::Destination;
use super::tables::Tables;
use crate::{Config, Error, Format, Result, store};

impl Tables {
    /// The same, with the format and the separator that the extensions of the inputs and the output name.
    pub(super) fn resolved(&self, to: &Destination, config: &Config) -> Result<Self> {
        const FORMATS: [Format; 4] = [Format::Lines, Format::Csv, Format::Tsv, Format::JsonLines];
        // A task on a cluster cannot look into the submitter's folders.
        let agreed = config.agree(|| {
            let (format, separator) = self.named_format(to)?;
            Ok([format as u8].into_iter().chain(separator).collect())
        })?;
        let format = FORMATS.into_iter().find(|&format| agreed.first() == Some(&(format as u8)));
        Ok(Self { format, separator: agreed.get(1).copied(), ..self.clone() })
    }

    fn named_format(&self, to: &Destination) -> Result<(Format, Option<u8>)> {
        // The messages below show paths.
        self.paths
            .iter()
            .chain(&to.path)
            .filter(|path| store::is_remote(path))
            .try_for_each(|path| store::url(path).map(drop))?;
        let mut named: Option<(Format, PathBuf)> = None;
        let mut tabbed = false;
        // A table of another system can be read in more than one format.
        for path in self.paths.iter().filter(|path| !store::is_table(path)) {
            for file in
                if path.is_dir() || store::is_remote(path) { crate::list_files(path)? } else { vec![path.clone()] }
            {
                // A pipe has no extension to disagree with.
                let Some(extension) = Format::extension_of(&file) else { continue };
                tabbed |= matches!(&*extension, "bed" | "vcf" | "gff" | "gff3" | "gtf" | "sam");
                let format = Format::of_path(&file).unwrap_or_default();
                let (first, first_file) = named.get_or_insert_with(|| (format, file.clone()));
                if *first != format && self.format.is_none() {
                    return Err(disagree(first_file, *first, &file, format));
                }
            }
        }
        let output = to.path.as_deref().filter(|path| !store::is_table(path));
        let output = output.and_then(|path| Some((path, Format::of_path(path)?)));
        let of_table = self.paths.iter().any(|path| store::is_table(path)).then_some(match output {
            Some((_, Format::Tsv)) => Format::Tsv,
            _ => Format::Csv,
        });
        let format = self.format.or(named.as_ref().map(|(format, _)| *format)).or(of_table).unwrap_or_default();
        let separator = self.separator.or((tabbed && format == Format::Lines).then_some(b'\t'));
        if let Some((path, wanted)) = output {
            let lines_fit =
                matches!((wanted, separator), (Format::Tsv, None | Some(b'\t')) | (Format::Csv, Some(b',' | b';')));
            if self.format.is_none() && wanted != format && !(format == Format::Lines && lines_fit) {
                return Err(disagree(
                    named.as_ref().map_or(Path::new("the input"), |(_, file)| file),
                    format,
                    path,
                    wanted,
                ));
            }
        }
        Ok((format, separator))
    }
}

fn disagree(one: &Path, format: Format, other: &Path, other_format: Format) -> Error {
    let (one, other, format, other_format) = (one.display(), other.display(), format.name(), other_format.name());
    Error::usage(format!(
        "{one} is {format} but {other} is {other_format}, and nothing is converted; say --format if they are alike"
    ))
}

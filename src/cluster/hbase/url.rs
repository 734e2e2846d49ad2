//! `hbase://host:port/table?columns=...`: a table, and the columns that are its fields as text.

use std::time::Duration;

use super::{Scan, Table};
use crate::base::error::{Error, Result};

/// What the row's key is called among the fields.
const KEY: &str = "row";

pub(super) struct Url {
    pub(super) table: Table,
    pub(super) scan: Scan,
    /// Whether it chooses rows or times, as only an input can.
    pub(super) narrows: bool,
    pub(super) hex_key: bool,
    pub(super) columns: Vec<Column>,
}

pub(super) struct Column {
    pub(super) family: Vec<u8>,
    pub(super) qualifier: Vec<u8>,
    /// Whether its text is its bytes in hexadecimal.
    pub(super) hex: bool,
}

impl Column {
    pub(super) fn full_name(&self) -> Vec<u8> {
        [&self.family[..], &self.qualifier].join(&b':')
    }
}

impl Url {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        let wrong = |why: &str| Error::usage(format!("{place}: {why}"));
        let parts = place.strip_prefix("hbase://").and_then(|rest| rest.split_once('/'));
        let (host, name) = (parts.filter(|(host, name)| !host.is_empty() && !name.is_empty()))
            .ok_or_else(|| wrong("expected hbase://HOST:PORT/TABLE?columns=FAMILY:QUALIFIER,..."))?;
        let mut parsed = Self {
            table: Table::new(host, name),
            scan: Scan::new(),
            narrows: false,
            hex_key: false,
            columns: Vec::new(),
        };
        let mut hex = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            parsed.set(name, value, &mut hex).map_err(|expected| wrong(&format!("in {pair}, expected {expected}")))?;
        }
        if parsed.columns.is_empty() {
            return Err(wrong("name its columns, as in ?columns=FAMILY:QUALIFIER,..."));
        }
        for name in hex {
            let column =
                parsed.columns.iter_mut().find(|column| column.full_name() == name).map(|column| &mut column.hex);
            let flag = column.or((name == KEY.as_bytes()).then_some(&mut parsed.hex_key));
            *flag.ok_or_else(|| {
                wrong(&format!("hex={} is neither {KEY} nor among the columns", name.escape_ascii()))
            })? = true;
        }
        Ok(parsed)
    }

    /// Fails with what was expected.
    fn set(&mut self, name: &str, value: &str, hex: &mut Vec<Vec<u8>>) -> Result<(), &'static str> {
        let scan = std::mem::take(&mut self.scan);
        self.narrows |= matches!(name, "start" | "stop" | "prefix" | "time");
        self.scan = match name {
            "start" => scan.start(decode(value)?),
            "stop" => scan.stop(decode(value)?),
            "prefix" => scan.prefix(decode(value)?),
            "time" => {
                let bound = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
                let range = value.split_once("..").and_then(|(from, to)| Some(bound(from, 0)?..bound(to, i64::MAX)?));
                scan.time_range(range.ok_or("FROM..TO in milliseconds")?)
            }
            "columns" => value.split(',').try_fold(scan, |scan, column| {
                let (family, qualifier) = column.split_once(':').ok_or("FAMILY:QUALIFIER for each column")?;
                let column = Column { family: decode(family)?, qualifier: decode(qualifier)?, hex: false };
                if self.columns.iter().any(|other| other.full_name() == column.full_name()) {
                    return Err("each column once");
                }
                let scan = scan.column(&column.family, &column.qualifier);
                self.columns.push(column);
                Ok(scan)
            })?,
            "hex" => value.split(',').try_for_each(|name| decode(name).map(|name| hex.push(name))).map(|()| scan)?,
            "patience" => {
                self.table.patience = Some(Duration::from_secs(value.parse().map_err(|_| "a number of seconds")?));
                scan
            }
            "timestamp" => {
                self.table.timestamp = Some(value.parse().map_err(|_| "a number of milliseconds")?);
                scan
            }
            _ => return Err("columns, hex, start, stop, prefix, time, timestamp or patience"),
        };
        Ok(())
    }

    /// The names of the fields. A column goes by its qualifier, unless that leaves a doubt.
    pub(super) fn names(&self) -> impl Iterator<Item = Vec<u8>> {
        let name = |column: &Column| {
            let alike = self.columns.iter().filter(|other| other.qualifier == column.qualifier).count();
            let is_clear = alike == 1 && !column.qualifier.is_empty() && column.qualifier != KEY.as_bytes();
            if is_clear { column.qualifier.clone() } else { column.full_name() }
        };
        [KEY.into()].into_iter().chain(self.columns.iter().map(name))
    }
}

/// The byte that two hexadecimal digits spell.
pub(super) fn hex_byte(digits: &[u8]) -> Option<u8> {
    let [high, low] = <[u8; 2]>::try_from(digits).ok()?.map(|digit| char::from(digit).to_digit(16));
    Some((high? << 4 | low?) as u8)
}

/// Undoes `%XX`.
fn decode(text: &str) -> Result<Vec<u8>, &'static str> {
    let mut pieces = text.as_bytes().split(|&byte| byte == b'%');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        bytes.push(piece.get(..2).and_then(hex_byte).ok_or("two hexadecimal digits after each %")?);
        bytes.extend_from_slice(&piece[2..]);
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_names_a_table_its_fields_and_its_rows() {
        let url = Url::parse("hbase://gate/space:t?hex=row,b:x&columns=a:x,b:x,a:y%2Cz,a:row&prefix=k%ff").unwrap();
        assert_eq!(url.table.to_string(), "hbase://gate:9090/space:t");
        assert_eq!(url.names().collect::<Vec<_>>().join(&b' '), b"row a:x b:x y,z a:row");
        assert!(url.hex_key && url.columns.iter().map(|column| column.hex).eq([false, true, false, false]));
        assert_eq!((&url.scan.start[..], url.scan.stop.as_deref()), (&b"k\xff"[..], Some(&b"l"[..])));
    }
}

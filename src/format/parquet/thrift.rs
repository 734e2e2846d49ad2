//! Just enough of Thrift's compact protocol to find the fields of a struct, and to check their sizes, without
//! decoding them. That lets a footer be read and written a row group at a time.

use std::borrow::Cow;
use std::ops::Range;

use crate::codec::varint;

const FALSE: u8 = 2;
const LIST: u8 = 9;
const STRUCT: u8 = 12;
const DEEPEST: usize = 16;

/// A place in some bytes. Each method gives `None` if they end too soon, or are not Thrift.
pub(super) struct Cursor<'a> {
    /// The bytes from `start` on that are in memory, and the number of all.
    window: Cow<'a, [u8]>,
    start: usize,
    len: usize,
    /// Gives some bytes from a place on.
    fetch: Option<&'a mut dyn FnMut(usize) -> Option<Vec<u8>>>,
    at: usize,
    /// The type of the field that it has come to.
    kind: u8,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { window: bytes.into(), start: 0, len: bytes.len(), fetch: None, at: 0, kind: 0 }
    }

    /// A cursor in `len` bytes, of which `fetch` gives some at a time.
    pub(super) fn fetching(len: usize, fetch: &'a mut dyn FnMut(usize) -> Option<Vec<u8>>) -> Self {
        Self { len, fetch: Some(fetch), ..Self::new(&[]) }
    }

    #[inline]
    fn byte(&mut self) -> Option<u8> {
        if self.at - self.start >= self.window.len() {
            (self.window, self.start) = (self.fetch.as_mut()?(self.at)?.into(), self.at);
        }
        self.window.get(self.at - self.start).copied().inspect(|_| self.at += 1)
    }

    fn varint(&mut self) -> Option<u64> {
        read_varint(|| self.byte().ok_or(())).ok()?
    }

    /// An integer that may not be negative.
    pub(super) fn size(&mut self) -> Option<u64> {
        self.varint().filter(|zigzag| zigzag % 2 == 0).map(|zigzag| zigzag / 2)
    }

    /// Passes over a struct. `read` is given the number of each field, and may read its value.
    pub(super) fn fields(&mut self, mut read: impl FnMut(u64, &mut Self) -> Option<()>) -> Option<()> {
        self.fields_at(0, &mut read)
    }

    fn fields_at(&mut self, depth: usize, read: &mut dyn FnMut(u64, &mut Self) -> Option<()>) -> Option<()> {
        let mut number = 0_u64;
        while let head @ 1.. = self.byte()? {
            number = if head < 16 { self.size()? } else { number.saturating_add((head >> 4).into()) };
            let start = self.at;
            self.kind = head & 15;
            read(number, self)?;
            // A field's own type tells a boolean's value.
            if self.at == start && !matches!(head & 15, 1 | 2) {
                self.skip(head & 15, depth)?;
            }
        }
        Some(())
    }

    /// The number and the type of the items of a list.
    pub(super) fn list(&mut self) -> Option<(u64, u8)> {
        let head = self.byte()?;
        Some((if head >> 4 == 15 { self.varint()? } else { (head >> 4).into() }, head & 15))
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        let len = match kind {
            _ if depth > DEEPEST => return None,
            1..=3 => 1,
            4..=6 => return self.varint().map(drop),
            7 => 8,
            8 => self.varint()?,
            LIST | 10 => {
                return self.list().and_then(|(len, kind)| (0..len).try_for_each(|_| self.skip(kind, depth + 1)));
            }
            STRUCT => return self.fields_at(depth + 1, &mut |_, _| Some(())),
            13 => 16,
            _ => return None,
        };
        self.at = self.at.checked_add(len.try_into().ok()?).filter(|&end| end <= self.len)?;
        Some(())
    }
}

/// The number in the bytes that `next` gives, seven bits in each, unless it has more than 64 bits.
#[inline(always)]
pub(super) fn read_varint<E>(next: impl FnMut() -> Result<u8, E>) -> Result<Option<u64>, E> {
    Ok(varint::read_with(u64::BITS, next)?.map(|number| number as u64))
}

/// The signed number that a varint holds.
pub(super) fn signed(zigzag: u64) -> i64 {
    varint::unzigzag(zigzag.into()) as i64
}

pub(super) fn push_varint(number: u64, out: &mut Vec<u8>) {
    varint::write_with(number.into(), |byte| out.push(byte));
}

/// A row group in a footer.
#[derive(Clone, Default)]
pub(super) struct Entry {
    pub(super) place: Range<usize>,
    pub(super) rows: u64,
    /// The size of its pages before they are compressed.
    pub(super) bytes: u64,
}

/// Where the parts of a footer lie.
#[derive(Default)]
pub(super) struct FooterLayout {
    /// The number of rows, and the list of row groups.
    rows: Range<usize>,
    pub(super) list: Range<usize>,
    pub(super) groups: Vec<Entry>,
}

impl FooterLayout {
    pub(super) fn of(mut footer: Cursor<'_>) -> Option<Self> {
        let mut outline = Self::default();
        footer.fields(|number, cursor| {
            let start = cursor.at;
            match number {
                2 => check_depth(cursor)?,
                3 => outline.rows = cursor.size().map(|_| start..cursor.at)?,
                4 => {
                    for _ in 0..cursor.list()?.0 {
                        let (start, mut entry) = (cursor.at, Entry::default());
                        cursor.fields(|number, cursor| match number {
                            2 => cursor.size().map(|bytes| entry.bytes = bytes),
                            3 => cursor.size().map(|rows| entry.rows = rows),
                            _ => Some(()),
                        })?;
                        outline.groups.push(Entry { place: start..cursor.at, ..entry });
                    }
                    outline.list = start..cursor.at;
                }
                _ => {}
            }
            Some(())
        })?;
        (!outline.rows.is_empty() && outline.rows.end <= outline.list.start).then_some(outline)
    }

    /// What comes before the row groups in a footer that starts like `footer`, and has so many `rows` and `groups`.
    pub(super) fn head(&self, footer: &[u8], rows: u64, groups: u64) -> Vec<u8> {
        let mut before = footer[..self.rows.start].to_vec();
        push_varint(2 * rows, &mut before);
        before.extend_from_slice(&footer[self.rows.end..self.list.start]);
        before.push((groups.min(15) as u8) << 4 | STRUCT);
        if groups >= 15 {
            push_varint(groups, &mut before);
        }
        before
    }
}

/// Passes over a schema, unless it nests so deep that a decoder would run out of stack, or claims more children than it has.
fn check_depth(cursor: &mut Cursor<'_>) -> Option<()> {
    const DEEPEST_SCHEMA: usize = 100;
    let mut open: Vec<u64> = Vec::new();
    for _ in 0..cursor.list()?.0 {
        let mut children = 0;
        cursor.fields(
            |number, cursor| if number == 5 { cursor.size().map(|count| children = count) } else { Some(()) },
        )?;
        open.last_mut().into_iter().for_each(|left| *left -= 1);
        open.push(children);
        while open.pop_if(|left| *left == 0).is_some() {}
        if open.len() > DEEPEST_SCHEMA {
            return None;
        }
    }
    open.is_empty().then_some(())
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum PageKind {
    Data,
    DataV2,
    Dictionary,
    #[default]
    Other,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Encoding {
    #[default]
    Plain,
    Dictionary,
    Rle,
    Deltas,
    DeltaLengths,
    DeltaPrefixes,
    ByteStreamSplit,
    Other,
}

impl Encoding {
    fn read(cursor: &mut Cursor<'_>) -> Option<Self> {
        Some(match cursor.size()? {
            0 => Self::Plain,
            2 | 8 => Self::Dictionary,
            3 => Self::Rle,
            5 => Self::Deltas,
            6 => Self::DeltaLengths,
            7 => Self::DeltaPrefixes,
            9 => Self::ByteStreamSplit,
            _ => Self::Other,
        })
    }
}

/// What the header of a page tells.
#[derive(Default)]
pub(super) struct PageHeader {
    pub(super) kind: PageKind,
    /// The bytes of the page in its file, and after decompression.
    pub(super) stored: u64,
    pub(super) decoded: u64,
    pub(super) checksum: Option<u32>,
    /// The number of its values, with the nulls.
    pub(super) values: u64,
    pub(super) encoding: Encoding,
    /// For the repetition and the definition levels: their encodings in the first version, and their bytes in the second.
    pub(super) level_encodings: [Encoding; 2],
    pub(super) level_bytes: [u64; 2],
    pub(super) is_compressed: bool,
}

impl PageHeader {
    /// The header that `bytes` start with, and its length.
    pub(super) fn of(bytes: &[u8]) -> Option<(Self, u64)> {
        let (mut cursor, mut header) = (Cursor::new(bytes), Self { is_compressed: true, ..Self::default() });
        let size = |cursor: &mut Cursor<'_>| cursor.size().filter(|&size| size <= i32::MAX as u64);
        cursor.fields(|number, cursor| {
            match number {
                2 => header.decoded = size(cursor)?,
                3 => header.stored = size(cursor)?,
                4 => header.checksum = cursor.varint().map(|zigzag| signed(zigzag) as u32),
                5 | 7 | 8 => {
                    header.kind =
                        [PageKind::Data, PageKind::Other, PageKind::Dictionary, PageKind::DataV2][number as usize - 5];
                    cursor.fields(|inner, cursor| {
                        match (number, inner) {
                            (_, 1) => header.values = size(cursor)?,
                            (5, 2) | (8, 4) => header.encoding = Encoding::read(cursor)?,
                            (5, 3 | 4) => header.level_encodings[4 - inner as usize] = Encoding::read(cursor)?,
                            (8, 5 | 6) => header.level_bytes[6 - inner as usize] = size(cursor)?,
                            (8, 7) => header.is_compressed = cursor.kind != FALSE,
                            _ => {}
                        }
                        Some(())
                    })?;
                }
                _ => {}
            }
            Some(())
        })?;
        (header.level_bytes.iter().sum::<u64>() <= header.stored.min(header.decoded))
            .then_some((header, cursor.at as u64))
    }
}

//! A column of byte strings.

use std::borrow::Cow;

/// Where a cell starts and ends.
pub(crate) type Span = [u32; 2];

/// Where a row lies.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RowSpan {
    /// Its text, and the end of its line end.
    pub(crate) start: u32,
    pub(crate) end: u32,
    pub(crate) stop: u32,
    /// Its first entry in the layout's bounds, or its index in the series of a typed table; and its number of fields.
    pub(crate) first: u32,
    pub(crate) fields: u32,
    /// Its offset in the split, which is `start` unless the batch was rewritten.
    pub(crate) offset: u32,
}

/// The cells of one column of a [`Batch`](crate::Batch). They point into the input unless one had to be rewritten.
#[derive(Clone, Debug, Default)]
pub struct Cells<'a> {
    pub(crate) bytes: Cow<'a, [u8]>,
    pub(crate) spans: Vec<Span>,
}

impl<'a> Cells<'a> {
    /// Rewritten cells have this many bytes on either side, so that they can be read a word at a time.
    pub(crate) const MARGIN: usize = 32;

    pub(crate) fn within(bytes: &'a [u8], spans: Vec<Span>) -> Self {
        Self { bytes: Cow::Borrowed(bytes), spans }
    }

    /// The cells that `write` appends, one for each of `rows`.
    #[inline]
    pub(crate) fn written(rows: usize, write: impl FnMut(usize, &mut Vec<u8>)) -> Self {
        Self::written_in(16 * rows, rows, write)
    }

    /// The same, where they are expected to take about `room` bytes.
    #[inline]
    pub(crate) fn written_in(room: usize, rows: usize, mut write: impl FnMut(usize, &mut Vec<u8>)) -> Self {
        let mut bytes = Self::with_room(room, 0).bytes.into_owned();
        let span = |row| {
            let start = bytes.len() as u32;
            write(row, &mut bytes);
            [start, bytes.len() as u32]
        };
        let spans = (0..rows).map(span).collect();
        Self { bytes: Cow::Owned(bytes), spans }.finish()
    }

    /// No cells yet, and room for so many `rows` of so many `bytes`. They have to be [finished](Self::finish).
    pub(crate) fn with_room(bytes: usize, rows: usize) -> Self {
        let mut bytes = Vec::with_capacity(2 * Self::MARGIN + bytes);
        bytes.resize(Self::MARGIN, 0);
        Self { bytes: Cow::Owned(bytes), spans: Vec::with_capacity(rows) }
    }

    #[cfg(feature = "parquet")]
    pub(crate) fn push(&mut self, cell: &[u8]) {
        let start = self.bytes.len();
        self.bytes.to_mut().extend_from_slice(cell);
        self.spans.push([start as u32, self.bytes.len() as u32]);
    }

    /// The same cells, end to end in bytes of their own.
    #[cfg(feature = "ops")]
    pub(crate) fn compacted(&self) -> Cells<'static> {
        let mut end = Self::MARGIN as u32;
        let moved = |span: &Span| {
            let start = end;
            end += span[1] - span[0];
            [start, end]
        };
        let spans = self.spans.iter().map(moved).collect();
        let mut bytes = Self::with_room(end as usize, 0).bytes.into_owned();
        self.append_to(end as usize - Self::MARGIN, &mut bytes);
        Cells { bytes: Cow::Owned(bytes), spans }.finish()
    }

    /// Appends its cells, which have `len` bytes together.
    #[cfg(feature = "ops")]
    pub(crate) fn append_to(&self, len: usize, out: &mut Vec<u8>) {
        /// A cell of up to this many bytes is copied as if it had that many.
        const WORD: usize = 32;
        let (from, mut at) = (&*self.bytes, out.len());
        if len > 4 * WORD * self.len() {
            out.reserve(len + WORD);
            return self.iter().for_each(|cell| out.extend_from_slice(cell));
        }
        out.resize(at + len + WORD, 0);
        for &[start, end] in &self.spans {
            let (start, len) = (start as usize, (end - start) as usize);
            match from.get(start..start + WORD).filter(|_| len <= WORD) {
                Some(word) => out[at..at + WORD].copy_from_slice(word),
                None => out[at..at + len].copy_from_slice(&from[start..start + len]),
            }
            at += len;
        }
        out.truncate(at);
    }

    /// The bytes of all its cells together.
    #[cfg(feature = "ops")]
    pub(crate) fn size(&self) -> usize {
        self.spans.iter().map(|[start, end]| (end - start) as usize).sum()
    }

    /// Writes the cell of a `row` as it is.
    #[cfg(feature = "ops")]
    #[inline(always)]
    pub(crate) fn encode(&self, row: usize, out: &mut crate::Encoder<'_>) {
        let [start, end] = self.spans[row];
        out.raw_from(&self.bytes, start as usize..end as usize);
    }

    /// Appends the cell of a `row`.
    #[cfg(feature = "ops")]
    #[inline(always)]
    pub(crate) fn copy(&self, row: usize, out: &mut Vec<u8>) {
        append(&self.bytes, self.spans[row], out);
    }

    /// Adds the margin after the last cell.
    pub(crate) fn finish(mut self) -> Self {
        self.bytes.to_mut().extend_from_slice(&[0; Self::MARGIN]);
        self
    }

    /// The same cells [as text](super::as_text), end to end in bytes of their own.
    #[cfg(feature = "ops")]
    pub(crate) fn in_utf8(&self) -> Cells<'static> {
        let cells = self.compacted();
        match cells.first_non_utf8() {
            None => cells,
            Some(_) => Cells::written(self.len(), |row, out| out.extend(super::as_text(self.get(row)).bytes())),
        }
    }

    /// The first cell that is not UTF-8.
    #[cfg(feature = "ops")]
    pub(crate) fn first_non_utf8(&self) -> Option<&[u8]> {
        let extent = |(first, last, sum): (u32, u32, usize), &[start, end]: &Span| {
            (first.min(start), last.max(end), sum + (end - start) as usize)
        };
        let (first, last, sum) = self.spans.iter().fold((u32::MAX, 0, 0), extent);
        // If all the bytes round them are UTF-8, so is each cell that starts and ends where a character does.
        let around = self.bytes.get(first as usize..last as usize).filter(|all| all.len() <= 2 * sum + 8 * self.len());
        let is_whole =
            |all: &str| self.spans.as_flattened().iter().all(|&at| all.is_char_boundary((at - first) as usize));
        if around.is_some_and(|all| all.is_ascii() || simdutf8::basic::from_utf8(all).is_ok_and(is_whole)) {
            return None;
        }
        self.iter().find(|cell| simdutf8::basic::from_utf8(cell).is_err())
    }

    /// For each row, bytes that are equal only if its cells in all the `columns` are. They are put together a column at a
    /// time, each cell after its length.
    #[cfg(feature = "ops")]
    pub(crate) fn joined(columns: &[&Cells<'_>]) -> Self {
        /// A cell of up to this many bytes is copied as if it had that many.
        const WORD: usize = 16;
        let rows = columns[0].len();
        let longest = |cells: &&Cells<'_>| cells.spans.iter().fold(0, |most, [start, end]| most.max(end - start));
        let stride = columns.iter().map(|cells| 1 + longest(cells) as usize).sum::<usize>();
        if stride > 8 * WORD {
            return Self::written(rows, |row, out| {
                for cell in columns.iter().map(|cells| cells.get(row)) {
                    out.push(cell.len().min(u8::MAX.into()) as u8);
                    out.extend((cell.len() >= u8::MAX.into()).then(|| cell.len().to_le_bytes()).iter().flatten());
                    out.extend_from_slice(cell);
                }
            });
        }
        let stride = (stride + WORD) as u32;
        let mut bytes = vec![0; rows * stride as usize];
        let mut spans: Vec<_> = (0..rows as u32).map(|row| [row * stride; 2]).collect();
        for cells in columns {
            let from = &*cells.bytes;
            for ([_, next], &[start, end]) in spans.iter_mut().zip(&cells.spans) {
                let (room, len) = (&mut bytes[*next as usize..], end - start);
                room[0] = len as u8;
                match from.get(start as usize..start as usize + WORD).filter(|_| len as usize <= WORD) {
                    Some(word) => room[1..=WORD].copy_from_slice(word),
                    None => room[1..=len as usize].copy_from_slice(slice(from, [start, end])),
                }
                *next += 1 + len;
            }
        }
        Self { bytes: Cow::Owned(bytes), spans }
    }

    /// Whether each cell is `text`. Lengths and first words are compared with no branch on the outcome.
    #[cfg(feature = "ops")]
    pub(crate) fn equal_to(&self, text: &[u8]) -> Vec<bool> {
        let (bytes, len) = (&*self.bytes, text.len().min(8));
        let word = |text: &[u8]| text.iter().take(len).rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let (wanted, mask) = (word(text), word(&[u8::MAX; 8]));
        let starts_alike = |&[start, end]: &Span| {
            let rest = &bytes[start as usize..];
            let first = rest.first_chunk().map_or_else(|| word(rest), |first| u64::from_le_bytes(*first));
            ((end - start) as usize == text.len()) & (first & mask == wanted)
        };
        let mut are_equal: Vec<_> = self.spans.iter().map(starts_alike).collect();
        if text.len() > len {
            let candidates = are_equal.iter_mut().zip(self.iter()).filter(|(is_equal, _)| **is_equal);
            candidates.for_each(|(is_equal, cell)| *is_equal = cell == text);
        }
        are_equal
    }

    /// Whether any cell is `text`.
    #[cfg(feature = "ops")]
    pub(crate) fn contains(&self, text: &[u8]) -> bool {
        let has_its_length =
            self.spans.iter().fold(false, |any, [start, end]| any | ((end - start) as usize == text.len()));
        let bytes = &*self.bytes;
        let starts_alike = |&[start, _]: &Span| bytes.get(start as usize) == text.first();
        has_its_length
            && self.spans.iter().fold(false, |any, span| any | starts_alike(span))
            && self.iter().any(|cell| cell == text)
    }

    /// The same, with those cells empty that pass `test`.
    #[cfg(feature = "ops")]
    pub(crate) fn without(mut self, test: impl Fn(&[u8]) -> bool) -> Self {
        self.spans.iter_mut().filter(|span| test(slice(&self.bytes, **span))).for_each(|span| span[1] = span[0]);
        self
    }

    /// The cells of `rows`, in that order.
    #[cfg(feature = "ops")]
    pub(crate) fn gather(&self, rows: impl Iterator<Item = usize>) -> Cells<'_> {
        Cells::within(&self.bytes, rows.map(|row| self.spans[row]).collect())
    }

    /// The number of cells.
    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The cell of a row.
    ///
    /// # Panics
    /// If there is no such row.
    #[inline(always)]
    pub fn get(&self, row: usize) -> &[u8] {
        slice(&self.bytes, self.spans[row])
    }

    /// The cells in order.
    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        let bytes = &*self.bytes;
        self.spans.iter().map(move |&span| slice(bytes, span))
    }
}

#[inline(always)]
pub(crate) fn slice(bytes: &[u8], [start, end]: Span) -> &[u8] {
    &bytes[start as usize..end as usize]
}

/// Appends a span of `bytes`. A short one is copied at a fixed size, which spares a branch on its length.
#[cfg(feature = "ops")]
#[inline(always)]
pub(crate) fn append(bytes: &[u8], [start, end]: Span, out: &mut Vec<u8>) {
    match bytes[start as usize..].first_chunk::<{ Cells::MARGIN }>() {
        Some(wide) if (end - start) as usize <= wide.len() => {
            let len = out.len() + (end - start) as usize;
            out.extend_from_slice(wide);
            out.truncate(len);
        }
        _ => out.extend_from_slice(slice(bytes, [start, end])),
    }
}

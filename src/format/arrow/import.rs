//! Arrow's arrays as the columns of a batch.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, ByteViewType, Decimal128Type, Decimal256Type, Float16Type};
use arrow_array::{Array, ArrayRef, GenericByteArray, GenericByteViewArray};
use arrow_buffer::{ArrowNativeType, Buffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType};

use super::cast::cast;
use crate::value::typed::{Coded, Decoded, Entries, Field, Kind, Series, Stored, render};
use crate::{Cells, Result};

/// Imports the arrays of one column.
pub(super) struct Importer {
    field: Field,
    stored: DataType,
    /// The last dictionary that it has met, and its entries if codes can refer to those.
    dictionary: RefCell<Option<(ArrayRef, Option<Rc<Entries>>)>>,
}

impl Importer {
    pub(super) fn new(field: &Field) -> Self {
        Self { field: field.clone(), stored: field.stored().0.data_type().clone(), dictionary: RefCell::default() }
    }

    /// Some `rows` of `array`, which is in any layout of its type.
    pub(super) fn import(&self, array: &ArrayRef, rows: Range<usize>) -> Result<Decoded> {
        let (whole_len, array) = (array.len(), array.slice(rows.start, rows.len()));
        let decoded =
            self.coded(&array, whole_len).transpose().unwrap_or_else(|| self.plain(&array).map(Decoded::Plain));
        decoded.map_err(|why| self.field.blame(why.to_string()))
    }

    fn plain(&self, array: &ArrayRef) -> Result<Series<'static>, ArrowError> {
        let cells = match array.data_type() {
            _ if array.null_count() > 0 || !matches!(self.field.kind, Kind::Text | Kind::Json) => None,
            DataType::Utf8 => Some(of_offsets(array.as_string::<i32>())),
            DataType::LargeUtf8 => Some(of_offsets(array.as_string::<i64>())),
            _ => None,
        };
        cells.map_or_else(|| Ok(series(&cast(array, &self.stored)?, &self.field.kind)), |cells| Ok(cells.into()))
    }

    /// The codes of `array`, if it has a dictionary that is small beside the `rows` that share it.
    fn coded(&self, array: &ArrayRef, rows: usize) -> Result<Option<Decoded>, ArrowError> {
        let Some(coded) = array.as_any_dictionary_opt().filter(|_| !self.field.kind.is_nested()) else {
            return Ok(None);
        };
        let (values, last) = (coded.values(), &mut *self.dictionary.borrow_mut());
        if !last.as_ref().is_some_and(|(own, _)| own.to_data().ptr_eq(&values.to_data())) {
            let is_small =
                (1..=rows.min(Entries::MOST)).contains(&values.len()) && weight(values, 0..values.len()) < 1 << 20;
            let series = (is_small && values.logical_null_count() == 0).then(|| self.plain(values)).transpose()?;
            *last = Some((values.clone(), series.map(|series| Entries::new(series.values))));
        }
        let Some((_, Some(entries))) = last else { return Ok(None) };
        let (nulls, mut codes) =
            (nulls(array), coded.normalized_keys().into_iter().map(|key| key as u32).collect::<Vec<_>>());
        let mut are_null = nulls.iter();
        codes.retain(|_| are_null.next() != Some(&true));
        Ok(Some(Decoded::Coded(Coded::new(entries.clone(), codes, &nulls))))
    }
}

/// Whether each row is null, or nothing if none is.
fn nulls(array: &dyn Array) -> Vec<bool> {
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    nulls.map_or_else(Vec::new, |nulls| nulls.iter().map(|is_valid| !is_valid).collect())
}

/// The series of `array`, which is in the layout that its `kind` is stored in.
fn series(array: &dyn Array, kind: &Kind) -> Series<'static> {
    let nulls = nulls(array);
    let lists = |offsets: &OffsetBuffer<i32>, members: &[&ArrayRef], nulls| {
        let (first, len) = (offsets[0] as usize, (offsets[offsets.len() - 1] - offsets[0]) as usize);
        let members = members.iter().zip(kind.members()).map(|(member, kind)| series(&member.slice(first, len), kind));
        Series::of_lists(
            &members.collect::<Vec<_>>(),
            &offsets.iter().map(|&at| at as usize - first).collect::<Vec<_>>(),
            nulls,
        )
    };
    let values = match kind {
        Kind::List(_) => return lists(array.as_list::<i32>().offsets(), &[array.as_list::<i32>().values()], nulls),
        Kind::Map(_) => {
            return lists(array.as_map().offsets(), &[array.as_map().keys(), array.as_map().values()], nulls);
        }
        Kind::Struct(_) => {
            let members =
                array.as_struct().columns().iter().zip(kind.members()).map(|(member, kind)| series(member, kind));
            return Series::of_structs(&members.collect::<Vec<_>>(), array.len(), nulls);
        }
        _ if kind.is_word() => {
            let mut words = words(array, kind);
            words.iter_mut().zip(&nulls).for_each(|(word, &is_null)| *word = if is_null { 0 } else { *word });
            Stored::Words(words)
        }
        _ => Stored::Bytes(bytes(array, kind, &nulls)),
    };
    Series { values, nulls, is_nested: false }
}

/// The cells of strings that lie end to end.
fn of_offsets<T: ByteArrayType>(array: &GenericByteArray<T>) -> Cells<'static> {
    let offsets = array.value_offsets();
    let all = &array.value_data()[offsets[0].as_usize()..offsets[array.len()].as_usize()];
    let (mut cells, place) = (Cells::with_room(all.len(), array.len()), |at: T::Offset| {
        ((at - offsets[0]).as_usize() + Cells::MARGIN) as u32
    });
    cells.bytes.to_mut().extend_from_slice(all);
    cells.spans.extend(offsets.iter().zip(&offsets[1..]).map(|(&start, &end)| [place(start), place(end)]));
    cells.finish()
}

fn words(array: &dyn Array, kind: &Kind) -> Vec<i64> {
    fn widened<T: ArrowNativeType + Into<i64>>(array: &dyn Array) -> Vec<i64> {
        array.to_data().buffer::<T>(0)[..array.len()].iter().map(|&value| value.into()).collect()
    }
    let is_signed = !matches!(kind, Kind::Int { is_signed: false, .. } | Kind::Float { .. });
    match (array.data_type(), array.data_type().primitive_width(), is_signed) {
        (DataType::Boolean, ..) => array.as_boolean().values().iter().map(i64::from).collect(),
        (DataType::Float16, ..) => {
            array.as_primitive::<Float16Type>().values().iter().map(|half| half.to_f32().to_bits().into()).collect()
        }
        (DataType::Decimal256(..), ..) => {
            array.as_primitive::<Decimal256Type>().values().iter().map(|units| units.as_i128() as i64).collect()
        }
        (_, Some(1), true) => widened::<i8>(array),
        (_, Some(1), false) => widened::<u8>(array),
        (_, Some(2), true) => widened::<i16>(array),
        (_, Some(2), false) => widened::<u16>(array),
        (_, Some(4), true) => widened::<i32>(array),
        (_, Some(4), false) => widened::<u32>(array),
        _ => widened::<i64>(array),
    }
}

fn bytes(array: &dyn Array, kind: &Kind, nulls: &[bool]) -> Cells<'static> {
    let each = |write: &dyn Fn(usize, &mut Vec<u8>)| {
        Cells::written(array.len(), |row, out| {
            if nulls.get(row) != Some(&true) {
                write(row, out);
            }
        })
    };
    match (array.data_type(), kind) {
        (DataType::Utf8View, _) => of_views(array.as_string_view(), nulls),
        (DataType::BinaryView, _) => of_views(array.as_binary_view(), nulls),
        (_, Kind::Uuid) => each(&|row, out| render::uuid(array.as_fixed_size_binary().value(row), out)),
        (_, Kind::Binary) => each(&|row, out| out.extend_from_slice(array.as_fixed_size_binary().value(row))),
        (DataType::Decimal128(..), Kind::Decimal { scale, .. }) => {
            let units = array.as_primitive::<Decimal128Type>();
            each(&|row, out| render::units(itoa::Buffer::new().format(units.value(row)), *scale, out))
        }
        (_, Kind::Decimal { scale, .. }) => {
            each(&|row, out| render::units(&array.as_primitive::<Decimal256Type>().value(row).to_string(), *scale, out))
        }
        _ => each(&|_, _| {}),
    }
}

/// A view has its length in its first four bytes. Up to twelve bytes follow it there, and longer ones lie in a buffer.
fn of_views<T: ByteViewType + ?Sized>(array: &GenericByteViewArray<T>, nulls: &[bool]) -> Cells<'static> {
    let (views, buffers) = (&array.views()[..], array.data_buffers());
    if nulls.is_empty()
        && let Some(cells) = copied_whole(views, buffers)
    {
        return cells;
    }
    Cells::written(views.len(), |row, out| {
        let view = if nulls.get(row) == Some(&true) { 0 } else { views[row] };
        let (start, len) = (out.len(), view as u32 as usize);
        if len <= 12 {
            out.extend_from_slice(&(view >> 32).to_le_bytes());
            out.truncate(start + len);
        } else {
            out.extend_from_slice(&buffers[(view >> 64) as u32 as usize][(view >> 96) as usize..][..len]);
        }
    })
}

/// The cells of `views` in a copy of those and of the stretch that the long ones point into, if that is not much longer
/// than they are. So it is with a page of values, and with a small dictionary.
fn copied_whole(views: &[u128], buffers: &[Buffer]) -> Option<Cells<'static>> {
    let views: &[[u32; 4]] = bytemuck::cast_slice(views);
    let (mut first, mut last, mut total) = (u64::MAX, 0, 0);
    crate::base::scan::widest(
        #[inline(always)]
        || {
            for &[len, _, buffer, offset] in views {
                let (place, is_long) = (u64::from(buffer) << 32 | u64::from(offset), len > 12);
                first = first.min(if is_long { place } else { u64::MAX });
                last = last.max(if is_long { place + u64::from(len) } else { 0 });
                total += u64::from(len) + 16;
            }
        },
    );
    let long = match last.checked_sub(first) {
        Some(len) if len <= total => {
            buffers[(first >> 32) as usize].get(first as u32 as usize..last as u32 as usize)?
        }
        Some(_) => return None,
        None => &[],
    };
    let mut cells = Cells::written(2, |part, out| out.extend_from_slice([bytemuck::cast_slice(views), long][part]));
    let (short, long) = (cells.spans[0][0] + 4, cells.spans[1][0].wrapping_sub(first as u32));
    let span = |(row, &[len, _, _, offset]): (usize, &[u32; 4])| {
        let start = std::hint::select_unpredictable(len > 12, long.wrapping_add(offset), short + 16 * row as u32);
        [start, start + len]
    };
    cells.spans = views.iter().enumerate().map(span).collect();
    Some(cells)
}

/// About how many bytes the series of some `rows` of `array` takes. Views and dictionaries can repeat one long value many times.
pub(super) fn weight(array: &dyn Array, rows: Range<usize>) -> usize {
    fn between<T: ArrowNativeType>(offsets: &[T], rows: &Range<usize>) -> Range<usize> {
        offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
    }
    let lengths = |views: &[u128]| views[rows.clone()].iter().map(|&view| view as u32 as usize).sum::<usize>();
    8 * rows.len()
        + match array.data_type() {
            DataType::Utf8 => between(array.as_string::<i32>().offsets(), &rows).len(),
            DataType::LargeUtf8 => between(array.as_string::<i64>().offsets(), &rows).len(),
            DataType::Binary => between(array.as_binary::<i32>().offsets(), &rows).len(),
            DataType::LargeBinary => between(array.as_binary::<i64>().offsets(), &rows).len(),
            DataType::Utf8View => lengths(array.as_string_view().views()),
            DataType::BinaryView => lengths(array.as_binary_view().views()),
            DataType::FixedSizeBinary(width) => *width as usize * rows.len(),
            DataType::List(_) => {
                weight(array.as_list::<i32>().values(), between(array.as_list::<i32>().offsets(), &rows))
            }
            DataType::LargeList(_) => {
                weight(array.as_list::<i64>().values(), between(array.as_list::<i64>().offsets(), &rows))
            }
            &DataType::FixedSizeList(_, len) => {
                weight(array.as_fixed_size_list().values(), rows.start * len as usize..rows.end * len as usize)
            }
            DataType::Map(..) => weight(array.as_map().entries(), between(array.as_map().offsets(), &rows)),
            DataType::Struct(_) => array.as_struct().columns().iter().map(|member| weight(member, rows.clone())).sum(),
            DataType::Dictionary(..) => {
                let values = array.as_any_dictionary().values();
                match weight(values, 0..values.len()) {
                    // No entry of a small dictionary can be long.
                    all @ ..=256 => all * rows.len() / 4,
                    _ if values.is_empty() => 0,
                    _ => {
                        let keys = array.slice(rows.start, rows.len()).as_any_dictionary().normalized_keys();
                        keys.into_iter().map(|key| weight(values, key..key + 1)).sum()
                    }
                }
            }
            _ => 0,
        }
}

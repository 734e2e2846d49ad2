//! Arrow's arrays as series.

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteViewType, Decimal128Type, Decimal256Type, Float16Type};
use arrow_array::{Array, GenericByteViewArray};
use arrow_buffer::{ArrowNativeType, Buffer, OffsetBuffer};
use arrow_schema::DataType;

use crate::Cells;
use crate::value::typed::{Kind, Series, Stored, render};

/// The series of `array`, which is in the layout that its `kind` is stored in.
pub(in crate::format) fn series(array: &dyn Array, kind: &Kind) -> Series<'static> {
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    let nulls: Vec<_> = nulls.iter().flat_map(|nulls| nulls.iter().map(|is_valid| !is_valid)).collect();
    let values = if kind.is_word() {
        let mut words = words(array, kind);
        words.iter_mut().zip(&nulls).for_each(|(word, &is_null)| *word = if is_null { 0 } else { *word });
        Stored::Words(words)
    } else {
        Stored::Bytes(bytes(array, kind, &nulls))
    };
    Series { values, nulls, is_nested: kind.is_nested() }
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
        // A file may give a short decimal more bytes than it needs.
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
    // Each row has the cells of its range of the children's rows.
    let ranges = |offsets: &OffsetBuffer<i32>, children: &[(&dyn Array, &Kind)]| {
        let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        let children: Vec<_> =
            children.iter().map(|(child, kind)| series(&child.slice(first, last - first), kind)).collect();
        each(&|row, out| {
            for item in offsets[row] as usize - first..offsets[row + 1] as usize - first {
                children.iter().for_each(|child| child.cell(item).push(out));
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
        (_, Kind::List(item)) => ranges(array.as_list::<i32>().offsets(), &[(array.as_list::<i32>().values(), item)]),
        (_, Kind::Map(pair)) => {
            let map = array.as_map();
            ranges(map.offsets(), &[(map.keys(), &pair[0]), (map.values(), &pair[1])])
        }
        (_, Kind::Struct(members)) => {
            let children = array.as_struct().columns().iter().zip(members);
            let children: Vec<_> = children.map(|(child, (_, kind))| series(child, kind)).collect();
            each(&|row, out| children.iter().for_each(|child| child.cell(row).push(out)))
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

/// About how many bytes the series of `array` takes. Views can repeat one long value many times.
pub(in crate::format) fn weight(array: &dyn Array) -> usize {
    let lengths = |views: &[u128]| views.iter().map(|&view| view as u32 as usize).sum::<usize>();
    let range = |offsets: &OffsetBuffer<i32>, child: &dyn Array| {
        weight(&child.slice(offsets[0] as usize, (offsets[offsets.len() - 1] - offsets[0]) as usize))
    };
    8 * array.len()
        + match array.data_type() {
            DataType::Utf8View => lengths(array.as_string_view().views()),
            DataType::BinaryView => lengths(array.as_binary_view().views()),
            DataType::FixedSizeBinary(width) => *width as usize * array.len(),
            DataType::List(_) => range(array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
            DataType::Map(..) => range(array.as_map().offsets(), array.as_map().entries()),
            DataType::Struct(_) => array.as_struct().columns().iter().map(|child| weight(child)).sum(),
            _ => 0,
        }
}

//! Changes the layout of an array, between any that Arrow has for a type and the one that it is [stored](super::types)
//! in. No value changes: one that does not fit is an error.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, BinaryViewArray, LargeBinaryArray, LargeStringArray, StringArray};
use arrow_array::{FixedSizeListArray, LargeListArray, ListArray, MapArray, StringViewArray, StructArray};
use arrow_array::{UInt64Array, make_array};
use arrow_buffer::{ArrowNativeType, Buffer, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, TimeUnit};
use arrow_select::take::take;

use super::types;

type Cast = Result<ArrayRef, ArrowError>;

/// `field` with `change` made to the type of each field in it, from the inside out.
pub(super) fn changed(field: &Field, change: &dyn Fn(Field) -> Field) -> FieldRef {
    let inner = |field: &FieldRef| changed(field, change);
    Arc::new(change(field.clone().with_data_type(match field.data_type() {
        DataType::List(item) => DataType::List(inner(item)),
        DataType::LargeList(item) => DataType::LargeList(inner(item)),
        DataType::FixedSizeList(item, len) => DataType::FixedSizeList(inner(item), *len),
        DataType::Map(entries, is_sorted) => DataType::Map(inner(entries), *is_sorted),
        DataType::Struct(members) => DataType::Struct(members.iter().map(inner).collect()),
        leaf => leaf.clone(),
    })))
}

/// `field` with the type of its values in place of each dictionary. What was noted of a dictionary goes with it.
pub(crate) fn decoded(field: &Field) -> FieldRef {
    changed(field, &|field| match field.data_type() {
        DataType::Dictionary(_, values) => Field::new(field.name(), (**values).clone(), field.is_nullable()),
        _ => field,
    })
}

/// A [`decoded`] field in the layout that it is stored in.
pub(super) fn storable(field: &Field) -> FieldRef {
    let narrowed = changed(field, &|field| {
        let data_type = match field.data_type().clone() {
            DataType::LargeList(item) | DataType::FixedSizeList(item, _) => DataType::List(item),
            DataType::LargeUtf8 => DataType::Utf8,
            DataType::LargeBinary => DataType::Binary,
            DataType::Decimal32(precision, scale) => DataType::Decimal64(precision, scale),
            DataType::Timestamp(TimeUnit::Second, zone) => DataType::Timestamp(TimeUnit::Millisecond, zone),
            DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
            DataType::Date64 => DataType::Date32,
            DataType::Duration(_) => DataType::Int64,
            other => other,
        };
        field.with_data_type(data_type)
    });
    types::stored(&narrowed, &mut DataType::clone)
}

/// `array` in the layout `to`.
pub(crate) fn cast(array: &ArrayRef, to: &DataType) -> Cast {
    use DataType::{Binary, BinaryView, LargeBinary, LargeUtf8, Utf8, Utf8View};

    Ok(match (array.data_type(), to) {
        (from, to) if from == to => array.clone(),
        (DataType::Dictionary(..), _) => {
            let (keys, values) = (array.as_any_dictionary().keys(), array.as_any_dictionary().values());
            // A large dictionary serves many slices, and is not cast anew for each.
            match values.len() <= array.len() {
                true => take(&cast(values, to)?, keys, None)?,
                false => cast(&take(values, keys, None)?, to)?,
            }
        }
        (Utf8, Utf8View) => Arc::new(StringViewArray::from(array.as_string::<i32>())),
        (LargeUtf8, Utf8View) => Arc::new(StringViewArray::from(array.as_string::<i64>())),
        (Binary, BinaryView) => Arc::new(BinaryViewArray::from(array.as_binary::<i32>())),
        (LargeBinary, BinaryView) => Arc::new(BinaryViewArray::from(array.as_binary::<i64>())),
        (Utf8View, Utf8) => Arc::new(StringArray::from_iter(array.as_string_view())),
        (Utf8View, LargeUtf8) => Arc::new(LargeStringArray::from_iter(array.as_string_view())),
        (BinaryView, Binary) => Arc::new(BinaryArray::from_iter(array.as_binary_view())),
        (BinaryView, LargeBinary) => Arc::new(LargeBinaryArray::from_iter(array.as_binary_view())),
        (DataType::Struct(own), DataType::Struct(members)) if own.len() == members.len() => {
            let children = array.as_struct().columns().iter().zip(members);
            let children = children.map(|(child, member)| cast(child, member.data_type())).collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new_with_length(members.clone(), children, array.nulls().cloned(), array.len())?)
        }
        (DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..) | DataType::Map(..), _) => {
            lists(array, to)?
        }
        _ => numbers(array, to)?,
    })
}

fn unlike(array: &ArrayRef, to: &DataType) -> ArrowError {
    ArrowError::CastError(format!("{} is not {to}", array.data_type()))
}

fn lists(array: &ArrayRef, to: &DataType) -> Cast {
    fn of<T: ArrowNativeType>(offsets: &OffsetBuffer<T>) -> Vec<usize> {
        offsets.iter().map(|offset| offset.as_usize()).collect()
    }
    let (offsets, items): (_, ArrayRef) = match array.data_type() {
        DataType::List(_) => (of(array.as_list::<i32>().offsets()), array.as_list::<i32>().values().clone()),
        DataType::LargeList(_) => (of(array.as_list::<i64>().offsets()), array.as_list::<i64>().values().clone()),
        DataType::Map(..) => (of(array.as_map().offsets()), Arc::new(array.as_map().entries().clone())),
        _ => {
            let list = array.as_fixed_size_list();
            ((0..=list.len()).map(|row| row * list.value_length() as usize).collect(), list.values().clone())
        }
    };
    let (first, nulls) = (offsets[0], array.nulls().cloned());
    let items = items.slice(first, offsets[array.len()] - first);
    if i32::try_from(items.len()).is_err() {
        return Err(ArrowError::OffsetOverflowError(items.len()));
    }
    let (lengths, cast_to) =
        (offsets.windows(2).map(|ends| ends[1] - ends[0]), |to: &Field| cast(&items, to.data_type()));
    Ok(match to {
        DataType::List(item) => {
            Arc::new(ListArray::try_new(item.clone(), OffsetBuffer::from_lengths(lengths), cast_to(item)?, nulls)?)
        }
        DataType::LargeList(item) => {
            Arc::new(LargeListArray::try_new(item.clone(), OffsetBuffer::from_lengths(lengths), cast_to(item)?, nulls)?)
        }
        DataType::Map(entry, is_sorted) => {
            let entries = cast_to(entry)?.as_struct_opt().cloned().ok_or_else(|| unlike(array, to))?;
            Arc::new(MapArray::try_new(entry.clone(), OffsetBuffer::from_lengths(lengths), entries, nulls, *is_sorted)?)
        }
        &DataType::FixedSizeList(ref item, len) => {
            if lengths.enumerate().any(|(row, own)| array.is_valid(row) && own != len as usize) {
                return Err(unlike(array, to));
            }
            // A null has its places among the items too.
            let place = |row: usize, at: usize| array.is_valid(row).then(|| (offsets[row] - first + at) as u64);
            let places = (0..array.len()).flat_map(|row| (0..len as usize).map(move |at| place(row, at)));
            let items = take(&cast_to(item)?, &places.collect::<UInt64Array>(), None)?;
            Arc::new(FixedSizeListArray::try_new_with_length(item.clone(), len, items, nulls, array.len())?)
        }
        _ => return Err(unlike(array, to)),
    })
}

/// Casts between two types that are both a count of some unit.
fn numbers(array: &ArrayRef, to: &DataType) -> Cast {
    use DataType::{Date32, Date64, Decimal32, Decimal64, Decimal128, Duration, Int64, Time32, Timestamp};

    const DAY: i128 = 86_400_000;
    let ticks = |unit: &TimeUnit| 1000_i128.pow(*unit as u32);
    let (times, over) = match (array.data_type(), to) {
        (Timestamp(from, _), Timestamp(to, _)) | (Time32(from), Time32(to)) => (ticks(to), ticks(from)),
        (Date32, Date64) => (DAY, 1),
        (Date64, Date32) => (1, DAY),
        (Duration(_), Int64) | (Int64, Duration(_)) => (1, 1),
        (Decimal32(_, from) | Decimal128(_, from), Decimal64(_, to)) if from == to => (1, 1),
        (Decimal64(_, from), Decimal32(_, to) | Decimal128(_, to)) if from == to => (1, 1),
        _ => return Err(unlike(array, to)),
    };
    fn widened<T: ArrowNativeType + Into<i128>>(array: &ArrayRef) -> Vec<i128> {
        array.to_data().buffer::<T>(0)[..array.len()].iter().map(|&value| value.into()).collect()
    }
    let counts = match array.data_type().primitive_width() {
        Some(4) => widened::<i32>(array),
        Some(8) => widened::<i64>(array),
        _ => widened::<i128>(array),
    };
    let scaled = counts.into_iter().enumerate().map(|(row, count)| match array.is_valid(row) {
        true if over == 1 => Some(count * times),
        true => (count * times % over == 0).then(|| count * times / over),
        false => Some(0),
    });
    let values: Option<Buffer> = match to.primitive_width() {
        Some(4) => scaled.map(|count| i32::try_from(count?).ok()).collect(),
        Some(8) => scaled.map(|count| i64::try_from(count?).ok()).collect(),
        _ => scaled.collect(),
    };
    let values =
        values.ok_or_else(|| ArrowError::CastError(format!("a value of {} does not fit {to}", array.data_type())))?;
    let data = ArrayData::builder(to.clone()).len(array.len()).add_buffer(values).nulls(array.nulls().cloned());
    data.align_buffers(true).build().map(make_array)
}

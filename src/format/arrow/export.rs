//! Series as Arrow's arrays.

use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::types::{ArrowPrimitiveType, Float16Type};
use arrow_array::{ArrayRef, BinaryViewArray, BooleanArray, ListArray, MapArray, NullArray, StructArray, make_array};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer, i256};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};

use crate::Cells;
use crate::value::text::excerpt;
use crate::value::typed::packed::{self, Cell};
use crate::value::typed::{Kind, Series, Stored, parse};

/// The array of `series`, in the layout `stored`.
pub(crate) fn array(series: Series<'_>, kind: &Kind, stored: &DataType) -> Result<ArrayRef, String> {
    let nulls = (!series.nulls.is_empty()).then(|| series.nulls.iter().map(|is_null| !is_null).collect::<NullBuffer>());
    let fixed = |len: usize, values: Buffer, nulls| {
        ArrayData::builder(stored.clone())
            .len(len)
            .add_buffer(values)
            .nulls(nulls)
            .align_buffers(true)
            .build()
            .map(make_array)
    };
    let built: Result<ArrayRef, ArrowError> = match (series.values, stored) {
        (Stored::Words(words), DataType::Boolean) => {
            Ok(Arc::new(BooleanArray::new(words.iter().map(|&word| word != 0).collect(), nulls)))
        }
        (Stored::Words(words), _) => fixed(words.len(), narrowed(words, stored), nulls),
        (Stored::Bytes(cells), DataType::Null) => Ok(Arc::new(NullArray::new(cells.len()))),
        (Stored::Bytes(cells), DataType::BinaryView | DataType::Utf8View) => return of_views(cells, nulls, stored),
        (Stored::Bytes(cells), _) if kind.is_nested() => return nested(&cells, nulls, kind, stored),
        (Stored::Bytes(cells), _) => {
            let width = if let DataType::FixedSizeBinary(width) = stored { *width as usize } else { 0 };
            let (width, mut values) = (stored.primitive_width().unwrap_or(width), Vec::new());
            for (row, text) in cells.iter().enumerate() {
                let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
                match is_null {
                    true => values.resize(values.len() + width, 0),
                    false => push_of_width(text, kind, width, &mut values).ok_or_else(|| parse::misfit(kind, text))?,
                }
            }
            fixed(cells.len(), Buffer::from_vec(values), nulls)
        }
    };
    built.map_err(|error| error.to_string())
}

fn narrowed(words: Vec<i64>, stored: &DataType) -> Buffer {
    let half = |word: i64| <Float16Type as ArrowPrimitiveType>::Native::from_f32(f32::from_bits(word as u32));
    match stored.primitive_width() {
        _ if *stored == DataType::Float16 => words.into_iter().map(half).collect(),
        Some(1) => words.iter().map(|&word| word as i8).collect(),
        Some(2) => words.iter().map(|&word| word as i16).collect(),
        Some(4) => words.iter().map(|&word| word as i32).collect(),
        Some(32) => words.into_iter().map(i256::from).collect(),
        _ => Buffer::from_vec(words),
    }
}

/// Appends the bytes of a value of a fixed `width` that is held as its text. A decimal has its lowest byte first.
pub(in crate::format) fn push_of_width(text: &[u8], kind: &Kind, width: usize, out: &mut Vec<u8>) -> Option<()> {
    match *kind {
        Kind::Uuid => out.extend(parse::uuid(text)?),
        Kind::Decimal { scale, .. } => {
            let units = match parse::plain_units(text, scale) {
                Some(units) => i256::from_i128(units),
                None => i256::from_string(&str::from_utf8(text).ok()?.replace('.', ""))?,
            };
            out.extend_from_slice(units.to_le_bytes().get(..width)?);
        }
        _ => out.extend_from_slice(Some(text).filter(|text| text.len() == width)?),
    }
    Some(())
}

/// Fails unless each of some cells is UTF-8.
pub(in crate::format) fn check_text(cells: &Cells<'_>) -> Result<(), String> {
    cells.first_non_utf8().map_or(Ok(()), |text| {
        let advice = "--types can make the column binary";
        Err(format!("'{}' is not UTF-8, as text in Parquet has to be; {advice}", excerpt(text)))
    })
}

fn of_views(cells: Cells<'_>, nulls: Option<NullBuffer>, stored: &DataType) -> Result<ArrayRef, String> {
    let (is_text, cells) = (*stored == DataType::Utf8View, cells.compacted());
    if is_text {
        check_text(&cells)?;
    }
    let views = cells.iter().zip(&cells.spans).map(|(text, [start, _])| make_view(text, 0, *start)).collect();
    let buffers = [Buffer::from_vec(cells.bytes.into_owned())];
    // SAFETY: each view has just been made from the bytes that it points at, in the one buffer. If they are to be text,
    // they have been seen to be UTF-8. Arrow's own check of that takes a tenth of the time of a conversion.
    #[expect(unsafe_code)]
    Ok(unsafe {
        let array = BinaryViewArray::new_unchecked(views, buffers.into(), nulls);
        if is_text { Arc::new(array.to_string_view_unchecked()) } else { Arc::new(array) }
    })
}

fn nested(cells: &Cells<'_>, nulls: Option<NullBuffer>, kind: &Kind, stored: &DataType) -> Result<ArrayRef, String> {
    // The child that has every `step`th of `items`.
    let child = |items: &[Cell<'_>], (first, step): (usize, usize), kind: &Kind, stored: &DataType| {
        array(Series::unpack(kind, items.len() / step, |row| items[first + row * step])?, kind, stored)
    };
    let (mut items, mut lengths) = (Vec::new(), Vec::new());
    for (row, inner) in cells.iter().enumerate() {
        let start = items.len();
        items.extend(packed::cells(inner));
        if let Kind::Struct(members) = kind {
            items.resize((row + 1) * members.len(), Cell::Null);
        }
        lengths.push((items.len() - start) / if let Kind::Map(_) = kind { 2 } else { 1 });
    }
    let offsets = OffsetBuffer::from_lengths(lengths);
    let of_struct = |stored: &DataType, kinds: Vec<&Kind>, nulls| {
        let DataType::Struct(fields) = stored else { return Err(format!("{stored} is no struct")) };
        let children = fields.iter().zip(&kinds).enumerate();
        let children =
            children.map(|(index, (field, kind))| child(&items, (index, kinds.len()), kind, field.data_type()));
        StructArray::try_new(fields.clone(), children.collect::<Result<_, _>>()?, nulls)
            .map_err(|error| error.to_string())
    };
    let built: Result<ArrayRef, ArrowError> = match (kind, stored) {
        (Kind::List(item), DataType::List(field)) => {
            let values = child(&items, (0, 1), item, field.data_type())?;
            ListArray::try_new(field.clone(), offsets, values, nulls).map(|list| Arc::new(list) as _)
        }
        (Kind::Map(pair), DataType::Map(field, is_sorted)) => {
            let entries = of_struct(field.data_type(), pair.iter().collect(), None)?;
            MapArray::try_new(field.clone(), offsets, entries, nulls, *is_sorted).map(|map| Arc::new(map) as _)
        }
        (Kind::Struct(members), _) => {
            Ok(Arc::new(of_struct(stored, members.iter().map(|(_, kind)| kind).collect(), nulls)?))
        }
        _ => return Err(format!("{stored} cannot hold {kind}")),
    };
    built.map_err(|error| error.to_string())
}

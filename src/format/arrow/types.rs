//! Arrow's types as ours, and ours as Arrow's.
//!
//! Arrays are in one layout for each type: strings are views, and a decimal of up to 18 digits has 64 bits.

use std::sync::Arc;

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field as ArrowField, FieldRef, TimeUnit};
use parquet::basic::LogicalType;

use crate::value::typed::{Field, Kind};

const UUID: &str = "arrow.uuid";
const VARIANT: &str = "arrow.parquet.variant";

fn digits(unit: TimeUnit) -> Option<u8> {
    match unit {
        TimeUnit::Second => None,
        TimeUnit::Millisecond => Some(3),
        TimeUnit::Microsecond => Some(6),
        TimeUnit::Nanosecond => Some(9),
    }
}

/// `field` in the layout of its arrays. `adapt` may change the type of each leaf first.
pub(in crate::format) fn stored(field: &ArrowField, adapt: &mut dyn FnMut(&DataType) -> DataType) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::List(item) => DataType::List(stored(item, adapt)),
        DataType::Map(entries, is_sorted) => DataType::Map(stored(entries, adapt), *is_sorted),
        DataType::Struct(members) => DataType::Struct(members.iter().map(|member| stored(member, adapt)).collect()),
        leaf => match adapt(leaf) {
            DataType::Utf8 => DataType::Utf8View,
            DataType::Binary => DataType::BinaryView,
            DataType::Decimal128(precision @ ..=Kind::WORD_DIGITS, scale) => DataType::Decimal64(precision, scale),
            other => other,
        },
    };
    Arc::new(field.clone().with_data_type(data_type))
}

/// For each leaf of `field`, the annotation that its Arrow extension type stands for in Parquet.
pub(in crate::format) fn extension_annotations(field: &ArrowField) -> Vec<Option<LogicalType>> {
    use DataType::{FixedSizeBinary, FixedSizeList, LargeList, LargeUtf8, List, Map, Struct, Utf8, Utf8View};

    match (field.data_type(), field.extension_type_name()) {
        (List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _), _) => extension_annotations(item),
        (Struct(members), name) => {
            let of_member = |member: &FieldRef| match (name, &**member.name()) {
                (Some(VARIANT), "metadata") => vec![Some(LogicalType::variant(Some(1)))],
                _ => extension_annotations(member),
            };
            members.iter().flat_map(of_member).collect()
        }
        (FixedSizeBinary(16), Some(UUID)) => vec![Some(LogicalType::Uuid)],
        (Utf8 | LargeUtf8 | Utf8View, Some("arrow.json")) => vec![Some(LogicalType::Json)],
        _ => vec![None],
    }
}

/// The kind of a stored type, if it has one. It takes one of the `annotations` for each leaf.
pub(in crate::format) fn kind_of(
    stored: &DataType,
    annotations: &mut std::slice::Iter<'_, Option<LogicalType>>,
) -> Option<Kind> {
    let mut inner = |field: &FieldRef| kind_of(field.data_type(), annotations);
    match stored {
        DataType::List(item) => return Some(Kind::List(Box::new(inner(item)?))),
        DataType::Struct(members) => {
            let members = members.iter().map(|member| Some((member.name().clone(), inner(member)?)));
            return members.collect::<Option<_>>().map(Kind::Struct);
        }
        DataType::Map(entries, _) => {
            let Kind::Struct(pair) = inner(entries)? else { return None };
            return <[_; 2]>::try_from(pair).ok().map(|pair| Kind::Map(Box::new(pair.map(|(_, kind)| kind))));
        }
        _ => {}
    }
    let bits = stored.primitive_width().map_or(0, |bytes| (8 * bytes) as u8);
    Some(match (stored, annotations.next().and_then(Option::as_ref)) {
        (DataType::Null, _) => Kind::Null,
        (DataType::Boolean, _) => Kind::Bool,
        _ if stored.is_integer() => Kind::Int { bits, is_signed: stored.is_signed_integer() },
        _ if stored.is_floating() => Kind::Float { bits },
        (
            &(DataType::Decimal64(precision, scale)
            | DataType::Decimal128(precision, scale)
            | DataType::Decimal256(precision, scale)),
            _,
        ) => Kind::Decimal { precision, scale: scale.try_into().ok()? },
        (DataType::Date32, _) => Kind::Date,
        (DataType::Time32(unit) | DataType::Time64(unit), _) => Kind::Time { digits: digits(*unit)? },
        (DataType::Timestamp(unit, zone), _) => Kind::Timestamp { digits: digits(*unit)?, is_utc: zone.is_some() },
        (DataType::Utf8View, Some(LogicalType::Json)) => Kind::Json,
        (DataType::Utf8View, _) | (DataType::BinaryView, Some(LogicalType::Enum)) => Kind::Text,
        (DataType::FixedSizeBinary(16), Some(LogicalType::Uuid)) => Kind::Uuid,
        (DataType::BinaryView | DataType::FixedSizeBinary(_), _) => Kind::Binary,
        _ => return None,
    })
}

/// The stored type of a column that no file has declared. It adds the annotation of each leaf that its type lacks.
fn data_type(kind: &Kind, annotations: &mut Vec<Option<LogicalType>>) -> DataType {
    let mut field = |name: &str, kind: &Kind| ArrowField::new(name, data_type(kind, annotations), true);
    let unit =
        |digits: u8| [TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond][usize::from(digits / 3 - 1)];
    let leaf = match *kind {
        Kind::List(ref item) => return DataType::List(Arc::new(field("element", item))),
        Kind::Struct(ref members) => {
            return DataType::Struct(members.iter().map(|(name, kind)| field(name, kind)).collect());
        }
        Kind::Map(ref pair) => {
            let pair = vec![field("key", &pair[0]).with_nullable(false), field("value", &pair[1])];
            return DataType::Map(Arc::new(ArrowField::new_struct("key_value", pair, false)), false);
        }
        Kind::Null => DataType::Null,
        Kind::Bool => DataType::Boolean,
        Kind::Int { bits, is_signed } => {
            let signed = [DataType::Int8, DataType::Int16, DataType::Int32, DataType::Int64];
            let unsigned = [DataType::UInt8, DataType::UInt16, DataType::UInt32, DataType::UInt64];
            (if is_signed { signed } else { unsigned })[(bits / 8).ilog2() as usize].clone()
        }
        Kind::Float { bits: 16 } => DataType::Float16,
        Kind::Float { bits: 32 } => DataType::Float32,
        Kind::Float { .. } => DataType::Float64,
        Kind::Decimal { precision, scale } if kind.is_word() => DataType::Decimal64(precision, scale as i8),
        Kind::Decimal { precision: precision @ ..=Kind::MOST_DIGITS, scale } => {
            DataType::Decimal128(precision, scale as i8)
        }
        Kind::Decimal { precision, scale } => DataType::Decimal256(precision, scale as i8),
        Kind::Date => DataType::Date32,
        Kind::Time { digits: 3 } => DataType::Time32(unit(3)),
        Kind::Time { digits } => DataType::Time64(unit(digits)),
        Kind::Timestamp { digits, is_utc } => DataType::Timestamp(unit(digits), is_utc.then(|| "UTC".into())),
        Kind::Text | Kind::Json => DataType::Utf8View,
        Kind::Binary => DataType::BinaryView,
        Kind::Uuid => DataType::FixedSizeBinary(16),
    };
    annotations.push(match kind {
        Kind::Json => Some(LogicalType::Json),
        Kind::Uuid => Some(LogicalType::Uuid),
        _ => None,
    });
    leaf
}

impl Field {
    /// The field that its arrays are written as, and the annotations of its leaves.
    pub(crate) fn stored(&self) -> (ArrowField, Vec<Option<LogicalType>>) {
        let Some(declared) = &self.declared else {
            let mut annotations = Vec::new();
            return (
                ArrowField::new(&self.name, data_type(&self.kind, &mut annotations), self.is_nullable),
                annotations,
            );
        };
        (self.renamed(&declared.stored), declared.annotations.clone())
    }

    /// The field that a reader of Arrow is to see.
    pub(crate) fn original(&self) -> ArrowField {
        fn plain(field: &ArrowField, annotations: &mut std::slice::Iter<'_, Option<LogicalType>>) -> ArrowField {
            let (first, is_leaf) = (annotations.as_slice().first(), !field.data_type().is_nested());
            let mut inner = |field: &FieldRef| Arc::new(plain(field, annotations));
            let mut field = field.clone().with_data_type(match field.data_type() {
                DataType::List(item) => DataType::List(inner(item)),
                DataType::Map(entries, is_sorted) => DataType::Map(inner(entries), *is_sorted),
                DataType::Struct(members) => DataType::Struct(members.iter().map(inner).collect()),
                DataType::Utf8View => DataType::Utf8,
                DataType::BinaryView => DataType::Binary,
                DataType::Decimal64(precision, scale) => DataType::Decimal128(*precision, *scale),
                other => other.clone(),
            });
            let extension = match (first.and_then(Option::as_ref), field.data_type()) {
                (Some(LogicalType::Uuid), DataType::FixedSizeBinary(_)) => Some(UUID),
                (Some(LogicalType::Variant(_)), DataType::Struct(members)) => {
                    members.first().filter(|first| !first.data_type().is_nested()).map(|_| VARIANT)
                }
                _ => None,
            };
            if let Some(name) = extension {
                field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY, name);
            }
            if is_leaf {
                annotations.next();
            }
            field
        }
        let Some(original) = self.declared.as_ref().and_then(|declared| declared.original.as_ref()) else {
            let (stored, annotations) = self.stored();
            return plain(&stored, &mut annotations.iter());
        };
        // Only a dictionary that is written with its known values has them in their order.
        match self.declared.as_ref().and_then(|declared| declared.categories()) {
            Some(_) => self.renamed(original),
            None => self.renamed(&super::cast::changed(original, &|field| field.with_dict_is_ordered(false))),
        }
    }

    fn renamed(&self, field: &ArrowField) -> ArrowField {
        field.clone().with_name(&self.name).with_nullable(self.is_nullable)
    }
}

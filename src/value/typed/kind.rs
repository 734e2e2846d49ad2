//! The types of columns.

use std::fmt;

use crate::{Error, Result};

/// The type of a column. Times are counted in units that have `digits` decimals of a second: 3, 6 or 9.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// Every value is null.
    Null,
    Bool,
    Int {
        bits: u8,
        is_signed: bool,
    },
    Float {
        bits: u8,
    },
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Time {
        digits: u8,
    },
    Timestamp {
        digits: u8,
        is_utc: bool,
    },
    Text,
    /// Text that is a JSON value.
    Json,
    Binary,
    Uuid,
    List(Box<Self>),
    Struct(Vec<(String, Self)>),
    /// The types of the keys and the values.
    Map(Box<[Self; 2]>),
}

impl Kind {
    pub(crate) const INT: Self = Self::Int { bits: 64, is_signed: true };
    pub(crate) const FLOAT: Self = Self::Float { bits: 64 };
    /// The most digits of a decimal whose units fit a word, and of one that every reader of Parquet takes.
    pub(crate) const WORD_DIGITS: u8 = 18;
    pub(crate) const MOST_DIGITS: u8 = 38;

    /// Whether a value is held in 64 bits. Any other that is not nested is held as its text.
    #[inline]
    pub(crate) fn is_word(&self) -> bool {
        match self {
            Self::Decimal { precision, .. } => *precision <= Self::WORD_DIGITS,
            Self::Bool | Self::Int { .. } | Self::Float { .. } => true,
            _ => matches!(self, Self::Date | Self::Time { .. } | Self::Timestamp { .. }),
        }
    }

    #[inline]
    pub(crate) fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::Struct(_) | Self::Map(_))
    }

    /// The kinds of the values inside one of its own. An item of a list, or an entry of a map, is like a struct of those.
    pub(crate) fn members(&self) -> Vec<&Self> {
        match self {
            Self::List(item) => vec![item],
            Self::Map(pair) => pair.iter().collect(),
            Self::Struct(members) => members.iter().map(|(_, kind)| kind).collect(),
            _ => Vec::new(),
        }
    }

    /// The kinds in it that are not nested, in order.
    pub(crate) fn leaves(&self) -> Vec<&Self> {
        if self.is_nested() { self.members().into_iter().flat_map(Self::leaves).collect() } else { vec![self] }
    }

    /// Whether any bytes are its value as they stand.
    #[inline]
    pub(crate) fn is_string(&self) -> bool {
        matches!(self, Self::Text | Self::Json | Self::Binary)
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Int { .. } | Self::Float { .. } | Self::Decimal { .. })
    }

    pub(crate) fn is_instant(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp { .. })
    }

    /// The narrowest type that holds the values of both, if there is one. Text holds any value that is not nested.
    pub(crate) fn widened(&self, other: &Self) -> Option<Self> {
        use Kind::*;
        let digits = |kind: &Self| match *kind {
            Int { bits, is_signed } => Some((((1_u128 << (bits - u8::from(is_signed))).ilog10() + 1) as u8, 0)),
            Decimal { precision, scale } => Some((precision.saturating_sub(scale), scale)),
            _ => None,
        };
        Some(match (self, other) {
            (own, Null) | (Null, own) => own.clone(),
            _ if self == other => self.clone(),
            (&Int { bits, is_signed }, &Int { bits: other, is_signed: other_is_signed })
                if is_signed == other_is_signed =>
            {
                Int { bits: bits.max(other), is_signed }
            }
            (&Int { bits, is_signed: true }, &Int { bits: unsigned @ ..=32, .. })
            | (&Int { bits: unsigned @ ..=32, .. }, &Int { bits, is_signed: true }) => {
                Int { bits: bits.max(2 * unsigned), is_signed: true }
            }
            _ if let Some((one, two)) = digits(self).zip(digits(other)) => {
                let scale = one.1.max(two.1);
                let precision = (one.0.max(two.0) + scale).min(Self::MOST_DIGITS.max(one.0 + one.1).max(two.0 + two.1));
                Decimal { precision, scale }
            }
            _ if self.is_number() && other.is_number() => Self::FLOAT,
            (Date, own @ Timestamp { .. }) | (own @ Timestamp { .. }, Date) => own.clone(),
            (&Timestamp { digits, is_utc }, &Timestamp { digits: other, is_utc: other_is_utc }) => {
                (is_utc == other_is_utc).then_some(Timestamp { digits: digits.max(other), is_utc })?
            }
            (&Time { digits }, &Time { digits: other }) => Time { digits: digits.max(other) },
            (List(one), List(two)) => List(Box::new(one.widened(two)?)),
            (Map(one), Map(two)) => Map(Box::new([one[0].widened(&two[0])?, one[1].widened(&two[1])?])),
            (Struct(members), Struct(others)) => {
                let mut members = members.clone();
                for (name, kind) in others {
                    match members.iter_mut().find(|(own, _)| own == name) {
                        Some((_, own)) => *own = own.widened(kind)?,
                        None => members.push((name.clone(), kind.clone())),
                    }
                }
                Struct(members)
            }
            (Binary, Text) | (Text, Binary) => Binary,
            (Json, own) | (own, Json) if *own != Binary => Json,
            _ if [self, other].iter().all(|own| !own.is_nested() && *own != &Binary) => Text,
            _ => return None,
        })
    }

    /// Reads a type as `--types` spells it. `None` is a decimal with as many digits as its values need.
    pub(crate) fn parse(word: &str) -> Result<Option<Self>> {
        let word = word.to_ascii_lowercase().replace(' ', "");
        let sized =
            |prefix: &str| word.strip_prefix(prefix)?.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits));
        let decimal = || {
            let (precision, scale) = word.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
            let (precision, scale) = (precision.parse().ok()?, scale.parse().ok()?);
            ((1..=Self::MOST_DIGITS).contains(&precision) && scale <= precision)
                .then_some(Self::Decimal { precision, scale })
        };
        Ok(Some(match &*word {
            "text" | "string" => Self::Text,
            "binary" => Self::Binary,
            "bool" | "boolean" => Self::Bool,
            "int" | "integer" => Self::INT,
            "float" | "double" | "float64" => Self::FLOAT,
            "float32" => Self::Float { bits: 32 },
            "decimal" | "num" => return Ok(None),
            "date" => Self::Date,
            "time" => Self::Time { digits: 6 },
            "timestamp" => Self::Timestamp { digits: 6, is_utc: false },
            "timestamptz" => Self::Timestamp { digits: 6, is_utc: true },
            "uuid" => Self::Uuid,
            _ => (sized("int").map(|bits| Self::Int { bits, is_signed: true }))
                .or_else(|| sized("uint").map(|bits| Self::Int { bits, is_signed: false }))
                .or_else(decimal)
                .ok_or_else(|| {
                    Error::usage(format!(
                        "'{word}' is no type; --types takes text, binary, bool, int, int8 to int64, uint8 to uint64, \
                         float, float32, decimal, decimal(P,S) with P up to 38, date, time, timestamp, timestamptz and uuid"
                    ))
                })?,
        }))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool => f.write_str("bool"),
            Self::Int { bits, is_signed } => write!(f, "{}int{bits}", if *is_signed { "" } else { "u" }),
            Self::Float { bits } => write!(f, "float{bits}"),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::Date => f.write_str("date"),
            Self::Time { digits } => write!(f, "time({digits})"),
            Self::Timestamp { digits, is_utc } => write!(f, "timestamp{}({digits})", if *is_utc { "tz" } else { "" }),
            Self::Text => f.write_str("text"),
            Self::Json => f.write_str("json"),
            Self::Binary => f.write_str("binary"),
            Self::Uuid => f.write_str("uuid"),
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Struct(members) => {
                let members: Vec<_> = members.iter().map(|(name, kind)| format!("{name}: {kind}")).collect();
                write!(f, "struct<{}>", members.join(", "))
            }
            Self::Map(pair) => write!(f, "map<{}, {}>", pair[0], pair[1]),
        }
    }
}

/// A column that has a type.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) is_nullable: bool,
    /// The input's other metadata for this column, which is copied to the output.
    #[cfg(feature = "parquet")]
    pub(crate) declared: Option<std::sync::Arc<crate::value::typed::Declared>>,
}

impl Field {
    pub(crate) fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self {
            name: name.into(),
            kind,
            is_nullable: true,
            #[cfg(feature = "parquet")]
            declared: None,
        }
    }

    /// The same column, where a row may lack it.
    pub(crate) fn nullable(self) -> Self {
        Self { is_nullable: true, ..self }
    }

    /// Fails if both are durations, whose values are counts, and they count different units.
    pub(crate) fn check_unit(&self, other: &Self) -> Result<()> {
        #[cfg(feature = "parquet")]
        if let [Some(one), Some(two)] = [self, other].map(|field| field.declared.as_ref()?.duration_unit())
            && one != two
        {
            return Err(self.blame(format!("it has durations in {one} and in {two}; write them in one unit")));
        }
        let _ = other;
        Ok(())
    }

    /// Fails if it is a VARIANT, whose bytes are no value to compare, to compute with or to print.
    pub(crate) fn refuse_variant(&self) -> Result<()> {
        #[cfg(feature = "parquet")]
        if self.declared.as_ref().is_some_and(|own| own.has_variant()) {
            return Err(self.blame("a VARIANT can only be moved to Parquet; leave it out with --drop".into()));
        }
        Ok(())
    }

    /// Names the column in an error about one of its values.
    #[cold]
    pub(crate) fn blame(&self, why: String) -> Error {
        Error::data(format!("column {}: {why}", self.name))
    }
}

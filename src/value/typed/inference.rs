//! The one inference: the type of a column, and how its values are spelt, from what its cells have shown.
//!
//! Keys, tests, conversions and the names of folders all go by it.

use super::Kind;
use super::evidence::*;
use crate::value::Conventions;
use crate::value::number::Marks;
use crate::value::time::{self, Dates};

/// What all the values of a column are, but for the missing ones.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Class {
    /// It has no values, or nothing tells what they are.
    #[default]
    Unknown,
    Number,
    Time,
    TimeOfDay,
    Bool,
    Text,
}

impl std::fmt::Display for Class {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Unknown => "no values",
            Self::Number => "numbers",
            Self::Time => "times",
            Self::TimeOfDay => "times of day",
            Self::Bool => "booleans",
            Self::Text => "text",
        })
    }
}

/// Why the values of a column do not settle its type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ambiguity {
    DecimalMark,
    OrderOfDates,
    /// It has numbers such as `3.1` and `3.10`.
    Twins,
    /// It has nothing but marks such as `NA`, which can be a word too.
    OnlyMarks,
}

impl Ambiguity {
    /// What is open in the column `name`, and what settles that.
    pub(crate) fn explain(self, name: &str) -> String {
        match self {
            Self::DecimalMark => "its numbers can be read with a thousands mark or a decimal one; say which is decimal with --decimal-mark".into(),
            Self::OrderOfDates => "its dates can be read in more than one way; say which with --dates dmy or --dates mdy".into(),
            Self::Twins => format!("it has values like 3.1 and 3.10, which are one number but two versions; write {name}:num, {name}:version or {name}:text"),
            Self::OnlyMarks => "it has nothing but NA or None; say --null NA or --null None if that is a missing value, or --null '' if it is text".into(),
        }
    }
}

/// What the file of a column shows about decimal marks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Setting {
    pub(crate) separator: Option<u8>,
    /// Whether another of its columns has decimal commas, and whether all the cells of the file have been seen.
    pub(crate) has_decimal_commas: bool,
    pub(crate) is_complete: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Inference {
    pub(crate) class: Class,
    /// Its class; but for text, that of any numbers or times among it, which is unknown if it has both.
    pub(crate) seems: Class,
    pub(crate) doubt: Option<Ambiguity>,
    /// Whether it has integers or ISO dates, each of which has only one spelling.
    pub(crate) is_plain: bool,
    /// Whether it has a mark such as `NA`.
    pub(crate) has_marks: bool,
    pub(crate) marks: Marks,
    pub(crate) order: Option<Dates>,
    /// The [unit](time::unix_unit) of its numbers as Unix times, which is that of the longest.
    pub(crate) unit: Option<u8>,
}

impl Inference {
    pub(crate) fn of_class(class: Class) -> Self {
        Self { class, seems: class, ..Self::default() }
    }

    pub(crate) fn of_kind(kind: &Kind) -> Self {
        Self::of_class(match kind {
            _ if kind.is_number() => Class::Number,
            _ if kind.is_instant() => Class::Time,
            Kind::Time { .. } => Class::TimeOfDay,
            Kind::Bool => Class::Bool,
            Kind::Null => Class::Unknown,
            _ => Class::Text,
        })
    }
}

impl Evidence {
    fn has(&self, facts: u32) -> bool {
        self.facts & facts != 0
    }

    fn is_only(&self, sorts: u32) -> bool {
        self.seen != 0 && self.seen & !sorts == 0
    }

    pub(crate) fn has_values(&self) -> bool {
        self.seen != 0
    }

    /// Whether it has numbers alone, and some can only have a decimal comma.
    pub(crate) fn has_decimal_commas(&self) -> bool {
        self.is_only(NUMBER) && self.has(ONLY_COMMA)
    }

    /// Whether it has a number that JSON cannot hold.
    pub(crate) fn has_infinity(&self) -> bool {
        self.seen & INFINITY != 0
    }

    /// Takes over how `other`, which has these cells and more, has shown their numbers and dates to be spelt.
    pub(crate) fn adopt_spelling(&mut self, other: &Inference) {
        self.facts |= match other.marks {
            Marks::Seen(b'.') => ONLY_POINT,
            Marks::Seen(_) => ONLY_COMMA | GROUPED_BY_POINTS,
            Marks::CommaLikely if !self.has(ONLY_POINT) => ONLY_COMMA | SHOWN_COMMA,
            _ => 0,
        };
        self.facts |= other.order.map_or(0, |order| if order == Dates::DayFirst { DAY_FIRST } else { MONTH_FIRST });
    }

    fn marks(&self, setting: Setting, conventions: &Conventions) -> Marks {
        let is_open = matches!(setting.separator, Some(b';' | b'\t'));
        match (conventions.decimal_mark, self.has(ONLY_POINT), self.has(ONLY_COMMA)) {
            _ if self.has(UNQUOTED) => Marks::Given(b'.'),
            (Some(mark), ..) => Marks::Given(mark),
            (_, false, true) if self.has(GROUPED_BY_POINTS) => Marks::Seen(b','),
            (_, false, true) if is_open || self.currencies != 0 || self.has(SHOWN_COMMA) => Marks::CommaLikely,
            (_, true, false) => Marks::Seen(b'.'),
            (_, true, true) if is_open => Marks::Open,
            (_, false, false) if setting.has_decimal_commas => Marks::CommaLikely,
            (_, false, false) if setting.separator == Some(b';') && !setting.is_complete => Marks::Open,
            _ => Marks::Point,
        }
    }

    fn class(&self) -> Class {
        let is_id = self.seen == INTEGER && self.has(HUGE) && !self.has(IN_JSON);
        match self.seen {
            // The strings of JSON are text, unless other values show that they stand for missing ones.
            0 if self.has(MARK) && self.has(IN_JSON) && !self.has(UNQUOTED) => Class::Text,
            0 => Class::Unknown,
            _ if self.is_only(NUMBER) && self.seen != INFINITY && !is_id && self.currencies.count_ones() < 2 => {
                Class::Number
            }
            _ if self.is_only(TIME) => Class::Time,
            TIME_OF_DAY => Class::TimeOfDay,
            BOOL => Class::Bool,
            _ => Class::Text,
        }
    }

    pub(crate) fn inference(&self, setting: Setting, conventions: &Conventions) -> Inference {
        let (class, marks) = (self.class(), self.marks(setting, conventions));
        let among_text =
            [(NUMBER & !INFINITY | CODE, Class::Number), (TIME, Class::Time), (TIME_OF_DAY, Class::TimeOfDay)];
        let seems = match among_text.into_iter().filter(|(sorts, _)| self.seen & sorts != 0).collect::<Vec<_>>()[..] {
            [] => class,
            [(_, only)] => only,
            _ => Class::Unknown,
        };
        let has_open_marks = match marks {
            Marks::Point => self.has(ONLY_COMMA | OPEN_COMMA),
            Marks::CommaLikely => self.has(OPEN_POINT),
            Marks::Open => self.has(ONLY_COMMA | OPEN_COMMA | OPEN_POINT),
            _ => false,
        };
        let has_open_order = match [DAY_FIRST, MONTH_FIRST].map(|order| self.has(order)) {
            [false, false] => self.has(OPEN_ORDER),
            [day_first, month_first] => day_first && month_first,
        };
        let doubt = match class {
            Class::Number if has_open_marks => Some(Ambiguity::DecimalMark),
            Class::Number if self.has_twins() && marks.usual() == b'.' && !self.has(IN_JSON) => Some(Ambiguity::Twins),
            Class::Time if has_open_order || self.has(SHORT_YEAR) => Some(Ambiguity::OrderOfDates),
            Class::Unknown if self.has(WORD_MARK) => Some(Ambiguity::OnlyMarks),
            _ => None,
        };
        let order = [(DAY_FIRST, Dates::DayFirst), (MONTH_FIRST, Dates::MonthFirst)]
            .into_iter()
            .find(|(own, _)| self.has(*own));
        let has_unit = class == Class::Number && conventions.dates == Some(Dates::Unix);
        Inference {
            class,
            seems,
            doubt,
            is_plain: matches!(self.seen, INTEGER | DATE) && !self.has(UNUSUAL | HUGE),
            has_marks: self.has(MARK),
            marks,
            order: order.map(|(_, order)| order),
            unit: has_unit.then(|| time::unix_unit(self.extents[0].whole)),
        }
    }

    /// Whether some cells have to be rewritten before they can be parsed as its type. That leaves out the times that a reader of
    /// JSON would understand as they are, if it is `for_json`.
    pub(crate) fn needs_respelling(&self, inference: &Inference, conventions: &Conventions, for_json: bool) -> bool {
        let depends_on_options = conventions.dates.is_some() || conventions.zone.is_some() || inference.order.is_some();
        self.has(NULL_MARK)
            || match inference.class {
                _ if inference.doubt.is_some() => false,
                Class::Text => false,
                _ if self.has(MARK) => true,
                Class::Number => self.seen & SPELT != 0 || inference.marks.usual() == b',',
                Class::Time => (depends_on_options || !for_json) && (self.has(UNUSUAL) || conventions.zone.is_some()),
                Class::TimeOfDay => !for_json,
                Class::Bool | Class::Unknown => false,
            }
    }

    /// The decimal that holds all its numbers, if they have no exponent.
    pub(crate) fn decimal(&self, marks: Marks) -> Option<Kind> {
        let Extent { whole, scale } = self.extents[usize::from(marks.usual() == b',')];
        let precision = [Kind::WORD_DIGITS, Kind::MOST_DIGITS].into_iter().find(|&most| whole + scale <= most.into());
        precision.map(|precision| Kind::Decimal { precision, scale: scale as u8 })
    }

    fn kind_of_numbers(&self, marks: Marks) -> Option<Kind> {
        let Extent { whole, scale } = self.extents[usize::from(marks.usual() == b',')];
        let decimal = self.decimal(marks).filter(|_| self.seen & (EXPONENT | INFINITY) == 0);
        if scale == 0
            && self.seen & (EXPONENT | INFINITY) == 0
            && !self.has(HUGE)
            && (whole <= 18 || self.seen == INTEGER)
        {
            Some(Kind::INT)
        } else if self.seen == INTEGER || self.has(NO_FLOAT) || decimal.as_ref().is_some_and(Kind::is_word) {
            decimal
        } else {
            Some(Kind::FLOAT)
        }
    }

    /// The type that holds numbers which a job has computed.
    pub(crate) fn kind_of_figures(&self) -> Kind {
        self.kind_of_numbers(Marks::Point).unwrap_or(Kind::Text)
    }

    /// The type that holds its values, once they have been [respelt](Self::needs_respelling).
    pub(crate) fn kind(&self, inference: &Inference, conventions: &Conventions) -> Kind {
        let digits = if self.has(NANOS) { 9 } else { 6 };
        let kind = match (inference.class, self.seen) {
            _ if inference.doubt.is_some() => None,
            (Class::Number, _) => self.kind_of_numbers(inference.marks),
            (Class::Bool, _) => Some(Kind::Bool),
            (Class::TimeOfDay, _) => Some(Kind::Time { digits }),
            (Class::Time, DATE) => Some(Kind::Date),
            (Class::Time, _) if !(self.has(NANOS) && self.has(FAR)) => {
                Some(Kind::Timestamp { digits, is_utc: self.seen & ZONED_TIME != 0 || conventions.zone.is_some() })
            }
            (_, LIST) if !self.has(MARK) => {
                Some(Kind::List(Box::new(self.item.as_ref().map_or(Kind::Text, |item| item.kind_as_spelt()))))
            }
            (_, OBJECT) if !self.has(MARK) => {
                self.members().filter(|members| !members.is_empty()).and_then(|members| {
                    let typed =
                        |(name, own): (&[u8], &Self)| Some((str::from_utf8(name).ok()?.into(), own.kind_as_spelt()));
                    members.into_iter().map(typed).collect::<Option<_>>().map(Kind::Struct)
                })
            }
            _ => None,
        };
        kind.unwrap_or(if self.has(UNQUOTED) && inference.class == Class::Text { Kind::Json } else { Kind::Text })
    }

    /// The same for values that cannot be respelt: those inside others, and the names of folders.
    pub(crate) fn kind_as_spelt(&self) -> Kind {
        let conventions = Conventions::default();
        let inference = self.inference(Setting::default(), &conventions);
        match self.needs_respelling(&inference, &conventions, false) {
            true if self.has(UNQUOTED) => Kind::Json,
            true => Kind::Text,
            false => self.kind(&inference, &conventions),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cells;

    /// The type of the cells between the bars, or why it is ambiguous. It is the same in any order, and one by one or all at once.
    fn inferred(cells: &str, separator: u8) -> String {
        let (cells, conventions) = (cells.split('|').collect::<Vec<_>>(), Conventions::default());
        let describe = |evidence: Evidence| {
            let setting = Setting { separator: Some(separator), is_complete: true, ..Setting::default() };
            let inference = evidence.inference(setting, &conventions);
            inference.doubt.map_or(evidence.kind(&inference, &conventions).to_string(), |doubt| format!("{doubt:?}"))
        };
        let (mut together, mut merged) = (Evidence::default(), Evidence::default());
        together.add_texts(&Cells::written(cells.len(), |row, out| out.extend(cells[row].bytes())), &conventions);
        for cell in cells.iter().rev() {
            let mut own = Evidence::default();
            own.add_text(cell.as_bytes(), &conventions);
            merged.merge(own, 1);
        }
        let [together, merged] = [together, merged].map(describe);
        assert_eq!(together, merged, "{cells:?}");
        together
    }

    #[test]
    fn all_the_cells_give_the_type() {
        for (cells, expected) in [
            ("9|NA||-10", "int64"),
            ("9.95|2,300.00|$5|(3.10)", "decimal(18,2)"),
            ("1.234.567|1.200", "int64"),
            ("12%|0.5", "decimal(18,2)"),
            ("1e-7|2.50", "float64"),
            ("3.1|2.50|1.0|1", "decimal(18,2)"),
            ("3.1|3.10", "Twins"),
            ("1,200|850", "DecimalMark"),
            ("True|false|NULL", "bool"),
            ("2026-03-14|N/A", "date"),
            ("25/12/2025|03/04/2026|Mar 14, 2026", "date"),
            ("03/04/2026", "OrderOfDates"),
            ("25/12/2025|12/25/2025", "OrderOfDates"),
            ("2026-03-14|2026-03-14 10:00", "timestamp(6)"),
            ("2026-03-14T10:00:00+01:00", "timestamptz(6)"),
            ("9:30|10:15:07|3:05 PM", "time(6)"),
            ("NA", "OnlyMarks"),
        ] {
            assert_eq!(inferred(cells, b','), expected, "{cells}");
        }
        let texts = "7|007 1234567890123456789012345 +4712345678 10e2|1000 192.168.100.200 2026-03 1.2.10 12345-6 9|lobby NA|EU 1:2 25:10";
        texts.split(' ').for_each(|cells| assert_eq!(inferred(cells, b','), "text", "{cells}"));
        assert_eq!(inferred("3,50|1,250", b';'), "decimal(18,3)");
        assert_eq!(inferred("3,50|1.250", b';'), "DecimalMark");
    }
}

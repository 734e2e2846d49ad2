//! The rows of a result as a column like any other.
//!
//! Neighbouring cells that come from one input of a step are a *fragment*, which is a column of that input. So they cross a
//! shuffle, or wait in a hash table, as one piece that is already written.

use std::sync::Arc;

use super::column::{ColumnId, Columns, Form, Node, StepId};
use super::read::Part;
use super::relation::{Item, Relation};
use crate::Format;
use crate::format::text::{Label, RowWriter};
use crate::value::typed::{Kind, packed};

/// What rows are written as.
#[derive(Clone)]
pub(crate) enum Target {
    /// CSV and its like. A field of a file in the same dialect may keep the quotes that it does not need.
    Delimited {
        dialect: RowWriter,
        keeps_quotes: bool,
    },
    Json,
    /// [Packed](packed) cells. In a result, a number has only the digits that are printed.
    Packed {
        is_result: bool,
    },
}

#[derive(Clone)]
pub(super) enum Piece {
    /// A column, and for JSON what comes before its value.
    Cell(ColumnId, Vec<u8>),
    /// Several cells that are written already, and what stands for them in a row that lacks their side of a join.
    Fragment(ColumnId, Vec<u8>),
    /// Any number of packed cells of text. Unless they are a tail, none is as one that is empty.
    Cells { column: ColumnId, is_tail: bool },
}

impl Piece {
    fn column(&self) -> ColumnId {
        match *self {
            Self::Cell(column, _) | Self::Fragment(column, _) | Self::Cells { column, .. } => column,
        }
    }
}

#[derive(Clone)]
pub(crate) struct RowFormat {
    pub(super) target: Target,
    pub(super) pieces: Vec<Piece>,
    pub(super) extent: Extent,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Fragment,
    /// A whole row, without a line end or with one.
    Record,
    Line,
}

impl RowFormat {
    /// The packed cells of `columns`, with nothing lost.
    pub(super) fn carrying(columns: &[ColumnId]) -> Self {
        let pieces = columns.iter().map(|&column| Piece::Cell(column, Vec::new())).collect();
        Self { target: Target::Packed { is_result: false }, pieces, extent: Extent::Record }
    }
}

impl Target {
    /// That of `relation` in its own format.
    pub(crate) fn of(relation: &Relation) -> Self {
        match relation.dialect.format() {
            Format::JsonLines => Self::Json,
            Format::Parquet => Self::Packed { is_result: true },
            _ => Self::Delimited { dialect: relation.dialect, keeps_quotes: relation.keeps_quotes },
        }
    }
}

/// Makes the column of the rows that the step `top` gives.
struct Builder<'b> {
    columns: &'b mut Columns,
    relation: &'b Relation,
    target: Target,
    top: StepId,
}

impl Columns {
    /// The column that has each row of `step` as `target` writes it, with any line end.
    pub(crate) fn row(&mut self, step: StepId, relation: &Relation, target: Target) -> ColumnId {
        Builder { columns: self, relation, target, top: step }.whole(Extent::Line)
    }

    /// The same in the format of `relation`, and with no line end.
    pub(super) fn record(&mut self, step: StepId, relation: &Relation) -> ColumnId {
        match relation.is_json() {
            true => self.object(step, relation),
            false => Builder { columns: self, relation, target: Target::of(relation), top: step }.whole(Extent::Record),
        }
    }

    /// The column that has each row of `step` as a JSON object.
    pub(crate) fn object(&mut self, step: StepId, relation: &Relation) -> ColumnId {
        if let Some(verbatim) = relation.verbatim.filter(|own| own.format == Format::JsonLines) {
            return verbatim.text;
        }
        let object = Builder { columns: self, relation, target: Target::Json, top: step }.whole(Extent::Record);
        self[object].form = Form::Json;
        object
    }
}

impl Builder<'_> {
    fn whole(mut self, extent: Extent) -> ColumnId {
        let (pieces, mut step) = (self.pieces(), self.top);
        // It is a column of the first step that has all its cells; but a side of a join may be absent from a row.
        while let [first, rest @ ..] = &pieces[..]
            && let Some(input) = self.input_with(first, step).filter(|_| self.columns.input_count(step) == 1)
            && rest.iter().all(|piece| self.input_with(piece, step) == Some(input))
        {
            step = input;
        }
        self.add(step, &pieces, extent)
    }

    fn pieces(&mut self) -> Vec<Piece> {
        let (columns, mut pieces) = (&mut *self.columns, Vec::new());
        for item in &self.relation.items {
            pieces.push(match item {
                Item::Column(named) => {
                    let name = crate::value::text::as_text(named.name.trim_ascii());
                    let name = if name.is_empty() && !self.relation.has_header {
                        (&columns[named.column].name).into()
                    } else {
                        name
                    };
                    let label = matches!(self.target, Target::Json)
                        .then(|| [b",", &Label::new(name.as_bytes()).0[..], b":"].concat());
                    Piece::Cell(columns[named.column].rounded.unwrap_or(named.column), label.unwrap_or_default())
                }
                Item::Members(members) => Piece::Fragment(members.fragment(columns), Vec::new()),
                Item::Fields { source, dropped, .. } => Piece::Cells {
                    column: columns.read(*source, b"record", Part::Fields(dropped.clone())),
                    is_tail: false,
                },
                &Item::Tail(column) => Piece::Cells { column, is_tail: true },
                Item::Unknown(_) => continue,
            });
        }
        pieces
    }

    /// The input of `step` that can write `piece`.
    fn input_with(&self, piece: &Piece, step: StepId) -> Option<StepId> {
        let column = &self.columns[piece.column()];
        // A value that JSON may not hold is an error only if its row is in the result.
        let is_sure = |kind: &Kind| kind.is_word() && !matches!(kind, Kind::Float { .. });
        let may_fail = matches!(self.target, Target::Json) && column.kind().is_some_and(|kind| !is_sure(kind));
        let way = self.columns.way_from(column.step).take_while(|&own| own != step);
        way.last().filter(|_| !may_fail && !matches!(piece, Piece::Cells { is_tail: true, .. }))
    }

    /// Adds the column of `step` that has `pieces`.
    fn add(&mut self, step: StepId, pieces: &[Piece], extent: Extent) -> ColumnId {
        let inputs: Vec<_> = pieces.iter().map(|piece| (self.input_with(piece, step), piece)).collect();
        let mut own = Vec::new();
        for run in inputs.chunk_by(|one, two| one.0 == two.0) {
            let pieces = run.iter().map(|(_, piece)| (*piece).clone());
            match run[0].0 {
                Some(input) => own.push(self.fragment(input, &pieces.collect::<Vec<_>>())),
                None => own.extend(pieces),
            }
        }
        if let (Extent::Fragment, [Piece::Fragment(only, _)]) = (extent, &own[..])
            && self.columns.input_count(step) < 2
        {
            return *only;
        }
        let operands = own.iter().map(Piece::column).collect();
        let node = Node::Row(Arc::new(RowFormat { target: self.target.clone(), pieces: own, extent }));
        self.columns.derive(step, Form::Written, node, operands)
    }

    fn fragment(&mut self, step: StepId, pieces: &[Piece]) -> Piece {
        let blank = match &self.target {
            Target::Delimited { dialect, .. } => vec![dialect.separator(); pieces.len() - 1],
            Target::Packed { .. } => vec![packed::NULL; pieces.len()],
            Target::Json if self.relation.omits_absent => Vec::new(),
            Target::Json => {
                let null = |piece: &Piece| {
                    if let Piece::Cell(_, label) = piece { [label, &b"null"[..]].concat() } else { Vec::new() }
                };
                pieces.iter().flat_map(null).collect()
            }
        };
        Piece::Fragment(self.add(step, pieces, Extent::Fragment), blank)
    }
}

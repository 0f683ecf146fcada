//! The tally of a run, and its table.

use std::{collections::HashMap, fmt};

use vkcuda::{Format, Shape};

use super::{
    case::{Case, Subject},
    rig::Outcome,
};

/// A column of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Image(Shape),
    LinearImage,
    Buffer,
}

impl Kind {
    pub fn all() -> impl Iterator<Item = Self> {
        Shape::ALL.iter().copied().map(Self::Image).chain([Self::LinearImage, Self::Buffer])
    }

    fn of(subject: &Subject) -> Self {
        match subject {
            Subject::Image(desc) if desc.is_linear() => Self::LinearImage,
            Subject::Image(desc) => Self::Image(desc.shape()),
            Subject::Buffer(_) => Self::Buffer,
        }
    }

    fn heading(self) -> String {
        match self {
            Self::Image(shape) => format!("{shape:?}"),
            Self::LinearImage => "Linear".into(),
            Self::Buffer => "Buffer".into(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub exact: u64,
    pub refused: u64,
    pub failed: u64,
}

#[derive(Debug)]
pub struct Failure {
    pub number: u64,
    pub case: Case,
    pub faults: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Report {
    cells: HashMap<(Kind, Format), Tally>,
    total: Tally,
    /// In the order in which they ended.
    pub failures: Vec<Failure>,
}

impl Report {
    pub fn add(&mut self, number: u64, case: Case, outcome: Outcome) {
        let cell = self.cells.entry((Kind::of(&case.subject), case.subject.format())).or_default();
        for tally in [cell, &mut self.total] {
            match outcome {
                Outcome::Exact => tally.exact += 1,
                Outcome::Refused(_) => tally.refused += 1,
                Outcome::Failed(_) => tally.failed += 1,
            }
        }
        if let Outcome::Failed(faults) = outcome {
            self.failures.push(Failure { number, case, faults });
        }
    }

    /// The sum of the cells that `includes` picks.
    pub fn tally(&self, includes: impl Fn(Kind, Format) -> bool) -> Tally {
        let cells = self.cells.iter().filter(|((kind, format), _)| includes(*kind, *format));
        cells.fold(Tally::default(), |sum, (_, cell)| Tally {
            exact: sum.exact + cell.exact,
            refused: sum.refused + cell.refused,
            failed: sum.failed + cell.failed,
        })
    }

    pub fn total(&self) -> Tally {
        self.total
    }
}

fn row(f: &mut fmt::Formatter<'_>, name: &str, cell: impl Fn(Kind) -> String) -> fmt::Result {
    let cells: String = Kind::all().map(|kind| format!("{:>10}", cell(kind))).collect();
    writeln!(f, "{name:<13}{cells}")
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        row(f, "", Kind::heading)?;
        for &format in Format::ALL.iter().filter(|&&format| self.cells.keys().any(|cell| cell.1 == format)) {
            row(f, &format.to_string(), |kind| match self.cells.get(&(kind, format)) {
                None => ".".into(),
                Some(Tally { failed: failed @ 1.., .. }) => format!("FAIL {failed}"),
                Some(Tally { exact: 0, .. }) => "refused".into(),
                Some(Tally { exact, .. }) => exact.to_string(),
            })?;
        }
        writeln!(f)?;
        let column = |wanted| self.tally(|kind, _| kind == wanted);
        row(f, "exact", |kind| column(kind).exact.to_string())?;
        row(f, "refused", |kind| column(kind).refused.to_string())?;
        row(f, "failed", |kind| column(kind).failed.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "case {}: {}", self.number, self.case)?;
        self.faults.iter().try_for_each(|fault| write!(f, "\n  {fault}"))
    }
}

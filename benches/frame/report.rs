//! Prints each figure as it comes, and keeps it for the JSON.

use serde_json::{Map, Value, json};

/// A column's key in the JSON, which is also its heading, and its width.
pub type Column = (&'static str, usize);

pub struct Report {
    is_json: bool,
    gpu: Option<String>,
    tables: Vec<(&'static str, Vec<Value>)>,
    columns: &'static [Column],
    targets: Vec<Target>,
}

struct Target {
    what: String,
    figure: f64,
    relation: &'static str,
    limit: f64,
    is_met: bool,
}

impl Report {
    pub fn new(is_json: bool) -> Self {
        Self { is_json, gpu: None, tables: Vec::new(), columns: &[], targets: Vec::new() }
    }

    fn say(&self, line: &str) {
        if self.is_json { eprintln!("{line}") } else { println!("{line}") }
    }

    pub fn name_gpu(&mut self, name: &str) {
        self.say(name);
        self.gpu = Some(name.to_owned());
    }

    /// Starts the table that the next rows go to.
    pub fn table(&mut self, name: &'static str, columns: &'static [Column]) {
        let headings: String = columns.iter().map(|(key, width)| format!("{key:>width$} ")).collect();
        self.say(&format!("\n{name}\n{}", headings.trim_end()));
        self.tables.push((name, Vec::new()));
        self.columns = columns;
    }

    pub fn row(&mut self, cells: &[Value]) {
        assert_eq!(cells.len(), self.columns.len());
        let (mut line, mut row) = (String::new(), Map::new());
        for (cell, &(key, width)) in cells.iter().zip(self.columns) {
            line += &match cell {
                Value::String(text) => format!("{text:>width$} "),
                Value::Number(number) if number.is_f64() => format!("{:>width$.1} ", number.as_f64().unwrap_or(0.0)),
                Value::Null => format!("{:>width$} ", "-"),
                other => format!("{:>width$} ", other.to_string()),
            };
            row.insert(key.to_owned(), cell.clone());
        }
        self.say(line.trim_end());
        self.tables.last_mut().expect("a table has begun").1.push(row.into());
    }

    pub fn at_most(&mut self, what: impl Into<String>, figure: f64, limit: f64) {
        self.targets.push(Target { what: what.into(), figure, relation: "at most", limit, is_met: figure <= limit });
    }

    pub fn at_least(&mut self, what: impl Into<String>, figure: f64, limit: f64) {
        self.targets.push(Target { what: what.into(), figure, relation: "at least", limit, is_met: figure >= limit });
    }

    pub fn finish(self) {
        self.say("\ntargets");
        let mut targets = Vec::new();
        for Target { what, figure, relation, limit, is_met } in &self.targets {
            let verdict = if *is_met { "met" } else { "MISSED" };
            self.say(&format!("{verdict:6} {figure:8.2}  {relation:8} {limit:<4}  {what}"));
            targets.push(json!({"what": what, "figure": figure, "relation": relation, "limit": limit, "met": is_met}));
        }
        if self.is_json {
            let tables: Map<_, _> = self.tables.into_iter().map(|(name, rows)| (name.into(), rows.into())).collect();
            println!("{:#}", json!({"version": 1, "gpu": self.gpu, "tables": tables, "targets": targets}));
        }
    }
}

//! Laying out the cells of a table as records with named columns.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use proto::v1::find_response::Record;
use serde::Deserialize;

use super::Error;

/// Spans let a few bytes of HTML stand for a vast table, so its size is limited as it is laid out.
const MOST_CELLS: usize = 5_000_000;
const MOST_BYTES: usize = 256 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row {
    is_in_head: bool,
    /// Whether it is the first of a `<thead>`, `<tbody>` or `<tfoot>`. No cell spans from one into the next.
    starts_group: bool,
    cells: Vec<Cell>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cell {
    text: String,
    /// Whether it is a header that does not say that it is its row's.
    is_column_header: bool,
    columns: usize,
    /// 0 stands for the rest of the group.
    rows: usize,
    /// Its `aria-colindex`, which counts from 1, or else 0.
    position: usize,
}

pub(super) struct Table {
    pub columns: Vec<String>,
    pub records: Vec<Record>,
}

/// The cell at each column of one row. A cell that spans is at each place that it covers.
type Line<'a> = BTreeMap<usize, &'a Cell>;

pub(super) fn lay_out(rows: &[Row]) -> Result<Table, Error> {
    let lines = place_cells(rows)?;
    let used: BTreeSet<usize> = lines.iter().flat_map(|line| line.keys().copied()).collect();
    if used.len() * lines.len() > MOST_CELLS {
        return Err(too_large());
    }
    let (head, body) = lines.split_at(header_rows(rows));
    let texts = |line: &Line| -> Vec<String> {
        let text_at = |column| line.get(column).map_or(String::new(), |cell| cell.text.clone());
        used.iter().map(text_at).collect()
    };
    let head_texts: HashSet<_> = head.iter().map(texts).collect();
    let mut records = Vec::new();
    for (line, row) in body.iter().zip(&rows[head.len()..]) {
        let cells = texts(line);
        // Long tables repeat their header among their rows, or below them.
        let repeats_head = is_header(row) && head_texts.contains(&cells);
        if !line.is_empty() && !repeats_head {
            records.push(Record { cells });
        }
    }
    let columns = distinct(used.iter().map(|column| heading(head, *column)));
    Ok(Table { columns, records })
}

fn place_cells(rows: &[Row]) -> Result<Vec<Line<'_>>, Error> {
    let mut lines = Vec::new();
    // For each column that a cell reaches down in, this has the cell and the index of the first row below it.
    let mut reaching: BTreeMap<usize, (&Cell, usize)> = BTreeMap::new();
    let mut cells = 0;
    let mut bytes = 0;
    for (index, row) in rows.iter().enumerate() {
        reaching.retain(|_, (_, end)| !row.starts_group && *end > index);
        let mut column = 0;
        for cell in &row.cells {
            column = column.max(cell.position.saturating_sub(1));
            while reaching.contains_key(&column) {
                column += 1;
            }
            let end = if cell.rows == 0 { rows.len() } else { index + cell.rows };
            for covered in column..column + cell.columns {
                reaching.entry(covered).or_insert((cell, end));
            }
            column += cell.columns;
            if cells + reaching.len() > MOST_CELLS {
                return Err(too_large());
            }
        }
        let line: Line = reaching.iter().map(|(column, (cell, _))| (*column, *cell)).collect();
        cells += line.len();
        bytes += line.values().map(|cell| cell.text.len()).sum::<usize>();
        if cells > MOST_CELLS || bytes > MOST_BYTES {
            return Err(too_large());
        }
        lines.push(line);
    }
    Ok(lines)
}

fn too_large() -> Error {
    let mebibytes = MOST_BYTES >> 20;
    Error::Invalid(format!("the table has over {MOST_CELLS} cells or {mebibytes} MiB"))
}

/// Only the corner above the row headers, or above a column of checkboxes, may be a plain cell.
fn is_header(row: &Row) -> bool {
    let Some((corner, others)) = row.cells.split_first() else {
        return false;
    };
    let has_corner = corner.text.is_empty() && !others.is_empty();
    (corner.is_column_header || has_corner) && others.iter().all(|cell| cell.is_column_header)
}

fn header_rows(rows: &[Row]) -> usize {
    let in_head = rows.iter().take_while(|row| row.is_in_head).count();
    if in_head > 0 {
        return in_head;
    }
    // A row of one wide header below the names of the columns is the title of a section.
    let is_title = |index: usize, row: &Row| index > 0 && row.cells.len() == 1 && rows[index - 1].cells.len() > 1;
    let leading = rows.iter().enumerate();
    leading
        .take_while(|(index, row)| is_header(row) && !is_title(*index, row))
        .count()
}

/// The texts of the headers above a column, from the top down, on one line.
fn heading(head: &[Line], column: usize) -> String {
    let mut cells: Vec<&Cell> = head.iter().filter_map(|line| line.get(&column).copied()).collect();
    cells.dedup_by(|a, b| std::ptr::eq(*a, *b));
    let words: Vec<_> = cells.iter().flat_map(|cell| cell.text.split_whitespace()).collect();
    words.join(" ")
}

/// Names a column without a heading by its number, and numbers the headings that repeat.
fn distinct(headings: impl Iterator<Item = String>) -> Vec<String> {
    let headings: Vec<_> = headings.collect();
    let mut taken: HashSet<String> = headings.iter().cloned().collect();
    let mut last_numbers: BTreeMap<String, usize> = BTreeMap::new();
    let mut names = Vec::new();
    for (index, heading) in headings.iter().enumerate() {
        let stem = if heading.is_empty() { "column" } else { heading };
        let number = last_numbers.entry(heading.clone()).or_insert(0);
        if *number == 0 && !heading.is_empty() {
            *number = 1;
            names.push(heading.clone());
            continue;
        }
        *number = if heading.is_empty() {
            index.max(*number)
        } else {
            *number
        } + 1;
        while !taken.insert(format!("{stem} {number}")) {
            *number += 1;
        }
        names.push(format!("{stem} {number}"));
    }
    names
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn row(cells: Vec<(String, bool, usize, usize)>) -> Row {
        let cell = |(text, is_column_header, columns, rows)| Cell {
            text,
            is_column_header,
            columns,
            rows,
            position: 0,
        };
        Row {
            is_in_head: false,
            starts_group: false,
            cells: cells.into_iter().map(cell).collect(),
        }
    }

    #[test]
    fn a_vast_table_is_refused() {
        let mut rows = vec![row(vec![("x".repeat(1 << 20), false, 100, 0)])];
        rows.extend((0..2).map(|_| row(Vec::new())));
        assert!(lay_out(&rows[..2]).is_ok());
        assert!(lay_out(&rows).is_err());
    }

    proptest! {
        #![proptest_config(util::seeded())]

        #[test]
        fn columns_are_distinct_and_records_are_full(
            rows in prop::collection::vec(
                prop::collection::vec(("|a|a 2|column 1|column", prop::bool::weighted(0.8), 1..3_usize, 0..3_usize), 0..5),
                0..5,
            ),
        ) {
            let rows: Vec<_> = rows.into_iter().map(row).collect();
            let Table { columns, records } = lay_out(&rows).unwrap();
            let names: HashSet<_> = columns.iter().filter(|name| !name.is_empty()).collect();
            prop_assert_eq!(names.len(), columns.len());
            prop_assert!(records.iter().all(|record| record.cells.len() == columns.len()));
        }
    }
}

//! Cells whose meaning depends on the rest of their column: dates, empty flags, and ids that look alike.

use std::ops::ControlFlow;

use sa_formats::{
    Input, ReadError, Reader, Role,
    log::Vocabulary,
    table::{Expected, Kind},
};

/// The values of a table's one column of this kind, under the heading of its role.
fn column(role: Role, kind: Kind, cells: &[&str]) -> Result<Vec<f64>, ReadError> {
    let rows: String = cells.iter().map(|cell| format!("0;{cell}\n")).collect();
    let text = format!("state;{role}\n{rows}");
    let bytes = text.as_bytes();
    let expected = Expected {
        usual: &[Role::State, role],
        ..Expected::default()
    };
    let mut table = Reader::default().table(Input::Bytes { name: "t", bytes }, expected)?;
    let field = table.select(role, kind)?;
    let mut values = vec![];
    table.read(|batch| {
        match kind {
            Kind::Flag => values.extend(batch.flags(field).iter().map(|&flag| f64::from(flag))),
            _ => values.extend(batch.numbers(field)),
        }
        ControlFlow::Continue(())
    })?;
    Ok(values)
}

fn times(cells: &[&str]) -> Result<Vec<f64>, ReadError> {
    column(Role::Time, Kind::Time, cells)
}

fn assert_refused<T: std::fmt::Debug>(read: Result<T, ReadError>, words: &str) {
    let message = read.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn dates_with_one_reading_are_those_of_iso_8601() {
    let expected = times(&["2000-05-02", "2000-05-30 21:15:00"]).unwrap();
    for cells in [
        ["02-05-2000", "30-05-2000 21:15"],
        ["2.5.2000", "30.5.2000 21:15:00.0"],
        ["5/2/2000", "5/30/2000 9:15 PM"],
        ["02-May-2000", "May 30, 2000 21:15"],
    ] {
        assert_eq!(times(&cells).unwrap(), expected, "{cells:?}");
    }
}

#[test]
fn the_last_row_of_a_long_table_can_settle_its_dates() {
    let mut cells = vec!["01/02/1970"; 50_000];
    cells.push("01/13/1970");
    let times = times(&cells).unwrap();
    assert_eq!(times.len(), 50_001);
    assert_eq!([times[0], times[50_000]], [86_400.0, 12.0 * 86_400.0]);
}

#[test]
fn dates_with_two_readings_are_taken_only_if_their_order_is_the_same() {
    let months = times(&["01/03/2000", "01/02/2000", "01/01/2001"]).unwrap();
    assert!(months[1] < months[0] && months[0] < months[2]);
    assert_refused(times(&["01/02/2000", "02/01/2000"]), "day or the month");
    assert_refused(times(&["13/02/2000", "02/13/2000"]), "line 3");
    assert_refused(times(&["30/05/00"]), "`30/05/00`");
    assert_refused(times(&["31/02/2000"]), "`31/02/2000`");
}

#[test]
fn an_empty_flag_is_false_only_where_nothing_else_is() {
    let flags = |cells: &[&str]| column(Role::Terminated, Kind::Flag, cells);
    assert_eq!(flags(&["", "true", ""]).unwrap(), [0.0, 1.0, 0.0]);
    assert_refused(flags(&["false", "true", ""]), "line 4");
    let mut cells = vec![""; 100_000];
    cells.push("0");
    assert_refused(flags(&cells), "line 2");
}

#[test]
fn ids_of_a_log_that_look_alike_are_refused() {
    let count = |states: &[&str], exact_names| {
        let text = format!("state\n\"{}\"\n", states.join("\"\n\""));
        let (bytes, mut names) = (text.as_bytes(), Vocabulary::new(exact_names));
        let read = Reader::default().end_states(Input::Bytes { name: "t", bytes }, &mut names);
        read.map(|states| states.value.len())
    };
    for states in [
        ["good", "GOOD"],
        ["GOOD", "good"],
        ["Good", "GOOD"],
        ["very good", "very  good"],
        ["1.152921504606847e+18", "0"],
    ] {
        assert_refused(count(&states, false), "exact-names");
        assert_eq!(count(&states, true).unwrap(), 2);
    }
    assert_eq!(count(&["X  O X", "X O  X", "Good"], false).unwrap(), 3);
}

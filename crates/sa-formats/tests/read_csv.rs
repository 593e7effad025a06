//! Transition tables, as programs and spreadsheets save them.

#[path = "../../sa-mdp/tests/mdp_support/mod.rs"]
mod mdp_support;

use mdp_support::{assert_close, assert_refused, state_names, values, with_file};
use proptest::{prelude::*, test_runner::RngSeed};
use sa_formats::{self as read, Layout, Options, ReadError};
use sa_mdp::{Mdp, Objective, Transition};

const HEADER: &str = "state,action,next,probability,reward\n";
const ROWS: &str = "0,0,0,0.25,1234.5\n0,0,1,0.75,-2\n1,0,0,1,0\n";

fn file(bytes: impl AsRef<[u8]>, options: &Options) -> Result<Mdp, ReadError> {
    with_file("m.csv", bytes, |path| Ok(read::model(path, options)?.mdp))
}

fn table(bytes: impl AsRef<[u8]>) -> Result<Mdp, ReadError> {
    file(bytes, &Options::default())
}

fn rows(rows: &str) -> Result<Mdp, ReadError> {
    table(format!("{HEADER}{rows}"))
}

fn row(state: usize, next: usize, probability: f64, reward: f64) -> Transition {
    Transition {
        state,
        action: 0,
        next: Some(next),
        probability,
        reward,
    }
}

#[test]
fn every_way_of_saving_gives_the_same_model() {
    let expected = [
        row(0, 0, 0.25, 1234.5),
        row(0, 1, 0.75, -2.0),
        row(1, 0, 1.0, 0.0),
    ];
    let expected = Mdp::from_transitions(expected).unwrap();
    let clean = format!("{HEADER}{ROWS}");
    let european = clean.replace(',', ";").replace('.', ",");
    let utf16 = |order: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{}", clean.replace(',', "\t"))
            .encode_utf16()
            .flat_map(order)
            .collect()
    };
    let indexed = |heading: &str| {
        let lines = ROWS
            .lines()
            .enumerate()
            .map(|(i, line)| format!("\"{}\",{line}\n", i + 1));
        format!("{heading}{HEADER}{}", lines.collect::<String>())
    };
    let forms = [
        clean.trim_end().into(),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', ",,\n,,,,\n\n"),
        clean.replace(',', " ,\u{a0}").to_uppercase(),
        clean.replace(',', "|"),
        format!("# {}", clean.replace(',', " ")),
        format!("\"{}\"", clean.trim_end().replace(',', "\",\"").replace('\n', "\"\n\"")),
        format!("\"Reward by state; draft\n\nState,of,the,model\n{clean}"),
        format!("sep=:\n{}", clean.replace(',', ":")),
        format!("idstatefrom,idaction,idstateto,Prob,Reward ($)\n{ROWS}"),
        format!("s,a,s',p,r\n{ROWS}"),
        "r,note,next_state,p,action,state\n1234.5,\"a, \"\"b\"\"\nc\",0,1/4,0,0\n-2,5\",1,3/4,0,0\n0,,0,1,0,1".into(),
        clean.replace("0.25", "25%").replace("1234.5", "\"$1,234.50\"").replace("-2", "(2)"),
        european.replace("1234,5", "1.234,5").replace("-2", "−2"),
        european.replace("1234,5", "1\u{202f}234,5").replace(';', "\t"),
        european,
        indexed("\"\","),
        indexed("Unnamed: 0,"),
        indexed(""),
    ];
    let forms = forms.map(String::into_bytes).into_iter();
    for form in forms.chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        let found = table(&form).map_err(|error| error.to_string());
        assert_eq!(
            found.as_ref(),
            Ok(&expected),
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
}

#[test]
fn the_other_numbers_settle_a_thousands_separator() {
    let reward = |text: &str| {
        let mdp = table(format!("{}{text}", HEADER.replace(',', ";")));
        mdp.map(|mdp| mdp.outcomes(0).next().unwrap().reward)
    };
    assert_eq!(reward("0;0;0;1,0;1.234").unwrap(), 1234.0);
    assert_eq!(reward("0;0;0;1.0;1.234").unwrap(), 1.234);
    assert_eq!(reward("0;0;0;1.0;1,234").unwrap(), 1234.0);
    assert_eq!(reward("0;0;0;1;1,234").unwrap(), 1.234);
    assert_refused(reward("0;0;0;1;1.234"), &["line 2", "`1.234`", "thousands"]);
    assert_refused(reward("0;0;0;1,0;0.5"), &["`0.5`", "decimal mark"]);
    assert_refused(rows("0,0,0,1,\"1,234\""), &["`1,234`", "thousands"]);
}

#[test]
fn faults_name_the_file_the_line_and_the_cause() {
    for (text, parts) in [
        (
            "0,0,0,1,1\n0,0,0,1,1",
            ["line 2", "state 0, action 0 sum to 2,"],
        ),
        (
            "b,x,a,1,0\r\n\r\na,y,a,0.45,0\na,y,b,0.9,0\na,y,c,0.45,0",
            ["line 4", "a, action y sum to 1.8,"],
        ),
        (
            "1,0,0,0.5,0\n0,0,0,1,0",
            ["line 2", "state 1, action 0 sum to 0.5,"],
        ),
        ("0,0,0,1.5,0\n0,0,1,-0.5,0", ["line 3", "negative"]),
        ("0,0,0,NaN,0", ["line 2", "`NaN`"]),
        ("0,0,0,1,-inf", ["line 2", "no available action"]),
        ("0,0,0,1,inf", ["line 2", "must be finite"]),
        ("0,0,0,1,1e101", ["line 2", "1e100"]),
        ("0,0,0,one,0", ["line 2", "`probability` is `one`"]),
        ("0,0,0,1", ["line 2", "`reward` is missing"]),
        ("0,0,,1,0", ["line 2", "`next` is missing"]),
        ("0,0,1,1,0\n1,0,NA,1,0", ["line 3", "`NA`"]),
        ("0,0,0,1,2,5\n1,0,0,1,2,5", ["line 2", "6 fields"]),
        ("0,0,0,1,0\n\"1,0,0,1,0\n", ["line 3", "never closed"]),
        ("", ["m.csv: ", "no transition"]),
    ] {
        assert_refused(rows(text), &["m.csv", parts[0], parts[1]]);
    }
    assert_refused(
        table("state,action,next,reward\n"),
        &["line 1", "`probability` is missing"],
    );
    assert_refused(
        table("state,action,next,p,reward,cost\n"),
        &["`reward` and `cost`"],
    );
    assert_refused(
        table([HEADER.as_bytes(), b"caf\xe9,0,0,1,0"].concat()),
        &["line 2", "UTF-8"],
    );
    let first = ROWS.lines().next().unwrap();
    assert_refused(table(ROWS), &["without a header", first]);
    assert_refused(table(" \n"), &["empty"]);
    assert_refused(table(vec![0; 300_000]), &["unknown format"]);
    assert_refused(table(b"\x80\x04N."), &["pickle"]);
    assert_refused(
        read::model("absent.csv".as_ref(), &Options::default()),
        &["absent.csv"],
    );
    let options = Options {
        layout: Some(Layout::QuantEcon),
        ..Options::default()
    };
    assert_refused(
        file(format!("{HEADER}{ROWS}"), &options),
        &["give `layout`"],
    );
}

#[test]
fn ids_are_ordered_by_value_and_keep_their_spelling() {
    let ids = [
        "-10",
        "-9",
        "007",
        "10",
        "1e3",
        "9007199254740992",
        "9007199254740993",
        "z",
        "M",
        "a",
    ];
    let text: String = [7, 6, 8, 0, 4, 9, 2, 1, 5, 3]
        .map(|i| format!("{},0,7.0,1,{i}\n", ids[i]))
        .concat();
    let mdp = rows(&text).unwrap();
    assert_eq!(state_names(&mdp), ids);
    assert_close(
        &values(&mdp, 0.0),
        &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0],
        0.0,
    );
    assert!((0..10).all(|pair| mdp.outcomes(pair).all(|o| o.next == 2)));

    assert_eq!(
        state_names(&rows("999999999,5,3,1,0").unwrap()),
        ["3", "999999999"]
    );
    assert_eq!(
        state_names(&rows("1,0,1.0,1,0\n-0,0,0.00,1,0").unwrap()),
        ["-0", "1"]
    );
    assert_eq!(
        state_names(&rows("\"1,1\",0,\"1,10\",1,0").unwrap()),
        ["1,1", "1,10"]
    );
    assert_eq!(rows("1,30,1,1,0\n1,4,1,1,0").unwrap().action_name(1), "30");
}

#[test]
fn the_end_costs_and_stacked_models() {
    assert_close(&values(&rows("0,0,1,1,5").unwrap(), 0.9), &[5.0, 0.0], 0.0);

    let mdp = table("s,a,next,p,cost,done\n0,0,0,1,3,True\n0,1,0,1,1,FALSE\n1,0,,1,2,1").unwrap();
    assert_eq!(mdp.objective(), Objective::Costs);
    assert_close(&values(&mdp, 0.9), &[3.0, 2.0], 1e-12);

    let stacked = format!("idoutcome,{HEADER}0,0,0,0,1,1\n1,0,0,0,1,2\n2,0,0,0,0.5,2");
    let choose = |id: &str| {
        file(
            &stacked,
            &Options {
                outcome: Some(id.into()),
                ..Options::default()
            },
        )
    };
    assert_refused(table(&stacked), &["3 models", "give `outcome`"]);
    assert_close(&values(&choose("1.0").unwrap(), 0.9), &[20.0], 1e-10);
    assert_refused(choose("2"), &["line 4", "sum to 0.5"]);
    assert_refused(choose("5"), &["`5`", "`0`, `1`, `2`"]);
}

#[test]
fn a_ring_of_many_chunks_keeps_its_rows_and_lines() {
    const STATES: usize = 100_000;
    let expected = Mdp::from_transitions((0..STATES).map(|s| row(s, (s + 1) % STATES, 1.0, 1.0)));
    // A chunk that starts inside the note is misread if it is trusted.
    for (note, ending, lines) in [
        ("", "\n", 1),
        ("", "\r\n", 1),
        ("", "\r", 1),
        ("\"\nsee a, b\nand c,\"", "\n", 3),
    ] {
        let ring = (0..STATES).map(|s| format!("{s},0,{},1,1,{note}{ending}", (s + 1) % STATES));
        let text = format!("s,a,next,p,r,note{ending}{}", ring.collect::<String>());
        assert!(Ok(table(&text).unwrap()) == expected);
        let line = format!("line {}:", 2 + lines * STATES);
        assert_refused(table(format!("{text}5,1,0,0.5,1")), &[&line, "sum to 0.5"]);
        assert_refused(table(format!("{text}5,1,0,x,1")), &[&line, "`x`"]);
    }
    let unclosed = format!("0,0,0,1,1\n\"{}", "0,0,0,1,1\n".repeat(200_000));
    assert_refused(rows(&unclosed), &["line 3:", "never closed"]);
}

#[test]
fn a_table_that_only_looks_like_a_grid_is_read_by_its_rows() {
    assert_refused(rows("0,0,0\n1,1\n1,0,0,1,1\n"), &["line 2:"]);
    assert_eq!(state_names(&rows("007,0,007,1,0.25\n").unwrap()), ["007"]);
    assert_eq!(state_names(&rows("1:,0,1:,1,0.25\n").unwrap()), ["1:"]);
}

#[test]
fn ids_of_every_length_keep_their_value() {
    let ids = [
        0_u64,
        9,
        10,
        987,
        4096,
        50_505,
        909_090,
        1_234_567,
        87_654_321,
        99_999_999,
        123_456_789,
        9_876_543_210,
    ];
    for count in 1..=ids.len() {
        let lines = ids[..count]
            .iter()
            .map(|id| format!("{id},0,{id},1,0.12345678901234{id}\n"));
        let mdp = rows(&lines.collect::<String>()).unwrap();
        for (state, id) in ids[..count].iter().enumerate() {
            let outcome = mdp.outcomes(state).next().unwrap();
            assert_eq!(
                (&*mdp.state_name(state), outcome.next),
                (&*id.to_string(), state)
            );
            assert_eq!(Ok(outcome.reward), format!("0.12345678901234{id}").parse());
        }
    }
}

/// Mostly well quoted, with separators inside. Otherwise it has quotation marks anywhere.
const CELL: &str = "\"[ab, ]{0,4}\"|\"[ab,]{0,2}\"\"b\"|[ab7]{0,2}|[ab7]|[a\", ]{1,3}";

/// The model in a text, or the message without the file's name.
fn outcome(text: &str) -> Result<Mdp, Option<String>> {
    table(text).map_err(|error| error.to_string().split("m.csv").last().map(String::from))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn quoted_names_and_floats_come_back_exactly(
        names in prop::collection::hash_set("x[a-c,;\"\n\r é]{0,90}[y\"]", 1..8),
        reward in -1e100..1e100_f64,
        delimiter in "[,;\t]",
    ) {
        let names: Vec<_> = names.into_iter().collect();
        let mut text = HEADER.replace(',', &delimiter);
        for name in names.iter().map(|name| format!("\"{}\"", name.replace('"', "\"\""))) {
            text += &[&name, "0", &name, "1.0", &format!("{reward:e}\n")].join(&delimiter);
        }
        let mdp = table(text).unwrap();
        prop_assert_eq!(state_names(&mdp), names);
        prop_assert_eq!(mdp.outcomes(0).next().unwrap().reward, reward);
    }

    /// A blank last line has the table read row by row, and not as a grid.
    #[test]
    fn a_grid_is_read_as_its_rows_are(
        cells in prop::collection::vec(("[1-9][0-9]{0,10}|0|0?[0-9:/é ]{0,3}", "0\\.(12345678901234){1,3}[0-2]{0,2}|-?[0-2]{0,2}|inf|1%", "(,x?){0,2}|,|,|,|,"), 1..4),
        ending in "\n|\r\n",
        last in "\n|\r\n|\r",
    ) {
        let line = |(action, (id, reward, more)): (usize, &(String, String, String))| format!("{id},{action},{id},1,{reward}{more}");
        let lines: Vec<_> = cells.iter().enumerate().map(line).collect();
        let text = format!("s,a,next,p,r,note{ending}{}{last}", lines.join(&ending));
        prop_assert_eq!(outcome(&text), outcome(&format!("{text} \n")));
    }

    #[test]
    fn quoted_and_empty_cells_of_a_grid_are_read_as_its_rows_are(
        cells in prop::collection::vec((CELL, CELL, "0|1|\"1\"|true|False||x"), 1..4),
        padding in 0..70_usize,
        blank in "|||,,,,,,\n|\"\", ,,,,,\n",
    ) {
        let line = |(action, (id, note, done)): (usize, &(String, String, String))| {
            format!("{}{action},{note},{id},{id},\"1\",2,{done}\n", " ".repeat(padding))
        };
        let lines: String = cells.iter().enumerate().map(line).collect();
        let text = format!("a,note,s,next,p,r,done\n{lines}{blank}");
        prop_assert_eq!(outcome(&text), outcome(&format!("{text} \n")));
    }

    #[test]
    fn mistyped_rows_never_panic(text in "([01,,,,\n]{0,12}[-.e\"\r %é(/)]{0,2}){0,12}") {
        let _ = rows(&text);
        let _ = table(format!("{text}\n{HEADER}{ROWS}"));
    }
}

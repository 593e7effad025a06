//! Files that could be misread in silence, and ordinary files that must not be refused.

#[path = "../../sa-mdp/tests/mdp_support/mod.rs"]
mod mdp_support;

use std::io::Write;

use mdp_support::{assert_close, assert_refused, state_names, values};
use sa_formats::{Column, Input, Mdp, Noted, Options, ReadError, Reader};

const HEADER: &str = "state,action,next_state,probability,reward";

fn input(text: &str) -> Input<'_> {
    Input::Bytes {
        name: "m",
        bytes: text.as_bytes(),
    }
}

fn exact() -> Reader {
    Reader {
        exact_names: true,
        ..Reader::default()
    }
}

fn choosing(columns: &[&str]) -> Reader {
    Reader {
        columns: columns
            .iter()
            .map(|choice| choice.parse().unwrap())
            .collect(),
        ..Reader::default()
    }
}

fn read_with(reader: &Reader, text: &str) -> Result<Mdp, ReadError> {
    Ok(reader.model(input(text), &Options::default())?.value.mdp)
}

fn read(text: &str) -> Result<Mdp, ReadError> {
    read_with(&Reader::default(), text)
}

fn rows(rows: &str) -> Result<Mdp, ReadError> {
    read(&format!("{HEADER}\n{rows}"))
}

#[track_caller]
fn assert_worth(mdp: Result<Mdp, ReadError>, expected: &[f64]) {
    assert_close(
        &values(&mdp.unwrap(), 0.9)[..expected.len()],
        expected,
        1e-9,
    );
}

/// A model in which each of `states` leads to `next`, as a table and as Gymnasium's JSON.
fn leading_to(states: &[&str], next: &str) -> [String; 2] {
    let table: String = states
        .iter()
        .map(|state| format!("\"{state}\",go,\"{next}\",1,1\n"))
        .collect();
    let entries: Vec<_> = states
        .iter()
        .map(|s| format!("\"{s}\": {{\"go\": [[1, \"{next}\", 1, false]]}}"))
        .collect();
    [
        format!("{HEADER}\n{table}"),
        format!("{{\n{}}}", entries.join(",\n")),
    ]
}

#[test]
fn a_misspelt_next_state_is_refused() {
    for (state, next) in [
        ("worn", "wron"),
        ("worn", "wor"),
        ("worn", "worm"),
        ("worn", "wornn"),
        ("worn", "Wron"),
        ("worn", "w0rn"),
        ("worn", "worn."),
        ("worn", "wo4n"),
        ("worn", "worn2"),
        ("broken", "broken1"),
        ("broken", "borkne"),
        ("good", "god"),
        ("low", "lo"),
        ("up", "pu"),
        ("usé", "use"),
        ("in repair", "inrepair"),
        ("in repair", "in-repair"),
        ("s10", "s1O"),
        ("10", "1O"),
        ("s1", "s_1"),
        ("s1", "s01"),
        ("state12", "stat12"),
        ("(2, sun)", "(2, snu)"),
    ] {
        for text in leading_to(&["begin", state], next) {
            assert_refused(
                read(&text),
                &[
                    "line 2",
                    &format!("`{next}`"),
                    &format!("`{state}` (line 3)"),
                    "give `exact-names`",
                ],
            );
            assert_worth(read_with(&exact(), &text), &[1.0, 1.0]);
        }
    }
    let among_ends: String = (1..=6)
        .map(|i| format!("worn,scrap{i},sold{i},1,0\n"))
        .collect();
    let error = rows(&format!("{among_ends}good,run,wron,1,1")).unwrap_err();
    assert_eq!(error.line, Some(8));
    assert!(error.to_string().ends_with("give `exact-names`"));
}

#[test]
fn ordinary_ends_are_no_typos() {
    for (states, next) in [
        (&["s1", "s2"][..], "s3"),
        (&["s1", "s9"], "s10"),
        (&["A", "B"], "C"),
        (&["send", "and"], "end"),
        (&["deal"], "dead"),
        (&["room A", "room B"], "room C"),
        (&["stateB"], "stateC"),
        (&["stage II"], "stage III"),
        (&["(1, 1)"], "(1, -1)"),
        (&["r1c2"], "r1c3"),
        (&["a12"], "b12"),
        (&["s_1"], "s_T"),
        (&["CCC"], "CC"),
        (&["active"], "inactive"),
        (&["XX.O", "X..O", "X..."], "XXXO"),
        (&["H", "HH", "HT"], "HHT"),
        (&["sale", "sale1"], "sale2"),
        (&["s"], "s1"),
        (&["abcde", "abdce", "acbde"], "aecdb"),
        (&["mail"], "null"),
        (&["11"], "12"),
    ] {
        for text in leading_to(states, next) {
            assert_worth(read(&text), &vec![1.0; states.len()]);
        }
    }
    assert_worth(
        read(&format!("{HEADER},done\nworn,go,wron,1,1,True")),
        &[1.0],
    );
}

/// Comparing each end with each state would take 10⁹ comparisons.
#[test]
fn a_typo_is_found_among_many_ends() {
    let many: String = (0..30_000)
        .map(|i| format!("cell{i},go,cell{},1,1\n", 30_000 + i))
        .collect();
    assert_eq!(rows(&many).unwrap().state_count(), 60_000);
    assert_refused(
        rows(&format!("{many}x,go,clel29999,1,1")),
        &["`clel29999`", "`cell29999`"],
    );
}

#[test]
fn names_that_look_like_one_are_refused() {
    for pair in [
        ["AA", "Aa"],
        ["Été", "été"],
        ["in use", "in  use"],
        ["in use", "in\u{a0}use"],
        ["in use", "in_use"],
        ["1.1", "1.10"],
        ["7", "07"],
        ["1e3", "1000"],
    ] {
        for text in leading_to(&pair, "end") {
            assert_refused(read(&text), &["line 2", "line 3", "give `exact-names`"]);
            assert_eq!(read_with(&exact(), &text).unwrap().state_count(), 3);
        }
    }
    assert_refused(rows("worn,go,Worn,1,1"), &["`Worn` and `worn`"]);
    assert_refused(rows("1.1,go,1.10,1,1"), &["`1.10`", "`1.1`"]);
    assert_refused(
        rows("a,run,a,1,1\na,Run,a,1,2"),
        &["actions `Run` and `run`"],
    );
    assert_refused(
        rows("a,0.1,a,0.5,1\na,0.10,a,0.5,2"),
        &["actions", "`0.10`"],
    );
    assert_worth(rows("a,run,End,1,1\nb,Run,end,1,2"), &[1.0, 2.0]);

    let versions = format!("{HEADER}\n1.1,go,1.10,1,1\n1.10,stop,end,1,5");
    let mdp = read_with(&exact(), &versions).unwrap();
    assert_eq!(
        Reader::default()
            .policy(input("s,a\n1.10,stop\n1.1,go"), &mdp)
            .unwrap()
            .value,
        [1.0, 1.0]
    );
    assert_worth(Ok(mdp), &[5.5, 5.0]);
}

#[test]
fn equivalent_spellings_are_one_id() {
    for text in leading_to(&["us\u{e9}", "other"], "use\u{301}") {
        assert_worth(read(&text), &[10.0, 10.0]);
        let mdp = read_with(&exact(), &text).unwrap();
        assert_eq!(mdp.state_count(), 2);
        assert!(
            exact()
                .state_distribution(input("s,p\nuse\u{301},1"), &mdp)
                .is_ok()
        );
    }
    let from_r = "\"\";\"state\";\"action\";\"next\";\"prob\";\"reward\"\n\"1\";0;0;15000000;1;1\n\"2\";1,5e+07;0;0;1;1";
    assert_eq!(values(&read(from_r).unwrap(), 0.0), [1.0, 1.0]);
    assert_worth(read(from_r), &[10.0, 10.0]);
    assert_worth(rows("\"(0, 1)\",go,\"(0.0,1.0)\",1,1"), &[10.0]);
}

#[test]
fn a_missing_value_is_not_a_name() {
    for marker in ["NA", "nan", "#N/A", "<NA>", "NULL"] {
        for text in leading_to(&["a"], marker)
            .into_iter()
            .chain(leading_to(&[marker], "end"))
        {
            assert_refused(
                read(&text),
                &["line 2", marker, "missing", "give `exact-names`"],
            );
            assert_worth(read_with(&exact(), &text), &[1.0]);
        }
        assert_refused(rows(&format!("a,{marker},a,1,1")), &["actions", "missing"]);
        assert_eq!(
            state_names(&read(&format!("{HEADER},done\na,go,{marker},1,1,1")).unwrap()),
            ["a"]
        );
    }
}

#[test]
fn a_column_of_endings_is_found_or_refused() {
    let with = |heading: &str| format!("{HEADER},{heading}\na,x,a,1,10,True");
    for heading in [
        "dones",
        "absorbing",
        "Terminals",
        "terminations",
        "is_done",
        "game over",
    ] {
        assert_worth(read(&with(heading)), &[10.0]);
    }
    for heading in ["terminatd", "temrinated", "dnoe", "absorbs", "done_flag"] {
        assert_refused(read(&with(heading)), &["line 1", heading, "give `column`"]);
        assert_worth(
            read_with(
                &choosing(&[&format!("terminated={heading}")]),
                &with(heading),
            ),
            &[10.0],
        );
        assert_worth(
            read_with(&choosing(&[&format!("ignore={heading}")]), &with(heading)),
            &[100.0],
        );
    }
    let Noted { notes, .. } = Reader::default()
        .model(input(&with("dose")), &Options::default())
        .unwrap();
    assert_eq!(notes, ["m: the column `dose` is ignored"]);
    assert_refused(
        read_with(&choosing(&["state=place"]), &with("x")),
        &["no column `place`"],
    );
    let mdp = rows("a,x,a,1,1").unwrap();
    assert_refused(
        Reader::default().policy(input("s,a,probabilty\na,x,0.5"), &mdp),
        &["`probabilty`"],
    );
}

#[test]
fn a_state_in_two_columns() {
    let body = "2,sun,eat,1,rain,1,1\n1,rain,eat,0,sun,1,5\n1,sun,wait,0,sun,1,9";
    for [now, then] in [
        ["weather", "next_weather"],
        ["w", "w'"],
        ["sky_from", "sky_to"],
        ["w", "w2"],
    ] {
        let text = format!("state,{now},action,next_state,{then},p,r\n{body}");
        assert_refused(
            read(&text),
            &[&format!("`{now}` and `{then}`"), "give `column`"],
        );
        let reader = choosing(&[
            &format!("state=state+{now}"),
            &format!("next_state=next_state+{then}"),
        ]);
        let mdp = read_with(&reader, &text).unwrap();
        assert_eq!(mdp.state_name(0), "(2, sun)");
        let in_parts = format!("state,{now},p\n1,rain,1");
        for side in [&*in_parts, "state,p\n\"(1, rain)\",1"] {
            assert_eq!(
                reader.state_distribution(input(side), &mdp).unwrap().value,
                [0.0, 1.0, 0.0, 0.0]
            );
        }
        assert_worth(Ok(mdp), &[5.5, 5.0, 9.0]);
    }
    // A label says nothing that the state does not.
    assert_worth(
        read("s,label,a,next,next_label,p,r\n0,new,go,1,old,1,1\n1,old,go,0,new,1,1"),
        &[10.0, 10.0],
    );
}

#[test]
fn quotation_marks_swallow_no_row() {
    let noted = |notes: [&str; 3]| {
        let [x, y, z] = notes;
        read(&format!(
            "{HEADER},note\na,x,end,1,5,{x}\na,y,end,1,900,{y}\na,z,end,1,1,{z}\n"
        ))
    };
    assert_refused(noted(["\"", "\"", "ok"]), &["line 2", "quotation mark"]);
    assert_refused(noted(["\"open", "", "5\" pipe"]), &["line 2", "3 lines"]);
    assert_refused(
        rows("a,x,end,1,5\n\",y,end,1,900\n\",z,end,1,1"),
        &["line 3", "quotation mark"],
    );
    assert_worth(noted(["\"two\nlines, so\"", "5\"", "6\""]), &[900.0]);
    let mdp = rows("a,x,b,1,1\nb,x,a,1,1").unwrap();
    assert_refused(
        Reader::default().state_distribution(input("s,p,note\na,1,\"\nb,1,\"\n"), &mdp),
        &["quotation mark"],
    );
}

#[test]
fn row_numbers_are_no_feature() {
    let mdp = rows("a,x,b,1,1\nb,x,a,1,1").unwrap();
    let features =
        |reader: Reader, text: &str| reader.features(input(text), &mdp).map(|found| found.value);
    for text in [
        "X,state,f\n1,a,3\n2,b,4",
        "X.1,state,f\n7,a,3\n2,b,4",
        "state,f,Unnamed: 0\na,3,0\nb,4,1",
        "level_0,state,f\n0,a,3\n1,b,4",
    ] {
        assert_refused(
            features(Reader::default(), text),
            &["row numbers", "give `column`"],
        );
        assert_eq!(
            features(choosing(&["feature=f"]), text).unwrap(),
            ndarray::array![[3.0], [4.0]]
        );
    }
    assert_eq!(
        features(choosing(&["ignore=X"]), "X,state,f\n1,a,3\n2,b,4")
            .unwrap()
            .ncols(),
        1
    );
    assert_eq!(
        features(Reader::default(), "state,X,Y\na,1,3\nb,2,4")
            .unwrap()
            .ncols(),
        2
    );
}

#[test]
fn a_stacked_model_that_lacks_a_pair_is_refused() {
    let text = "idstatefrom,idaction,idoutcome,idstateto,probability,reward\n0,0,0,0,1,1\n0,0,1,0,1,1\n0,1,0,0,1,5";
    let choose = |id: &str| {
        let options = Options {
            outcome: Some(id.into()),
            ..Options::default()
        };
        Reader::default()
            .model(input(text), &options)
            .map(|found| found.value.mdp)
    };
    assert_refused(choose("1"), &["line 4", "state 0, action 1"]);
    assert_worth(choose("0"), &[50.0]);
}

#[test]
fn a_saved_result_is_read_back_as_a_policy() {
    let mdp = rows("=low,+5%,@high,1,1\n=low,-5%,@high,1,0\n@high,-5%,=low,1,2").unwrap();
    let saved = "state,action,probability,q_value,value,certified,radius\n\
                 '=low,'+5%,1,14.7,14.7,true,0.1\n'=low,'-5%,0,13.7,14.7,true,0.1\n'@high,'-5%,1,15.3,15.3,true,0.1";
    let found = Reader::default().policy(input(saved), &mdp).unwrap();
    assert_eq!((found.value, found.notes), (vec![1.0, 0.0, 1.0], vec![]));
}

#[test]
fn the_layouts_of_pandas_and_r() {
    let clean = rows("a,go,b,1,1\nb,go,a,1,1").unwrap();
    for text in [
        format!("{HEADER}\n0,a,go,b,1.0,1.0\n1,b,go,a,1.0,1.0"),
        format!("{HEADER}\n1,a,go,b,1,1\n2,b,go,a,1,1"),
        format!("{HEADER},note\n4,a,go,b,1,1,\n2,b,go,a,1,1,x"),
        format!(
            "{} note\n\"1\" \"a\" \"go\" \"b\" 1 1 \"5\\\" pipe\"\n\"2\" \"b\" \"go\" \"a\" 1 1 \"x\"",
            HEADER.replace(',', " ")
        ),
        format!("{HEADER},note\na,go,b,1,1,\"5\\\"\"\nb,go,a,1,1,\"say \\\"a, b\\\"\""),
        format!("{HEADER},note\na,go,b,1,1,\"C:\\\"\nb,go,a,1,1,\"D:\\\""),
    ] {
        assert_eq!(
            read(&text).map_err(|e| e.to_string()),
            Ok(clean.clone()),
            "{text}"
        );
    }
    assert_worth(rows("0,0,0,0,0.5,1\n1,0,0,0,0.5,1"), &[10.0]);
    assert_eq!(
        Reader::default()
            .policy(input("state,action\n1,a,go\n2,b,go"), &clean)
            .unwrap()
            .value,
        [1.0, 1.0]
    );
}

#[test]
fn an_infinite_penalty_makes_an_action_unavailable() {
    // V(full) = 4 + 0.9·(0.7·V(full) + 0.3·V(low)), and V(low) = 0.9·V(full).
    let full = 4.0 / (1.0 - 0.63 - 0.243);
    for penalty in ["-inf", "-Inf", "-Infinity", "−∞"] {
        let mdp = rows(&format!(
            "full,run,full,0.7,4\nfull,run,low,0.3,4\nfull,charge,full,0.5,99\nfull,charge,low,0.5,{penalty}\nlow,charge,full,1,0"
        ));
        assert_worth(mdp, &[full, 0.9 * full]);
    }
    assert_worth(read("s,a,next,p,cost\na,x,a,1,inf\na,y,a,1,1"), &[10.0]);
    assert_refused(
        read("s,a,next,p,cost\na,x,a,1,-inf\na,y,a,1,1"),
        &["line 2", "finite"],
    );
    let json =
        read(r#"{"Infinity": {"x": [[1, 0, -Infinity, true]], "y": [[1, "Infinity", 1, false]]}}"#)
            .unwrap();
    assert_eq!((json.pair_count(), &*json.state_name(1)), (1, "Infinity"));
}

#[test]
fn a_table_without_actions_is_a_chain() {
    let chain = read(
        "from,to,probability,reward\nstart,ad,0.6,0\nstart,mail,0.4,0\nad,mail,0.5,0\nad,null,0.5,0\nmail,buy,0.25,1\nmail,null,0.75,0",
    );
    assert_close(
        &values(&chain.unwrap(), 1.0)[..1],
        &[(0.6 * 0.5 + 0.4) * 0.25],
        1e-12,
    );
    assert_refused(
        read("s,move,next,p,r\na,x,a,1,1\na,y,a,1,1"),
        &["sum to 2", "`action` is missing"],
    );
    assert_refused(read("s,a,r,sp\n0,0,1,0"), &["log", "certify"]);
}

#[test]
fn rounded_thirds_get_a_hint() {
    for third in ["0.33", "0.333", "0.3333"] {
        assert_refused(
            rows(&format!("a,x,a,{third},1\n").repeat(3)),
            &["not 1", "1/3"],
        );
    }
    assert_worth(rows(&"a,x,a,1/3,1\n".repeat(3)), &[10.0]);
    assert!(!rows("a,x,a,0.5,1").unwrap_err().to_string().contains("1/3"));
}

#[test]
fn gzip_and_columns_in_memory_give_the_model_of_the_csv() {
    let text = format!("{HEADER},done\nlow,0,1.5,0.25,1,0\nlow,0,,0.75,2,1\n1.5,-1,low,1,3,0");
    let clean = read(&text).unwrap();
    let model = |input: Input<'_>| {
        Reader::default()
            .model(input, &Options::default())
            .map(|found| found.value.mdp)
    };

    let mut packed = flate2::write::GzEncoder::new(vec![], flate2::Compression::fast());
    packed.write_all(text.as_bytes()).unwrap();
    let packed = packed.finish().unwrap();
    assert_eq!(
        model(Input::Bytes {
            name: "m",
            bytes: &packed
        })
        .unwrap(),
        clean
    );
    assert!(
        model(Input::Bytes {
            name: "m",
            bytes: &packed[..packed.len() - 5]
        })
        .is_err()
    );

    let names = ["low", "1.5"].map(String::from);
    let next = ["1.5", "", "low"].map(String::from);
    let from_columns = |rewards: &[f64]| {
        let columns = [
            (
                "state",
                Column::Categories {
                    codes: &[0, 0, 1],
                    names: &names,
                },
            ),
            ("action", Column::Integers(&[0, 0, -1])),
            ("next", Column::Text(&next)),
            ("p", Column::Floats(&[0.25, 0.75, 1.0])),
            ("r", Column::Floats(rewards)),
            ("done", Column::Booleans(&[false, true, false])),
        ];
        model(Input::Columns {
            name: "frame",
            columns: &columns.map(|(heading, c)| (heading.into(), c)),
        })
    };
    assert_eq!(from_columns(&[1.0, 2.0, 3.0]).unwrap(), clean);
    assert_refused(
        from_columns(&[1.0, f64::NAN, 3.0]),
        &["frame, row 2", "`r` is missing"],
    );
    assert_refused(from_columns(&[1.0, 2.0]), &["`r` has 2 rows"]);
}

#[test]
fn a_misspelt_state_that_has_rows_is_refused_or_gets_a_note() {
    for (typo, next) in [
        ("wron", "worn"),
        ("wron", "wron"),
        ("owrn", "worn"),
        ("worn2", "worn"),
    ] {
        let text =
            format!("{HEADER}\nnew,run,worn,1,0\nworn,run,worn,1,1\n{typo},service,{next},1,5");
        assert_refused(
            read(&text),
            &["line 4", typo, "`worn` (line 3)", "give `exact-names`"],
        );
        assert_worth(read_with(&exact(), &text), &[9.0, 10.0]);
    }
    assert_worth(rows("cold,heat,old,1,0\nold,run,old,1,1"), &[9.0, 10.0]);
    assert_worth(rows("cart,push,card,1,0\ncard,draw,cart,1,0"), &[0.0, 0.0]);

    let text = format!("{HEADER}\nworn,run,worn,1,1\nwron,run,worn,1,5");
    let notes = Reader::default()
        .model(input(&text), &Options::default())
        .unwrap()
        .notes;
    assert_eq!(
        notes,
        ["m: no row leads to the state `wron`: is it a typo for `worn`?"]
    );
}

#[test]
fn a_state_and_its_next_have_as_many_parts() {
    let text = "s,sky,a,next,later,p,r\n0,sun,go,0,sun,1,1";
    assert_refused(
        read_with(&choosing(&["state=s+sky"]), text),
        &["`s+sky`", "as many"],
    );
}

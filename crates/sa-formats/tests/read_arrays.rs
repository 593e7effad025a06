//! NumPy archives and Gymnasium's JSON.

#[path = "../../sa-mdp/tests/mdp_support/mod.rs"]
mod mdp_support;

use std::io::{Cursor, Write};

use mdp_support::{assert_close, assert_refused, state_names, values, with_file};
use sa_formats::{self as read, Layout, Options, ReadError};
use sa_mdp::{Model, Objective};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

fn npy(descr: &str, fortran: bool, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes()]
        .concat()
        .into_iter()
        .chain(data)
        .collect()
}

fn floats(shape: &str, numbers: &[f64]) -> Vec<u8> {
    npy(
        "<f8",
        false,
        shape,
        numbers.iter().flat_map(|x| x.to_le_bytes()),
    )
}

fn archive(method: CompressionMethod, arrays: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(vec![]));
    for (key, bytes) in arrays {
        let options = SimpleFileOptions::default().compression_method(method);
        zip.start_file(format!("{key}.npy"), options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn npz_with(arrays: &[(&str, &[u8])], options: &Options) -> Result<Model, ReadError> {
    let bytes = archive(CompressionMethod::Deflated, arrays);
    with_file("m.npz", bytes, |path| read::model(path, options))
}

fn npz(arrays: &[(&str, &[u8])]) -> Result<Model, ReadError> {
    npz_with(arrays, &Options::default())
}

/// The first axis names the next state. As `[action, state, next]` the values at discount ½ are
/// (1, 2): go to state 1. As `[state, action, next]` they are (0, 2): each state stays.
const SQUARE: [f64; 8] = [1.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 1.0];

fn rewards() -> Vec<u8> {
    npy(
        "<i8",
        false,
        "2,",
        [0_i64, 1].map(i64::to_le_bytes).concat(),
    )
}

#[track_caller]
fn assert_values(model: Result<Model, ReadError>, expected: [f64; 2]) {
    assert_close(&values(&model.unwrap().mdp, 0.5), &expected, 1e-12);
}

#[test]
fn keys_or_options_tell_the_layout_of_a_square_model() {
    let (p, r) = (floats("2, 2, 2", &SQUARE), rewards());
    assert_values(npz(&[("P", &p), ("R", &r)]), [1.0, 2.0]);
    assert_values(npz(&[("Q", &p), ("R", &r)]), [0.0, 2.0]);
    assert_refused(npz(&[("T", &p), ("R", &r)]), &["m.npz", "give `layout`"]);
    assert_refused(
        npz(&[("P", &p), ("Q", &p), ("R", &r)]),
        &["give `transitions`"],
    );

    let own = [("moves", &p[..]), ("pay", &r)];
    assert_refused(npz(&own), &["give `transitions`", "`moves`, `pay`"]);
    let options = Options {
        layout: Some(Layout::Pymdptoolbox),
        transitions: Some("moves".into()),
        rewards: Some("pay".into()),
        ..Options::default()
    };
    assert_values(npz_with(&own, &options), [1.0, 2.0]);
    assert_refused(npz_with(&own[..1], &options), &["no array `pay`"]);
}

#[test]
fn any_real_type_and_order_is_read() {
    for p in [
        npy(
            ">f4",
            false,
            "2, 2, 2",
            SQUARE.map(|x| (x as f32).to_be_bytes()).concat(),
        ),
        npy(
            "<f2",
            false,
            "2, 2, 2",
            SQUARE.map(|x| (x as u16 * 0x3bff).to_le_bytes()).concat(),
        ),
        npy("|b1", false, "2, 2, 2", SQUARE.map(|x| x as u8)),
        npy(
            ">i2",
            false,
            "2, 2, 2",
            SQUARE.map(|x| (x as i16).to_be_bytes()).concat(),
        ),
    ] {
        assert_values(npz(&[("P", &p), ("R", &rewards())]), [1.0, 2.0]);
    }
    let fortran = npy("|u1", true, "2, 1, 2", [0, 0, 1, 1]);
    assert_values(npz(&[("P", &fortran), ("R", &rewards())]), [1.0, 2.0]);
}

#[test]
fn only_the_arrays_needed_are_read() {
    let (p, r) = (floats("2, 2, 2", &SQUARE), rewards());
    let (huge, pickled) = (
        floats("1000000, 1000000", &[]),
        npy("|O", false, "2,", *b"N."),
    );
    let (beta, q_values) = (floats("", &[0.95]), floats("2, 2", &[0.0; 4]));
    let extra = [
        ("frames", &huge[..]),
        ("gamma", &pickled),
        ("beta", &beta),
        ("Q", &q_values),
    ];
    let model = npz(&[&[("P", &p[..]), ("R", &r)], &extra[..]].concat()).unwrap();
    assert_eq!(model.discount, Some(0.95));

    assert_refused(npz(&[("P", &pickled), ("R", &r)]), &["`P`", "pickled"]);
    assert_refused(
        npz(&[("P", &npy("<c16", false, "", [0; 16])), ("R", &r)]),
        &["c16"],
    );
    assert_refused(npz(&[("P", &q_values), ("R", &r)]), &["[2, 2]"]);
    for shape in [
        "4, 100000, 100000",
        "4294967296, 4294967296, 2",
        "0, 99999999999, 99999999999",
    ] {
        assert_refused(
            npz(&[("P", &floats(shape, &[])), ("R", &r)]),
            &[shape, "limit"],
        );
    }
}

#[test]
fn damage_is_noticed() {
    let (p, r) = (floats("2, 2, 2", &SQUARE), rewards());
    assert_refused(
        npz(&[("P", &p[..p.len() - 1]), ("R", &r)]),
        &["`P`", "truncated"],
    );
    let mut bytes = archive(CompressionMethod::Stored, &[("P", &p), ("R", &r)]);
    let read = |bytes: &[u8]| {
        with_file("m.npz", bytes, |path| {
            read::model(path, &Options::default())
        })
    };
    for length in (0..bytes.len()).step_by(17) {
        assert_refused(read(&bytes[..length]), &["truncated"]);
    }
    let start = bytes
        .windows(r.len())
        .position(|window| window == r)
        .unwrap();
    bytes[start + r.len() - 8] = 3;
    assert_refused(read(&bytes), &["`R`", "damaged"]);
}

#[test]
fn quantecons_form_with_one_row_a_pair() {
    let q = floats("3, 2", &[0.0, 1.0, 1.0, 0.0, 0.0, 1.0]);
    let (cost, actions) = (
        floats("3,", &[1.0, 1.5, 0.0]),
        floats("3,", &[0.0, 0.0, 4.0]),
    );
    let read = |states: &[f64]| {
        let states = floats("3,", states);
        npz(&[
            ("Q", &q),
            ("cost", &cost),
            ("s_indices", &states),
            ("a_indices", &actions),
        ])
    };
    assert_eq!(
        read(&[1.0, 0.0, 0.0]).unwrap().mdp.objective(),
        Objective::Costs
    );
    assert_values(read(&[1.0, 0.0, 0.0]), [1.0, 2.0]);
    assert_refused(read(&[1.0, 2.0, 0.0]), &["`s_indices[1]` is 2"]);
}

fn json(text: &str) -> Result<Model, ReadError> {
    with_file("m.json", text, |path| {
        read::model(path, &Options::default())
    })
}

#[test]
fn terminated_belongs_to_the_transition() {
    let keyed = r#"{"1": {"0": [[1.0, 1, 1, false]], "1": []}, "0": {"0": [[0.5, 1, 4, true], [0.5, 1.0, 0, false]]}}"#;
    assert_values(json(keyed), [2.5, 2.0]);
    assert_values(
        json("[[[[0.5, 1, 4, 1], [0.5, 1, 0, 0]]], [[[1, 1, 1, 0]]]]"),
        [2.5, 2.0],
    );
    let named = json(
        r#"{"b": {}, "caf\u00e9": {"go": [[1, "café", 0, false]]}, "9007199254740993": {"go": [[1, 9007199254740993, 0, false]]}}"#,
    );
    assert_eq!(
        state_names(&named.unwrap().mdp),
        ["9007199254740993", "b", "café"]
    );
}

#[test]
fn faults_in_json_are_located() {
    for (entry, part) in [
        ("[0.5, 0, 0, false]", "state 0, action 3 sum to 0.5"),
        ("[1, 0, NaN, false]", "NaN"),
        ("[1, 0, -Infinity, false]", "no available action"),
        ("[1, 0, null, false]", "P[0][3][0][2]"),
        ("[1, [0], 0, false]", "P[0][3][0][1]"),
        ("[1, 0, 0, 2]", "true nor false"),
        ("[1, 0, 0]", "terminated"),
    ] {
        assert_refused(
            json(&format!("{{\"0\":\n{{\"3\": [{entry}]}}}}")),
            &["m.json", "line 2", part],
        );
    }
    assert_refused(json("{}"), &["no transition"]);
}

#[test]
fn quantecons_pairs_beside_a_horizon_and_a_rate() {
    // Puterman's example 3.1.1. At 0.95, V(1) = −1/0.05 and V(0) = (5 + 0.475·V(1))/0.525.
    let model = npz(&[
        ("Q", &floats("3, 2", &[0.5, 0.5, 0.0, 1.0, 0.0, 1.0])),
        ("R", &floats("3,", &[5.0, 10.0, -1.0])),
        ("s_indices", &floats("3,", &[0.0, 0.0, 1.0])),
        ("a_indices", &floats("3,", &[0.0, 1.0, 0.0])),
        ("T", &floats("", &[10.0])),
        ("r", &floats("", &[0.05])),
    ]);
    assert_close(
        &values(&model.unwrap().mdp, 0.95),
        &[-60.0 / 7.0, -20.0],
        1e-9,
    );
}

#[test]
fn an_array_of_endings_is_not_passed_over() {
    let p = floats("2, 2, 2", &SQUARE);
    let marking = |marks: &[f64]| {
        npz(&[
            ("Q", &p),
            ("R", &rewards()),
            ("dones", &floats("2,", marks)),
        ])
    };
    assert_refused(marking(&[0.0, 1.0]), &["`dones`", "endings"]);
    assert_values(marking(&[1.0, 0.0]), [0.0, 2.0]);
}

#[test]
fn arrays_in_memory_are_read_as_an_archive_is() {
    let p = ndarray::ArrayD::from_shape_vec(vec![2, 2, 2], SQUARE.into()).unwrap();
    let r = ndarray::arr1(&[0.0, 1.0]).into_dyn();
    let beta = ndarray::arr0(0.5).into_dyn();
    let arrays = [("P", &p), ("R", &r), ("beta", &beta), ("seen", &r)]
        .map(|(key, a)| (key.into(), a.view()));
    let input = read::Input::Arrays {
        name: "arrays",
        arrays: &arrays,
    };
    let found = read::Reader::default()
        .model(input, &Options::default())
        .unwrap();
    assert_eq!(found.value.discount, Some(0.5));
    assert_eq!(found.notes, ["arrays: arrays that are ignored: `seen`"]);
    assert_values(Ok(found.value), [1.0, 2.0]);
}

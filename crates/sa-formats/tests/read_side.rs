//! Policies, features and distributions.

#[path = "../../sa-mdp/tests/mdp_support/mod.rs"]
mod mdp_support;

use std::path::Path;

use mdp_support::{assert_refused, with_file};
use ndarray::array;
use sa_formats::{self as read, ReadError, features, policy};
use sa_mdp::Mdp;

/// Reads a side file of a model whose states are 1, 2 and the end, 3.
fn side<T>(read: fn(&Path, &Mdp) -> Result<T, ReadError>, text: &str) -> Result<T, ReadError> {
    let model = "s,a,next,p,r\n1,stay,1,1,0\n1,go,2,1,0\n2,go,3,1,1";
    let model = with_file("m.csv", model, |path| {
        read::model(path, &read::Options::default())
    });
    with_file("side.csv", text, |path| read(path, &model.unwrap().mdp))
}

#[test]
fn policies() {
    assert_eq!(
        side(policy, "action,state\ngo,2.0\ngo,1\n,3").unwrap(),
        [0.0, 1.0, 1.0]
    );
    let mixed = "state;action;prob\n1;go;0,75\n2;stay;0\n2;go;1\n1;stay;25%";
    assert_eq!(side(policy, mixed).unwrap(), [0.25, 0.75, 1.0]);
    for (text, part) in [
        ("state,action\n1,go", "no row for state 2"),
        ("state,action\n4,go", "line 2: the model has no state `4`"),
        (
            "state,action\n2,stay",
            "line 2: state 2 has no action `stay`; it has `go`",
        ),
        (
            "state,action\n1,go\n1,stay",
            "line 3: a second row for state 1",
        ),
        (
            "state,action,p\n1,go,0.5\n1,go,0.5",
            "line 3: a second row for state 1, action go",
        ),
        (
            "state,action,p\n1,go,1\n2,go,0.5",
            "line 3: the policy's probabilities in state 2",
        ),
        ("state,action,p\n1,go,-1", "negative"),
        ("state,action\n1,go\n2,\"go", "line 3: a quotation mark"),
        ("state\n1", "`action` is missing"),
        ("{\"1\": \"go\"}", "CSV"),
    ] {
        assert_refused(side(policy, text), &["side.csv", part]);
    }
}

#[test]
fn feature_tables() {
    for text in [
        "state,x,y\n2,3,4\n1,1,2.5",
        "Features by state\n,state,0,1,,\n0,1,1,2.5,,\n1,2,3,4,,\n2,3,0,0,,",
        "\"s\" \"state\" \"y\"\n\"1\" 1 1 2.5\n\"2\" 3 2 4",
    ] {
        assert_eq!(
            side(features, text).unwrap(),
            array![[1.0, 2.5], [3.0, 4.0], [0.0, 0.0]],
            "{text}"
        );
    }
    assert_refused(side(features, "state,x\n1,1"), &["no row for state 2"]);
    assert_refused(
        side(features, "state,x\n1,1\n1,2"),
        &["line 3", "second row"],
    );
    assert_refused(
        side(features, "state,x\n1,inf"),
        &["line 2", "`x` is `inf`"],
    );
    assert_refused(side(features, "state\n1\n2"), &["no column of features"]);
}

#[test]
fn distributions() {
    let pairs = side(
        pair_distribution,
        "state,action,probability\n2,go,0.75\n1,stay,0.25",
    );
    assert_eq!(pairs.unwrap(), [0.25, 0.0, 0.75]);
    assert_eq!(
        side(state_distribution, "state,probability\n2,1").unwrap(),
        [0.0, 1.0, 0.0]
    );
    assert_refused(
        side(state_distribution, "state,p\n1,0.1\n2,0.2"),
        &["sum to 0.3,"],
    );
    assert_refused(
        side(state_distribution, "state,p\n1,0.5\n1,0.5"),
        &["line 3", "second row"],
    );
    assert_refused(
        side(pair_distribution, "state,action,p\n3,go,1"),
        &["state 3 has no action"],
    );
}

fn pair_distribution(path: &std::path::Path, mdp: &read::Mdp) -> Result<Vec<f64>, ReadError> {
    let found = read::Reader::default().pair_distribution(read::Input::Path(path), mdp)?;
    Ok(found.value)
}

fn state_distribution(path: &std::path::Path, mdp: &read::Mdp) -> Result<Vec<f64>, ReadError> {
    let found = read::Reader::default().state_distribution(read::Input::Path(path), mdp)?;
    Ok(found.value)
}

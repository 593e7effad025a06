//! How inputs are named and read.

use crate::{
    common::{Desk, near},
    with_model,
};

const HEADER: &str = "state,action,next,probability,reward\n";

#[test]
fn a_dash_is_standard_input() {
    let desk = Desk::new();
    let ran = desk.feed("solve - --discount 0.5", &format!("{HEADER}0,0,0,1,3\n"));
    assert!(ran.out.contains("6.0000"), "{}", ran.err);
    let ran = desk.feed(
        "solve forest --policy -",
        "state,action\n0,cut\n1,cut\n2,cut\n",
    );
    assert!(ran.code == 0 && ran.out.contains("2.0000"), "{}", ran.err);
    desk.refuses("solve - --policy -", &["only one"]);
}

#[test]
fn options_settle_names_and_columns_in_commands_and_studies() {
    let desk = with_model("start,go,strat,1,1\n");
    // The user's own `start` is not taken for the option of that name.
    desk.refuses("solve m.csv --discount 0.5", &["`start`", "--exact-names"]);
    let exact = desk.json("solve m.csv --discount 0.5 --exact-names");
    assert!(near(&exact["values"]["start"], 1.0, 1e-9));

    desk.write(
        "c.csv",
        "here,action,there,probability,reward,remark\na,go,a,1,1,x\n",
    );
    let words = "solve c.csv --discount 0.5 --column state=here --column next_state=there";
    assert!(near(&desk.json(words)["values"]["a"], 2.0, 1e-9));
    assert!(desk.run(words).err.contains("remark"));
    desk.write(
        "s.toml",
        "model = 'c.csv'\ndiscount = 0.5\nsteps = 5\nexact-names = true\n\
         column = ['state=here', 'next_state=there']",
    );
    let study = desk.json("validate s.toml");
    assert_eq!(study["cases"].as_array().unwrap().len(), 1);
    let command = study["cases"][0]["command"].as_str().unwrap();
    let again = desk.json(command.strip_prefix("sa ").unwrap());
    assert_eq!(again["rms_error"], study["rms_error"]);
    desk.refuses("solve c.csv --discount 0.5 --column here", &["--column"]);
}

#[cfg(unix)]
#[test]
fn a_study_is_known_by_the_bytes_that_came_through_a_pipe() {
    let model = |reward| format!("{HEADER}0,0,0,0.5,{reward}\n0,0,1,0.5,0\n");
    let policy = |action| format!("state,action\n0,{action}\n1,wait\n2,wait\n");
    let cases = [
        ("/dev/stdin --discount 0.5", model(1), model(2)),
        ("- --discount 0.5", model(1), model(2)),
        ("forest --policy /dev/stdin", policy("wait"), policy("cut")),
    ];
    for (problem, first, second) in cases {
        let desk = Desk::new();
        let run =
            |rest: &str, text| desk.feed(&format!("validate {problem} --steps 5 {rest}"), text);
        assert_eq!(run("--out d", &first).code, 0);
        assert_eq!(run("--out d", &second).code, 2, "{problem}");
        assert!(run("--out d", &first).err.contains("resuming"));
        run("--out a --shard 1/2", &first);
        run("--out b --shard 2/2", &second);
        desk.refuses("merge a b", &["another study"]);
    }
    let desk = Desk::new();
    desk.write(
        "s.toml",
        "model = '/dev/stdin'\nsteps = 5\ndiscount = [0.5, 0.6]",
    );
    assert_eq!(desk.feed("validate s.toml", &model(1)).code, 0);
}

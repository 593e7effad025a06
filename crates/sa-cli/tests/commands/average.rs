//! `--average`, for the commands that take a model.

use crate::{
    common::{Desk, near},
    with_model,
};

/// State 0 may earn 1 for ever, or join a ring of period 2 that averages 3. State 3 earns 2.
const SEVERAL_GAINS: &str = "0,0,0,1,1\n0,1,1,1,0\n1,0,2,1,6\n2,0,1,1,0\n3,0,3,1,2\n";
const RING: &str = "0,0,1,1,6\n1,0,0,1,0\n";

#[test]
fn solve_gives_the_gain_and_the_bias() {
    let desk = with_model(SEVERAL_GAINS);
    let answer = desk.json("solve m.csv --average --out best.csv");
    let bound = answer["error_bound"].as_f64().unwrap();
    assert!(bound < 1e-9);
    for (state, gain, bias) in [("0", 3.0, -1.5), ("1", 3.0, 1.5), ("3", 2.0, 0.0)] {
        assert!(near(&answer["gain"][state], gain, bound));
        assert!(near(&answer["values"][state], bias, bound));
    }
    assert_eq!(answer["policy"]["0"], "1");
    let again = desk.json("solve m.csv --average --policy best.csv --out other.csv");
    assert!(near(&again["gain"]["0"], 3.0, 1e-9));
    let text = desk.run("solve m.csv --average --costs --out best.csv");
    assert!(
        text.code == 0 && text.out.contains("differs between states"),
        "{}",
        text.err
    );

    desk.exits(0, "solve m.csv --discount 1", &["infinite", "--average"]);
    desk.refuses(
        "solve m.csv --average --discount 0.9",
        &["--discount", "--average"],
    );
    desk.refuses("bound m.csv --average", &["same best gain"]);
}

#[test]
fn each_algorithm_has_an_envelope_or_names_its_condition() {
    let desk = with_model(RING);
    let ssp = "m.csv --algorithm ssp-q-learning";
    let bounds = desk.json(&format!("bound {ssp} --reference 1 --at 100"))["bounds"].take();
    assert_eq!(bounds["all-time-envelope"]["applies"], true);
    assert_eq!(bounds["theorem-1"]["applies"], false);
    desk.refuses("bound m.csv --average --worst-case", &["overlap"]);
    assert!(desk.json("bound m.csv --average --at 100")["best_from"][0] == "measured-band");
    desk.refuses(
        "plan m.csv --average --epsilon 1 --worst-case",
        &["overlap"],
    );
    desk.refuses(
        &format!("bound {ssp} --gain-ratio 0.5 --worst-case"),
        &["gain ratio below"],
    );
    desk.refuses(&format!("bound {ssp} --reference 7"), &["--reference"]);
    desk.refuses("bound m.csv --average --gain-ratio 0.01", &["--gain-ratio"]);

    let desk = Desk::new();
    desk.refuses(
        "bound river-swim --algorithm ssp-q-learning --reference 3",
        &["every policy returns"],
    );
    let plan = desk.json("plan forest --average --epsilon 1 --worst-case");
    assert!(plan["norm"] == "half-span" && near(&plan["lambda"], 0.9, 1e-12));
    let study = "model = 'forest:3,0.5'\nalgorithm = ['rvi-q-learning', 'ssp-q-learning']\n";
    desk.write("s.toml", format!("{study}steps = 1000\nreplicates = 8\n"));
    assert_eq!(
        desk.json("validate s.toml")["cases"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

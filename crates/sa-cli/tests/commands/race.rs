//! `validate` with several algorithms.

use std::fs;

use serde_json::json;

use crate::common::Desk;

/// The model has 5 states and 15 pairs.
const RACE: &str = "validate garnet:5,3,2 --steps 20 --replicates 8";

#[test]
fn every_algorithm_draws_as_many_samples_and_gets_the_numbers_of_its_own_run() {
    let desk = Desk::new();
    let race = desk.json(&format!(
        "{RACE} --algorithm async-q-learning,q-learning,td0 --polyak 4"
    ));
    let samples = json!([15, 30, 75, 150, 300]);
    let expected = [
        ("async-q-learning", 15, "the optimal Q-values"),
        ("q-learning", 1, "the optimal Q-values"),
        ("td0", 3, "the policy's values"),
    ];
    for (index, (name, pace, target)) in expected.into_iter().enumerate() {
        let (entrant, case) = (&race["race"]["entrants"][index], &race["cases"][index]);
        assert_eq!(entrant["samples"], samples, "{name}");
        assert_eq!(entrant["error_from"], target);
        assert_eq!(entrant["averaged_after"], 4 * pace);
        assert_eq!(case["at"], json!([1, 2, 5, 10, 20].map(|it| it * pace)));
        let alone = desk.json(&format!(
            "validate garnet:5,3,2 --replicates 8 --algorithm {name} --steps {} --polyak {}",
            20 * pace,
            4 * pace
        ));
        let last = alone["rms_error"].as_array().unwrap().last().unwrap();
        assert_eq!(&case["rms_error"][4], last, "{name}");
    }
}

#[test]
fn an_option_goes_to_those_that_use_it_and_is_refused_if_none_does() {
    let desk = Desk::new();
    let race = desk.json(&format!(
        "{RACE} --algorithm q-learning,soft-q-learning,td0 --temperature 0.5 --policy optimal"
    ));
    let of_each = |key: &str| json!([0, 1, 2].map(|case| &race["study"][case][key]));
    assert_eq!(of_each("temperature"), json!([null, 0.5, null]));
    assert_eq!(of_each("policy"), json!([null, null, "optimal"]));
    assert_eq!(
        race["cases"][1]["name"],
        "soft-q-learning (temperature 0.5)"
    );

    let two = format!("{RACE} --algorithm q-learning,td0");
    desk.refuses(
        &format!("{two} --temperature 1"),
        &["--temperature", "no use"],
    );
    desk.refuses(&format!("{two} --ties first"), &["--ties", "no use"]);
    desk.refuses(&format!("{two},td0"), &["td0 twice"]);
    desk.refuses(&format!("{two},td1"), &["td1"]);
    desk.refuses(
        "bound forest --algorithm q-learning,td0",
        &["q-learning,td0"],
    );
    desk.write("s.toml", "model = 'forest'\nseed = [1, 2]");
    desk.refuses(
        "validate s.toml --algorithm q-learning,td0",
        &["several cases"],
    );
}

#[test]
fn shards_of_a_race_merge_into_its_table_and_its_figure() {
    let desk = Desk::new();
    let race = format!("{RACE} --algorithm soft-q-learning,async-q-learning");
    let whole = desk.run(&format!("{race} --out whole"));
    for shard in [1, 2] {
        desk.json(&format!("{race} --shard {shard}/2 --out parts"));
    }
    assert_eq!(desk.run("merge parts --out merged").out, whole.out);
    let read = |name: &str| fs::read_to_string(desk.0.path().join(name)).unwrap();
    let (table, figure) = (read("merged/results.csv"), read("merged/plots/race.svg"));
    assert_eq!(table, read("whole/results.csv"));
    assert!(table.contains(",error_from,error_norm,samples,step,series,value\n"));
    assert!(table.contains(",the soft Q-values at temperature 1,max,300,20,rms,"));
    assert!(table.contains(",the optimal Q-values,max,300,300,rms,"));
    for shown in [&whole.out, &figure] {
        assert!(shown.contains("the soft Q-values at temperature 1"));
        assert!(shown.contains("the optimal Q-values"));
    }

    let again = desk.run(&format!("{race} --out whole"));
    assert!(again.err.contains("resuming") && again.out == whole.out);
    // The same cases as a study have other checkpoints.
    desk.write(
        "s.toml",
        "model = 'garnet:5,3,2'\nreplicates = 8\n[[case]]\nalgorithm = 'soft-q-learning'\nsteps = 20\n\
         [[case]]\nalgorithm = 'async-q-learning'\nsteps = 300",
    );
    desk.refuses("validate s.toml --out whole", &["not from this study"]);
}

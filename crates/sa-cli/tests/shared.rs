//! The `sa` command on the model files in `../shared`.

mod common;

use common::{Desk, near};

fn data(name: &str) -> String {
    shlex::try_quote(&format!(
        "{}/../../../shared/data/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
    .into()
}

#[test]
fn every_algorithm_is_validated_on_a_file() {
    let desk = Desk::new();
    desk.write(
        "f.csv",
        (0..6).fold("state,one,position\n".to_owned(), |text, state| {
            format!("{text}{state},1,{state}\n")
        }),
    );
    let runs = [
        ("draqla_inventory1.csv", "--discount 0.9"),
        ("quantecon_simple_og.npz", ""),
        (
            "craam2_machine_replacement.csv",
            "--discount 0.9 --algorithm async-q-learning --steps 1e5",
        ),
        (
            "gym_frozenlake4x4.json",
            "--discount 1 --algorithm td0 --stepsize planned",
        ),
        (
            "gym_taxi.json",
            "--discount 0.9 --policy optimal --steps 1000",
        ),
        (
            "craam2_riverswim.csv",
            "--discount 0.5 --features f.csv --stepsize planned --steps 1e5",
        ),
    ];
    for (name, options) in runs {
        let results = desk.json(&format!(
            "validate {} --replicates 64 {options}",
            data(name)
        ));
        assert!(
            results["passed"] == true && results["bounds"]["all-time-envelope"]["applies"] == true,
            "{name}"
        );
    }
}

#[test]
fn discount_1_is_solved_but_not_bounded_where_a_policy_can_stay() {
    let desk = Desk::new();
    assert!(near(
        &desk.json(&format!(
            "solve {} --discount 1",
            data("gym_cliffwalking.json")
        ))["values"]["36"],
        -13.0,
        1e-8
    ));
    for name in ["gym_cliffwalking.json", "gym_taxi.json"] {
        desk.refuses(
            &format!("bound {} --discount 1", data(name)),
            &["no bound", "staying in states"],
        );
    }
    desk.refuses(
        &format!(
            "solve {} --discount 0.9",
            data("craam2_small_oneaction.csv")
        ),
        &["--outcome"],
    );
}

/// With δ = 1e-9, that is the false-alarm rate.
#[test]
fn the_forest_is_learnt_within_its_radius() {
    let learnt = Desk::new().json(&format!(
        "learn {} --discount 0.96 --epsilon 0.5 --delta 1e-9",
        data("pymdptoolbox_forest.npz")
    ));
    let radius = learnt["radius"].as_f64().unwrap();
    assert!(
        [("0", 74.6496), ("1", 78.1056), ("2", 82.1056)]
            .iter()
            .all(|(state, value)| near(&learnt["values"][state], *value, radius))
    );
}

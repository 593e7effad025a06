//! The public model files in `../shared/data`, against their reference values.

#[path = "../../sa-mdp/tests/mdp_support/mod.rs"]
mod mdp_support;

use std::path::PathBuf;

use mdp_support::{assert_close, assert_refused, state_names, values};
use sa_formats as read;
use sa_mdp::{Mdp, problems};

fn shared(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../../shared", name]
        .iter()
        .collect()
}

fn data(name: &str) -> Mdp {
    read::model(&shared("data").join(name), &read::Options::default())
        .unwrap()
        .mdp
}

#[test]
fn every_file_gives_its_reference_values() {
    let reference = std::fs::read(shared("reference.json")).unwrap();
    let reference: serde_json::Value = serde_json::from_slice(&reference).unwrap();
    let files = reference["optimal values at discount 0.9"]
        .as_object()
        .unwrap();
    for (name, expected) in files {
        let mdp = data(name);
        let (names, found) = (state_names(&mdp), values(&mdp, 0.9));
        for (id, value) in expected.as_object().unwrap() {
            let state = names.iter().position(|name| name == id).unwrap();
            assert_close(&[found[state]], &[value.as_f64().unwrap()], 1e-7);
        }
    }
    for entry in std::fs::read_dir(shared("data")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let elsewhere = [
            "README.md",
            "licences",
            "craam2_small_oneaction.csv",
            "pymdptoolbox_forest.npz",
            "pymdptoolbox_small.npz",
        ];
        assert!(
            files.contains_key(&name) || elsewhere.contains(&&*name),
            "{name} is not tested"
        );
    }
}

#[test]
fn known_answers_at_other_discounts() {
    assert_close(
        &values(&data("pymdptoolbox_small.npz"), 0.99),
        &[392.299107, 386.160714],
        1e-6,
    );
    assert_close(
        &values(&data("gym_cliffwalking.json"), 1.0)[36..37],
        &[-13.0],
        1e-12,
    );
    assert_close(
        &values(&data("gym_frozenlake4x4.json"), 1.0)[..1],
        &[14.0 / 17.0],
        1e-10,
    );
    let growth = read::model(
        &shared("data/quantecon_simple_og.npz"),
        &read::Options::default(),
    );
    assert_eq!(growth.unwrap().discount, Some(0.9));
}

#[test]
fn stacked_models_need_a_choice() {
    let path = shared("data/craam2_small_oneaction.csv");
    assert_refused(
        read::model(&path, &read::Options::default()),
        &["give `outcome`"],
    );
    for (outcome, expected) in [("0", [2.0, 0.0]), ("1", [0.0, 2.0])] {
        let options = read::Options {
            outcome: Some(outcome.into()),
            ..read::Options::default()
        };
        assert_close(
            &values(&read::model(&path, &options).unwrap().mdp, 0.9),
            &expected,
            1e-12,
        );
    }
}

#[test]
fn the_built_ins_match_their_files() {
    for (name, file) in [
        ("frozen-lake", "gym_frozenlake4x4.json"),
        ("river-swim", "craam2_riverswim.csv"),
        ("forest", "pymdptoolbox_forest.npz"),
    ] {
        let built = problems::by_name(name, None).unwrap().mdp;
        assert_close(&values(&built, 0.9), &values(&data(file), 0.9), 1e-8);
    }
}

#[test]
fn no_clean_model_is_taken_for_an_ambiguous_one() {
    for entry in std::fs::read_dir(shared("models")).unwrap() {
        let path = entry.unwrap().path();
        let mut options = read::Options::default();
        match path.file_name().unwrap().to_str().unwrap() {
            "README.md" | "licences" => continue,
            "mdpsjl_riverswim_outcomes.csv" => options.outcome = Some("7".into()),
            "icu_sepsis.npz" => {
                options.transitions = Some("tx_mat".into());
                options.rewards = Some("r_mat".into());
            }
            _ => {}
        }
        assert!(read::model(&path, &options).unwrap().mdp.pair_count() > 1);
    }
}

//! Study files, shards, resuming, and the saved formats.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use sa_validate::{
    Results, Shard, Study, StudyRun, ValidateError, Verdict, merge,
    sa_answers::{InMemory, Progress, Start},
    sa_core::Cancel,
    sa_operators::problems,
};

const STUDY: &str = "model = 'forest'\nreplicates = 300\nsteps = 500\n[sweep]\nbeta = [20, 30]";

fn parse(text: &str) -> Result<Study, ValidateError> {
    Study::parse(text, Path::new("folder/study.toml"))
}

fn run(text: &str, out: &Path, shard: &str) -> Result<Results, ValidateError> {
    StudyRun {
        out: Some(out.into()),
        shard: shard.parse()?,
        ..StudyRun::default()
    }
    .run(&parse(text)?)
}

#[test]
fn sweeps_and_cases_multiply_out() {
    let study = parse("Model = 'm.csv'\nstart = [1, 2]\nsteps = 1e3\nstart_states = 's.csv'\n[sweep]\nbeta = [1, 2]\nh = [3, 4]\n[[case]]\n[[case]]\nh = 5").unwrap();
    let stepsizes: Vec<_> = study
        .cases
        .iter()
        .map(|case| [case.beta.unwrap(), case.h.unwrap()])
        .collect();
    assert_eq!(
        stepsizes,
        [
            [1.0, 3.0],
            [1.0, 4.0],
            [2.0, 3.0],
            [2.0, 4.0],
            [1.0, 5.0],
            [2.0, 5.0]
        ]
    );
    assert_eq!(study.cases[0].start, Some(Start::Point(vec![1.0, 2.0])));
    assert_eq!(
        study.cases[5].command(),
        "sa validate folder/m.csv --start-states folder/s.csv --beta 2 --h 5 --start '1,2' --steps 1000"
    );
}

#[test]
fn mistakes_in_a_study_name_their_line() {
    let texts = [
        "model = 'coin'\nreplicats = 5",
        "\n[sweep]\n\nbta = [1]",
        "steps = 1.5",
        "delta = nan",
        "beta = 1\n[sweep]\nbeta = [2]",
        "algorithm = 'dyna'",
        "model = ",
    ];
    insta::assert_snapshot!(
        texts
            .map(|text| parse(text).unwrap_err().to_string())
            .join("\n")
    );
    let wide = ["beta", "h", "delta"]
        .map(|key| format!("{key} = [{}]", "1,".repeat(1000)))
        .join("\n");
    assert!(matches!(
        parse(&wide),
        Err(ValidateError::TooManyCases {
            cases: 1_000_000_000,
            ..
        })
    ));
}

#[test]
fn three_shards_merge_to_the_plain_run_and_bad_sets_are_named() {
    let root = tempfile::tempdir().unwrap();
    let at = |name: &str| root.path().join(name);
    let plain = run(STUDY, &at("plain"), "1/1").unwrap();
    for index in ["1", "2", "3"] {
        run(STUDY, &at(index), &format!("{index}/3")).unwrap();
    }
    let merged = |names: &[&str]| {
        merge(
            &names.iter().map(|name| at(name)).collect::<Vec<_>>(),
            Some(&at("merged")),
            false,
        )
    };
    assert_eq!(merged(&["3", "1", "2"]).unwrap(), plain);
    for file in ["results.json", "results.csv", "report.html"] {
        assert_eq!(
            fs::read(at("merged").join(file)).unwrap(),
            fs::read(at("plain").join(file)).unwrap()
        );
    }

    assert_eq!(
        merged(&["1", "3"]).unwrap_err().to_string(),
        "missing 1 of the shards: 2/3"
    );
    assert!(
        matches!(merged(&["1", "2", "3", "2"]), Err(ValidateError::RepeatedShard { shard, .. }) if shard.index() == 2)
    );
    run(&format!("seed = 1\n{STUDY}"), &at("other"), "2/3").unwrap();
    assert!(
        matches!(merged(&["1", "other", "3"]), Err(ValidateError::ForeignShard { path, .. }) if path.starts_with(at("other")))
    );
    let file = at("2/shard-2-of-3.json");
    let text = fs::read_to_string(&file).unwrap();
    for damaged in [
        text[..text.len() / 2].to_owned(),
        text.replacen("\"zeros\":0", "\"zeros\":1", 1),
    ] {
        fs::write(&file, damaged).unwrap();
        assert!(
            matches!(merged(&["1", "2", "3"]), Err(ValidateError::Damaged { path, .. }) if path == file)
        );
    }
    assert!("0/3".parse::<Shard>().is_err() && "4/3".parse::<Shard>().is_err());
}

/// Cancels once this many steps have been taken, and counts them.
struct StopAfter(u64, AtomicU64, Cancel);

impl Progress for StopAfter {
    fn advance(&self, steps: u64) {
        if self.1.fetch_add(steps, Ordering::Relaxed) >= self.0 {
            self.2.cancel();
        }
    }
}

#[test]
fn a_stopped_run_goes_on_from_its_finished_replicates() {
    let (out, study) = (tempfile::tempdir().unwrap(), parse(STUDY).unwrap());
    let attempt = |limit| {
        let stop = StopAfter(limit, AtomicU64::new(0), Cancel::default());
        let run = StudyRun {
            out: Some(out.path().into()),
            cancel: stop.2.clone(),
            progress: &stop,
            ..StudyRun::default()
        };
        let one_thread = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()
            .unwrap();
        (
            one_thread.install(|| run.run(&study)),
            stop.1.load(Ordering::Relaxed),
        )
    };
    let (stopped, before) = attempt(200_000);
    assert!(matches!(
        stopped,
        Err(ValidateError::Cancelled { finished: 1..300 })
    ));
    assert!(matches!(
        merge(&[out.path().into()], None, false),
        Err(ValidateError::UnfinishedShard { .. })
    ));
    let (resumed, after) = attempt(u64::MAX);
    assert_eq!(
        (resumed.unwrap().cases, before + after),
        (
            StudyRun::default().run(&study).unwrap().cases,
            2 * 300 * 500
        )
    );
}

#[test]
fn another_studys_results_are_replaced_only_on_request() {
    let out = tempfile::tempdir().unwrap();
    let (model, folder) = (out.path().join("model.csv"), out.path().join("out"));
    let text = format!("model = {model:?}\ndiscount = 0.5\nsteps = 10");
    fs::write(&model, "state,action,next,prob,reward\n0,0,0,1,1\n").unwrap();
    let first = run(&text, &folder, "1/1").unwrap();
    fs::write(&model, "state,action,next,prob,reward\n0,0,0,1,2\n").unwrap();
    assert!(matches!(
        run(&text, &folder, "1/1"),
        Err(ValidateError::Occupied { .. })
    ));
    assert_eq!(Results::read(&folder.join("results.json")).unwrap(), first);
    let forced = StudyRun {
        out: Some(folder),
        force: true,
        ..StudyRun::default()
    }
    .run(&parse(&text).unwrap())
    .unwrap();
    assert_eq!(
        forced.cases[0].rms_error[0].0,
        2.0 * first.cases[0].rms_error[0].0
    );
}

#[test]
fn a_bound_that_says_nothing_is_vacuous() {
    let verdicts = |text| -> Vec<_> {
        StudyRun::default()
            .run(&parse(text).unwrap())
            .unwrap()
            .cases[0]
            .checks
            .iter()
            .map(|check| check.verdict)
            .collect()
    };
    let [vacuous, pass] = [Verdict::Vacuous, Verdict::Pass];
    // The witness's errors stay within 10, and the theorems are above 30 until step 1000.
    assert_eq!(
        verdicts("model = 'witness'\nsteps = 1000"),
        [vacuous, vacuous, pass, pass]
    );
    assert_eq!(
        verdicts("model = 'witness'\nsteps = 1000\nh = 1e6"),
        [vacuous, vacuous, pass, pass]
    );
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let results = StudyRun::default()
        .run(&parse("title = '=1+1'\nmodel = 'coin'\nsteps = 1\nstart = -1").unwrap())
        .unwrap();
    let table = String::from_utf8(results.to_csv().unwrap()).unwrap();
    assert!(
        table
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("1,'=1+1,coin,0.05,coin,256,0,-1.0,1,1,rms,"),
        "{table}"
    );
}

/// The files were written in format 1, and every later release must open them.
#[test]
fn format_1_still_opens() {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/format-1");
    let saved = Results::read(&folder.join("results.json")).unwrap();
    assert_eq!(
        merge(std::slice::from_ref(&folder), None, false)
            .unwrap()
            .cases[0]
            .rms_error,
        saved.cases[0].rms_error
    );
    // The same study still draws the same numbers, so old shards and new ones can be merged.
    let again = StudyRun::default()
        .run(&Study::read(&folder.join("study.toml")).unwrap())
        .unwrap();
    assert!(
        again.cases[0]
            .rms_error
            .iter()
            .zip(&saved.cases[0].rms_error)
            .all(|(new, old)| (new.0 / old.0 - 1.0).abs() < 1e-9)
    );
}

/// Copies the files of a folder of `tests/format-1`.
fn copy_of_format_1(name: &str) -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1");
    for entry in fs::read_dir(folder.join(name)).unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
        }
    }
    copy
}

#[test]
fn format_1_still_resumes_and_merges_with_new_shards() {
    let run_in = |folder: &Path, shard: &str| {
        let run = StudyRun {
            out: Some(folder.into()),
            shard: shard.parse().unwrap(),
            ..StudyRun::default()
        };
        run.run(&Study::read(&folder.join("study.toml")).unwrap())
            .unwrap()
    };
    let whole = copy_of_format_1("");
    let saved = Results::read(&whole.path().join("results.json")).unwrap();
    let resumed = run_in(whole.path(), "1/1");
    assert_eq!(resumed.fingerprint, saved.fingerprint);
    assert_eq!(resumed.cases[0].rms_error, saved.cases[0].rms_error);

    let sharded = copy_of_format_1("sharded");
    run_in(sharded.path(), "2/2");
    let merged = merge(&[sharded.path().into()], None, false).unwrap();
    let plain = run_in(sharded.path(), "1/1");
    assert_eq!(merged.setups, plain.setups);
    for (merged, plain) in merged.cases[0]
        .rms_error
        .iter()
        .zip(&plain.cases[0].rms_error)
    {
        assert!((merged.0 / plain.0 - 1.0).abs() < 1e-9);
    }
}

/// The lake had no start when the shards in `restarts` were saved. `results.json` is of the whole study.
#[test]
fn format_1_goes_on_with_its_uniform_restarts() {
    let run_in = |folder: &Path, study: &Study, shard: &str| {
        let run = StudyRun {
            out: Some(folder.into()),
            shard: shard.parse().unwrap(),
            ..StudyRun::default()
        };
        run.run(study).unwrap()
    };
    let errors = |results: &Results| -> Vec<_> {
        results
            .cases
            .iter()
            .map(|case| case.rms_error.clone())
            .collect()
    };
    let whole = copy_of_format_1("restarts/whole");
    let saved = Results::read(&whole.path().join("results.json")).unwrap();
    let old = copy_of_format_1("restarts");
    let study = Study::read(&old.path().join("study.toml")).unwrap();
    let fresh = tempfile::tempdir().unwrap();
    let folders = [old.path().into(), fresh.path().into()];

    // Elsewhere it is another study, unless it asks for those restarts.
    run_in(fresh.path(), &study, "2/2");
    let mixed = merge(&folders, None, false);
    assert!(matches!(mixed, Err(ValidateError::ForeignShard { .. })));
    let mut uniform = study.clone();
    for case in &mut uniform.cases[..3] {
        case.start_states = Some("uniform".into());
    }
    fs::remove_file(fresh.path().join("shard-2-of-2.json")).unwrap();
    run_in(fresh.path(), &uniform, "2/2");
    assert_eq!(
        errors(&merge(&folders, None, false).unwrap()),
        errors(&saved)
    );

    run_in(old.path(), &study, "2/2");
    let merged = merge(&folders[..1], None, false).unwrap();
    assert_eq!(errors(&merged), errors(&saved));
    let run = merged.setup(0).unwrap().run.as_ref().unwrap();
    assert!(run.restarts.as_ref().unwrap().contains("uniformly"));
    assert_eq!(errors(&run_in(whole.path(), &study, "1/1")), errors(&saved));
}

/// Writes another model over a file when a case begins.
struct Overwrite<'a>(&'a Path);

impl Progress for Overwrite<'_> {
    fn begin(&self, _: &str, _: u64) {
        fs::write(self.0, "state,action,next,prob,reward\n0,0,0,1,2\n").unwrap();
    }
}

#[test]
fn a_file_that_changes_during_a_study_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let model = folder.path().join("model.csv");
    fs::write(&model, "state,action,next,prob,reward\n0,0,0,1,1\n").unwrap();
    let study = parse(&format!(
        "model = {model:?}\ndiscount = 0.5\nsteps = [5, 6]"
    ))
    .unwrap();
    let undisturbed = StudyRun::default().run(&study).unwrap();
    let run = StudyRun {
        progress: &Overwrite(&model),
        ..StudyRun::default()
    };
    assert_eq!(run.run(&study).unwrap(), undisturbed);
}

#[test]
fn a_model_in_memory_is_known_by_its_numbers() {
    let out = tempfile::tempdir().unwrap();
    let run = |name| {
        let run = StudyRun {
            out: Some(out.path().into()),
            ..StudyRun::default()
        };
        let model = InMemory::from(problems::by_name(name, None).unwrap());
        run.run_with(&parse("steps = 5").unwrap(), &model)
    };
    let first = run("garnet:3,2,2,1").unwrap();
    assert_eq!(run("garnet:3,2,2,1").unwrap(), first);
    assert!(matches!(
        run("garnet:3,2,2,2"),
        Err(ValidateError::Occupied { .. })
    ));
}

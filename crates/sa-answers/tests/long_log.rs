//! A log that is long enough to be read and counted on several threads.

use sa_answers::{
    AnswerError, CertifyAnswer, CertifyRequest, CertifySettings, Watch, certify::Steps,
    sa_formats::Input,
};
use serde_json::json;

const EPISODES: usize = 30_000;

/// Episodes of two steps. Each is followed by a false row, so the log is counted a second time.
fn log() -> String {
    let episode = |number: usize| {
        let reward = (number as f64 * 0.618_034).fract();
        format!("home,go,{reward},work,0\nwork,rest,0.5,bed,1\nbed,go,0,home,0\n")
    };
    let rows: String = (0..EPISODES).map(episode).collect();
    format!("state,action,reward,next_state,terminated\n{rows}")
}

fn answer(log: &str, threads: usize, discards_counts: bool) -> Result<CertifyAnswer, AnswerError> {
    let settings = CertifySettings::from_keys(&json!({"discount": 0.5, "reward-range": [0, 1]}))?;
    let mut request = CertifyRequest::new(&settings)?;
    let bytes = log.as_bytes();
    request.steps.push(Steps::Input(Input::Bytes {
        name: "days",
        bytes,
    }));
    request.discards_counts = discards_counts;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.unwrap().install(|| request.answer(&Watch::default()))
}

#[test]
fn the_answer_and_the_saved_counts_are_the_same_on_any_number_of_threads() {
    let log = log();
    let alone = answer(&log, 1, false).unwrap();
    let printed = json!(alone);
    assert_eq!(printed["samples"], 2 * EPISODES);
    // The first rewards are spread evenly over [0, 1], and the second is halved.
    assert!((printed["values"]["home"].as_f64().unwrap() - 0.75).abs() < 1e-3);
    for threads in [2, 5] {
        let shared = answer(&log, threads, false).unwrap();
        assert_eq!(json!(shared), printed);
        assert!(shared.counted.to_bytes() == alone.counted.to_bytes());
    }
    assert_eq!(json!(answer(&log, 2, true).unwrap()), printed);
}

#[test]
fn a_late_reward_out_of_range_is_refused_with_its_line() {
    let log = log() + "home,go,2,work,0\n";
    let message = answer(&log, 2, true).unwrap_err().to_string();
    let place = format!("days, line {}:", 3 * EPISODES + 2);
    assert!(message.contains(&place), "{message}");
}

//! The forms of a comparison.

use sa_certify::{
    Answer,
    compare::{CompareAnswer, Compared, Methods},
    present::{Estimated, MoreData},
    sa_experience::{Interval, Objective},
};
use serde_json::json;

fn estimated(low: f64, high: f64) -> Estimated {
    Estimated {
        estimate: Some(low.midpoint(high)),
        value: Interval::new(low, high),
    }
}

fn answer(low: f64, high: f64, objective: Objective) -> CompareAnswer {
    let names = Compared {
        policy: "new.csv".into(),
        baseline: "<old>".into(),
        data: "log.csv".into(),
    };
    let mut answer = CompareAnswer::new(names, Interval::new(0.0, 1.0), Default::default());
    answer.difference = estimated(low, high);
    answer.start = estimated(0.5, 1.0);
    answer.baseline = estimated(0.25, 0.75);
    answer.methods = Methods {
        lower: "replay",
        upper: "pooled",
    };
    answer.policy = Some((0..30).map(|state| (state.to_string(), None)).collect());
    answer.needs = MoreData::about(1234.0, "episodes");
    answer.objective = objective;
    (answer.episodes, answer.samples) = (10, 70);
    answer.assumes = vec!["episodes are independent".into()];
    answer
}

#[test]
fn the_question_and_its_answer_come_first() {
    let cases = [
        (
            0.125,
            0.5,
            Objective::Rewards,
            "BETTER: it earns 0.125 to 0.500 more",
        ),
        (
            0.125,
            0.5,
            Objective::Costs,
            "WORSE: it costs 0.125 to 0.500 more",
        ),
        (
            -0.5,
            -0.1254,
            Objective::Costs,
            "BETTER: it costs 0.125 to 0.500 less",
        ),
        (
            -0.1254,
            0.5,
            Objective::Rewards,
            "UNDECIDED: it earns from 0.126 less to 0.500 more",
        ),
    ];
    for (low, high, objective, finding) in cases {
        let answer = answer(low, high, objective);
        let (text, page) = (answer.to_text(), answer.report().html());
        let question = "Is new.csv better than <old>, judged by log.csv?";
        assert!(
            text.starts_with(&format!("{question}\n{finding}")),
            "{text}"
        );
        assert_eq!(text.contains("1300 more episodes"), low * high < 0.0);
        assert!(text.contains("in 20 of 30 states"));
        assert!(page.find(finding) < page.find("<svg") && page.contains(finding));
        assert!(page.contains("&lt;old&gt;") && !page.contains("<old>"));
    }
}

#[test]
fn the_json_has_the_verdict_and_says_when_it_is_vacuous() {
    let keys = json!(answer(0.25, 0.75, Objective::Rewards));
    assert_eq!(
        (&keys["verdict"], &keys["vacuous"]),
        (&json!("better"), &json!(false))
    );
    let difference = json!({"estimate": 0.5, "lower": 0.25, "upper": 0.75});
    assert_eq!(keys["difference"], difference);
    let keys = json!(answer(-1.0, 1.0, Objective::Rewards));
    assert_eq!(
        (&keys["verdict"], &keys["vacuous"]),
        (&json!("undecided"), &json!(true))
    );
    assert_eq!(keys["needs"], json!({"more": 1300, "unit": "episodes"}));
}

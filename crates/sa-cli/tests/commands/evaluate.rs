//! `sa evaluate`, on a model whose values are known in closed form. Each interval is wrong with probability 1e-6.

use crate::common::Desk;

/// To `wait` costs 1 and then ends with the chance 1/2. To `quit` costs 3. From `idle`, nothing more ever happens.
const MODEL: &str = "state,action,next_state,probability,reward
queue,wait,queue,0.5,-1
queue,wait,idle,0.5,-1
queue,quit,idle,1,-3
idle,wait,asleep,1,0
asleep,wait,idle,1,0
";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("model.csv", MODEL)
        .write(
            "wait.csv",
            "state,action\nqueue,wait\nidle,wait\nasleep,wait\n",
        )
        .write(
            "quit.csv",
            "state,action\nqueue,quit\nidle,wait\nasleep,wait\n",
        )
        .write("start.csv", "state,probability\nqueue,0.25\nidle,0.75\n");
    let later = "0,idle,wait\n0,asleep,wait\n1,idle,wait\n1,asleep,wait\n";
    desk.write(
        "once.csv",
        format!("step,state,action\n0,queue,wait\n1,queue,quit\n{later}"),
    );
    desk
}

#[test]
fn the_interval_holds_the_value_and_is_as_narrow_as_asked() {
    let cases = [
        ("wait.csv --discount 0.8", -1.0 / (1.0 - 0.4)),
        ("wait.csv --horizon 3", -1.75),
        ("once.csv --horizon 2", -2.5),
        ("quit.csv --discount 1 --start-states start.csv", -0.75),
        ("optimal --discount 0.8 --costs", -3.0),
    ];
    let desk = desk();
    for (words, value) in cases {
        let answer = desk.json(&format!(
            "evaluate model.csv --epsilon 0.05 --delta 1e-6 --fixed-policy {words}"
        ));
        let [lower, upper] = ["lower", "upper"].map(|end| answer["start"][end].as_f64().unwrap());
        assert!(
            lower <= value && value <= upper && upper - lower <= 0.1,
            "{words}: {answer}"
        );
        assert!(answer["certified"] == true && answer["vacuous"] == false);
    }
}

#[test]
fn it_says_what_it_lacks() {
    let (desk, wait) = (desk(), "evaluate model.csv --fixed-policy wait.csv");
    desk.refuses(
        &format!("{wait} --discount 1 --epsilon 1"),
        &["no bound", "--horizon"],
    );
    desk.refuses(
        &format!("{wait} --discount 0.8"),
        &["--epsilon", "--max-episodes"],
    );
    desk.refuses(
        &format!("{wait} --discount 0.8 --epsilon 1 --out wait.csv --force"),
        &["wait.csv"],
    );
    let capped = format!("{wait} --discount 0.8 --epsilon 0.01 --max-episodes 100");
    desk.exits(1, &capped, &["not reached", "more episodes"]);
}

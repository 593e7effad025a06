//! No file and no run is lost.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use crate::{common::Desk, with_model};

/// Two cases that finish almost together, then one that never ends.
const ENDLESS: &str = "model = 'coin'\nreplicates = 300\nsteps = [5, 6, 1e15]";

/// A process that is killed when the test ends.
struct Running(Child);

impl Running {
    fn start(mut command: Command) -> Self {
        let command = command.stdin(Stdio::null()).stdout(Stdio::null());
        Self(command.stderr(Stdio::null()).spawn().unwrap())
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.0.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let begun = Instant::now();
    while !holds() {
        assert!(begun.elapsed() < Duration::from_secs(60), "never: {what}");
        sleep(Duration::from_millis(10));
    }
}

#[test]
fn force_removes_nothing_until_its_replacement_exists() {
    let desk = with_model("0,0,0,0.5,1\n");
    desk.json("validate coin --steps 5 --out d");
    let files = [
        "results.json",
        "report.html",
        "shard-1-of-1.json",
        "plots/coin-1-error.svg",
    ];
    let read = || files.map(|name| desk.read(&format!("d/{name}")));
    let before = read();
    for problem in [
        "nosuch.csv",
        "m.csv --discount 0.5",
        "baird",
        "coin --beta -1",
    ] {
        desk.refuses(&format!("validate {problem} --out d --force"), &[]);
        assert_eq!(read(), before, "{problem}");
    }
    desk.refuses("validate baird --out new", &[]);
    assert!(!desk.path("new").exists());
}

#[test]
fn force_removes_only_what_a_study_wrote_and_never_an_input() {
    let desk = Desk::new();
    desk.json("validate coin --steps 5 --shard 1/2 --out d");
    desk.json("validate coin --steps 5 --out d");
    desk.write(
        "d/plots/mine-error.svg",
        desk.read("d/plots/coin-1-error.svg"),
    );
    desk.write("d/plots/coin-1-slack.svg", "drawn by hand");
    desk.json("validate forest --steps 5 --out d --force");
    for kept in ["mine-error.svg", "coin-1-slack.svg", "forest-1-error.svg"] {
        assert!(desk.path("d/plots").join(kept).exists(), "{kept}");
    }
    for removed in [
        "d/plots/coin-1-error.svg",
        "d/shard-1-of-2.json",
        "d/.sa-running",
    ] {
        assert!(!desk.path(removed).exists(), "{removed}");
    }

    let model = "state,action,next,probability,reward\n0,0,0,1,1\n";
    desk.write("d/results.csv", model);
    desk.refuses(
        "validate d/results.csv --discount 0.5 --out d --force",
        &["input"],
    );
    desk.refuses(
        "validate coin --out d --force",
        &["results.csv", "no study wrote it"],
    );
    assert_eq!(desk.read("d/results.csv"), model);
}

#[test]
fn forced_shards_take_over_a_folder() {
    let desk = Desk::new();
    desk.json("validate coin --steps 5 --out d");
    desk.json("validate forest --steps 5 --shard 1/2 --out d --force");
    desk.json("validate forest --steps 5 --shard 2/2 --out d");
    assert_eq!(desk.json("merge d --out d")["title"], "forest");
}

#[test]
fn a_table_that_somebody_has_worked_on_is_kept() {
    let desk = Desk::new();
    desk.json("solve forest --out s.csv");
    let saved = desk.read("s.csv");
    symlink("s.csv", desk.path("link.csv")).unwrap();
    for out in ["s.csv", "./s.csv", "link.csv", "s.csv --force"] {
        desk.refuses(
            &format!("solve forest --policy s.csv --out {out}"),
            &["input"],
        );
    }
    assert_eq!(desk.read("s.csv"), saved);
    for edited in [
        saved.replace('\n', ",note\n"),
        format!("{saved}my total,,,,=SUM(E:E),,\n"),
    ] {
        desk.write("s.csv", &edited);
        desk.refuses("solve forest --out s.csv", &["--force"]);
        assert_eq!(desk.read("s.csv"), edited);
    }
    desk.json("solve forest --out s.csv --force");

    desk.json("validate coin --steps 5 --out d");
    desk.write(
        "d/results.csv",
        desk.read("d/results.csv").replace('\n', ",note\n"),
    );
    desk.refuses(
        "validate coin --steps 5 --out d",
        &["results.csv", "--force"],
    );
}

#[test]
fn a_saved_result_says_what_it_proves_and_yields_to_no_worse_one() {
    let desk = Desk::new();
    let learnt = desk.json("learn forest --epsilon 1 --out v.csv");
    let saved = desk.read("v.csv");
    assert!(saved.starts_with("state,action,probability,q_value,value,certified,radius\n"));
    assert!(saved.ends_with(&format!(",true,{}\n", learnt["radius"])));
    let short = "learn forest --epsilon 1 --out v.csv --max-samples";
    desk.refuses(&format!("{short} 10"), &["certified", "--force"]);
    assert_eq!(desk.read("v.csv"), saved);

    desk.exits(1, &format!("{short} 100 --force"), &[]);
    assert!(desk.read("v.csv").contains(",false,"));
    desk.exits(1, &format!("{short} 1000"), &[]);
    desk.refuses(&format!("{short} 100"), &["better"]);
    // A table without the last two columns may have been certified.
    desk.write(
        "v.csv",
        "state,action,probability,q_value,value\n0,wait,1,2.0,2.0\n",
    );
    desk.refuses(&format!("{short} 10"), &["--force"]);
    desk.json("solve forest --out v.csv");
}

#[test]
fn out_treats_links_modes_and_streams_as_other_tools_do() {
    let desk = Desk::new();
    symlink("real.csv", desk.path("link.csv")).unwrap();
    desk.json("solve coin --out link.csv");
    fs::set_permissions(desk.path("real.csv"), Permissions::from_mode(0o600)).unwrap();
    desk.json("solve forest --out link.csv");
    assert!(desk.path("link.csv").is_symlink() && desk.read("real.csv").contains("wait"));
    assert_eq!(
        desk.path("real.csv").metadata().unwrap().mode() & 0o777,
        0o600
    );
    fs::hard_link(desk.path("real.csv"), desk.path("twin.csv")).unwrap();
    desk.json("solve coin --out twin.csv");
    assert_eq!(desk.read("real.csv"), desk.read("twin.csv"));

    // A link of the test's own stands for /dev/stdout, so that a fault cannot replace the system's.
    symlink("/dev/fd/1", desk.path("stdout")).unwrap();
    let mut command = desk.command("solve forest --out stdout");
    command.stdout(fs::File::create(desk.path("log")).unwrap());
    assert!(command.status().unwrap().success());
    let log = desk.read("log");
    assert!(log.starts_with("state,action,") && log.contains("Error bound"));
    assert_eq!(desk.run("solve forest --out stdout").out, log);
    assert_eq!(desk.run("solve forest --out -").out, log);
}

#[test]
fn a_place_that_cannot_be_written_is_refused_before_the_run() {
    let desk = Desk::new();
    desk.write("file", "x");
    for out in ["file/v.csv", ".", "new/"] {
        let ran = desk.run(&format!("learn forest --epsilon 1 --force --out {out}"));
        assert!(
            ran.code == 2 && !ran.err.contains("radius"),
            "{out}: {}",
            ran.err
        );
    }
    let mut run = Running::start(desk.command("validate coin --steps 1e15 --out file/d"));
    let begun = Instant::now();
    while run.0.try_wait().unwrap().is_none() && begun.elapsed() < Duration::from_secs(60) {
        sleep(Duration::from_millis(10));
    }
    assert_eq!(run.0.try_wait().unwrap().and_then(|it| it.code()), Some(2));
}

#[test]
fn a_second_study_is_refused_while_shards_of_the_first_share_its_folder() {
    let desk = Desk::new();
    desk.write("s.toml", ENDLESS);
    let first = Running::start(desk.command("validate s.toml --out d --shard 1/2 --threads 1"));
    wait_until("the first shard", || {
        desk.path("d/shard-1-of-2.json").exists()
    });
    desk.refuses(
        "validate forest --steps 5 --out d --force",
        &["another study is running"],
    );
    let second = Running::start(desk.command("validate s.toml --out d --shard 2/2 --threads 1"));
    wait_until("the second shard", || {
        desk.path("d/shard-2-of-2.json").exists()
    });
    drop((first, second));
    desk.json("validate forest --steps 5 --out d --force");
}

#[test]
fn finished_replicates_are_saved_by_the_clock() {
    let desk = Desk::new();
    desk.write("s.toml", ENDLESS);
    let _run = Running::start(desk.command("validate s.toml --out d --threads 1"));
    wait_until("both quick cases saved", || {
        let shard = fs::read_to_string(desk.path("d/shard-1-of-1.json"));
        shard.is_ok_and(|text| text.matches(r#"[{"start":0,"end":300}]"#).count() == 2)
    });
}

#[test]
fn under_nohup_a_hang_up_is_ignored_and_sigterm_still_saves() {
    let desk = Desk::new();
    desk.write("s.toml", ENDLESS);
    let mut command = Command::new("nohup");
    command
        .arg(env!("CARGO_BIN_EXE_sa"))
        .current_dir(desk.0.path());
    command.args(["validate", "s.toml", "--out", "d", "--threads", "1"]);
    let mut run = Running::start(command);
    wait_until("the shard", || desk.path("d/shard-1-of-1.json").exists());
    run.signal("HUP");
    sleep(Duration::from_secs(1));
    assert!(run.0.try_wait().unwrap().is_none());
    run.signal("TERM");
    assert_eq!(run.0.wait().unwrap().code(), Some(130));
}

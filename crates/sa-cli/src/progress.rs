//! Progress on standard error, and Ctrl-C.

use std::{
    collections::HashSet,
    sync::{LazyLock, Mutex, PoisonError},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use sa_answers::{Progress, present::printable, sa_core::Cancel, short_up};

use crate::{Status, output};

/// A flag that Ctrl-C or SIGTERM sets. A second signal ends the process.
///
/// A hang-up is left as it was found, so that under `nohup` it stays ignored.
pub fn interrupt() -> Cancel {
    static CURRENT: LazyLock<Mutex<Cancel>> = LazyLock::new(|| {
        let handler = || {
            let cancel = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
            if cancel.is_cancelled() {
                std::process::exit(Status::Interrupted as i32);
            }
            cancel.cancel();
        };
        // If the host program has its own handler, that one stays.
        let _ = ctrlc::set_handler(handler);
        #[cfg(unix)]
        if let Ok(mut signals) = signal_hook::iterator::Signals::new([signal_hook::consts::SIGTERM])
        {
            std::thread::spawn(move || signals.forever().for_each(|_| handler()));
        }
        Mutex::default()
    });
    let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
    *current = Cancel::default();
    current.clone()
}

/// A radius is printed once it is this many times smaller than the last one printed.
const WORTH_PRINTING: f64 = 3.0;

/// After this long, any smaller radius is printed.
const PATIENCE: Duration = Duration::from_secs(2);

/// Progress on standard error. Its bar is drawn only on a terminal, and cleared when dropped.
#[derive(Debug)]
pub struct Bar {
    bar: ProgressBar,
    /// The last radius that was printed, and when.
    printed: Mutex<(f64, Instant)>,
    /// The notes so far. Several cases may give the same one.
    noted: Mutex<HashSet<String>>,
}

impl Default for Bar {
    fn default() -> Self {
        Self {
            bar: ProgressBar::new(1),
            printed: Mutex::new((f64::INFINITY, Instant::now())),
            noted: Mutex::default(),
        }
    }
}

impl Bar {
    fn show(&self, template: &str, message: &str) {
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.bar.set_style(style);
        }
        self.bar.set_message(printable(message).into_owned());
    }
}

impl Progress for Bar {
    fn begin(&self, case: &str, steps: u64) {
        self.show("{bar:30} {percent:>3}% {eta:>4} left  {wide_msg}", case);
        self.bar.reset();
        self.bar.set_length(steps);
    }

    fn advance(&self, steps: u64) {
        self.bar.inc(steps);
    }

    fn status(&self, message: &str) {
        self.show("{wide_msg}", message);
    }

    fn proved(&self, radius: f64, samples: u64) {
        let mut printed = self.printed.lock().unwrap_or_else(PoisonError::into_inner);
        let (last, when) = *printed;
        if radius < last / WORTH_PRINTING || radius < last && when.elapsed() > PATIENCE {
            self.note(&format!(
                "radius {:<10} after {samples} samples a pair",
                short_up(radius)
            ));
            *printed = (radius, Instant::now());
        }
    }

    fn note(&self, message: &str) {
        let mut noted = self.noted.lock().unwrap_or_else(PoisonError::into_inner);
        if noted.insert(message.into()) {
            self.bar.suspend(|| output::note(message));
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

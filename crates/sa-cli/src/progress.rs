//! Progress on standard error, and Ctrl-C.

use std::sync::{LazyLock, Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};
use sa_validate::{Progress, sa_core::Cancel};

use crate::{Status, output};

/// A flag that Ctrl-C or SIGTERM sets. A second signal ends the process.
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
        Mutex::default()
    });
    let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
    *current = Cancel::default();
    current.clone()
}

/// A progress bar, drawn only on a terminal, and cleared when dropped.
pub struct Bar(ProgressBar);

impl Default for Bar {
    fn default() -> Self {
        let style =
            ProgressStyle::with_template("{bar:30} {percent:>3}% {eta:>4} left  {wide_msg}");
        Self(ProgressBar::new(1).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())))
    }
}

impl Progress for Bar {
    fn begin(&self, case: &str, steps: u64) {
        self.0.reset();
        self.0.set_length(steps);
        self.0.set_message(output::printable(case).into_owned());
    }

    fn advance(&self, steps: u64) {
        self.0.inc(steps);
    }

    fn note(&self, message: &str) {
        self.0.suspend(|| output::note(message));
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

//! Saving a run's progress by the clock.

use std::{
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use sa_core::Cancel;

use crate::{
    ValidateError,
    store::{Folder, Saved},
};

/// The least time between two saves.
const PAUSE: Duration = Duration::from_millis(250);

/// Saving takes at most one part in this many of the time.
const SHARE: u32 = 50;

struct State {
    saved: Saved,
    has_news: bool,
    is_over: bool,
}

/// What a run has finished so far.
pub(super) struct Recorder {
    state: Mutex<State>,
    changed: Condvar,
}

/// Ends the saving when the work ends, even by a panic.
struct Over<'a>(&'a Recorder);

impl Drop for Over<'_> {
    fn drop(&mut self) {
        self.0.state().is_over = true;
        self.0.changed.notify_one();
    }
}

impl Recorder {
    /// Runs `work`, while another thread saves what it records. A failure to save cancels the work.
    pub fn record(
        saved: Saved,
        folder: Option<&Folder>,
        cancel: &Cancel,
        work: impl FnOnce(&Self) -> Result<(), ValidateError>,
    ) -> Result<Saved, ValidateError> {
        let recorder = Self {
            state: Mutex::new(State {
                saved,
                has_news: false,
                is_over: false,
            }),
            changed: Condvar::new(),
        };
        thread::scope(|scope| {
            let save = |folder| {
                recorder
                    .keep_saving(folder)
                    .inspect_err(|_| cancel.cancel())
            };
            let saver = folder.map(|folder| scope.spawn(move || save(folder)));
            let over = Over(&recorder);
            let worked = work(&recorder);
            drop(over);
            if let Some(saver) = saver {
                saver
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            }
            worked
        })?;
        let state = recorder.state.into_inner();
        Ok(state.unwrap_or_else(PoisonError::into_inner).saved)
    }

    /// Applies a change, to be saved when that is next due.
    pub fn update(&self, change: impl FnOnce(&mut Saved)) {
        let mut state = self.state();
        change(&mut state.saved);
        if !std::mem::replace(&mut state.has_news, true) {
            self.changed.notify_one();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn keep_saving(&self, folder: &Folder) -> Result<(), ValidateError> {
        loop {
            let is_idle = |state: &mut State| !state.has_news && !state.is_over;
            let woken = self.changed.wait_while(self.state(), is_idle);
            let mut state = woken.unwrap_or_else(PoisonError::into_inner);
            if !std::mem::take(&mut state.has_news) {
                return Ok(());
            }
            let begun = Instant::now();
            let saved = state.saved.clone();
            drop(state);
            folder.save(&saved)?;
            let pause = PAUSE.max(SHARE * begun.elapsed());
            drop(
                self.changed
                    .wait_timeout_while(self.state(), pause, |state| !state.is_over),
            );
        }
    }
}

//! Long calls: they run on threads of their own, while Python's thread reports and heeds Ctrl-C.

use std::{
    mem,
    panic::resume_unwind,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use pyo3::{
    exceptions::{PyKeyboardInterrupt, PyRuntimeError},
    prelude::*,
};
use sa_answers::{
    AnswerError, ErrorKind, Progress, Watch, present::printable, sa_core::Cancel, short_up,
};

use crate::error::{CallError, exception};

/// How often signals are checked and progress is shown.
pub const TICK: Duration = Duration::from_millis(100);

/// How long an interrupted call that has nothing to keep is waited for. It then ends by itself.
const GRACE: Duration = Duration::from_millis(300);

/// What a call has said since Python last looked.
#[derive(Default)]
struct News {
    status: String,
    /// The steps taken and those to take, if their number is known.
    steps: Option<(u64, u64)>,
    notes: Vec<String>,
    forecasts: Vec<String>,
    /// Whether it has a certificate to return, or replicates to save, if it is interrupted.
    has_work_to_keep: bool,
}

#[derive(Default)]
pub struct Inbox(Mutex<News>);

impl Inbox {
    fn news(&self) -> MutexGuard<'_, News> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Progress for Inbox {
    fn begin(&self, case: &str, steps: u64) {
        let mut news = self.news();
        news.status = case.into();
        news.steps = Some((0, steps.max(1)));
        news.has_work_to_keep = true;
    }

    fn advance(&self, steps: u64) {
        if let Some((taken, _)) = &mut self.news().steps {
            *taken += steps;
        }
    }

    fn status(&self, message: &str) {
        let mut news = self.news();
        news.status = message.into();
        news.steps = None;
    }

    fn proved(&self, radius: f64, samples: u64) {
        let radius = short_up(radius);
        self.status(&format!("radius {radius} after {samples} samples a pair"));
        self.news().has_work_to_keep = true;
    }

    fn forecast(&self, message: &str) {
        self.news().forecasts.push(message.into());
    }

    fn note(&self, message: &str) {
        self.news().notes.push(message.into());
    }
}

type Errand = Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>;

/// The way back to the thread that made a call, as Python's objects may be tied to it.
#[derive(Clone)]
pub struct Home(mpsc::Sender<Errand>);

impl Home {
    /// Runs `errand` there. An exception cancels the call, and is what the call then raises.
    pub fn call<T: Send + 'static>(
        &self,
        cancel: &Cancel,
        errand: impl FnOnce(Python<'_>) -> PyResult<T> + Send + 'static,
    ) -> Result<T, AnswerError> {
        let (reply, replied) = mpsc::channel();
        // If either end has gone, the wait below ends without a reply.
        let _ = self.0.send(Box::new(move |py| {
            let _ = reply.send(errand(py)?);
            Ok(())
        }));
        replied.recv().map_err(|_| {
            cancel.cancel();
            AnswerError::Cancelled
        })
    }
}

/// Who waits for a call: the threads that it may use, and what hears of its progress and notes.
#[pyclass(frozen, module = "contractive._native")]
pub struct Caller {
    /// 0 means every core.
    threads: usize,
    status: Py<PyAny>,
    forecast: Py<PyAny>,
    note: Py<PyAny>,
}

#[pymethods]
impl Caller {
    #[new]
    fn new(threads: usize, status: Py<PyAny>, forecast: Py<PyAny>, note: Py<PyAny>) -> Self {
        Self {
            threads,
            status,
            forecast,
            note,
        }
    }
}

impl Caller {
    pub fn pass_notes(&self, py: Python<'_>, inbox: &Inbox) -> PyResult<()> {
        let forecasts = mem::take(&mut inbox.news().forecasts);
        for forecast in forecasts {
            self.forecast.call1(py, (forecast,))?;
        }
        let notes = mem::take(&mut inbox.news().notes);
        for note in notes {
            self.note.call1(py, (printable(&note),))?;
        }
        Ok(())
    }

    /// Shows the progress, and runs Python's signal handlers.
    pub fn tick(&self, py: Python<'_>, inbox: &Inbox) -> PyResult<()> {
        py.check_signals()?;
        let news = inbox.news();
        let status = match news.steps {
            Some((taken, all)) => {
                format!("{:3.0}% {}", 100.0 * taken as f64 / all as f64, news.status)
            }
            None => news.status.clone(),
        };
        drop(news);
        self.status.call1(py, (printable(&status),))?;
        self.pass_notes(py, inbox)
    }

    /// The same caller, with one thread.
    pub fn alone(&self, py: Python<'_>) -> Self {
        let [status, forecast, note] =
            [&self.status, &self.forecast, &self.note].map(|it| it.clone_ref(py));
        Self::new(1, status, forecast, note)
    }

    /// A pool for one call. Unlike rayon's global one, it cannot be left dead in a forked process.
    pub fn pool(&self) -> PyResult<rayon::ThreadPool> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads)
            .build();
        pool.map_err(|error| {
            PyRuntimeError::new_err(format!("could not start the threads: {error}"))
        })
    }

    /// Runs `work` with the interpreter released. On Ctrl-C it is cancelled, and its result is
    /// returned only if `keeps_best`.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        keeps_best: bool,
        work: impl FnOnce(&Watch) -> Result<T, CallError> + Send + 'static,
    ) -> PyResult<T> {
        self.run_with(py, keeps_best, |watch, _| work(watch))
    }

    /// As [`run`](Self::run), for work that calls back into Python.
    pub fn run_with<T: Send + 'static>(
        &self,
        py: Python<'_>,
        keeps_best: bool,
        work: impl FnOnce(&Watch, &Home) -> Result<T, CallError> + Send + 'static,
    ) -> PyResult<T> {
        let inbox = Arc::new(Inbox::default());
        let cancel = Cancel::default();
        let pool = self.pool()?;
        let (sender, mut errands) = mpsc::channel();
        let worker = thread::Builder::new().spawn({
            let (inbox, cancel) = (inbox.clone(), cancel.clone());
            move || {
                // Dropping it ends the wait, after a panic too.
                let home = Home(sender);
                pool.install(|| work(&Watch::new(&*inbox, cancel), &home))
            }
        })?;
        let mut wait = || {
            let errands = &mut errands;
            py.detach(move || errands.recv_timeout(TICK))
        };

        let mut interruption = None;
        let mut shown: Option<(Instant, String)> = None;
        while interruption.is_none() {
            let served = match wait() {
                Ok(errand) => errand(py),
                Err(RecvTimeoutError::Timeout) => Ok(()),
                Err(RecvTimeoutError::Disconnected) => break,
            };
            // Errands may come every few microseconds, with nothing new to show.
            let is_shown = |(when, status): &(Instant, String)| {
                when.elapsed() < TICK && *status == inbox.news().status
            };
            let ticked = served.and_then(|()| {
                if shown.as_ref().is_some_and(is_shown) {
                    return py.check_signals();
                }
                shown = Some((Instant::now(), inbox.news().status.clone()));
                self.tick(py, &inbox)
            });
            interruption = ticked.err();
        }
        if let Some(error) = &interruption {
            cancel.cancel();
            let since = Instant::now();
            while !matches!(wait(), Err(RecvTimeoutError::Disconnected)) {
                py.check_signals()?;
                if since.elapsed() > GRACE && !inbox.news().has_work_to_keep {
                    return Err(error.clone_ref(py));
                }
            }
        }
        let result = worker.join().unwrap_or_else(|panic| resume_unwind(panic));
        let returns = |error: &PyErr| keeps_best && is_ctrl_c(py, error);
        if interruption.as_ref().is_none_or(returns) {
            self.pass_notes(py, &inbox)?;
        }
        match (interruption, result) {
            (None, result) => result.map_err(exception),
            (Some(error), Ok(best)) if returns(&error) => Ok(best),
            // Such as a failure to save what was finished.
            (Some(error), Err(failure)) if failure.kind() != ErrorKind::Cancelled => {
                error.set_cause(py, Some(exception(failure)));
                Err(error)
            }
            (Some(error), _) => Err(error),
        }
    }
}

pub fn is_ctrl_c(py: Python<'_>, error: &PyErr) -> bool {
    error.is_instance_of::<PyKeyboardInterrupt>(py)
}

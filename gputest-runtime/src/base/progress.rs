//! Signs of life on a terminal, while something slow runs.

use std::io::{IsTerminal, stderr};
use std::sync::LazyLock;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

/// Work that ends sooner than this shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Clears its line when it is dropped.
pub(crate) struct Progress {
    texts: Option<Sender<String>>,
}

impl Progress {
    /// Changes what the line says.
    pub fn set(&self, what: impl FnOnce() -> String) {
        if let Some(texts) = &self.texts {
            let _ = texts.send(what());
        }
    }
}

/// Shows a spinner and the time so far. Does nothing unless stderr is a terminal.
pub(crate) fn show(what: impl FnOnce() -> String) -> Progress {
    static LINES: LazyLock<Option<MultiProgress>> =
        LazyLock::new(|| stderr().is_terminal().then(MultiProgress::new));
    let Some(lines) = &*LINES else {
        return Progress { texts: None };
    };
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}")
        .expect("a valid template");
    let mut text = what();
    let (texts, sent) = channel();
    std::thread::spawn(move || {
        let start = Instant::now();
        let mut line = None;
        loop {
            match sent.recv_timeout(TICK) {
                Ok(next) => text = next,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if start.elapsed() > PATIENCE {
                let spinner = || {
                    ProgressBar::new_spinner()
                        .with_style(style.clone())
                        .with_elapsed(PATIENCE)
                };
                let line = line.get_or_insert_with(|| lines.add(spinner()));
                line.set_message(text.clone());
                line.tick();
            }
        }
        if let Some(line) = line {
            line.finish_and_clear();
        }
    });
    Progress { texts: Some(texts) }
}

/// Writes a line past the test runner's capture, so that it shows when tests pass too.
pub(crate) fn announce(line: &str) {
    let _ = std::io::Write::write_all(&mut stderr(), format!("gputest: {line}\n").as_bytes());
}

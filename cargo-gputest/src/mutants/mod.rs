//! `cargo gputest mutants`

mod change;
mod job;
mod mutant;
mod relevance;
mod rewrite;

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Result, ensure};
use gputest_sim::Program;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use self::job::Job;
use self::mutant::Mutant;
use crate::coverage::share;
use crate::recording::Recording;
use crate::source::{Place, shown};

enum Fate {
    /// By this job.
    Killed(usize),
    Survived,
    /// No test reaches it.
    Uncovered,
    /// The simulator refuses its PTX, so a failure would prove nothing.
    Unviable,
}

struct Tester<'a> {
    recording: &'a Recording,
    jobs: Vec<Job<'a>>,
    /// The jobs that have killed a mutant of each line.
    killers: Mutex<HashMap<Place, Vec<usize>>>,
}

/// Gives whether at least `fail_under` per cent of the mutants die.
pub fn run(recording: &Recording, fail_under: f64) -> Result<bool> {
    let mutants = mutant::all(recording);
    ensure!(
        !mutants.is_empty(),
        "the kernels have nothing to mutate, or all of it is left out"
    );
    let tester = Tester {
        recording,
        jobs: job::all(recording),
        killers: Mutex::default(),
    };
    let fates = tester.test_all(&mutants)?;
    for job in tester.jobs.iter().filter(|job| job.fails_alone()) {
        eprintln!(
            "warning: {} fails when it runs alone, so it has judged no mutant",
            job.name()
        );
    }

    let sources = &recording.sources;
    let mut report = String::new();
    let mut entries = Vec::new();
    let mut killed = 0;
    for (
        Mutant {
            place, description, ..
        },
        fate,
    ) in mutants.iter().zip(fates)
    {
        let (file, line, source) = (
            shown(&sources[place.file].path),
            place.line,
            sources.quote(*place),
        );
        let (status, killer) = match fate {
            Fate::Killed(job) => ("killed", Some(tester.jobs[job].name())),
            Fate::Survived => ("survived", None),
            Fate::Uncovered => ("uncovered", None),
            Fate::Unviable => continue,
        };
        killed += usize::from(killer.is_some());
        if killer.is_none() {
            let aside = if let Fate::Uncovered = fate {
                ", where no test goes"
            } else {
                ""
            };
            writeln!(
                report,
                "survived {file}:{line}: {description}{aside}\n    | {source}"
            )?;
        }
        entries.push(json!({
            "file": file, "line": line, "source": source, "change": description, "status": status, "killed_by": killer,
        }));
    }
    let total = entries.len();
    let score = 100.0 * killed as f64 / total as f64;
    let json = json!({ "killed": killed, "total": total, "score": score, "mutants": entries });
    writeln!(report, "killed {}", share([killed, total], "mutants"))?;
    recording.deliver(&report, "mutants.json", &format!("{json:#}\n"))?;
    Ok(score >= fail_under)
}

impl Tester<'_> {
    fn test_all(&self, mutants: &[Mutant]) -> Result<Vec<Fate>> {
        let cores = thread::available_parallelism()?.get();
        eprintln!("testing {} mutants on {cores} cores", mutants.len());
        let style = ProgressStyle::with_template("{bar:30} {pos} of {len} mutants, {elapsed}")?;
        let progress = ProgressBar::new(mutants.len() as u64).with_style(style);
        let next = AtomicUsize::new(0);
        let work = || {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let test = |index: usize| Some((index, self.test(mutants.get(index)?)));
            indices
                .map_while(test)
                .inspect(|_| progress.inc(1))
                .collect::<Vec<_>>()
        };
        let mut fates: Vec<_> = thread::scope(|scope| {
            let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .flat_map(|worker| worker.join().expect("a worker does not panic"))
                .collect()
        });
        progress.finish_and_clear();
        fates.sort_by_key(|(index, _)| *index);
        fates.into_iter().map(|(_, fate)| fate).collect()
    }

    /// The jobs that reach a mutant. Those that have killed another on its line come first, and then the
    /// cheapest.
    fn jobs_for(&self, mutant: &Mutant) -> Vec<usize> {
        let reaches = |&job: &usize| {
            self.jobs[job].reached.iter().any(|(module, reached)| {
                let mut edits = mutant.edits.get(module).into_iter().flatten();
                edits.any(|edit| reached.iter().any(|lines| lines.contains(&edit.line)))
            })
        };
        let mut jobs: Vec<_> = (0..self.jobs.len()).filter(reaches).collect();
        let killers = self.killers.lock().expect("no worker has panicked");
        let has_killed = |job| {
            killers
                .get(&mutant.place)
                .is_some_and(|killers| killers.contains(&job))
        };
        jobs.sort_by_key(|&job| (!has_killed(job), self.jobs[job].total_steps));
        jobs
    }

    fn test(&self, mutant: &Mutant) -> Result<Fate> {
        let folder = tempfile::tempdir()?;
        let mut fate = Fate::Uncovered;
        for index in self.jobs_for(mutant) {
            let job = &self.jobs[index];
            for (&hash, edits) in mutant
                .edits
                .iter()
                .filter(|(hash, _)| job.reached.contains_key(*hash))
            {
                let path = folder.path().join(format!("{hash}.ptx"));
                if !path.exists() {
                    fs::write(path, mutant::apply(&self.recording.modules[hash], edits))?;
                }
            }
            fs::write(folder.path().join("steps"), job.max_steps().to_string())?;
            if job.notices(folder.path())? {
                if !self.is_viable(mutant, job) {
                    return Ok(Fate::Unviable);
                }
                self.killers
                    .lock()
                    .expect("no worker has panicked")
                    .entry(mutant.place)
                    .or_default()
                    .push(index);
                return Ok(Fate::Killed(index));
            }
            fate = Fate::Survived;
        }
        Ok(fate)
    }

    /// Whether each kernel that the simulator can run in a job's modules can still be run.
    fn is_viable(&self, mutant: &Mutant, job: &Job) -> bool {
        let runnable = |ptx: &str| {
            let program = Program::parse(ptx).ok()?;
            Some(
                program
                    .kernels()
                    .iter()
                    .filter(|kernel| program.decode(&kernel.name).is_ok())
                    .count(),
            )
        };
        let mut changed = mutant
            .edits
            .iter()
            .filter(|(hash, _)| job.reached.contains_key(*hash));
        changed.all(|(&hash, edits)| {
            let module = &self.recording.modules[hash];
            runnable(&mutant::apply(module, edits)) == runnable(&module.ptx)
        })
    }
}

//! Runs the real `ytt`, with a cap on its time, its memory, its output and how many run at once.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;

use crate::engine::{YttCall, YttFailure};
use crate::language::MAX_BYTES;
use crate::object::Digest;

const TIME_LIMIT: Duration = Duration::from_secs(4);
const MEMORY_MIB: u64 = 512;
const MAX_STDERR: usize = 16 << 10;
/// How Go's runtime exits when it gives up. ytt's own errors exit with 1.
const GO_CRASH: i32 = 2;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum YttError {
    #[error("{0}")]
    Failed(String),
    #[error("ytt did not finish within the limit of {} s", TIME_LIMIT.as_secs())]
    TimedOut,
    #[error("ytt crashed, perhaps at the limit of {MEMORY_MIB} MiB of memory: {0}")]
    Crashed(String),
    #[error("ytt's output is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("cannot run ytt: {0}. Put it on PATH, or give --ytt-path")]
    CannotRun(String),
    #[error("ytt must yield exactly one document, and yielded {0}")]
    NotOneDocument(usize),
    #[error("ytt's output cannot be read: {0}")]
    Unreadable(String),
}

#[derive(Debug)]
pub struct Ytt {
    binary: PathBuf,
    slots: Semaphore,
    /// One program may take only half of the slots, so that one which hangs stalls no other.
    program_slots: Mutex<HashMap<Digest, Weak<Semaphore>>>,
    slots_per_program: usize,
}

/// One run of ytt. It is the memo too: while its inputs stay the same, so does its result.
#[derive(Clone)]
pub struct YttJob {
    pub inputs: Digest,
    output: Shared<BoxFuture<'static, Result<Arc<str>, YttError>>>,
}

impl YttJob {
    /// The object that ytt yielded, if it has finished.
    pub fn result(&self) -> Option<Result<Value, YttFailure>> {
        let output = self.output.peek()?.clone();
        let object = output
            .and_then(|json| serde_json::from_str(&json).map_err(|error| YttError::Unreadable(error.to_string())));
        Some(object.map_err(|error| match error {
            YttError::TimedOut | YttError::CannotRun(_) => YttFailure::Passing(error.to_string()),
            _ => YttFailure::Lasting(error.to_string()),
        }))
    }

    /// Drives the run to its end.
    pub fn finished(&self) -> BoxFuture<'static, ()> {
        self.output.clone().map(drop).boxed()
    }
}

impl Ytt {
    pub fn new(binary: PathBuf, processes: usize) -> Arc<Self> {
        let (slots, slots_per_program) = (Semaphore::new(processes.max(1)), (processes / 2).max(1));
        Arc::new(Self { binary, slots, program_slots: Mutex::default(), slots_per_program })
    }

    /// It starts when it is first awaited.
    pub fn job(self: &Arc<Self>, call: YttCall) -> YttJob {
        let (ytt, program, program_digest) = (self.clone(), call.program.text.clone(), call.program.digest);
        let values = crate::object::yaml::to_json(&call.context.to_value());
        let output = async move {
            let share = ytt.share_of(program_digest);
            let _permits = (share.acquire().await, ytt.slots.acquire().await);
            match &ytt.evaluate(&[("template.yml", &program)], "--data-values-file=-", values.as_bytes()).await?[..] {
                [only] => Ok(only.to_string().into()),
                others => Err(YttError::NotOneDocument(others.len())),
            }
        };
        YttJob { inputs: call.digest, output: output.boxed().shared() }
    }

    /// The documents that ytt makes of a file and a file of data values. Both may have plain comments.
    pub async fn preprocess(&self, template: &str, values: &str) -> Result<Vec<Value>, YttError> {
        self.evaluate(&[("template.yml", template), ("values.yml", values)], "--ignore-unknown-comments", b"").await
    }

    /// Values go by pipe: as arguments they would be limited in size, and visible to `ps`.
    async fn evaluate(&self, files: &[(&str, &str)], flag: &str, input: &[u8]) -> Result<Vec<Value>, YttError> {
        let run_for = async |format| {
            let (mut command, mut kept) = (Command::new(&self.binary), Vec::new());
            for (name, text) in files {
                kept.push(add_file(&mut command, name, text).await?);
            }
            command.args([flag, format]);
            run(command, input).await
        };
        let unreadable = |error: &dyn std::fmt::Display| YttError::Unreadable(error.to_string());
        // JSON has one meaning, but ytt cannot write it of a key that is not text, such as `yes` or `8080`.
        match run_for("--output=json").await {
            Err(YttError::Crashed(cause)) if cause.starts_with("panic") => {
                let documents =
                    crate::object::yaml::read(&run_for("--output=yaml").await?).map_err(|error| unreadable(&error))?;
                Ok(documents.into_iter().map(|document| document.value).collect())
            }
            output => {
                let documents: Result<Vec<Value>, _> =
                    serde_json::Deserializer::from_str(&output?).into_iter().collect();
                Ok(documents
                    .map_err(|error| unreadable(&error))?
                    .into_iter()
                    .filter(|value| !value.is_null())
                    .collect())
            }
        }
    }

    fn share_of(&self, program: Digest) -> Arc<Semaphore> {
        let mut shares = self.program_slots.lock();
        shares.retain(|_, share| share.strong_count() > 0);
        let share = shares.get(&program).and_then(Weak::upgrade);
        let share = share.unwrap_or_else(|| Arc::new(Semaphore::new(self.slots_per_program)));
        shares.insert(program, Arc::downgrade(&share));
        share
    }
}

/// Gives ytt this text under this name, for as long as the result is kept.
async fn add_file(command: &mut Command, name: &str, text: &str) -> Result<NamedTempFile, YttError> {
    let file = NamedTempFile::new().map_err(cannot_run)?;
    tokio::fs::write(file.path(), text).await.map_err(cannot_run)?;
    command.arg(format!("--file={name}={}", file.path().display()));
    Ok(file)
}

async fn run(mut command: Command, input: &[u8]) -> Result<String, YttError> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Go does not see the memory cap: it has to be told to collect garbage in time, and to start few threads.
    command.env("GOMEMLIMIT", format!("{}MiB", MEMORY_MIB * 3 / 4)).env("GOMAXPROCS", "2");
    let mut child = command.kill_on_drop(true).spawn().map_err(cannot_run)?;
    cap_memory(&child);
    let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(YttError::CannotRun("its pipes did not open".into()));
    };
    let feed = async move {
        // If ytt stops reading early, its exit status says why.
        let _ = stdin.write_all(input).await;
        Ok(())
    };
    let output = async {
        let output = read_up_to(stdout, MAX_BYTES + 1).await?;
        if output.len() > MAX_BYTES { Err(YttError::TooLarge) } else { Ok(output) }
    };
    let errors = async {
        let errors = read_up_to(&mut stderr, MAX_STDERR).await?;
        tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await.map_err(cannot_run)?;
        Ok(errors)
    };
    let finish = async {
        let ((), output, errors) = tokio::try_join!(feed, output, errors)?;
        match child.wait().await.map_err(cannot_run)? {
            status if status.success() => Ok(output),
            status if errors.trim().is_empty() => Err(YttError::Failed(format!("ytt ended with {status}"))),
            // The other lines are Go's stacks.
            status if status.code() == Some(GO_CRASH) => Err(YttError::Crashed(errors.lines().take(1).collect())),
            _ => Err(YttError::Failed(errors.trim_end().into())),
        }
    };
    tokio::time::timeout(TIME_LIMIT, finish).await.unwrap_or(Err(YttError::TimedOut))
}

/// Keeps a program that runs away from having the whole container killed. It is in time, since ytt
/// evaluates nothing before it has read its values.
#[cfg(target_os = "linux")]
fn cap_memory(child: &Child) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let bytes = Some(MEMORY_MIB << 20);
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        // This fails only where the process has ended, or has a lower cap already.
        let _ = prlimit(Some(pid), Resource::Data, Rlimit { current: bytes, maximum: bytes });
    }
}

#[cfg(not(target_os = "linux"))]
fn cap_memory(_: &Child) {}

async fn read_up_to(pipe: impl AsyncRead + Unpin, limit: usize) -> Result<String, YttError> {
    let mut bytes = Vec::new();
    pipe.take(limit as u64).read_to_end(&mut bytes).await.map_err(cannot_run)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn cannot_run(error: std::io::Error) -> YttError {
    YttError::CannotRun(error.to_string())
}

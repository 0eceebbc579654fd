//! One ytt process, with a cap on its memory and on its output.

use std::io::Write;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use crate::language::MAX_BYTES;

pub const TIME_LIMIT: Duration = Duration::from_secs(4);
const MEMORY_MIB: u64 = 512;
const MAX_STDERR: usize = 16 << 10;
/// How Go's runtime exits when it gives up. ytt's own errors exit with 1.
const GO_CRASH: i32 = 2;
/// A shell that wraps ytt adds the number of the signal that killed it to this.
const SIGNALLED: i32 = 128;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum YttError {
    #[error("{0}")]
    Failed(String),
    #[error("ytt did not finish within the limit of {} s", TIME_LIMIT.as_secs())]
    TimedOut,
    #[error("ytt was killed, and ended with {0}")]
    Killed(ExitStatus),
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

impl From<std::io::Error> for YttError {
    fn from(error: std::io::Error) -> Self {
        Self::CannotRun(error.to_string())
    }
}

/// Dropping it kills the process.
pub struct Process {
    child: Child,
    _files: Vec<NamedTempFile>,
}

pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Process {
    /// Each file is a name and its text. Values go by pipe: as arguments they would be limited in size, and
    /// visible to `ps`.
    pub fn start(binary: &Path, files: &[(&str, &str)], flags: &[&str]) -> Result<(Self, Pipes), YttError> {
        let mut command = Command::new(binary);
        let mut kept = Vec::new();
        for (name, text) in files {
            let mut file = NamedTempFile::new()?;
            file.write_all(text.as_bytes())?;
            command.arg(format!("--file={name}={}", file.path().display()));
            kept.push(file);
        }
        command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Go does not see the memory cap, so it is told. More threads and more collecting only cost time.
        let memory = format!("{}MiB", MEMORY_MIB * 3 / 4);
        command.envs([("GOMEMLIMIT", &*memory), ("GOMAXPROCS", "1"), ("GOGC", "400")]);
        let mut child = command.kill_on_drop(true).spawn()?;
        cap_resources(&child);
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(YttError::CannotRun("its pipes did not open".into()));
        };
        Ok((Self { child, _files: kept }, Pipes { stdin, stdout, stderr }))
    }

    /// What it writes for this input, within the time limit.
    pub async fn output(mut self, pipes: Pipes, input: &str) -> Result<String, YttError> {
        let Pipes { stdin, stdout, mut stderr } = pipes;
        let output = async {
            let output = read_up_to(stdout, MAX_BYTES + 1).await?;
            if output.len() > MAX_BYTES { Err(YttError::TooLarge) } else { Ok(output) }
        };
        let errors = async {
            let errors = read_up_to(&mut stderr, MAX_STDERR).await?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
            Ok(errors)
        };
        let fed = async {
            feed(stdin, input).await;
            Ok(())
        };
        let finish = async {
            let ((), output, errors) = tokio::try_join!(fed, output, errors)?;
            let status = self.child.wait().await?;
            match status.code() {
                Some(0) => Ok(output),
                None | Some(SIGNALLED..) => Err(YttError::Killed(status)),
                // Go catches some signals, and names them.
                Some(GO_CRASH) if errors.starts_with("SIG") => Err(YttError::Killed(status)),
                _ if errors.trim().is_empty() => Err(YttError::Failed(format!("ytt ended with {status}"))),
                // The other lines are Go's stacks.
                Some(GO_CRASH) => Err(YttError::Crashed(errors.lines().take(1).collect())),
                _ => Err(YttError::Failed(errors.trim_end().into())),
            }
        };
        tokio::time::timeout(TIME_LIMIT, finish).await.unwrap_or(Err(YttError::TimedOut))
    }

    pub async fn kill(mut self) {
        // It fails only where the process has ended.
        let _ = self.child.kill().await;
    }
}

pub async fn feed(mut stdin: ChildStdin, input: &str) {
    // If ytt stops reading early, its exit status says why.
    let _ = stdin.write_all(input.as_bytes()).await;
}

/// Keeps a program that runs away from having the whole container killed, and from going on for ever if Platen
/// is. It is in time, since ytt evaluates nothing before it has read its values.
#[cfg(target_os = "linux")]
fn cap_resources(child: &Child) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) else { return };
    for (resource, cap) in [(Resource::Data, MEMORY_MIB << 20), (Resource::Cpu, 4 * TIME_LIMIT.as_secs())] {
        // This fails only where the process has ended, or has a lower cap already.
        let _ = prlimit(Some(pid), resource, Rlimit { current: Some(cap), maximum: Some(cap) });
    }
}

#[cfg(not(target_os = "linux"))]
fn cap_resources(_: &Child) {}

async fn read_up_to(pipe: impl AsyncRead + Unpin, limit: usize) -> Result<String, YttError> {
    let mut bytes = Vec::new();
    pipe.take(limit as u64).read_to_end(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

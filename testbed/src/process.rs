//! A child process that cannot outlive its parent, however the parent ends.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

/// A watcher holds the other end of a pipe. If the pipe closes without a word, the parent has died.
const GUARD: &str =
    r#"exec 3<&0; (read -r _ <&3 || { kill -9 $$; [ -z "$0" ] || rm -rf "$0"; }) & exec "$@" 3<&- </dev/null"#;

pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// `scratch` is a folder to remove if the parent dies without doing so.
    pub fn spawn(program: &Path, args: &[impl AsRef<OsStr>], log: &Path, scratch: Option<&Path>) -> Self {
        let output = File::options().create(true).append(true).open(log).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", GUARD]).arg(scratch.unwrap_or(Path::new(""))).arg(program).args(args);
        command.env_remove("KUBECONFIG").current_dir(log.parent().unwrap());
        let child = command.stdin(Stdio::piped()).stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        Self { child, log: log.into() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Sends a signal, by a name such as `TERM`.
    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    pub fn wait(&mut self) -> ExitStatus {
        if let Some(mut watcher) = self.child.stdin.take() {
            let _ = watcher.write_all(b"\n");
        }
        self.child.wait().unwrap()
    }

    /// Ends the process as `kill -9` does.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.wait();
    }

    /// `VmRSS` or `VmHWM`, on Linux.
    pub fn memory_mib(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }

    /// That of the process alone, on Linux.
    pub fn own_cpu_seconds(&self) -> f64 {
        cpu_times(self.child.id())[0]
    }

    /// The CPU time of the process, with that of its children that have ended.
    pub fn cpu_seconds(&self) -> f64 {
        cpu_times(self.child.id()).iter().sum()
    }
}

/// User and system time in seconds: a process's own, and that of the children that it has waited for.
pub fn cpu_times(process: u32) -> [f64; 2] {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(4);
    // Linux counts in hundredths of a second.
    let seconds: Vec<f64> = fields.map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).collect();
    [seconds[0] + seconds[1], seconds[2] + seconds[3]]
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

//! Many renders in one process, since starting ytt costs three times as much as a usual program.
//!
//! Each program is a private library, which ytt evaluates afresh for each job, and which can reach neither the
//! driver's values nor its files. Only a plain success counts here. Anything else is found out by a run alone.

use std::path::Path;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::ChildStderr;

use super::process::{Pipes, Process, YttError, feed};
use crate::engine::program::YttProgram;
use crate::language::MAX_BYTES;

/// The driver's input is a mark, then a line for each job. `print` writes to standard error at once, so each answer
/// is in hand while later jobs run. A program can print too, but does not know the mark.
const DRIVER: &str = r#"
load("@ytt:assert", "assert")
load("@ytt:data", "data")
load("@ytt:json", "json")
load("@ytt:library", "library")
load("@ytt:yaml", "yaml")

def render(job):
  name, _, values = job.partition(" ")
  documents = library.get(name).with_data_values(yaml.decode(values), plain=True).eval()
  return json.encode([document for document in documents if document != None])
end

lines = data.values.jobs.split("\n")
for job in lines[1:]:
  documents, _ = assert.try_to(lambda: render(job))
  print(lines[0] + (documents or ""))
end
"#;

pub struct Batch {
    process: Process,
    answers: BufReader<ChildStderr>,
    mark: String,
}

impl Batch {
    /// Each job is a program and its values, as one line of JSON.
    pub fn start<'a>(binary: &Path, jobs: impl Iterator<Item = (&'a YttProgram, &'a str)>) -> Result<Self, YttError> {
        let mark = format!("{:032x}", fastrand::u128(..));
        let mut programs = Vec::<(String, &YttProgram)>::new();
        let mut input = mark.clone();
        for (program, values) in jobs {
            let known = programs.iter().position(|(_, known)| known.digest == program.digest);
            let number = known.unwrap_or(programs.len());
            if known.is_none() {
                programs.push((format!("_ytt_lib/p{number}/template.yml"), program));
            }
            input.extend([&format!("\np{number} "), values]);
        }
        let files = programs.iter().map(|(name, program)| (&**name, &*program.text));
        let files: Vec<_> = files.chain([("driver.star", DRIVER)]).collect();
        let (process, Pipes { stdin, stderr, .. }) = Process::start(binary, &files, &["--data-value-file=jobs=-"])?;
        tokio::spawn(async move { feed(stdin, &input).await });
        Ok(Self { process, answers: BufReader::new(stderr), mark })
    }

    /// The next job's object, if it yielded exactly one. An error means that there will be no more answers.
    pub async fn next(&mut self) -> Result<Option<Value>, YttError> {
        loop {
            let mut line = Vec::new();
            (&mut self.answers).take(MAX_BYTES as u64).read_until(b'\n', &mut line).await?;
            if line.last() != Some(&b'\n') {
                return Err(YttError::Unreadable("it ends within a line".into()));
            }
            if let Some(answer) = line.strip_prefix(self.mark.as_bytes()) {
                let is_an_object = |only: &Value| only.as_object().is_some_and(|fields| !fields.is_empty());
                return Ok(serde_json::from_slice(answer).ok().map(|[only]: [Value; 1]| only).filter(is_an_object));
            }
        }
    }

    pub async fn end(self) {
        self.process.kill().await;
    }
}

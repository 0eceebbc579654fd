//! One program in a process of its own. This is what a program means, and where every error comes from.

use std::path::Path;

use serde_json::Value;

use super::process::{Process, YttError};
use crate::object::yaml;

/// The one object that a program yields for these values.
pub async fn render(binary: &Path, program: &str, values: &str) -> Result<Value, YttError> {
    let documents = evaluate(binary, &[("template.yml", program)], "--data-values-file=-", values).await?;
    let [only] = documents.try_into().map_err(|others: Vec<_>| YttError::NotOneDocument(others.len()))?;
    Ok(only)
}

pub async fn evaluate(binary: &Path, files: &[(&str, &str)], flag: &str, input: &str) -> Result<Vec<Value>, YttError> {
    let run = async |format| {
        let (process, pipes) = Process::start(binary, files, &[flag, format])?;
        process.output(pipes, input).await
    };
    let unreadable = |error: &dyn std::fmt::Display| YttError::Unreadable(error.to_string());
    // JSON has one meaning, but ytt cannot write it of a key that is not text, such as `yes` or `8080`.
    match run("--output=json").await {
        Err(YttError::Crashed(cause)) if cause.starts_with("panic") => {
            let documents = yaml::read(&run("--output=yaml").await?).map_err(|error| unreadable(&error))?;
            Ok(documents.into_iter().map(|document| document.value).collect())
        }
        output => {
            let documents: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&output?).into_iter().collect();
            Ok(documents.map_err(|error| unreadable(&error))?.into_iter().filter(|value| !value.is_null()).collect())
        }
    }
}

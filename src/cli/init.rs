//! `platen init`: a chain that defines a kind, and a test of it, to start from.

use super::output::print;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::output::printable;
use crate::object::yaml;

macro_rules! example {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../examples/webapp/", $name)))),*] };
}

const FILES: [(&str, &str); 4] = example!("webapp.yaml", "test/info.yaml", "test/instance.yaml", "test/expected.yaml");
const EXAMPLE_KIND: &str = "WebApp";

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write into
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// The name of the kind. The chain and its file are named after it
    #[arg(long, value_name = "NAME", default_value = EXAMPLE_KIND, value_parser = kind_name)]
    kind: String,
}

fn kind_name(text: &str) -> Result<String, &'static str> {
    const MAX: usize = 59;
    let is_a_name =
        text.starts_with(|first: char| first.is_ascii_uppercase()) && text.chars().all(|it| it.is_ascii_alphanumeric());
    // YAML would read a name such as `No` as something other than text.
    let is_text =
        yaml::read(&text.to_lowercase()).is_ok_and(|documents| documents.iter().all(|it| it.value.is_string()));
    (is_a_name && is_text && text.len() <= MAX)
        .then(|| text.into())
        .ok_or("expected letters and digits that start with a capital, such as WebApp")
}

pub fn run(Args { folder, kind }: &Args) -> Result<()> {
    let renamed =
        |text: &str| text.replace(&EXAMPLE_KIND.to_lowercase(), &kind.to_lowercase()).replace(EXAMPLE_KIND, kind);
    let files = FILES.map(|(name, text)| (folder.join(renamed(name)), renamed(text)));
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        bail!("{} exists already, so nothing was written: name another folder", path.display());
    }
    for (path, text) in &files {
        let parent = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(parent)
            .and_then(|()| std::fs::write(path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
        print(&printable(&format!("Wrote {}\n", path.display())))?;
    }
    let [chain, test] = [&files[0].0, &folder.join("test")].map(|path| path.display().to_string());
    print(&printable(&format!("\nNext:\n  platen lint -f {chain}\n  platen test {test}\n  kubectl apply -f {chain}\n")))
}

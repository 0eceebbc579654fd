//! `-f`: objects from files, folders and standard input, each with the place that it came from.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::nulls::prune_nulls;
use crate::api::{GROUP, OwnerKind};
use crate::engine::Owner;
use crate::engine::program::Catalog;
use crate::language::fill_defaults;
use crate::object::yaml::{self, Document, YamlError};
use crate::object::{drop_nulls, meta};

const MAX_FILE_BYTES: u64 = 16 << 20;
/// Rendering makes several copies of an object. One that the API server would store seldom has a tenth of this.
const MAX_OBJECT_NODES: usize = 250_000;
pub const PLACEHOLDER_UID: &str = "00000000-0000-0000-0000-000000000000";
const STDIN: &str = "-";

#[derive(clap::Args)]
pub struct FileArgs {
    /// A file, a folder, or - for standard input. Repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Read the folders within folders too
    #[arg(short = 'R', long)]
    recursive: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{0}: {1}")]
    Unreadable(String, std::io::Error),
    #[error("{0}: it is larger than the limit of {max} MiB", max = MAX_FILE_BYTES >> 20)]
    TooLarge(String),
    #[error("{0}:{line}: {1}", line = .1.line)]
    Broken(String, YamlError),
    #[error("give a file, a folder or - with -f")]
    NoneGiven,
}

/// One object of a file.
#[derive(Clone)]
pub struct Manifest {
    pub value: Value,
    pub file: Arc<str>,
    document: Arc<Document>,
    /// Where it is in its document, which may be a List.
    root: String,
}

impl Manifest {
    pub fn line(&self, pointer: &str) -> usize {
        self.document.line(&format!("{}{pointer}", self.root))
    }

    pub fn kind(&self) -> &str {
        meta::kind(&self.value)
    }

    pub fn is_ours(&self) -> bool {
        meta::api_version(&self.value).split('/').next() == Some(GROUP)
    }

    pub fn owner_kind(&self, catalog: &Catalog) -> Option<OwnerKind> {
        catalog.owner_kind(meta::api_version(&self.value), self.kind())
    }

    /// The owner that it is, if it is one. It is in `namespace` unless it names one.
    pub fn owner(&self, catalog: &Catalog, namespace: &str) -> Option<Owner> {
        Some(Owner::new(self.owner_kind(catalog)?, self.as_if_stored(catalog, namespace)))
    }

    /// The owner, with stand-ins for the metadata that the server would give it, and templates may read.
    pub fn as_if_stored(&self, catalog: &Catalog, namespace: &str) -> Value {
        let mut object = self.value.clone();
        if meta::namespace(&object).is_empty() {
            meta::set(&mut object, "namespace", namespace);
        }
        admit_instance(&mut object, catalog);
        let stand_ins = [
            ("uid", json!(PLACEHOLDER_UID)),
            ("generation", json!(1)),
            ("creationTimestamp", json!("1970-01-01T00:00:00Z")),
        ];
        for (field, value) in stand_ins {
            if object["metadata"].get(field).is_none() {
                meta::set(&mut object, field, value);
            }
        }
        object
    }

    pub fn shares_document(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.document, &other.document)
    }

    /// The keys that its document sets more than once, each with the line of the later one, which counts.
    pub fn repeated_keys(&self) -> &[(String, usize)] {
        &self.document.repeated_keys
    }
}

impl FileArgs {
    /// Each file's objects, or why it could not be read.
    pub fn each(&self) -> Vec<Result<Vec<Manifest>, FileError>> {
        if self.paths.is_empty() {
            return vec![Err(FileError::NoneGiven)];
        }
        self.paths.iter().flat_map(|path| self.visit(path)).collect()
    }

    pub fn load(&self) -> Result<Vec<Manifest>, FileError> {
        Ok(self.each().into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }

    /// The error for files that hold no object of the sort that a command is about.
    pub fn nothing_read(&self, sort: &str) -> String {
        let paths = Vec::from_iter(self.paths.iter().map(|path| name(path))).join(", ");
        let has_folders =
            |path: &PathBuf| entries(path).is_ok_and(|entries| entries.iter().any(|entry| entry.is_dir()));
        let is_shallow = !self.recursive && self.paths.iter().any(has_folders);
        format!("there is no {sort} in {paths}{}", if is_shallow { ": -R reads the folders within too" } else { "" })
    }

    fn visit(&self, path: &Path) -> Vec<Result<Vec<Manifest>, FileError>> {
        if !path.is_dir() {
            return vec![load_file(path)];
        }
        let is_desired =
            |entry: &PathBuf| if entry.is_dir() { self.recursive && !entry.is_symlink() } else { is_manifest(entry) };
        match entries(path) {
            Ok(entries) => entries.into_iter().filter(is_desired).flat_map(|entry| self.visit(&entry)).collect(),
            Err(error) => vec![Err(error)],
        }
    }
}

/// What a folder holds, in order, but for what is hidden.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let listed = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(|error| FileError::Unreadable(folder.display().to_string(), error))?;
    paths.retain(|path| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    paths.sort();
    Ok(paths)
}

fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| ["yaml", "yml", "json"].iter().any(|desired| found.eq_ignore_ascii_case(desired)))
}

fn name(path: &Path) -> String {
    if path == STDIN { "<stdin>".into() } else { path.display().to_string() }
}

/// A file's text, however it was encoded.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let unreadable = |error| FileError::Unreadable(name(path), error);
    let input: Box<dyn Read> = if path == STDIN {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).map_err(unreadable)?)
    };
    let mut bytes = Vec::new();
    if input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > MAX_FILE_BYTES {
        return Err(FileError::TooLarge(name(path)));
    }
    yaml::decode(&bytes).map_err(|error| FileError::Broken(name(path), error))
}

pub fn load_file(path: &Path) -> Result<Vec<Manifest>, FileError> {
    let file: Arc<str> = name(path).into();
    let documents = yaml::read(&read_text(path)?);
    let mut manifests = Vec::new();
    for mut document in documents.map_err(|error| FileError::Broken(file.to_string(), error))? {
        let value = document.value.take();
        let whole = Manifest { value, file: file.clone(), document: Arc::new(document), root: String::new() };
        unpack(whole, &mut manifests)?;
    }
    Ok(manifests)
}

fn unpack(mut manifest: Manifest, found: &mut Vec<Manifest>) -> Result<(), FileError> {
    let step = if manifest.kind().ends_with("List") && manifest.value["items"].is_array() { "/items" } else { "" };
    match manifest.value.pointer_mut(step).map(Value::take) {
        Some(Value::Array(items)) => {
            manifest.value = Value::Null;
            for (index, value) in items.into_iter().enumerate() {
                unpack(
                    Manifest { value, root: format!("{}{step}/{index}", manifest.root), ..manifest.clone() },
                    found,
                )?;
            }
        }
        Some(object @ Value::Object(_)) => {
            manifest.value = object;
            if yaml::count_nodes(&manifest.value) > MAX_OBJECT_NODES {
                let kind = manifest.kind();
                let name = meta::name(&manifest.value);
                let problem = format!("{kind} [{name}] has more keys and values than the limit of {MAX_OBJECT_NODES}");
                return Err(FileError::Broken(
                    manifest.file.to_string(),
                    YamlError { line: manifest.line(""), problem },
                ));
            } else if manifest.is_ours() {
                prune_nulls(&mut manifest.value);
            }
            found.push(manifest);
        }
        _ => {}
    }
    Ok(())
}

pub fn catalog(manifests: &[Manifest]) -> Catalog {
    let mut catalog = Catalog::default();
    for manifest in manifests.iter().filter(|manifest| manifest.is_ours()) {
        catalog.insert(&manifest.value);
    }
    catalog
}

/// Does to an instance of a defined kind what the server would: it gets its defaults, and a namespace only if its kind
/// has them. Any other object stays as it is.
pub fn admit_instance(object: &mut Value, catalog: &Catalog) {
    let Some((chain, definition)) = catalog.definition_of(meta::api_version(object), meta::kind(object)) else {
        return;
    };
    if !definition.is_namespaced() {
        meta::take(object, "namespace");
    }
    drop_nulls(object);
    if let Some((program, fields)) = catalog.program(chain).ok().zip(object.as_object_mut()) {
        fill_defaults(fields.entry("spec").or_insert(json!({})), &program.spec_schema().0);
    }
}

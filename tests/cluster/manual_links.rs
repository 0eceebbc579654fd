//! What the manual points to exists: its links, the paths that it names, and the files that it quotes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::scene::*;

const FOLDERS: [&str; 12] =
    ["benches", "charts", "config", "crds", "deploy", "docs", "examples", "hack", "src", "testbed", "tests", "web"];

#[derive(Default)]
struct Page {
    links: Vec<String>,
    anchors: BTreeSet<String>,
    /// The text of code spans, and of the code blocks that hold commands.
    code: Vec<String>,
    /// Each block that is marked `file=PATH`, with that path.
    excerpts: Vec<(String, String)>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let markdown = std::fs::read_to_string(path).unwrap();
        let mut page = Self::default();
        let mut text = String::new();
        let mut block_info = String::new();
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    block_info = info.to_string();
                    text.clear();
                }
                Event::Text(part) => text += &part,
                Event::Code(code) => {
                    text += &code;
                    page.code.push(code.to_string());
                }
                Event::End(TagEnd::Heading(_)) => {
                    page.anchors.insert(anchor(&text));
                }
                Event::End(TagEnd::CodeBlock) => match block_info.split_once(" file=") {
                    Some((_, file)) => page.excerpts.push((file.into(), text.clone())),
                    None => page.code.push(text.clone()),
                },
                _ => {}
            }
        }
        page
    }
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if !path.is_dir() {
            files.push(path);
        } else if !path.ends_with("node_modules") {
            files.extend(files_in(&path));
        }
    }
    files
}

fn pages() -> Vec<PathBuf> {
    let mut pages = files_in(&repository("docs"));
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.push(repository("README.md"));
    pages
}

fn leads_somewhere(from: &Path, link: &str) -> bool {
    let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { from.into() } else { from.with_file_name(file) };
    target.exists() && (fragment.is_empty() || Page::read(&target).anchors.contains(fragment))
}

/// The paths in a piece of code that do not exist. A path to Rust code may leave out its first folders.
fn missing_paths(code: &str, sources: &[PathBuf]) -> Vec<String> {
    let mut missing = Vec::new();
    for word in code.split([' ', '\n', '[', ']', '=']) {
        let is_from_the_root = word.split_once('/').is_some_and(|(first, _)| FOLDERS.contains(&first));
        let exists = if is_from_the_root {
            repository(word).exists()
        } else {
            !word.ends_with(".rs") || sources.iter().any(|source| source.ends_with(word))
        };
        if !exists {
            missing.push(word.to_owned());
        }
    }
    missing
}

fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for path in pages() {
        for link in Page::read(&path).links {
            if !link.contains("://") && !leads_somewhere(&path, &link) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_none(&broken);
    let index = repository("docs/README.md");
    assert!(!leads_somewhere(&index, "absent.md") && !leads_somewhere(&index, "tutorial.md#absent"));
}

#[test]
fn every_path_that_a_page_names_exists() {
    let sources = files_in(&repository("src"));
    let mut missing = Vec::new();
    for path in pages() {
        for code in Page::read(&path).code {
            missing.extend(missing_paths(&code, &sources).iter().map(|word| format!("{}: {word}", path.display())));
        }
    }
    assert_none(&missing);
    assert_eq!(missing_paths("src/absent.rs runs/prune.rs absent.rs", &sources), ["src/absent.rs", "absent.rs"]);
}

#[test]
fn every_page_that_a_comment_names_exists() {
    let named_page = Regex::new(r"\bdocs/[a-z/-]+\.md").unwrap();
    let folders = ["charts", "config", "deploy", "examples", "src"];
    let mut missing = Vec::new();
    for path in folders.iter().flat_map(|folder| files_in(&repository(folder))) {
        let content = std::fs::read_to_string(&path).unwrap();
        for page in named_page.find_iter(&content).filter(|page| !repository(page.as_str()).exists()) {
            missing.push(format!("{}: {}", path.display(), page.as_str()));
        }
    }
    assert_none(&missing);
}

#[test]
fn every_excerpt_is_in_its_file() {
    let excerpts: Vec<_> = pages().iter().flat_map(|path| Page::read(path).excerpts).collect();
    assert!(!excerpts.is_empty());
    for (file, excerpt) in excerpts {
        assert_has(&std::fs::read_to_string(repository(&file)).unwrap(), &excerpt);
    }
}

#[test]
fn the_index_lists_every_page() {
    let index = repository("docs/README.md");
    let listed: BTreeSet<_> = Page::read(&index).links.iter().map(|link| index.with_file_name(link)).collect();
    let is_unlisted = |path: &&PathBuf| !path.ends_with("README.md") && !listed.contains(*path);
    assert_none(&pages().iter().filter(is_unlisted).map(|path| path.display().to_string()).collect::<Vec<_>>());
}

//! Generates the manual's pages of flags and fields, and checks that they are current. `make generate` writes them.

mod fields;
mod flags;

use std::path::Path;

/// Makes help text safe within a Markdown table, outside its code spans.
fn table_cell(text: &str) -> String {
    let mut cell = String::new();
    let mut is_code = false;
    for character in text.chars() {
        match character {
            '`' => is_code = !is_code,
            '|' => cell.push('\\'),
            '<' | '*' | '$' if !is_code => cell.push('\\'),
            _ => {}
        }
        cell.push(if character == '\n' { ' ' } else { character });
    }
    cell
}

fn assert_current(name: &str, page: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference").join(name);
    let page = format!("<!-- Generated from the source by `make generate`. -->\n\n{page}");
    if std::env::var_os("WRITE_REFERENCE").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(&path).unwrap() == page, "{name} is out of date: run `make generate`");
}

#[test]
fn the_page_of_flags_is_current() {
    assert_current("flags.md", &flags::page());
}

#[test]
fn the_page_of_fields_is_current() {
    assert_current("fields.md", &fields::page());
}

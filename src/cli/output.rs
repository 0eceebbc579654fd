//! Text for terminals and pipes.

use std::io::{IsTerminal, Write};

use anyhow::Result;
use serde_json::Value;

pub use crate::inspect::diff;
use crate::object::yaml;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

impl Format {
    pub fn write(self, value: &Value) -> String {
        match self {
            Self::Yaml => yaml::to_manifest(value),
            Self::Json => format!("{value:#}\n"),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Colour {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Colour {
    /// Text for standard output. Whatever it came from, it cannot steer the terminal.
    pub fn paint(self, text: &str) -> String {
        let text = printable(text);
        if std::io::stdout().is_terminal() && allows_colour() {
            format!("\x1b[{}m{text}\x1b[0m", self as u8)
        } else {
            text
        }
    }
}

pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() && c != '\n' && c != '\t' { char::REPLACEMENT_CHARACTER } else { c })
        .collect()
}

pub fn allows_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Writes to standard output. `print!` would panic on a closed pipe.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    Ok(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())?)
}

pub fn paint_diff(diff: &str) -> String {
    let paint = |line: &str| match line.chars().next() {
        Some('-') => Colour::Red.paint(line),
        Some('+') => Colour::Green.paint(line),
        Some('@') => Colour::Dim.paint(line),
        _ => printable(line),
    };
    diff.lines().map(|line| format!("    {}\n", paint(line))).collect()
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Rows in columns, as kubectl prints them.
pub fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let one_line = |cell: String| printable(&cell).replace(['\n', '\t'], " ");
    let rows: Vec<_> = [head.map(String::from)].into_iter().chain(rows).map(|row| row.map(one_line)).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 3 - cell.chars().count())));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// An age as kubectl shows it, such as `90s` or `3d`.
pub fn age(since: Option<jiff::Timestamp>) -> String {
    let Some(since) = since else { return String::new() };
    let seconds = (jiff::Timestamp::now().as_second() - since.as_second()).max(0);
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

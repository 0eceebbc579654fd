//! The page of commands and flags, from the definitions that `--help` prints.

use clap::{Arg, Command};

use super::table_cell;

const INTRODUCTION: &str = "# Flags

This page lists every command and its flags, as `--help` does. [Commands](commands.md) explains what the commands do.
";

pub fn page() -> String {
    let mut root = crate::cli::command();
    root.build();
    let shared = root.find_subcommand("run").unwrap().get_arguments().filter(|arg| is_shared(arg));
    let mut page = format!("{INTRODUCTION}\n## Cluster flags\n\n{}", table(shared));
    add_sections(&root, "platen", &mut page);
    page
}

fn add_sections(parent: &Command, parent_name: &str, page: &mut String) {
    for command in parent.get_subcommands().filter(|command| command.get_name() != "help") {
        let name = format!("{parent_name} {}", command.get_name());
        if command.has_subcommands() {
            add_sections(command, &name, page);
            continue;
        }
        *page += &format!("\n## {name}\n\n{}.", command.get_about().unwrap());
        if command.get_arguments().any(is_shared) {
            *page += " It also takes the [cluster flags](#cluster-flags).";
        }
        *page += "\n";
        let mut own = command.get_arguments().filter(|arg| !is_shared(arg) && arg.get_id() != "help").peekable();
        if own.peek().is_some() {
            *page += &format!("\n{}", table(own));
        }
    }
}

fn is_shared(arg: &Arg) -> bool {
    arg.get_help_heading() == Some(crate::cli::CLUSTER)
}

fn table<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    let mut table = String::from("| Flag | Default | Meaning |\n|---|---|---|\n");
    for arg in args.filter(|arg| !arg.is_hide_set()) {
        table += &format!("| {} | {} | {} |\n", usage(arg), default(arg), table_cell(&meaning(arg)));
    }
    table
}

fn usage(arg: &Arg) -> String {
    match arg.get_short() {
        Some(short) => format!("`-{short}`, `{arg}`"),
        None => format!("`{arg}`"),
    }
}

fn default(arg: &Arg) -> String {
    match arg.get_default_values() {
        [value] if arg.get_action().takes_values() => format!("`{}`", value.to_string_lossy()),
        _ => String::new(),
    }
}

fn meaning(arg: &Arg) -> String {
    let mut sentences = Vec::from_iter(arg.get_long_help().or(arg.get_help()).map(ToString::to_string));
    let values: Vec<_> = arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
    if !values.is_empty() && values != ["`true`", "`false`"] {
        sentences.push(format!("It is one of {}", values.join(", ")));
    }
    sentences.join(". ")
}

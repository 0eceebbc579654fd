//! A tree as text, or as a Mermaid diagram.

use crate::api::ConditionStatus;
use crate::cli::output::{Colour, plural, printable};
use crate::engine::release::describe_sources;
use crate::inspect::{ObjectView, ResourceView, Tree};

const MAX_PREVIEW: usize = 80;

pub fn mark(state: ConditionStatus) -> String {
    match state {
        ConditionStatus::True => Colour::Green.paint("✓"),
        ConditionStatus::False => Colour::Red.paint("✗"),
        ConditionStatus::Unknown => Colour::Yellow.paint("…"),
    }
}

pub fn text(tree: &Tree) -> String {
    let blocked =
        tree.blocker.as_ref().map(|blocker| format!("{} {}\n\n", Colour::Red.paint("Blocked by"), printable(blocker)));
    blocked.unwrap_or_default() + &lines(tree).join("\n") + "\n"
}

fn lines(tree: &Tree) -> Vec<String> {
    let blueprint = tree.blueprint.as_ref().map(|blueprint| format!(", by {blueprint}")).unwrap_or_default();
    let blueprint =
        blueprint + &tree.revision.as_ref().map(|name| format!(" at revision [{name}]")).unwrap_or_default();
    let blueprint = blueprint + &tree.release.as_ref().map(|id| format!(", on release [{id}]")).unwrap_or_default();
    let selectors = tree.selectors.iter().map(|report| {
        let verdict =
            if report.ties { format!("ties, with {} matching", report.terms.len()) } else { "does not match".into() };
        let terms = report.terms.iter().map(|(term, holds)| {
            format!("{} {}", mark(if *holds { ConditionStatus::True } else { ConditionStatus::False }), printable(term))
        });
        [printable(&format!("[{}] {verdict}", report.blueprint))]
            .into_iter()
            .chain(terms.map(|term| format!("  {term}")))
            .collect()
    });
    let branches: Vec<Vec<String>> = selectors.chain(tree.resources.iter().map(resource_lines)).collect();
    let mut lines = vec![format!("{} {}{}", mark(tree.ready), Colour::Bold.paint(&tree.owner), printable(&blueprint))];
    lines.extend(tree.commits.iter().map(|commit| printable(&format!("│  commit {}", commit.summary))));
    lines.extend(tree.outputs.iter().map(|(name, value)| printable(&format!("│  {name}: {value:.MAX_PREVIEW$}"))));
    lines.extend(tree.selectors_error.iter().map(|cause| printable(&format!("   Selectors cannot be shown: {cause}"))));
    for (index, branch) in branches.iter().enumerate() {
        let (first, rest) = if index + 1 == branches.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        lines.extend(
            branch
                .iter()
                .enumerate()
                .map(|(position, line)| format!("{}{line}", if position == 0 { first } else { rest })),
        );
    }
    lines
}

fn resource_lines(resource: &ResourceView) -> Vec<String> {
    let object = match resource.objects.len() {
        0 => printable(resource.object.as_deref().unwrap_or("(no object)")),
        count => plural(count, "object"),
    };
    let objects = resource.objects.iter().map(|ObjectView { reference, key, .. }| {
        printable(&key.as_ref().map_or(reference.to_string(), |key| format!("{reference}, for [{key}]")))
    });
    let head = format!(
        "{} {}  {object}  {}",
        mark(resource.ready),
        Colour::Bold.paint(&resource.name),
        Colour::Dim.paint(&resource.health.to_string())
    );
    let inputs = (!resource.inputs.is_empty()).then(|| printable(&format!("reads {}", resource.inputs.join(", "))));
    let is_a_source = resource.made_from.iter().any(|source| source.resource == resource.name);
    let sources = Some(describe_sources(&resource.made_from)).filter(|sources| !(sources.is_empty() || is_a_source));
    let outputs = resource.outputs.iter().map(|(name, preview)| {
        let line = preview.lines().map(str::trim).collect::<Vec<_>>().join(" · ");
        let cut = if line.chars().count() > MAX_PREVIEW { "…" } else { "" };
        printable(&format!("{name}: {line:.MAX_PREVIEW$}{cut}"))
    });
    let runs = resource.runs.iter().map(|(name, state)| format!("{} run {}", mark(*state), printable(name)));
    let details = inputs
        .into_iter()
        .chain(sources.map(|sources| printable(&format!("made from {sources}"))))
        .chain(objects)
        .chain(outputs)
        .chain(runs)
        .chain(resource.stamps.iter().flat_map(|tree| lines(tree)));
    [head].into_iter().chain(details.map(|line| format!("  {line}"))).collect()
}

pub fn mermaid(tree: &Tree) -> String {
    // As character codes, no text can end a label or become markup.
    let label = |text: &str| -> String {
        text.chars()
            .map(|c| if c.is_alphanumeric() || " -./".contains(c) { c.into() } else { format!("#{};", c as u32) })
            .collect()
    };
    let class = |state: ConditionStatus| state.to_string().to_lowercase();
    let mut lines = vec![format!("owner([\"{}\"]):::is_{}", label(&tree.owner), class(tree.ready))];
    for (index, resource) in tree.resources.iter().enumerate() {
        let object = label(resource.object.as_deref().unwrap_or("no object"));
        lines.push(format!("r{index}[\"{}<br/>{object}\"]:::is_{}", label(&resource.name), class(resource.ready)));
        let sources =
            resource.inputs.iter().filter_map(|input| tree.resources.iter().position(|other| other.name == *input));
        lines.extend(sources.map(|reader| format!("r{reader} --> r{index}")));
        if resource.inputs.is_empty() {
            lines.push(format!("owner --> r{index}"));
        }
    }
    let colours = [("true", "#d3f2dc"), ("false", "#fbd5d5"), ("unknown", "#fdf0c8")];
    lines.extend(colours.map(|(state, colour)| format!("classDef is_{state} fill:{colour},color:#222")));
    lines.iter().fold("flowchart LR\n".into(), |text, line| text + "  " + line + "\n")
}

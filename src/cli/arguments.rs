//! Lets the flags that kubectl takes anywhere stand before the verb, as in `platen -n team workload list`.

use std::ffi::OsString;

use clap::Command;

const NAMESPACE: &str = "namespace";
/// The long names of the flags of `ClusterArgs`. Each takes a value.
pub const CLUSTER_FLAGS: [&str; 5] = ["kubeconfig", "context", "as", "as-group", "request-timeout"];

/// The long name and the value of such a flag at the start of `words`, and how many words it takes.
pub fn shared_flag(words: &[OsString]) -> Option<(&'static str, OsString, usize)> {
    let word = words.first()?.to_str()?;
    let (name, attached) = match word.strip_prefix("--") {
        Some(long) => long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value))),
        None => {
            let rest = word.strip_prefix("-n")?;
            (NAMESPACE, (!rest.is_empty()).then(|| rest.strip_prefix('=').unwrap_or(rest)))
        }
    };
    let name = CLUSTER_FLAGS.into_iter().chain([NAMESPACE]).find(|known| *known == name)?;
    Some(match attached {
        Some(value) => (name, value.into(), 1),
        None => (name, words.get(1)?.clone(), 2),
    })
}

pub fn long_form(name: &str, value: &OsString) -> OsString {
    OsString::from_iter([&OsString::from(format!("--{name}=")), value].map(OsString::as_os_str))
}

/// Moves each such flag behind the last verb. A command that is about no namespace ignores one there, as in kubectl.
pub fn behind_the_verb(root: &Command, words: &[OsString]) -> Vec<OsString> {
    let mut command = root;
    let mut result = Vec::from_iter(words.first().cloned());
    let mut rest = words.get(1..).unwrap_or_default();
    let mut early = Vec::new();
    while command.has_subcommands() {
        if let Some((name, value, length)) = shared_flag(rest) {
            early.push((name, value));
            rest = &rest[length..];
        } else if let Some(verb) = rest.first().and_then(|word| command.find_subcommand(word)) {
            command = verb;
            result.push(rest[0].clone());
            rest = &rest[1..];
        } else {
            return result.into_iter().chain(rest.iter().cloned()).collect();
        }
    }
    let takes_a_namespace = command.get_arguments().any(|arg| arg.get_long() == Some(NAMESPACE));
    early.retain(|(name, _)| *name != NAMESPACE || takes_a_namespace);
    result.extend(early.iter().map(|(name, value)| long_form(name, value)));
    result.into_iter().chain(rest.iter().cloned()).collect()
}

/// Help lists its sections in the order of their first flags, so this puts that of the cluster last.
pub fn with_cluster_flags_last(command: Command) -> Command {
    let is_of_the_cluster = |arg: &&clap::Arg| arg.get_long().is_some_and(|long| CLUSTER_FLAGS.contains(&long));
    let ids = Vec::from_iter(command.get_arguments().filter(is_of_the_cluster).map(|arg| arg.get_id().clone()));
    ids.iter().fold(command, |command, id| command.mut_arg(id, |arg| arg)).mut_subcommands(with_cluster_flags_last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_flags_move_behind_the_verb_and_nothing_else_does() {
        let moved = |line: &str| {
            let words = Vec::from_iter(line.split(' ').map(OsString::from));
            Vec::from_iter(behind_the_verb(&crate::cli::command(), &words).iter().map(|it| it.to_str().unwrap()))
                .join(" ")
        };
        for (typed, meant) in [
            ("platen -n a workload --as=me get b -w", "platen workload get --namespace=a --as=me b -w"),
            ("platen -nteam --context c tree b", "platen tree --namespace=team --context=c b"),
            ("platen -n=a rollout status b", "platen rollout status b"),
            ("platen -n workload workload list", "platen workload list --namespace=workload"),
            ("platen eval -- -n", "platen eval -- -n"),
            ("platen -n a wrokload list", "platen wrokload list"),
            ("platen -n", "platen -n"),
        ] {
            assert_eq!(moved(typed), meant);
        }
    }
}

//! Completion in a shell, and as a plugin of kubectl. Names come from the cluster that the line so far is about.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, FromArgMatches};
use clap_complete::env::Shells;
use clap_complete::{CompleteEnv, CompletionCandidate};

use super::arguments::{CLUSTER_FLAGS, behind_the_verb, long_form, shared_flag};
use super::output::print;
use super::server::Server;
use super::{ClusterArgs, command};
use crate::api::OwnerKind;
use crate::inspect::{self, Objects};
use crate::object::{Kind, meta};

/// A shell's script sets this when it asks for candidates.
const VARIABLE: &str = "PLATEN_COMPLETE";
/// kubectl asks the program of this name for the candidates of `kubectl platen`.
const FOR_KUBECTL: &str = "kubectl_complete-platen";
const PATIENCE: Duration = Duration::from_secs(3);

pub fn print_script(shell: clap_complete::Shell) -> Result<()> {
    let shells = Shells::builtins();
    let completer = shells.completer(&shell.to_string()).with_context(|| format!("there is no script for {shell}"))?;
    let mut script = Vec::new();
    completer.write_registration(VARIABLE, "platen", "platen", "platen", &mut script)?;
    print(&String::from_utf8_lossy(&script))
}

/// Prints the candidates, if this process was started to do that. Returns whether it was.
pub fn answer(words: &[OsString]) -> Result<bool> {
    let folder = std::env::current_dir().ok();
    if words.first().is_none_or(|program| !Path::new(program).ends_with(FOR_KUBECTL)) {
        return Ok(CompleteEnv::with_factory(completable).var(VARIABLE).try_complete(words, folder.as_deref())?);
    }
    let words = behind_the_verb(&command(), words);
    let last = words.len() - 1;
    let candidates = clap_complete::engine::complete(&mut completable(), words, last, folder.as_deref());
    let lines = candidates.unwrap_or_default().into_iter().map(|it| format!("{}\n", it.get_value().display()));
    // In Cobra's protocol, this last line says not to offer files.
    print(&lines.chain([":4\n".into()]).collect::<String>()).map(|()| true)
}

/// The commands, with the flags that may stand before a verb.
fn completable() -> clap::Command {
    fn add(command: clap::Command) -> clap::Command {
        if !command.has_subcommands() {
            return command;
        }
        let namespace = clap::Arg::new("namespace").short('n').long("namespace").hide(true);
        let others = CLUSTER_FLAGS.map(|name| clap::Arg::new(name).long(name).hide(true));
        command.arg(namespace).args(others).mut_subcommands(add)
    }
    add(command())
}

/// Workloads by their names, and the other owners as `kind/name`.
pub fn owners() -> Vec<CompletionCandidate> {
    from_the_cluster(async |server, namespace| {
        let mut names = Vec::new();
        for (owner_kind, kind) in inspect::owner_kinds(server).await {
            let prefix =
                if owner_kind == OwnerKind::WORKLOAD { String::new() } else { format!("{}/", owner_kind.noun()) };
            let owners = server.list(&kind, Some(kind.scope(namespace)), None).await.unwrap_or_default();
            names.extend(owners.iter().map(|owner| format!("{prefix}{}", meta::name(owner))));
        }
        names
    })
}

pub fn blueprints() -> Vec<CompletionCandidate> {
    from_the_cluster(async |server, _| {
        let mut names = Vec::new();
        for kind in OwnerKind::CHAINED {
            let blueprints = server.list(&Kind::own(kind.blueprint_kind()), None, None).await.unwrap_or_default();
            names.extend(blueprints.iter().map(|blueprint| meta::name(blueprint).to_owned()));
        }
        names
    })
}

pub fn namespaces() -> Vec<CompletionCandidate> {
    from_the_cluster(async |server, _| {
        let namespaces = server.list(&Kind::namespace(), None, None).await.unwrap_or_default();
        namespaces.iter().map(|namespace| meta::name(namespace).to_owned()).collect()
    })
}

/// A cluster that is slow, or refuses, gives no candidates. clap asks from synchronous code, hence the thread.
fn from_the_cluster(list: impl AsyncFnOnce(&Server, &str) -> Vec<String> + Send + 'static) -> Vec<CompletionCandidate> {
    let fetch = move || {
        let names = async {
            let (cluster, namespace) = typed_so_far()?;
            let client = cluster.connect().await.ok()?;
            Some(list(&Server::new(&client), namespace.as_deref().unwrap_or(client.default_namespace())).await)
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
        runtime.block_on(async { tokio::time::timeout(PATIENCE, names).await }).ok()?
    };
    std::thread::spawn(fetch).join().ok().flatten().into_iter().flatten().map(CompletionCandidate::new).collect()
}

fn typed_so_far() -> Option<(ClusterArgs, Option<String>)> {
    let words = Vec::from_iter(std::env::args_os());
    let mut namespace = None;
    let mut flags = vec![OsString::new()];
    for (name, value, _) in (0..words.len()).filter_map(|start| shared_flag(&words[start..])) {
        match name {
            "namespace" => namespace = value.into_string().ok(),
            _ => flags.push(long_form(name, &value)),
        }
    }
    let matches = ClusterArgs::augment_args(clap::Command::new("")).try_get_matches_from(flags).ok()?;
    Some((ClusterArgs::from_arg_matches(&matches).ok()?, namespace))
}

//! Finds the user's cluster as kubectl does. A mistake in a kubeconfig is an error, and never leads to another cluster.

use std::path::{Path, PathBuf};

use kube::config::{Cluster, InClusterError, KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::oidc;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}", .0.display())]
    File(PathBuf, #[source] KubeconfigError),
    #[error("no file of KUBECONFIG exists")]
    NoFile,
    #[error("cannot use the kubeconfig {0}")]
    Unusable(String, #[source] KubeconfigError),
    #[error("the kubeconfig's server [{0}] is no URL: write it as https://HOST:PORT")]
    Server(String),
    #[error("there is no kubeconfig with the context [{0}]: set KUBECONFIG or --kubeconfig")]
    NoContext(String),
    #[error("cannot find a cluster: set KUBECONFIG or --kubeconfig")]
    NoCluster(#[source] InClusterError),
}

/// A Pod's own account is used only where no kubeconfig is named, and none is in the usual place.
pub async fn load_config(file: Option<&Path>, context: Option<&str>) -> Result<kube::Config, ConfigError> {
    let files = file.map_or_else(usual_files, |file| Ok(vec![file.into()]))?;
    if files.is_empty() {
        return match context {
            Some(context) => Err(ConfigError::NoContext(context.into())),
            None => kube::Config::incluster().map_err(ConfigError::NoCluster),
        };
    }
    let mut merged = Kubeconfig::default();
    for file in &files {
        let both = read(file).and_then(|next| merged.merge(next));
        merged = both.map_err(|error| ConfigError::File(file.clone(), error))?;
    }
    let options = KubeConfigOptions { context: context.map(Into::into), ..KubeConfigOptions::default() };
    let config = kube::Config::from_custom_kubeconfig(merged, &options).await.map_err(|error| {
        ConfigError::Unusable(Vec::from_iter(files.iter().map(|file| file.display().to_string())).join(", "), error)
    })?;
    let server = &config.cluster_url;
    if !matches!(server.scheme_str(), Some("http" | "https")) || server.host().is_none_or(str::is_empty) {
        return Err(ConfigError::Server(server.to_string()));
    }
    Ok(config)
}

fn usual_files() -> Result<Vec<PathBuf>, ConfigError> {
    // A file whose existence cannot be told is read, so that the error says why.
    let may_exist = |file: &PathBuf| file.try_exists().unwrap_or(true);
    let Some(list) = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) else {
        return Ok(Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config")).filter(|it| it.exists())));
    };
    let files = Vec::from_iter(std::env::split_paths(&list).filter(may_exist));
    if files.is_empty() { Err(ConfigError::NoFile) } else { Ok(files) }
}

fn read(file: &Path) -> Result<Kubeconfig, KubeconfigError> {
    let mut kubeconfig = Kubeconfig::read_from(file)?;
    // kubectl writes an empty name into a file that has no current context.
    kubeconfig.current_context.take_if(|name| name.is_empty());
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        add_scheme(cluster);
    }
    for provider in kubeconfig.auth_infos.iter_mut().filter_map(|it| it.auth_info.as_mut()?.auth_provider.as_mut()) {
        provider.config.insert(oidc::SOURCE_FILE.into(), file.to_string_lossy().into());
    }
    Ok(kubeconfig)
}

/// kubectl takes `host:port` for HTTPS where the cluster has any setting of TLS.
fn add_scheme(cluster: &mut Cluster) {
    let has_tls = cluster.certificate_authority.is_some()
        || cluster.certificate_authority_data.is_some()
        || cluster.insecure_skip_tls_verify == Some(true);
    if let Some(server) = cluster.server.as_mut().filter(|it| has_tls && !it.is_empty() && !it.contains("://")) {
        server.insert_str(0, "https://");
    }
}

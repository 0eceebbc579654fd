//! A kubeconfig that a tenant has written. It may only say where an allowed server is, and hold its own credentials:
//! nothing in it can make the operator run a program, read a file or connect elsewhere.

use std::str::FromStr;

use http::Uri;
use kube::config::Kubeconfig;
use serde::Deserialize;
use serde_json::Value;

use crate::object::{drop_nulls, meta, yaml};

const MAX_BYTES: usize = 256 << 10;
/// For each list of a kubeconfig, the field of an entry that has its settings, and the settings that are refused.
const REFUSED: [(&str, &str, &[&str]); 2] = [
    ("clusters", "cluster", &["proxy-url", "certificate-authority"]),
    ("users", "user", &["exec", "auth-provider", "tokenFile", "client-certificate", "client-key"]),
];

/// No message quotes the kubeconfig, which is Secret data.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum KubeconfigError {
    #[error("it has no key [value] with text of at most {} KiB", MAX_BYTES >> 10)]
    Missing,
    #[error("it is no kubeconfig with a current context, a server and sound credentials")]
    Malformed,
    #[error("it has [{0}], and may hold only a token or the data of certificates")]
    Refused(&'static str),
    #[error("its server is not among those of the operator's --allow-cluster")]
    NotAllowed,
}

/// The address of an API server, in a form that is the same however it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct ServerUrl(String);

impl FromStr for ServerUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse()
            .ok()
            .as_ref()
            .and_then(Self::of)
            .ok_or("expected the URL of a server, such as https://build.example.com:6443")
    }
}

impl ServerUrl {
    fn of(uri: &Uri) -> Option<Self> {
        let (scheme, authority) = (uri.scheme_str()?, uri.authority()?);
        let default_port = match scheme {
            _ if authority.as_str().contains('@') || uri.query().is_some() => return None,
            "https" => 443,
            "http" => 80,
            _ => return None,
        };
        let (host, port) = (authority.host().to_lowercase(), authority.port_u16().unwrap_or(default_port));
        Some(Self(format!("{scheme}://{host}:{port}{}", uri.path().trim_end_matches('/'))))
    }
}

/// The text under the key `value` of a Secret.
pub fn text_of(secret: &Value) -> Result<String, KubeconfigError> {
    let bytes = data_encoding::BASE64.decode(meta::text(&secret["data"]["value"]).as_bytes()).ok();
    let fitting = bytes.filter(|bytes| (1..=MAX_BYTES).contains(&bytes.len()));
    fitting.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or(KubeconfigError::Missing)
}

pub async fn load(text: &str, allowed: &[ServerUrl]) -> Result<kube::Config, KubeconfigError> {
    let documents = yaml::read(text).map_err(|_| KubeconfigError::Malformed)?;
    let mut file = documents.into_iter().map(|it| it.value).find(Value::is_object).ok_or(KubeconfigError::Malformed)?;
    drop_nulls(&mut file);
    for (list, field, refused) in REFUSED {
        let is_set = |name: &&&str| meta::items(&file[list]).iter().any(|entry| entry[field].get(**name).is_some());
        if let Some(name) = refused.iter().find(is_set) {
            return Err(KubeconfigError::Refused(name));
        }
    }
    // serde would also take a list for a struct, with the fields in order and no names to refuse.
    let file = Kubeconfig::deserialize(file).ok().filter(is_self_contained).ok_or(KubeconfigError::Malformed)?;
    let config = kube::Config::from_custom_kubeconfig(file, &Default::default()).await;
    let config = config.map_err(|_| KubeconfigError::Malformed)?;
    let is_allowed = ServerUrl::of(&config.cluster_url).is_some_and(|server| allowed.contains(&server));
    is_allowed.then_some(config).ok_or(KubeconfigError::NotAllowed)
}

fn is_self_contained(file: &Kubeconfig) -> bool {
    let mut clusters = file.clusters.iter().filter_map(|named| named.cluster.as_ref());
    let mut users = file.auth_infos.iter().filter_map(|named| named.auth_info.as_ref());
    clusters.all(|cluster| cluster.proxy_url.is_none() && cluster.certificate_authority.is_none())
        && users.all(|user| {
            let paths = [&user.token_file, &user.client_certificate, &user.client_key];
            user.exec.is_none() && user.auth_provider.is_none() && paths.iter().all(|path| path.is_none())
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(server: &str, cluster: &str, user: &str) -> String {
        format!(
            "current-context: c\ncontexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n\
             clusters: [{{name: k, cluster: {{server: '{server}', {cluster}}}}}]\n\
             users: [{{name: u, user: {{{user}}}}}]\n"
        )
    }

    async fn refusal(text: &str) -> Option<KubeconfigError> {
        load(text, &["https://build.example.com".parse().unwrap()]).await.err()
    }

    #[tokio::test]
    async fn only_an_allowed_server_is_taken_however_it_is_written() {
        for server in ["https://build.example.com", "https://Build.example.com:443/"] {
            assert_eq!(refusal(&file(server, "", "token: t")).await, None, "{server}");
        }
        let others = [
            "http://build.example.com",
            "https://build.example.com:6443",
            "https://build.example.com.example.org",
            "https://build.example.com@example.org",
            "https://build.example.com/other",
        ];
        for server in others {
            assert_eq!(refusal(&file(server, "", "token: t")).await, Some(KubeconfigError::NotAllowed), "{server}");
        }
    }

    #[tokio::test]
    async fn programs_proxies_and_files_are_refused() {
        for (list, _, names) in REFUSED {
            for name in names {
                let setting = &*format!("{name}: x");
                let (cluster, user) = if list == "clusters" { (setting, "") } else { ("", setting) };
                let text = file("https://build.example.com", cluster, user);
                assert_eq!(refusal(&text).await, Some(KubeconfigError::Refused(name)));
            }
        }
    }

    #[tokio::test]
    async fn a_file_reads_the_same_however_it_was_saved() {
        let clean = file("https://build.example.com", "", "token: t, exec: null");
        let json = yaml::read(&clean).unwrap().remove(0).value.to_string();
        for text in [format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), format!("---\n---\n{clean}---\n"), json] {
            assert_eq!(refusal(&text).await, None, "{text}");
        }
        assert_eq!(refusal("hunter2: [").await, Some(KubeconfigError::Malformed));
    }
}

//! Reads at a minimum resource version, from an informer and from a real API server.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::json;
use testbed::{ControlPlane, Proxy, RUNTIME, User};

use super::*;
use crate::api::ReadError;
use crate::cluster::{Client, ListQuery};
use crate::object::{Detail, Key, Kind, Version, meta};

async fn client(user: &User) -> Client {
    let file = kube::config::Kubeconfig::read_from(&user.kubeconfig).unwrap();
    Client::new(kube::Config::from_custom_kubeconfig(file, &Default::default()).await.unwrap(), Duration::from_secs(30))
        .unwrap()
}

/// The version of the ConfigMap `watched` that a get, a list and a watch each give.
async fn read_three_ways(reader: &CacheReader, at_least: Version) -> [Result<Version, ReadError>; 3] {
    let get = async { Ok(reader.get(&Key::new("default", "watched"), at_least).await?.unwrap().version) };
    let list = async { Ok(reader.list("default", at_least).await?[0].version) };
    let watch = async {
        let (sender, versions) = mpsc::channel();
        reader.watch(at_least, Box::new(move |change| sender.send(change.object().version).unwrap_or(()))).await?;
        Ok(versions.recv().unwrap())
    };
    tokio::join!(get, list, watch).into()
}

#[test]
fn a_minimum_version_means_the_same_from_the_cache_and_from_the_server() {
    let plane = ControlPlane::start();
    let write = |value: &str| {
        let metadata = json!({ "namespace": "default", "name": "watched" });
        let written = plane
            .api
            .apply(&json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "a": value } }));
        Version::parse(meta::text(&written["metadata"]["resourceVersion"]))
    };
    let old = write("old");
    let user = plane.new_user();
    let proxy = Proxy::start(&plane, &user);
    let query =
        ListQuery::all(Kind::known("v1", "ConfigMap", "configmaps", true, false), Detail::Content).within("default");
    let (cached, live) = RUNTIME.block_on(async {
        let informer = Informer::start(client(&proxy.user).await, query.clone(), Version::ANY, None, None);
        informer.filled().await;
        (Arc::new(CacheReader::Cached(informer)), CacheReader::Direct(Box::new(client(&user).await), query))
    });
    proxy.hold_watches("configmaps");
    let new = write("new");

    RUNTIME.block_on(async {
        assert_eq!(read_three_ways(&cached, Version::ANY).await.map(Result::unwrap), [old; 3]);
        let future = Version::parse("999999999");
        let (behind, from_cache, from_server) = tokio::join!(
            read_three_ways(&cached, new),
            read_three_ways(&cached, future),
            read_three_ways(&live, future)
        );
        for result in [behind, from_cache, from_server].concat() {
            assert!(matches!(result, Err(ReadError::VersionTooLarge(_))), "{result:?}");
        }
        let catch_up = async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            proxy.heal();
        };
        let (waited, direct, ()) = tokio::join!(read_three_ways(&cached, new), read_three_ways(&live, new), catch_up);
        assert_eq!((waited.map(Result::unwrap), direct.map(Result::unwrap)), ([new; 3], [new; 3]));
    });
}

//! Starts a private etcd and kube-apiserver on loopback.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use base64::prelude::*;
use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, Issuer, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Api, Process, Web, becomes, eventually, free_port, manifests, repository, tool};

pub(crate) const ADMIN: &str = "admin";
/// The server reads its users once, at start.
const USERS: usize = 500;

/// Unless a test starts the controller manager there is no garbage collection. There is no `default` service account.
pub struct ControlPlane {
    /// An administrator, whose requests are left out of the audit log.
    pub api: Api,
    pub apiserver: Mutex<Process>,
    etcd: Mutex<Process>,
    etcd_args: Vec<String>,
    etcd_port: u16,
    program: PathBuf,
    apiserver_args: Vec<String>,
    pub url: String,
    secret: u64,
    users: AtomicUsize,
    folder: TempDir,
}

#[derive(Clone)]
pub struct User {
    pub name: String,
    pub token: String,
    pub kubeconfig: PathBuf,
}

pub struct Served {
    pub web: Web,
    pub port: u16,
    pub process: Process,
}

impl ControlPlane {
    pub fn start() -> Self {
        Self::start_with(tool("kube-apiserver"))
    }

    /// A control plane of the oldest Kubernetes that Platen supports.
    pub fn oldest() -> Self {
        Self::start_with(tool("kube-apiserver-oldest"))
    }

    fn start_with(program: PathBuf) -> Self {
        let folder = tempfile::Builder::new().prefix("platen-").tempdir().unwrap();
        let (dir, secret) = (folder.path(), fastrand::u64(..));
        write_credentials(dir, secret);
        let etcd_port = free_port();
        let [client, peer] = [etcd_port, free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let etcd_args = words(&format!(
            "--data-dir=etcd --listen-client-urls={client} --advertise-client-urls={client} --listen-peer-urls={peer} \
             --initial-advertise-peer-urls={peer} --initial-cluster=default={peer} --unsafe-no-fsync"
        ));
        let etcd = Process::spawn(&tool("etcd"), &etcd_args, &dir.join("etcd.log"), Some(dir));
        let port = free_port();
        let apiserver_args = words(&format!(
            "--etcd-servers={client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
             --endpoint-reconciler-type=none --tls-cert-file=tls.crt --tls-private-key-file=tls.key \
             --client-ca-file=ca.crt --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=10.0.0.0/16 \
             --service-account-issuer=https://localhost --service-account-key-file=tls.crt \
             --service-account-signing-key-file=tls.key --disable-admission-plugins=ServiceAccount \
             --enable-admission-plugins=OwnerReferencesPermissionEnforcement \
             --audit-policy-file=audit.json --audit-log-path=audit.log --audit-log-maxsize=4096"
        ));
        let apiserver = Process::spawn(&program, &apiserver_args, &dir.join("apiserver.log"), None);
        let url = format!("https://127.0.0.1:{port}");
        let api = Api::new(&write_kubeconfig(dir, ADMIN, &url, &token(ADMIN, secret)));
        let plane = Self {
            api,
            apiserver: apiserver.into(),
            etcd: etcd.into(),
            etcd_args,
            etcd_port,
            program,
            apiserver_args,
            url,
            secret,
            users: 0.into(),
            folder,
        };
        plane.wait_until_ready();
        plane
    }

    pub fn with_crds() -> Self {
        let plane = Self::start();
        plane.api.install_crds(&manifests(&repository("crds")));
        plane
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn restart_apiserver(&self) {
        self.with_apiserver_down(|| {});
    }

    /// Undoes `work` by putting etcd's files back as they were before, which takes every version backwards.
    pub fn restore_after(&self, work: impl FnOnce()) {
        let dir = self.folder();
        self.etcd.lock().signal("STOP");
        assert!(Command::new("cp").args(["-R", "etcd", "backup"]).current_dir(dir).status().unwrap().success());
        self.etcd.lock().signal("CONT");
        work();
        self.with_apiserver_down(|| {
            let mut etcd = self.etcd.lock();
            etcd.kill();
            std::fs::remove_dir_all(dir.join("etcd")).unwrap();
            std::fs::rename(dir.join("backup"), dir.join("etcd")).unwrap();
            *etcd = Process::spawn(&tool("etcd"), &self.etcd_args, &dir.join("etcd.log"), Some(dir));
        });
    }

    fn with_apiserver_down(&self, work: impl FnOnce()) {
        let mut apiserver = self.apiserver.lock();
        apiserver.kill();
        work();
        *apiserver = Process::spawn(&self.program, &self.apiserver_args, &self.folder().join("apiserver.log"), None);
        drop(apiserver);
        self.wait_until_ready();
    }

    /// Stores an object as it is, with its UID and `managedFields`, as a restore of etcd would.
    pub fn put_in_etcd(&self, object: &Value) {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let path = self.api.path_of(object);
        let group = text("/apiVersion").split_once('/').map(|(group, _)| group).filter(|group| group.contains('.'));
        let parts = [group, path.rsplit('/').nth(1), Some(text("/metadata/namespace")), Some(text("/metadata/name"))];
        let key = Vec::from_iter(parts.into_iter().flatten().filter(|part| !part.is_empty())).join("/");
        let [key, value] = [format!("/registry/{key}"), object.to_string()].map(|text| BASE64_STANDARD.encode(text));
        let answer =
            Web::at(self.etcd_port).send("POST", "/v3/kv/put", &[], &json!({ "key": key, "value": value }).to_string());
        assert_eq!(answer.code, 200, "{}", answer.text());
    }

    /// Kubernetes' own garbage collector, and the controllers that make claims, Pods and Endpoints and hold finalizers.
    pub fn controller_manager(&self) -> Process {
        let args = words(
            "--kubeconfig=admin.kubeconfig --leader-elect=false --secure-port=0 --controllers=garbagecollector,namespace,\
             deployment,replicaset,statefulset,job,endpoint,pvc-protection,clusterrole-aggregation",
        );
        Process::spawn(&tool("kube-controller-manager"), &args, &self.folder().join("controller-manager.log"), None)
    }

    /// An administrator whose requests the audit log tells from everyone else's.
    pub fn new_user(&self) -> User {
        let name = format!("user-{}", self.users.fetch_add(1, Relaxed));
        self.user(name.clone(), &token(&name, self.secret))
    }

    /// An administrator's certificate and key, in PEM.
    pub fn client_certificate(&self, user: &str, lifetime: Duration) -> [String; 2] {
        let key = KeyPair::from_pem(&std::fs::read_to_string(self.folder().join("ca.key")).unwrap()).unwrap();
        let (issuer, own, mut params) =
            (Issuer::new(authority_params(), key), KeyPair::generate().unwrap(), CertificateParams::default());
        params.distinguished_name.push(DnType::CommonName, user);
        params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        params.not_after = (SystemTime::now() + lifetime).into();
        [params.signed_by(&own, &issuer).unwrap().pem(), own.serialize_pem()]
    }

    pub fn service_account(&self, namespace: &str, name: &str) -> User {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let reply = self.api.call("POST", &path, Some(&json!({ "spec": {} }))).unwrap();
        self.user(format!("system:serviceaccount:{namespace}:{name}"), reply["status"]["token"].as_str().unwrap())
    }

    fn user(&self, name: String, token: &str) -> User {
        User {
            kubeconfig: write_kubeconfig(self.folder(), &name.replace(':', "-"), &self.url, token),
            name,
            token: token.into(),
        }
    }

    /// Runs kubectl as the administrator, in the repository's root.
    pub fn kubectl(&self, args: &[&str]) -> Output {
        let mut command = Command::new(tool("kubectl"));
        command
            .env("KUBECONFIG", self.folder().join("admin.kubeconfig"))
            .env("KUBECACHEDIR", self.folder().join("kubectl"));
        command.current_dir(repository("")).args(args).output().unwrap()
    }

    /// `platen run` as this user.
    pub fn operator(&self, binary: &Path, user: &User, flags: &[&str]) -> Process {
        let own = ["run".into(), format!("--kubeconfig={}", user.kubeconfig.display())];
        let ytt = (!flags.iter().any(|flag| flag.starts_with("--ytt-path")))
            .then(|| format!("--ytt-path={}", tool("ytt").display()));
        let args: Vec<String> = own.into_iter().chain(ytt).chain(flags.iter().map(|flag| flag.to_string())).collect();
        Process::spawn(binary, &args, &self.folder().join(format!("platen-{:x}.log", fastrand::u64(..))), None)
    }

    /// `platen dashboard` with this user's kubeconfig. Under `--open` it starts no browser.
    pub fn dashboard(&self, binary: &Path, user: &User, flags: &[&str]) -> Served {
        let port = free_port();
        let own = [
            "BROWSER=true",
            "TMPDIR=.",
            binary.to_str().unwrap(),
            "dashboard",
            &format!("--listen=127.0.0.1:{port}"),
            &format!("--kubeconfig={}", user.kubeconfig.display()),
        ];
        let log = self.folder().join(format!("dashboard-{port}.log"));
        let process = Process::spawn("env".as_ref(), &[&own, flags].concat(), &log, None);
        Served { web: Web::at(port), port, process }
    }

    fn wait_until_ready(&self) {
        eventually(|| {
            let ready = self.api.call("GET", "/readyz", None);
            ready.map_err(|refused| {
                format!("{refused:?}\n{}", self.apiserver.lock().log().lines().last().unwrap_or_default())
            })
        });
        becomes(|| self.api.get("v1", "Namespace", "", "default").is_object(), true);
    }
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

fn token(user: &str, secret: u64) -> String {
    format!("{user}-{secret:x}")
}

fn authority_params() -> CertificateParams {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "testbed");
    authority
}

fn write_credentials(dir: &Path, secret: u64) {
    let authority = CertifiedIssuer::self_signed(authority_params(), KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    let users = (0..USERS).map(|number| format!("user-{number}")).chain([ADMIN.into()]);
    let tokens: String = users.map(|user| format!("{},{user},{user},system:masters\n", token(&user, secret))).collect();
    let rules = json!([{ "level": "None", "users": [ADMIN, "system:apiserver"] }, { "level": "Metadata" }]);
    let audit =
        json!({ "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules });
    let files = [
        ("ca.crt", authority.pem()),
        ("ca.key", authority.key().serialize_pem()),
        ("tls.crt", certificate.pem()),
        ("tls.key", key.serialize_pem()),
        ("tokens.csv", tokens),
        ("audit.json", audit.to_string()),
    ];
    for (name, text) in &files {
        std::fs::write(dir.join(name), text).unwrap();
    }
}

pub(crate) fn authority(dir: &Path) -> String {
    BASE64_STANDARD.encode(std::fs::read(dir.join("ca.crt")).unwrap())
}

pub(crate) fn write_kubeconfig(dir: &Path, name: &str, url: &str, token: &str) -> PathBuf {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "testbed",
        "clusters": [{ "name": "testbed", "cluster": { "server": url, "certificate-authority-data": authority(dir) } }],
        "users": [{ "name": "testbed", "user": { "token": token } }],
        "contexts": [{ "name": "testbed", "context": { "cluster": "testbed", "user": "testbed" } }],
    });
    let path = dir.join(format!("{name}.kubeconfig"));
    std::fs::write(&path, config.to_string()).unwrap();
    path
}

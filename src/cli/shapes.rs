//! The shapes of kinds where there is no cluster to ask: Kubernetes' own, Platen's, and those of the given files.

use std::collections::BTreeSet;

use k8s_openapi::api::{
    admissionregistration, apps, autoscaling, batch, certificates, coordination, core, discovery, flowcontrol,
    networking, node, policy, rbac, resource, scheduling, storage,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::Value;

use super::files::Manifest;
use crate::api::API_VERSION;
use crate::engine::kind::crd_of;
use crate::engine::program::Catalog;
use crate::language::{KindName, KindShapes, SchemaReader, Shape, shape_of_crd};
use crate::object::{group_of, version_of};

pub fn offline_shapes(kinds: BTreeSet<KindName>, manifests: &[Manifest], catalog: &Catalog) -> KindShapes {
    let defined = catalog
        .definitions()
        .filter_map(|(chain, it)| Some(crd_of(chain, it, &catalog.program(chain).ok()?.spec_schema().0)));
    let own =
        if kinds.iter().any(|(api_version, _)| api_version == API_VERSION) { crate::api::crds() } else { Vec::new() };
    let made = Vec::from_iter(defined.chain(own));
    let given = || manifests.iter().rev().filter(|it| it.kind() == "CustomResourceDefinition").map(|it| &it.value);
    let with_shape = |name: KindName| {
        let is_of_it =
            |crd: &&Value| crd["spec"]["group"] == group_of(&name.0) && crd["spec"]["names"]["kind"] == name.1;
        let of_a_crd =
            made.iter().chain(given()).filter(is_of_it).find_map(|crd| shape_of_crd(crd, version_of(&name.0)));
        let shape = of_a_crd.or_else(|| built_in(&name))?;
        Some((name, shape))
    };
    kinds.into_iter().filter_map(with_shape).collect()
}

/// These are the stable kinds of the newest Kubernetes that this build knows. An older one has no field that they lack.
fn built_in(name: &KindName) -> Option<Shape> {
    macro_rules! first_of {
        ($($kind:ty,)*) => { None$(.or_else(|| shape_if_named::<$kind>(name)))* };
    }
    first_of!(
        apiextensions::v1::CustomResourceDefinition,
        admissionregistration::v1::MutatingWebhookConfiguration,
        admissionregistration::v1::ValidatingAdmissionPolicy,
        admissionregistration::v1::ValidatingAdmissionPolicyBinding,
        admissionregistration::v1::ValidatingWebhookConfiguration,
        apps::v1::DaemonSet,
        apps::v1::Deployment,
        apps::v1::ReplicaSet,
        apps::v1::StatefulSet,
        autoscaling::v1::HorizontalPodAutoscaler,
        autoscaling::v2::HorizontalPodAutoscaler,
        batch::v1::CronJob,
        batch::v1::Job,
        certificates::v1::CertificateSigningRequest,
        coordination::v1::Lease,
        core::v1::ConfigMap,
        core::v1::Endpoints,
        core::v1::LimitRange,
        core::v1::Namespace,
        core::v1::Node,
        core::v1::PersistentVolume,
        core::v1::PersistentVolumeClaim,
        core::v1::Pod,
        core::v1::PodTemplate,
        core::v1::ReplicationController,
        core::v1::ResourceQuota,
        core::v1::Secret,
        core::v1::Service,
        core::v1::ServiceAccount,
        discovery::v1::EndpointSlice,
        flowcontrol::v1::FlowSchema,
        flowcontrol::v1::PriorityLevelConfiguration,
        networking::v1::Ingress,
        networking::v1::IngressClass,
        networking::v1::NetworkPolicy,
        node::v1::RuntimeClass,
        policy::v1::PodDisruptionBudget,
        rbac::v1::ClusterRole,
        rbac::v1::ClusterRoleBinding,
        rbac::v1::Role,
        rbac::v1::RoleBinding,
        resource::v1::DeviceClass,
        resource::v1::ResourceClaim,
        resource::v1::ResourceClaimTemplate,
        scheduling::v1::PriorityClass,
        storage::v1::CSIDriver,
        storage::v1::StorageClass,
    )
}

fn shape_if_named<K: k8s_openapi::Resource + JsonSchema>((api_version, kind): &KindName) -> Option<Shape> {
    (api_version == K::API_VERSION && kind == K::KIND).then(|| {
        let mut generator = SchemaGenerator::default();
        let schema = generator.subschema_for::<K>();
        SchemaReader::with_definitions(&|name| generator.definitions().get(name).cloned()).shape(schema.as_value())
    })
}

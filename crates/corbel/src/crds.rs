//! The CRDs of Corbel and its providers, generated from their types.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub(crate) fn all() -> Vec<CustomResourceDefinition> {
    [corbel_api::crds(), corbel_provider_aws::kinds().crds(), corbel_provider_postgres::kinds().crds()].concat()
}

//! The CRDs of Corbel and its providers, generated from their types.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub(crate) fn all() -> Vec<CustomResourceDefinition> {
    let (aws, postgres) = (corbel_provider_aws::kinds().crds(), corbel_provider_postgres::kinds().crds());
    [corbel_api::crds(), aws, postgres, vec![corbel_provider_tofu::crd()]].concat()
}

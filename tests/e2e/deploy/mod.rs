//! What is under `deploy/`, and the tools that Corbel is used with.

mod argocd;
mod backstage;
mod kstatus;
mod manifests;

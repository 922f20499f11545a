//! What is under `deploy/`, and the tools that Corbel is used with.

mod argocd;
mod backstage;
mod flux;
mod install;
mod kstatus;
mod kubelet;
mod manifests;

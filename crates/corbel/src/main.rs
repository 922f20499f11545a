//! An infrastructure composition engine for Kubernetes.
fn main() {}

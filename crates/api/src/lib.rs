//! Corbel's Kubernetes types and well-known keys.

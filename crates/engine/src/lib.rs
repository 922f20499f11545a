//! Answers a composition's needs from files or a cluster.

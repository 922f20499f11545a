//! The planner against an in-memory cluster.

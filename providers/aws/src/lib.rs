//! Corbel's managed resources on AWS.

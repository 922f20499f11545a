//! Calls composition functions over gRPC.

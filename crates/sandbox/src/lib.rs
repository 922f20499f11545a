//! A local control plane, database and emulated AWS on loopback.

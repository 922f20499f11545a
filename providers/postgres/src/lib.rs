//! Corbel's managed resources inside a PostgreSQL server.

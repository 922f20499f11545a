//! The PostgreSQLInstance compositions on AWS.

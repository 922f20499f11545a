//! The PostgreSQL provider and `postgresql-shared`, on a real server whose admin is not a superuser.

mod claims;
mod configs;
mod databases;
mod extensions;
mod grants;
mod removal;
mod roles;
mod tenants;
mod versions;

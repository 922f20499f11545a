//! What `docs/reference/limits.md` says of a cluster: poisoned objects, fights over a child, and recursion.

mod fights;
mod poison;
mod recursion;

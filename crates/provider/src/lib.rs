//! The provider kit: one reconciler over observe, create, update and delete.

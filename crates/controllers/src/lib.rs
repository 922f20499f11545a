//! The definition, composition and claim controllers.

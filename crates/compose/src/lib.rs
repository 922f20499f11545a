//! Compiles, checks, renders and plans compositions, without I/O.

//! Rebuilds the binary when a file of the embedded catalog is changed, added or removed.

fn main() {
    println!("cargo::rerun-if-changed=../../compositions");
}

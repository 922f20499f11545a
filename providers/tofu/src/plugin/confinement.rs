//! What a provider's process may touch. Fields such as an S3 object's `source` make it read any file that it can.

use std::{
    convert::Infallible,
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::process::{Signal, getppid, set_parent_process_death_signal};

/// What any program needs in order to load, resolve names and trust servers. `/proc` is not here: it has environments.
const SYSTEM: [&str; 18] = [
    "/dev/urandom",
    "/etc/gai.conf",
    "/etc/host.conf",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/nsswitch.conf",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/share/ca-certificates",
    "/usr/share/zoneinfo",
];

/// Turns this process into `program`, which can write only in the working directory, read and run only itself, the
/// system's libraries and `readable`, and ends with the process `parent`.
pub fn confine(parent: u32, program: &Path, readable: &[PathBuf]) -> io::Result<Infallible> {
    // An orphan would go on creating, unseen by whoever takes over.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    if getppid().and_then(|pid| u32::try_from(pid.as_raw_pid()).ok()) != Some(parent) {
        return Err(io::Error::other("the process that started it has ended"));
    }
    let abi = ABI::V6;
    let readable = SYSTEM.iter().map(Path::new).chain(readable.iter().map(PathBuf::as_path)).chain(program.parent());
    let restrict = || {
        (Ruleset::default().handle_access(AccessFs::from_all(abi))?.scope(Scope::from_all(abi))?.create()?)
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(abi)))?
            .add_rules(path_beneath_rules([".", "/dev/null"], AccessFs::from_all(abi) & !AccessFs::Execute))?
            .restrict_self()
    };
    if restrict().map_err(io::Error::other)?.ruleset == RulesetStatus::NotEnforced {
        return Err(io::Error::other("the kernel lacks Landlock, without which a provider could read Corbel's files"));
    }
    Err(Command::new(program).exec())
}

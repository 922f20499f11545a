//! The processes of a private sandbox's own servers.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::Sandbox;

pub(crate) struct Server {
    pid: Pid,
    /// Starts another like it.
    pub(crate) command: Command,
}

impl Server {
    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.pid, signal).unwrap();
    }
}

impl Sandbox {
    /// The running `program` whose arguments name this sandbox's folder.
    pub(crate) fn server(&self, program: &str) -> Server {
        assert!(self.private.is_some(), "other tests need a shared sandbox's servers");
        let find = |process: std::fs::DirEntry| {
            let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
            let line = std::fs::read_to_string(process.path().join("cmdline")).ok()?;
            let words: Vec<&str> = line.split_terminator('\0').collect();
            let is_ours = words.iter().any(|word| std::path::Path::new(word).starts_with(self.info.dir.path()));
            let mut command = Command::new(words.first().filter(|path| is_ours && path.ends_with(program))?);
            command.args(&words[1..]).env_clear();
            Some(Server { pid, command })
        };
        std::fs::read_dir("/proc").unwrap().flatten().find_map(find).unwrap_or_else(|| panic!("no {program} runs"))
    }
}

//! Runs `server.py`, a real composition function, on loopback. Both test suites include this.

use std::{
    env,
    fs::{self, File},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

const SDK: (&str, &str) = ("crossplane-function-sdk-python", "0.15.1");

/// The process is killed when this is dropped.
pub(crate) struct PythonFunction {
    pub(crate) address: String,
    process: Child,
}

impl PythonFunction {
    pub(crate) fn start(flags: &[&str]) -> Self {
        let python = python_with_sdk();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        Self::launch(&python, address, flags)
    }

    /// Replaces the process with a new one at the same address.
    pub(crate) fn restart(&mut self, flags: &[&str]) {
        self.kill();
        *self = Self::launch(&python_with_sdk(), self.address.clone(), flags);
    }

    pub(crate) fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    fn launch(python: &Path, address: String, flags: &[&str]) -> Self {
        let mut command = Command::new(python);
        // The log is shown only if the start fails: the tests provoke errors on purpose.
        command.args(["-I", "-c", include_str!("server.py"), &address]).args(flags).stderr(Stdio::piped());
        let mut function = Self { process: command.spawn().unwrap(), address };
        let log = function.process.stderr.take().unwrap();
        let log = thread::spawn(|| std::io::read_to_string(log));
        while TcpStream::connect(&function.address).is_err() {
            assert!(function.process.try_wait().unwrap().is_none(), "the function has ended: {:?}", log.join());
            thread::sleep(Duration::from_millis(50));
        }
        function
    }
}

impl Drop for PythonFunction {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The interpreter of a virtual environment in the user's cache, which is made on first use.
fn python_with_sdk() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let (cache, name) = (cache.join("corbel"), format!("{}-{}", SDK.0, SDK.1));
    let prefix = cache.join(&name);
    let (python, marker) = (prefix.join("bin/python"), prefix.join(".complete"));
    fs::create_dir_all(&cache).unwrap();
    let lock = File::create(cache.join(format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
    if !marker.exists() || !python.exists() {
        let run = |command: &mut Command| {
            let output = command.output().expect("this test needs python3, 3.11 or later, with its venv module");
            assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
        };
        run(Command::new("python3").args(["-I", "-m", "venv", "--clear"]).arg(&prefix));
        let package = format!("{}=={}", SDK.0, SDK.1);
        run(Command::new(&python).args(["-I", "-m", "pip", "install", "--no-compile", "--no-input", &package]));
        File::create(marker).unwrap();
    }
    python
}

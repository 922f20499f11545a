//! A real function, running as a process on loopback.

use std::{
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use corbel_crossplane::{
    pipeline::Call,
    step::{Request, Response},
};
use tokio::runtime::{Builder, Runtime};

use crate::{Client, FunctionArgs};

pub(super) struct Peer {
    process: Child,
    client: Client,
    runtime: Runtime,
}

impl Peer {
    pub(super) fn start(program: &Path) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut command = Command::new(program);
        command
            .args(["--insecure", "--address", &address])
            .envs([("TZ", "UTC"), ("GOGC", "800"), ("GOMAXPROCS", "1")])
            .stderr(Stdio::null());
        let args = FunctionArgs { functions: vec![("peer".to_owned(), address.clone())], ..FunctionArgs::default() };
        let mut peer = Self {
            process: command.spawn().unwrap_or_else(|error| panic!("{}: {error}", program.display())),
            client: Client::new(&args).unwrap(),
            runtime: Builder::new_current_thread().enable_all().build().unwrap(),
        };
        while TcpStream::connect(&address).is_err() {
            assert_eq!(peer.process.try_wait().unwrap(), None, "{} has ended", program.display());
            thread::sleep(Duration::from_millis(20));
        }
        peer
    }

    pub(super) fn run(&self, request: &Request) -> Response {
        let call = Call { function: "peer".to_owned(), tag: String::new(), request: request.clone() };
        let response = self.runtime.block_on(self.client.call(&self.client.addresses([]), &call));
        // An answer that no pipeline could use counts as a refusal; a peer that has crashed does not.
        response.unwrap_or_else(|cause| {
            let cause = cause.to_string();
            assert!(!cause.contains("127.0.0.1"), "{cause}\n{}", request.input);
            Response::fatal(request, cause)
        })
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

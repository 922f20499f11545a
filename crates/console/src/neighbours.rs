//! Keeps the machine's other users out. A browser sends the cookie to their ports too, and a process list shows them
//! the address with which it was started.

use std::{
    future::{Ready, ready},
    io,
    net::SocketAddr,
};

use axum_server::accept::Accept;
use tokio::net::TcpStream;

/// Linux lists each socket here with its owner. A client may reach an IPv4 address through an IPv6 socket.
const TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
const ROOT: u32 = 0;

/// Refuses a connection that is known to be from another user than the one who listens, unless that is root.
#[derive(Clone)]
pub(crate) struct SameUser;

impl<S> Accept<TcpStream, S> for SameUser {
    type Stream = TcpStream;
    type Service = S;
    type Future = Ready<io::Result<(TcpStream, S)>>;

    fn accept(&self, stream: TcpStream, service: S) -> Self::Future {
        let table = TABLES.map(|path| std::fs::read_to_string(path).unwrap_or_default()).concat();
        let ends = stream.peer_addr().and_then(|peer| Ok((peer, stream.local_addr()?)));
        ready(match ends.map(|(peer, own)| (owner(&table, peer, own), owner(&table, own, peer))) {
            Ok((Some(peer), Some(own))) if peer != own && peer != ROOT => Err(io::ErrorKind::PermissionDenied.into()),
            known => known.map(|_| (stream, service)),
        })
    }
}

/// The user whose socket leads from `here` to `there`.
fn owner(table: &str, here: SocketAddr, there: SocketAddr) -> Option<u32> {
    let spelling = |address: SocketAddr| match address {
        SocketAddr::V4(it) => Some(format!("{:08X}:{:04X}", u32::from_ne_bytes(it.ip().octets()), it.port())),
        SocketAddr::V6(_) => None,
    };
    let (here, there) = (spelling(here)?, spelling(there)?);
    table.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, remote, _, _, _, _, user, ..] if local.ends_with(&here) && remote.ends_with(&there) => {
            user.parse().ok()
        }
        _ => None,
    })
}

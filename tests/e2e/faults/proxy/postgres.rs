//! The proxy in front of the shared PostgreSQL server, without TLS.
//!
//! The provider reads with the extended protocol and writes with simple queries, which tells the two apart.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::TcpStream;

use super::listen;
use crate::faults::state::without_closed_name;
use crate::faults::wire::{Target, Wire, Write};

const QUERY: u8 = b'Q';
const ERROR: u8 = b'E';
const READY: u8 = b'Z';

pub(in crate::faults) async fn start(wire: Arc<Wire>, server: SocketAddr) -> SocketAddr {
    listen(move |client| relay(wire.clone(), client, server)).await
}

async fn relay(wire: Arc<Wire>, mut client: TcpStream, server: SocketAddr) -> Option<()> {
    let mut server = TcpStream::connect(server).await.ok()?;
    server.set_nodelay(true).ok()?;
    let length = client.read_u32().await.ok()?;
    let mut startup = vec![0; length.checked_sub(4)? as usize];
    client.read_exact(&mut startup).await.ok()?;
    server.write_all(&[&length.to_be_bytes(), &startup[..]].concat()).await.ok()?;
    if !String::from_utf8_lossy(&startup).contains("application_name\0corbel") {
        return copy_bidirectional(&mut client, &mut server).await.ok().map(drop);
    }

    let [mut client, mut server] = [client, server].map(|stream| Peer { stream, unread: Vec::new() });
    loop {
        tokio::select! {
            message = server.next() => client.stream.write_all(&message?).await.ok()?,
            message = client.next() => {
                let message = message?;
                match (message[0], String::from_utf8_lossy(&message[5..]).trim_end_matches('\0')) {
                    (QUERY, sql) if !sql.starts_with("SET ROLE NONE") => {
                        let replies = execute(&wire, &mut server, &message, sql).await?;
                        client.stream.write_all(&replies).await.ok()?;
                    }
                    _ => server.stream.write_all(&message).await.ok()?,
                }
            }
        }
    }
}

async fn execute(wire: &Wire, server: &mut Peer, message: &[u8], sql: &str) -> Option<Vec<u8>> {
    wire.leaks.lock().unwrap().add_text(&opening(sql), sql.to_owned());
    let send = async {
        server.stream.write_all(message).await.ok()?;
        let mut replies: Vec<Vec<u8>> = Vec::new();
        while replies.last().is_none_or(|last| last[0] != READY) {
            replies.push(server.next().await?);
        }
        if replies.iter().all(|reply| reply[0] != ERROR) {
            sql.split(";\n").filter_map(creation_or_deletion).for_each(|what| wire.count(what));
        }
        Some(replies.concat())
    };
    wire.carry(Write::new(Target::Postgres, opening(sql)), send).await
}

fn opening(statement: &str) -> String {
    without_closed_name(&statement.split_whitespace().take(3).collect::<Vec<_>>().join(" "))
}

/// A database exists once its draft, or its closed copy, has been renamed. Drafts hold no data, and may be made again.
fn creation_or_deletion(statement: &str) -> Option<String> {
    if let Some((_, name)) = statement.split_once(" RENAME TO ") {
        return Some(opening(&format!("CREATE DATABASE {name}")));
    }
    let counts = ["CREATE ", "DROP ROLE", "DROP DATABASE"].iter().any(|verb| statement.starts_with(verb));
    (counts && !statement.contains("corbel-draft")).then(|| opening(statement))
}

struct Peer {
    stream: TcpStream,
    unread: Vec<u8>,
}

impl Peer {
    /// The next whole message. Cancelling this loses nothing.
    async fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            let length = self.unread.get(1..5).map(|bytes| 1 + u32::from_be_bytes(bytes.try_into().unwrap()) as usize);
            if let Some(length) = length.filter(|length| *length <= self.unread.len()) {
                return Some(self.unread.drain(..length).collect());
            }
            self.unread.reserve(4096);
            self.stream.read_buf(&mut self.unread).await.ok().filter(|count| *count > 0)?;
        }
    }
}

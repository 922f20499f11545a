//! Loopback ports that no other sandbox can take between our choice and the server's start.

use std::net::{Ipv4Addr, SocketAddrV4, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};

use crate::StateDir;

/// Below the range from which kernels pick the ports of outgoing connections.
const RANGE: Range<u16> = 20_000..32_000;

const DATABASE_HOST: &str = "CORBEL_SANDBOX_DATABASE_HOST";

/// Where PostgreSQL listens: on loopback, unless a test's pods must reach it.
pub(crate) fn database_host() -> Result<Ipv4Addr> {
    let host = std::env::var(DATABASE_HOST).map_or(Ok(Ipv4Addr::LOCALHOST), |text| text.parse());
    host.with_context(|| format!("{DATABASE_HOST} must be an IPv4 address"))
}

/// A free TCP port. Sandboxes reserve one by binding the UDP port of the same number: a lock
/// that works between users, needs no file, and ends with its holder.
pub(crate) struct Port {
    pub(crate) address: SocketAddrV4,
    _reservation: UdpSocket,
}

impl Port {
    pub(crate) fn at(host: Ipv4Addr, number: u16) -> Option<Self> {
        let address = SocketAddrV4::new(host, number);
        let reservation = UdpSocket::bind(address).ok()?;
        TcpListener::bind(address).ok()?;
        Some(Self { address, _reservation: reservation })
    }

    pub(crate) fn any() -> Result<Self> {
        Self::any_at(Ipv4Addr::LOCALHOST)
    }

    pub(crate) fn any_at(host: Ipv4Addr) -> Result<Self> {
        let port = (0..1000).find_map(|_| Self::at(host, rand::random_range(RANGE)));
        port.with_context(|| format!("found no free port on {host}"))
    }

    /// A port for an RDS database: `wanted`, if it can have that.
    pub(crate) fn for_database(wanted: Option<u16>) -> Result<Self> {
        let host = database_host()?;
        wanted.filter(|_| host.is_loopback()).and_then(Self::on_own_address).map_or_else(|| Self::any_at(host), Ok)
    }

    /// `number` on a loopback address of its own, where the system has more than one.
    fn on_own_address(number: u16) -> Option<Self> {
        let part = || rand::random_range(1..255);
        (0..10).find_map(|_| Self::at(Ipv4Addr::new(127, part(), part(), part()), number))
    }

    /// The port that `service` had last time if it is free, so that stored addresses stay right.
    pub(crate) fn remembered(dir: &StateDir, service: &str) -> Result<Self> {
        Self::remembered_at(Ipv4Addr::LOCALHOST, dir, service)
    }

    pub(crate) fn remembered_at(host: Ipv4Addr, dir: &StateDir, service: &str) -> Result<Self> {
        let name = format!("{service}-port");
        let last = dir.recall(&name).and_then(|text| Self::at(host, text.parse().ok()?));
        let port = last.map_or_else(|| Self::any_at(host), Ok)?;
        dir.remember(&name, &port.number().to_string())?;
        Ok(port)
    }

    pub(crate) fn number(&self) -> u16 {
        self.address.port()
    }

    pub(crate) async fn accepts(&self) -> Result<()> {
        tokio::net::TcpStream::connect(self.address).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remembered_port_is_kept_unless_it_is_taken() {
        let folder = tempfile::tempdir().unwrap();
        let dir = StateDir::new(folder.path()).unwrap();
        let first = Port::remembered(&dir, "a").unwrap();
        let second = Port::remembered(&dir, "a").unwrap();
        assert_ne!(first.number(), second.number());
        let number = second.number();
        drop(second);
        assert_eq!(Port::remembered(&dir, "a").unwrap().number(), number);
    }
}

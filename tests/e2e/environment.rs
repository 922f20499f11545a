//! Command lines in the surroundings that people really have: a proxy, and an old AWS CLI.

use std::process::Command;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{CORBEL, Sandbox, repository, run, tools};

#[tokio::test]
async fn the_command_line_goes_through_a_proxy_or_past_it_as_no_proxy_says() {
    let (sandbox, proxy) = (Sandbox::shared().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let list = async |proxy: String, exceptions: &str| {
        let mut command = sandbox.command(CORBEL);
        command.args(["retained", "list"]).env("HTTPS_PROXY", proxy).env("NO_PROXY", exceptions).env_remove("no_proxy");
        run(command).await
    };
    list("http://127.0.0.1:1".to_owned(), "127.0.0.1").await.success();
    assert_ne!(list("http://127.0.0.1:1".to_owned(), "example.org").await.code, Some(0));

    let address = format!("http://{}", proxy.local_addr().unwrap());
    let tunnels = async {
        loop {
            let (mut client, mut head) = (BufReader::new(proxy.accept().await.unwrap().0), String::new());
            while !head.ends_with("\r\n\r\n") {
                assert_ne!(client.read_line(&mut head).await.unwrap(), 0);
            }
            let port: u16 =
                head.strip_prefix("CONNECT 127.0.0.1:").unwrap().split(' ').next().unwrap().parse().unwrap();
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
        }
    };
    tokio::select! {
        ran = list(address, "example.org") => drop(ran.success()),
        never = tunnels => never,
    }
}

#[tokio::test]
async fn version_1_of_the_aws_cli_calls_the_emulator_and_not_rds() {
    const CLOSED: [&str; 2] = ["--net", "--map-root-user"];
    if !Command::new("unshare").args(CLOSED).arg("true").status().is_ok_and(|status| status.success()) {
        return eprintln!("SKIPPED: this needs a network namespace of its own, with no route out");
    }
    let (sandbox, bin) = (Sandbox::shared().await, tools::old_aws_cli().await);
    let asked = async |aws: &str| {
        let mut command = sandbox.command("unshare");
        let path = format!("{}/bin:{}:/usr/bin:/bin", sandbox.info.dir.path().display(), bin.display());
        command.args(CLOSED).arg(bin.join("python")).arg(repository().join("tests/e2e/fixtures/lone_endpoint.py"));
        command.args([aws, "rds", "describe-db-instances"]).env("PATH", path).env("AWS_MAX_ATTEMPTS", "1");
        run(command).await
    };
    let direct = asked(bin.join("aws").to_str().unwrap()).await;
    assert!(direct.stdout.is_empty() && direct.stderr.contains("https://rds.amazonaws.com"), "{direct:?}");
    assert!(asked("aws").await.stdout.contains("Action=DescribeDBInstances"));
}

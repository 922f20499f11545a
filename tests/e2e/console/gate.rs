//! Who gets in, and what a confirmation is good for.

use std::os::unix::process::CommandExt;

use reqwest::{Method, redirect::Policy};

use super::*;

#[tokio::test]
async fn only_the_holder_of_the_token_gets_in_and_only_from_the_consoles_own_pages() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(COMPOSED).await;
    let data = holding_claim(&sandbox, "ledger").await;
    let console = Console::start(&sandbox, &sandbox.kubeconfig()).await;
    assert!(console.invitation.starts_with("http://127.0.0.1:"));
    let client = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
    let send = async |method: Method, address: &str, headers: &[(&str, &str)], body: &str| {
        let request = headers
            .iter()
            .fold(client.request(method, address), |request, (name, value)| request.header(*name, *value));
        request.body(body.to_owned()).send().await.unwrap()
    };
    let get =
        async |address: &str, headers: &[(&str, &str)]| send(Method::GET, address, headers, "").await.status().as_u16();

    let (page, stranger) = (console.at("/catalog"), [("host", "rebound.example.org")]);
    assert_eq!([get(&page, &[]).await, get(&console.at("/?token=guess"), &[]).await], [401, 401]);
    assert_eq!(get(&console.invitation, &stranger).await, 403);
    let welcome = send(Method::GET, &console.invitation, &[], "").await;
    let (cookie, terms) = welcome.headers()["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    assert!(terms.contains("HttpOnly") && terms.contains("SameSite=Strict"), "{terms}");
    assert!(welcome.headers()["content-security-policy"].to_str().unwrap().contains("script-src 'self';"));
    assert_eq!([get(&console.invitation, &[]).await, get(&page, &[("cookie", cookie)]).await], [401, 200]);
    for foreign in [stranger[0], ("origin", "http://127.0.0.1:1"), ("origin", "null"), ("sec-fetch-site", "same-site")]
    {
        assert_eq!(get(&page, &[("cookie", cookie), foreign]).await, 403, "{foreign:?}");
    }

    if rustix::process::geteuid().is_root() {
        let host = console.at("").replace("http://", "");
        let request = format!("GET /catalog HTTP/1.0\r\nhost: {host}\r\ncookie: {cookie}\r\n\r\n");
        for (user, gets_in) in [(0, true), (65534, false)] {
            let mut client = std::process::Command::new("bash");
            client
                .args(["-c", r#"exec 3<>"/dev/tcp/${0/://}" && printf %s "$1" >&3 && cat <&3"#, &host, &request])
                .uid(user);
            assert_eq!(run(client).await.stdout.contains("PostgreSQLInstance"), gets_in, "{user}");
        }
    } else {
        eprintln!("SKIPPED: another user of the machine, whom only root can play");
    }

    let (uid, origin) = (uid_of(&data), console.at(""));
    let action = console.at(&format!("/confirm/delete-{uid}/Thing.test.example.org/{}/ledger", sandbox.namespace));
    let (own, seen) = ([("cookie", cookie), ("origin", &origin)], format!("seen={uid}"));
    for (headers, body, status) in [(&own[..1], &*seen, 403), (&own[1..], &seen, 401), (&own, "seen=another", 409)] {
        assert_eq!(send(Method::POST, &action, headers, body).await.status(), status);
    }
    assert_eq!(get(&action, &own).await, 200);
    assert!(sandbox.get(THING, "ledger").await["metadata"]["annotations"]["corbel.dev/approve-deletion"].is_null());
    assert_eq!(send(Method::POST, &action, &own, &seen).await.status(), 303);
    sandbox.gone(PART, name_of(&data)).await;
}

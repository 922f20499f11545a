//! A kind that is a value, whose system assigns ids and takes long over a create.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use corbel_provider::{
    CREATE_PENDING, Context, Credentials, Description, DynamicKind, Kinds, Marks, Observed, Options, Provider, Request,
    Result, Search, SecretRef, State, Untyped, Written,
};
use corbel_runtime::Runtime;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::support::{self, Kind, NAMESPACE, Sandbox, condition, name_of};

const TICKET: Kind = ("desk.example.org/v1alpha1", "Ticket");
const CONFIG: Kind = (TICKET.0, "ClusterProviderConfig");
/// More than the queue lets run at once.
const SLOW_CREATES: usize = 30;

struct Desk;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Config {}

impl Provider for Desk {
    const GROUP: &'static str = "desk.example.org";

    type Config = Config;
    type Connection = ();

    fn secrets(_: &Config) -> Vec<&SecretRef> {
        Vec::new()
    }

    async fn connect(&self, _: &Config, _: &Credentials) -> Result<()> {
        Ok(())
    }
}

struct Tickets {
    description: Description,
    /// By their numbers; nothing for one that is deleted.
    issued: Mutex<Vec<Option<Marks>>>,
    /// A slow create answers when it gets a permit.
    answers: Semaphore,
}

impl Tickets {
    fn of(&self, name: &str) -> Vec<usize> {
        let is_its = |marks: &Marks| marks.owner.as_ref().unwrap().ends_with(&format!("/{name}"));
        let issued = self.issued.lock().unwrap();
        (0..issued.len()).filter(|number| issued[*number].as_ref().is_some_and(is_its)).collect()
    }
}

fn written(number: usize) -> Written {
    Written { id: Some(number.to_string()), state: Some(format!("state of {number}")), ..Written::default() }
}

#[async_trait::async_trait]
impl DynamicKind<Desk> for Tickets {
    fn description(&self) -> &Description {
        &self.description
    }

    fn schemas(&self) -> [Value; 2] {
        let flag = json!({"type": "boolean"});
        let parameters = json!({"type": "object", "properties": {"slow": flag, "searchable": flag}});
        [parameters, json!({"type": "object", "properties": {"state": {"type": "string"}}})]
    }

    async fn observe(&self, cx: &Context<'_, Untyped<Desk>>) -> Result<Option<Observed<Untyped<Desk>>>> {
        let marks = self.issued.lock().unwrap()[cx.name.parse::<usize>().unwrap()].clone();
        Ok(marks.map(|marks| Observed {
            state: State::Available,
            marks,
            at_provider: json!({"state": cx.state}),
            differences: Vec::new(),
            pending: Vec::new(),
            live: Box::new(()) as _,
        }))
    }

    async fn search(&self, cx: &Context<'_, Untyped<Desk>>) -> Result<Search> {
        Ok(match self.of(cx.object.name()).pop() {
            _ if cx.parameters["searchable"] != true => Search::Impossible,
            Some(number) => Search::Found(written(number)),
            None => Search::Absent,
        })
    }

    async fn write(&self, cx: &Context<'_, Untyped<Desk>>, request: Request<'_, Desk>) -> Result<Written> {
        let Request::Create(marks, _) = request else {
            assert!(matches!(request, Request::Delete(_)));
            self.issued.lock().unwrap()[cx.name.parse::<usize>().unwrap()] = None;
            return Ok(Written::default());
        };
        let number = {
            let mut issued = self.issued.lock().unwrap();
            issued.push(Some(marks.clone()));
            issued.len() - 1
        };
        if cx.parameters["slow"] == true {
            self.answers.acquire().await.unwrap().forget();
        }
        Ok(written(number))
    }
}

/// Returns what stops the provider.
fn start(sandbox: &Sandbox, kinds: &Kinds<Desk>) -> impl Future<Output = ()> + use<> {
    let stop = CancellationToken::new();
    let options = Options { take_over: false, poll_interval: Duration::from_millis(500), stop: stop.clone() };
    let provider = tokio::spawn(kinds.clone().run(Desk, Runtime::new(sandbox.cluster.client(), "desk"), options));
    async move {
        stop.cancel();
        provider.await.unwrap();
    }
}

async fn begin_to_create(sandbox: &Sandbox, tickets: &Tickets, name: &str, searchable: bool) {
    sandbox.manage(TICKET, name, json!({"slow": true, "searchable": searchable})).await;
    sandbox.eventually("its create is under way", async || tickets.of(name), |found| found.len() == 1).await;
    let ticket = sandbox.get(TICKET, name).await;
    assert!(ticket["metadata"]["annotations"][CREATE_PENDING].is_string(), "{ticket:#}");
}

async fn ready_once(sandbox: &Sandbox, tickets: &Tickets, name: &str) -> Value {
    let (ticket, numbers) = (sandbox.ready(TICKET, name).await, tickets.of(name));
    assert_eq!(numbers.len(), 1, "{name}");
    assert_eq!(ticket["status"]["externalName"], numbers[0].to_string());
    assert!(ticket["metadata"]["annotations"][CREATE_PENDING].is_null(), "{ticket:#}");
    ticket
}

#[tokio::test]
async fn exactly_once_with_slow_creates_whose_ids_come_last() {
    let sandbox = Sandbox::untouched(support::BARE).await;
    let description =
        Description { assigns_ids: true, is_slow: true, ..Description::new("Ticket", "tickets", "A ticket.") };
    let tickets = Arc::new(Tickets { description, issued: Mutex::default(), answers: Semaphore::new(0) });
    let kinds = Kinds::default();
    let stop = start(&sandbox, &kinds);
    kinds.register(tickets.clone());
    for crd in kinds.crds() {
        sandbox.established(name_of(&sandbox.apply_value(json!(crd)).await)).await;
    }
    let config =
        json!({"apiVersion": TICKET.0, "kind": "ClusterProviderConfig", "metadata": {"name": "default"}, "spec": {}});
    sandbox.apply_value(config).await;

    // Slow creates hold up no other object, and an edit meanwhile does not lose the id.
    for number in 0..SLOW_CREATES {
        begin_to_create(&sandbox, &tickets, &format!("slow-{number}"), false).await;
    }
    for name in (0..SLOW_CREATES).map(|number| format!("slow-{number}")) {
        sandbox.until(TICKET, &name, "says so", |ticket| condition(ticket, "Ready")["reason"] == "Creating").await;
    }
    sandbox.manage(TICKET, "quick", json!({})).await;
    ready_once(&sandbox, &tickets, "quick").await;
    sandbox.patch(TICKET, "slow-0", json!({"metadata": {"labels": {"edited": "yes"}}})).await;
    tickets.answers.add_permits(SLOW_CREATES);
    for name in (0..SLOW_CREATES).map(|number| format!("slow-{number}")) {
        let ticket = ready_once(&sandbox, &tickets, &name).await;
        assert_eq!(ticket["status"]["atProvider"]["state"], format!("state of {}", tickets.of(&name)[0]));
    }

    // A stop does not wait for a create. The resource is then found by its marks, or else a person is asked.
    begin_to_create(&sandbox, &tickets, "found", true).await;
    begin_to_create(&sandbox, &tickets, "lost", false).await;
    stop.await;
    let stop = start(&sandbox, &kinds);
    ready_once(&sandbox, &tickets, "found").await;
    sandbox.reports(TICKET, "lost", "CreateInterrupted").await;
    let id = json!({"crossplane.io/external-name": tickets.of("lost")[0].to_string()});
    sandbox.patch(TICKET, "lost", json!({"metadata": {"annotations": id}})).await;
    ready_once(&sandbox, &tickets, "lost").await;

    // A namespace that is deleted during a create takes no state, and is not held up by that.
    let doomed = sandbox.neighbour().await;
    begin_to_create(&doomed, &tickets, "doomed", false).await;
    sandbox.delete(NAMESPACE, &doomed.namespace).await;
    doomed.until(TICKET, "doomed", "is deleted", |it| it["metadata"]["deletionTimestamp"].is_string()).await;
    tickets.answers.add_permits(1);
    doomed.gone(TICKET, "doomed").await;
    assert_eq!(tickets.of("doomed"), Vec::<usize>::new());

    // Removing the kind ends its create too, and registering it again takes its objects up.
    begin_to_create(&sandbox, &tickets, "again", true).await;
    kinds.remove("Ticket");
    sandbox.eventually("nothing uses the kind", async || Arc::strong_count(&tickets), |users| *users == 1).await;
    // Meanwhile its objects keep their config, even through a restart, and an unused one goes.
    stop.await;
    let in_use = json!({"name": "unused", "finalizers": ["desk.example.org/in-use"]});
    sandbox.apply_value(json!({"apiVersion": CONFIG.0, "kind": CONFIG.1, "metadata": in_use, "spec": {}})).await;
    let stop = start(&sandbox, &kinds);
    sandbox.until(CONFIG, "unused", "is let go", |it| it["metadata"]["finalizers"].is_null()).await;
    assert_eq!(sandbox.get(CONFIG, "default").await["metadata"]["finalizers"], in_use["finalizers"]);
    kinds.register(tickets.clone());
    ready_once(&sandbox, &tickets, "again").await;

    let states = async || sandbox.list(support::SECRET).await.len();
    let before = states().await;
    sandbox.delete_and_wait(TICKET, "quick").await;
    assert_eq!(tickets.of("quick"), Vec::<usize>::new());
    // A state outlasts its object by one request.
    sandbox.eventually("its state is gone too", states, |left| *left == before - 1).await;
    stop.await;
}

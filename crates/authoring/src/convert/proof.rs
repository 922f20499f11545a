//! Renders a claim with the original and with the converted composition, before and after its resources exist.

use corbel_api::{Object, ResourceId, naming};
use corbel_compose::schema;
use corbel_crossplane::{convert::ConvertedComposition, keys};
use corbel_sim::{World, merged};
use serde_json::{Value, json};

use super::{api::Api, compare};
use crate::{
    crossplane::render::Subject,
    document::Document,
    project::{Project, Role},
    render::Reach,
    rendered::{OFFLINE_INSTALLATION, Rendered, with_identity},
    report::Report,
};

/// What came of rendering one claim both ways.
pub struct Proof {
    /// The claim's kind and name.
    pub claim: String,
    /// The composition's name.
    pub composition: String,
    /// How many resources the original makes in its first pass, and once they all exist.
    pub resources: [usize; 2],
    /// Whether both ways gave the same.
    pub is_equal: bool,
}

struct Trial<'a> {
    original: &'a Project,
    native: &'a Project,
    api: &'a Api<'a>,
    claim: &'a Document,
    /// The claim as the converted definition takes it.
    native_claim: Document,
    composition: &'a Document,
    converted: &'a ConvertedComposition,
}

/// Tries each claim with the composition that it selects, or else with each one.
pub(super) fn prove(original: &Project, native: &Project, api: &Api<'_>, reports: &mut Vec<Report>) -> Vec<Proof> {
    let mut proofs = Vec::new();
    for (composition, converted) in api.compositions.iter().zip(&api.converted.compositions) {
        let before = proofs.len();
        for (claim, (native_claim, _)) in api.claims.iter().zip(&api.converted.claims) {
            let selected = original.select_composition(&claim.object, &api.xrd);
            if selected.is_ok_and(|selected| selected.object != composition.object) {
                continue;
            }
            let mut native_claim = native_claim.clone();
            let unknown = original.admit(&claim.object).1.into_iter().filter(|it| it.is_unknown_field);
            reports.extend(unknown.map(|finding| claim.report(&finding).into_warning()));
            if let Some(schema) = native.kinds.schema(&claim.object.type_ref()) {
                schema::drop_unknown_fields(&schema, &mut native_claim);
            }
            if api.is_claim() || native_claim["metadata"]["namespace"].is_string() {
                // Asking for the Secret makes its values part of the comparison.
                let secret = json!({"spec": {"writeConnectionSecretToRef": {"name": "connection"}}});
                native_claim = merged(secret, &native_claim);
            }
            let native_claim = claim.with_object(native_claim.into());
            proofs.push(Trial { original, native, api, claim, native_claim, composition, converted }.run(reports));
        }
        if proofs.len() == before {
            let doubt = composition.error("this conversion is not proved").into_warning();
            reports.push(doubt.with_help("give a claim that uses this composition"));
        }
    }
    proofs
}

impl Trial<'_> {
    fn run(&self, reports: &mut Vec<Report>) -> Proof {
        let object = &self.claim.object;
        let (claim, composition) =
            (format!("{} {}", object.kind(), object.key()), self.composition.object.name().to_owned());
        let mut proof = Proof { claim, composition, resources: [0; 2], is_equal: false };
        let mut world = World { observed: self.composite().into_iter().collect(), ..self.original.world() };
        let first = self.render_original(&world, false);
        let name = &self.converted.object["metadata"]["name"];
        let document = self.native.all(Role::Composition).find(|it| *name == it.object.name());
        // The errors of a composition that does not compile were reported by the check.
        let Some(Ok(compiled)) = document.map(|document| self.native.compile(document)) else { return proof };
        if !first.errors.is_empty() {
            reports.extend(first.errors);
            return proof;
        }
        let render_native = |world: &World| {
            self.native.render_claim(&self.native_claim, &compiled, OFFLINE_INSTALLATION, world, Reach::default())
        };
        let mut differences = self.compare(&first, render_native(&self.native.world()), false);

        let later = self.settle(&mut world, &first);
        proof.resources = [first.resources.len(), later.resources.len()];
        if let Some(error) = later.errors.first() {
            let message = format!("only the first pass is proved, since made-up values do not do: {}", error.message);
            reports.push(self.claim.error(message).into_warning());
        } else if differences.is_empty() {
            differences = self.compare(&later, render_native(&self.native_world(&world)), true);
        }
        proof.is_equal = differences.is_empty();
        reports.extend(differences);
        proof
    }

    /// The claim's composite, with the name and UID that the converted composition uses in their place.
    fn composite(&self) -> Option<Object> {
        let claim = with_identity(Value::clone(&self.claim.object), true);
        let qualified = format!("{}-{}", claim.namespace()?, claim.name());
        let name = if self.api.options.qualifies_names { &qualified } else { claim.name() };
        let labels = json!({keys::CLAIM_NAME: claim.name(), keys::CLAIM_NAMESPACE: claim.namespace()});
        let metadata = json!({"metadata": {"name": name, "uid": claim.uid(), "labels": labels}});
        self.api.is_claim().then(|| merged(json!(self.api.xrd.composite_type), &metadata).into())
    }

    fn render_original(&self, world: &World, settles: bool) -> Rendered {
        let claim = merged(Value::clone(&self.claim.object), &json!({"spec": {"resourceRef": null}}));
        let document = self.claim.with_object(claim.into());
        let subject = Subject {
            composition: Some(self.composition),
            settles,
            is_flat: true,
            ..Subject::new(&document, &self.api.xrd)
        };
        self.original.render_crossplane(subject, world)
    }

    /// Lets each resource that renders exist, with made-up values, until no further one renders.
    fn settle(&self, world: &mut World, first: &Rendered) -> Rendered {
        let mut resources = first.resources.clone();
        loop {
            resources.retain(|(id, _)| !world.patches.contains_key(id) && !self.is_connection_secret(id));
            for (id, body) in &resources {
                let stand_in = self.converted.stand_ins.get(&id.name).cloned().unwrap_or_default();
                let name = body["metadata"]["name"].is_null().then(|| naming::derive(&id.name, &[&id.name], 52));
                let mut metadata = json!({"uid": naming::id(&[&id.name]).to_string()});
                name.into_iter().for_each(|name| metadata["name"] = name.into());
                world.patches.insert(id.clone(), merged(stand_in.fields, &json!({"metadata": metadata})));
                if !body["spec"]["writeConnectionSecretToRef"].is_null() {
                    world.connections.insert(id.clone(), json!(stand_in.connection));
                }
            }
            let rendered = self.render_original(world, true);
            if resources.is_empty() {
                return rendered;
            }
            resources.clone_from(&rendered.resources);
        }
    }

    fn native_world(&self, original: &World) -> World {
        let renamed = |(id, value): (&ResourceId, &Value)| (ResourceId::single(self.new_name(id)), value.clone());
        let patches = original.patches.iter().map(renamed).collect();
        World { patches, connections: original.connections.iter().map(renamed).collect(), ..self.native.world() }
    }

    fn is_connection_secret(&self, id: &ResourceId) -> bool {
        id.name == format!("{}-connection-secret", self.claim.object.name())
    }

    fn new_name<'n>(&'n self, id: &'n ResourceId) -> &'n str {
        self.converted.names.get(&id.name).unwrap_or(&id.name)
    }

    /// `is_settled` adds the status and the connection details, which follow from resources that exist.
    fn compare(&self, original: &Rendered, native: Rendered, is_settled: bool) -> Vec<Report> {
        // For a v2 composite the function composes the connection Secret, which is compared by its values.
        let has_secret = !self.claim.object["spec"]["writeConnectionSecretToRef"].is_null();
        let resources = original.resources.iter().filter(|(id, _)| !(has_secret && self.is_connection_secret(id)));
        let resources = resources.map(|(id, body)| (self.new_name(id).to_owned(), body));
        let mut differences = compare::resources(self.native, resources.collect(), &native);
        if is_settled {
            differences.extend(compare::status(original, &native));
            differences.extend(compare::connection_details(original, &native));
        }
        let when = if is_settled { "once its resources exist" } else { "in the first pass" };
        let report = |difference: &String| self.claim.error(format!("{when}, {difference}"));
        let causes = native.errors.iter().filter(|_| !differences.is_empty()).cloned();
        differences.iter().map(report).chain(causes).collect()
    }
}

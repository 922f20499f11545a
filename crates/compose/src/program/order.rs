//! Orders lookups and resources by their references.

use std::collections::{BTreeMap, BTreeSet};

use super::{Node, Program};
use crate::{
    Diagnostic,
    diagnostic::choose_from,
    syntax::{Expr, ExprKind, Root, Site},
};

/// For each node, those that it refers to and where it first does.
type Graph = BTreeMap<Node, BTreeMap<Node, Site>>;

/// Fills in the program's order and each resource's dependencies.
pub(super) fn arrange(program: &mut Program, errors: &mut Vec<Diagnostic>) {
    let mut graph = graph(program, errors);
    let mut waiting: Vec<Node> = graph.keys().copied().collect();
    let mut reached: BTreeMap<Node, BTreeSet<String>> = BTreeMap::new();
    while !waiting.is_empty() {
        let is_free = |node: &Node| graph[node].keys().all(|target| reached.contains_key(target));
        let Some(position) = waiting.iter().position(is_free) else {
            errors.push(break_cycle(program, &mut graph, waiting[0], &reached));
            continue;
        };
        let node = waiting.remove(position);
        let mut resources = BTreeSet::new();
        for target in graph[&node].keys() {
            match target {
                Node::Resource(resource) => resources.extend([program.resources[*resource].name.clone()]),
                Node::Lookup(_) => resources.extend(reached[target].iter().cloned()),
            }
        }
        if let Node::Resource(resource) = node {
            program.resources[resource].depends_on = resources.clone();
        }
        reached.insert(node, resources);
        program.order.push(node);
    }
}

fn graph(program: &Program, errors: &mut Vec<Diagnostic>) -> Graph {
    let lookups = program.lookups.iter().enumerate();
    let mut graph: Graph = lookups.map(|(at, lookup)| (Node::Lookup(at), references(lookup.inputs()))).collect();
    let names = || program.resources.iter().map(|resource| resource.name.as_str());
    for (at, (template, spec)) in program.resources.iter().zip(&program.spec.resources).enumerate() {
        let mut targets = references(template.inputs());
        for (index, name) in spec.depends_on.iter().enumerate() {
            let site = Site::value(template.path.key("dependsOn").index(index));
            match names().position(|known| known == name) {
                Some(target) => drop(targets.entry(Node::Resource(target)).or_insert(site)),
                None => errors
                    .push(site.error(format!("there is no resource `{name}`")).with_help(choose_from(name, names()))),
            }
        }
        graph.insert(Node::Resource(at), targets);
    }
    graph
}

fn references<'a>(exprs: impl Iterator<Item = &'a Expr>) -> BTreeMap<Node, Site> {
    let mut targets = BTreeMap::new();
    for expr in exprs {
        expr.walk(&mut |expr| {
            let target = match expr.kind {
                ExprKind::Reference(Root::Lookup(at), _) => Node::Lookup(at),
                ExprKind::Reference(Root::Resource(at) | Root::Connection(at), _) => Node::Resource(at),
                _ => return,
            };
            targets.entry(target).or_insert_with(|| expr.site.clone());
        });
    }
    targets
}

/// Reports a cycle that `start` leads to, and removes the references of one of its nodes so that ordering can go on.
fn break_cycle(
    program: &Program,
    graph: &mut Graph,
    start: Node,
    done: &BTreeMap<Node, BTreeSet<String>>,
) -> Diagnostic {
    let mut trail = vec![start];
    let cycle = loop {
        let last = trail[trail.len() - 1];
        let next = *graph[&last].keys().find(|target| !done.contains_key(target)).expect("no waiting node is free");
        let seen = trail.iter().position(|node| *node == next);
        trail.push(next);
        if let Some(first) = seen {
            break &trail[first..];
        }
    };
    let name = |node: &Node| match *node {
        Node::Lookup(at) => format!("lookups.{}", program.lookups[at].name),
        Node::Resource(at) => program.resources[at].name.clone(),
    };
    let names: Vec<String> = cycle.iter().map(name).collect();
    let error =
        graph[&cycle[0]][&cycle[1]].error(format!("these depend on each other in a cycle: {}", names.join(" -> ")));
    graph.insert(cycle[0], BTreeMap::new());
    error.with_help("remove one reference; `childName 'NAME'` gives a resource's name without depending on it")
}

//! Writes a tree as a template, with as few conditions as say the same.

use serde_json::{Map, Value, json};

use super::{
    expr::{Expr, Form},
    tree::Tree,
};

/// The tree as a template, where all of `known` are there.
pub(super) fn template(tree: &Tree, known: &[Expr]) -> Value {
    if let Tree::When { needs, then, otherwise } = tree {
        return choice(&open(needs, known), then, otherwise.as_deref(), known);
    }
    let Some(ways) = ways_to_exist(tree, known) else { return existing(tree, known) };
    let known = if let [only] = &ways[..] { [known, only].concat() } else { known.to_vec() };
    conditional(Expr::joined("or", ways.iter().map(|needs| Expr::all_present(needs)).collect()), existing(tree, &known))
}

/// The needs that neither `known` nor another of them implies.
pub(super) fn open(needs: &[Expr], known: &[Expr]) -> Vec<Expr> {
    let mut open: Vec<Expr> = Vec::new();
    for need in needs {
        if !known.iter().chain(&open).any(|other| need.is_implied_by(other)) {
            open.retain(|other| !other.is_implied_by(need));
            open.push(need.clone());
        }
    }
    open
}

/// Lists of needs, of which any one makes the tree exist; nothing if it always does.
fn ways_to_exist(tree: &Tree, known: &[Expr]) -> Option<Vec<Vec<Expr>>> {
    let all: Vec<Vec<Expr>> = match tree {
        Tree::Value(_) | Tree::Map { is_own: true, .. } | Tree::List { is_own: true, .. } => return None,
        Tree::When { needs, then, otherwise } => {
            let needs = open(&[needs.clone(), then.as_ref().clone().split().0].concat(), known);
            let others = otherwise.as_ref().map_or(Some(Vec::new()), |tree| ways_to_exist(tree, known))?;
            [vec![Some(needs).filter(|needs| !needs.is_empty())?], others].concat()
        }
        _ => tree.children().into_iter().map(|child| ways_to_exist(child, known)).collect::<Option<Vec<_>>>()?.concat(),
    };
    let mut ways = Vec::new();
    for way in all {
        if !ways.contains(&way) {
            ways.push(way);
        }
    }
    Some(ways)
}

/// A tree that is known to exist.
fn existing(tree: &Tree, known: &[Expr]) -> Value {
    // The only thing in a map or list that was made for it exists as well.
    let is_sole = matches!(tree, Tree::Map { is_own: false, .. } | Tree::List { is_own: false, .. })
        && tree.children().len() == 1;
    let inner = |child: &Tree| if is_sole { existing(child, known) } else { template(child, known) };
    match tree {
        Tree::Value(expr) => expr.template(),
        Tree::When { .. } => template(tree, known),
        Tree::Map { fields, .. } => fields.iter().map(|(name, child)| (key(name), inner(child))).collect(),
        Tree::List { items, .. } => items.iter().flatten().map(inner).collect(),
        Tree::Concat(lists) => lists.iter().flat_map(|list| spliced(list, known)).collect(),
        Tree::Merge(layers) => {
            let (mut fields, beneath) = match layers.split_last() {
                Some((Tree::Map { fields, .. }, beneath)) => {
                    (fields.iter().map(|(name, child)| (key(name), template(child, known))).collect(), beneath)
                }
                _ => (Map::new(), &layers[..]),
            };
            let mut beneath: Vec<Value> = beneath.iter().map(|layer| template(layer, known)).collect();
            let is_one_string = beneath.len() == 1 && beneath[0].is_string();
            fields.insert("$merge".to_owned(), if is_one_string { beneath.remove(0) } else { beneath.into() });
            fields.into()
        }
    }
}

fn choice(needs: &[Expr], then: &Tree, otherwise: Option<&Tree>, known: &[Expr]) -> Value {
    let (inner, then) = then.clone().split();
    let needs = open(&[needs, &inner].concat(), known);
    if needs.is_empty() {
        return template(&then, known);
    }
    let whole = then.clone().needing(needs.clone()).or(otherwise.cloned());
    let is_wordy = |tree: &Tree| match tree {
        Tree::Value(Expr { form: Form::Text(_), .. }) => true,
        Tree::Value(expr) => expr.as_str().is_some_and(|text| text.contains('\n')),
        Tree::When { .. } => false,
        _ => true,
    };
    if let Some(expr) = Some(whole).filter(|whole| !whole.any(&is_wordy)).and_then(|it| it.into_closed_expr().ok()) {
        return expr.template();
    }
    let (condition, then) = (Expr::all_present(&needs), template(&then, &[known, &needs].concat()));
    match otherwise {
        Some(otherwise) => json!({"$if": condition.string(), "$then": then, "$else": template(otherwise, known)}),
        None => conditional(condition, then),
    }
}

fn conditional(condition: Expr, mut body: Value) -> Value {
    if body.as_object().is_none_or(|fields| fields.is_empty() || fields.contains_key("$if")) {
        body = json!({"$then": body});
    }
    body["$if"] = condition.string().into();
    body
}

/// The items that put a list into another.
fn spliced(list: &Tree, known: &[Expr]) -> Vec<Value> {
    if let Tree::List { items, .. } = list {
        return items.iter().flatten().map(|item| template(item, known)).collect();
    }
    let (needs, list) = list.clone().split();
    let needs = open(&needs, known);
    let each = json!({"$each": template(&list, &[known, &needs].concat()), "$do": "{{item}}"});
    vec![if needs.is_empty() { each } else { conditional(Expr::all_present(&needs), each) }]
}

fn key(name: &str) -> String {
    format!("{}{}", if name.starts_with('$') { "$" } else { "" }, Expr::literal(name).string())
}

/// The template of a claim's status, which leaves out by itself the fields that are absent or unknown.
pub(super) fn status(tree: Tree) -> Value {
    match tree {
        Tree::Map { fields, .. } => fields.into_iter().map(|(name, field)| (key(&name), status(field))).collect(),
        other => template(&other, &[]),
    }
}

//! The proposed state, which the protocol leaves to the client: the config, with what the provider has computed before.

use super::{Block, Datum, Type};

/// `prior` and `config` have their sets sorted.
pub(crate) fn propose(block: &Block, prior: &Datum, config: &Datum) -> Datum {
    if prior.entries().is_none() || config.entries().is_none() {
        return config.clone();
    }
    let proposed = block.fields().iter().map(|field| {
        let (prior, config) = (&prior[&field.name], &config[&field.name]);
        let value = match config {
            Datum::Null if field.is_computed => prior.clone(),
            _ => propose_value(&field.of_type, prior, config),
        };
        (field.name.clone(), value)
    });
    Datum::Map(proposed.collect())
}

fn propose_value(of_type: &Type, prior: &Datum, config: &Datum) -> Datum {
    match (of_type, config) {
        (Type::Object(block), _) => propose(block, prior, config),
        _ if of_type.block().is_none() => config.clone(),
        (Type::Map(item), Datum::Map(entries)) => {
            Datum::Map(entries.iter().map(|(key, it)| (key.clone(), propose_value(item, &prior[key], it))).collect())
        }
        (Type::List(item), Datum::List(items)) => {
            let priors = prior.items().iter().chain(std::iter::repeat(&Datum::Null));
            Datum::List(items.iter().zip(priors).map(|(it, prior)| propose_value(item, prior, it)).collect())
        }
        // An item of a set has no identity but its value, so it pairs with one that it would leave unchanged.
        (Type::Set(item), Datum::List(items)) => {
            let mut unpaired: Vec<&Datum> = prior.items().iter().collect();
            let mut pair = |it: &Datum| match unpaired.iter().position(|old| propose_value(item, old, it) == **old) {
                Some(at) => unpaired.remove(at).clone(),
                None => it.clone(),
            };
            let mut paired: Vec<Datum> = items.iter().map(&mut pair).collect();
            paired.sort_by_cached_key(Datum::pack);
            Datum::List(paired)
        }
        _ => config.clone(),
    }
}

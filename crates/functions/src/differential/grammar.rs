//! Makes texts at random from a grammar, and keeps track of the alternatives that each used.
//!
//! `[rule]` starts a rule, and each further line is one of its alternatives. In those, `<rule>` stands for an
//! expansion, `<"rule">` for one as a JSON string, `<nl>` for a line break and `<none>` for nothing. `9* ` before an
//! alternative makes it nine times as likely. `! ` marks one that may never succeed. `#` starts a comment line.

use std::collections::{BTreeSet, HashMap, HashSet};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IteratorRandom};
use serde_json::Value;

/// From this many uses of a rule inside itself on, only its first alternative is taken.
const RECURSION_LIMIT: usize = 2;

/// A rule and one of its alternatives.
type Choice = (&'static str, &'static str);

pub(super) struct Generator {
    rules: HashMap<&'static str, Vec<&'static str>>,
    random: Xoshiro256PlusPlus,
    seen: HashSet<String>,
    /// What the latest text was made of.
    used: Vec<Choice>,
    /// The alternatives that are meant to succeed and have not yet. They are preferred.
    pub(super) unproven: BTreeSet<Choice>,
}

impl Generator {
    pub(super) fn new(grammar: &'static str, seed: u64) -> Self {
        let (mut rules, mut unproven, mut rule) = (HashMap::<_, Vec<_>>::new(), BTreeSet::new(), "");
        let is_name = |name: &&str| {
            name.len() > 1 && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
        };
        for line in grammar.lines().filter(|line| !line.is_empty() && !line.starts_with("# ")) {
            if let Some(name) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')).filter(is_name) {
                rule = name;
                continue;
            }
            let weighted = line.split_once("* ").and_then(|(weight, rest)| Some((weight.parse().ok()?, rest)));
            let (weight, alternative) = weighted.unwrap_or((1, line));
            rules.entry(rule).or_default().extend(std::iter::repeat_n(alternative, weight));
            unproven.extend((!alternative.starts_with("! ")).then_some((rule, alternative)));
        }
        Self {
            rules,
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            seen: HashSet::new(),
            used: Vec::new(),
            unproven,
        }
    }

    /// A text that has not come up before.
    pub(super) fn generate(&mut self) -> String {
        loop {
            self.used.clear();
            let text = self.expand("case", &[]);
            if self.seen.insert(text.clone()) {
                return text;
            }
        }
    }

    /// Notes that the latest text succeeded.
    pub(super) fn prove(&mut self) {
        for choice in &self.used {
            self.unproven.remove(choice);
        }
    }

    fn expand(&mut self, rule: &'static str, outer: &[&str]) -> String {
        let is_deep = outer.iter().filter(|outer| **outer == rule).count() >= RECURSION_LIMIT;
        let alternative = if is_deep { self.rules[rule][0] } else { self.choose(rule) };
        self.used.push((rule, alternative));
        let outer = [outer, &[rule]].concat();
        let mut pieces = alternative.trim_start_matches("! ").split('<');
        let mut text = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let (inside, after) = piece.split_once('>').unwrap_or(("", piece));
            let name = inside.trim_matches('"');
            text += &match name {
                "nl" => format!("\n{after}"),
                "none" => after.to_owned(),
                _ if !self.rules.contains_key(name) => format!("<{piece}"),
                _ if name == inside => self.expand(name, &outer) + after,
                _ => Value::from(self.expand(name, &outer)).to_string() + after,
            };
        }
        text
    }

    fn choose(&mut self, rule: &'static str) -> &'static str {
        let unproven = self.unproven.range((rule, "")..).take_while(|(of, _)| *of == rule).map(|(_, one)| *one);
        let preferred = self.random.random_bool(0.5).then(|| unproven.choose(&mut self.random)).flatten();
        preferred.unwrap_or_else(|| self.rules[rule][self.random.random_range(0..self.rules[rule].len())])
    }
}

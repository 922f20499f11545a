//! The types of trees, text, branches and loops.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    Checker,
    guards::Fact,
    types::{Field, Record, Shape, Type},
};
use crate::{
    kinds::Kinds,
    syntax::{Each, Expr, ExprKind, Yields},
};

/// The types of one loop's variables.
pub(super) struct Loop<'a> {
    pub(super) item: Type<'a>,
    pub(super) index: Type<'a>,
}

impl<'a> Checker<'a> {
    pub(super) fn infer(&mut self, expr: &'a Expr) -> Type<'a> {
        match &expr.kind {
            _ if !self.spend(1) => Type::of(Kinds::ANY, expr),
            ExprKind::Invalid => Type::of(Kinds::ANY, expr),
            ExprKind::Literal(value) => Type::new(Shape::Known(Cow::Borrowed(value)), expr),
            ExprKind::Reference(root, fields) => self.reference(expr, *root, fields),
            ExprKind::Text(parts) => {
                let absent = parts.iter().flat_map(|part| self.text(part).absent).collect();
                Type { absent, ..Type::of(Kinds::STRING, expr) }
            }
            ExprKind::List(items) => Type::new(Shape::List(items.iter().map(|item| self.item(item)).collect()), expr),
            ExprKind::Map(entries) => Type::new(Shape::Map(self.entries(entries).into()), expr),
            ExprKind::If { condition, then, otherwise } => {
                self.infer(condition);
                let then = self.infer_given(condition, Fact::True, then);
                match otherwise {
                    Some(otherwise) => then.or(self.infer_given(condition, Fact::False, otherwise)),
                    None if self.implies(condition) => then,
                    None => Type { omitted: Some(condition), ..then },
                }
            }
            ExprKind::Each(each) => self.scoped(|checker| checker.each(expr, each)),
            ExprKind::Call(function, arguments) => {
                let result = self.call(expr, function, arguments);
                if self.is_guarded(expr) { result.present() } else { result }
            }
        }
    }

    /// Infers what is written into a string.
    pub(super) fn text(&mut self, expr: &'a Expr) -> Type<'a> {
        let value = self.infer(expr);
        if let Some(case) = value.misfit(Kinds::SCALAR) {
            let message = format!("{} is {}, which cannot be written as text", case.origin.quoted(), case.kinds());
            let help =
                "pick one value of it, or use `join` or `toJson`; a string of just one expression keeps its type";
            self.reject(case.origin, message, help);
        }
        value
    }

    /// Infers an item of a list or a value of a map, which may be left out but not absent.
    pub(super) fn member(&mut self, expr: &'a Expr) -> Type<'a> {
        let value = self.infer(expr);
        self.demand(&value);
        Type { absent: Vec::new(), ..value }
    }

    /// Brings the variables of a loop over `over` into scope, and returns the type of `over`.
    pub(super) fn enter_loop(&mut self, over: &'a Expr) -> Type<'a> {
        let collection = self.infer(over);
        if let Some(case) = collection.misfit(Kinds::COLLECTION) {
            let message = format!("a loop needs a list or a map, but {} is {}", over.quoted(), case.kinds());
            let help = match case.kinds() {
                Kinds::INTEGER => "count up to it with `range`",
                _ => "make a list of it with `list` or `split`",
            };
            self.reject(over, message, help);
        }
        // Whole values let a condition on one field of an item tell about its others.
        let known = |value: Value| Type::new(Shape::Known(Cow::Owned(value)), over);
        let constant = self.constant(over);
        let index = match (&constant, collection.kinds()) {
            (Some(Value::Object(fields)), _) => fields.keys().map(|key| known(key.as_str().into())).collect(),
            (_, Kinds::LIST) => Type::of(Kinds::INTEGER, over),
            (_, Kinds::MAP) => Type::of(Kinds::STRING, over),
            _ => Type::of(Kinds::INTEGER.or(Kinds::STRING), over),
        };
        self.loops.push(Loop { item: constant.map(known).as_ref().unwrap_or(&collection).items(), index });
        collection
    }

    fn infer_given(&mut self, condition: &'a Expr, fact: Fact, expr: &'a Expr) -> Type<'a> {
        self.scoped(|checker| {
            checker.assume(condition, fact);
            checker.infer(expr)
        })
    }

    fn item(&mut self, expr: &'a Expr) -> Type<'a> {
        let item = self.member(expr);
        if !expr.is_spliced() {
            return item;
        }
        item.only(|case| case.kinds() == Kinds::LIST).items().or(item.only(|case| case.kinds() != Kinds::LIST))
    }

    fn entries(&mut self, entries: &'a [(Expr, Expr)]) -> Record<'a> {
        let mut record = Record::default();
        for (key, value) in entries {
            if let Some(name) = key.as_str() {
                let value = self.member(value);
                record.fields.insert(name.to_owned(), Field { optional: value.omitted.is_some(), value, key });
            } else {
                let value = self.computed_entry(key, value);
                record.rest = Some(record.rest.unwrap_or_default().or(value));
            }
        }
        record
    }

    fn computed_entry(&mut self, key: &'a Expr, value: &'a Expr) -> Type<'a> {
        self.demand_text(key);
        self.scoped(|checker| {
            // A key that is left out takes its value with it.
            checker.assume(key, Fact::Present);
            checker.member(value).present()
        })
    }

    fn each(&mut self, expr: &'a Expr, each: &'a Each) -> Type<'a> {
        let Type { mut absent, omitted, .. } = self.enter_loop(&each.over);
        self.assume(&each.over, Fact::True);
        let result = match &each.yields {
            Yields::Text => {
                absent.extend(self.text(&each.body).absent);
                Type::of(Kinds::STRING, expr)
            }
            Yields::List => Type::list_of(self.member(&each.body).present(), expr),
            Yields::Map(key) => Type::map_of(self.computed_entry(key, &each.body), expr),
        };
        Type { absent, omitted, ..result }
    }
}

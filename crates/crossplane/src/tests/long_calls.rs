//! Which steps the caller gets to run away from its own thread.

use std::sync::Arc;

use serde_json::json;

use crate::{
    pipeline::{LongCall, Output, Replies, Run, Step},
    step::Response,
};

#[test]
fn go_templates_and_no_other_built_ins_go_through_the_callers_long_call() {
    let tell_which: LongCall = |built_in, _| {
        let context = [("long".to_owned(), json!(format!("{built_in:?}")))].into_iter().collect();
        Response { context, ..Response::default() }
    };
    let replies = Replies { long_call: Some(tell_which), ..Replies::default() };
    let context_after = |function: &str| {
        let step = Step { function: function.to_owned(), ..Step::default() };
        let run = Run { observed: &Arc::default(), confined_to: None, replies: &replies };
        json!(run.steps(&[step], Output::default()).unwrap().context)
    };
    assert_eq!(context_after("function-go-templating"), json!({"long": "GoTemplating"}));
    assert_eq!(context_after("function-auto-ready"), json!({}));
}

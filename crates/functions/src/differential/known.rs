//! The differences that are meant, under the names that docs/reference/functions.md gives them.

use corbel_crossplane::step::Response;

/// Which of them explains why the responses to `case` differ, if any.
pub(super) fn name(case: &str, ours: &Response, theirs: &Response) -> Option<&'static str> {
    let only = |refuser: &Response, other: &Response, causes: &[&str]| {
        other.failure().is_none() && refuser.failure().is_some_and(|it| causes.iter().any(|cause| it.contains(cause)))
    };
    let has_any = |words: &[&str]| words.iter().any(|word| case.contains(word));
    let gives = |part: &str| theirs.context.get("out").is_some_and(|out| out.to_string().contains(part));
    let mistakes = [
        "in the field path",
        "`type` is required",
        "`search` must not be empty",
        "invalid regular expression",
        "cannot go with `fallbackTo: Input`",
    ];
    let known = [
        ("mistake that is never reached", case.contains("pt.fn.") && only(ours, theirs, &mistakes)),
        ("null in a map transform", only(theirs, ours, &["is not valid JSON: unexpected end"])),
        (
            "number out of range",
            only(ours, theirs, &["not finite", "cannot be read as"]) && has_any(&["1e21", "nf", "0x1p"]),
        ),
        ("number out of range", case.contains("1e21") && case.contains("Clamp")),
        ("MatchInteger", theirs.results.iter().any(|note| note.message.contains("not a (int64) number"))),
        ("number out of range", case.contains("fromYaml `") && gives("12345678901234567890")),
        ("converted null", case.contains(r#"{"Hello World": "null"}"#) && ours.failure().is_none()),
        ("Go's own types", case.contains("typeOf $v") && ["uint64 ", "v1.Condition", "v1.Time"].into_iter().any(gives)),
        ("number out of range", only(theirs, ours, &["unsupported map key of type: uint64"])),
        ("string that is not UTF-8", only(ours, theirs, &["not valid UTF-8"])),
        ("date in fromYaml", case.contains("fromYaml `") && gives("2024-01-02T00:00:00Z")),
        ("map that holds itself", only(ours, theirs, &["holds itself"])),
        ("nospace beyond ASCII", has_any(&["nospace", "initials"]) && gives("Ã")),
        ("config without data", case.contains("\"data\": {") && case.matches("\"data\"").count() == 2),
    ];
    known.into_iter().find(|(_, applies)| *applies).map(|(name, _)| name)
}

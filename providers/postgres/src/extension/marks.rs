//! Where an extension's marks are. Its own comment is the place, but a cloud hands an extension that needs a superuser
//! to its own admin, and only the owner may comment. Then they are a line in the comment of the database.

use corbel_provider::Marks;
use postgres_protocol::escape::escape_literal;
use serde_json::json;

use crate::{comment::Comment, name::Name};

pub(super) const DATABASE_COMMENT: &str =
    "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = current_database()";

fn line_start(extension: &Name) -> String {
    format!("Extension {}: ", json!(extension))
}

/// The extension's line, as a comment of its own.
pub(super) fn in_database(extension: &Name, database_comment: Option<&str>) -> Option<Comment> {
    let start = line_start(extension);
    database_comment?.split('\n').find_map(|line| line.strip_prefix(&start)).map(|line| Some(line.to_owned()).into())
}

/// The statement that stores `marks`, beside the text of `comment` if it can.
pub(super) fn storing(extension: &Name, comment: &Comment, marks: &Marks) -> String {
    let own = comment.with_marks(marks).statement(&format!("EXTENSION {extension}"));
    let line = line_start(extension) + &Comment::default().with_marks(marks).stored();
    block(&format!(
        "{own}; EXCEPTION WHEN insufficient_privilege THEN {}",
        replacing_line(extension, &escape_literal(&line))
    ))
}

/// The statement that takes the extension's line out of the database's comment.
pub(super) fn forgetting(extension: &Name) -> String {
    block(&replacing_line(extension, "NULL"))
}

/// The server does the editing, in turns, since a database's extensions are installed side by side.
fn replacing_line(extension: &Name, line: &str) -> String {
    let others = format!(
        "SELECT string_agg(line, chr(10)) FROM regexp_split_to_table(({DATABASE_COMMENT}), chr(10)) line \
         WHERE NOT starts_with(line, {})",
        escape_literal(&line_start(extension)),
    );
    format!(
        "PERFORM pg_advisory_xact_lock(hashtext('corbel.dev/extensions')); \
         EXECUTE format('COMMENT ON DATABASE %I IS %L', current_database(), concat_ws(chr(10), {line}, ({others})))"
    )
}

fn block(statements: &str) -> String {
    format!("DO {}", escape_literal(&format!("BEGIN {statements}; END")))
}

//! PostgreSQL's errors, sorted by what to do next.

use std::error::Error as StdError;

use corbel_api::Reason;
use corbel_provider::Error;

pub(super) fn classify(error: &tokio_postgres::Error) -> Error {
    if let Some(refusal) = error.as_db_error() {
        let detail = refusal.detail().map(|detail| format!(": {:.500}", detail.replace('\n', "; ")));
        let code = refusal.code().code();
        return of_code(code, format!("{}{} (SQLSTATE {code})", refusal.message(), detail.unwrap_or_default()));
    }
    let causes = std::iter::successors(Some(error as &dyn StdError), |cause| (*cause).source());
    let text = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    let advice = if text.contains("UnknownIssuer") { "; caBundle must hold the server's authority" } else { "" };
    Error::retry(Reason::Unreachable, format!("PostgreSQL could not be reached: {text}{advice}"))
}

fn of_code(code: &str, message: String) -> Error {
    match (code.get(..2).unwrap_or_default(), code) {
        // The next read shows whose the name is.
        (_, "42710" | "42P04" | "42P06" | "23505") => Error::wait(Reason::AlreadyExists, message),
        (_, "42704" | "3D000" | "3F000") => Error::wait(Reason::NotFound, message),
        // The admin's Secret follows a moment after its password has been rotated.
        ("28", _) => Error::retry(Reason::LoginRefused, message),
        ("08" | "40" | "53" | "55" | "57" | "58" | "XX", _) | (_, "25006") => {
            Error::retry(Reason::Unavailable, message)
        }
        (_, "42501") if message.contains("ADMIN option") => {
            let advice = "a superuser can mend that with GRANT role TO admin WITH ADMIN OPTION";
            Error::stop(Reason::PermissionDenied, format!("{message}; {advice}"))
        }
        (_, "42501") => Error::stop(Reason::PermissionDenied, message),
        (_, "2BP01") => Error::stop(Reason::HasDependents, message),
        _ => Error::stop(Reason::Refused, message),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_sorted_by_what_to_do_next() {
        let sorted = |code| of_code(code, String::new());
        assert!(["42P04", "42704"].map(sorted).iter().all(|error| matches!(error, Error::Wait { .. })));
        let passing = ["28P01", "55006", "55P03", "57014", "53300", "25006", "XX000"];
        assert!(passing.map(sorted).iter().all(|error| matches!(error, Error::Retry { .. })));
        assert!(["42501", "2BP01", "42939", "é"].map(sorted).iter().all(|error| matches!(error, Error::Stop { .. })));
    }
}

//! AWS's errors, sorted by what to do next. The reason of each is AWS's code.

use std::error::Error as StdError;

use aws_sdk_rds::{
    config::http::HttpResponse,
    error::{ProvideErrorMetadata, SdkError},
};
use corbel_api::Reason;
use corbel_provider::{Error, Result};
use corbel_runtime::metrics::CallResult;

/// A failed call, and how it counts in the metrics.
pub(crate) type Failure = (Error, CallResult);

/// Every service's SDK has this same error type.
pub(crate) fn classify<E: ProvideErrorMetadata + StdError + 'static>(error: &SdkError<E, HttpResponse>) -> Failure {
    match error.raw_response() {
        Some(reply) => of_reply(error.code(), error.message().unwrap_or_default(), reply.status().as_u16()),
        None => of_silence(error),
    }
}

pub(crate) fn of_reply(code: Option<&str>, message: &str, status: u16) -> Failure {
    let result = match status {
        _ if status == 429 || code.is_some_and(is_throttling) => CallResult::Throttled,
        ..500 => CallResult::Refused,
        _ => CallResult::Failed,
    };
    // A reply without a code may come from a proxy, so not even a 404 means "gone".
    let unexpected = || Error::retry(Reason::UnexpectedReply, format!("AWS answered with HTTP status {status}"));
    (code.map_or_else(unexpected, |code| of_code(code, message, status)), result)
}

fn is_throttling(code: &str) -> bool {
    code.contains("Throttl") || matches!(code, "RequestLimitExceeded" | "SlowDown")
}

/// A call that got no reply. If getting credentials was refused, that refusal is the cause.
pub(crate) fn of_silence(error: &(dyn StdError + 'static)) -> Failure {
    let causes: Vec<String> =
        std::iter::successors(Some(error), |cause| (*cause).source()).map(ToString::to_string).collect();
    let refused = ["AccessDenied", "InvalidClientTokenId", "SignatureDoesNotMatch"];
    let code = refused.into_iter().find(|code| causes.iter().any(|cause| cause.contains(code)));
    let deepest = causes.last().map_or("", String::as_str);
    let error = match code {
        Some(code) => Error::stop(Reason::named(code), format!("no credentials: {deepest}")),
        None => Error::retry(Reason::Unreachable, format!("AWS could not be called: {}", causes.join(": "))),
    };
    (error, CallResult::Failed)
}

fn of_code(code: &str, message: &str, status: u16) -> Error {
    let reason: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
    let text = format!("{code}: {message}");
    let bare = reason.trim_end_matches("Fault");
    let throttled = is_throttling(bare) || bare == "RequestTimeout";
    let busy = bare.starts_with("InvalidDB") && bare.ends_with("State");
    // Each service takes a moment until all its calls know of a new resource.
    let is_unknown = matches!(bare, "NoSuchBucket" | "QueueDoesNotExist" | "InvalidGroupNotFound")
        || bare.ends_with("NonExistentQueue")
        || bare.starts_with("DB") && bare.ends_with("NotFound");
    if throttled || status >= 500 || status == 429 || bare.starts_with("Insufficient") {
        Error::retry(Reason::named(&reason), text)
    } else if busy || bare.ends_with("AlreadyExists") || is_unknown {
        // The next read shows whose the name is; a missing dependency may be on its way.
        Error::wait(Reason::named(&reason), text)
    } else {
        Error::stop(Reason::named(&reason), text)
    }
}

/// Turns the error whose reason is `code`, and no other, into `None`.
pub(crate) fn absent_on<T>(code: &str, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.reason().as_str() == code => Ok(None),
        other => other.map(Some),
    }
}

/// The same error, for a case that passes by itself.
pub(crate) fn needs_time(error: &Error) -> Error {
    Error::wait(error.reason().clone(), error.to_string())
}

/// The same error, for a case in which only a person can help. `advice` says how.
pub(crate) fn needs_person(error: &Error, advice: &str) -> Error {
    Error::stop(error.reason().clone(), format!("{}; {advice}", error.to_string().trim_end_matches('.')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_sorted_by_what_to_do_next() {
        let wait = "DBInstanceNotFound DBSnapshotNotFound DBParameterGroupNotFound DBClusterParameterGroupNotFound \
            DBClusterNotFoundFault DBClusterSnapshotNotFoundFault DBSubnetGroupNotFoundFault DBInstanceAlreadyExists \
            DBSnapshotAlreadyExists DBParameterGroupAlreadyExists DBSubnetGroupAlreadyExists \
            DBClusterAlreadyExistsFault InvalidDBInstanceState InvalidDBSnapshotState InvalidDBParameterGroupState \
            InvalidDBClusterStateFault InvalidDBClusterSnapshotStateFault InvalidDBSubnetGroupStateFault";
        let retry = "Throttling ThrottlingException InsufficientDBInstanceCapacity InsufficientDBClusterCapacityFault \
            InsufficientStorageClusterCapacity";
        let stop = "InstanceQuotaExceeded StorageQuotaExceeded SnapshotQuotaExceeded DBClusterQuotaExceededFault \
            KMSKeyNotAccessibleFault InvalidVPCNetworkStateFault SubnetAlreadyInUse DBUpgradeDependencyFailure \
            DBSubnetGroupDoesNotCoverEnoughAZs InvalidSubnet StorageTypeNotSupported InvalidRestoreFault \
            InvalidParameterValue InvalidParameterCombination AccessDenied";
        let sorted = |code| of_code(code, "why", 400);
        for code in wait.split_whitespace() {
            assert_eq!(sorted(code), Error::wait(Reason::named(code), format!("{code}: why")));
        }
        for code in retry.split_whitespace() {
            assert_eq!(sorted(code), Error::retry(Reason::named(code), format!("{code}: why")));
        }
        for code in stop.split_whitespace() {
            assert_eq!(sorted(code), Error::stop(Reason::named(code), format!("{code}: why")));
        }
        assert!(matches!(of_code("InternalFailure", "", 500), Error::Retry { .. }));
    }

    #[test]
    fn no_data_lost_only_its_own_code_means_that_a_resource_is_absent() {
        let missing = |code| absent_on::<()>("DBInstanceNotFound", Err(of_code(code, "", 404)));
        assert_eq!(missing("DBInstanceNotFound"), Ok(None));
        assert!(missing("DBSubnetGroupNotFoundFault").is_err());
    }
}

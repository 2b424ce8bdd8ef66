//! How long a call may wait for its page.

use std::time::Duration;

use tonic::Request;

/// The request's own `timeout`, or else the call's deadline. `None` leaves the engine's default in force.
pub(super) fn time_limit<T>(request: &Request<T>, timeout: Option<Duration>) -> Option<Duration> {
    timeout.or_else(|| parse_grpc_timeout(request.metadata().get("grpc-timeout")?.to_str().ok()?))
}

/// Reads the value of a `grpc-timeout` header.
pub(crate) fn parse_grpc_timeout(text: &str) -> Option<Duration> {
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let nanoseconds = [
        ("H", 3_600_000_000_000),
        ("M", 60_000_000_000),
        ("S", 1_000_000_000),
        ("m", 1_000_000),
        ("u", 1000),
        ("n", 1),
    ];
    Duration::from_nanos(nanoseconds.iter().find(|(name, _)| *name == unit)?.1).checked_mul(count.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(header: &str, timeout: Option<Duration>) -> Option<Duration> {
        let mut request = Request::new(());
        request.metadata_mut().insert("grpc-timeout", header.parse().unwrap());
        time_limit(&request, timeout)
    }

    #[test]
    fn only_a_valid_deadline_replaces_the_default() {
        let second = Some(Duration::from_secs(1));
        assert_eq!(limit("2M", None), Some(Duration::from_secs(120)));
        assert_eq!(limit("2M", second), second);
        for invalid in ["30s", "30", "S", ""] {
            assert_eq!(limit(invalid, None), None, "{invalid}");
        }
    }
}

//! When settled resources are looked at: spread over the interval, and within each account's rate.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// An account that has been quiet may use this much of its rate at once, so a small fleet never waits.
const BURST: Duration = Duration::from_secs(5);
/// How far apart the objects of a kind are put, until they fill the interval.
const SPACING: Duration = Duration::from_millis(100);

/// Hands out turns to poll. An object waits for its turn on a timer, so it keeps no edit of another waiting.
#[derive(Default)]
pub(crate) struct Turns {
    /// For each account, until when its rate has been given away.
    spent_until: Mutex<HashMap<String, Instant>>,
}

impl Turns {
    /// Takes the account's next turn, which uses its rate up for `length`. Returns how long it is until then.
    pub(crate) fn take(&self, account: &str, length: Duration) -> Duration {
        let (now, mut accounts) = (Instant::now(), self.spent_until.lock());
        accounts.retain(|_, spent_until| *spent_until > now);
        let spent_until = accounts.entry(account.to_owned()).or_insert(now);
        let wait = spent_until.saturating_duration_since(now + BURST);
        *spent_until += length;
        wait
    }
}

/// The time until an object's next poll. A restart or a large sync lines objects up, so each begins with a longer one,
/// for which `lined_up` is the number of the kind's objects.
pub(crate) fn delay(interval: Duration, lined_up: usize) -> Duration {
    let spread = SPACING.saturating_mul(lined_up.try_into().unwrap_or(u32::MAX)).clamp(interval / 10, interval);
    interval + spread.mul_f64(rand::random_range(0.0..1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn after_a_burst_turns_come_at_the_accounts_rate_and_a_pause_earns_only_one_burst() {
        let turns = Turns::default();
        let waits = |account| Vec::from_iter((0..9).map(|_| turns.take(account, SECOND).as_secs()));
        assert_eq!(waits("a"), [0, 0, 0, 0, 0, 0, 1, 2, 3]);
        assert_eq!(waits("b"), [0, 0, 0, 0, 0, 0, 1, 2, 3]);
        tokio::time::advance(2 * SECOND).await;
        assert_eq!(turns.take("a", SECOND), 2 * SECOND);
        tokio::time::advance(1000 * SECOND).await;
        assert_eq!(waits("a"), [0, 0, 0, 0, 0, 0, 1, 2, 3]);
    }

    #[test]
    fn a_large_fleet_fills_the_interval_and_a_small_one_is_not_kept_waiting() {
        let minute = 60 * SECOND;
        let mut tenths = [0; 10];
        (0..5000).for_each(|_| tenths[(delay(minute, 5000) - minute).as_secs() as usize / 6] += 1);
        // Ten standard deviations.
        assert!(tenths.iter().all(|count| (290..710).contains(count)), "{tenths:?}");
        assert!((0..100).all(|_| (minute..=66 * SECOND).contains(&delay(minute, 3))));
    }
}

use std::sync::{Mutex, MutexGuard, PoisonError};

pub trait Lock<T> {
    /// Locks even after a holder panicked, so that one session's fault does not spread to others.
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Lock<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

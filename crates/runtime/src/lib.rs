//! What every Corbel controller shares: caches, queue, writer and events.

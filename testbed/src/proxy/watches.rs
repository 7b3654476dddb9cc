//! Faults in the streams of open watches.

use std::time::Duration;

use axum::body::{Body, Bytes};
use futures::{Stream, StreamExt};
use serde_json::json;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

/// How the watches that are open now end.
#[derive(Clone, Copy)]
pub enum Ending {
    /// The connection breaks.
    Cut,
    /// Events are lost for this long, and then the server says that the watch has expired.
    Expiry(Duration),
}

/// Passes `events` on, each as late as `lag` says when it arrives, until the next of `endings`.
pub fn relay(
    events: impl Stream<Item = std::io::Result<Bytes>> + Send + 'static,
    lag: watch::Receiver<Duration>,
    mut endings: watch::Receiver<Ending>,
) -> Body {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut events = std::pin::pin!(events);
        let last = loop {
            tokio::select! {
                event = events.next() => match event {
                    Some(event) => drop(sender.send((Instant::now() + *lag.borrow(), event))),
                    None => return,
                },
                _ = endings.changed() => break *endings.borrow(),
                () = sender.closed() => return,
            }
        };
        let event = match last {
            Ending::Cut => Err(std::io::ErrorKind::ConnectionReset.into()),
            Ending::Expiry(after) => {
                sleep(after).await;
                let status = json!({"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410, "message": "too old"});
                Ok(format!("{}\n", json!({"type": "ERROR", "object": status})).into())
            }
        };
        let _ = sender.send((Instant::now(), event));
    });
    Body::from_stream(futures::stream::poll_fn(move |context| receiver.poll_recv(context)).then(
        async |(due, event)| {
            sleep_until(due).await;
            event
        },
    ))
}

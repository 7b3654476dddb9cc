//! Lets an edit of a HelmRelease end the slow, read-only parts of its pass.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::release::Owner;

/// Work that takes less is never thrown away.
pub const SLOW: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Edits(Mutex<HashMap<Owner, Arc<Notify>>>);

/// Hears of the edits that come after it was made.
#[derive(Clone)]
pub struct EditSignal(Arc<Notify>);

impl Edits {
    pub fn listen(&self, owner: &Owner) -> EditSignal {
        let signal = Arc::new(Notify::new());
        self.0.lock().insert(owner.clone(), signal.clone());
        EditSignal(signal)
    }

    pub fn announce(&self, owner: &Owner) {
        if let Some(signal) = self.0.lock().remove(owner) {
            signal.notify_one();
        }
    }
}

impl EditSignal {
    /// `None` if `work` is slow and the HelmRelease has been edited. The next pass is then already due.
    pub async fn unless_edited<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let edited = async {
            tokio::time::sleep(SLOW).await;
            self.0.notified().await;
        };
        tokio::select! {
            result = work => Some(result),
            () = edited => None,
        }
    }
}

//! What counts as a change.

use crate::{digest::Digest, values};

/// The content of a release. It is stored in records, so no later version may compute it differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    /// Kept apart, so that the other inputs can be compared while the chart's source is down.
    pub chart: Digest,
    pub inputs: Digest,
}

impl Fingerprint {
    pub fn inputs_digest(values: &values::Map) -> Digest {
        Digest::of_parts([b"values".as_slice(), &values::canonical(values)])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::values::{Content, Layer, Origin, SetType};

    #[test]
    fn the_digest_of_inputs_never_changes() {
        let layers = [
            Content::Yaml("b: [1, 2.5, null, {}]\na: {text: é, flag: true}\n".into()),
            Content::Set { path: "id".into(), value: json!(356_136_738), kind: SetType::Auto },
        ];
        let layers = layers.map(|content| Layer { origin: Origin { name: "test".into(), secret: None }, content });
        let values = values::merge(layers.into()).unwrap();
        assert_eq!(
            Fingerprint::inputs_digest(values.tree()).hex(),
            "95ecc7fe00f545be3a881037b864187c6e404ee6221a5fd6bf9059dfc7c0791a"
        );
    }
}

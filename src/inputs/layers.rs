//! The layers of values that a spec names.

use super::Holders;
use crate::{
    api::{HelmRelease, HolderKind, SetValue, ValueType},
    values::{self, Content, Layer, Origin, SetType, Values},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{holder} does not exist; create it, or mend {field}")]
    NoHolder { holder: String, field: String },
    #[error("{holder} has no key {key:?}; add it, or mend {field}")]
    NoKey { holder: String, key: String, field: String },
    #[error("{0} is not UTF-8 text; save it as UTF-8")]
    NotText(String),
    #[error("{0} needs exactly one of value and valueFrom")]
    Ambiguous(String),
    #[error(transparent)]
    External(#[from] values::ExternalError),
    #[error(transparent)]
    Invalid(#[from] values::Error),
    #[error(transparent)]
    Patch(#[from] crate::manifest::patch::Error),
}

impl Error {
    /// Whether something is only missing, as it often is for a moment while a folder of manifests is applied.
    pub fn is_absence(&self) -> bool {
        matches!(self, Self::NoHolder { .. } | Self::NoKey { .. })
    }
}

pub fn values(resource: &HelmRelease, holders: &Holders) -> Result<Values, Error> {
    let spec = &resource.spec;
    let reader = Reader { namespace: resource.namespace(), holders };
    let mut layers = Vec::new();
    for (index, file) in spec.values_from.iter().enumerate() {
        match reader.text(file.kind, &file.name, file.key(), format!("spec.valuesFrom[{index}]")) {
            Err(error) if error.is_absence() && file.optional == Some(true) => {}
            read => layers.push(read.map(|(origin, text)| Layer { origin, content: Content::Yaml(text) })?),
        }
    }
    layers.extend(spec.values_yaml.clone().map(|text| inline("spec.valuesYaml".into(), Content::Yaml(text))));
    layers.extend(spec.values.clone().map(|tree| inline("spec.values".into(), Content::Tree(tree))));
    for (index, set) in spec.set.iter().enumerate() {
        layers.push(reader.set(set, format!("spec.set[{index}]"))?);
    }
    Ok(values::merge(layers)?)
}

fn inline(name: String, content: Content) -> Layer {
    Layer { origin: Origin { name, secret: None }, content }
}

struct Reader<'a> {
    namespace: &'a str,
    holders: &'a Holders,
}

impl Reader<'_> {
    fn text(&self, kind: HolderKind, name: &str, key: &str, field: String) -> Result<(Origin, String), Error> {
        let holder = format!("{} {}/{name}", kind.as_str(), self.namespace);
        let Some(found) = self.holders.get(kind, name) else { return Err(Error::NoHolder { holder, field }) };
        let Some(bytes) = found.data.get(key) else { return Err(Error::NoKey { holder, key: key.to_owned(), field }) };
        let name = format!("{holder}, key {key}");
        let Ok(text) = String::from_utf8(bytes.clone()) else { return Err(Error::NotText(name)) };
        Ok((Origin { name, secret: (kind == HolderKind::Secret).then(|| found.uid.clone()) }, text))
    }

    fn set(&self, set: &SetValue, field: String) -> Result<Layer, Error> {
        let content = |value, default| {
            let kind = match set.kind.unwrap_or(default) {
                ValueType::Auto => SetType::Auto,
                ValueType::String => SetType::String,
                ValueType::Json => SetType::Json,
            };
            Content::Set { path: set.name.clone(), value, kind }
        };
        match (&set.value, &set.value_from) {
            (Some(value), None) => Ok(inline(field, content(value.clone(), ValueType::Auto))),
            (None, Some(from)) => {
                let (origin, text) = self.text(from.kind, &from.name, &from.key, field)?;
                Ok(Layer { origin, content: content(text.into(), ValueType::String) })
            }
            _ => Err(Error::Ambiguous(field)),
        }
    }
}

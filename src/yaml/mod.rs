//! YAML as Helm and kubectl read it: version 1.1, converted to JSON by Go's rules.
//!
//! A YAML 1.2 reader would silently give other values for `0644`, `yes` or `1_000`.

mod locate;
mod reader;
mod scalar;
#[cfg(test)]
mod tests;

use serde::Serialize;
use serde_json::Value;

pub use locate::line_of;
use reader::Reader;
pub use reader::measure;
pub use scalar::go_float;

/// How many mappings and lists may lie within each other.
pub const MAX_DEPTH: usize = 128;

/// Why a text cannot be read. Never quotes the text, which may come from a Secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
pub struct Error {
    /// Counted from 1, as is `column`.
    pub line: usize,
    pub column: usize,
    pub cause: String,
}

/// Reads the first document. An empty text is null.
pub fn parse(text: &str) -> Result<Value, Error> {
    Ok(Reader::new(text).next_document()?.unwrap_or(Value::Null))
}

/// Reads every document that is not empty or null.
pub fn parse_documents(text: &str) -> Result<Vec<Value>, Error> {
    let mut reader = Reader::new(text);
    let mut documents = Vec::new();
    while let Some(document) = reader.next_document()? {
        if !document.is_null() {
            documents.push(document);
        }
    }
    Ok(documents)
}

/// Reads every document, each with the index that [`line_of`] knows it by.
pub fn parse_numbered(text: &str) -> Result<Vec<(usize, Value)>, Error> {
    let mut reader = Reader::new(text);
    std::iter::from_fn(|| reader.next_document().transpose()).enumerate().map(|(at, read)| Ok((at, read?))).collect()
}

/// Writes block-style YAML that readers of both 1.1 and 1.2 take for the same data.
///
/// Panics only if the type's own `Serialize` fails, which JSON-like data never does.
pub fn to_string(value: &impl Serialize) -> String {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).expect("JSON-like data can be written as YAML")
}

//! Removes secrets from text, in the spellings that templates, Helm and the API server give them.

use std::collections::BTreeSet;
use std::fmt::{self, Write as _};
use std::ops::Range;

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use serde_json::Value;

const MASK: &str = "***";

/// A secret with fewer characters would too often match a part of an innocent word.
const DISTINCTIVE_CHARS: usize = 6;

#[derive(Default, Clone)]
pub struct Masker {
    anywhere: BTreeSet<String>,
    whole_words: BTreeSet<String>,
}

impl Masker {
    /// Empty text, `true`, `false` and `null` are no secrets.
    pub fn add(&mut self, secret: &str) {
        let trimmed = secret.trim();
        if ["", "true", "false", "null"].iter().any(|word| trimmed.eq_ignore_ascii_case(word)) {
            return;
        }
        if !is_distinctive(trimmed) {
            for text in [secret, trimmed] {
                self.whole_words.extend(spellings(text));
                self.whole_words.insert(BASE64_STANDARD.encode(text));
            }
            return;
        }
        let lines = trimmed.lines().map(str::trim).filter(|line| is_substantial(line));
        for text in lines.chain([secret, trimmed]).collect::<BTreeSet<_>>() {
            self.anywhere.extend(spellings(text));
            self.anywhere.extend(base64_spellings(text.as_bytes()));
        }
    }

    /// Adds the content of `object` if it is a Secret.
    pub fn add_secret_object(&mut self, object: &Value) {
        if object["apiVersion"] != "v1" || object["kind"] != "Secret" {
            return;
        }
        self.add_value(&object["stringData"]);
        match &object["data"] {
            Value::Object(data) => data.values().for_each(|value| self.add_encoded(value)),
            malformed => self.add_value(malformed),
        }
    }

    /// Adds every scalar in `value`.
    pub fn add_value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Number(number) => {
                self.add(&number.to_string());
                if let Some(float) = number.as_f64() {
                    self.add(&float.to_string());
                    self.add(&crate::yaml::go_float(float));
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Object(map) => map.values().for_each(|item| self.add_value(item)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.anywhere.extend(other.anywhere.iter().cloned());
        self.whole_words.extend(other.whole_words.iter().cloned());
    }

    /// Replaces each run of secrets with `***`.
    pub fn mask(&self, text: &str) -> String {
        let mut hidden = Vec::new();
        for secret in self.anywhere.iter().filter(|secret| secret.len() <= text.len()) {
            find_anywhere(text, secret, &mut hidden);
        }
        for secret in &self.whole_words {
            find_words(text, secret, &mut hidden);
        }
        hidden.sort_unstable_by_key(|range| range.start);

        let mut masked = String::new();
        let mut done = 0;
        for range in hidden {
            if range.start > done || done == 0 {
                masked.push_str(&text[done..range.start]);
                masked.push_str(MASK);
            }
            done = done.max(range.end);
        }
        masked + &text[done..]
    }

    /// A scalar that holds a secret becomes masked text.
    pub fn mask_value(&self, value: Value) -> Value {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let masked = self.mask(&text);
        if masked == text { value } else { masked.into() }
    }

    fn add_encoded(&mut self, value: &Value) {
        let decoded = value.as_str().and_then(|text| BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok());
        match decoded.map(String::from_utf8) {
            Some(Ok(text)) => self.add(&text),
            Some(Err(binary)) if binary.as_bytes().len() >= DISTINCTIVE_CHARS => {
                self.anywhere.extend(base64_spellings(binary.as_bytes()));
            }
            _ => {}
        }
        // The text as it stands may be wrapped in lines, or be a password that the chart forgot to encode.
        self.add_value(value);
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

fn is_distinctive(text: &str) -> bool {
    text.chars().nth(DISTINCTIVE_CHARS - 1).is_some()
}

fn is_substantial(line: &str) -> bool {
    is_distinctive(line) && line.contains(char::is_alphanumeric)
}

/// Finds enough occurrences to cover all, also those that overlap each other, in linear time.
fn find_anywhere(text: &str, secret: &str, found: &mut Vec<Range<usize>>) {
    let mut from = 0;
    while let Some(offset) = text[from..].find(secret) {
        let start = from + offset;
        found.push(start..start + secret.len());
        let reach = text.floor_char_boundary(start + 2 * secret.len());
        let last_overlapping = text[start..reach].rfind(secret).filter(|&offset| offset > 0);
        from = start + last_overlapping.unwrap_or(secret.len());
    }
}

fn find_words(text: &str, secret: &str, found: &mut Vec<Range<usize>>) {
    let mut from = 0;
    while let Some(offset) = text[from..].find(secret) {
        let range = from + offset..from + offset + secret.len();
        from = text.ceil_char_boundary(range.start + 1);
        let (before, after) = (&text[..range.start], &text[range.end..]);
        let starts_word =
            !before.ends_with(char::is_alphanumeric) || before.ends_with("\\n") || before.ends_with("\\t");
        if starts_word && !after.starts_with(char::is_alphanumeric) {
            found.push(range);
        }
    }
}

/// The text itself, quoted and URL-encoded.
fn spellings(text: &str) -> Vec<String> {
    let quoted = [go_quoted(text), json_quoted(text), go_json_quoted(text)];
    // An error that quotes JSON, or JSON that holds such an error, quotes twice.
    let quoted_twice = quoted.each_ref().map(|once| json_quoted(once));
    // What Go leaves alone in a query, in a path segment and in a password.
    let urls = ["", "$&+:=@", "$&+,;="].map(|kept| percent_encoded(text, kept));
    let others = [text.to_owned(), text.replace('\'', "''"), urls[0].replace("%20", "+")];
    [quoted, quoted_twice, urls, others].into_iter().flatten().collect()
}

/// The base64 of `bytes` alone, and the characters that they decide within longer base64, at each alignment.
fn base64_spellings(bytes: &[u8]) -> impl Iterator<Item = String> {
    let embedded = (0..3).map(|lead| {
        let shifted = [&[0, 0][..lead], bytes].concat();
        BASE64_STANDARD_NO_PAD.encode(&shifted)[(lead * 4).div_ceil(3)..shifted.len() * 4 / 3].to_owned()
    });
    let standard = embedded.chain([BASE64_STANDARD.encode(bytes)]);
    standard.flat_map(|text| [text.replace('+', "-").replace('/', "_"), text])
}

fn json_quoted(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Go's JSON also escapes what is special in HTML and JavaScript.
fn go_json_quoted(text: &str) -> String {
    let escape = |quoted: String, c: char| quoted.replace(c, &format!("\\u{:04x}", u32::from(c)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().filter(|&c| text.contains(c)).fold(json_quoted(text), escape)
}

/// As Go's `%q` and the `quote` of templates.
fn go_quoted(text: &str) -> String {
    let mut quoted = String::new();
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            '\u{7}' => quoted.push_str("\\a"),
            '\u{8}' => quoted.push_str("\\b"),
            '\u{b}' => quoted.push_str("\\v"),
            '\u{c}' => quoted.push_str("\\f"),
            _ if c.is_ascii_control() => _ = write!(quoted, "\\x{:02x}", u32::from(c)),
            _ if c.is_control()
                || (c.is_whitespace() && c != ' ')
                || matches!(c, '\u{200b}'..='\u{200f}' | '\u{feff}') =>
            {
                _ = write!(quoted, "\\u{:04x}", u32::from(c));
            }
            _ => quoted.push(c),
        }
    }
    quoted
}

fn percent_encoded(text: &str, kept: &str) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || kept.as_bytes().contains(&byte) {
            encoded.push(byte.into());
        } else {
            _ = write!(encoded, "%{byte:02X}");
        }
    }
    encoded
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn masker(secrets: &[&str]) -> Masker {
        let mut masker = Masker::default();
        for secret in secrets {
            masker.add(secret);
        }
        masker
    }

    #[test]
    fn a_secret_is_masked_in_every_spelling() {
        let masker = masker(&["p@ss \"w<é\u{1}'\n"]);
        let spellings = [
            "p@ss \"w<é\u{1}'\n",
            "p@ss \"w<é\u{1}'",
            "p@ss \"w<é\u{1}''",
            r#"p@ss \"w<é\x01'\n"#,
            r#"p@ss \"w<é\u0001'\n"#,
            r#"p@ss \"w\u003cé\u0001'\n"#,
            r#"p@ss \\\"w<é\\x01'\\n"#,
            "p%40ss+%22w%3C%C3%A9%01%27%0A",
            "p%40ss%20%22w%3C%C3%A9%01%27",
            "cEBzcyAidzzDqQEnCg==",
        ];
        for spelling in spellings {
            assert_eq!(masker.mask(&format!("a{spelling}z")), "a***z", "{spelling}");
        }
    }

    #[test]
    fn a_secret_is_masked_within_longer_base64_at_any_alignment() {
        let masker = masker(&["hunter2hunter"]);
        for (user, expected) in [("ab", "YWI6***kBo"), ("abc", "YWJjOm***JAaA=="), ("abcd", "YWJjZDp***QGg=")] {
            assert_eq!(masker.mask(&BASE64_STANDARD.encode(format!("{user}:hunter2hunter@h"))), expected);
        }
    }

    #[test]
    fn each_substantial_line_of_a_secret_is_masked_alone() {
        let masker = masker(&["{\r\n  first-line\r\n  second-line\r\n------\r\n}"]);
        assert_eq!(masker.mask("{ near second-line ------ }"), "{ near *** ------ }");
    }

    #[test]
    fn overlapping_secrets_leave_no_remainder() {
        assert_eq!(masker(&["abcdefgh", "efghijkl", "cdefgh"]).mask("abcdefghijkl!"), "***!");
        assert_eq!(masker(&["abcdéab"]).mask("<abcdéabcdéabcdéab> abcdéab"), "<***> ***");
        assert_eq!(masker(&["aaaaaa"]).mask(&"a".repeat(100)), "***");
    }

    #[test]
    fn a_short_secret_is_masked_only_as_a_whole_word() {
        let masker = masker(&["app"]);
        assert_eq!(
            masker.mask(r#"app: "app" applied to myapp, YXBw\napp"#),
            r#"***: "***" applied to myapp, ***\n***"#
        );
    }

    #[test]
    fn blanks_booleans_and_null_are_never_masked() {
        let text = "true, False and  null\n";
        assert_eq!(masker(&["", " ", "\n", "true", "False\n", "null"]).mask(text), text);
    }

    #[test]
    fn all_the_content_of_a_secret_object_is_masked_and_nothing_else() {
        let mut masker = Masker::default();
        let data =
            json!({"text": "aHVudGVyMg==", "binary": "//79/Pv6+Q==", "unencoded": "forgot-it!", "number": 12_345_678});
        masker.add_secret_object(&json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "credentials"},
            "data": data, "stringData": {"token": "in-the-clear"},
        }));
        masker.add_secret_object(&json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "public"}}));
        let text = "hunter2 aHVudGVyMg== //79/Pv6+Q== forgot-it! 1.2345678e+07 in-the-clear credentials token public";
        assert_eq!(masker.mask(text), "*** *** *** *** *** *** credentials token public");
    }

    #[test]
    fn an_extended_masker_hides_the_secrets_of_both_even_from_debug() {
        let mut other = Masker::default();
        other.add_value(&json!({"a": [{"b": "second"}, 4711.0]}));
        let mut both = masker(&["hunter2"]);
        both.extend(&other);
        assert_eq!(both.mask("hunter2 second 4711"), "*** *** ***");
        assert_eq!(format!("{both:?}"), "Masker { .. }");
    }
}

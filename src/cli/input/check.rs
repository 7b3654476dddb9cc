//! Refuses what the API server would refuse, from the same schema. No message quotes a value.

use serde_json::{Map, Value};

use crate::manifest::{items, text};

pub struct Fault {
    /// Keys and positions in lists.
    pub path: Vec<String>,
    pub cause: String,
}

impl Fault {
    /// Such as `spec.set[0].name`.
    pub fn field(&self) -> String {
        let step = |step: &String| if step.parse::<usize>().is_ok() { format!("[{step}]") } else { format!(".{step}") };
        self.path.iter().map(step).collect::<String>().trim_start_matches('.').to_owned()
    }
}

/// Checks fields, types and bounds. Drops null fields, as the API server does.
pub fn shape(schema: &Value, value: &mut Value) -> Vec<Fault> {
    let mut walk = Walk::default();
    walk.visit(schema, value);
    walk.faults
}

/// Runs the schema's CEL rules on an object of the right shape. With `old`, also those on what may change.
pub fn rules(schema: &Value, value: &Value, old: Option<&Value>) -> Vec<Fault> {
    let errors = kube_cel::validate(schema, value, old).err().into_iter().flatten();
    let fault = |error: kube_cel::ValidationError| {
        let steps = error.field_path.split(['.', '[', ']']).filter(|step| !step.is_empty());
        Fault { path: steps.map(str::to_owned).collect(), cause: error.message }
    };
    errors.map(fault).collect()
}

#[derive(Default)]
struct Walk {
    path: Vec<String>,
    faults: Vec<Fault>,
}

impl Walk {
    fn refuse(&mut self, cause: String) {
        self.faults.push(Fault { path: self.path.clone(), cause });
    }

    fn below(&mut self, step: &str, act: impl FnOnce(&mut Self)) {
        self.path.push(step.to_owned());
        act(self);
        self.path.pop();
    }

    fn visit(&mut self, schema: &Value, value: &mut Value) {
        if let Some(cause) = wrong_type(text(schema, "/type"), value).or_else(|| out_of_bounds(schema, value)) {
            return self.refuse(cause);
        }
        match value {
            Value::Array(list) => {
                for (at, item) in list.iter_mut().enumerate() {
                    self.below(&at.to_string(), |walk| walk.visit(&schema["items"], item));
                }
            }
            Value::Object(fields) => self.fields(schema, fields),
            _ => {}
        }
    }

    fn fields(&mut self, schema: &Value, fields: &mut Map<String, Value>) {
        let (known, other) = (schema["properties"].as_object(), schema.get("additionalProperties"));
        if known.is_none() && other.is_none() {
            return;
        }
        let before = self.faults.len();
        fields.retain(|name, value| {
            let Some(field) = known.and_then(|known| known.get(name)).or(other) else {
                self.below(name, |walk| walk.refuse(unknown(name, known)));
                return true;
            };
            let stays = !value.is_null() || field["nullable"] == true;
            if stays {
                self.below(name, |walk| walk.visit(field, value));
            }
            stays
        });
        // A misspelt field is not also reported as missing.
        if self.faults.len() > before {
            return;
        }
        for name in required(schema).filter(|name| !fields.contains_key(*name)) {
            self.below(name, |walk| walk.refuse("is required".into()));
        }
        let choices: Vec<_> = items(schema, "/oneOf").iter().flat_map(required).collect();
        if !choices.is_empty() && choices.iter().filter(|name| fields.contains_key(**name)).count() != 1 {
            self.refuse(format!("give exactly one of {}", choices.join(" and ")));
        }
    }
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    items(schema, "/required").iter().filter_map(Value::as_str)
}

fn unknown(name: &str, known: Option<&Map<String, Value>>) -> String {
    let distance = |known: &String| strsim::damerau_levenshtein(&known.to_lowercase(), &name.to_lowercase());
    let names = known.into_iter().flat_map(Map::keys);
    match names.map(|known| (distance(known), known)).filter(|(distance, _)| *distance <= 2).min() {
        Some((_, meant)) => format!("unknown field; did you mean {meant}?"),
        None => "unknown field".into(),
    }
}

fn wrong_type(wanted: &str, value: &Value) -> Option<String> {
    let cause = match (wanted, value) {
        ("string", Value::Number(_) | Value::Bool(_)) => "must be a string; put it in quotes",
        ("string", _) if !value.is_string() => "must be a string",
        ("boolean", _) if !value.is_boolean() => "must be true or false, without quotes",
        ("integer", _) if !value.is_i64() => "must be a whole number, without quotes",
        ("array", _) if !value.is_array() => "must be a list",
        ("object", _) if !value.is_object() => "must be a mapping",
        _ => return None,
    };
    Some(cause.into())
}

fn out_of_bounds(schema: &Value, value: &Value) -> Option<String> {
    let choices = items(schema, "/enum");
    if !choices.is_empty() && !choices.contains(value) {
        return Some(format!("must be {}", choices.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" or ")));
    }
    if let (Some(pattern), Some(text)) = (schema["pattern"].as_str(), value.as_str())
        && regex::Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(text))
    {
        return Some(format!("must match {pattern}"));
    }
    let (size, least, most, what) = match value {
        Value::String(text) => (text.chars().count().into(), "minLength", "maxLength", "its length "),
        Value::Array(list) => (list.len().into(), "minItems", "maxItems", "its length "),
        number => (number.as_number()?.clone(), "minimum", "maximum", ""),
    };
    let size = serde_json::Number::as_f64(&size)?;
    let low =
        schema[least].as_f64().filter(|&least| size < least).map(|least| format!("{what}must be at least {least}"));
    low.or(schema[most].as_f64().filter(|&most| size > most).map(|most| format!("{what}must be at most {most}")))
}

//! Versioned JSON documents, and the schemas generated from their types.

use flakehost_core::redact::Redacted;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::{Value, json};

/// A type that is the body of a JSON document. Implemented by [`json_document!`](crate::json_document).
pub trait Json: Serialize + Sized {
    /// The `<kind>` of `flakehost/<kind>/v1`.
    const KIND: &'static str;

    fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            schema: String,
            #[serde(flatten)]
            body: &'a T,
        }
        let document = Versioned { schema: version(Self::KIND), body: self };
        let text = serde_json::to_string_pretty(&document).expect("documents have only string keys");
        finish(&text) + "\n"
    }
}

/// JSON without secrets, spelled so that GitHub Actions finds no command in it when it is printed.
pub(crate) fn finish(json: &str) -> String {
    Redacted::json(json).replace("##[", r"##\u005b")
}

fn version(kind: &str) -> String {
    format!("flakehost/{kind}/v1")
}

/// A kind of document that this program can write.
pub struct Kind {
    pub name: &'static str,
    pub schema: fn() -> Value,
}

inventory::collect!(Kind);

/// Every kind of document, by name.
pub fn kinds() -> Vec<&'static Kind> {
    let mut kinds: Vec<&Kind> = inventory::iter::<Kind>.into_iter().collect();
    kinds.sort_by_key(|kind| kind.name);
    kinds
}

#[doc(hidden)]
pub fn schema_of<T: Json + JsonSchema>() -> Value {
    let mut schema = SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<T>().to_value();
    schema["title"] = version(T::KIND).into();
    schema["properties"]["schema"] = json!({ "const": version(T::KIND) });
    schema
}

/// Makes a `Serialize + JsonSchema` struct the body of the document `flakehost/<kind>/v1`, and lists its schema.
#[macro_export]
macro_rules! json_document {
    ($body:ty, $kind:literal) => {
        impl $crate::json::Json for $body {
            const KIND: &'static str = $kind;
        }
        $crate::inventory::submit! {
            $crate::json::Kind { name: $kind, schema: $crate::json::schema_of::<$body> }
        }
    };
}

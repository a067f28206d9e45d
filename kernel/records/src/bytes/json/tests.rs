//! Our reading of JSON against serde_json's, on documents that are built and then damaged.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value};

use super::*;

const DOCUMENTS: [&str; 4] = [
    r#"{"id":"a\"b\\c\/\b\f\n\r\t","n":[0,-1.5e+3,10E2,true,false,null],"o":{"x":{ },"y":[ ]}}"#,
    r#" { "\u006dessage" : "é€😀 \u00e9\ud83d\ude00 and a long plain stretch" , "z" : -0.25 } "#,
    r#"{"a":"","b":"1234567","c":"12345678","d":"123456789\n","e":{"k":"v"}}"#,
    "{}",
];

fn ours(line: &[u8]) -> Option<Map<String, Value>> {
    let mut members = Vec::new();
    read_object(line, 64, |name, token| members.push((name, token))).ok()?;
    let member = |(name, token): (Quoted, Token)| {
        let value = match token {
            Token::String(quoted) => quoted.unescape()?.into(),
            Token::Null => Value::Null,
            Token::Number(json) | Token::Object(json) | Token::Other(json) => {
                // Only what JSON's grammar allows, and serde_json does not, may fail here.
                serde_json::from_str::<&serde_json::value::RawValue>(json).expect(json);
                serde_json::from_str(json).ok()?
            }
        };
        Some((name.unescape()?.into_owned(), value))
    };
    members.into_iter().map(member).collect()
}

#[test]
fn agrees_with_serde_json_on_damaged_documents() {
    let mut rng = StdRng::seed_from_u64(8259);
    let mut accepted = 0;
    for _ in 0..200_000 {
        let mut line = DOCUMENTS.choose(&mut rng).unwrap().as_bytes().to_vec();
        for _ in 0..rng.random_range(0..3) {
            let at = rng.random_range(0..line.len());
            let byte = *b"\"\\{}[],:u0d8e-+. \t\n\x00\x1f\x7f\xc3\xff".choose(&mut rng).unwrap();
            match rng.random_range(0..3) {
                0 => line[at] = byte,
                1 => line.insert(at, byte),
                _ => _ = line.remove(at),
            }
        }
        let theirs = serde_json::from_slice(&line).ok();
        assert_eq!(ours(&line), theirs, "{}", line.escape_ascii());
        accepted += usize::from(theirs.is_some());
    }
    assert!((80_000..160_000).contains(&accepted), "{accepted} accepted");
}

#[test]
fn nesting_stops_at_the_limit() {
    let nested =
        |depth: usize| format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    let reason =
        |depth| read_object(nested(depth).as_bytes(), 64, |_, _| ()).err().map(|e| e.reason);
    assert_eq!(reason(64), None);
    assert_eq!(reason(65), Some(Reason::TooDeep));
    assert_eq!(reason(100_000), Some(Reason::TooDeep));
}

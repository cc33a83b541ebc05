use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use super::*;

fn seeds() -> impl Iterator<Item = (&'static FuzzTarget, &'static str)> {
    targets().flat_map(|target| target.seeds.iter().map(move |seed| (target, *seed)))
}

/// A seed that is refused would leave its parser's depths unreached.
#[test]
fn every_seed_is_taken() {
    for (target, seed) in seeds() {
        assert!((target.check)(seed.as_bytes()), "{seed}");
    }
    let corpus = tempfile::tempdir().unwrap();
    write_seeds(corpus.path());
    let files = corpus.path().read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    assert_eq!(files.map(|input| run(&input)).count(), seeds().count());
}

/// Every copy of the value with one part replaced.
fn with_each_part(value: &Value, by: &Value) -> Vec<Value> {
    let keys: Vec<String> = match value {
        Value::Object(fields) => fields.keys().map(|key| key.replace('/', "~1")).collect(),
        Value::Array(items) => (0..items.len()).map(|at| at.to_string()).collect(),
        _ => Vec::new(),
    };
    let mut copies = vec![by.clone()];
    for pointer in keys.iter().map(|key| format!("/{key}")) {
        for part in with_each_part(value.pointer(&pointer).unwrap(), by) {
            let mut copy = value.clone();
            *copy.pointer_mut(&pointer).unwrap() = part;
            copies.push(copy);
        }
    }
    copies
}

#[test]
fn any_part_of_a_message_may_have_another_type() {
    for (target, seed) in seeds() {
        for (line, message) in seed.lines().filter_map(|line| Some((line, serde_json::from_str(line).ok()?))) {
            for changed in [json!([]), json!(i64::MAX)].iter().flat_map(|by| with_each_part(&message, by)) {
                (target.check)(seed.replacen(line, &changed.to_string(), 1).as_bytes());
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1024, ..crate::seeded() })]

    #[test]
    fn any_stretch_of_a_seed_may_be_replaced(
        seed: Index,
        edits in prop::collection::vec((any::<Index>(), 0..8_usize, r#"[\x00\r\n\t "'\\#:,.=\[\]{}1aé-]{0,3}"#.prop_map(String::into_bytes)), 1..4),
    ) {
        let (target, seed) = seeds().nth(seed.index(seeds().count())).unwrap();
        let mut input = seed.as_bytes().to_vec();
        for (at, length, bytes) in edits {
            let start = at.index(input.len() + 1);
            input.splice(start..input.len().min(start + length), bytes);
        }
        (target.check)(&input);
    }
}

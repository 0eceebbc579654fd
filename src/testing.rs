//! What unit tests share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

/// The same cases on every run, unless `PROPTEST_RNG_SEED` names another seed.
pub fn seeded(cases: u32) -> ProptestConfig {
    let seed = std::env::var("PROPTEST_RNG_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(1);
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..ProptestConfig::default() }
}

pub fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        "[ -~é\n\t]{0,12}".prop_map(Value::from),
        "(yes|no|on|y|~|null|0755|1e3|0x1F|1_000|1:30|2001-01-01|<<|\\.inf|- a|a: b|)".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map("[a-z./'*é$-]{1,6}", inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// A YAML document as a value.
pub fn yaml(text: &str) -> Value {
    crate::object::yaml::read(text).unwrap().remove(0).value
}

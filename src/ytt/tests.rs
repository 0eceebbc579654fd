//! Batches against runs alone, with the real ytt.

use fastrand::Rng;
use serde_json::json;
use testbed::{RUNTIME, tool};

use super::*;
use crate::engine::YttFailure;
use crate::engine::program::YttProgram;
use crate::object::Digest;

const PRELUDE: &str = r#"#@ load("@ytt:data", "data")
#@ load("@ytt:assert", "assert")
#@ load("@ytt:json", "json")
#@ load("@ytt:library", "library")
#@ load("@ytt:overlay", "overlay")
#@ load("@ytt:yaml", "yaml")
#@ v = data.values.v
"#;

/// Each always yields one object.
const SOUND: [&str; 8] = [
    "copy: #@ v",
    "all: #@ data.values\ntext: #@ yaml.encode(data.values) + json.encode(v)",
    "type: #@ type(v)\nkeys: #@ [key for key in data.values]",
    "a: 1\n#@overlay/match by=overlay.all\n---\n#@overlay/match missing_ok=True\nb: #@ v",
    "#@ print('0' * 32 + '[{\"forged\": 1}]')\na: #@ v",
    "files: #@ data.list() + data.list('/')\nown: #@ len(data.read('/template.yml'))",
    "other: #@ assert.try_to(lambda: library.get('p0').eval())[0]\ndriver: #@ assert.try_to(lambda: data.read('/driver.star'))[0]",
    "---\n---\n#@yaml/text-templated-strings\na: (@= type(v) @) <&>\nb: [1.0, 1e21, 0o7, 2001-01-01, ~, {}, []]\n---",
];
const DOUBTFUL: [&str; 8] = [
    "a: #@ v + 1",
    "a: #@ v or assert.fail('it is blank')",
    "--- #@ v",
    "a: 1\n---\nb: #@ v",
    "8080: #@ v",
    "a: [",
    "#@data/values\n---\nextra: 1\n---\nall: #@ data.values",
    "#@assert/validate not_null=True\na: #@ v\n# a plain comment",
];

fn value(rng: &mut Rng, depth: u8) -> Value {
    let texts =
        ["", "yes", "0755", "1e3", "~", "<<", "a b", "#@ v", "(@= v @)", "\"\\\n\t", "\u{85}\u{2028}é😀", "---"];
    let text = |rng: &mut Rng| texts[rng.usize(..texts.len())];
    let numbers = [json!(0), json!(-7), json!(1.5), json!(2.0), json!(1e21), json!(i64::MAX), json!(u64::MAX)];
    match rng.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => [json!(null), json!(true), json!(false)][rng.usize(..3)].clone(),
        1 => numbers[rng.usize(..numbers.len())].clone(),
        2 | 3 => text(rng).into(),
        4 => (0..rng.u8(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..4)).map(|_| (text(rng).to_owned(), value(rng, depth - 1))).collect(),
    }
}

fn case(body: &str, value: Value) -> (YttProgram, String) {
    (YttProgram::new(&format!("{PRELUDE}{body}\n")), yaml::to_json(&json!({ "v": value, "w": [] })))
}

#[test]
fn a_batch_yields_what_each_job_yields_alone() {
    let mut rng = Rng::with_seed(std::env::var("PROPTEST_RNG_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let mut bodies = [SOUND, DOUBTFUL].concat().repeat(8);
    rng.shuffle(&mut bodies);
    let binary = tool("ytt");
    let cases = Vec::from_iter(bodies.iter().map(|body| case(body, value(&mut rng, 3))));
    RUNTIME.block_on(async {
        let mut batch = Batch::start(&binary, cases.iter().map(|(program, values)| (program, &**values))).unwrap();
        for (body, (program, values)) in bodies.iter().zip(&cases) {
            let batched = batch.next().await.unwrap();
            let alone = single::render(&binary, &program.text, values).await;
            if batched.is_some() || SOUND.contains(body) {
                assert_eq!(batched, alone.clone().ok(), "{body}\n{values}\n{alone:?}");
            }
        }
    });
}

#[test]
fn a_job_that_fails_hoards_or_never_ends_costs_the_rest_of_its_batch_nothing() {
    let bodies = [
        "a: #@ assert.fail(v)",
        "a: #@ str([0 for a in range(100000) for b in range(100000) if a < 0])",
        "a: #@ 'x' * 3000000",
        "a: #@ len(['x' * 100000000 for a in range(80)])",
    ];
    let bodies = bodies.into_iter().flat_map(|bad| [bad, SOUND[0]]).enumerate();
    let ytt = Ytt::new(tool("ytt"), 4);
    let (jobs, held): (Vec<_>, Vec<_>) = bodies
        .map(|(number, body)| {
            let (program, values) = case(body, json!(format!("value {number}")));
            YttTask::new(Digest::of(&number), "team".into(), program, values)
        })
        .unzip();
    RUNTIME.block_on(async {
        ytt.run_together(jobs).await;
        ytt.dispatch();
        futures::future::join_all(held.iter().map(YttJob::finished)).await;
    });
    for (number, job) in held.iter().enumerate() {
        match job.result() {
            Ok(object) => assert_eq!((number % 2, object), (1, json!({ "copy": format!("value {number}") }))),
            Err(YttFailure::Lasting(cause) | YttFailure::Refused(cause) | YttFailure::Passing(cause)) => {
                assert!(number % 2 == 0 && (number == 0) == cause.contains("value 0"), "{number}: {cause}");
            }
            Err(YttFailure::Pending) => panic!("{number} was lost"),
        }
    }
}

//! The decisions about releases, one rule at a time. The simulation of stages puts them together.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Map, json};

use super::*;
use crate::api::OnReleaseFailure::{Halt, Rollback};
use crate::api::Promotion::{Automatic, Manual};
use crate::api::ReleasePhase::{Deploying, Failed, Verified};
use crate::api::{
    Conditions, OnReleaseFailure, OwnerKind, OwnerRelease, Promotion, Reason, ReleasePhase, ReleaseSpec, ReleaseStatus,
    SourceRevision,
};
use crate::engine::Owner;
use crate::engine::lineage::Lineage;
use crate::engine::program::Outputs;
use crate::object::{Detail, Key, Kind, LiveObject, OwnerKey, Secrecy, Tracked};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn owner(name: &str) -> Owner {
    Owner::new(OwnerKind::DELIVERABLE, json!({ "metadata": { "name": name, "namespace": "team", "uid": "u" } }))
}

fn stored(owner: &Owner, spec: &ReleaseSpec, status: &ReleaseStatus) -> StoredRelease {
    let object = manifest(owner, &key_of(&owner.id, &spec.id), spec, status);
    StoredRelease::read(LiveObject::new(object, &Kind::release(), Detail::Stamped).snapshot).unwrap()
}

/// Each id is a letter, and later letters are newer. They were taken in the order given.
fn history(releases: &[(&str, ReleasePhase)]) -> History {
    let mut history = History::default();
    for (&(id, phase), serial) in releases.iter().zip(1..) {
        let created_at = at(id.as_bytes()[0].into());
        let spec =
            ReleaseSpec { id: id.into(), created_at, outputs: json!({}), made_from: Vec::new(), digest: id.into() };
        history.put(stored(&owner("shop"), &spec, &ReleaseStatus { phase, serial, ..Default::default() }));
    }
    history
}

/// Carries the decision out. Returns the release that the owner is then on, and the reason of its trouble.
fn step(
    own: &mut History,
    upstream: &History,
    request: Option<&ReleaseRequest>,
    policy: (Promotion, OnReleaseFailure),
) -> (String, Option<Reason>) {
    let Decision { step, trouble } = decide(own, upstream, request, policy);
    match step {
        Step::Stay => {}
        Step::Note(request) => edit_present(own, |status| status.request = request),
        Step::Take(next) => own.put(StoredRelease { status: next.status(own, at(0)), ..next.to }),
    }
    (own.present().map(|it| it.id.clone()).unwrap_or_default(), trouble.map(|it| it.reason))
}

fn edit_present(history: &mut History, edit: impl FnOnce(&mut ReleaseStatus)) {
    let mut present = history.present().unwrap().clone();
    edit(&mut present.status);
    history.put(present);
}

fn request(id: &str, second: i64) -> ReleaseRequest {
    ReleaseRequest::signed(id, "someone", at(second)).0
}

#[test]
fn a_stage_moves_by_itself_only_forward_and_only_after_its_verdict() {
    let upstream = history(&[("a", Verified), ("b", Verified), ("c", Verified), ("d", Deploying)]);
    let cases: [(&[_], _, _); 8] = [
        (&[], (Automatic, Halt), "c"),
        (&[], (Manual, Halt), ""),
        (&[("a", Deploying)], (Automatic, Halt), "a"),
        (&[("a", Failed)], (Automatic, Halt), "c"),
        (&[("e", Verified)], (Automatic, Halt), "e"),
        (&[("a", Verified), ("c", Failed)], (Automatic, Halt), "c"),
        (&[("b", Verified), ("a", Verified), ("c", Failed)], (Manual, Rollback), "a"),
        (&[("c", Failed), ("a", Verified)], (Automatic, Rollback), "a"),
    ];
    for (own, policy, expected) in cases {
        assert_eq!(step(&mut history(own), &upstream, None, policy), (expected.into(), None), "{own:?}");
    }
}

#[test]
fn a_failure_overrides_a_request_until_that_is_made_again() {
    let (mut own, upstream) = (history(&[("a", Verified)]), history(&[("b", Verified), ("c", Verified)]));
    let policy = (Automatic, Rollback);
    assert_eq!(step(&mut own, &upstream, Some(&request("b", 1)), policy), ("b".into(), None));
    edit_present(&mut own, |status| status.phase = Failed);
    for _ in 0..2 {
        assert_eq!(
            step(&mut own, &upstream, Some(&request("b", 1)), policy),
            ("a".into(), Some(Reason::ReleaseFailed))
        );
        assert!(own.present().unwrap().is_verified());
    }
    assert_eq!(step(&mut own, &upstream, Some(&request("b", 2)), policy), ("b".into(), None));
    assert_eq!(own.present().unwrap().status.phase, Deploying);
}

#[test]
fn an_invalid_request_keeps_a_stage_where_it_is_and_a_failure_still_takes_it_back() {
    let upstream = history(&[("c", Verified), ("d", Deploying)]);
    for id in ["d", "unknown"] {
        for own in [&[("a", Verified)][..], &[("a", Verified), ("b", Failed)]] {
            let outcome = step(&mut history(own), &upstream, Some(&request(id, 0)), (Automatic, Rollback));
            assert_eq!(outcome, ("a".into(), Some(Reason::InvalidRelease)));
        }
    }
}

#[test]
fn a_deleted_release_is_taken_again_and_never_gives_way_to_the_one_before() {
    for (upstream, expected) in [(history(&[("b", Verified)]), "b"), (History::default(), "")] {
        let mut own = history(&[("a", Verified)]);
        own.expect(&OwnerRelease { id: "b".into(), serial: 2, ..Default::default() });
        assert_eq!(step(&mut own, &upstream, None, (Manual, Rollback)).0, expected);
    }
}

#[test]
fn pruning_spares_what_the_owner_is_on_would_go_back_to_or_must_not_take_again() {
    let own =
        history(&[("a", Verified), ("b", Verified), ("c", Verified), ("e", Failed), ("f", Failed), ("d", Verified)]);
    let surplus = |limit, asked_for| Vec::from_iter(own.surplus(Some(limit), asked_for).iter().map(|it| &*it.id));
    assert_eq!(surplus(5, None), ["a"]);
    assert_eq!(surplus(1, None), ["a", "b", "e"]);
    assert_eq!(surplus(1, Some("a")), ["b", "e"]);
}

#[test]
fn the_timeout_counts_neither_a_soak_nor_a_pause_and_a_break_starts_the_soak_again() {
    let policy = &StagePolicy::read(&json!({ "workload": "shop", "soak": "50s", "timeout": "100s" }), "team").unwrap();
    let conditions = |all| serde_json::from_value::<Conditions>(all).unwrap();
    let healthy = conditions(json!(
        ["ResourcesSubmitted", "ResourcesHealthy"].map(|kind| json!({ "type": kind, "status": "True" }))
    ));
    let paused = conditions(json!([{ "type": "Ready", "reason": "Paused", "lastTransitionTime": at(60) }]));
    let (other, pending) = (Conditions::default(), StageHealth::Pending("slow".into()));
    let mut release = OwnerRelease::default();
    let mut judge = |health, previous, second| Trial { policy, health, previous, now: at(second) }.judge(&mut release);
    assert_eq!(judge(&pending, &other, 0), Verdict::Open(at(100)));
    assert_eq!(judge(&StageHealth::Healthy, &other, 10), Verdict::Open(at(60)));
    assert_eq!(judge(&pending, &healthy, 50), Verdict::Open(at(140)));
    assert_eq!(judge(&pending, &paused, 1060), Verdict::Open(at(1140)));
    assert_eq!(judge(&StageHealth::Healthy, &other, 1130), Verdict::Open(at(1180)));
    assert_eq!(judge(&StageHealth::Healthy, &healthy, 1179), Verdict::Open(at(1180)));
    assert_eq!(judge(&StageHealth::Healthy, &healthy, 1180), Verdict::Verified);
    assert!(matches!(judge(&pending, &healthy, 1200), Verdict::Open(due) if due == at(1200) + Duration::from_secs(10)));
    assert!(matches!(judge(&pending, &other, 1210), Verdict::Failed(_)));
}

#[test]
fn only_other_public_outputs_of_known_sources_and_bounded_size_make_a_release() {
    let owner = &owner("shop");
    let image = |text: &str| Outputs::given(Map::from_iter([("image".into(), text.into())]));
    let mut own = History::default();
    let mut release = |outputs: Outputs| {
        let spec = new_spec(owner, "image", &outputs, &own, at(0)).map_err(|failure| failure.reason)?;
        Ok(spec.map(|spec| own.put(stored(owner, &spec, &ReleaseStatus::default()))).is_some())
    };
    assert_eq!(["a", "a", "b", "a"].map(|it| release(image(it))), [true, false, true, true].map(Ok));
    assert_eq!(release(Outputs { made_from: Lineage::Known(vec![SourceRevision::default()]), ..image("a") }), Ok(true));
    assert_eq!(release(Outputs { made_from: Lineage::Unknown, ..image("c") }), Err(Reason::WaitingForRelease));
    assert_eq!(release(image(&"c".repeat(256 << 10))), Err(Reason::ReleaseRefused));
    let secret = [("image".into(), Tracked::new("c".into(), Secrecy::Whole))].into();
    assert_eq!(release(Outputs { values: secret, ..Outputs::default() }), Err(Reason::ReleaseRefused));
    assert!(own.all().len() == 4 && own.all().windows(2).all(|pair| pair[1].is_newer_than(&pair[0])));
}

#[test]
fn a_release_names_its_owner_however_long_that_name_is() {
    let name = "a.".repeat(126) + "b";
    let spec = history(&[("a", Verified)]).all()[0].spec();
    let release = stored(&owner(&name), &spec, &ReleaseStatus::default()).snapshot;
    assert!(release.key.name.len() <= 253 && !release.key.name.contains(".-"));
    let mut orphaned = release.value();
    crate::object::meta::take(&mut orphaned, "ownerReferences");
    let expected = OwnerKey { kind: OwnerKind::DELIVERABLE, key: Key::new("team", &name) };
    assert_eq!(crate::object::meta::owner(&orphaned), Some(expected));
}

#[test]
fn what_is_stored_for_a_release_is_pinned() {
    let made_from = vec![SourceRevision { resource: "source".into(), url: "git".into(), revision: "a".into() }];
    let outputs = Outputs {
        made_from: Lineage::Known(made_from),
        ..Outputs::given(Map::from_iter([("image".into(), "shop:a".into())]))
    };
    let spec = new_spec(&owner("shop"), "image", &outputs, &History::default(), at(1)).unwrap().unwrap();
    let (request, annotations) = ReleaseRequest::signed(&spec.id, "someone", at(2));
    let status = ReleaseStatus {
        serial: 1,
        stage: 1,
        taken_at: Some(at(3)),
        request: Some(request.token),
        ..Default::default()
    };
    let release = stored(&owner("shop"), &spec, &status).snapshot.value();
    insta::assert_snapshot!(format!("{annotations:#}\n{release:#}"));
}

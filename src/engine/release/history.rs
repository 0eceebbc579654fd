//! The Releases of one owner: which it is on, which it would go back to, and which may be pruned.

use std::sync::Arc;

use super::StoredRelease;
use crate::api::OwnerRelease;
use crate::object::Snapshot;

const DEFAULT_LIMIT: usize = 20;

#[derive(Debug, Default)]
pub struct History {
    /// These are sorted, oldest first.
    releases: Vec<StoredRelease>,
    /// What the owner's status says that it is on, where no Release says so too.
    lost: Option<OwnerRelease>,
}

impl History {
    pub fn new(snapshots: impl IntoIterator<Item = Arc<Snapshot>>) -> Self {
        let mut releases = Vec::from_iter(snapshots.into_iter().filter_map(StoredRelease::read));
        releases.sort_by_key(|release| release.created_at);
        Self { releases, lost: None }
    }

    /// Takes what the owner's status says. A Release that was deleted must not send the owner back to the one before.
    pub fn expect(&mut self, reported: &OwnerRelease) {
        self.lost = (reported.serial >= self.next_serial()).then(|| reported.clone());
    }

    pub fn lost(&self) -> Option<&OwnerRelease> {
        self.lost.as_ref()
    }

    pub fn all(&self) -> &[StoredRelease] {
        &self.releases
    }

    pub fn find(&self, id: &str) -> Option<&StoredRelease> {
        self.releases.iter().find(|release| release.id == id)
    }

    pub fn newest(&self) -> Option<&StoredRelease> {
        self.releases.last()
    }

    pub fn newest_verified(&self) -> Option<&StoredRelease> {
        self.releases.iter().rfind(|release| release.is_verified())
    }

    /// The one that the owner is on.
    pub fn present(&self) -> Option<&StoredRelease> {
        self.taken().max_by_key(|release| release.status.serial).filter(|_| self.lost.is_none())
    }

    pub fn is_on(&self, id: &str) -> bool {
        self.present().is_some_and(|present| present.id == id)
    }

    /// The verified one that the owner was on last, before the present. A failure sends it back there.
    pub fn last_verified(&self) -> Option<&StoredRelease> {
        let present = self.present()?;
        self.taken().filter(|it| it.is_verified() && it.id != present.id).max_by_key(|release| release.status.serial)
    }

    /// The newest verified one that is older than the present. `platen release rollback` goes there.
    pub fn verified_before(&self) -> Option<&StoredRelease> {
        let present = self.present()?;
        self.releases.iter().rfind(|release| release.is_verified() && present.is_newer_than(release))
    }

    pub fn next_serial(&self) -> i64 {
        let serials = self.releases.iter().map(|release| release.status.serial);
        serials.chain(self.lost.as_ref().map(|lost| lost.serial)).max().unwrap_or(0).saturating_add(1)
    }

    /// The number in the name of the next Release that the owner makes. Two attempts at one release collide there.
    pub fn next_sequence(&self) -> u64 {
        let number = |release: &StoredRelease| release.snapshot.key.name.rsplit('-').next()?.parse::<u64>().ok();
        self.releases.iter().filter_map(number).max().unwrap_or(0).saturating_add(1)
    }

    pub fn put(&mut self, release: StoredRelease) {
        self.lost.take_if(|lost| lost.serial < release.status.serial);
        self.releases.retain(|known| known.id != release.id);
        let place = self.releases.partition_point(|known| known.created_at <= release.created_at);
        self.releases.insert(place, release);
    }

    /// The oldest ones past the limit. The newest stays even if it has failed, so that it is not taken again.
    pub fn surplus(&self, limit: Option<usize>, asked_for: Option<&str>) -> Vec<&StoredRelease> {
        let needed =
            [self.present(), self.last_verified(), self.verified_before(), self.newest(), self.newest_verified()];
        let needed = Vec::from_iter(needed.into_iter().flatten().map(|release| &*release.id).chain(asked_for));
        let count = self.releases.len().saturating_sub(limit.unwrap_or(DEFAULT_LIMIT));
        let unneeded = self.releases.iter().filter(|release| self.lost.is_none() && !needed.contains(&&*release.id));
        unneeded.take(count).collect()
    }

    /// What the owner's status says of the present one. It keeps the clocks that `reported` has for the same move.
    pub fn report(&self, reported: Option<&OwnerRelease>) -> Option<OwnerRelease> {
        let Some(present) = self.present() else { return self.lost.clone() };
        let serial = present.status.serial;
        let same = reported.filter(|reported| reported.id == present.id && reported.serial == serial);
        Some(OwnerRelease {
            id: present.id.clone(),
            made_from: present.made_from.clone(),
            name: present.snapshot.key.name.to_string(),
            serial,
            ..same.cloned().unwrap_or_default()
        })
    }

    /// One that is made while its owner is held on another has never been taken.
    fn taken(&self) -> impl Iterator<Item = &StoredRelease> {
        self.releases.iter().filter(|release| release.status.serial > 0)
    }
}

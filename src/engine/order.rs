//! The order of resources: each after all that it depends on, and otherwise as they are listed.

#[derive(Debug)]
pub struct Order {
    /// The index of each resource in the list, in order. On a cycle, the one that is listed first goes first.
    pub sorted: Vec<usize>,
    /// The first cycle, if there is one. Each of its resources depends on the next, and the last on the first.
    pub cycle: Option<Vec<usize>>,
}

/// `dependencies` has, for each resource, the indexes of those that it depends on.
pub fn sort(dependencies: &[Vec<usize>]) -> Order {
    let count = dependencies.len();
    let mut order = Order { sorted: Vec::with_capacity(count), cycle: None };
    let mut is_placed = vec![false; count];
    let mut first = 0;
    while first < count {
        let awaited = |index: usize| dependencies[index].iter().copied().find(|other| !is_placed[*other]);
        let next = (first..count).find(|index| !is_placed[*index] && awaited(*index).is_none()).unwrap_or_else(|| {
            let cycle = cycle_from(first, awaited);
            let earliest = cycle.iter().copied().min().unwrap_or(first);
            order.cycle.get_or_insert(cycle);
            earliest
        });
        is_placed[next] = true;
        order.sorted.push(next);
        first += is_placed[first..].iter().take_while(|is_placed| **is_placed).count();
    }
    order
}

/// Follows what each resource waits for, until one comes again.
fn cycle_from(start: usize, awaited: impl Fn(usize) -> Option<usize>) -> Vec<usize> {
    let mut walked = Vec::new();
    for index in std::iter::successors(Some(start), |index| awaited(*index)) {
        if let Some(position) = walked.iter().position(|earlier| *earlier == index) {
            return walked.split_off(position);
        }
        walked.push(index);
    }
    walked
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_cycle_is_walked_without_what_only_leads_to_it() {
        let order = sort(&[vec![1], vec![2], vec![3], vec![1], vec![]]);
        assert_eq!((order.sorted, order.cycle), (vec![4, 1, 0, 3, 2], Some(vec![1, 2, 3])));
        assert_eq!(sort(&[vec![0]]).cycle, Some(vec![0]));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        #[test]
        fn each_comes_once_and_after_its_dependencies(
            dependencies in prop::collection::vec(prop::collection::vec(0..7usize, 0..2), 7),
        ) {
            let Order { sorted, cycle } = sort(&dependencies);
            let place = |index: &usize| sorted.iter().position(|it| it == index).unwrap();
            let is_in_order = (0..7).all(|index| dependencies[index].iter().all(|other| place(other) < place(&index)));
            prop_assert_eq!((sorted.len(), is_in_order), (7, cycle.is_none()));
            for (index, next) in cycle.iter().flat_map(|cycle| cycle.iter().zip(cycle.iter().cycle().skip(1))) {
                prop_assert!(dependencies[*index].contains(next));
            }

            let backwards =
                (0..7).map(|index| dependencies[index].iter().copied().filter(|other| *other < index).collect());
            prop_assert_eq!(sort(&Vec::from_iter(backwards)).sorted, Vec::from_iter(0..7));
        }
    }
}

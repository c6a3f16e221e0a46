//! Chooses a sweep's trials.
//!
//! There are more things worth trying than trials, so several share one. Each is a *wish*, which
//! narrows some axes to a part of their values and leaves the others open. In order of worth, a wish
//! joins the first *draft* of a trial that it agrees with, or else starts a new one while there is
//! room. Each draft is then settled by drawing from what it leaves open, and the trials that remain are
//! drawn freely. This is the greedy way of building a covering array.

use std::collections::BTreeSet;

use gputest_loops::random::random_bits;

use super::domain::{Domain, Grid, Point};

/// A range with more values than this is wide. A value that is more steps out is large.
const WIDE: i128 = 1024;
/// A value is small up to this many steps out, and tiny up to the second.
const SMALL: i128 = 33;
const TINY: i128 = 8;
/// A middling value lies this far out, which is past the usual block and tile.
const MIDDLING: [i128; 2] = [257, 1024];
/// The others are drawn so that the product of a trial's values stays within this, or else are tiny.
const VOLUME: i128 = 1 << 18;
/// The side of the tile that all the ranges reach together, by how many of them are wide.
const TILES: [i128; 5] = [256, 256, 256, 128, 32];
/// This many of each range's least values are tried in pairs.
const PAIRED: i128 = 3;
/// One trial in this many is kept for a free draw.
const FREE_SHARE: usize = 8;

/// For each axis, the values that it may take, or `None` if it is open.
type Draft = Vec<Option<Grid>>;

/// About `count` trials, from cheap to dear. There are fewer if the axes have no more combinations,
/// and more if the listed values and those of `always` need them.
pub(super) fn trials(domains: &[Domain], count: usize, key: u64) -> Vec<Point> {
    let mut planner = Planner {
        domains,
        drafts: Vec::new(),
        key,
        draws: 0,
    };
    planner.draft_always();
    let lens = domains.iter().map(|domain| domain.grid.len());
    let combinations = lens.fold(1, i128::saturating_mul);
    let count = count.min(combinations.try_into().unwrap_or(usize::MAX));
    if combinations == count as i128 {
        let choices = domains.iter().map(|domain| domain.grid.values().collect());
        planner.drafts.extend(product(choices.collect()));
    } else {
        planner.draft_every_listed_value();
        planner.grant(planner.chief_wishes(), count);
        let lesser = planner.lesser_wishes();
        planner.grant(lesser, count - count / FREE_SHARE);
    }
    let drafts = std::mem::take(&mut planner.drafts);
    let mut points: BTreeSet<_> = drafts.iter().map(|draft| planner.settle(draft)).collect();
    // Draws repeat themselves where there are few combinations.
    for _ in 0..count.saturating_mul(16) {
        if points.len() >= count {
            break;
        }
        points.insert(planner.settle(&vec![None; domains.len()]));
    }
    let mut points = Vec::from_iter(points);
    points.sort_by_cached_key(|point| volume(domains, point.iter().copied().map(Some)));
    points
}

/// Every way to take one choice for each axis. An axis that has none stays open.
fn product(choices: Vec<Vec<i128>>) -> Vec<Draft> {
    let mut drafts = vec![vec![None; choices.len()]];
    for (axis, values) in choices
        .iter()
        .enumerate()
        .filter(|(_, values)| !values.is_empty())
    {
        let each = |draft: &Draft| {
            Vec::from_iter(values.iter().map(|&value| with(draft.clone(), axis, value)))
        };
        drafts = drafts.iter().flat_map(each).collect();
    }
    drafts
}

fn with(mut draft: Draft, axis: usize, value: i128) -> Draft {
    draft[axis] = Some(Grid::only(value));
    draft
}

/// The product of the magnitudes that are known, of the ranges alone.
fn volume(domains: &[Domain], values: impl Iterator<Item = Option<i128>>) -> i128 {
    let of_ranges = domains
        .iter()
        .zip(values)
        .filter(|(domain, _)| !domain.is_list);
    of_ranges
        .filter_map(|(_, value)| Some(value?.abs() + 1))
        .fold(1, i128::saturating_mul)
}

struct Planner<'a> {
    domains: &'a [Domain],
    drafts: Vec<Draft>,
    key: u64,
    draws: u64,
}

impl Planner<'_> {
    fn axes(&self, is_list: bool) -> impl Iterator<Item = (usize, Grid)> + Clone {
        let all = self.domains.iter().enumerate();
        all.filter(move |(_, domain)| domain.is_list == is_list)
            .map(|(axis, domain)| (axis, domain.grid))
    }

    /// A draft that leaves the lists open, and narrows each range.
    fn sized(&self, narrow: impl Fn(Grid) -> Grid) -> Draft {
        let of = |domain: &Domain| (!domain.is_list).then(|| narrow(domain.grid));
        self.domains.iter().map(of).collect()
    }

    /// Every range has a few elements, so that their values and their order matter.
    fn tiny(&self) -> Draft {
        self.sized(|grid| grid.steps_out(2, TINY))
    }

    /// One range has this value, and none of the others is at its least, which may be an empty size.
    fn led_by(&self, axis: usize, value: i128) -> Draft {
        let far = if value.abs() > WIDE { TINY } else { SMALL };
        with(self.sized(|grid| grid.steps_out(1, far)), axis, value)
    }

    /// The values of `always` are tried in every combination, since a failure may need one of each.
    fn draft_always(&mut self) {
        let choices: Vec<_> = self
            .domains
            .iter()
            .map(|domain| domain.always.clone())
            .collect();
        if choices.iter().any(|values| !values.is_empty()) {
            for draft in product(choices) {
                let filled = draft
                    .into_iter()
                    .zip(self.tiny())
                    .map(|(own, tiny)| own.or(tiny));
                self.drafts.push(filled.collect());
            }
        }
    }

    fn draft_every_listed_value(&mut self) {
        let longest = self.axes(true).map(|(_, list)| list.len()).max();
        for row in 0..longest.unwrap_or(0) {
            let lists = self.axes(true).filter(|(_, list)| list.holds(row));
            self.drafts
                .push(lists.fold(self.tiny(), |draft, (axis, _)| with(draft, axis, row)));
        }
    }

    fn chief_wishes(&self) -> Vec<Draft> {
        let mut wishes = Vec::new();
        let keys: Vec<_> = self
            .axes(false)
            .map(|(axis, range)| (axis, range.key_values()))
            .collect();
        for turn in 0..keys
            .iter()
            .map(|(_, values)| values.len())
            .max()
            .unwrap_or(0)
        {
            let in_turn = keys
                .iter()
                .filter_map(|(axis, values)| Some((*axis, *values.get(turn)?)));
            wishes.extend(in_turn.map(|(axis, value)| self.led_by(axis, value)));
        }
        wishes.extend(self.joint_wishes());
        for (axis, range) in self.axes(false) {
            let mut draft = self.tiny();
            draft[axis] = Some(middling(range));
            for (listed, list) in self.axes(true) {
                wishes.extend(
                    list.values()
                        .map(|value| with(draft.clone(), listed, value)),
                );
            }
        }
        wishes.extend(self.pairs(false, PAIRED));
        wishes.extend(self.pairs(true, SMALL));
        wishes
    }

    /// Some faults need every size to be a multiple of a tile at once, or every size to be past one. The
    /// tile is as large as the number of wide ranges allows.
    fn joint_wishes(&self) -> [Draft; 3] {
        let wide = self
            .axes(false)
            .filter(|(_, range)| range.len() > WIDE)
            .count();
        let tile = TILES.get(wide).copied().unwrap_or(TINY);
        let near = |range: Grid, [first, last]: [i128; 2]| Grid {
            first: range.nearest(first + range.step / 2),
            last: range.nearest(last + range.step / 2),
            ..range
        };
        let past = |range| near(range, [tile + 1, tile + tile / 8]);
        let aligned = |range: Grid| {
            let fitting = range.last.max(1).min(tile);
            Grid::only(range.nearest(1 << fitting.ilog2()))
        };
        let at_its_end = |range: Grid| match range.len() {
            ..=WIDE => Grid::only(range.far_end()),
            _ => past(range),
        };
        [
            self.sized(aligned),
            self.sized(at_its_end),
            self.sized(past),
        ]
    }

    /// For each two lists or each two ranges, every pair of their `count` least values.
    fn pairs(&self, is_list: bool, count: i128) -> Vec<Draft> {
        let mut wishes = Vec::new();
        for (one, one_grid) in self.axes(is_list) {
            for (other, other_grid) in self.axes(is_list).filter(|&(other, _)| other > one) {
                for value in one_grid.steps_out(0, count - 1).values() {
                    let draft = with(self.sized(|grid| grid.steps_out(1, SMALL)), one, value);
                    let others = other_grid.steps_out(0, count - 1).values();
                    wishes.extend(others.map(|value| with(draft.clone(), other, value)));
                }
            }
        }
        wishes
    }

    /// The favoured values, in an order that changes with the seed.
    fn lesser_wishes(&mut self) -> Vec<Draft> {
        let mut wishes = Vec::new();
        for (axis, range) in self.axes(false) {
            wishes.extend(
                range
                    .favoured_values()
                    .into_iter()
                    .map(|value| self.led_by(axis, value)),
            );
        }
        wishes.sort_by_cached_key(|_| self.below(u64::MAX.into()));
        wishes
    }

    fn grant(&mut self, wishes: Vec<Draft>, room: usize) {
        for wish in wishes {
            if self.drafts.len() >= room {
                return;
            }
            let joined = |(index, draft): (usize, &Draft)| {
                let both = draft.iter().zip(&wish).map(|pair| match pair {
                    (Some(own), Some(wished)) => own.meet(*wished).map(Some),
                    (own, wished) => Some(own.or(*wished)),
                });
                Some((index, both.collect::<Option<Draft>>()?))
            };
            match self.drafts.iter().enumerate().find_map(joined) {
                Some((index, draft)) => self.drafts[index] = draft,
                None => self.drafts.push(wish),
            }
        }
    }

    /// Draws each axis in turn, from a random one on, within the volume that the earlier ones leave.
    fn settle(&mut self, draft: &Draft) -> Point {
        let mut values = vec![None; draft.len()];
        let start = self.below(draft.len() as i128) as usize;
        for axis in (start..draft.len()).chain(0..start) {
            let Domain { grid, is_list, .. } = self.domains[axis];
            let room = VOLUME / volume(self.domains, values.iter().copied()) / grid.step;
            values[axis] = Some(match draft[axis] {
                None if is_list => self.below(grid.len()),
                Some(part) => self.draw(part),
                None => {
                    let is_large =
                        |value: &Option<i128>| value.is_some_and(|value| value.abs() > WIDE);
                    let is_first = !self.axes(false).any(|(other, _)| values[other].is_some());
                    match () {
                        () if is_first => self.draw(grid),
                        () if values.iter().any(is_large) => {
                            self.draw(grid.steps_out(0, room.clamp(TINY, SMALL)))
                        }
                        () => self.draw(grid.steps_out(0, room.clamp(TINY, WIDE - 1))),
                    }
                }
            });
        }
        values.into_iter().flatten().collect()
    }

    /// A favoured value, or else any, with each order of magnitude as likely as the next.
    fn draw(&mut self, grid: Grid) -> i128 {
        if grid.len() <= TINY {
            return grid.at(self.below(grid.len()));
        }
        if self.below(3) == 0 {
            let favoured = grid.favoured_values();
            return favoured[self.below(favoured.len() as i128) as usize];
        }
        let bits = i128::from(grid.len().ilog2()) + 1;
        let radius = (TINY << self.below(bits - 2)) * grid.step;
        let near = Grid {
            first: grid.nearest(grid.origin() - radius),
            last: grid.nearest(grid.origin() + radius),
            ..grid
        };
        near.at(self.below(near.len()))
    }

    fn below(&mut self, count: i128) -> i128 {
        self.draws += 1;
        i128::from(random_bits(self.key, self.draws)) % count
    }
}

/// The middling values of a range, or its upper half if it is too short for those.
fn middling(range: Grid) -> Grid {
    let [near, far] = MIDDLING.map(|distance| distance / range.step + i128::from(range.step > 1));
    if range.reach() >= near {
        range.steps_out(near, far)
    } else {
        range.steps_out(range.reach() / 2 + 1, far)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn range(first: i128, last: i128, step: i128) -> Domain {
        Domain {
            grid: Grid { first, last, step },
            is_list: false,
            always: Vec::new(),
        }
    }

    fn list(len: i128) -> Domain {
        Domain {
            is_list: true,
            ..range(0, len - 1, 1)
        }
    }

    #[test]
    fn rows_columns_and_twelve_patterns_get_all_that_is_promised() {
        for key in 0..50 {
            let points = trials(&[range(0, 70_000, 1), range(1, 4096, 1), list(12)], 64, key);
            let has = |is_it: &dyn Fn(&Point) -> bool| points.iter().any(is_it);
            assert_eq!(points.len(), 64);
            for rows in [
                0, 1, 31, 32, 33, 1023, 1024, 1025, 65_535, 65_536, 65_537, 70_000,
            ] {
                assert!(has(&|point| point[0] == rows), "{rows} rows");
            }
            for columns in [1, 31, 32, 33, 1023, 1024, 1025, 4096] {
                assert!(
                    has(&|point| point[1] == columns && point[0] > 0),
                    "{columns} columns"
                );
            }
            for (rows, columns) in
                (0..3).flat_map(|rows| (1..4).map(move |columns| (rows, columns)))
            {
                assert!(
                    has(&|point| point[..2] == [rows, columns]),
                    "{rows} by {columns}"
                );
            }
            for (pattern, axis) in (0..12).flat_map(|pattern| [(pattern, 0), (pattern, 1)]) {
                for sizes in [2..=9, 257..=1025] {
                    assert!(has(
                        &|point| point[2] == pattern && sizes.contains(&point[axis])
                    ));
                }
            }
            assert!(points.iter().all(|point| point[0] * point[1] < 1 << 20));
            assert!(points.is_sorted_by_key(|point| (point[0] + 1) * (point[1] + 1)));
        }
    }

    #[test]
    fn one_range_gets_every_power_of_two_with_its_neighbours() {
        let points = trials(&[range(0, 70_000, 1)], 64, 0);
        for value in (1..=16).flat_map(|exponent| [-1, 0, 1].map(|offset| (1 << exponent) + offset))
        {
            assert!(points.contains(&vec![value]), "{value}");
        }
    }

    #[test]
    fn three_sizes_are_all_aligned_once_and_all_past_a_tile_once() {
        for key in 0..20 {
            let points = trials(&vec![range(1, 4096, 1); 3], 64, key);
            assert!(points.contains(&vec![128; 3]));
            assert!(
                points
                    .iter()
                    .any(|point| point.iter().all(|&size| size > 128))
            );
        }
    }

    #[test]
    fn few_combinations_are_all_tried_once() {
        let points = trials(&[range(-1, 3, 2), list(2)], 64, 0);
        assert_eq!(points, [[-1, 0], [-1, 1], [1, 0], [1, 1], [3, 0], [3, 1]]);
    }

    fn any_domain() -> impl Strategy<Value = Domain> {
        let grid = (-3000..3000_i128, 0..18_u32, 1..20_i128);
        let always = prop::collection::vec(-5000..5000_i128, 0..3);
        let ranges = (grid, always).prop_map(|((first, bits, step), always)| Domain {
            always,
            ..range(first, first + (step << bits) - step, step)
        });
        prop_oneof![
            ranges,
            (1..80_i128).prop_map(list),
            Just(range(i64::MIN.into(), u64::MAX.into(), 1))
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_value_is_allowed_and_every_required_one_is_there(
            domains in prop::collection::vec(any_domain(), 1..4),
            count in 1..100_usize,
            key: u64,
        ) {
            let points = trials(&domains, count, key);
            for (axis, domain) in domains.iter().enumerate() {
                let taken: BTreeSet<_> = points.iter().map(|point| point[axis]).collect();
                prop_assert!(taken.iter().all(|value| domain.grid.holds(*value) || domain.always.contains(value)));
                prop_assert!(domain.always.iter().all(|value| taken.contains(value)));
                prop_assert!(!domain.is_list || taken.len() as i128 == domain.grid.len());
            }
        }
    }
}

//! Finds the least values at which a trial still fails.
//!
//! A failure need not hold for every size above the first: it may need an odd one, a partial tile or
//! whole ones. So each axis first tries its favoured values and its divisors, from the least up. Then,
//! for each of several strides, it tries one stride less, and if that fails too it bisects among the
//! values at that stride. The axes take turns until none gets smaller.

use std::collections::BTreeSet;

use super::domain::{Domain, Grid, Point};

/// In steps of the range.
const STRIDES: [i128; 9] = [1, 2, 3, 4, 8, 16, 32, 64, 128];

const MOST_DIVISOR: i128 = 4096;

/// `fails` runs a trial, and is asked about each at most once. The last trial for which it says yes is
/// the result.
pub(super) fn shrink(domains: &[Domain], start: Point, fails: &mut dyn FnMut(&Point) -> bool) {
    let mut shrinker = Shrinker {
        best: start,
        passed: BTreeSet::new(),
        fails,
    };
    loop {
        let before = shrinker.best.clone();
        for (axis, domain) in domains.iter().enumerate() {
            shrinker.along(axis, domain);
        }
        if shrinker.best == before {
            return;
        }
    }
}

struct Shrinker<'a> {
    best: Point,
    passed: BTreeSet<Point>,
    fails: &'a mut dyn FnMut(&Point) -> bool,
}

impl Shrinker<'_> {
    /// Moves an axis to a value, if that is smaller and fails too.
    fn takes(&mut self, axis: usize, value: i128) -> bool {
        let mut point = self.best.clone();
        point[axis] = value;
        if value.abs() >= self.best[axis].abs() || self.passed.contains(&point) {
            return false;
        }
        let fails = (self.fails)(&point);
        if fails {
            self.best = point;
        } else {
            self.passed.insert(point);
        }
        fails
    }

    fn along(&mut self, axis: usize, &Domain { grid, is_list, .. }: &Domain) {
        if is_list {
            grid.values().any(|value| self.takes(axis, value));
            return;
        }
        let mut candidates = grid.favoured_values();
        let best = self.best[axis];
        let divisors =
            (1..MOST_DIVISOR).filter(|divisor| best % divisor == 0 && grid.holds(*divisor));
        candidates.extend(divisors);
        candidates.sort_by_key(|value| value.abs());
        // A value of `always` may lie off the grid.
        candidates.push(grid.nearest(self.best[axis]));
        candidates.into_iter().any(|value| self.takes(axis, value));
        if grid.holds(self.best[axis]) {
            for stride in STRIDES {
                self.bisect(axis, grid, stride * grid.step);
            }
        }
    }

    fn bisect(&mut self, axis: usize, grid: Grid, stride: i128) {
        let start = self.best[axis];
        let distance = start - grid.origin();
        let inwards = |strides| start - strides * stride * distance.signum();
        // It fails this many strides inwards, and is taken to pass at the second count.
        let (mut failing, mut passing) = (1, distance.abs() / stride + 1);
        if passing == 1 || !self.takes(axis, inwards(1)) {
            return;
        }
        while passing - failing > 1 {
            let middle = failing.midpoint(passing);
            if self.takes(axis, inwards(middle)) {
                failing = middle;
            } else {
                passing = middle;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn least(grid: Grid, start: &[i128], fails: impl Fn(&Point) -> bool) -> Point {
        let domain = Domain {
            grid,
            is_list: false,
            always: Vec::new(),
        };
        let (mut least, mut runs) = (start.to_vec(), 0);
        assert!(fails(&least));
        shrink(&vec![domain; start.len()], start.to_vec(), &mut |point| {
            runs += 1;
            fails(point).then(|| least = point.clone()).is_some()
        });
        assert!(runs < 150 * start.len(), "{runs}");
        least
    }

    const SIZES: Grid = Grid {
        first: 0,
        last: 70_000,
        step: 1,
    };

    #[test]
    fn every_threshold_is_found() {
        for threshold in (0..1100).chain([50_000, 65_536, 69_999]) {
            assert_eq!(least(SIZES, &[69_999], |n| n[0] >= threshold), [threshold]);
        }
    }

    #[test]
    fn so_is_one_that_needs_a_remainder_or_a_multiple() {
        for threshold in (0..600).step_by(7) {
            for divisor in [2, 4, 32] {
                for needs_a_multiple in [false, true] {
                    let fails = |n: i128| n >= threshold && (n % divisor == 0) == needs_a_multiple;
                    let start = if needs_a_multiple { 4096 } else { 4097 };
                    let want = (0..).find(|&n| fails(n)).unwrap();
                    assert_eq!(
                        least(SIZES, &[start], |n| fails(n[0])),
                        [want],
                        "{threshold} {divisor}"
                    );
                }
            }
        }
    }

    #[test]
    fn and_one_that_needs_a_multiple_of_an_odd_tile() {
        assert_eq!(
            least(SIZES, &[28_896], |n| n[0] > 0 && n[0] % 96 == 0),
            [96]
        );
    }

    #[test]
    fn each_axis_shrinks_towards_zero_and_stays_on_its_grid() {
        let grid = Grid {
            first: -1001,
            last: 999,
            step: 8,
        };
        assert_eq!(
            least(grid, &[-1001, 999], |n| n[0] < -300 && n[1] > 200),
            [-305, 207]
        );
    }
}

//! The values that a swept axis may take, as numbers. A listed value goes by its place in the list.

/// One number for each swept axis.
pub(super) type Point = Vec<i128>;

/// The integers from `first` to `last` that lie a whole number of steps from `first`, as `last` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Grid {
    pub first: i128,
    pub last: i128,
    pub step: i128,
}

#[derive(Clone, Debug)]
pub(super) struct Domain {
    pub grid: Grid,
    pub is_list: bool,
    /// They may lie off the grid.
    pub always: Vec<i128>,
}

/// The sizes at which CUDA changes: a warp, a block, and a grid's second dimension.
const THRESHOLDS: [i128; 3] = [32, 1024, 65_536];

impl Grid {
    pub fn only(value: i128) -> Self {
        Self {
            first: value,
            last: value,
            step: 1,
        }
    }

    pub fn len(self) -> i128 {
        (self.last - self.first) / self.step + 1
    }

    pub fn at(self, index: i128) -> i128 {
        self.first + index * self.step
    }

    pub fn values(self) -> impl Iterator<Item = i128> {
        (0..self.len()).map(move |index| self.at(index))
    }

    pub fn holds(self, value: i128) -> bool {
        self.nearest(value) == value
    }

    pub fn nearest(self, value: i128) -> i128 {
        let offset = value.clamp(self.first, self.last) - self.first;
        self.at((offset + self.step / 2) / self.step)
    }

    /// The value nearest to zero, which is taken to be the cheapest.
    pub fn origin(self) -> i128 {
        self.nearest(0)
    }

    pub fn far_end(self) -> i128 {
        if -self.first > self.last {
            self.first
        } else {
            self.last
        }
    }

    /// The steps from the origin to the far end.
    pub fn reach(self) -> i128 {
        (self.far_end() - self.origin()).abs() / self.step
    }

    /// The part that lies from `near` to `far` steps out from the origin, or else the far end.
    pub fn steps_out(self, near: i128, far: i128) -> Self {
        let step = (self.far_end() - self.origin()).signum() * self.step;
        let [near, far] = [near, far].map(|steps| self.origin() + steps.min(self.reach()) * step);
        Self {
            first: near.min(far),
            last: near.max(far),
            step: self.step,
        }
    }

    /// The values that two parts of one grid share.
    pub fn meet(self, other: Self) -> Option<Self> {
        match (self.len(), other.len()) {
            (1, _) => other.holds(self.first).then_some(self),
            (_, 1) => self.holds(other.first).then_some(other),
            _ => {
                let (first, last) = (self.first.max(other.first), self.last.min(other.last));
                (first <= last).then_some(Self {
                    first,
                    last,
                    ..self
                })
            }
        }
    }

    /// Its ends, the values round zero, and those round each of CUDA's thresholds.
    pub fn key_values(self) -> Vec<i128> {
        let mut values = vec![self.first, self.last];
        for centre in [0].into_iter().chain(THRESHOLDS) {
            values.extend(self.round(centre));
        }
        values
    }

    /// The key values, the powers of two and their neighbours, and the neighbours of its ends. The
    /// least magnitude comes first.
    pub fn favoured_values(self) -> Vec<i128> {
        let greatest = self.far_end().abs() + self.step;
        let powers = (1..)
            .map(|exponent| 1 << exponent)
            .take_while(|&power| power <= greatest);
        let centres = powers
            .flat_map(|power: i128| [power, -power])
            .chain([self.first, self.last]);
        let mut values: Vec<_> = centres.flat_map(|centre| self.round(centre)).collect();
        values.extend(self.key_values());
        values.sort_by_key(|&value| (value.abs(), value));
        values.dedup();
        values
    }

    /// The values within a step of `centre`.
    fn round(self, centre: i128) -> impl Iterator<Item = i128> {
        let values = [0, 1, -1].map(|steps| self.nearest(centre) + steps * self.step);
        let is_near = move |&value: &i128| self.holds(value) && (value - centre).abs() <= self.step;
        values.into_iter().filter(is_near)
    }
}

//! A `sweep(..)`, with the values of the user's own type.

use std::cell::Cell;
use std::fmt::Debug;
use std::ops::{Range, RangeInclusive};

use super::domain::{Domain, Grid};

/// A swept axis. It holds the value of the trial that is running.
pub struct Swept<T> {
    name: &'static str,
    values: Values<T>,
    step: Option<i128>,
    always: Vec<T>,
    current: Cell<i128>,
}

/// What a `sweep` was given.
pub enum Values<T> {
    /// The integers from one to another, both included.
    Range {
        /// The two.
        ends: [i128; 2],
        /// Takes an integer to the user's type.
        narrow: fn(i128) -> T,
        /// The reverse.
        widen: fn(&T) -> i128,
    },
    /// Any values.
    List(Vec<T>),
}

/// What can be swept.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be swept for a parameter of type `{T}`",
    note = "`sweep` takes a range of integers, or an array, a slice or a `Vec`"
)]
pub trait Sweepable<T> {
    /// Its values.
    fn values(self) -> Values<T>;
}

/// An integer that an `i128` can hold.
pub trait Count: Copy + TryFrom<i128> + TryInto<i128> {}

macro_rules! counts {
    ($($type:ty),*) => {$(impl Count for $type {})*};
}

counts!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

/// The same integer.
pub fn widen<T: Count>(value: &T) -> i128 {
    (*value).try_into().ok().expect("it has at most 64 bits")
}

fn range<T: Count>(ends: [i128; 2]) -> Values<T> {
    Values::Range {
        ends,
        narrow: |value| T::try_from(value).ok().expect("it lies in the range"),
        widen,
    }
}

#[diagnostic::do_not_recommend]
impl<T: Count> Sweepable<T> for Range<T> {
    fn values(self) -> Values<T> {
        range([widen(&self.start), widen(&self.end) - 1])
    }
}

#[diagnostic::do_not_recommend]
impl<T: Count> Sweepable<T> for RangeInclusive<T> {
    fn values(self) -> Values<T> {
        range([self.start(), self.end()].map(widen))
    }
}

macro_rules! lists {
    ($($list:ty $(where const $len:ident)?),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Clone $(, const $len: usize)?> Sweepable<T> for $list {
            fn values(self) -> Values<T> {
                Values::List(self.to_vec())
            }
        }
    )*};
}

lists!([T; N] where const N, &[T; N] where const N, &[T], Vec<T>);

impl<T: Clone + Debug> Swept<T> {
    /// The arguments are those of `sweep`.
    pub fn new(
        name: &'static str,
        values: impl Sweepable<T>,
        step: Option<i128>,
        always: impl Sweepable<T>,
    ) -> Self {
        let always = match always.values() {
            Values::List(values) => values,
            Values::Range { ends, narrow, .. } => (ends[0]..=ends[1]).map(narrow).collect(),
        };
        Self {
            name,
            values: values.values(),
            step,
            always,
            current: Cell::new(0),
        }
    }

    /// The value in this trial.
    pub fn current(&self) -> T {
        self.at(self.current.get())
    }

    /// The values of `always` follow those of a list.
    fn at(&self, number: i128) -> T {
        match &self.values {
            Values::Range { narrow, .. } => narrow(number),
            Values::List(values) => {
                let index = number as usize;
                values
                    .get(index)
                    .unwrap_or_else(|| &self.always[index - values.len()])
                    .clone()
            }
        }
    }
}

/// A [`Swept`] of any type.
pub trait SweptAxis {
    /// The name of its parameter.
    fn name(&self) -> &'static str;

    /// Its values as numbers, or why it has none.
    #[allow(private_interfaces, reason = "only the harness calls it")]
    fn domain(&self) -> Result<Domain, &'static str>;

    /// Makes a value the current one.
    fn set(&self, number: i128);

    /// A value, as `Debug` writes it.
    fn text(&self, number: i128) -> String;
}

impl<T: Clone + Debug> SweptAxis for Swept<T> {
    fn name(&self) -> &'static str {
        self.name
    }

    #[allow(private_interfaces, reason = "only the harness calls it")]
    fn domain(&self) -> Result<Domain, &'static str> {
        let (is_list, [first, last], always) = match &self.values {
            Values::Range { ends, widen, .. } => {
                (false, *ends, self.always.iter().map(widen).collect())
            }
            Values::List(values) => {
                let len = values.len() as i128;
                (
                    true,
                    [0, len - 1],
                    (len..).take(self.always.len()).collect(),
                )
            }
        };
        let step = match self.step {
            _ if last < first => return Err("it has no values"),
            Some(_) if is_list => return Err("a list has no `step`"),
            Some(..=0) => return Err("its `step` is below 1"),
            step => step.unwrap_or(1),
        };
        let last = last - (last - first) % step;
        Ok(Domain {
            grid: Grid { first, last, step },
            is_list,
            always,
        })
    }

    fn set(&self, number: i128) {
        self.current.set(number);
    }

    fn text(&self, number: i128) -> String {
        format!("{:?}", self.at(number))
    }
}

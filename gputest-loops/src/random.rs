//! Random values as a pure function of their place in a stream, so the host and a device agree.
//!
//! The runtime's `kernels/fill.cu` computes the same uniform values. Users store what a seed gives,
//! so none of this arithmetic may change.

use std::f64::consts::TAU;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::dtype::Dtype;

/// Number `position` of the stream `key`: the SplitMix64 generator, entered at any point.
#[inline]
pub fn random_bits(key: u64, position: u64) -> u64 {
    let x = key.wrapping_add(position.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// A value in [0, 1), from the upper 52 of `bits`.
#[inline]
pub(crate) fn fraction(bits: u64) -> f64 {
    f64::from_bits(bits >> 12 | 1f64.to_bits()) - 1.0
}

/// A value below `count`, where 0 stands for 2^64.
#[inline]
pub(crate) fn below(bits: u64, count: u64) -> u64 {
    if count == 0 {
        bits
    } else {
        (u128::from(bits).wrapping_mul(count.into()) >> 64) as u64
    }
}

/// The Box-Muller transform of two random words. It uses libm because the system's functions differ
/// between machines.
pub(crate) fn standard_normal(length: u64, angle: u64) -> f64 {
    (-2.0 * libm::log(1.0 - fraction(length))).sqrt() * libm::cos(TAU * fraction(angle))
}

/// What the driver's cuRAND draws from.
#[derive(Clone, Copy, Debug)]
pub enum Distribution {
    Bits,
    /// Uniform, above 0 and up to 1.
    UpToOne,
    Normal {
        mean: f64,
        deviation: f64,
    },
    /// The exponential of a normal value.
    LogNormal {
        mean: f64,
        deviation: f64,
    },
}

impl Distribution {
    /// Fills `bytes` with the values of the stream `key`, from `position` on.
    pub fn write(self, dtype: Dtype, key: u64, position: u64, bytes: &mut [u8]) {
        for index in 0..bytes.len() / dtype.size() {
            let word = random_bits(key, position.wrapping_add(index as u64));
            let normal = |mean, deviation: f64| {
                mean + deviation * standard_normal(word, random_bits(word, 0))
            };
            let bits = match self {
                Self::Bits => word & dtype.mask(),
                Self::UpToOne => dtype.round(1.0 - fraction(word)),
                Self::Normal { mean, deviation } => dtype.round(normal(mean, deviation)),
                Self::LogNormal { mean, deviation } => {
                    dtype.round(libm::exp(normal(mean, deviation)))
                }
            };
            dtype.store(bytes, index, bits);
        }
    }
}

/// How random bits become a value of one type.
#[derive(Clone, Copy, Debug)]
pub enum Spread {
    /// `first` and the `count - 1` integers after it, in two's complement. A count of 0 stands for
    /// 2^64.
    Integers { first: u64, count: u64 },
    /// The reals within `radius` of `centre`, held between `first` and `last`, which are values of
    /// the type.
    Reals {
        centre: f64,
        radius: f64,
        first: f64,
        last: f64,
    },
}

/// One draw from a stream: which values, and where they start.
#[derive(Clone, Copy, Debug)]
pub struct Uniform {
    pub dtype: Dtype,
    pub spread: Spread,
    pub key: u64,
    pub position: u64,
}

impl Uniform {
    /// Fills `bytes` with the draw's first values.
    pub fn write(&self, bytes: &mut [u8]) {
        // A constant type lets each loop fold its rounding and its store.
        match self.dtype {
            Dtype::F32 => self.write_as(Dtype::F32, bytes),
            Dtype::F16 => self.write_as(Dtype::F16, bytes),
            Dtype::BF16 => self.write_as(Dtype::BF16, bytes),
            dtype => self.write_as(dtype, bytes),
        }
    }

    #[inline(always)]
    fn write_as(&self, dtype: Dtype, bytes: &mut [u8]) {
        for index in 0..bytes.len() / dtype.size() {
            let bits = random_bits(self.key, self.position.wrapping_add(index as u64));
            let value = match self.spread {
                Spread::Integers { first, count } => first.wrapping_add(below(bits, count)),
                Spread::Reals {
                    centre,
                    radius,
                    first,
                    last,
                } => {
                    let real = centre + radius * (2.0 * fraction(bits) - 1.0);
                    let above_first = if real < first { first } else { real };
                    dtype.round(if above_first > last {
                        last
                    } else {
                        above_first
                    })
                }
            };
            dtype.store(bytes, index, value);
        }
    }
}

/// A stream of random words, which every draw advances.
#[derive(Debug)]
pub struct RandomStream {
    key: u64,
    position: AtomicU64,
}

impl RandomStream {
    pub fn new(key: u64) -> Self {
        Self {
            key,
            position: AtomicU64::new(0),
        }
    }

    pub fn key(&self) -> u64 {
        self.key
    }

    /// Takes `n` uniform values, for the host or a device to write.
    pub fn uniform(&self, dtype: Dtype, spread: Spread, n: usize) -> Uniform {
        Uniform {
            dtype,
            spread,
            key: self.key,
            position: self.advance(n),
        }
    }

    /// The bits of `n` values from a normal distribution, held within the type's finite limits.
    pub fn normal(&self, dtype: Dtype, n: usize, mean: f64, deviation: f64) -> Vec<u64> {
        let value = |(length, angle)| {
            let standard = standard_normal(length, angle);
            dtype.round((mean + deviation * standard).clamp(-dtype.max(), dtype.max()))
        };
        self.words(n).zip(self.words(n)).map(value).collect()
    }

    /// The bits of `n` whole numbers from `first` to `last`.
    pub fn integers(&self, dtype: Dtype, n: usize, first: i128, last: i128) -> Vec<u64> {
        self.words(n)
            .map(|bits| dtype.round(first as f64 + below(bits, (last - first + 1) as u64) as f64))
            .collect()
    }

    /// `values` in a random order, by the Fisher-Yates shuffle.
    pub fn shuffled(&self, mut values: Vec<u64>) -> Vec<u64> {
        for (index, bits) in self.words(values.len()).enumerate() {
            values.swap(index, below(bits, index as u64 + 1) as usize);
        }
        values
    }

    /// `n` of `choices` in a random order, each as often as any other, give or take one.
    pub fn evenly_from(&self, choices: Vec<u64>, n: usize) -> Vec<u64> {
        let once = self.shuffled(choices);
        self.shuffled(once.into_iter().cycle().take(n).collect())
    }

    pub(crate) fn words(&self, n: usize) -> impl Iterator<Item = u64> + use<> {
        let key = self.key;
        let start = self.advance(n);
        (0..n as u64).map(move |index| random_bits(key, start.wrapping_add(index)))
    }

    fn advance(&self, n: usize) -> u64 {
        self.position.fetch_add(n as u64, Ordering::Relaxed)
    }
}

//! Operations along one axis.

use crate::dtype::Dtype;

/// How values are combined. A NaN among them gives a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// Their product.
    Product,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

impl Reduction {
    /// Its result for no values of a type.
    fn identity(self, dtype: Dtype) -> f64 {
        match self {
            Self::Min if !dtype.is_float() => dtype.integer_limits().1 as f64,
            Self::Max if !dtype.is_float() => dtype.integer_limits().0 as f64,
            Self::Sum => 0.0,
            Self::Product => 1.0,
            Self::Min => f64::INFINITY,
            Self::Max => f64::NEG_INFINITY,
        }
    }

    fn combine(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Sum => a + b,
            Self::Product => a * b,
            _ if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }

    fn of(self, values: &[f64]) -> f64 {
        values
            .iter()
            .fold(self.identity(Dtype::F64), |total, &value| {
                self.combine(total, value)
            })
    }
}

/// The lines of an array that run along one axis.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub count: usize,
    pub len: usize,
    /// The elements from one value of a lane to the next.
    pub stride: usize,
}

impl Lanes {
    fn indices(self, lane: usize) -> impl Iterator<Item = usize> {
        let start = lane / self.stride * self.len * self.stride + lane % self.stride;
        (0..self.len).map(move |place| start + place * self.stride)
    }

    fn read(self, values: &[f64], lane: usize) -> Vec<f64> {
        self.indices(lane).map(|index| values[index]).collect()
    }

    fn changed(self, values: &[f64], change: impl Fn(&mut [f64])) -> Vec<f64> {
        let mut results = vec![0.0; values.len()];
        for lane in 0..self.count {
            let mut own = self.read(values, lane);
            change(&mut own);
            self.indices(lane)
                .zip(own)
                .for_each(|(index, value)| results[index] = value);
        }
        results
    }

    pub fn softmax(self, values: &[f64]) -> Vec<f64> {
        self.changed(values, softmax)
    }

    pub fn reduce(self, values: &[f64], reduction: Reduction, dtype: Dtype) -> Vec<f64> {
        if self.len == 0 {
            return vec![reduction.identity(dtype); self.count];
        }
        (0..self.count)
            .map(|lane| reduction.of(&self.read(values, lane)))
            .collect()
    }

    pub fn argmax(self, values: &[f64]) -> Vec<f64> {
        let of_lane = |lane| {
            let own = self.read(values, lane);
            let greatest = Reduction::Max.of(&own);
            let place = own
                .iter()
                .position(|&value| value == greatest || value.is_nan());
            place.unwrap_or(0) as f64
        };
        (0..self.count).map(of_lane).collect()
    }

    pub fn inclusive_scan(self, values: &[f64], reduction: Reduction) -> Vec<f64> {
        self.changed(values, |lane| {
            for place in 1..lane.len() {
                lane[place] = reduction.combine(lane[place - 1], lane[place]);
            }
        })
    }

    pub fn exclusive_scan(self, values: &[f64], reduction: Reduction, dtype: Dtype) -> Vec<f64> {
        self.changed(values, |lane| {
            let mut total = reduction.identity(dtype);
            for value in lane {
                (*value, total) = (total, reduction.combine(total, *value));
            }
        })
    }
}

/// It uses libm, so that a table of tolerances is the same on every machine.
pub(super) fn softmax(values: &mut [f64]) {
    let greatest = Reduction::Max.of(values);
    values
        .iter_mut()
        .for_each(|value| *value = libm::exp(*value - greatest));
    let sum = Reduction::Sum.of(values);
    values.iter_mut().for_each(|value| *value /= sum);
}

/// Layer normalisation of each row if there is a bias, and otherwise RMS normalisation.
pub fn normalise(mut values: Vec<f64>, weight: &[f64], bias: Option<&[f64]>, eps: f64) -> Vec<f64> {
    let len = weight.len() as f64;
    for row in values.chunks_mut(weight.len().max(1)) {
        let mean = bias.map_or(0.0, |_| Reduction::Sum.of(row) / len);
        let squares: f64 = row.iter().map(|value| (value - mean).powi(2)).sum();
        let deviation = (squares / len + eps).sqrt();
        for (place, value) in row.iter_mut().enumerate() {
            *value =
                (*value - mean) / deviation * weight[place] + bias.map_or(0.0, |bias| bias[place]);
        }
    }
    values
}

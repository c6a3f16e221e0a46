//! ndarray's arrays as test data, and as sides of a check. On a device they are in row-major order.

pub mod reference;

use std::borrow::Cow;

use gputest_loops::data_pattern::DataPattern;
use ndarray::{Array, ArrayBase, ArrayD, ArrayRef, Data, Dimension, IntoDimension};

use crate::base::error::{Error, ErrorKind};
use crate::base::test_state::raise;
use crate::check::{Operand, Pieces};
use crate::data::element::{DeviceValue, Element, Numeric};
use crate::data::files::HostTensor;
use crate::data::{Bounds, Rng};
use crate::gpu::Gpu;
use crate::gpu::buffer::{Buffer, View};

/// The elements in row-major order, which are copied only if they do not lie so.
fn row_major<T: Clone, D: Dimension>(array: &ArrayRef<T, D>) -> Cow<'_, [T]> {
    match array.as_slice() {
        Some(values) => values.into(),
        None => array.iter().cloned().collect(),
    }
}

/// Fails the test with a message about shapes.
#[track_caller]
fn refuse(message: String) -> ! {
    raise(Error::new(ErrorKind::Argument, message))
}

#[track_caller]
fn shaped<T, D: Dimension>(shape: D, values: Vec<T>) -> Array<T, D> {
    let len = values.len();
    match Array::from_shape_vec(shape.clone(), values) {
        Ok(array) => array,
        Err(_) => refuse(format!(
            "{len} elements do not have the shape {:?}",
            shape.slice()
        )),
    }
}

/// A count that overflows is more than any host has room for.
fn len_of(shape: &impl Dimension) -> usize {
    shape.size_checked().unwrap_or(usize::MAX)
}

#[diagnostic::do_not_recommend]
impl<T: Numeric, D: Dimension> Operand for ArrayRef<T, D> {
    type Item = T;

    fn pieces(&self) -> Pieces<'_> {
        let bytes = match row_major(self) {
            Cow::Borrowed(values) => bytemuck::cast_slice::<T, u8>(values).into(),
            Cow::Owned(values) => bytemuck::cast_slice::<T, u8>(&values).to_vec().into(),
        };
        Pieces::shaped(bytes, self.shape())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Numeric, S: Data<Elem = T>, D: Dimension> Operand for ArrayBase<S, D, T> {
    type Item = T;

    fn pieces(&self) -> Pieces<'_> {
        ArrayRef::pieces(self)
    }
}

impl Gpu {
    /// A buffer that holds the elements of an array or a view, in row-major order.
    ///
    /// # Panics
    ///
    /// If the device has too little memory.
    #[must_use]
    #[track_caller]
    pub fn upload_array<T: DeviceValue, D: Dimension>(&self, array: &ArrayRef<T, D>) -> Buffer<T> {
        self.upload(&row_major(array))
    }
}

impl<T: DeviceValue> View<T> {
    /// The values, as an array of this shape in row-major order.
    ///
    /// # Panics
    ///
    /// If the shape has another number of elements, or the device fails.
    #[must_use]
    #[track_caller]
    pub fn to_array<S: IntoDimension>(&self, shape: S) -> Array<T, S::Dim> {
        shaped(shape.into_dimension(), self.to_vec())
    }
}

impl Rng {
    /// The values of [`uniform`](Self::uniform), as an array.
    ///
    /// # Panics
    ///
    /// If the range holds no finite value of `T`, or the host has too little memory.
    #[must_use]
    #[track_caller]
    pub fn uniform_array<T: Numeric, S: IntoDimension>(
        &self,
        shape: S,
        range: impl Bounds,
    ) -> Array<T, S::Dim> {
        let shape = shape.into_dimension();
        shaped(shape.clone(), self.uniform(len_of(&shape), range))
    }

    /// The values of [`patterned`](Self::patterned), as an array.
    ///
    /// # Panics
    ///
    /// If the host has too little memory.
    #[must_use]
    #[track_caller]
    pub fn patterned_array<T: Element, S: IntoDimension>(
        &self,
        shape: S,
        pattern: DataPattern,
    ) -> Array<T, S::Dim> {
        let shape = shape.into_dimension();
        shaped(shape.clone(), self.patterned(len_of(&shape), pattern))
    }
}

impl<T> HostTensor<T> {
    /// The same values, with the same shape.
    #[must_use]
    pub fn into_array(self) -> ArrayD<T> {
        shaped(self.shape().into_dimension(), self.into_vec())
    }
}

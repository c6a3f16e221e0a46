//! The list of the driver's functions that are served.

use super::{
    context, copy, device, event, graph, launch, managed, memory, memset, module, occupancy, pool,
    stream, tensor_map,
};

pub(crate) fn functions() -> Vec<(&'static str, usize)> {
    [
        context::functions(),
        copy::functions(),
        device::functions(),
        event::functions(),
        graph::functions(),
        launch::functions(),
        managed::functions(),
        memory::functions(),
        memset::functions(),
        module::functions(),
        occupancy::functions(),
        pool::functions(),
        stream::functions(),
        tensor_map::functions(),
    ]
    .concat()
}

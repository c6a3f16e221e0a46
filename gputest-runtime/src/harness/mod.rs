//! What a generated test calls.

mod repeat;

#[allow(unused_imports)]
pub(crate) use self::repeat::{repeat_command, repeat_command_on};

fn uses_simulator() -> crate::error::Result<bool> {
    Ok(true)
}

use gputest::prelude::*;

#[gpu_test]
#[should_panic]
fn both() -> Result<(), Error> {
    Ok(())
}

fn main() {}

use gputest::prelude::*;

type_list!(Nothing = []);

fn main() {}

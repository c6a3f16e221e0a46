gputest::simulate_cuda!(allow(weak_check, "why"));

fn main() {}

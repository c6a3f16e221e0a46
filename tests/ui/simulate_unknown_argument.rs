gputest::simulate_cuda!(timeout_secs = 3);

fn main() {}

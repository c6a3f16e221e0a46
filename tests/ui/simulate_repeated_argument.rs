gputest::simulate_cuda!(min_sm = 80, min_sm = 90);

fn main() {}


#[cfg(test)]
gputest::simulate_cuda!();

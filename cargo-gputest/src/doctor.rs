//! `cargo gputest doctor`

use anyhow::Result;
use gputest_runtime::tool_support::{Examined, device, examine_compilers, simulator_choice};

/// Gives whether an ordinary test could run.
pub fn run() -> Result<bool> {
    // A variable that means nothing would fail every item alike.
    simulator_choice()?;
    let device = Examined {
        name: "device",
        only_for: None,
        outcome: device(),
    };
    let mut can_test = true;
    for Examined {
        name,
        only_for,
        outcome,
    } in [device].into_iter().chain(examine_compilers())
    {
        let (state, text) = match (outcome, only_for) {
            (Ok(found), _) => ("ok", found),
            (Err(error), Some(tests)) => ("missing", format!("Only {tests} need this.\n{error}")),
            (Err(error), None) => {
                can_test = false;
                ("missing", error.to_string())
            }
        };
        println!(
            "{state:8} {name:8} {}",
            text.trim_end().replace('\n', &format!("\n{:18}", ""))
        );
    }
    Ok(can_test)
}

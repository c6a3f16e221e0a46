//! Asks the compiler what PTX does not say: a kernel's default arguments, and a struct's fields.
//!
//! Each question is a small kernel that is compiled after the source. It runs on a simulator of its
//! own, whatever the test's device, and leaves its answer in a variable.

use std::fmt::Write;
use std::sync::Arc;

use gputest_sim::{Device, Kernel, Launch, LaunchLimits, Program};

use super::cpp_type::{CppType, SCALARS};
use crate::base::env::DEFAULT_ARCH;
use crate::compile::{CompilePlan, Probe};
use crate::gpu::symbol;

const KERNEL: &str = "__gputest_probe";
const ANSWER: &str = "__gputest_answer";
/// A struct with more members than this is taken as a whole.
const MOST_MEMBERS: usize = 64;

/// The bytes of the answer, or `None` if the probe does not run.
fn run(ptx: &str) -> Option<Vec<u8>> {
    let program = Arc::new(Program::parse(ptx).ok()?);
    let mut device = Device::new(DEFAULT_ARCH);
    let module = device.load(program).ok()?;
    let launch = Launch {
        module,
        kernel: KERNEL,
        grid: [1; 3],
        block: [1; 3],
        shared_bytes: 0,
        params: &[],
        regions: &[],
        cooperative: false,
        cluster: None,
        prerequisite: None,
        seed: 0,
        limits: LaunchLimits::default(),
        is_allowed: &|_| false,
    };
    let findings = device.launch(&launch).ok()?.findings;
    let (address, len) = device.variable(module, ANSWER)?;
    let has_ended = !findings.iter().any(|finding| finding.kind().is_fatal());
    has_ended.then(|| device.bytes(address, len).to_vec())
}

/// The parameters of `kernel`, as a launch lays them out, when it is given only arguments of the
/// types `given`. Those are zeros. `None` means that the others have no defaults which a device can
/// compute.
///
/// The compiler fills in the defaults for a launch from device code. It asks the device runtime
/// where to put them, and `launch_recorder.ptx` stands in for that.
pub(super) fn default_arguments(
    plan: &CompilePlan,
    kernel: &str,
    given: &[&str],
    expected: &Kernel,
) -> Option<Vec<u8>> {
    let arguments = given
        .iter()
        .map(|ty| format!("__gputest_zero<{ty}>::get()"));
    let arguments = arguments.collect::<Vec<_>>().join(", ");
    let code = format!(
        "{}extern \"C\" __global__ void {KERNEL}() {{ {kernel}<<<1, 1>>>({arguments}); }}\n",
        include_str!("probes/zero.cuh")
    );
    let probe = Probe {
        subject: kernel.to_owned(),
        code,
        launches: true,
        may_fail: false,
    };
    let ptx = plan.probe(&probe).ok()?;
    // C++ may choose another overload for these arguments.
    let identity = symbol::identity(&expected.name);
    let is_launched = |line: &str| {
        let operand = line
            .strip_prefix("\tmov.")
            .and_then(|rest| rest.rsplit(' ').next());
        operand.is_some_and(|operand| symbol::identity(operand.trim_end_matches(';')) == identity)
    };
    ptx.lines().any(is_launched).then_some(())?;
    run(&(ptx + include_str!("probes/launch_recorder.ptx")))
}

/// A number, a pointer or an opaque object, at any depth in a C++ struct.
pub(crate) struct CppField {
    pub offset: usize,
    pub size: usize,
    pub text: String,
    pub parsed: CppType,
}

/// The fields of the struct that `ty` is or points to. It has none if the compiler cannot list
/// them. `members` is how many direct members to expect if it has constructors, which hide their
/// number.
pub(super) fn fields(plan: &CompilePlan, ty: &str, members: usize) -> Vec<CppField> {
    let names: Vec<_> = SCALARS
        .iter()
        .map(|&(name, _)| name)
        .chain(["char", "bool", "void"])
        .collect();
    let mut code = String::from(include_str!("probes/fields.cuh"));
    for (index, name) in names.iter().enumerate() {
        let _ = writeln!(code, "GPUTEST_CODE({name}, {})", index + 1);
    }
    for count in 1..=MOST_MEMBERS {
        let members: Vec<_> = (0..count).map(|index| format!("m{index}")).collect();
        let _ = writeln!(code, "GPUTEST_MEMBERS({count}, {})", members.join(", "));
    }
    let _ = writeln!(
        code,
        "extern \"C\" __global__ void {KERNEL}() {{ __gputest::describe<{ty}, {members}>(); }}"
    );
    let probe = Probe {
        subject: ty.to_owned(),
        code,
        launches: false,
        may_fail: true,
    };
    let answer = plan.probe(&probe).ok().and_then(|ptx| run(&ptx));
    let records: Vec<[u32; 4]> = bytemuck::pod_collect_to_vec(&answer.unwrap_or_default());
    let field = |[offset, size, code, pointers]: [u32; 4]| {
        let name = names.get((code as usize).wrapping_sub(1));
        let text = format!(
            "{}{}",
            name.unwrap_or(&"auto"),
            "*".repeat(pointers as usize)
        );
        CppField {
            offset: offset as usize,
            size: size as usize,
            parsed: CppType::parse(&text),
            text,
        }
    };
    records
        .into_iter()
        .map(field)
        .take_while(|field| field.size > 0)
        .collect()
}

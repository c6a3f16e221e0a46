//! How each kernel in kernels/faulty/ is launched, and what is wrong with it. Every twin writes
//! `out[i] = i`.

use gputest::FindingKind::{self, *};
use gputest::prelude::*;

/// The values in `in`, and in `out` unless a case says otherwise.
pub const LEN: usize = 128;
/// The values in `work`.
pub const WORK: usize = 256;

#[derive(Clone, Copy)]
pub struct Case {
    pub file: &'static str,
    pub kernel: &'static str,
    pub kind: FindingKind,
    pub blocks: u32,
    pub threads: u32,
    pub shared_bytes: u32,
    pub cooperative: bool,
    /// The values in `out`.
    pub len: usize,
    /// Whether `in` and `out` are views of `len` values, in buffers of `LEN`.
    pub views: bool,
    /// Whether the optimiser deletes the fault, so that it shows only under `-G`.
    pub needs_debug: bool,
}

const DEFAULT: Case = Case {
    file: "",
    kernel: "",
    kind: Race,
    blocks: 1,
    threads: 128,
    shared_bytes: 0,
    cooperative: false,
    len: LEN,
    views: false,
    needs_debug: false,
};

/// Gives the table of cases to a macro. Each is a kernel, its fault, and how it differs from
/// `DEFAULT`.
macro_rules! with_cases {
    ($callback:ident) => {
        $callback! {
            "memory", min_sm = 80 {
                write_past_buffer: OutOfBounds(len = 100),
                write_before_buffer: OutOfBounds,
                write_far_past_buffer: OutOfBounds,
                read_past_buffer: OutOfBounds,
                read_before_buffer: OutOfBounds,
                write_past_view: OutOfBounds(len = 100, views = true),
                read_past_view: OutOfBounds(len = 100, views = true),
                write_into_shared_neighbour: OutOfBounds,
                read_before_shared: OutOfBounds,
                write_past_dynamic_shared: OutOfBounds(shared_bytes = 512),
                write_past_local: OutOfBounds,
                read_past_constant: OutOfBounds,
                misaligned_global: Misaligned,
                misaligned_shared: Misaligned,
                null_pointer: NullPointer,
                write_to_input: ReadOnlyWrite,
                heap_runs_out: NullPointer,
            }
            "alignment", min_sm = 80 {
                shared_after_scalar: Misaligned,
                constant_after_scalar: Misaligned,
                shared_aligned_by_luck: UndeclaredAlignment,
                global_aligned_by_luck: UndeclaredAlignment,
                shared_aligned_by_hand: Misaligned,
            }
            "undefined", min_sm = 80 {
                sum_into_unset_output: Undefined,
                branch_on_unset_global: Undefined,
                unset_shared: Undefined,
                unset_shared_as_index: Undefined,
                unset_local: Undefined,
                unset_register: Undefined,
                shuffle_from_absent_lane: Undefined,
                copy_not_awaited: Undefined,
                garbage_through_library_branch: Undefined,
                garbage_decides_local_store: Undefined,
                garbage_guards_overrun: Undefined,
                read_of_discarded_line: Undefined,
            }
            "races", min_sm = 80 {
                read_before_barrier: Race,
                overwrite_before_barrier: Race,
                trust_in_lockstep: Race,
                shared_scalar: Race(needs_debug = true),
                global_within_block: Race,
                global_across_blocks: Race(blocks = 4, threads = 32),
                atomic_against_plain: Race,
                atomic_of_too_narrow_scope: Race(blocks = 4, threads = 32),
                hand_off_without_fence: Race(blocks = 4, threads = 32),
                lock_without_fence: Race(blocks = 4, threads = 32),
                acquire_without_release: Race(blocks = 2, cooperative = true),
                mbarrier_not_awaited: Race,
                block_barrier_for_grid: Race(blocks = 4, threads = 32, cooperative = true),
                same_value_write: SameValueWrite,
                volatile_warp_code: WarpSynchronous,
            }
            "ordering", min_sm = 80 {
                non_coherent_load_of_new_data: Race,
                non_coherent_load_in_place: Race,
                ticket_that_only_releases: Race(blocks = 4, threads = 1),
                plain_read_after_ticket: Unfenced(blocks = 4, threads = 1),
                flag_stored_over: Race,
                byte_flag_of_another_writer: Race,
                guess_of_swap_as_output: Race,
                acquire_passed_by_shuffle: Unfenced(blocks = 2, threads = 32, cooperative = true),
                read_beside_shuffle: WarpSynchronous,
                write_beside_wmma: WarpSynchronous(threads = 32, len = 32),
                redundant_load_that_is_used: Race,
                free_before_barrier: Race(threads = 32, len = 32),
            }
            "copies", min_sm = 80 {
                store_under_own_copy: Race,
                copy_under_own_copy: Race,
                source_written_under_copy: Race,
                wait_one_group_short: Undefined,
                wait_without_commit: Undefined,
                barrier_before_wait: Race,
                copy_after_arrival: Undefined,
            }
            "bulk", min_sm = 90 {
                one_warp_waits_for_all: Undefined,
                tile_refilled_under_bulk_store: Race,
                bulk_store_read_back_early: Undefined,
                store_under_bulk_reduction: Race,
                tile_stored_without_proxy_fence: ProxyFence,
                tile_reloaded_without_proxy_fence: Unfenced,
                tile_reloaded_one_group_early: Race,
                bulk_store_awaited_by_others: Race,
                bulk_store_committed_as_plain_copy: Race,
            }
            "control", min_sm = 80 {
                barrier_in_each_branch: DivergentBarrier,
                barrier_in_uneven_loop: DivergentBarrier,
                warp_at_counted_barrier_twice: DivergentBarrier,
                lane_missing_from_mask: MissingLane,
                warp_waits_for_lanes_at_barrier: Deadlock,
                named_barriers_crossed: Deadlock(threads = 64, len = 64),
                flag_never_set: StepBudget,
                loop_steps_over_its_end: StepBudget,
                recursion_misses_its_base: StackOverflow,
                recursion_past_the_stack: StackOverflow,
                alloca_past_the_stack: StackOverflow,
                trap_on_valid_input: Trap,
                assert_fails: Assert,
            }
        }
    };
}

macro_rules! list {
    ($($file:literal, min_sm = $sm:literal {
        $($kernel:ident: $kind:ident $(($($field:ident = $value:expr),*))?,)*
    })*) => {
        pub const CASES: &[Case] = &[$($(Case {
            file: $file,
            kernel: stringify!($kernel),
            kind: $kind,
            $($($field: $value,)*)?
            ..DEFAULT
        },)*)*];
    };
}

with_cases!(list);

impl Case {
    pub fn path(&self) -> String {
        format!("kernels/faulty/{}.cu", self.file)
    }

    pub fn source(&self, faulty: bool) -> Source {
        let source = Source::file(self.path()).define("FAULTY", u8::from(faulty));
        if self.needs_debug {
            source.option("-G")
        } else {
            source
        }
    }

    /// Launches and checks. Gives the error, or else the first warning.
    pub fn run(&self, gpu: &Gpu, faulty: bool) -> Result<(), gputest::Error> {
        let module = gpu.compile(self.source(faulty));
        let indices: Vec<i32> = (0..).take(LEN).collect();
        let x = gpu
            .upload(&indices)
            .slice(..if self.views { self.len } else { LEN });
        let mut out = gpu
            .output::<i32>(if self.views { LEN } else { self.len })
            .slice_mut(..self.len);
        let mut work = gpu.zeros::<i32>(WORK);

        let Self {
            kernel,
            blocks,
            threads,
            shared_bytes,
            ..
        } = *self;
        if self.cooperative {
            try_launch!(module, cooperative {kernel}<<<blocks, threads, shared_bytes>>>(&x, &mut out, &mut work))?;
        } else {
            try_launch!(module, {kernel}<<<blocks, threads, shared_bytes>>>(&x, &mut out, &mut work))?;
        }
        gpu.take_warnings().into_iter().next().map_or(Ok(()), Err)?;
        verify(&out, &indices[..self.len], Tolerance::exact()).result()
    }
}

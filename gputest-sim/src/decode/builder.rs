//! The state of a function that is being decoded, and the ways to add an operation to it.

use super::frame::FrameLayout;
use super::linker::Linker;
use super::names::{Binding, NameScopes};
use super::rows::pair;
use crate::compute::{Compute, MAX_RESULTS, MAX_SOURCES};
use crate::error::Result;
use crate::ir::{AluOp, AsyncCopy, GuardPredicate, Input, Op, OpKind, Provenance, Reg};
use crate::lanes::WORD_BYTES;
use crate::mask::ByteMask;
use crate::operation::TaintFlow;
use crate::syntax::{PtxModule, Statement, Type};

pub(super) struct Builder<'s> {
    pub linker: &'s mut Linker,
    pub module: &'s PtxModule,
    pub statements: &'s [(u32, Statement<'s>)],
    pub is_kernel: bool,
    pub frame: FrameLayout,
    pub names: NameScopes<'s>,
    /// The guard and the provenance of the current instruction, which each of its operations gets.
    pub guard: Option<GuardPredicate>,
    pub provenance: Provenance,
    /// The wide registers to which the current instruction writes a narrower type. Their high word
    /// is set after it.
    pub to_extend: Vec<(Reg, Type)>,
}

// These are called from every decoder, and inlining them would only slow the build.
impl<'s> Builder<'s> {
    /// What a name stands for, or `None` if the function does not declare it.
    #[inline(never)]
    pub fn look_up(&mut self, name: &'s str) -> Result<Option<Binding>> {
        self.names.look_up(&mut self.frame, name)
    }

    #[inline(never)]
    pub fn constant(&mut self, bits: u32) -> Reg {
        self.linker.input(Input::Constant(bits))
    }

    /// The low and the high word of a constant.
    #[inline(never)]
    pub fn wide_constant(&mut self, bits: u64) -> [Reg; 2] {
        [
            self.constant(bits as u32),
            self.constant((bits >> 32) as u32),
        ]
    }

    #[inline(never)]
    pub fn emit(&mut self, kind: OpKind) {
        let executable = &mut self.linker.executable;
        let guard = self.guard;
        executable.ops.push(Op { guard, kind });
        executable.provenance.push(self.provenance);
    }

    #[inline(never)]
    pub fn emit_async(&mut self, copy: AsyncCopy) {
        self.emit(OpKind::AsyncCopy(Box::new(copy)));
    }

    /// Emits what `ret` does.
    pub fn emit_return(&mut self) {
        self.emit(if self.is_kernel {
            OpKind::Exit
        } else {
            OpKind::Return
        });
    }

    /// Emits the moves that copy some rows to as many others.
    #[inline(never)]
    pub fn emit_copy(&mut self, to: &[Reg], from: &[Reg]) {
        for (to, from) in to.chunks(2).zip(from.chunks(2)) {
            self.emit(OpKind::Move {
                to: pair(to),
                from: pair(from),
                rows: to.len(),
            });
        }
    }

    /// Emits a function that writes whole rows, and reads the low `source_size` bytes of each
    /// source.
    #[inline(never)]
    pub fn emit_alu(
        &mut self,
        compute: Compute,
        flow: TaintFlow,
        results: &[Reg],
        sources: &[Reg],
        source_size: usize,
    ) {
        let mut alu = alu_op(compute, flow, results, sources);
        alu.source_bytes[..sources.len()].fill(ByteMask::below(source_size));
        self.emit(OpKind::Alu(alu));
    }
}

/// An operation on these rows. The caller must still say which bytes of each source it reads.
#[inline(never)]
pub(super) fn alu_op(compute: Compute, flow: TaintFlow, results: &[Reg], sources: &[Reg]) -> AluOp {
    let mut alu = AluOp {
        compute,
        sources: [Reg::input(0); MAX_SOURCES],
        source_bytes: [ByteMask::NONE; MAX_SOURCES],
        results: [Reg::default(); MAX_RESULTS],
        result_bytes: WORD_BYTES as u8,
        flow,
    };
    alu.results[..results.len()].copy_from_slice(results);
    alu.sources[..sources.len()].copy_from_slice(sources);
    alu
}

//! The rows that each operation reads and writes.

use super::call::Callee;
use super::copy::{AsyncCopy, BulkBytes, TensorMapOp};
use super::memory::Address;
use super::op::OpKind;
use super::register::Reg;
use super::warpgroup::WarpgroupOp;

/// An operation's rows, without its guard predicate.
#[derive(Default)]
pub(crate) struct Operands {
    pub reads: Vec<Reg>,
    pub writes: Vec<Reg>,
}

impl Operands {
    #[inline(never)]
    fn read(&mut self, rows: &[Reg]) -> &mut Self {
        self.reads.extend_from_slice(rows);
        self
    }

    #[inline(never)]
    fn write(&mut self, rows: &[Reg]) -> &mut Self {
        self.writes.extend_from_slice(rows);
        self
    }

    fn address(&mut self, address: &Address) -> &mut Self {
        self.read(&[address.low, address.high])
    }

    fn bulk_bytes(&mut self, bytes: &BulkBytes) -> &mut Self {
        match bytes {
            BulkBytes::Linear { to, from, size } => self.address(to).address(from).read(&[*size]),
            BulkBytes::Tensor(tile) => self
                .address(&tile.shared)
                .address(&tile.map)
                .read(&tile.coordinates)
                .read(&tile.im2col_offsets),
            BulkBytes::Registers { to, words } => self.address(to).read(words),
        }
    }

    fn optional_address(&mut self, address: &Option<Address>) -> &mut Self {
        match address {
            Some(address) => self.address(address),
            None => self,
        }
    }
}

impl OpKind {
    pub fn operands(&self) -> Operands {
        let mut operands = Operands::default();
        let all = &mut operands;
        match self {
            Self::Alu(op) => all
                .read(&op.sources[..op.compute.source_rows])
                .write(&op.results[..op.compute.result_rows]),
            Self::Move { to, from, rows } => all.read(&from[..*rows]).write(&to[..*rows]),
            Self::Select {
                to,
                yes,
                no,
                predicate,
                rows,
            } => all
                .read(&yes[..*rows])
                .read(&no[..*rows])
                .read(&[*predicate])
                .write(&to[..*rows]),
            Self::Load(op) => all.address(&op.address).write(&op.rows),
            Self::Store(op) => all.address(&op.address).read(&op.rows),
            Self::Discard(address) => all.address(address),
            Self::Atomic(op) => all
                .address(&op.address)
                .read(&op.operands)
                .read(&op.expected)
                .write(&op.results),
            Self::Call(op) => {
                if let Callee::Indirect(target) = &op.callee {
                    all.read(target);
                }
                all.read(&op.arguments.concat()).write(&op.results.concat())
            }
            Self::Barrier(op) => {
                if let Some(reduction) = op.reduction {
                    all.read(&[reduction.predicate]).write(&[reduction.result]);
                }
                all.read(&[op.id]).read(op.threads.as_slice())
            }
            Self::WarpCollective(op) => all
                .read(op.members.as_slice())
                .read(&op.sources)
                .write(op.results[0].as_slice())
                .write(op.results[1].as_slice()),
            Self::Matrix(op) => all
                .optional_address(&op.address)
                .read(&op.sources)
                .write(&op.results),
            Self::AsyncCopy(op) => match &**op {
                AsyncCopy::Start {
                    to, from, filled, ..
                } => all.address(to).address(from).read(&[*filled]),
                AsyncCopy::Bulk(op) => all
                    .bulk_bytes(&op.bytes)
                    .optional_address(&op.barrier)
                    .read(op.multicast.as_slice()),
                AsyncCopy::Commit(_) | AsyncCopy::Wait(_) => all,
            },
            Self::TensorMap(op) => match &**op {
                TensorMapOp::Replace { map, value, .. } => all.address(map).read(value),
                TensorMapOp::Publish { to, from } => all.address(to).address(from),
            },
            Self::Warpgroup(WarpgroupOp::Product(op)) => all
                .read(&op.a)
                .read(&op.b)
                .read(&[op.accumulates])
                .read(&op.accumulator)
                .write(&op.accumulator),
            Self::Mbarrier(op) => all
                .address(&op.address)
                .read(&[op.operand])
                .write(&op.results),
            Self::Switch { index: row, .. } | Self::Sleep(row) | Self::StackRestore(row) => {
                all.read(&[*row])
            }
            Self::ActiveMask(to) | Self::StackSave(to) => all.write(&[*to]),
            Self::Clock(to) | Self::LocalAddress { to, .. } => all.write(&[*to, to.plus(1)]),
            Self::Alloca { to, size } => all.read(&[*size]).write(&[*to, to.plus(1)]),
            Self::Fence { .. }
            | Self::ProxyFence(_)
            | Self::AwaitPrerequisite
            | Self::ClusterArrive { .. }
            | Self::ClusterWait
            | Self::Warpgroup(_)
            | Self::Branch(_)
            | Self::Return
            | Self::Exit
            | Self::Trap => all,
        };
        operands
    }
}

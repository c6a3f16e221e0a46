//! The state of an mbarrier. It is kept beside shared memory, since its 64 bits there are opaque.

use crate::finding::IllegalOperand;
use crate::ir::MbarrierKind;
use crate::limits;
use crate::report::{ObjectPosition, SiteId, Thread};

pub(crate) struct MbarrierState {
    /// How many phases are complete.
    pub phase: u32,
    /// The arrivals that each phase needs.
    expected: i64,
    /// The arrivals that this phase still needs.
    pending: i64,
    /// The bytes that asynchronous copies have yet to bring.
    pending_bytes: i64,
    /// Where it lies.
    pub at: ObjectPosition,
    /// The last instruction that told it to expect bytes.
    pub expected_by: Option<(SiteId, Thread)>,
}

impl MbarrierState {
    pub fn new(count: i64, at: ObjectPosition) -> Result<Self, IllegalOperand> {
        if !(1..=limits::MBARRIER_COUNT).contains(&count) {
            return Err(IllegalOperand::MbarrierCount(count));
        }
        Ok(Self {
            phase: 0,
            expected: count,
            pending: count,
            pending_bytes: 0,
            at,
            expected_by: None,
        })
    }

    /// The bytes that it awaits, if only they keep its phase from completing. They are negative if
    /// copies have brought more than it expected.
    pub fn missing_bytes(&self) -> Option<i64> {
        (self.pending == 0).then_some(self.pending_bytes)
    }

    /// The two words that an arrival returns. The lower serves a later wait as a parity.
    pub fn token(&self) -> [u32; 2] {
        [self.phase, self.pending as u32]
    }

    /// Carries out one thread's arrival, or its change to the count of bytes.
    pub fn signal(&mut self, kind: MbarrierKind, operand: i64) -> Result<(), IllegalOperand> {
        match kind {
            MbarrierKind::Arrive {
                drops,
                expects_bytes,
            } => {
                let arrivals = if expects_bytes { 1 } else { operand };
                self.pending -= arrivals;
                if expects_bytes {
                    self.pending_bytes += operand;
                }
                if drops {
                    self.expected -= arrivals;
                }
            }
            MbarrierKind::ExpectBytes => self.pending_bytes += operand,
            MbarrierKind::CompleteBytes => self.pending_bytes -= operand,
            MbarrierKind::ArriveAfterCopies { counted } => self.pending -= i64::from(counted),
            MbarrierKind::Init | MbarrierKind::Invalidate | MbarrierKind::Test => {}
        }
        if self.pending == 0 && self.pending_bytes == 0 {
            self.phase = self.phase.wrapping_add(1);
            self.pending = self.expected;
        }
        if self.pending < 0 || self.pending_bytes.abs() > limits::MBARRIER_COUNT {
            return Err(IllegalOperand::MbarrierOverflow);
        }
        Ok(())
    }
}

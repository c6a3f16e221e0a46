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
    /// The last copy that has reported in this phase.
    copy: Option<(SiteId, Thread)>,
    /// That of the phase before, until a thread has found that phase complete. On a GPU it may not be.
    pub unawaited_copy: Option<(SiteId, Thread)>,
    /// Whether a thread has waited in vain since the last phase was complete.
    pub is_polled: bool,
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
            copy: None,
            unawaited_copy: None,
            is_polled: false,
            at,
            expected_by: None,
        })
    }

    /// The bytes that it awaits, if only they keep its phase from completing. They are negative if
    /// copies have brought more than it expected.
    pub fn missing_bytes(&self) -> Option<i64> {
        (self.pending == 0).then_some(self.pending_bytes)
    }

    /// Whether it is as `mbarrier.init` with this count leaves it.
    pub fn is_fresh(&self, count: i64) -> bool {
        (self.phase, self.expected, self.pending, self.pending_bytes) == (0, count, count, 0)
    }

    /// How many arrivals its phase has had, and how many it needs.
    pub fn arrivals(&self) -> [u32; 2] {
        [
            (self.expected - self.pending).max(0) as u32,
            self.expected as u32,
        ]
    }

    /// Notes that the next change to its count of bytes is a copy's.
    pub fn hear_of_copy(&mut self, copy: (SiteId, Thread)) {
        self.copy = Some(copy);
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
            self.unawaited_copy = self.copy.take();
            self.is_polled = false;
        }
        if self.pending < 0 {
            return Err(IllegalOperand::MbarrierArrivals(self.expected));
        }
        if self.pending_bytes.abs() > limits::MBARRIER_COUNT {
            return Err(IllegalOperand::MbarrierBytes(self.pending_bytes));
        }
        Ok(())
    }
}

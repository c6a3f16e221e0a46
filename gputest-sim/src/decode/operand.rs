//! Resolves operands to rows.
//!
//! An operand that is not already in rows, such as `!p` or `name+4`, is computed into a temporary
//! by an operation that goes before the instruction's own.

use super::builder::Builder;
use super::names::Binding;
use super::rows::RowList;
use super::special::special_register;
use crate::address::{self, Slot};
use crate::compute::Compute;
use crate::error::{Error, Result};
use crate::ir::{Address, Input, OpKind, Reg};
use crate::lanes::WORD_BYTES;
use crate::memory_model::Direction;
use crate::operation::{TaintFlow, TypedOperand};
use crate::syntax::{Operand, Space, Symbol, Type};

/// The start of the name of each table of CUDA's math library.
const MATH_TABLE_PREFIX: &str = "__cudart_";

#[inline(never)]
fn undeclared(name: &str) -> Error {
    Error::malformed(format!("`{name}` is not declared"))
}

// These are called from every decoder, and inlining them would only slow the build.
impl<'s> Builder<'s> {
    /// The first row and the declared type of a scalar register, which must be able to hold a `ty`.
    /// The result is `None` if the name is not a register's.
    #[inline(never)]
    fn register(&mut self, name: &'s str, ty: Type) -> Result<Option<(Reg, Type)>> {
        let Some(Binding::Register {
            reg,
            ty: held,
            width,
        }) = self.look_up(name)?
        else {
            return Ok(None);
        };
        if width != 1 || held.bits() < ty.bits() || (held == Type::Pred) != (ty == Type::Pred) {
            let message = format!("`{name}` cannot hold a .{}", ty.name());
            return Err(Error::malformed(message));
        }
        Ok(Some((reg, held)))
    }

    #[inline(never)]
    pub fn predicate(&mut self, name: &'s str) -> Result<Reg> {
        match self.register(name, Type::Pred)? {
            Some((reg, _)) => Ok(reg),
            None => Err(undeclared(name)),
        }
    }

    /// The rows from which an operand is read as a `ty`.
    #[inline(never)]
    pub fn source(&mut self, operand: &Operand<'s>, ty: Type) -> Result<RowList> {
        let [low, high] = match *operand {
            Operand::Name(name) => match self.register(name, ty)? {
                Some((reg, _)) => return Ok(RowList::consecutive(reg, ty.rows())),
                None => match special_register(self, name)? {
                    Some(words) => words,
                    None => self.symbol(name, 0)?.0,
                },
            },
            Operand::Offset(name, offset) => match self.register(name, ty)? {
                Some((reg, _)) => self.add_offset(reg, ty, offset)?,
                None => self.symbol(name, offset)?.0,
            },
            Operand::Not(name) if ty == Type::Pred => {
                let predicate = self.predicate(name)?;
                let negation = self.frame.temporary()?;
                let not = Compute::vector(|value: bool| !value);
                self.emit_alu(not, TaintFlow::Any, &[negation], &[predicate], 1);
                return Ok(RowList::of(&[negation]));
            }
            Operand::Carry => return Ok(RowList::of(&[self.frame.carry()?])),
            _ => match operand.constant(ty) {
                Some(bits) => self.wide_constant(bits),
                None => {
                    let name = ty.name();
                    let message = format!("expected a register or a constant of type .{name}");
                    return Err(Error::malformed(message));
                }
            },
        };
        let zero = self.constant(0);
        Ok(RowList::of(&[low, high, zero, zero][..ty.rows()]))
    }

    /// The first row from which an operand is read, which is all of one of 32 bits or fewer.
    #[inline(never)]
    pub fn source_row(&mut self, operand: &Operand<'s>, ty: Type) -> Result<Reg> {
        Ok(self.source(operand, ty)?[0])
    }

    fn add_offset(&mut self, low: Reg, ty: Type, offset: i64) -> Result<[Reg; 2]> {
        let high = self.high_word(low, ty);
        let sum = self.frame.temporary()?;
        let sum = [sum, sum.plus(1)];
        let [offset_low, offset_high] = self.wide_constant(offset as u64);
        let add = Compute::vector(|(a, b): (u64, u64)| a.wrapping_add(b));
        let sources = [low, high, offset_low, offset_high];
        self.emit_alu(add, TaintFlow::Any, &sum, &sources, WORD_BYTES);
        Ok(sum)
    }

    /// The high word of a register that starts at `low`, which is zero for a narrow type.
    fn high_word(&mut self, low: Reg, ty: Type) -> Reg {
        if ty.rows() > 1 {
            low.plus(1)
        } else {
            self.constant(0)
        }
    }

    /// The rows to which an operand is written as a `ty`.
    #[inline(never)]
    pub fn destination(&mut self, operand: &Operand<'s>, ty: Type) -> Result<RowList> {
        match *operand {
            Operand::Name(name) => {
                let (reg, held) = self.register(name, ty)?.ok_or_else(|| undeclared(name))?;
                if held.rows() > ty.rows() {
                    self.to_extend.push((reg, ty));
                }
                Ok(RowList::consecutive(reg, ty.rows()))
            }
            Operand::Sink => {
                let mut rows = RowList::default();
                for _ in 0..ty.rows() {
                    rows.extend(&[self.frame.temporary()?]);
                }
                Ok(rows)
            }
            Operand::Carry => Ok(RowList::of(&[self.frame.carry()?])),
            _ => Err(Error::malformed("expected a register as the destination")),
        }
    }

    /// The first row to which an operand is written, which is all of one of 32 bits or fewer.
    #[inline(never)]
    pub fn destination_row(&mut self, operand: &Operand<'s>, ty: Type) -> Result<Reg> {
        Ok(self.destination(operand, ty)?[0])
    }

    /// The rows of an operand as a source or as a destination.
    #[inline(never)]
    pub fn scalar(
        &mut self,
        operand: &Operand<'s>,
        ty: Type,
        direction: Direction,
    ) -> Result<RowList> {
        match direction {
            Direction::Read => self.source(operand, ty),
            Direction::Write => self.destination(operand, ty),
        }
    }

    /// The rows of a vector of `width` elements in order, or of a scalar if `width` is 1.
    #[inline(never)]
    pub fn vector(
        &mut self,
        operand: &Operand<'s>,
        ty: Type,
        width: usize,
        direction: Direction,
    ) -> Result<RowList> {
        if let Operand::Name(name) = operand
            && width > 1
            && let Some(Binding::Register {
                reg,
                ty: held,
                width: held_width,
            }) = self.look_up(name)?
            && held.rows() == ty.rows()
            && held_width == width
        {
            return Ok(RowList::consecutive(reg, ty.rows() * width));
        }
        if operand.members().len() != width {
            let message = format!("expected a vector of {width} elements");
            return Err(Error::malformed(message));
        }
        let mut rows = RowList::default();
        for member in operand.members() {
            rows.extend(&self.scalar(member, ty, direction)?);
        }
        Ok(rows)
    }

    /// The rows of every member of every operand, in order.
    #[inline(never)]
    pub fn fragment_rows(
        &mut self,
        operands: &[TypedOperand<'s>],
        direction: Direction,
    ) -> Result<Vec<Reg>> {
        let mut rows = Vec::new();
        for (operand, ty) in operands {
            for member in operand.members() {
                rows.extend_from_slice(&self.scalar(member, *ty, direction)?);
            }
        }
        Ok(rows)
    }

    /// The address of a variable or a function in its own space, plus `offset`, and that space.
    #[inline(never)]
    fn symbol(&mut self, name: &'s str, offset: i64) -> Result<([Reg; 2], Space)> {
        let (start, space) = match self.look_up(name)? {
            Some(Binding::Shared(variable)) => return Ok(self.shared_address(variable, offset)),
            Some(Binding::KernelParam { offset, .. }) => {
                let start = Slot::PARAMS.start() + offset as u64;
                (start, Space::Param)
            }
            Some(Binding::Local(variable)) => {
                let local = self.frame.take_address(variable);
                // Only the kernel's own frame lies at a place that is known now.
                if !self.is_kernel {
                    let to = self.frame.temporary()?;
                    self.emit(OpKind::LocalAddress { to, local, offset });
                    return Ok(([to, to.plus(1)], Space::Local));
                }
                let start = Slot::LOCAL.base() | address::variable(local);
                (start, Space::Local)
            }
            Some(Binding::Register { .. }) => return Err(undeclared(name)),
            None => match self.module.symbol(name).ok_or_else(|| undeclared(name))? {
                Symbol::Shared(index) => {
                    let variable = self.linker.module_shared(self.module, index)?;
                    return Ok(self.shared_address(variable, offset));
                }
                Symbol::Function(index) => (address::function(index), Space::Generic),
                Symbol::Global(index) => {
                    return Ok((self.global_address(name, index, offset)?, Space::Global));
                }
            },
        };
        Ok((self.wide_constant(start.wrapping_add_signed(offset)), space))
    }

    /// The address of a shared variable, which depends on those that are yet to be declared.
    fn shared_address(&mut self, variable: usize, offset: i64) -> ([Reg; 2], Space) {
        let offset = offset as i32;
        let low = self.linker.input(Input::SharedAddress { variable, offset });
        ([low, self.constant(0)], Space::Shared)
    }

    /// The address of a module's variable, whose high word depends on where the module is loaded.
    fn global_address(&mut self, name: &str, index: usize, offset: i64) -> Result<[Reg; 2]> {
        let variable = &self.module.globals[index];
        if variable.external {
            let message = format!("`{name}` is defined in another module");
            return Err(Error::unsupported(message));
        }
        let start = Slot::RELATIVE.variable_address(index, variable);
        let relative = start.wrapping_add_signed(offset);
        let high = self
            .linker
            .input(Input::ModuleAddress((relative >> 32) as u32));
        if name.starts_with(MATH_TABLE_PREFIX) {
            self.linker.executable.math_tables.push(high);
        }
        Ok([self.constant(relative as u32), high])
    }

    /// Resolves `[base+offset]`. A base that names a variable overrides `space` with its own.
    #[inline(never)]
    pub fn address(&mut self, operand: &Operand<'s>, space: Space) -> Result<Address> {
        let Operand::Address(base, offset) = *operand else {
            return Err(Error::malformed("expected an address in square brackets"));
        };
        let ([low, high], space) = match base {
            None => (self.wide_constant(0), space),
            Some(name) => match self.register(name, Type::B32)? {
                Some((low, held)) => ([low, self.high_word(low, held)], space),
                None => self.symbol(name, 0)?,
            },
        };
        Ok(Address {
            space,
            low,
            high,
            offset,
        })
    }
}

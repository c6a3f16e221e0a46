//! The simulator's engine, on PTX written for the purpose.

mod bad_input;
mod bounds;
mod calls;
mod control;
mod printing;
mod races;
mod rig;
mod shadow;
mod syntax;
mod undefined;

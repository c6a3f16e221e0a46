//! The ISA's types and state spaces.

macro_rules! types {
    ($($variant:ident $name:literal $bits:literal,)*) => {
        /// A type, as a modifier or a declaration names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Type { $($variant,)* }

        impl Type {
            /// Reads a name without its dot.
            pub fn parse(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits,)* }
            }
        }
    };
}

types! {
    Pred "pred" 1,
    B8 "b8" 8, B16 "b16" 16, B32 "b32" 32, B64 "b64" 64, B128 "b128" 128,
    U8 "u8" 8, U16 "u16" 16, U32 "u32" 32, U64 "u64" 64, U16x2 "u16x2" 32,
    S8 "s8" 8, S16 "s16" 16, S32 "s32" 32, S64 "s64" 64, S16x2 "s16x2" 32,
    F16 "f16" 16, F16x2 "f16x2" 32, Bf16 "bf16" 16, Bf16x2 "bf16x2" 32,
    Tf32 "tf32" 32, F32 "f32" 32, F64 "f64" 64,
    E4m3 "e4m3" 8, E5m2 "e5m2" 8, E4m3x2 "e4m3x2" 16, E5m2x2 "e5m2x2" 16,
}

impl Type {
    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// How many 32-bit rows hold a value.
    pub fn rows(self) -> usize {
        self.bits().div_ceil(32) as usize
    }

    /// Whether this is a scalar signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }
}

/// A state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    Generic,
    Global,
    /// The running block's own shared memory.
    Shared,
    /// The shared memory of any block of the cluster.
    ClusterShared,
    Local,
    Const,
    Param,
}

impl Space {
    /// Whether its addresses have 32 bits.
    #[inline(always)]
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Shared | Self::ClusterShared)
    }

    /// Reads a name without its dot.
    pub fn parse(name: &str) -> Option<Self> {
        match name {
            "global" => Some(Self::Global),
            "shared" | "shared::cta" => Some(Self::Shared),
            "shared::cluster" => Some(Self::ClusterShared),
            "local" => Some(Self::Local),
            "const" => Some(Self::Const),
            "param" | "param::entry" | "param::func" => Some(Self::Param),
            _ => None,
        }
    }
}

//! Instructions that compute a value from one thread's registers.

use crate::bound::Bound;
use crate::form::{Form, custom, expand, plain};

const INTEGERS: &str = "{u16,s16,u32,s32,u64,s64}";
const ROUNDING: &str = "{rn,rz,rm,rp}";

pub fn integer() -> Vec<Form> {
    // The carry flag is set from `i0` and read into `o1` by instructions of the same kind as the
    // one under test.
    let with_carry = |operands: &str, [set, read]: [&str; 2]| {
        format!("selp.u32 t0, 1, 0, i0; {set}; OP o0, {operands}; {read};")
    };
    let adding = ["add.cc.u32 t1, t0, -1", "addc.u32 o1, 0, 0"];
    let subtracting = ["sub.cc.u32 t1, 0, t0", "subc.u32 o1, 0, 0"];
    [
        plain(
            &format!("{{add,sub,mul.lo,mul.hi,div,rem,min,max}}.{INTEGERS}"),
            "T < T T",
        ),
        plain("{add.sat,sub.sat,min.relu,max.relu}.s32", "T < T T"),
        plain("{add,min,max}.{u16x2,s16x2}", "T < T T"),
        plain("{min,max}.relu.s16x2", "T < T T"),
        plain("mul.wide.{u16,s16,u32,s32}", "W < T T"),
        plain("mad.wide.{u16,s16,u32,s32}", "W < T T W"),
        plain(&format!("{{mad.lo,mad.hi,sad}}.{INTEGERS}"), "T < T T T"),
        plain("mul24.{lo,hi}.{u32,s32}", "T < T T"),
        plain("mad24.{lo,hi}.{u32,s32}", "T < T T T"),
        plain("{mad,mad24}.hi.sat.s32", "T < T T T"),
        plain("{abs,neg}.{s16,s32,s64}", "T < T"),
        plain("{dp4a,dp2a.lo,dp2a.hi}.{u32,s32}.{u32,s32}", "T < T T T"),
        custom(
            "{add.cc,addc,addc.cc}.{u32,s32,u64,s64}",
            "T u32 < pred T T",
            &with_carry("i1, i2", adding),
        ),
        custom(
            "{sub.cc,subc,subc.cc}.{u32,s32,u64,s64}",
            "T u32 < pred T T",
            &with_carry("i1, i2", subtracting),
        ),
        custom(
            "subc.cc.u32 after an addition",
            "T u32 < pred T T",
            &with_carry("i1, i2", adding),
        ),
        custom(
            "addc.cc.u32 after a subtraction",
            "T u32 < pred T T",
            &with_carry("i1, i2", subtracting),
        ),
        custom(
            "mad{,c}.{lo,hi}.cc.{u32,s32,u64,s64}",
            "T u32 < pred T T T",
            &with_carry("i1, i2, i3", adding),
        ),
        custom(
            "madc.{lo,hi}.{u32,s32,u64,s64}",
            "T u32 < pred T T T",
            &with_carry("i1, i2, i3", adding),
        ),
    ]
    .concat()
}

pub fn logic() -> Vec<Form> {
    let tables = [0x00, 0x1a, 0x6a, 0x80, 0x96, 0xca, 0xe8, 0xea, 0xff];
    let lop3 = |table| {
        custom(
            &format!("lop3.b32 {table:#04x}"),
            "T < T T T",
            &format!("OP o0, IN, {table};"),
        )
    };
    [
        plain("{and,or,xor}.{pred,b16,b32,b64}", "T < T T"),
        plain("not.{pred,b16,b32,b64}", "T < T"),
        plain("cnot.{b16,b32,b64}", "T < T"),
        tables.into_iter().flat_map(lop3).collect(),
        custom(
            "lop3.{or,and}.b32",
            "T pred < T T T pred",
            "OP o0|o1, i0, i1, i2, 0x80, i3;",
        ),
        plain("{shl,shr}.{b16,b32,b64}", "T < T count"),
        plain(&format!("shr.{INTEGERS}"), "T < T count"),
        plain("shf.{l,r}.{clamp,wrap}.b32", "T < T T count"),
        plain("{popc,clz}.{b32,b64}", "u32 < T"),
        plain("bfind{,.shiftamt}.{u32,s32,u64,s64}", "u32 < T"),
        plain("brev.{b32,b64}", "T < T"),
        plain("bfe.{u32,s32}", "T < T count count"),
        plain("bfi.b32", "T < T T count count"),
        // The ISA restricts a field's position and length to a byte, and the 64-bit forms rely on
        // that.
        custom(
            "bfe.{u64,s64}",
            "T < T count count",
            "and.b32 t0, i1, 255; and.b32 t1, i2, 255; OP o0, i0, t0, t1;",
        ),
        custom(
            "bfi.b64",
            "T < T T count count",
            "and.b32 t0, i2, 255; and.b32 t1, i3, 255; OP o0, i0, i1, t0, t1;",
        ),
        custom(
            "fns.b32",
            "T < T count count",
            "and.b32 t0, i1, 31; rem.u32 t1, i2, 25; sub.s32 t1, t1, 12; OP o0, i0, t0, t1;",
        ),
        plain("szext.{clamp,wrap}.{u32,s32}", "T < T count"),
        plain("bmsk.{clamp,wrap}.b32", "T < count count"),
        plain("prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}", "T < T T T"),
        plain(
            "mov.{pred,b16,u16,s16,b32,u32,s32,f32,b64,u64,s64,f64}",
            "T < T",
        ),
        custom(
            "{add,mul}.rn.{f32,f64} by a decimal constant",
            "T < T",
            "OP o0, i0, -1.1e-1;",
        ),
        custom(
            "mul.rn.{f32,f64} by an f32 constant",
            "T < T",
            "OP o0, i0, 0f3fb33333;",
        ),
        custom(
            "mul.rn.{f32,f64} by an f64 constant",
            "T < T",
            "OP o0, i0, 0d3ff6666666666667;",
        ),
        custom(
            "{add,max,mul.hi}.{s16,u16,s32,u32,s64,u64} by a negative constant",
            "T < T",
            "OP o0, i0, -77;",
        ),
        custom("mov.b32 packing", "T < b16 b16", "OP o0, {IN};"),
        custom("mov.b64 packing", "T < b32 b32", "OP o0, {IN};"),
        custom("mov.b64 packing four", "T < 4*b16", "OP o0, {IN};"),
        custom("mov.b32 unpacking", "b16 b16 < T", "OP {OUT}, i0;"),
        custom("mov.b64 unpacking", "b32 b32 < T", "OP {OUT}, i0;"),
        custom("mov.b64 unpacking four", "4*b16 < T", "OP {OUT}, i0;"),
    ]
    .concat()
}

pub fn float() -> Vec<Form> {
    [
        plain(
            "{add,sub,mul}{,.rn,.rz,.rm,.rp}{.f64,.f32,.ftz.f32,.sat.f32,.ftz.sat.f32}",
            "T < T T",
        ),
        plain(
            &format!("{{fma,mad}}.{ROUNDING}{{.f64,.f32,.ftz.f32,.sat.f32,.ftz.sat.f32}}"),
            "T < T T T",
        ),
        plain(&format!("div.{ROUNDING}.{{f64,f32,ftz.f32}}"), "T < T T"),
        plain(
            &format!("{{rcp,sqrt}}.{ROUNDING}.{{f64,f32,ftz.f32}}"),
            "T < T",
        ),
        plain("{abs,neg}.{f64,f32,ftz.f32}", "T < T"),
        plain("copysign.{f32,f64}", "T < T T"),
        plain("{min,max}{,.ftz}{,.NaN}{,.xorsign.abs}.f32", "T < T T"),
        plain("{min,max}.f64", "T < T T"),
        plain(
            "testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}",
            "pred < T",
        ),
    ]
    .concat()
}

/// `fma.oob`, with the NaN of a tensor copy, or its negation, in the low half of each operand in turn.
fn with_tensor_fill() -> Vec<Form> {
    let mut forms = Vec::new();
    for operand in ["i0", "i1", "i2"] {
        for nan in ["0x7ff7", "0xfff7"] {
            let name = format!("fma.rn.oob.{{f16,bf16}}x2 with {nan} in {operand}");
            let body = format!("bfi.b32 {operand}, {nan}, {operand}, 0, 16; OP OUT, IN;");
            forms.extend(custom(&name, "T < T T T", &body));
        }
    }
    forms
}

pub fn half() -> Vec<Form> {
    [
        plain("{add,sub,mul}{,.rn}{,.ftz}{,.sat}.f16{,x2}", "T < T T"),
        plain("{add,sub,mul}{,.rn}.bf16{,x2}", "T < T T"),
        plain("fma.rn{,.ftz}{,.sat,.relu}.f16{,x2}", "T < T T T"),
        plain("fma.rn{,.relu}.bf16{,x2}", "T < T T T"),
        plain("fma.rn.oob{,.relu}.{f16,bf16}{,x2}", "T < T T T"),
        with_tensor_fill(),
        plain("{abs,neg}.{f16,ftz.f16,bf16}{,x2}", "T < T"),
        plain("{min,max}{,.ftz}{,.NaN}{,.xorsign.abs}.f16{,x2}", "T < T T"),
        plain("{min,max}{,.NaN}{,.xorsign.abs}.bf16{,x2}", "T < T T"),
    ]
    .concat()
}

pub fn approximate() -> Vec<Form> {
    let forms = [
        plain(
            "{rcp,sqrt,rsqrt,sin,cos,lg2,ex2}.approx{,.ftz}.f32",
            "T < T",
        ),
        plain("div.{approx,full}{,.ftz}.f32", "T < T T"),
        plain(
            "{rcp.approx.ftz,rsqrt.approx.ftz,rsqrt.approx}.f64",
            "T < T",
        ),
        plain("tanh.approx.{f32,f16,f16x2,bf16,bf16x2}", "T < T"),
        plain("ex2.approx.{f16,ftz.bf16}{,x2}", "T < T"),
    ];
    forms
        .into_iter()
        .flatten()
        .map(|form| Form {
            bound: Some(Bound::of(&form.name)),
            ..form
        })
        .collect()
}

pub fn compare() -> Vec<Form> {
    let ordered = "{eq,ne,lt,le,gt,ge}";
    let any = "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}";
    let selectable = "{b16,u16,s16,b32,u32,s32,f32,b64,u64,s64,f64}";
    [
        plain(&format!("setp.{ordered}.{INTEGERS}"), "pred < T T"),
        plain("setp.{lo,ls,hi,hs}.{u16,u32,u64}", "pred < T T"),
        plain("setp.{eq,ne}.{b16,b32,b64}", "pred < T T"),
        plain(
            &format!("setp.{any}.{{f64,f32,ftz.f32,f16,ftz.f16,bf16}}"),
            "pred < T T",
        ),
        custom(
            &format!("setp.{any}.{{f16x2,ftz.f16x2,bf16x2}}"),
            "pred pred < T T",
            "OP o0|o1, IN;",
        ),
        custom(
            "setp.lt.{s32,u64,f32} with its complement",
            "pred pred < T T",
            "OP o0|o1, IN;",
        ),
        plain("setp.{lt,neu}.{and,or,xor}.{f16,bf16}", "pred < T T pred"),
        custom(
            "setp.lt.{and,or,xor}.{s32,u64,f32,f64,f16x2}",
            "pred pred < T T pred",
            "OP o0|o1, i0, i1, !i2;",
        ),
        plain(
            &format!("set.{any}.{{f32.f32,f16.f16,f16x2.f16x2,bf16x2.bf16x2}}"),
            "D < T T",
        ),
        plain(
            "set.{eq,lt}.{u32,s32,f32,f16,bf16}.{u16,s16,u32,s32,u64,s64,f64}",
            "D < T T",
        ),
        plain("set.ne.{u32,f32,f16,bf16}.{b16,b32,b64}", "D < T T"),
        plain("set.{eq,geu}{,.ftz}.{u32,s32,f16}.f32", "D < T T"),
        plain(
            "set.{eq,geu}.{ftz.f32.f32,ftz.f16.f16,ftz.f16x2.f16x2,bf16.f32,bf16.f16}",
            "D < T T",
        ),
        plain(
            "set.{eq,geu}{,.ftz}.{u16.f16,s16.f16,u32.f16,s32.f16,u32.f16x2,s32.f16x2}",
            "D < T T",
        ),
        plain(
            "set.{eq,geu}.{u16.bf16,s16.bf16,u32.bf16,s32.bf16,u32.bf16x2,s32.bf16x2}",
            "D < T T",
        ),
        plain(
            "set.gt.{and,or,xor}.{u32.s32,f32.f64,f16.f16,u32.f16x2,bf16x2.bf16x2}",
            "D < T T pred",
        ),
        plain(&format!("selp.{selectable}"), "T < T T pred"),
        plain(&format!("slct.{selectable}.{{s32,f32}}"), "D < D D T"),
        plain("slct.ftz.{b16,f32,u64}.f32", "D < D D T"),
    ]
    .concat()
}

pub fn convert() -> Vec<Form> {
    let integers = "{u8,s8,u16,s16,u32,s32,u64,s64}";
    let whole = "{rni,rzi,rmi,rpi}";
    let limits = |name: &str| {
        let bits: u32 = name[1..].parse().unwrap();
        if name.starts_with('s') {
            (-(1i128 << (bits - 1)), 1i128 << (bits - 1))
        } else {
            (0, 1 << bits)
        }
    };
    // The assembler refuses `.sat` where every value fits.
    let saturating = expand(&format!("{integers}.{integers}"))
        .into_iter()
        .filter(|types| {
            let (to, from) = types
                .split_once('.')
                .map(|(to, from)| (limits(to), limits(from)))
                .unwrap();
            to.0 > from.0 || to.1 < from.1
        });
    let unary = [
        format!("cvt.{integers}.{integers}"),
        format!("cvt.{ROUNDING}.{{f16,f32,f64}}.{integers}"),
        format!("cvt.{ROUNDING}.bf16.{INTEGERS}"),
        "cvt.rn.sat.{f16,f32,f64}.{s32,u64}".to_owned(),
        "cvt.rn.ftz.f32.s32".to_owned(),
        format!("cvt.{whole}.{integers}.{{f16,f32,f64}}"),
        format!("cvt.{whole}.{INTEGERS}.bf16"),
        format!("cvt.{whole}.{{ftz,sat}}.{{u8,s32,u32,s64}}.f32"),
        "cvt{,.rni,.rzi,.rmi,.rpi}.{f16.f16,sat.f16.f16,bf16.bf16,f64.f64,sat.f64.f64}".to_owned(),
        "cvt{,.rni,.rzi,.rmi,.rpi}{,.ftz}{,.sat}.f32.f32".to_owned(),
        "cvt{,.ftz}{,.sat}.{f32.f16,f64.f32}".to_owned(),
        "cvt.{f64.f16,sat.f64.f16,f32.bf16,ftz.f32.bf16,f64.bf16,f16.bf16,bf16.f16}".to_owned(),
        format!("cvt.{ROUNDING}{{,.ftz}}{{,.sat}}.{{f16.f32,f32.f64}}"),
        format!(
            "cvt.{ROUNDING}.{{f16.f64,sat.f16.f64,bf16.f32,ftz.bf16.f32,bf16.f64,f16.bf16,bf16.f16}}"
        ),
        "cvt.{rn,rz}.{relu,satfinite,relu.satfinite}.{f16,bf16}.f32".to_owned(),
        "cvt.{rna,rna.satfinite,rn,rz,rn.relu,rz.relu}.tf32.f32".to_owned(),
        "cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f16x2".to_owned(),
        "cvt.rn{,.relu}.f16x2.{e4m3x2,e5m2x2}".to_owned(),
    ];
    [
        unary
            .iter()
            .flat_map(|pattern| plain(pattern, "D < T"))
            .collect(),
        saturating
            .flat_map(|types| plain(&format!("cvt.sat.{types}"), "D < T"))
            .collect(),
        plain(
            "cvt.{s8,u8,s16,u16,s32}.{s8,u16,s32} in wider registers",
            "b64 < b64",
        ),
        plain("cvt.rzi.{s8,u8,s16,s32}.f32 in a wider register", "b64 < T"),
        plain(
            "cvt.{rn,rz}{,.relu}{,.satfinite}.{f16x2,bf16x2}.f32",
            "D < T T",
        ),
        plain("cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f32", "D < T T"),
        plain("cvt.pack.sat.{u16,s16}.s32", "u32 < T T"),
        plain("cvt.pack.sat.{u8,s8,u4,s4,u2,s2}.s32.b32", "u32 < T T T"),
    ]
    .concat()
}

pub fn video() -> Vec<Form> {
    let types = "{u32.u32.u32,s32.s32.s32,u32.s32.u32,s32.u32.s32}";
    let scalar = "v{add,sub,absdiff,min,max}";
    let packed = "v{add,sub,avrg,absdiff,min,max}";
    [
        plain(
            &format!("{packed}{{2,4}}.{types}{{,.sat,.add}}"),
            "T < T T T",
        ),
        plain(
            "vset{2,4}.{u32.u32,s32.s32,s32.u32}.{eq,ne,lt,le,gt,ge}{,.add}",
            "T < T T T",
        ),
        custom(
            "vsub2.s32.s32.u32{.sat,.add} selecting",
            "T < T T T",
            "OP o0.h1, i0.h21, i1.h03, i2;",
        ),
        custom(
            "vsub4.s32.s32.u32{.sat,.add} selecting",
            "T < T T T",
            "OP o0.b310, i0.b0527, i1.b6143, i2;",
        ),
        custom(
            "vset4.s32.u32.lt selecting",
            "T < T T T",
            "OP o0.b20, i0.b0527, i1.b6143, i2;",
        ),
        plain(&format!("{scalar}.{types}{{,.sat}}"), "T < T T"),
        custom(
            &format!("{scalar}.{types}.{{add,min,max}}"),
            "T < T T T",
            "OP o0, i0.b2, i1.h1, i2;",
        ),
        plain(
            "v{shl,shr}.{u32.u32,s32.s32}.u32.{clamp,wrap}",
            "T < T count",
        ),
        custom(
            "v{shl,shr}.u32.u32.u32.{clamp,wrap}.add",
            "T < T count T",
            "OP o0, i0.b1, i1.b0, i2;",
        ),
        plain(
            "vset.{u32.u32,s32.s32,s32.u32}.{eq,ne,lt,le,gt,ge}",
            "T < T T",
        ),
        custom(
            "vset.s32.u32.lt.add",
            "T < T T T",
            "OP o0, i0.h0, i1.b3, i2;",
        ),
    ]
    .concat()
}

//! Both sides as `.npy` files, and a heat map as a PNG.

use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use gputest_loops::bytes::hash_64;
use gputest_loops::compare::{Census, HostSide, Image, Picture, ReadError, export};
use gputest_loops::layout::{Layout, Strides};
use gputest_loops::{Dtype, ElementKind};
use npyz::{AutoSerialize, WriterBuilder};

use super::heading::Heading;
use super::text::Message;
use crate::base::env;
use crate::check::compare::Comparison;
use crate::data::element::{Complex, f16};

/// The most elements that are saved, of each side.
const SAVED: usize = 1 << 22;
/// The most characters of a test's name that go into a file's.
const NAME_LENGTH: usize = 120;

type Saved = Result<(), Box<dyn Error>>;

/// Writes the files and names them in `message`. A failure to write is only noted there.
pub(super) fn write(
    message: &mut Message,
    heading: &Heading,
    comparison: &Comparison,
    census: Option<&Census>,
) {
    // A mutant is meant to fail, and nobody will read why.
    if env::mutant_folder().is_some() {
        return;
    }
    let folder = env::output_dir().join("failures");
    let stem = stem(heading);
    let mut save =
        |label: &str, ending: &str, contents: &mut dyn FnMut(&mut BufWriter<File>) -> Saved| {
            let path = folder.join(format!("{stem}.{ending}"));
            match create(&path, contents) {
                Ok(()) => message.fact(label, path.display()),
                Err(error) => message.fact(
                    label,
                    format_args!("not saved in {}: {error}", folder.display()),
                ),
            };
        };
    if let Some(picture) = census.and_then(|census| census.heat_map.as_ref()) {
        save("heat map", "png", &mut |file| heat_map(picture, file));
    }
    if comparison.len() > SAVED {
        message.fact(
            "files",
            format_args!("the sides are not saved, as each has more than {SAVED} elements"),
        );
        return;
    }
    let layout = &comparison.layout;
    save("actual", "actual.npy", &mut |file| {
        npy(&comparison.actual.on_host(), layout, layout.actual, file)
    });
    save("expected", "expected.npy", &mut |file| {
        npy(
            &comparison.expected.on_host(),
            layout,
            layout.expected,
            file,
        )
    });
}

/// A name for one check of one test that is safe on any file system. The hash tells apart those
/// that read alike.
fn stem(heading: &Heading) -> String {
    let test = heading.test.name.replace("::", "-");
    let location = heading.location;
    let safe = |letter: char| {
        if letter.is_ascii_alphanumeric() || letter == '-' {
            letter
        } else {
            '_'
        }
    };
    let name: String = test.chars().map(safe).take(NAME_LENGTH).collect();
    let hash = hash_64(format!("{test} {location}").as_bytes(), 0);
    format!("{name}-{:.6}", format!("{hash:016x}"))
}

/// Writes a file, and removes it again if that fails part of the way.
fn create(path: &Path, contents: &mut dyn FnMut(&mut BufWriter<File>) -> Saved) -> Saved {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = BufWriter::new(File::create(path)?);
    contents(&mut file)
        .and_then(|()| Ok(file.flush()?))
        .inspect_err(|_| drop(std::fs::remove_file(path)))
}

fn npy(side: &HostSide, layout: &Layout, strides: Strides, file: &mut BufWriter<File>) -> Saved {
    let exported = export(side, layout, strides).map_err(|ReadError(message)| message)?;
    let shape: Vec<u64> = layout.shape().iter().map(|&extent| extent as u64).collect();
    file.write_all(&npy_header(exported.kind, &shape)?)?;
    Ok(file.write_all(&exported.bytes)?)
}

/// npyz writes data one element at a time, which is slow unoptimised, so only its header is used.
fn npy_header(kind: ElementKind, shape: &[u64]) -> io::Result<Vec<u8>> {
    fn header_of<T: AutoSerialize>(shape: &[u64]) -> io::Result<Vec<u8>> {
        let mut header = Vec::new();
        let options = npyz::WriteOptions::<T>::new().default_dtype().shape(shape);
        options.writer(&mut header).begin_nd()?;
        Ok(header)
    }
    match kind.dtype {
        Dtype::F64 if kind.complex => header_of::<Complex<f64>>(shape),
        Dtype::F32 if kind.complex => header_of::<Complex<f32>>(shape),
        Dtype::F64 => header_of::<f64>(shape),
        Dtype::F32 | Dtype::BF16 | Dtype::E4M3 | Dtype::E5M2 => header_of::<f32>(shape),
        Dtype::F16 => header_of::<f16>(shape),
        Dtype::I8 => header_of::<i8>(shape),
        Dtype::I16 => header_of::<i16>(shape),
        Dtype::I32 => header_of::<i32>(shape),
        Dtype::I64 => header_of::<i64>(shape),
        Dtype::U8 => header_of::<u8>(shape),
        Dtype::U16 => header_of::<u16>(shape),
        Dtype::U32 => header_of::<u32>(shape),
        Dtype::U64 => header_of::<u64>(shape),
    }
}

fn heat_map(picture: &Picture, file: &mut BufWriter<File>) -> Saved {
    let image = Image::heat_map(picture);
    let mut encoder = png::Encoder::new(file, image.width as u32, image.height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&image.rgb)?;
    Ok(writer.finish()?)
}

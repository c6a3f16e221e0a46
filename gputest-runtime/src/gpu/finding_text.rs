//! Lays a finding out with the source lines of its sites. Its sentences come from the simulator's
//! crate.

use std::fmt::Write;
use std::path::Path;

use gputest_sim::finding::{Finding, Location, Site};

use crate::base::env;
use crate::compile;
use crate::gpu::symbol::source_name;

/// The user's lines that are shown for one instruction.
const FRAMES: usize = 4;

/// A finding that comes after its launch, such as the origin of an undefined value.
pub(crate) fn render(finding: &Finding) -> String {
    render_in(finding, &source_name(&finding.kernel), "")
}

/// `kernel` is the name to show. `ptx` is quoted for a site that has no source line.
pub(super) fn render_in(finding: &Finding, kernel: &str, ptx: &str) -> String {
    let kind = finding.kind().name();
    let summary = finding.fault.summary(&short_name);
    let mut text = format!("{kind} in kernel `{kernel}`: {summary}");
    if finding.count > 1 {
        let _ = write!(text, " ({} times)", finding.count);
    }
    text.push('\n');
    for site in &finding.sites {
        write_site(&mut text, site, ptx);
    }
    if let Some(advice) = finding.fault.advice() {
        let _ = writeln!(text, "  help: {advice}");
    }
    text
}

/// A shared array's symbol holds its function's whole signature, of which the reader needs nothing.
fn short_name(symbol: &str) -> String {
    let name = source_name(symbol);
    if symbol.starts_with("_ZZ") {
        name.rsplit("::").next().unwrap_or(&name).to_owned()
    } else if let Some((_, array)) = symbol
        .split_once("_$_")
        .filter(|(kernel, _)| !kernel.is_empty())
    {
        // This is a `local` array of an OpenCL kernel.
        array.to_owned()
    } else {
        name
    }
}

fn write_site(text: &mut String, site: &Site, ptx: &str) {
    let [block, thread] = [site.block, site.thread].map(<(_, _, _)>::from);
    let _ = writeln!(
        text,
        "  {}, by block {block:?}, thread {thread:?}",
        site.role
    );
    write_place(text, &site.frames, ptx, site.ptx_line);
}

/// The user's lines among an instruction's frames, or else its line of the PTX.
pub(super) fn write_place(text: &mut String, all_frames: &[Location], ptx: &str, ptx_line: u32) {
    let mut frames: Vec<_> = all_frames
        .iter()
        .filter(|frame| is_the_users(frame))
        .collect();
    frames.dedup();
    if frames.is_empty() {
        frames.extend(all_frames.last());
    }
    for (depth, frame) in frames.iter().take(FRAMES).enumerate() {
        write_frame(text, depth, &frame.file, frame.line);
    }
    if frames.is_empty() {
        write_line(text, &format!("at PTX line {ptx_line}"), ptx, ptx_line);
    }
}

/// One line of a file, which is the `depth`th from the innermost of its site.
pub(crate) fn write_frame(text: &mut String, depth: usize, file: &str, line: u32) {
    let path = Path::new(file);
    let shown = path
        .strip_prefix(env::package_root())
        .unwrap_or(path)
        .components()
        .collect::<std::path::PathBuf>();
    let source = compile::source_text(&env::package_root().join(path));
    let place = format!(
        "{} {}:{line}",
        if depth == 0 { "at" } else { "from" },
        shown.display()
    );
    write_line(
        text,
        &place,
        &String::from_utf8_lossy(source.as_deref().unwrap_or_default()),
        line,
    );
}

fn write_line(text: &mut String, place: &str, source: &str, line: u32) {
    let _ = writeln!(text, "    {place}");
    if let Some(code) = source.lines().nth((line as usize).wrapping_sub(1)) {
        let _ = writeln!(
            text,
            "      | {:.200}",
            code.trim().replace(char::is_control, " ")
        );
    }
}

fn is_the_users(frame: &Location) -> bool {
    let path = env::package_root().join(&*frame.file);
    frame.line > 0 && compile::users_source_text(&path).is_some()
}

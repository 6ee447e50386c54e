//! Runs every operation of the layout library on one file, for its tests of damaged input and for the fuzz targets.

use std::path::PathBuf;

use stridepack_layout::{Build, CacheLine, Conversion, Format, LeaveOut, Listing, Result};

/// Enough for every type of the fixtures, and few enough to keep a fuzzer quick.
const MOST_TYPES: usize = 16;

/// Does everything that can be done with a binary or a snapshot. Only an error in reading the file is returned.
pub fn use_fully(path: PathBuf) -> Result<()> {
    let build = Build::open(path)?;
    let _ = (build.find("particle"), build.diff_units(None).map(|survey| survey.to_string()));
    let (layouts, line, leave_out) =
        (build.layouts()?, CacheLine::default(), LeaveOut::default().unportable());
    for (layout, other) in layouts.iter().zip(layouts.iter().cycle().skip(1)).take(MOST_TYPES) {
        let _ = (layout.to_text(line), layout.to_json(line), layout.to_svg(line));
        let _ = layout.diff(other).map(|difference| (difference.to_string(), difference.to_svg(line)));
        for format in [Format::Notation, Format::Mpi, Format::Numpy, Format::Assertions, Format::Snapshot] {
            let _ = layout.emit(format, &leave_out);
        }
        for to in [layout, other].into_iter().filter(|to| layout.size().max(to.size()) < 1 << 16) {
            if let Ok(conversion) = Conversion::new(layout, to, &leave_out) {
                let _ =
                    conversion.convert(&vec![0x81; layout.size() as usize], &mut vec![0; to.size() as usize]);
            }
        }
    }
    let _ = Listing::new(layouts).to_string();
    Ok(())
}

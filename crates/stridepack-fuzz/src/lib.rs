//! What the fuzz targets share.

use std::path::PathBuf;
use std::sync::LazyLock;

use stridepack::{Datatype, Options};
use stridepack_layout::{Build, CacheLine, Conversion, Format, LeaveOut, Listing};

/// Asks everything of a type that costs no more than its description, and checks that it survives both stored forms.
pub fn examine(datatype: &Datatype) {
    assert_eq!(Datatype::parse(&datatype.to_string()).as_ref(), Ok(datatype));
    let (restored, _) = Datatype::from_description(datatype.description()).expect("we wrote it");
    assert_eq!(restored.layout_fingerprint(), datatype.layout_fingerprint());
    let committed = datatype.commit_with(Options::default());
    let _ = (committed.plan().to_string(), datatype.is_monotonic(), committed.external32());
    for count in [1, 3] {
        let _ = (committed.explain(count), committed.segment_count(count), committed.ptx(count));
        let _ = committed.segments(count, 0).map(|segments| segments.take(100).count());
    }
}

/// A file with these bytes. Each call replaces the last one's.
pub fn saved(name: &str, bytes: &[u8]) -> PathBuf {
    static FOLDER: LazyLock<tempfile::TempDir> =
        LazyLock::new(|| tempfile::tempdir().expect("there is a place"));
    let path = FOLDER.path().join(name);
    std::fs::write(&path, bytes).expect("there is room");
    path
}

/// Does everything that can be done with a binary or a snapshot.
pub fn use_build(path: PathBuf) {
    let Ok(build) = Build::open(path) else { return };
    let (layouts, line, leave_out) =
        (build.layouts().unwrap_or_default(), CacheLine::default(), LeaveOut::default().unportable());
    let _ = (build.find("particle"), build.diff_units(None).map(|survey| survey.to_string()));
    for (layout, other) in layouts.iter().zip(layouts.iter().cycle().skip(1)).take(16) {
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
}

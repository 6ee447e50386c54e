//! What the fuzz targets share.

use std::path::PathBuf;
use std::sync::LazyLock;

use stridepack::{Datatype, Options};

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

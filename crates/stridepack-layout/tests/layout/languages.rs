//! C++, Rust and Fortran.

use stridepack_layout::{Format, LeaveOut};

use crate::workshop::{Workshop, fails, has, offsets, says};

#[test]
fn classes_are_laid_out_as_the_itanium_abi_says() {
    let shop = Workshop::new();
    for compiler in ["g++", "clang++"].into_iter().filter(|compiler| has(&[compiler])) {
        let build = shop.source(compiler, "classes.hpp");
        let find = |name| build.find(name).unwrap_or_else(|error| panic!("{error}"));
        let circle = find("Circle");
        assert_eq!(
            offsets(&circle),
            "_vptr 0+8, Shape::id 8+4, letter 12+1, radius 16+8, id 24+2",
            "{compiler}"
        );
        says(circle.to_text(Default::default()), &["(base)", "3 bytes in holes, 6 in tail"]);
        assert_eq!(offsets(&find("geometry::Node")), "next 0+8, key 8+4, member 16+8, method 24+16");
        assert_eq!(offsets(&find("Row<long, 3>")), "cells 0+24, full 24+1");
        assert_eq!(offsets(&find("Sparse")), "tag 0+0, value 0+4");
        assert_eq!(
            (find("Secretive").align(), find("Hidden").align(), find("Hidden").is_align_inferred()),
            (1, 1, false)
        );
        let diamond = find("Diamond");
        assert_eq!((diamond.size(), &*offsets(&diamond)), (24, "_vptr 0+8, left 8+1, own 12+4"));
        says(diamond.to_text(Default::default()), &["(virtual base)", "3 bytes in holes, 0 in tail"]);
        fails(build.find("Node"), &["2 types", "geometry::Node ", "geometry::detail::Node "]);
        fails(build.find("Circel"), &["did you mean `Circle`"]);
    }
    if has(&["g++", "clang++"]) {
        shop.write("alias.hpp", "template <class T> struct Pair { T a, b; }; using Shorts = Pair<short>;");
        assert_eq!(shop.source("clang++", "alias.hpp").find("Shorts").unwrap().size(), 4);
        let survey = shop.source("g++", "classes.hpp").diff(&shop.source("clang++", "classes.hpp")).unwrap();
        assert!(survey.differences().is_empty() && survey.compared() >= 14, "{survey}");
    }
}

#[test]
fn a_class_is_found_in_the_unit_that_describes_it() {
    let shop = Workshop::new();
    shop.write("user.cpp", "#include \"classes.hpp\"\nstruct Holder { char c; geometry::Shape shape; int last; } *holder; int f() { return holder->last; }");
    shop.write("owner.cpp", "#include \"classes.hpp\"\ngeometry::Shape::~Shape() {}");
    if has(&["g++"]) {
        shop.run("g++ -g -c user.cpp; g++ -g -shared -fPIC user.cpp owner.cpp -o both");
        assert_eq!(shop.open("both").find("Holder").unwrap().field("shape.id").unwrap().offset, 16);
        let alone = shop.open("user.o").find("Holder").unwrap();
        assert_eq!(offsets(&alone), "c 0+1, shape 8+16, last 24+4");
        says(alone.to_text(Default::default()), &["not described"]);
        fails(
            alone.datatype(&LeaveOut::default()),
            &["`shape` is of a type that the debug information does not lay out"],
        );
    }
}

#[test]
fn rust_is_compared_with_its_c_twin() {
    let shop = Workshop::new();
    let (c, rust) = (shop.open("twin.h"), shop.open("twin.rs"));
    let cell = c.find("grid_cell").unwrap();
    let difference = cell.diff(&rust.twin_of(&cell).unwrap());
    assert!(difference.is_none(), "{}", difference.unwrap());
    let survey = c.diff(&rust).unwrap();
    assert_eq!((survey.compared(), survey.differences().len()), (2, 1), "{survey}");
    says(&survey, &["cause:  in `sample`, `flag` lies before `value`", "#[repr(C)]", "from 24 to 16"]);
}

#[test]
fn rust_states_its_own_order_and_alignment() {
    let shop = Workshop::new();
    let rust = shop.open("twin.rs");
    let mut text = String::from_utf8(shop.read("twin.rs")).unwrap();
    for name in ["GridCell", "Sample", "Event", "Tight"] {
        let layout = rust.find(name).unwrap();
        assert!(!layout.is_align_inferred());
        text += &layout.emit(Format::Assertions, &LeaveOut::default()).unwrap();
    }
    assert_eq!(text.matches("offset_of!").count(), 10);
    shop.write("checked.rs", text);
    shop.run("rustc --edition=2021 --crate-type=lib --emit=metadata checked.rs");
    says(
        rust.find("Event").unwrap().to_text(Default::default()),
        &["enum twin::Event", "(tag)", "Paint", "  by"],
    );
    fails(rust.find("Paint"), &["has no type"]);
}

#[test]
fn fortran_derived_types() {
    if has(&["gfortran"]) {
        let shop = Workshop::new();
        let fortran = shop.open("twin.f90");
        let patch = fortran.find("PATCH").unwrap();
        assert_eq!(offsets(&patch), "level 0+2, flux 8+48, label 56+5, phase 64+16, extra 80+64, done 144+4");
        says(
            patch.emit(Format::Numpy, &LeaveOut::default().unportable()).unwrap(),
            &["(\"<f8\", (2, 3))", "\"S5\"", "Left out: extra"],
        );
        let survey = shop.open("twin.h").diff(&fortran).unwrap();
        assert_eq!((survey.compared(), survey.differences().len()), (1, 0), "{survey}");
        assert!(!shop.path("cells.mod").exists());
    }
}

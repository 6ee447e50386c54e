//! The notation as users write it, and what they are told when it is wrong.

use stridepack::limits::{MAX_DIMENSIONS, MAX_NESTING};
use stridepack::{Datatype, Error, Options, Predefined};

fn parse(text: &str) -> Datatype {
    Datatype::parse(text).unwrap()
}

fn refusal(text: &str) -> String {
    Datatype::parse(text).unwrap_err().to_string()
}

/// Which of the numbers from 0 up a type of `uint8` picks.
fn picks(text: &str) -> Vec<u8> {
    parse(text).commit_with(Options::default()).pack_to_vec(1, &(0..=255).collect::<Vec<u8>>()).unwrap()
}

#[test]
fn spaces_comments_case_and_trailing_commas_are_free() {
    let untidy = "\u{feff}# a face\r\nversion = 1\r\nIndexed( [1, +2,],\t[0 , 4], # why not\r\n\u{a0}MPI_DOUBLE, )\r\n";
    assert_eq!(parse(untidy), parse("indexed([1,2],[0,4],float64)"));
}

#[test]
fn every_predefined_type_is_known_by_both_its_names() {
    for &predefined in Predefined::ALL {
        assert_eq!(
            [parse(predefined.name()), parse(predefined.mpi_name())],
            [predefined.into(), predefined.into()]
        );
    }
}

#[test]
fn pair_types_have_the_layout_of_their_c_structs() {
    for (name, wanted) in [
        ("double_int", (12, 16, 12)),
        ("short_int", (6, 8, 8)),
        ("two_int", (8, 8, 8)),
        ("two_complex", (16, 16, 16)),
    ] {
        let pair = parse(name);
        assert_eq!((pair.size(), pair.extent(), pair.true_extent()), wanted, "{name}");
        assert_eq!(pair.elements(), 2);
    }
}

#[test]
fn transposes_combine_with_slices() {
    assert_eq!(picks("uint8[2, 3].T"), [0, 3, 1, 4, 2, 5]);
    assert_eq!(picks("uint8[2, 2, 3].transpose(2, 0, -2)"), [0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11]);
    assert_eq!(picks("uint8[2, 3, 4][:, :, 1].T"), [1, 13, 5, 17, 9, 21]);
    assert_eq!(picks("uint8[4, 6][::-1, 1::2].transpose()[1:, ::2].T[1]"), [9, 11]);
    assert_eq!(picks("uint8[2, 3, fortran].T"), [0, 2, 4, 1, 3, 5]);
    assert_eq!(parse("float64[4, 6].T.T"), parse("float64[4, 6]"));
    assert_eq!(parse("float64[4, 6][1:].T").extent(), 4 * 6 * 8);
    for (text, cause) in [
        ("byte[2, 3].transpose(0, 0)", "given twice"),
        ("byte[2, 3][1].transpose(1, 0)", "no axis 1 among 1"),
        ("byte[2, 3, 4].transpose(1, 0)", "2 of the 3 axes"),
        ("byte[2, 3].transpose(1 0)", "`,` or `)`"),
        ("byte[2, 3].transpose", "`(`"),
        ("byte[2, 3].H", "`T` or `transpose"),
    ] {
        assert!(refusal(text).contains(cause), "{}", refusal(text));
    }
}

#[test]
fn slices_follow_numpy() {
    assert_eq!(picks("uint8[3, 4][1:, 1:-1]"), [5, 6, 9, 10]);
    assert_eq!(picks("uint8[3, 4][::-1, -1]"), [11, 7, 3]);
    assert_eq!(picks("uint8[10][8:2:-3]"), [8, 5]);
    assert_eq!(picks("uint8[10][-100:100:4]"), [0, 4, 8]);
    assert_eq!(picks("uint8[2, 2, 3][..., 1]"), [1, 4, 7, 10]);
    assert_eq!(picks("uint8[2, 3][1]"), [3, 4, 5]);
    assert_eq!(picks("uint8[3, 4, fortran][1, ::2]"), [1, 7]);
    assert_eq!(picks("uint8[5][3:1]"), []);
    assert_eq!(parse("float64[3, 4][::2, 1]").extent(), 96);
}

#[test]
fn a_subtype_used_twice_is_visited_and_printed_once() {
    let mut text = String::from("t0 = vector(2, 1, 2, byte);");
    for level in 1..=55 {
        text += &format!(
            "t{level} = struct([1, 1, 1], [0, {}, {}], [t{2}, byte, t{2}]);",
            3_i64 << level,
            4_i64 << level,
            level - 1
        );
    }
    let doubled = parse(&(text + "t55"));
    assert_eq!(doubled.size(), 3 * (1 << 55) - 1);
    assert_eq!(parse(&doubled.to_string()), doubled);
    let committed = doubled.commit_with(Options::default());
    assert!(committed.plan().to_string().len() < 10_000);
    assert_eq!(committed.segments(1, 1 << 56).unwrap().take(3).count(), 3);
    assert!(committed.explain(1).is_ok());
}

#[test]
fn each_invalid_type_in_the_corpus_gets_its_cause_and_a_caret() {
    let expected = [
        ("negative", "-1"),
        ("negative", "-2"),
        ("equally long", "[0]"),
        ("equally long", "[int32]"),
        ("runs past the array", "3"),
        ("negative", "-1"),
        ("outside the grid", "4"),
        ("grid of 6", "[2,3]"),
        ("too small", "3"),
        ("size overflows", "contiguous"),
        ("extent overflows", "hvector"),
        ("upper bound overflows", "resized"),
        ("too large", "99999999999999999999"),
        ("did you mean `float64`", "flaot64"),
        ("argument is missing", "float64"),
        ("unclosed", ""),
        ("text after the type", "int32"),
    ];
    let cases: Vec<_> = include_str!("../../../corpus/invalid.tsv").lines().skip(1).collect();
    assert_eq!(cases.len(), expected.len());
    for (case, (cause, marked)) in cases.iter().zip(expected) {
        let message = refusal(case.split('\t').next().unwrap());
        let [first, text, carets] = message.lines().collect::<Vec<_>>()[..] else { panic!("{message}") };
        let under: String =
            text.chars().zip(carets.chars()).filter(|pair| pair.1 == '^').map(|pair| pair.0).collect();
        assert!(first.contains(cause) && carets.ends_with('^') && under == marked, "{message}");
    }
}

#[test]
fn other_mistakes_name_their_cause() {
    for (text, cause) in [
        ("", "expected a type"),
        ("vectro(1, 1, 1, byte)", "did you mean `vector`"),
        ("vector", "needs its arguments"),
        ("face = byte; dup(fase)", "did you mean `face`"),
        ("a = byte; a = char; a", "defined twice"),
        ("version = 2; byte", "reads version 1"),
        ("version = byte; version", "`version` is reserved"),
        ("float", "did you mean `float16` or `float32` or `float64`?"),
        ("contiguous(1e3, byte)", "`1e3` is not an integer"),
        ("contiguous(\u{2212}1, byte)", "expected an integer"),
        ("subarray([4], [2], [0], row, byte)", "`c` or `fortran`"),
        ("byte[4][4]", "outside a dimension of size 4"),
        ("byte[4][::0]", "step cannot be zero"),
        ("byte[4][1, 2]", "2 subscripts for 1 dimensions"),
        ("byte[1:3]", "expected `,` or `]`"),
        ("\n\n  dup(\u{1b}[2J)", "line 3, column 7"),
    ] {
        let message = refusal(text);
        assert!(message.contains(cause) && !message.contains('\u{1b}'), "{message}");
    }
}

#[test]
fn an_error_in_a_long_line_shows_only_its_surroundings() {
    let message =
        refusal(&format!("indexed_block(1, [{}x, {}], byte)", "1, ".repeat(9999), "2, ".repeat(9999)));
    assert!(message.len() < 400 && message.contains("column 30016"), "{message}");
}

#[test]
fn nesting_up_to_the_limit_works_on_a_small_stack_and_past_it_is_refused() {
    let nested =
        |depth| format!("{}byte{}", "struct([1, 1], [0, 2], [byte, ".repeat(depth), "])".repeat(depth));
    let deepest = move || {
        let datatype = parse(&nested(MAX_NESTING));
        assert_eq!(parse(&datatype.to_string()), datatype);
        assert_eq!(datatype.commit().unwrap().pack_to_vec(1, &[7_u8; 600]).unwrap(), [7; MAX_NESTING + 1]);
        assert!(matches!(Datatype::dup(datatype), Err(Error::LimitExceeded { .. })));
        for text in
            [nested(MAX_NESTING + 1), nested(1_000_000), format!("byte{}", "[1][0]".repeat(1_000_000))]
        {
            assert!(refusal(&text).contains("more than 256 levels of nesting"));
        }
    };
    std::thread::Builder::new().stack_size(512 << 10).spawn(deepest).unwrap().join().unwrap();
    assert!(refusal(&format!("byte[{}]", "1, ".repeat(MAX_DIMENSIONS + 1))).contains("64 dimensions"));
}

#[test]
fn fortran_sections_have_declared_bounds_and_inclusive_ranges() {
    for (fortran, numpy) in [
        ("real8(0:65, 0:65, 0:65)(1, 1:64, 1:64)", "real8[66, 66, 66, fortran][1, 1:65, 1:65]"),
        ("real8(4, 5)(1, :)", "real8[4, 5, fortran][0]"),
        ("INTEGER(-2:2, 3)(2:-2:-2, 2:)", "integer[5, 3, fortran][::-2, 1:]"),
        ("real(1:8)(:4:3)", "real[8, fortran][:4:3]"),
        ("real4(10)(1:11:3)", "real4[10, fortran][::3]"),
        ("real4(10)(::-1)", "real4[10, fortran][:0]"),
        ("real4(3:2, 7)", "real4[0, 7, fortran]"),
        ("v = real8(3); v(2, 2)(:, 2)", "v = real8[3, fortran]; v[2, 2, fortran][:, 1]"),
        ("vector(2, 1, 3, real4(2))(5)(2:3)", "vector(2, 1, 3, real4[2, fortran])[5, fortran][1:3]"),
    ] {
        assert_eq!(Datatype::parse(fortran), Datatype::parse(numpy), "{fortran}");
        assert!(Datatype::parse(numpy).is_ok());
    }
    for (text, cause) in [
        ("real8(4, 5)(0, :)", "index 0 is outside the bounds 1:4"),
        ("real8(0:4)(2:5)", "index 5 is outside the bounds 0:4"),
        ("real8(4, 5)(1)", "1 subscripts for 2 dimensions"),
        ("real8(4)(::0)", "stride cannot be zero"),
        ("real8(:)", "declared as `upper` or `lower:upper`"),
        ("real(8)(10, 10)", "write `real8` for the kind"),
        ("real8(-9223372036854775808:9223372036854775807)", "overflows"),
        ("real8(n)", "a number or a range"),
    ] {
        let error = Datatype::parse(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

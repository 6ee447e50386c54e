//! What pointers point to.

use stridepack_layout::{Format, LeaveOut};

use crate::workshop::{Workshop, has, says};

#[test]
fn each_change_behind_a_pointer_has_its_cause() {
    for compiler in ["gcc", "clang"].into_iter().filter(|it| has(&[it])) {
        let shop = Workshop::new();
        let layout = |body: &str| {
            let (before, members) = body.split_once('|').unwrap_or(("", body));
            shop.layout(compiler, &format!("struct s; struct hidden; {before} struct s {{ {members} }};"))
        };
        for (old, new, cause) in [
            ("float *p;", "double *p;", "what `p` points to is `float` (4 bytes)"),
            ("int **p;", "unsigned **p;", "what what `p` points to points to is `int`"),
            ("int *p[2];", "float *p[2];", "what `p` points to"),
            ("int *p;", "float *renamed;", "what `p` points to"),
            ("int *x, *y;", "struct { int *a; float *b; } both;", "what `y` points to"),
            ("int n, *p[];", "int n; float *p[];", "what `p` points to"),
            ("struct { int *p; } in;", "struct { float *p; } in;", "reached through s.in.p"),
            ("int *p;", "union { long *p; int *other; } u;", "what `p` points to"),
            ("int *p[1];", "int **p;", "what `p` points to"),
            ("int (*p)[3];", "int (*p)[4];", "what `p` points to"),
            (
                "struct n { int a; }; | struct n (*p)[3];",
                "struct n { int a; }; | struct n (*p)[4];",
                "`n[3]`",
            ),
            (
                "struct n { int a; }; | struct n (*p)[3];",
                "struct n { long a; }; | struct n (*p)[3];",
                "s.p->a",
            ),
            (
                "struct n { struct s *s; int a; }; | struct n *p;",
                "struct n { struct s *s; long a; }; | struct n *p;",
                "s.p->a",
            ),
            ("typedef struct { int a; } n; | n *p;", "typedef struct { float a; } n; | n *p;", "s.p->a"),
            ("struct { int a; } *p;", "struct { float a; } *p;", "s.p->a"),
            ("enum e { A, B } *p;", "enum e { B, A } *p;", "renumbers"),
            ("int (*f)(int);", "int (*f)(long);", "argument 1 of `f` is"),
            ("int (*f)(int);", "long (*f)(int);", "the result of `f` is"),
            ("int (*f)(int);", "void (*f)(int);", "`f` returns `int`"),
            ("int (*f)(int);", "int (*f)(int, int);", "`f` takes 1 argument"),
            ("int (*f)(int);", "int (*f)(int, ...);", "and `...`"),
            ("int (*f)(int *);", "int (*f)(float *);", "what argument 1 of `f` points to"),
            ("void (*f)(struct s, int);", "void (*f)(struct s, float);", "argument 2 of `f`"),
            ("int (*f)(int);", "int *f;", "points to a function in the first"),
            ("int *p;", "void *p;", ""),
            ("int (*f)(int);", "void *f;", ""),
            ("int (*f)(int);", "int (*f)();", ""),
            ("int *p;", "struct hidden *p;", ""),
            ("int (*p)[3];", "int (*p)[];", ""),
            ("int *p;", "typedef const int word; | volatile word *p;", ""),
            ("struct s *next;", "struct s *renamed;", ""),
            (
                "struct a { int x; struct a *a; }; | struct a *p;",
                "struct b { int x; struct b *b; }; | struct b *p;",
                "",
            ),
        ] {
            let (old_layout, new_layout) = (layout(old), layout(new));
            shop.write("old.snapshot", old_layout.emit(Format::Snapshot, &LeaveOut::default()).unwrap());
            let stored = shop.open("old.snapshot").find("s").unwrap();
            assert!(stored.diff(&old_layout).is_none(), "{old}");
            assert_eq!(stored.diff(&new_layout).is_none(), cause.is_empty(), "{old} | {new}");
            let difference = old_layout.diff(&new_layout);
            assert_eq!(
                difference.as_ref().map(|it| it.is_compatible()),
                (!cause.is_empty()).then_some(false),
                "{old} | {new}"
            );
            difference.into_iter().for_each(|it| says(it, &[cause]));
        }
        let (old, new) = (layout("enum e { A } *p;"), layout("enum e { A, B } *p;"));
        assert!(old.diff(&new).unwrap().is_compatible());
    }
}

#[test]
fn every_type_that_leads_to_a_change_differs() {
    let shop = Workshop::new();
    let [old, new] = ["int", "float"].map(|number| {
        let text = format!(
            "struct a {{ struct b *b; }}; struct b {{ struct a *a; struct c *c; }}; struct c {{ struct a *a; {number} x; }};
             struct apart {{ struct apart *next; }}; struct z {{ struct apart *apart; struct a *a; }};"
        );
        shop.write(&format!("{number}.h"), text);
        shop.open(&format!("{number}.h"))
    });
    let survey = old.diff(&new).unwrap();
    let mut names: Vec<_> = survey.differences().iter().map(|it| it.layouts()[0].name()).collect();
    names.sort_unstable();
    assert_eq!(names, ["a", "b", "c", "z"]);
    assert!(old.except("c").diff(&new).unwrap().is_same());
}

#[test]
fn a_pointee_is_found_in_another_unit_unless_that_keeps_it_private() {
    let shop = Workshop::new();
    shop.write("api.h", "struct api { struct handle *handle; struct options *options; };");
    shop.write("options.h", "struct options { OPTION level; };");
    shop.write("user.c", "#include \"api.h\"\nstruct api api;");
    shop.write("lib.c", "#include \"api.h\"\n#include \"options.h\"\nstruct handle { STATE state; } h; struct options o; struct api a;");
    let api = |flags: &str| {
        // The library is written over while a layout from it is still in use.
        shop.run(&format!("gcc -g -shared -fPIC {flags} user.c lib.c -o built.so; cat built.so >lib.so"));
        shop.open("lib.so").find("api").unwrap()
    };
    let old = api("-DOPTION=int -DSTATE=int");
    assert!(old.diff(&api("-DOPTION=int -DSTATE=double")).is_none());
    says(old.diff(&api("-DOPTION=long -DSTATE=int")).unwrap(), &["api.options->level"]);
}

#[test]
fn units_that_disagree_on_a_pointee_are_found() {
    let shop = Workshop::new();
    shop.write("s.h", "struct node { T x; }; struct list { struct node *head; }; struct v { T *data; };");
    shop.write("a.c", "#define T int\n#include \"s.h\"\nstruct list a; struct v av;");
    shop.write("b.c", "#define T float\n#include \"s.h\"\nstruct list b; struct v bv;");
    shop.run("gcc -g -r a.c b.c -o both; gcc -g -c a.c");
    let (both, one) = (shop.open("both"), shop.open("a.o"));
    for name in ["list", "v"] {
        assert!(!both.diff_units(Some(name)).unwrap().is_same(), "{name}");
        assert!(one.find(name).unwrap().diff(&both.find(name).unwrap()).is_some(), "{name}");
    }
    assert!(one.find("v").unwrap().diff(&both.find("v@a.c").unwrap()).is_none());
}

#[test]
fn rusts_pointers_are_followed_through_their_wrappers() {
    let shop = Workshop::new();
    for (c, rust, is_same) in [
        ("float *p", "*mut f64", false),
        ("float *p", "Option<core::ptr::NonNull<f64>>", false),
        ("float *p", "Option<Box<f64>>", false),
        ("struct n { int a; } *p", "*mut Wide", false),
        ("int (*p)(int)", "Option<unsafe extern \"C\" fn(i64) -> i32>", false),
        ("int (*p)(int)", "fn(i32) -> i32", false),
        ("float *p", "Option<&'static f32>", true),
        ("float *p", "*mut core::ffi::c_void", true),
        ("float *p", "*mut ()", true),
        ("struct n { int a; } *p", "*mut Opaque", true),
        ("struct n { long a; } *p", "*const Wide", true),
        ("void (*p)(struct s *, ...)", "Option<unsafe extern \"C\" fn(*mut S, ...)>", true),
        ("void (*p)(int)", "extern \"C\" fn(i32) -> !", true),
    ] {
        let others =
            "#[repr(C)] pub struct Wide { a: i64 } #[repr(C)] pub struct Opaque { _private: [u8; 0] }";
        shop.write("s.rs", format!("{others} #[repr(C)] pub struct S {{ p: {rust} }}"));
        let difference =
            shop.layout("gcc", &format!("struct s {{ {c}; }};")).diff(&shop.open("s.rs").find("S").unwrap());
        assert_eq!(difference.is_none(), is_same, "{c} | {rust}: {:?}", difference.map(|it| it.causes()));
    }
}

#[test]
fn a_fortran_descriptor_leads_to_its_elements() {
    if has(&["gfortran"]) {
        let shop = Workshop::new();
        let [old, same, new] = ["integer", "integer", "real"].map(|number| {
            let text = format!(
                "module m\ntype cell\n{number} :: id\nend type\ntype tree\ntype(tree), pointer :: kids(:)\n\
                 type(cell), allocatable :: cells(:)\nend type\nend module"
            );
            shop.write("m.f90", text);
            shop.open("m.f90").find("tree").unwrap()
        });
        assert!(old.diff(&same).is_none());
        says(old.diff(&new).unwrap(), &["tree.cells->id"]);
    }
}

//! Checks every constant of an ABI against an installed `mpi.h`, by compiling and running a C program.

use std::process::Command;

use crate::abi::{
    Abi, Constant, LARGEST_STATUS, LONGEST_NAME, LONGEST_REPRESENTATION, LONGEST_VERSION, MPICH, OPEN_MPI,
    STANDARD,
};

const COMBINERS: &str = "NAMED DUP CONTIGUOUS VECTOR HVECTOR INDEXED HINDEXED INDEXED_BLOCK HINDEXED_BLOCK STRUCT \
                         SUBARRAY DARRAY RESIZED F90_REAL F90_COMPLEX F90_INTEGER";

/// C expressions that are all true under the ABI.
fn claims(abi: &Abi) -> Vec<String> {
    let mut claims = vec![
        format!("sizeof(MPI_Status) <= {LARGEST_STATUS} && MPI_MAX_OBJECT_NAME <= {LONGEST_NAME}"),
        format!("MPI_MAX_LIBRARY_VERSION_STRING <= {LONGEST_VERSION}"),
        format!("MPI_MAX_DATAREP_STRING <= {LONGEST_REPRESENTATION}"),
        "sizeof(MPI_File) == 8 && sizeof(MPI_Offset) == 8".into(),
        "MPI_SUCCESS == 0 && MPI_UNDEFINED < 0 && MPI_BOTTOM == 0".into(),
        "sizeof(MPI_Aint) == 8 && sizeof(MPI_Count) == 8".into(),
        "MPI_STATUS_IGNORE == MPI_STATUSES_IGNORE".into(),
        format!(
            "{0} == 0 || ((size_t)MPI_DOUBLE < {0} && (size_t)MPI_DATATYPE_NULL < {0})",
            abi.first_derived
        ),
    ];
    let mut equal = |prefix: &str, names: &str, values: &[i32]| {
        assert_eq!(names.split_whitespace().count(), values.len());
        let pairs = names.split_whitespace().zip(values);
        claims.extend(pairs.map(|(name, value)| format!("(long){prefix}{name} == {value}")));
    };
    equal("MPI_COMBINER_", COMBINERS, &[&abi.combiners[..], &abi.f90_combiners].concat());
    equal("MPI_", "CART GRAPH DIST_GRAPH", &abi.topologies);
    equal("MPI_ORDER_", "C FORTRAN", &abi.orders);
    equal(
        "MPI_DISTRIBUTE_",
        "BLOCK CYCLIC NONE DFLT_DARG",
        &[&abi.distributions[..], &[abi.default_darg]].concat(),
    );
    equal(
        "MPI_",
        "PROC_NULL ROOT COMM_TYPE_SHARED ANY_SOURCE",
        &[abi.proc_null, abi.root, abi.comm_type_shared, abi.any_source],
    );
    equal("MPI_ERR_", "TYPE TRUNCATE IN_STATUS", &[abi.err_type, abi.err_truncate, abi.err_in_status]);
    equal("MPI_", "STATUS_IGNORE IN_PLACE", &[abi.status_ignore as i32, abi.in_place as i32]);
    equal(
        "",
        "sizeof(MPI_Status) offsetof(MPI_Status,MPI_ERROR)",
        &[abi.status_size as i32, abi.status_error_offset as i32],
    );
    let handle_size = if abi.wide_handles { 8 } else { 4 };
    equal("sizeof(MPI_", "Datatype) Comm) Request) Message)", &[handle_size; 4]);
    let handles = [
        abi.packed,
        abi.datatype_null,
        abi.errors_return,
        abi.comm_world,
        abi.comm_self,
        abi.comm_null,
        abi.info_null,
        abi.request_null,
        abi.message_no_proc,
        abi.file_null,
    ];
    let names = [
        "PACKED",
        "DATATYPE_NULL",
        "ERRORS_RETURN",
        "COMM_WORLD",
        "COMM_SELF",
        "COMM_NULL",
        "INFO_NULL",
        "REQUEST_NULL",
        "MESSAGE_NO_PROC",
        "FILE_NULL",
    ];
    claims.extend(names.iter().zip(handles).map(|(name, constant)| match constant {
        Constant::Value(value) => format!("(size_t)MPI_{name} == {value}"),
        Constant::AddressOf(symbol) => format!("(void *)MPI_{name} == (void *)&{}", symbol.to_string_lossy()),
    }));
    claims
}

#[test]
#[ignore = "needs an MPI: scripts/test mpi runs it for each one installed"]
fn constants_match_the_header() {
    let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("set {name}"));
    let abi =
        [&OPEN_MPI, &MPICH, &STANDARD].into_iter().find(|abi| abi.name == variable("PROBE_ABI")).unwrap();
    let checks: String =
        claims(abi).iter().map(|claim| format!("if (!({claim})) puts(\"{claim}\");\n")).collect();
    let source =
        format!("#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{checks}}}\n");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("probe.c"), source).unwrap();
    let compiler = variable("PROBE_CC");
    let mut words = compiler.lines();
    let mut compile = Command::new(words.next().unwrap());
    assert!(
        compile.args(words).args(["probe.c", "-o", "probe"]).current_dir(&folder).status().unwrap().success()
    );
    let output = Command::new(folder.path().join("probe")).output().unwrap();
    assert!(output.status.success());
    assert_eq!(String::from_utf8_lossy(&output.stdout), "", "these are false under {}", abi.name);
}

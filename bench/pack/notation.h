/* Writes an MPI datatype in stridepack's notation. The program that includes this defines die(). */
static void ints(FILE *f, const int *v, int n) { fputc('[', f); FOR(i, n) fprintf(f, "%d,", v[i]); fputs("], ", f); }
static void aints(FILE *f, const MPI_Aint *v, int n) { fputc('[', f); FOR(i, n) fprintf(f, "%ld,", (long)v[i]); fputs("], ", f); }
static const char *order(int o) { return o == MPI_ORDER_C ? "c, " : "fortran, "; }

static const char *primitive(MPI_Datatype t) {
    const struct { MPI_Datatype type; const char *name; } known[] = {
        {MPI_DOUBLE, "float64"}, {MPI_FLOAT, "float32"}, {MPI_C_DOUBLE_COMPLEX, "complex128"},
        {MPI_C_FLOAT_COMPLEX, "complex64"}, {MPI_INT64_T, "int64"}, {MPI_INT32_T, "int32"},
        {MPI_UINT32_T, "uint32"}, {MPI_INT16_T, "int16"}, {MPI_UINT8_T, "uint8"}, {MPI_CHAR, "char"}};
    FOR(i, sizeof known / sizeof *known) if (known[i].type == t) return known[i].name;
    die("notation", "unknown primitive");
    return NULL;
}

static void write_notation(FILE *f, MPI_Datatype t) {
    int ni, na, nt, how;
    MPI_Type_get_envelope(t, &ni, &na, &nt, &how);
    if (how == MPI_COMBINER_NAMED) { fputs(primitive(t), f); return; }
    int *v = calloc(ni + 1, sizeof *v);
    MPI_Aint *a = calloc(na + 1, sizeof *a);
    MPI_Datatype *sub = calloc(nt, sizeof *sub);
    MPI_Type_get_contents(t, ni, na, nt, v, a, sub);
    int n = v[0];
    if (how == MPI_COMBINER_CONTIGUOUS) fprintf(f, "contiguous(%d, ", n);
    else if (how == MPI_COMBINER_VECTOR) fprintf(f, "vector(%d, %d, %d, ", n, v[1], v[2]);
    else if (how == MPI_COMBINER_HVECTOR) fprintf(f, "hvector(%d, %d, %ld, ", n, v[1], (long)a[0]);
    else if (how == MPI_COMBINER_INDEXED) fputs("indexed(", f), ints(f, v + 1, n), ints(f, v + 1 + n, n);
    else if (how == MPI_COMBINER_INDEXED_BLOCK) fprintf(f, "indexed_block(%d, ", v[1]), ints(f, v + 2, n);
    else if (how == MPI_COMBINER_RESIZED) fprintf(f, "resized(%ld, %ld, ", (long)a[0], (long)a[1]);
    else if (how == MPI_COMBINER_STRUCT) fputs("struct(", f), ints(f, v + 1, n), aints(f, a, n), fputc('[', f);
    else if (how == MPI_COMBINER_SUBARRAY) {
        fputs("subarray(", f);
        FOR(i, 3) ints(f, v + 1 + i * n, n);
        fputs(order(v[1 + 3 * n]), f);
    } else if (how == MPI_COMBINER_DARRAY) {
        n = v[2];
        fprintf(f, "darray(%d, %d, ", v[0], v[1]), ints(f, v + 3, n), fputc('[', f);
        FOR(i, n) {
            int d = v[3 + n + i];
            fputs(d == MPI_DISTRIBUTE_BLOCK ? "block," : d == MPI_DISTRIBUTE_CYCLIC ? "cyclic," : "none,", f);
            if (v[3 + 2 * n + i] == MPI_DISTRIBUTE_DFLT_DARG) v[3 + 2 * n + i] = -1;
        }
        fputs("], ", f), ints(f, v + 3 + 2 * n, n), ints(f, v + 3 + 3 * n, n), fputs(order(v[3 + 4 * n]), f);
    } else die("notation", "unknown constructor");
    FOR(i, nt) write_notation(f, sub[i]), fputs(i + 1 < (size_t)nt ? ", " : "", f), release(sub[i]);
    fputs(how == MPI_COMBINER_STRUCT ? "])" : ")", f);
    free(v), free(a), free(sub);
}

static char *notation_of(MPI_Datatype t) {
    char *text;
    size_t length;
    FILE *f = open_memstream(&text, &length);
    write_notation(f, t);
    fclose(f);
    return text;
}

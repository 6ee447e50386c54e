/* Checks stridepack's MPI accelerator on this machine, with this MPI and network:
 *
 *     mpicc -O2 check.c -ldl -o check
 *     mpiexec -n 2 stridepack run ./check [FOLDER]
 *
 * Any number of ranks will do. Spread them over two nodes to try the network. A scratch file is written in FOLDER, by
 * default the current one, which every rank must see.
 *
 * Each call is made by its PMPI_ name, which goes straight to the MPI, and by its MPI_ name, which the accelerator
 * takes. The bytes are compared with conversion forced on every rank, then on the odd ranks alone, and then with the
 * accelerator choosing for itself, as it does while the gain is timed.
 *
 * Exit status: 0 if every byte was the same, 1 if not, 2 if the check could not be made. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define CALL(name, ...) (accelerated ? MPI_##name : PMPI_##name)(__VA_ARGS__)

/* A layout lies within SPAN bytes, which is also its extent. Collectives run in teams of up to TEAM ranks, so that a
 * rank's memory does not grow with the job. */
enum { SPAN = 2 << 20, TEAM = 4, BUFFER = TEAM * SPAN, ROUNDS = 5 };
static const double SAMPLE_SECONDS = 0.01;

static int rank, ranks, packed_bytes;
static MPI_Comm team;
static MPI_Datatype type;
static MPI_File file;
static unsigned char *source, *target, *accelerated_target;
/* The accelerator's switch. It gives how many buffers were converted while it was on. */
static int (*force_conversion)(int);
static int differed, compared, never_converted;

/* The layouts. */

static MPI_Datatype vector_of_doubles(int runs, int length, int stride) {
    MPI_Datatype made;
    MPI_Type_vector(runs, length, stride, MPI_DOUBLE, &made);
    return made;
}

static MPI_Datatype column(void) { return vector_of_doubles(16000, 1, 13); }
static MPI_Datatype rows(void) { return vector_of_doubles(400, 60, 66); }

static MPI_Datatype index_list(void) {
    enum { COUNT = 20000 };
    static int indices[COUNT];
    MPI_Datatype made;
    for (int i = 0; i < COUNT; i++) indices[i] = 7 * i + i * i % 5;
    MPI_Type_create_indexed_block(COUNT, 1, indices, MPI_DOUBLE, &made);
    return made;
}

/* `count` of an item, `step` bytes apart. Frees the item. */
static MPI_Datatype repeated(int count, MPI_Aint step, MPI_Datatype item) {
    MPI_Datatype made;
    MPI_Type_create_hvector(count, 1, step, item, &made);
    MPI_Type_free(&item);
    return made;
}

static MPI_Datatype struct_fields(void) {
    struct particle { double position[3], velocity[3]; int id, cell, kind; };
    int lengths[] = {3, 1, 1};
    MPI_Aint offsets[] = {offsetof(struct particle, position), offsetof(struct particle, id), offsetof(struct particle, kind)};
    MPI_Datatype members[] = {MPI_DOUBLE, MPI_INT, MPI_INT}, fields;
    MPI_Type_create_struct(3, lengths, offsets, members, &fields);
    return repeated(8000, sizeof(struct particle), fields);
}

static MPI_Datatype transpose(void) { return repeated(300, sizeof(double), vector_of_doubles(300, 1, 300)); }

static const struct { const char *name; MPI_Datatype (*make)(void); } LAYOUTS[] = {
    {"column", column}, {"rows", rows}, {"index list", index_list}, {"struct fields", struct_fields},
    {"transpose", transpose}};

/* The operations. Each moves data from `source` to `target`. */

typedef void operation(int accelerated);

static void message(int accelerated) {
    /* Half the job away, which is on another node if there are two. */
    int to = (rank + ranks / 2) % ranks, from = (rank + ranks - ranks / 2) % ranks;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    CALL(Irecv, target, 1, type, from, 0, WORLD, &requests[0]);
    CALL(Isend, source, 1, type, to, 0, WORLD, &requests[1]);
    CALL(Waitall, 2, requests, statuses);
}

static void allgather(int accelerated) { CALL(Allgather, source, 1, type, target, 1, type, team); }
static void alltoall(int accelerated) { CALL(Alltoall, source, 1, type, target, 1, type, team); }

/* The file is read twice: by the layout, and as plain bytes to show what was written. */
static void write_and_read(int accelerated) {
    MPI_Offset at = (MPI_Offset)rank * packed_bytes;
    MPI_Status status;
    CALL(File_write_at_all, file, at, source, 1, type, &status);
    CALL(File_read_at_all, file, at, target, 1, type, &status);
    PMPI_File_read_at_all(file, at, target + SPAN, packed_bytes, MPI_BYTE, &status);
}

static const struct { const char *name; operation *run; } OPERATIONS[] = {
    {"message", message}, {"allgather", allgather}, {"alltoall", alltoall}, {"file", write_and_read}};

/* The comparison. */

static int on_any_rank(int condition) {
    PMPI_Allreduce(MPI_IN_PLACE, &condition, 1, MPI_INT, MPI_LOR, WORLD);
    return condition;
}

/* No byte is large enough to make a double a NaN. */
static void fill(unsigned char *buffer, unsigned seed) {
    for (int i = 0; i < BUFFER; i++) seed = seed * 1664525 + 1013904223, buffer[i] = (unsigned char)(seed >> 26);
}

/* Whether any byte of the target, within the layout or between its runs, is not what the MPI alone leaves there. The
 * accelerator goes first, so that it finds nothing right in the file already. */
static int differs(operation *run, int accelerated) {
    static unsigned trial;
    fill(source, ++trial * ranks + rank);
    memset(target, 0x7e, BUFFER), run(accelerated), memcpy(accelerated_target, target, BUFFER);
    memset(target, 0x7e, BUFFER), run(0);
    return on_any_rank(memcmp(accelerated_target, target, BUFFER) != 0);
}

/* Of one call, on the slowest rank. */
static double seconds(operation *run, int accelerated, int calls) {
    PMPI_Barrier(WORLD);
    double start = MPI_Wtime();
    for (int i = 0; i < calls; i++) run(accelerated);
    double taken = (MPI_Wtime() - start) / calls;
    PMPI_Allreduce(MPI_IN_PLACE, &taken, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return taken;
}

/* The best time of the MPI alone, over the best with the accelerator. */
static double gain(operation *run) {
    double best[2] = {seconds(run, 0, 1), seconds(run, 1, 1)};
    for (int round = 0; round < ROUNDS; round++) {
        for (int accelerated = 0; accelerated < 2; accelerated++) {
            double taken = seconds(run, accelerated, 1 + (int)(SAMPLE_SECONDS / (best[accelerated] + 1e-6)));
            if (taken < best[accelerated]) best[accelerated] = taken;
        }
    }
    return best[0] / best[1];
}

/* Prints one cell of the table. It frees the layout. */
static void check(operation *run, MPI_Datatype layout) {
    MPI_Type_create_resized(layout, 0, SPAN, &type), MPI_Type_free(&layout);
    MPI_Type_commit(&type), MPI_Type_size(type, &packed_bytes);

    force_conversion(1);
    const char *all_ranks = getenv("STRIDEPACK_ALL_RANKS");
    int is_wrong = differs(run, 1);
    /* That option promises that no rank goes without the accelerator. */
    if (!all_ranks || strcmp(all_ranks, "1")) is_wrong |= differs(run, rank % 2);
    int is_passed = on_any_rank(force_conversion(0) == 0);
    double times = gain(run);
    is_wrong |= differs(run, 1);
    MPI_Type_free(&type);

    differed += is_wrong, compared += !is_passed, never_converted += is_passed;
    if (rank != 0) return;
    if (is_wrong || is_passed) printf("%12s", is_wrong ? "DIFFERS" : "passed");
    else printf("%10.2f x", times);
}

static void print_table(void) {
    if (rank == 0) {
        printf("On %d ranks, times as fast as the MPI alone:\n%14s", ranks, "");
        for (int i = 0; i < LENGTH(OPERATIONS); i++) printf("%12s", OPERATIONS[i].name);
    }
    for (int row = 0; row < LENGTH(LAYOUTS); row++) {
        if (rank == 0) printf("\n%-14s", LAYOUTS[row].name), fflush(stdout);
        for (int i = 0; i < LENGTH(OPERATIONS); i++) check(OPERATIONS[i].run, LAYOUTS[row].make());
    }
    if (rank == 0) puts(""), fflush(stdout);
}

/* Setting up. */

static void give_up_if(int condition, const char *why) {
    if (!on_any_rank(condition)) return;
    if (rank == 0) fprintf(stderr, "check: %s\n", why);
    MPI_Finalize();
    exit(2);
}

static void open_scratch_file(const char *folder) {
    char path[4096];
    int job = (int)getpid(), mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_Bcast(&job, 1, MPI_INT, 0, WORLD);
    snprintf(path, sizeof path, "%s/stridepack-check-%d", folder, job);
    give_up_if(MPI_File_open(WORLD, path, mode, MPI_INFO_NULL, &file) != MPI_SUCCESS,
               "cannot make a scratch file; name a folder that every rank can write in");
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &ranks);
    /* A team's ranks lie far apart. */
    MPI_Comm_split(WORLD, rank % ((ranks + TEAM - 1) / TEAM), rank, &team);
    force_conversion = (int (*)(int))dlsym(RTLD_DEFAULT, "stridepack_mpi_force");
    give_up_if(!force_conversion, "a rank lacks the accelerator; put `stridepack run` between the launcher and ./check");
    source = malloc(BUFFER), target = malloc(BUFFER), accelerated_target = malloc(BUFFER);
    give_up_if(!source || !target || !accelerated_target, "out of memory");
    open_scratch_file(argc > 1 ? argv[1] : ".");

    print_table();
    MPI_File_close(&file), MPI_Comm_free(&team);
    give_up_if(!compared && !differed, "the accelerator converted nothing; `stridepack run --report` says why");
    if (rank == 0) {
        if (never_converted) puts("Where it says `passed`, nothing was converted; `stridepack run --report` says why.");
        if (differed) printf("FAILED: the bytes differ in %d cases. Do not use the accelerator with this MPI.\n", differed);
        else printf("OK: the same bytes with and without conversion, in all %d cases.\n", compared);
    }
    MPI_Finalize();
    return differed ? 1 : 0;
}

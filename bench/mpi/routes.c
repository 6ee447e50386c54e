/* Each route of the accelerator's estimate, over a sweep of layouts and sizes: routes [ROUTE].
 *
 * Run it on two ranks with the library preloaded. Each line has the route, the layout, the bytes, the runs, and the
 * best nanoseconds of the MPI's own call (PMPI_*) and of the accelerator's (MPI_*). */
#include "workload.h"
#include <stdio.h>
#include <stdlib.h>
#include <timing.h>
#include <unistd.h>

enum { ROUNDS = 5, LARGEST = 32 << 20, SPAN = 5 * LARGEST };
#define WORLD MPI_COMM_WORLD
static char *out, *back;
static int rank, count, bytes;
static MPI_Datatype type;
static MPI_File file;

typedef void route(int ours);
#define CALL(name, ...) (ours ? MPI_##name : PMPI_##name)(__VA_ARGS__)
#define SCATTERED count, type
#define DENSE bytes, MPI_BYTE

static void swap(int ours, int peer, int sent, MPI_Datatype sent_type, int received, MPI_Datatype received_type) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    CALL(Irecv, back, received, received_type, peer, 0, WORLD, requests);
    CALL(Isend, out, sent, sent_type, peer, 0, WORLD, requests + 1);
    CALL(Waitall, 2, requests, statuses);
}

static void pack(int ours) { CALL(Pack, out, SCATTERED, back, bytes, (int[]){0}, WORLD); }
static void exchange(int ours) { swap(ours, !rank, SCATTERED, SCATTERED); }
static void sending(int ours) { swap(ours, !rank, SCATTERED, DENSE); }
static void receiving(int ours) { swap(ours, !rank, DENSE, SCATTERED); }
static void local(int ours) { swap(ours, rank, SCATTERED, SCATTERED); }
static void gathering(int ours) { CALL(Allgather, out, SCATTERED, back, SCATTERED, WORLD); }
static void gather_from(int ours) { CALL(Allgather, out, SCATTERED, back, DENSE, WORLD); }
static void gather_into(int ours) { CALL(Allgather, out, DENSE, back, SCATTERED, WORLD); }
static void broadcast(int ours) { CALL(Bcast, back, SCATTERED, 0, WORLD); }
static void all_to_all(int ours) { CALL(Alltoall, out, SCATTERED, back, SCATTERED, WORLD); }
static void dense_all_to_all(int ours) { CALL(Alltoall, out, DENSE, back, DENSE, WORLD); }
#define AT file, (MPI_Offset)rank * LARGEST
static void writing(int ours) { CALL(File_write_at, AT, out, SCATTERED, MPI_STATUS_IGNORE); }
static void reading(int ours) { CALL(File_read_at, AT, back, SCATTERED, MPI_STATUS_IGNORE); }
static void writing_all(int ours) { CALL(File_write_at_all, AT, out, SCATTERED, MPI_STATUS_IGNORE); }
static void reading_all(int ours) { CALL(File_read_at_all, AT, back, SCATTERED, MPI_STATUS_IGNORE); }

static const struct { const char *name; route *call; int largest; } routes[] = {
    {"pack", pack, LARGEST}, {"exchange", exchange, LARGEST}, {"send", sending, LARGEST},
    {"receive", receiving, LARGEST}, {"local", local, LARGEST}, {"allgather", gathering, LARGEST / 2},
    {"allgather from", gather_from, LARGEST}, {"allgather into", gather_into, LARGEST / 2},
    {"broadcast", broadcast, LARGEST}, {"alltoall", all_to_all, LARGEST / 2},
    {"dense alltoall", dense_all_to_all, LARGEST / 2},
    {"write", writing, 2 << 20}, {"read", reading, 2 << 20},
    {"write all", writing_all, 2 << 20}, {"read all", reading_all, 2 << 20}};

static route *current;

static void repeat(int ours, long calls) { FOR(i, calls) current(ours); }

static void measure(const char *name, route *call, const char *layout, int run, MPI_Datatype made, int items) {
    Times times[2];
    type = made, count = items, current = call;
    MPI_Type_commit(&type);
    run_race((Race){repeat, 2, bytes < LARGEST / 2 ? ROUNDS : 2, 1.5e-3, .is_collective = 1}, times);
    if (!rank) printf("%s\t%s\t%d\t%d\t%.0f\t%.0f\n", name, layout, bytes, bytes / run, 1e9 * times[0].best, 1e9 * times[1].best);
    MPI_Type_free(&type);
}

/* Blocks of `length` doubles, with gaps of one to three. */
static MPI_Datatype list(int length) {
    int blocks = bytes / 8 / length, *at = malloc(blocks * sizeof *at), end = 0;
    FOR(i, blocks) at[i] = end, end += length + 1 + rand() % 3;
    MPI_Datatype made = indexed_block(blocks, length, at, MPI_DOUBLE);
    free(at);
    return made;
}

static void sweep(const char *name, route *call) {
    for (int run = 8; run <= 32768 && run < bytes; run *= 8)
        measure(name, call, "vector", run, vector(bytes / run, run / 8, run / 8 + 1 + run / 64, MPI_DOUBLE), 1);
    for (int run = 8; run <= 64; run *= 8) measure(name, call, "list", run, list(run / 8), 1);
    MPI_Datatype members[] = {MPI_DOUBLE, MPI_INT32_T};
    measure(name, call, "struct", 8, resized(32, structure(2, (int[]){1, 2}, (MPI_Aint[]){0, 16}, members)), bytes / 16);
    int columns = 4;
    while (columns * columns * 8 < bytes) columns *= 2;
    /* The blocks of an allgather lie side by side, and the padding spares the caches a pitch that is a power of two. */
    measure(name, call, "transpose", 4, resized(4, vector(bytes / 4 / columns, 1, 2 * columns + 4, MPI_FLOAT)), columns);
}

int main(int argc, char **argv) {
    char path[64];
    int job = getpid();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank), MPI_Bcast(&job, 1, MPI_INT, 0, WORLD);
    out = memset(malloc(SPAN), 1, SPAN), back = memset(malloc(SPAN), 2, SPAN);
    snprintf(path, sizeof path, "/dev/shm/stridepack-routes-%d", job);
    MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    PMPI_File_write_at_all(AT, out, LARGEST, MPI_BYTE, MPI_STATUS_IGNORE);
    FOR(i, sizeof routes / sizeof *routes) {
        if (argc > 1 && strcmp(argv[1], routes[i].name)) continue;
        const int sizes[] = {256, 2 << 10, 16 << 10, 128 << 10, 2 << 20, routes[i].largest};
        FOR(size, routes[i].largest > sizes[4] ? 6 : 5) bytes = sizes[size], sweep(routes[i].name, routes[i].call);
    }
    MPI_File_close(&file);
    return MPI_Finalize();
}

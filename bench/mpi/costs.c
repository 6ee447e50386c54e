/* What the accelerator costs where it does nothing, its memory over a million types, and its collectives.
 * Run it on two ranks with the library preloaded. */
#define _GNU_SOURCE
#include "workload.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <timing.h>

enum { ROUNDS = 101, N = 128, SPAN = 4 << 20 };
#define SELF MPI_COMM_SELF
#define WORLD MPI_COMM_WORLD
static char out[SPAN], back[SPAN];
static int rank;

#define FUNCTIONS(X) X(Send) X(Recv) X(Isend) X(Irecv) X(Wait) X(Waitall) X(Iprobe) X(Sendrecv) X(Pack) X(Bcast) \
    X(Allgather) X(Alltoall) X(Alltoallw)
#define FIELD(name) __typeof__(&MPI_##name) name;
#define OURS(name) MPI_##name,
#define LOOK_UP(name) host.name = own_function("PMPI_" #name);
static struct functions { FUNCTIONS(FIELD) } host, ours = {FUNCTIONS(OURS)};

/* Any lookup in the loaded library finds the accelerator, so this reads the function's offset from the library's file. */
static void *own_function(const char *name) {
    Dl_info library;
    char line[4096], symbol[4096];
    unsigned long offset, found = 0;
    dladdr(dlsym(RTLD_NEXT, "PMPI_Get_version"), &library);
    setenv("LIBRARY", library.dli_fname, 1);
    FILE *symbols = popen("nm -D --defined-only \"$LIBRARY\"", "r");
    while (fgets(line, sizeof line, symbols))
        if (sscanf(line, "%lx %*c %s", &offset, symbol) == 2 && !strcmp(symbol, name)) found = offset;
    if (pclose(symbols) || !found) abort();
    return (char *)library.dli_fbase + found;
}

static void find_host(void) { FUNCTIONS(LOOK_UP) }

static MPI_Status status, statuses[2];
static MPI_Request requests[2];
static MPI_Datatype pencils[2], point, column;
static const int ones[] = {1, 1}, zeros[] = {0, 0};

/* Messages go to the rank itself, since the time between two cores varies by more than the accelerator adds. */
enum { FIRST_COLLECTIVE = 10 };
#define CASES(X) \
    X(0, "send to no rank", mpi->Send(out, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD)) \
    X(1, "sendrecv", mpi->Sendrecv(out, 1, MPI_INT, rank, 0, back, 1, MPI_INT, rank, 0, WORLD, &status)) \
    X(2, "3 calls: irecv, send, wait", (mpi->Irecv(back, 8, MPI_INT, rank, 0, WORLD, requests), mpi->Send(out, 8, MPI_INT, rank, 0, WORLD), mpi->Wait(requests, MPI_STATUS_IGNORE))) \
    X(3, "3 calls: isend, recv, wait", (mpi->Isend(out, 8, MPI_INT, rank, 0, WORLD, requests), mpi->Recv(back, 8, MPI_INT, rank, 0, WORLD, &status), mpi->Wait(requests, MPI_STATUS_IGNORE))) \
    X(4, "3 calls: irecv, isend, waitall", (mpi->Irecv(back, 8, MPI_INT, rank, 0, WORLD, requests), mpi->Isend(out, 8, MPI_INT, rank, 0, WORLD, requests + 1), mpi->Waitall(2, requests, statuses))) \
    X(5, "probe", mpi->Iprobe(!rank, 0, WORLD, (int[]){0}, &status)) \
    X(6, "pack", mpi->Pack(out, 4, MPI_DOUBLE, back, 32, (int[]){0}, SELF)) \
    X(7, "broadcast", mpi->Bcast(back, 1, MPI_INT, 0, SELF)) \
    X(8, "allgather", mpi->Allgather(out, 1, MPI_INT, back, 1, MPI_INT, SELF)) \
    X(9, "allgather of 2 KiB", mpi->Allgather(out, 512, MPI_INT, back, 512, MPI_INT, SELF)) \
    X(10, "broadcast of 4000 structs", mpi->Bcast(back, 4000, point, 0, WORLD)) \
    X(11, "allgather of 4000 structs", mpi->Allgather(out, 4000, point, back, 4000, point, WORLD)) \
    X(12, "alltoall of columns", mpi->Alltoall(out, N, column, back, N * N, MPI_DOUBLE, WORLD)) \
    X(13, "alltoallw of pencils", mpi->Alltoallw(out, ones, zeros, pencils, back, ones, zeros, pencils, WORLD))

#define DEFINE(number, name, call)                             \
    static void case_##number(int is_ours, long calls) {       \
        const struct functions *mpi = is_ours ? &ours : &host; \
        FOR(i, calls) call;                                    \
    }
CASES(DEFINE)

/* Prints the median nanoseconds of each call, without and with the accelerator. */
static void compare(int number, const char *name, void (*run)(int, long)) {
    Times times[2];
    const double ns = strstr(name, "3 calls") ? 1e9 / 3 : 1e9;
    run_race((Race){run, 2, ROUNDS, 2e-4, .is_collective = 1}, times);
    if (!rank)
        printf("%s\t%s\t%g\t%g\n", number < FIRST_COLLECTIVE ? "predefined" : "collective", name, ns * times[0].median, ns * times[1].median);
}

static void calls(void) {
    point = resized(48, structure(3, (int[]){3, 1, 1}, (MPI_Aint[]){0, 32, 40}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT, MPI_FLOAT}));
    column = resized(8, vector(N, 1, 2 * N, MPI_DOUBLE));
    FOR(i, 2) pencils[i] = subarray(3, (int[]){32, 64, 16}, (int[]){32, 64, 8}, (int[]){0, 0, 8 * i}, MPI_DOUBLE);
    MPI_Type_commit(&point), MPI_Type_commit(&column), MPI_Type_commit(pencils), MPI_Type_commit(pencils + 1);
#define COMPARE(number, name, call) compare(number, name, case_##number);
    CASES(COMPARE)
    MPI_Type_free(&point), MPI_Type_free(&column), MPI_Type_free(pencils), MPI_Type_free(pencils + 1);
}

/* With STRIDEPACK_MPI=force each of these types is read, and its message staged. */
static void cycles(void) {
    FOR(quarter, 4) {
        struct rusage usage;
        FOR(i, 250000) {
            MPI_Datatype type = vector(2 + i % 61, 1 + i % 3, 4 + i % 1009, MPI_FLOAT);
            MPI_Type_commit(&type);
            MPI_Irecv(back, 1, type, !rank, 0, WORLD, requests), MPI_Isend(out, 1, type, !rank, 0, WORLD, requests + 1);
            MPI_Waitall(2, requests, statuses), MPI_Type_free(&type);
        }
        getrusage(RUSAGE_SELF, &usage);
        if (!rank) printf("%zu\t%ld\n", (quarter + 1) * 250000, usage.ru_maxrss);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (argc > 1) cycles();
    else find_host(), calls();
    return MPI_Finalize();
}

/* What the accelerator costs where it does nothing, its memory over a million types, and its collectives.
 * Run it on two ranks with the library preloaded. */
#define _GNU_SOURCE
#include "workload.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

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

static int by_value(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }
static double median(double *samples) { return qsort(samples, ROUNDS, sizeof *samples, by_value), samples[ROUNDS / 2]; }

/* Times `calls`, which go through `mpi`, without and with the accelerator in turn. It prints medians over the rounds. */
#define COMPARE(name, times, calls)                                                                               \
    do {                                                                                                          \
        double ns[2][ROUNDS], added[ROUNDS], ratio[ROUNDS];                                                       \
        FOR(round, ROUNDS) {                                                                                      \
            FOR(is_ours, 2) {                                                                                     \
                const struct functions *mpi = is_ours ? &ours : &host;                                            \
                PMPI_Barrier(WORLD);                                                                              \
                double start = MPI_Wtime();                                                                       \
                FOR(i, times) calls;                                                                              \
                ns[is_ours][round] = (MPI_Wtime() - start) * 1e9 / (times);                                       \
            }                                                                                                     \
            added[round] = ns[1][round] - ns[0][round], ratio[round] = ns[0][round] / ns[1][round];               \
        }                                                                                                         \
        if (!rank)                                                                                                \
            printf("%-32s alone %10.1f ns %+11.1f ns  x %.2f\n", name, median(ns[0]), median(added), median(ratio)); \
    } while (0)

/* Messages go to the rank itself, since the time between two cores varies by more than the accelerator adds. */
static void predefined(void) {
    MPI_Status status, statuses[2];
    MPI_Request requests[2];
    COMPARE("send to no rank", 10000, mpi->Send(out, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD));
    COMPARE("sendrecv", 2000, mpi->Sendrecv(out, 1, MPI_INT, rank, 0, back, 1, MPI_INT, rank, 0, WORLD, &status));
    COMPARE("3 calls: irecv, send, wait", 2000,
            (mpi->Irecv(back, 8, MPI_INT, rank, 0, WORLD, requests), mpi->Send(out, 8, MPI_INT, rank, 0, WORLD),
             mpi->Wait(requests, MPI_STATUS_IGNORE)));
    COMPARE("3 calls: isend, recv, wait", 2000,
            (mpi->Isend(out, 8, MPI_INT, rank, 0, WORLD, requests), mpi->Recv(back, 8, MPI_INT, rank, 0, WORLD, &status),
             mpi->Wait(requests, MPI_STATUS_IGNORE)));
    COMPARE("3 calls: irecv, isend, waitall", 2000,
            (mpi->Irecv(back, 8, MPI_INT, rank, 0, WORLD, requests),
             mpi->Isend(out, 8, MPI_INT, rank, 0, WORLD, requests + 1), mpi->Waitall(2, requests, statuses)));
    COMPARE("probe", 2000, mpi->Iprobe(!rank, 0, WORLD, (int[]){0}, &status));
    COMPARE("pack", 10000, mpi->Pack(out, 4, MPI_DOUBLE, back, 32, (int[]){0}, SELF));
    COMPARE("broadcast", 10000, mpi->Bcast(back, 1, MPI_INT, 0, SELF));
    COMPARE("allgather", 10000, mpi->Allgather(out, 1, MPI_INT, back, 1, MPI_INT, SELF));
    COMPARE("allgather of 2 KiB", 10000, mpi->Allgather(out, 512, MPI_INT, back, 512, MPI_INT, SELF));
}

static void collectives(void) {
    const int ones[] = {1, 1}, zeros[] = {0, 0};
    MPI_Datatype pencils[2], point = resized(48, structure(3, (int[]){3, 1, 1}, (MPI_Aint[]){0, 32, 40},
                                                           (MPI_Datatype[]){MPI_DOUBLE, MPI_INT, MPI_FLOAT}));
    MPI_Datatype column = resized(8, vector(N, 1, 2 * N, MPI_DOUBLE));
    FOR(i, 2) pencils[i] = subarray(3, (int[]){32, 64, 16}, (int[]){32, 64, 8}, (int[]){0, 0, 8 * i}, MPI_DOUBLE);
    MPI_Type_commit(&point), MPI_Type_commit(&column), MPI_Type_commit(pencils), MPI_Type_commit(pencils + 1);
    COMPARE("broadcast of 4000 structs", 5, mpi->Bcast(back, 4000, point, 0, WORLD));
    COMPARE("allgather of 4000 structs", 5, mpi->Allgather(out, 4000, point, back, 4000, point, WORLD));
    COMPARE("alltoall of columns", 5, mpi->Alltoall(out, N, column, back, N * N, MPI_DOUBLE, WORLD));
    COMPARE("alltoallw of pencils", 5, mpi->Alltoallw(out, ones, zeros, pencils, back, ones, zeros, pencils, WORLD));
    MPI_Type_free(&point), MPI_Type_free(&column), MPI_Type_free(pencils), MPI_Type_free(pencils + 1);
}

/* With STRIDEPACK_MPI=force each of these types is read, and its message staged. */
static void cycles(void) {
    FOR(quarter, 4) {
        struct rusage usage;
        FOR(i, 250000) {
            MPI_Request requests[2];
            MPI_Status statuses[2];
            MPI_Datatype type = vector(2 + i % 61, 1 + i % 3, 4 + i % 1009, MPI_FLOAT);
            MPI_Type_commit(&type);
            MPI_Irecv(back, 1, type, !rank, 0, WORLD, requests), MPI_Isend(out, 1, type, !rank, 0, WORLD, requests + 1);
            MPI_Waitall(2, requests, statuses), MPI_Type_free(&type);
        }
        getrusage(RUSAGE_SELF, &usage);
        if (!rank) printf("peak memory after %7zu cycles: %ld KiB\n", (quarter + 1) * 250000, usage.ru_maxrss);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (argc > 1) cycles();
    else find_host(), predefined(), collectives();
    return MPI_Finalize();
}

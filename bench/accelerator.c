/* What the accelerator costs where it does nothing, its memory over a million types, and its collectives.
 * Run it on two ranks with the library preloaded. PMPI_* is the host's own. */
#include "workload.h"
#include <stdio.h>
#include <sys/resource.h>

enum { ROUNDS = 15, N = 128, SPAN = 4 << 20 };
#define SELF MPI_COMM_SELF
#define WORLD MPI_COMM_WORLD
static char out[SPAN], back[SPAN];
static int rank;

/* The best time of a call through PMPI_ and through MPI_, in nanoseconds, from interleaved samples. */
#define TIME(best, times, call)                                        \
    do {                                                               \
        PMPI_Barrier(WORLD);                                           \
        double start = MPI_Wtime();                                    \
        FOR(i, times) call;                                            \
        double ns = (MPI_Wtime() - start) * 1e9 / (times);             \
        if (ns < best) best = ns;                                      \
    } while (0)
#define COMPARE(name, times, call)                                                                                 \
    do {                                                                                                           \
        double host = 1e300, ours = 1e300;                                                                         \
        FOR(round, ROUNDS) {                                                                                       \
            TIME(host, times, P##call);                                                                            \
            TIME(ours, times, call);                                                                               \
        }                                                                                                          \
        if (!rank) printf("%-36s host %10.1f ns  ours %10.1f  %+9.1f  x %.2f\n", name, host, ours, ours - host, host / ours); \
    } while (0)

static void predefined(void) {
    MPI_Status status;
    COMPARE("predefined send", 100000, MPI_Send(out, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD));
    COMPARE("predefined sendrecv", 100000,
            MPI_Sendrecv(out, 1, MPI_INT, MPI_PROC_NULL, 0, back, 1, MPI_INT, MPI_PROC_NULL, 0, SELF, &status));
    COMPARE("predefined pack", 100000, MPI_Pack(out, 4, MPI_DOUBLE, back, 32, (int[]){0}, SELF));
    COMPARE("predefined allgather", 100000, MPI_Allgather(out, 1, MPI_INT, back, 1, MPI_INT, SELF));
}

static void collectives(void) {
    const int ones[] = {1, 1}, zeros[] = {0, 0};
    MPI_Datatype pencils[2], point = resized(48, structure(3, (int[]){3, 1, 1}, (MPI_Aint[]){0, 32, 40},
                                                           (MPI_Datatype[]){MPI_DOUBLE, MPI_INT, MPI_FLOAT}));
    MPI_Datatype column = resized(8, vector(N, 1, 2 * N, MPI_DOUBLE));
    FOR(i, 2) pencils[i] = subarray(3, (int[]){32, 64, 16}, (int[]){32, 64, 8}, (int[]){0, 0, 8 * i}, MPI_DOUBLE);
    MPI_Type_commit(&point), MPI_Type_commit(&column), MPI_Type_commit(pencils), MPI_Type_commit(pencils + 1);
    COMPARE("broadcast of 4000 structs", 20, MPI_Bcast(back, 4000, point, 0, WORLD));
    COMPARE("allgather of 4000 structs", 20, MPI_Allgather(out, 4000, point, back, 4000, point, WORLD));
    COMPARE("alltoall of columns", 20, MPI_Alltoall(out, N, column, back, N * N, MPI_DOUBLE, WORLD));
    COMPARE("alltoallw of pencils", 20, MPI_Alltoallw(out, ones, zeros, pencils, back, ones, zeros, pencils, WORLD));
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
    else predefined(), collectives();
    return MPI_Finalize();
}

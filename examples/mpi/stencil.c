/* Heat diffusion on a periodic 3-D grid, with a halo exchange by derived datatypes. It knows nothing of stridepack.
 *
 *   mpicc -O2 stencil.c -o stencil
 *   mpiexec -n 2 ./stencil [SIDE [STEPS]]
 *   mpiexec -n 2 stridepack run --report ./stencil [SIDE [STEPS]]
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* A layer one cell thick across an axis, without the edges. */
static MPI_Datatype face(int side, int axis, int layer) {
    int sizes[] = {side + 2, side + 2, side + 2}, subsizes[] = {side, side, side}, starts[] = {1, 1, 1};
    MPI_Datatype type;
    subsizes[axis] = 1, starts[axis] = layer;
    MPI_Type_create_subarray(3, sizes, subsizes, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

int main(int argc, char **argv) {
    int side = argc > 1 ? atoi(argv[1]) : 64, steps = argc > 2 ? atoi(argv[2]) : 500, n = side + 2;
    int rank, ranks, grid[] = {0, 0, 0}, periodic[] = {1, 1, 1}, neighbours[3][2];
    MPI_Datatype inner[3][2], ghost[3][2];
    MPI_Comm comm;

    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Dims_create(ranks, 3, grid);
    /* Split the fastest axis first: its faces are the scattered ones. */
    MPI_Cart_create(MPI_COMM_WORLD, 3, (int[]){grid[2], grid[1], grid[0]}, periodic, 0, &comm);
    MPI_Comm_rank(comm, &rank);
    for (int axis = 0; axis < 3; axis++) {
        MPI_Cart_shift(comm, axis, 1, &neighbours[axis][0], &neighbours[axis][1]);
        inner[axis][0] = face(side, axis, 1), inner[axis][1] = face(side, axis, side);
        ghost[axis][0] = face(side, axis, 0), ghost[axis][1] = face(side, axis, side + 1);
    }

    double(*u)[n][n] = calloc(n, sizeof *u), (*next)[n][n] = calloc(n, sizeof *next), exchanging = 0;
    for (int k = 1; k <= side; k++)
        for (int j = 1; j <= side; j++)
            for (int i = 1; i <= side; i++) u[k][j][i] = (i + 3 * j + 7 * k + 11 * rank) % 17;

    double start = MPI_Wtime();
    for (int step = 0; step < steps; step++) {
        MPI_Request requests[12], *request = requests;
        MPI_Status statuses[12];
        exchanging -= MPI_Wtime();
        for (int axis = 0; axis < 3; axis++)
            for (int end = 0; end < 2; end++) {
                MPI_Irecv(u, 1, ghost[axis][end], neighbours[axis][end], 2 * axis + end, comm, request++);
                MPI_Isend(u, 1, inner[axis][end], neighbours[axis][end], 2 * axis + !end, comm, request++);
            }
        MPI_Waitall(12, requests, statuses);
        exchanging += MPI_Wtime();

        for (int k = 1; k <= side; k++)
            for (int j = 1; j <= side; j++)
                for (int i = 1; i <= side; i++)
                    next[k][j][i] = 0.25 * u[k][j][i] + 0.125 * (u[k][j][i - 1] + u[k][j][i + 1] + u[k][j - 1][i] +
                                                                 u[k][j + 1][i] + u[k - 1][j][i] + u[k + 1][j][i]);
        double(*last)[n][n] = u;
        u = next, next = last;
    }
    double seconds = MPI_Wtime() - start, own = 0, checksum;

    for (int k = 1; k <= side; k++)
        for (int j = 1; j <= side; j++)
            for (int i = 1; i <= side; i++) own += u[k][j][i] * (i + 2 * j + 3 * k + rank);
    MPI_Reduce(&own, &checksum, 1, MPI_DOUBLE, MPI_SUM, 0, comm);
    if (rank == 0) printf("checksum %.16e\n%.3f s, of which %.3f s in the exchange\n", checksum, seconds, exchanging);

    for (int axis = 0; axis < 3; axis++)
        for (int end = 0; end < 2; end++) MPI_Type_free(&inner[axis][end]), MPI_Type_free(&ghost[axis][end]);
    free(u), free(next);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}

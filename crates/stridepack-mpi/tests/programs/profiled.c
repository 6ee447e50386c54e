/* A job with calls of several kinds, many types, and one slow rank. With an argument, rank 1 dies. */
#include "transcript.h"
#include <signal.h>
#include <unistd.h>

enum { RECORDS = 20000, SPAN = 24 * RECORDS };
static char out[SPAN], back[SPAN];

int main(int count, char **words) {
    MPI_Request requests[2];
    MPI_File file;
    MPI_Win window;
    char *shared;
    start(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    // After a plain exit, MPICH's launcher sometimes leaves the other ranks running.
    if (count > 1 && rank == 1) raise(SIGKILL);
    MPI_Datatype type = record(4);
    FOR(i, 10) {
        if (rank == 0 && i == 5) usleep(300000);
        MPI_Irecv(back, RECORDS, type, left, 0, WORLD, requests), MPI_Isend(out, RECORDS, type, right, 0, WORLD, requests + 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, rank * SPAN, out, RECORDS, type, MPI_STATUS_IGNORE), MPI_File_close(&file);
    MPI_Win_allocate(160, 1, MPI_INFO_NULL, WORLD, &shared, &window), MPI_Win_fence(0, window);
    MPI_Datatype ints = strided(20);
    MPI_Put(out, 1, ints, right, 0, 40, MPI_INT, window), MPI_Win_fence(0, window), MPI_Win_free(&window);
    FOR(i, 300) {
        MPI_Datatype small;
        MPI_Type_vector(2, 1, 2 + i, MPI_INT, &small), MPI_Type_commit(&small);
        MPI_Pack(out, 1, small, back, SPAN, (int[]){0}, WORLD), MPI_Type_free(&small);
    }
    MPI_Type_free(&type), MPI_Type_free(&ints);
    return finish();
}

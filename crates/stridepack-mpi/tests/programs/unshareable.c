/* Collectives that cannot be shared, for the profile to say so. */
#include "transcript.h"

static char out[1 << 20], back[1 << 20];

int main(void) {
    MPI_Datatype rows;
    MPI_Request request;
    start(MPI_THREAD_SINGLE);
    MPI_Type_vector(4, 4000, 5000, MPI_DOUBLE, &rows), MPI_Type_commit(&rows);
    FOR(i, 8) MPI_Ialltoall(out, 1, rows, back, 1, rows, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
#if MPI_VERSION >= 4
    MPI_Alltoall_init(out, 1, rows, back, 1, rows, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_Request_free(&request), note("persistent");
#endif
    MPI_Type_free(&rows);
    return finish();
}

/* Calls whose conversion depends on measured times, unless STRIDEPACK_TUNING=estimate. With an argument, the program
 * makes the same calls more slowly. */
#include "transcript.h"
#include <unistd.h>

enum { SPAN = 1 << 20 };
static char out[SPAN], back[SPAN];

static MPI_Datatype rows(int count, int length, int stride) {
    MPI_Datatype type;
    MPI_Type_vector(count, length, stride, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* On every MPI the estimate is close for some of these layouts, so they are calibrated once they are in heavy use. */
static void close_choices(void) {
    begin("close choices", "");
    for (int blocks = 128; blocks <= 2048; blocks *= 4)
        for (int length = 1; length <= 16; length *= 4) {
            MPI_Datatype type = rows(blocks, length, 2 * length);
            MPI_Request requests[2];
            FOR(i, 200) {
                MPI_Sendrecv(out, 1, type, right, 0, back, 1, type, left, 0, WORLD, MPI_STATUS_IGNORE);
                MPI_Allgather(out, 1, type, back, 1, type, WORLD);
            }
            MPI_Recv_init(back, 1, type, left, 0, WORLD, requests), MPI_Send_init(out, 1, type, right, 0, WORLD, requests + 1);
            MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), note_bytes(back, SPAN);
            FOR(i, 2) MPI_Request_free(requests + i);
            MPI_Type_free(&type);
        }
}

/* Reading these types of two long runs gains nothing. By the clock, a slower program could afford to read more of them. */
static void types_used_once(int is_slow) {
    begin("types used once", "");
    FOR(i, 1000) {
        MPI_Datatype type = rows(2, 512, 513 + i);
        MPI_Sendrecv(out, 1, type, 0, 0, back, 1, type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        MPI_Type_free(&type);
        if (is_slow) usleep(200);
    }
}

int main(int argc, char **argv) {
    start(MPI_THREAD_SINGLE);
    fill(out, SPAN, 0);
    close_choices();
    types_used_once(argc > 1);
    return finish();
}

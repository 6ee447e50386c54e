/* What the accelerator chooses when conversion is not forced. Only choices that no timing can change are checked. */
#include "transcript.h"

enum { SPAN = 40 << 20 };
static char *out, *back;
static MPI_Datatype used[8];
static int uses;

static void exchange(MPI_Datatype type, int count, int times) {
    FOR(i, times) {
        MPI_Request requests[2];
        fill(out, 1 << 16, i);
        MPI_Irecv(back, count, type, left, 0, WORLD, requests);
        MPI_Isend(out, count, type, right, 0, WORLD, requests + 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), note_bytes(back, 1 << 17);
    }
    used[uses++] = type;
}

static MPI_Datatype rows(int count, int length, int stride) {
    MPI_Datatype type;
    MPI_Type_vector(count, length, stride, MPI_DOUBLE, &type);
    return marked(type);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    out = calloc(SPAN, 1), back = calloc(SPAN, 1);
    begin("padded records", "handled send;handled receive");
    exchange(record(4), 4000, 40);
    begin("a small type, used once", "passed send new;passed receive new");
    exchange(record(4), 4, 1);

    MPI_Request requests[2];
    begin("persistent", "handled send;handled receive");
    MPI_Datatype type = record(4);
    MPI_Recv_init(back, 4000, type, left, 0, WORLD, requests), MPI_Send_init(out, 4000, type, right, 0, WORLD, requests + 1);
    MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), note_bytes(back, 1 << 17);
    FOR(i, 2) MPI_Request_free(requests + i);
    used[uses++] = type;

    begin("dense", "passed send contiguous");
    exchange(rows(100, 8, 8), 1, 20);
    begin("long runs", "passed send long");
    exchange(rows(4, 1000, 1100), 1, 20);
    begin("a large type, used once", "handled send;handled receive");
    exchange(record(4), 400000, 1);
    begin("a type that is rebuilt for each call", "handled send;handled receive");
    FOR(i, 8) exchange(record(4), 4000, 1), MPI_Type_free(used + --uses);
    FOR(i, uses) MPI_Type_free(used + i);
    free(out), free(back);
    return finish();
}

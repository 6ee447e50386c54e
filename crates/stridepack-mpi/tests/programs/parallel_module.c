/* A module that brings the real MPI. Its first call starts MPI, and its second ends it. Each swaps some records. */
#include "transcript.h"

int work(void) {
    static char out[96000], back[96000];
    static int calls;
    if (!calls) start(MPI_THREAD_SINGLE);
    begin("a module's records", "handled send;handled receive");
    MPI_Datatype type = record(4);
    fill(out, sizeof out, calls);
    MPI_Sendrecv(out, 4000, type, right, 0, back, 4000, type, left, 0, WORLD, MPI_STATUS_IGNORE);
    note_bytes(back, sizeof back);
    MPI_Type_free(&type), MPI_Barrier(WORLD);
    return calls++ ? finish() : 0;
}

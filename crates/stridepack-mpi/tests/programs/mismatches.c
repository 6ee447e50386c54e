/* Erroneous programs, in which the two ends disagree. The error must be the host's, and no other memory may change. */
#include "transcript.h"
#include <unistd.h>

enum { INTS = 40000, TIMES = 30, SPAN = 6 * INTS };
static int dense[TIMES * INTS];
static char back[2 * SPAN], other[SPAN];

/* Rank 0 sends too much, while rank 1 has correct receives pending, whose staging buffers may lie just after the collective's. */
static void too_long(int blocks, int way) {
    MPI_Request pending[2];
    int items = INTS / 2 / blocks, sent = TIMES * INTS, counts[] = {items, 0}, none[2] = {0}, code = 0;
    begin("a collective that is sent too much", "handled receive");
    MPI_Datatype type = strided(blocks), large = strided(INTS / 2);
    fill(dense, sizeof dense, way), fill(back, sizeof back, -1), fill(other, SPAN, -2);
    MPI_Irecv(back + SPAN, 1, large, left, 0, WORLD, pending), MPI_Irecv(other, 1, large, left, 1, WORLD, pending + 1);
    MPI_Ssend(dense, INTS, MPI_INT, right, 0, WORLD), MPI_Ssend(dense, INTS, MPI_INT, right, 1, WORLD);
    MPI_Wait(pending, MPI_STATUS_IGNORE), MPI_Barrier(WORLD);
    if (way == 0) code = rank ? MPI_Bcast(back, items, type, 0, WORLD) : MPI_Bcast(dense, sent, MPI_INT, 0, WORLD);
    if (way == 1) code = MPI_Gatherv(dense, rank ? 0 : sent, MPI_INT, back, counts, none, type, 1, WORLD);
    if (way == 2) code = MPI_Scatterv(dense, (int[]){0, sent}, none, MPI_INT, back, rank ? items : 0, type, 0, WORLD);
    if (way == 3) code = MPI_Alltoallw(dense, rank ? none : (int[]){0, sent}, none, (MPI_Datatype[]){MPI_INT, MPI_INT}, back,
                                       rank ? counts : none, none, (MPI_Datatype[]){type, type}, WORLD);
    MPI_Wait(pending + 1, MPI_STATUS_IGNORE);
    note("class %d", class_of(code)), note_bytes(back, sizeof back), note_bytes(other, SPAN);
    MPI_Type_free(&type), MPI_Type_free(&large);
}

/* The message ends inside a double. Alone, MPICH 5 and Intel MPI crash if it arrives before its receive. */
static void inside_an_element(int way) {
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    MPI_Datatype type;
    int code = 0, index, done = 0;
    begin("a message that ends inside an element", "handled receive");
    MPI_Type_vector(1000, 1, 2, MPI_DOUBLE, &type), type = marked(type);
    if (rank == 1 && way > 0) (way == 4 ? MPI_Recv_init : MPI_Irecv)(back, 1, type, 0, 0, WORLD, requests + 1);
    if (rank == 1 && way == 4) MPI_Start(requests + 1);
    MPI_Barrier(WORLD);
    if (rank == 0) usleep(way ? 0 : 200000), MPI_Send(dense, 101, MPI_FLOAT, 1, 0, WORLD);
    else if (way == 0) code = MPI_Recv(back, 1, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
    else if (way == 1) code = MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    else if (way == 2) code = MPI_Waitall(2, requests, statuses), note("in status %d", code ? class_of(statuses[1].MPI_ERROR) : 0);
    else if (way == 3) while (!done && !code) code = MPI_Test(requests + 1, &done, MPI_STATUS_IGNORE);
    else code = MPI_Wait(requests + 1, statuses), MPI_Request_free(requests + 1);
    note("class %d", class_of(code)), MPI_Barrier(WORLD), MPI_Type_free(&type);
}

/* No rank is the root, and so none has anything to move. */
static void wrong_root(void) {
    MPI_Comm own;
    MPI_Comm_dup(WORLD, &own);
    note("a wrong root gives class %d", class_of(MPI_Gather(dense, 1, MPI_INT, back, 1, MPI_INT, -1, own)));
    MPI_Comm_free(&own);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    wrong_root();
    FOR(way, 5) inside_an_element(way);
#ifdef OPEN_MPI // MPICH cuts such a call into pieces by each rank's own size, and may hang
    FOR(way, 4) too_long(2, way), too_long(200, way), too_long(INTS / 2, way);
#endif
    return finish();
}

/* Requests, types and communicators that outlive the program's handles to them. On two ranks. The argument names a way
 * to reach MPI_Finalize with freed receives. */
#include "transcript.h"
#include <unistd.h>

enum { BLOCKS = 5000, SPAN = 12 * BLOCKS, MANY = 12 };
static char out[SPAN], back[MANY][SPAN];

/* Open MPI gives the request a new handle at each start, since the last message has not been received yet. */
static void restarted_buffered_send(void) {
    static char attached[MANY * (SPAN + MPI_BSEND_OVERHEAD)];
    MPI_Request request;
    begin("a buffered send that is started again", "handled send");
    MPI_Datatype type = strided(BLOCKS);
    MPI_Buffer_attach(attached, sizeof attached), MPI_Bsend_init(out, 1, type, right, 0, WORLD, &request);
    FOR(i, MANY) memset(out, i, SPAN), i % 2 ? MPI_Start(&request) : MPI_Startall(1, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    FOR(i, MANY) {
        MPI_Recv(back[0], 1, type, left, 0, WORLD, MPI_STATUS_IGNORE);
        // Open MPI 4 alone sends stale data here.
        REQUIRE(!getenv("LD_PRELOAD") || (back[0][0] == i && back[0][SPAN - 5] == i));
    }
    MPI_Request_free(&request), MPI_Buffer_detach(&(void *){0}, &(int){0}), MPI_Type_free(&type);
}

static void disconnect_after_free(void) {
    FOR(frees, 2) FOR(persistent, 2) {
        MPI_Request request;
        MPI_Comm comm;
        begin("a disconnect after a free", "handled send;handled receive");
        MPI_Datatype type = strided(BLOCKS);
        MPI_Comm_dup(WORLD, &comm), fill(out, SPAN, (int)mark), fill(back[0], SPAN, -1);
        if (rank != frees) usleep(50000);
        if (rank == 0) (persistent ? MPI_Send_init : MPI_Isend)(out, 1, type, 1, 0, comm, &request);
        else (persistent ? MPI_Recv_init : MPI_Irecv)(back[0], 1, type, 0, 0, comm, &request);
        if (persistent) MPI_Start(&request);
        if (rank != frees) MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
        // Open MPI's disconnect does not wait for messages.
#ifdef OPEN_MPI
        MPI_Barrier(WORLD);
#endif
        MPI_Comm_disconnect(&comm), MPI_Barrier(WORLD), note_bytes(back[0], SPAN), MPI_Type_free(&type);
    }
}

/* Rank 1 frees its receives, and enters MPI_Finalize before their messages are sent. Of many, the later ones are passed
 * through, and must still get the later messages. */
static void freed_until_the_end(const char *way) {
    int receives = strcmp(way, "many") ? 2 : MANY, sends = strcmp(way, "never") ? receives : 0;
    MPI_Request request;
    MPI_Comm comm = WORLD;
    begin(way, "");
    MPI_Datatype type = strided(BLOCKS);
    if (!strcmp(way, "freed communicator")) MPI_Comm_dup(WORLD, &comm);
    fill(back, sizeof back, -1);
    FOR(i, rank == 1 ? receives : 0) {
        (i == 1 ? MPI_Recv_init : MPI_Irecv)(back[i], 1, type, 0, 0, comm, &request);
        if (i == 1) MPI_Start(&request);
        MPI_Request_free(&request);
    }
    if (rank == 0) usleep(300000);
    // The last message is short, and ends inside the item.
    FOR(i, rank == 0 ? sends : 0) fill(out, SPAN, i), MPI_Ssend(out, i + 1 < sends ? 2 * BLOCKS : 77, MPI_INT, 1, 0, comm);
    if (comm != WORLD) MPI_Comm_free(&comm);
    MPI_Type_free(&type), fclose(expected), MPI_Finalize();
    FOR(i, receives) note_bytes(back[i], SPAN);
    note("finished");
}

int main(int count, char **words) {
    start(MPI_THREAD_SINGLE);
    if (count > 1) return freed_until_the_end(words[1]), 0;
    restarted_buffered_send(), disconnect_after_free();
    return finish();
}

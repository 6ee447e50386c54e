/* The traps of --all-ranks that a random program would seldom meet. On two ranks. */
#include "transcript.h"
#include <unistd.h>

enum { SPAN = 1 << 22 };
static char out[SPAN], back[SPAN];
#define SHARED "handled shared collective"

static void gather(int count, MPI_Datatype type, MPI_Comm comm) {
    fill(out, 1 << 16, count), MPI_Allgather(out, count, type, back, count, type, comm), note_bytes(back, 1 << 17);
}

static void unusual_types(void) {
    begin("records that are unaligned once packed", SHARED);
    MPI_Datatype type = record(1);
    fill(out, SPAN, 0), MPI_Bcast(out, 20000, type, 0, WORLD), note_bytes(out, SPAN), MPI_Type_free(&type);

    // Their padding is zero, since MPICH's own pack does not copy it.
    begin("long doubles", SHARED);
    long double *numbers = memset(out, 0, SPAN);
    MPI_Type_vector(1000, 1, 2, MPI_LONG_DOUBLE, &type), type = marked(type);
    FOR(i, 2000) numbers[i] = rank ? 0 : i / 3.0L;
    MPI_Bcast(numbers, 1, type, 0, WORLD), MPI_Type_free(&type);
    FOR(i, 1000) REQUIRE(numbers[2 * i] == 2 * i / 3.0L);

    begin("more than fits", "");
    type = strided(1000), gather(150, type, WORLD), gather(2, type, WORLD), MPI_Type_free(&type);
}

/* Each is numbered without a message, so a rank must not lose count: of children that it is not in, or that the other rank
 * has already freed. There are more in all than the node can have at one time. */
static void many_communicators(void) {
    MPI_Comm comm, part, kept[3];
    MPI_Group everyone;
    begin("many communicators", SHARED);
    MPI_Datatype type = strided(300);
    MPI_Comm_group(WORLD, &everyone);
    FOR(i, 2100) {
        MPI_Comm_split(WORLD, rank == i % 3 ? MPI_UNDEFINED : 0, -rank, &part);
        if (i % 2) MPI_Comm_dup(WORLD, &comm);
        else MPI_Comm_create_group(WORLD, everyone, i % 4, &comm);
        if (i % 100 < 3) gather(1, type, comm), gather(1, type, i % 3 == 2 ? part : comm);
        if (part != MPI_COMM_NULL) MPI_Comm_free(&part);
        if (i < 3) kept[i] = comm;
        else MPI_Comm_free(&comm);
    }
    MPI_Type_free(&type), begin("the last of many communicators", SHARED), type = strided(300);
    MPI_Comm_dup(kept[2], &comm), gather(1, type, comm), MPI_Comm_free(&comm), MPI_Type_free(&type);
    FOR(i, 3) MPI_Comm_free(kept + i);
    MPI_Group_free(&everyone);
}

/* Rank 0 cannot join the vote until rank 1, which is waiting in it, has let the host receive a message. */
static void progress_while_voting(void) {
    MPI_Request request;
    begin("a vote lets messages move", SHARED);
    MPI_Datatype type = strided(1000);
    if (rank == 1) MPI_Irecv(back + SPAN / 2, SPAN / 2, MPI_BYTE, 0, 0, WORLD, &request);
    else usleep(20000), MPI_Ssend(out, SPAN / 2, MPI_BYTE, 1, 0, WORLD);
    gather(2, type, WORLD), MPI_Type_free(&type);
    if (rank == 1) MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* MPICH rejects these calls without communicating, so the other rank does not make them. */
static void aliased_at_the_root(void) {
#ifndef OPEN_MPI
    int counts[] = {500, 500}, places[] = {0, 500};
    MPI_Comm comm;
    begin("buffers that are aliased at the root", "");
    FOR(round, 40) {
        if (round % 10 == 0) MPI_Comm_dup(WORLD, &comm), MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        if (rank == 1 && round % 20 > 3) {
            REQUIRE(MPI_Gather(out + 2000, 500, MPI_INT, out, 500, MPI_INT, 1, comm) != MPI_SUCCESS);
            REQUIRE(MPI_Scatterv(out, counts, places, MPI_INT, out + 2000, 500, MPI_INT, 1, comm) != MPI_SUCCESS);
        }
        MPI_Gather(out, 500, MPI_INT, back, 500, MPI_INT, 1, comm), note_bytes(back, 4000);
        MPI_Scatterv(out, counts, places, MPI_INT, back, 500, MPI_INT, 1, comm), note_bytes(back, 4000);
        if (round % 10 == 9) MPI_Comm_free(&comm);
    }
#endif
}

/* Libraries do their last communication in such a callback. */
static int last_step(MPI_Comm self, int key, void *value, void *extra) {
    MPI_Datatype type;
    MPI_Comm comm;
    (void)self, (void)key, (void)value, (void)extra;
    MPI_Type_vector(2000, 1, 2, MPI_INT, &type), MPI_Type_commit(&type), MPI_Comm_dup(WORLD, &comm);
    gather(2, type, comm), gather(3, type, WORLD), MPI_Comm_free(&comm), MPI_Type_free(&type), note("finished");
    return MPI_SUCCESS;
}

/* Rank 0 takes the step by a plain call, while rank 1 is in MPI_Finalize. */
static void in_finalize(MPI_Comm holder) {
    int key;
    if (rank == 0) return (void)last_step(holder, 0, NULL, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, last_step, &key, NULL), MPI_Comm_set_attr(holder, key, NULL);
    MPI_Comm_free_keyval(&key);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    unusual_types(), many_communicators(), progress_while_voting(), aliased_at_the_root();
    begin("in MPI_Finalize", ""), in_finalize(MPI_COMM_SELF);
#ifndef OPEN_MPI // MPICH then runs these too, after the accelerator has ended
    in_finalize(WORLD);
#endif
    return finish();
}

/* The traps of --all-ranks that a random program would seldom meet. On two ranks, each sending to the other. */
#include "transcript.h"

enum { SPAN = 1 << 20, SHORT = 1030 };
static char out[SPAN], back[SPAN];
static MPI_Comm other;

static void note_probe(int tag, MPI_Comm comm) {
    MPI_Status status = {0};
    MPI_Probe(left, tag, comm, &status), note_status(&status, MPI_INT);
}

/* The program sends every short length while notices wait. The first notice has been matched by a receive, the second by
 * a matched probe, and the third not yet. None of them is on the other communicator. */
static void every_length(void) {
    MPI_Request requests[2 * SHORT + 4], *next = requests;
    MPI_Message matched;
    MPI_Status status = {0};
    begin("every short length", "handled shared send;handled shared receive");
    MPI_Datatype type = strided(1000);
    fill(out, SPAN, 1), fill(back, SPAN, -1);
    FOR(i, 3) MPI_Isend(out + 100 * i, 1, type, right, 7, WORLD, next++);
    FOR(length, SHORT) FOR(i, 2) MPI_Isend(out, length, MPI_BYTE, right, 7, i ? other : WORLD, next++);
    MPI_Barrier(WORLD);
    FOR(length, SHORT) note_probe(7, other), MPI_Recv(back, length, MPI_BYTE, left, 7, other, MPI_STATUS_IGNORE);
    note_probe(7, WORLD), MPI_Irecv(back + 20000, 2000, MPI_INT, left, 7, WORLD, next++);
    MPI_Mprobe(left, 7, WORLD, &matched, &status), note_status(&status, MPI_INT);
    note_probe(7, WORLD), MPI_Recv(back + 40000, 1, type, left, 7, WORLD, MPI_STATUS_IGNORE);
    FOR(length, SHORT) {
        note_probe(7, WORLD), MPI_Recv(back, SHORT, MPI_BYTE, left, 7, WORLD, &status);
        note_status(&status, MPI_BYTE), note_bytes(back, SHORT);
    }
    MPI_Mrecv(back + 60000, 1, type, &matched, &status), note_status(&status, MPI_INT);
    MPI_Waitall(next - requests, requests, MPI_STATUSES_IGNORE), note_bytes(back, SPAN);
    // No length is left for a notice with this tag.
    MPI_Sendrecv(out, 1, type, right, 7, back, 1, type, left, 7, WORLD, MPI_STATUS_IGNORE), note_bytes(back, SPAN);
    MPI_Type_free(&type);
}

static void exchange(MPI_Datatype sent, int count, MPI_Datatype received, int room) {
    MPI_Status status;
    fill(out, SPAN, count), fill(back, SPAN, -1);
    MPI_Sendrecv(out, count, sent, right, 1, back, room, received, left, 1, WORLD, &status), note_status(&status, MPI_BYTE);
}

static void unusual_types(void) {
    MPI_Datatype type, sent;
    begin("records that are unaligned once packed", "handled shared send;handled shared receive");
    type = record(1), exchange(type, 20000, type, 20001), note_bytes(back, SPAN);
    MPI_Bcast(out, 20000, type, 0, WORLD), note_bytes(out, SPAN), MPI_Type_free(&type);

    begin("a receive whose items overlap", "handled shared send");
    sent = strided(50), MPI_Type_create_resized(MPI_INT, 0, 0, &type), MPI_Type_commit(&type);
    exchange(sent, 1, type, 100), note_bytes(back, SPAN), MPI_Type_free(&type), MPI_Type_free(&sent);

    begin("long doubles, which a host may not copy as bytes", "handled send");
    long double *numbers = (long double *)out, *received = (long double *)back;
    MPI_Type_vector(100, 1, 2, MPI_LONG_DOUBLE, &type), type = marked(type);
    FOR(i, 200) numbers[i] = i / 3.0L;
    MPI_Sendrecv(numbers, 1, type, right, 1, received, 1, type, left, 1, WORLD, MPI_STATUS_IGNORE);
    FOR(i, 100) REQUIRE(received[2 * i] == numbers[2 * i]);
    MPI_Type_free(&type);
}

/* The senders run far ahead: of their slots, of their memory, and with one persistent request. */
static void more_than_fits(void) {
    enum { MANY = 700 };
    static MPI_Request requests[MANY];
    static char attached[MANY * (8000 + MPI_BSEND_OVERHEAD)];
    begin("more than fits", "handled shared send");
    MPI_Datatype type = strided(1000);
    fill(out, SPAN, 2), fill(back, SPAN, -1);
    FOR(i, MANY) MPI_Isend(out + i, 1, type, right, 2, WORLD, requests + i);
    MPI_Barrier(WORLD);
    FOR(i, MANY) MPI_Recv(back, 1, type, left, 2, WORLD, MPI_STATUS_IGNORE), note_bytes(back, 12000);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    MPI_Buffer_attach(attached, sizeof attached), MPI_Bsend_init(out, 1, type, right, 2, WORLD, requests);
    FOR(i, MANY) fill(out, 12000, i), MPI_Start(requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    FOR(i, MANY) MPI_Recv(back, 2000, MPI_INT, left, 2, WORLD, MPI_STATUS_IGNORE), note_bytes(back, 8000);
    MPI_Request_free(requests), MPI_Buffer_detach(&(void *){0}, &(int){0}), MPI_Type_free(&type);
}

static void synchronous_sends_wait(void) {
    MPI_Request requests[2];
    int done;
    begin("synchronous sends", "handled shared send");
    MPI_Datatype type = strided(1000);
    MPI_Issend(out, 1, type, right, 3, WORLD, requests);
    MPI_Ssend_init(out, 1, type, right, 3, WORLD, requests + 1), MPI_Start(requests + 1), MPI_Barrier(WORLD);
    FOR(i, 2) MPI_Test(requests + i, &done, MPI_STATUS_IGNORE), note("done %d", done);
    MPI_Barrier(WORLD), MPI_Request_free(requests + 1);
    FOR(i, 2) MPI_Recv(back, 1, type, left, 3, WORLD, MPI_STATUS_IGNORE), note_bytes(back, 12000);
    MPI_Wait(requests, MPI_STATUS_IGNORE), MPI_Type_free(&type);
}

/* More plain receives than the cache of watches holds. Some get notices, and each is tested before its message is sent. */
static void many_plain_receives(void) {
    enum { MANY = 1200 };
    static MPI_Request requests[MANY];
    int done;
    begin("many plain receives", "handled shared send");
    MPI_Datatype type = strided(50);
    for (int posted = 3; posted <= MANY; posted *= 20) {
        fill(out, SPAN, posted), fill(back, SPAN, -1);
        FOR(i, posted) {
            MPI_Irecv(back + 400 * i, 100, MPI_INT, left, 6, WORLD, requests + i);
            MPI_Test(requests + i, &done, MPI_STATUS_IGNORE), REQUIRE(!done);
        }
        MPI_Barrier(WORLD);
        FOR(i, posted) MPI_Send(out + 4 * i, i % 4 ? 90 : 1, i % 4 ? MPI_INT : type, right, 6, WORLD);
        FOR(i, posted / 3) MPI_Waitall(3, requests + 3 * i, MPI_STATUSES_IGNORE);
        note_bytes(back, SPAN), MPI_Barrier(WORLD);
    }
    MPI_Type_free(&type);
}

/* MPICH rejects these calls without communicating, so the other rank does not make them. */
static void aliased_at_the_root(void) {
#ifndef OPEN_MPI
    int counts[] = {500, 500}, places[] = {0, 500};
    begin("buffers that are aliased at the root", "");
    MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
    FOR(round, 40) {
        if (rank == 1) {
            REQUIRE(MPI_Gather(out + 2000, 500, MPI_INT, out, 500, MPI_INT, 1, other) != MPI_SUCCESS);
            REQUIRE(MPI_Scatterv(out, counts, places, MPI_INT, out + 2000, 500, MPI_INT, 1, other) != MPI_SUCCESS);
        }
        MPI_Gather(out, 500, MPI_INT, back, 500, MPI_INT, 1, other), note_bytes(back, 4000);
        MPI_Scatterv(out, counts, places, MPI_INT, back, 500, MPI_INT, 1, other), note_bytes(back, 4000);
    }
#endif
}

static MPI_Comm handled_on;
static void note_error(MPI_Comm *comm, int *code, ...) { note("class %d, right handler %d", class_of(*code), *comm == handled_on); }

static void truncation(void) {
    MPI_Errhandler handler;
    MPI_Request requests[2];
    begin("truncation", "handled shared send");
    MPI_Datatype type = strided(100);
    MPI_Comm_dup(WORLD, &handled_on), MPI_Comm_set_errhandler(handled_on, MPI_ERRORS_RETURN);
    MPI_Isend(out, 2, type, right, 4, handled_on, requests), MPI_Irecv(back, 1, type, left, 4, handled_on, requests + 1);
#ifndef OPEN_MPI // MPICH 4.0 and Intel MPI alone raise a wait's error on this communicator
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
#endif
    MPI_Comm_free(&handled_on), note("class %d", class_of(MPI_Wait(requests + 1, MPI_STATUS_IGNORE)));
    MPI_Wait(requests, MPI_STATUS_IGNORE);

    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_dup(WORLD, &handled_on), MPI_Comm_set_errhandler(handled_on, handler), MPI_Errhandler_free(&handler);
    MPI_Isend(out, 2, type, right, 4, handled_on, requests);
    note("class %d", class_of(MPI_Recv(back, 1, type, left, 4, handled_on, MPI_STATUS_IGNORE)));
    MPI_Wait(requests, MPI_STATUS_IGNORE), MPI_Comm_free(&handled_on), MPI_Type_free(&type);
}

/* Libraries do their last communication in such a callback. */
static int receive_in_finalize(MPI_Comm comm, int key, void *value, void *extra) {
    MPI_Datatype type;
    (void)comm, (void)key, (void)value, (void)extra;
    MPI_Type_vector(200, 1, 2, MPI_INT, &type), MPI_Type_commit(&type), fill(back, SPAN, -1);
    MPI_Recv(back, 1, type, left, 5, WORLD, MPI_STATUS_IGNORE), MPI_Type_free(&type);
    MPI_Bcast(out, 10000, MPI_INT, 0, WORLD), note_bytes(back, SPAN), note("finished");
    return MPI_SUCCESS;
}

int main(void) {
    int key;
    start(MPI_THREAD_SINGLE);
    MPI_Comm_dup(WORLD, &other);
    begin("a message that is received in MPI_Finalize", "handled shared send");
    MPI_Datatype type = strided(100);
    fill(out, SPAN, 0), MPI_Send(out, 1, type, right, 5, WORLD), MPI_Type_free(&type);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, receive_in_finalize, &key, NULL), MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
    every_length(), unusual_types(), more_than_fits(), synchronous_sends_wait();
    many_plain_receives(), aliased_at_the_root(), truncation();
    MPI_Comm_free(&other);
    return finish();
}

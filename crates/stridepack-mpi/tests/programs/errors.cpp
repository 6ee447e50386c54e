// Errors are the host's: the same classes, the same calls of the handler, and a C++ exception passes through.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include "transcript.h"
#include <initializer_list>

enum { SPAN = 1 << 17 };
static char out[SPAN], back[SPAN];
static int handled;
static MPI_Comm comm;

static void count_error(MPI_Comm *, int *, ...) { handled++; }
static void throw_error(MPI_Comm *, int *code, ...) { throw *code; }

static void outcome(int code) {
    note("class %d, handler called %d times", class_of(code), handled);
    handled = 0;
}

static void truncation(int blocks, int way) {
    MPI_Request requests[2], send;
    MPI_Status statuses[2];
    int code = 0, index = 0, done = 0;
    begin("truncation", "handled send");
    MPI_Datatype type = strided(blocks);
    fill(out, SPAN, way), fill(back, SPAN, -1);
    MPI_Isend(out, 2, type, right, 5, comm, &send);
    requests[0] = MPI_REQUEST_NULL;
    if (way == 0) code = MPI_Recv(back, 1, type, left, 5, comm, statuses);
    else MPI_Irecv(back, 1, type, left, 5, comm, requests + 1);
    if (way == 1) code = MPI_Wait(requests + 1, statuses);
    if (way == 2) code = MPI_Waitany(2, requests, &index, statuses);
    if (way == 3) code = MPI_Waitall(2, requests, statuses), note("in status %d", class_of(statuses[1].MPI_ERROR));
    if (way == 4) code = MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
#ifdef OPEN_MPI
    // Without statuses, Open MPI 5 loses the error of a receive that had finished before the wait. We must not.
    if (way == 4 && code == MPI_SUCCESS && !getenv("LD_PRELOAD")) MPI_Comm_call_errhandler(comm, code = MPI_ERR_IN_STATUS);
#endif
    if (way == 5) code = MPI_Waitsome(2, requests, &done, &index, statuses);
    outcome(code), note("index %d", index);

    // A host delivers nothing, or all that fits. MPICH's choice, and its count, vary with the protocol.
    static char untouched[SPAN], filled[SPAN];
    fill(untouched, SPAN, -1), fill(filled, SPAN, -1);
    MPI_Sendrecv(out, 1, type, right, 6, filled, 1, type, left, 6, comm, MPI_STATUS_IGNORE);
    // By TCP, MPICH alone leaves bytes that it never received.
    bool is_defined = true;
#ifndef OPEN_MPI
    is_defined = !getenv("MPIR_CVAR_NOLOCAL");
#endif
    if (is_defined && memcmp(back, untouched, SPAN)) FOR(i, SPAN) REQUIRE(back[i] == untouched[i] || back[i] == filled[i]);
#ifdef OPEN_MPI
    note_bytes(back, SPAN);
    if (way < 3) note_status(statuses, type);
#endif
    MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_Type_free(&type), MPI_Barrier(comm);
}

static void bad_arguments() {
    MPI_Datatype loose;
    MPI_Request request;
    int position = 0;
    begin("bad arguments", "handled send");
    fill(back, SPAN, -1);
    MPI_Datatype type = strided(4);
    MPI_Type_vector(4, 1, 2, MPI_INT, &loose);
    FOR(again, 3) outcome(MPI_Send(out, 1, loose, right, 0, comm));
    outcome(MPI_Pack(out, 1, loose, back, SPAN, &position, comm));
    outcome(MPI_Send(out, 1, MPI_DATATYPE_NULL, right, 0, comm));
    outcome(MPI_Send(out, -1, type, right, 0, comm));
    outcome(MPI_Send(out, 1, type, ranks, 0, comm));
    outcome(MPI_Isend(out, 1, type, right, -5, comm, &request));
#ifndef OPEN_MPI // which crashes on these by itself
    outcome(MPI_Send(NULL, 1, type, right, 0, comm));
    outcome(MPI_Irecv(NULL, 1, type, left, 0, comm, &request));
#endif
    outcome(MPI_Send(out, 1, type, right, 0, MPI_COMM_NULL));
    outcome(MPI_Pack(out, 1, type, back, SPAN, &position, MPI_COMM_NULL));
    outcome(MPI_Bcast(back, 1, type, ranks, comm));
    outcome(MPI_Bcast(back, 1, type, 0, MPI_COMM_NULL));

    begin("a packed buffer that is too short", "passed pack judge");
    MPI_Type_free(&type), type = strided(4);
    outcome(MPI_Pack(out, 1, type, back, 31, &position, comm)), note("position %d", position);
    note_bytes(back, SPAN);
    MPI_Type_free(&type), MPI_Type_free(&loose);
}

static void exception() {
    MPI_Errhandler thrower;
    MPI_Comm throwing;
    begin("a handler that throws", "handled send");
    MPI_Datatype type = strided(4);
    MPI_Comm_dup(WORLD, &throwing), MPI_Comm_create_errhandler(throw_error, &thrower);
    MPI_Comm_set_errhandler(throwing, thrower);
    try {
        MPI_Send(out, 1, type, ranks, 0, throwing);
    } catch (int code) {
        note("caught class %d", class_of(code));
    }
    MPI_Sendrecv(out, 1, type, right, 0, back, 1, type, left, 0, throwing, MPI_STATUS_IGNORE), note_bytes(back, SPAN);

    // The other receives of a wait are delivered, although its handler throws for one.
    MPI_Request r[3];
    MPI_Status statuses[3];
    fill(back, SPAN, -1);
    FOR(i, 2) MPI_Irecv(back + 100 * i, 1, type, left, i, throwing, r + i);
    FOR(i, 2) MPI_Send(out, 1 + i, type, right, i, throwing);
    MPI_Barrier(WORLD);
    try {
        MPI_Waitall(2, r, statuses);
    } catch (int) {
        note("caught");
    }
    note_bytes(back, 100);

#ifndef OPEN_MPI // which ends the job on an error in a freed request
    // A handler that throws for one freed receive does not keep the others from being delivered, then or later.
    fill(back, SPAN, -1);
    FOR(i, 3) MPI_Irecv(back + 100 * i, 1, type, left, i, throwing, r + i), MPI_Request_free(r + i);
    FOR(step, 9) try {
        if (step % 2) MPI_Barrier(WORLD);
        else if (step < 6) MPI_Send(out, step ? 1 : 2, type, right, step / 2, throwing);
        // A barrier that a throw has cut short orders nothing. This message cannot overtake the three.
        else if (step == 8) MPI_Sendrecv(out, 0, MPI_BYTE, right, 9, back, 0, MPI_BYTE, left, 9, throwing, MPI_STATUS_IGNORE);
    } catch (int) {
    }
#ifndef I_MPI_VERSION // which by itself loses them
    note_bytes(back + 100, 200);
#endif
#endif
    MPI_Errhandler_free(&thrower), MPI_Comm_free(&throwing), MPI_Type_free(&type);
}

int main() {
    MPI_Errhandler counter;
    start(MPI_THREAD_SINGLE);
    MPI_Comm_create_errhandler(count_error, &counter);
    // MPICH 5 returns MPI_SUCCESS once a handler of the program's has run, so that is a case of its own.
    for (MPI_Errhandler handler : {(MPI_Errhandler)MPI_ERRORS_RETURN, counter}) {
        MPI_Comm_set_errhandler(WORLD, handler), MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
        MPI_Comm_dup(WORLD, &comm);
        FOR(way, 6) truncation(5, way);
#if !defined(MPICH_NUMVERSION) || MPICH_NUMVERSION >= 40000000 // MPICH 3.4 hangs on these by itself
        FOR(way, 6) truncation(4000, way);
#endif
        bad_arguments();
        MPI_Comm_free(&comm);
    }
    exception();
    MPI_Errhandler_free(&counter);
    return finish();
}

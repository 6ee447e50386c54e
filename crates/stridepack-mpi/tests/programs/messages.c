/* Point-to-point calls, round a ring: every mode, and every way to complete. */
#include "transcript.h"

/* Past every host's limit for sending without a rendezvous. */
enum { LARGE = 3000, SPAN = 12 * LARGE * 2, BOTH = 2 };
static char out[SPAN], back[SPAN], attached[4 * SPAN];
static MPI_Datatype type;
#define MOVED "handled send;handled receive"

static void prepare(const char *name, const char *outcomes, int blocks) {
    begin(name, outcomes);
    if (type != MPI_DATATYPE_NULL) MPI_Type_free(&type);
    type = strided(blocks);
    fill(out, SPAN, (int)mark), fill(back, SPAN, -1);
}

static void received(const MPI_Status *status) {
    if (status) note_status(status, type);
    note_bytes(back, SPAN);
}

/* The receive is posted before any send starts, as ready mode needs. */
#define WITH_RECEIVE(name, send)                             \
    FOR(large, 2) {                                          \
        MPI_Request receive, r = MPI_REQUEST_NULL;           \
        MPI_Status status;                                   \
        prepare(name, MOVED, large ? LARGE : 5);             \
        MPI_Irecv(back, 2, type, left, 7, WORLD, &receive);  \
        MPI_Barrier(WORLD);                                  \
        send;                                                \
        MPI_Wait(&r, MPI_STATUS_IGNORE);                     \
        MPI_Wait(&receive, &status), received(&status);      \
        if (r != MPI_REQUEST_NULL) MPI_Request_free(&r);     \
    }
#define MODE(blocking, nonblocking, persistent)                                    \
    WITH_RECEIVE(#blocking, blocking(out, 2, type, right, 7, WORLD))               \
    WITH_RECEIVE(#nonblocking, nonblocking(out, 2, type, right, 7, WORLD, &r))     \
    WITH_RECEIVE(#persistent, (persistent(out, 2, type, right, 7, WORLD, &r), MPI_Start(&r)))

/* Over TCP, MPICH 5.0 alone can hang in a blocking receive of a derived type from any source. */
static int any_source(void) {
#ifdef MPICH
    if (getenv("MPIR_CVAR_NOLOCAL")) return left;
#endif
    return MPI_ANY_SOURCE;
}

#define WITH_SEND(name, receive)                             \
    FOR(large, 2) {                                          \
        MPI_Request send, r;                                 \
        MPI_Message m;                                       \
        MPI_Status s;                                        \
        prepare(name, MOVED, large ? LARGE : 5);             \
        MPI_Isend(out, 2, type, right, 8, WORLD, &send);     \
        receive, (void)r, (void)m;                           \
        received(&s), MPI_Wait(&send, MPI_STATUS_IGNORE);    \
    }
#define RECEIVES(recv, irecv, init, mrecv, imrecv, sendrecv, replace)                                                 \
    WITH_SEND(#recv, recv(back, 2, type, any_source(), 8, WORLD, &s))                                                 \
    WITH_SEND(#irecv, (irecv(back, 2, type, left, MPI_ANY_TAG, WORLD, &r), MPI_Wait(&r, &s)))                         \
    WITH_SEND(#init, (init(back, 2, type, left, 8, WORLD, &r), MPI_Start(&r), MPI_Wait(&r, &s), MPI_Request_free(&r))) \
    WITH_SEND(#mrecv, (MPI_Mprobe(left, 8, WORLD, &m, &s), mrecv(back, 2, type, &m, &s)))                             \
    WITH_SEND(#imrecv, (MPI_Mprobe(left, 8, WORLD, &m, &s), imrecv(back, 2, type, &m, &r), MPI_Wait(&r, &s)))         \
    FOR(large, 2) {                                                                                                   \
        MPI_Status s;                                                                                                 \
        prepare(#sendrecv, MOVED, large ? LARGE : 5);                                                                 \
        sendrecv(out, 2, type, right, 1, back, 2, type, left, 1, WORLD, &s), received(&s);                            \
        prepare(#replace, "handled receive", large ? LARGE : 5);                                                      \
        replace(back, 2, type, right, 2, left, 2, WORLD, &s), received(&s);                                           \
        replace(back, 2, type, rank + 1 < ranks ? right : MPI_PROC_NULL, 2, rank ? left : MPI_PROC_NULL, 2, WORLD, &s); \
        received(NULL);                                                                                               \
    }

static void modes(void) {
    MODE(MPI_Send, MPI_Isend, MPI_Send_init)
    MODE(MPI_Bsend, MPI_Ibsend, MPI_Bsend_init)
    MODE(MPI_Ssend, MPI_Issend, MPI_Ssend_init)
    MODE(MPI_Rsend, MPI_Irsend, MPI_Rsend_init)
    RECEIVES(MPI_Recv, MPI_Irecv, MPI_Recv_init, MPI_Mrecv, MPI_Imrecv, MPI_Sendrecv, MPI_Sendrecv_replace)
#if MPI_VERSION >= 4
    MODE(MPI_Send_c, MPI_Isend_c, MPI_Send_init_c)
    MODE(MPI_Bsend_c, MPI_Ibsend_c, MPI_Bsend_init_c)
    MODE(MPI_Ssend_c, MPI_Issend_c, MPI_Ssend_init_c)
    MODE(MPI_Rsend_c, MPI_Irsend_c, MPI_Rsend_init_c)
    RECEIVES(MPI_Recv_c, MPI_Irecv_c, MPI_Recv_init_c, MPI_Mrecv_c, MPI_Imrecv_c, MPI_Sendrecv_c, MPI_Sendrecv_replace_c)
    MPI_Count end = 1, read = 1;
    prepare("MPI_Pack_c", "handled pack;handled unpack", 5);
    MPI_Pack_c(out, 2, type, out + 1000, 100, &end, WORLD);
    MPI_Unpack_c(out + 1000, end, &read, back, 2, type, WORLD);
    note("%d %d", (int)end, (int)read), received(NULL);
#endif
}

/* Requests 1 and 3 are converted receives, 0 is a send, 2 is null and 4 a send. The data is looked at as soon as
 * `complete` ends, and then overwritten: a later wait must not unpack it again. */
#define COMPLETION(name, complete)                                                               \
    FOR(ignored, 2) FOR(persistent, 2) {                                                         \
        enum { N = 5 };                                                                          \
        MPI_Request r[N] = {[2] = MPI_REQUEST_NULL};                                             \
        MPI_Status statuses[N], *all = ignored ? MPI_STATUSES_IGNORE : statuses, *one = all;     \
        int flag = 0, index = 0, done = 0, indices[N], n = 0;                                    \
        prepare(name, MOVED, 1500);                                                              \
        FOR(i, BOTH) {                                                                           \
            (persistent ? MPI_Recv_init : MPI_Irecv)(back + i * SPAN / 2, 2, type, left, i, WORLD, r + 1 + 2 * i); \
            if (persistent) MPI_Start(r + 1 + 2 * i);                                            \
            MPI_Isend(out + 8 * i, 1 + i, type, right, i, WORLD, r + 4 * i);                     \
        }                                                                                        \
        complete;                                                                                \
        received(NULL), memset(back, 1, SPAN);                                                   \
        MPI_Waitall(N, r, statuses), received(NULL);                                             \
        FOR(i, N) if (r[i] != MPI_REQUEST_NULL) MPI_Request_free(r + i);                         \
        (void)one, (void)flag, (void)index, (void)done, (void)indices, (void)n;                  \
    }

static void completions(void) {
    COMPLETION("MPI_Wait", FOR(i, N) MPI_Wait(r + N - 1 - i, one))
    COMPLETION("PMPI_Wait", FOR(i, N) PMPI_Wait(r + i, one))
    COMPLETION("MPI_Test", FOR(i, N) do MPI_Test(r + i, &flag, one); while (!flag))
    COMPLETION("MPI_Request_get_status", FOR(i, N) do MPI_Request_get_status(r[i], &flag, one); while (!flag))
    COMPLETION("MPI_Waitall", MPI_Waitall(N, r, all))
    COMPLETION("PMPI_Waitall", PMPI_Waitall(N, r, all))
    COMPLETION("MPI_Testall", while (!flag) MPI_Testall(N, r, &flag, all))
    COMPLETION("MPI_Waitany", while (index != MPI_UNDEFINED) MPI_Waitany(N, r, &index, one))
    COMPLETION("MPI_Testany", while (!flag || index != MPI_UNDEFINED) MPI_Testany(N, r, &index, &flag, one))
    COMPLETION("MPI_Waitsome", while (done != MPI_UNDEFINED) MPI_Waitsome(N, r, &done, indices, all))
    COMPLETION("MPI_Testsome", while (done != MPI_UNDEFINED) MPI_Testsome(N, r, &done, indices, all))
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    COMPLETION("MPI_Request_get_status_all", while (!flag) MPI_Request_get_status_all(N, r, &flag, all))
    COMPLETION("MPI_Request_get_status_some", FOR(i, N) do MPI_Request_get_status_some(1, r + i, &done, indices, all); while (!done))
    COMPLETION("MPI_Request_get_status_any", FOR(i, N) do MPI_Request_get_status_any(1, r + i, &index, &flag, one); while (!flag))
#endif
}

static void persistent_requests(void) {
    MPI_Request r[BOTH];
    MPI_Status s[BOTH];
    prepare("a persistent request packs at each start", MOVED, LARGE);
    MPI_Recv_init(back, 1, type, left, 0, WORLD, r), MPI_Bsend_init(out, 1, type, right, 0, WORLD, r + 1);
    MPI_Waitall(BOTH, r, s), received(NULL);
    FOR(round, 4) {
        fill(out, SPAN, round);
        MPI_Startall(BOTH, r), MPI_Waitall(BOTH, r, s), received(s), MPI_Barrier(WORLD);
    }
    FOR(i, BOTH) MPI_Request_free(r + i);
}

static void short_messages(void) {
    FOR(ints, 14) {
        MPI_Status status;
        prepare("a short message", ints ? "handled receive" : "", 3);
        MPI_Sendrecv(out, ints, MPI_INT, right, 0, back, 3, type, left, 0, WORLD, &status), received(&status);
    }
}

static void shared_handles(void) {
    enum { MANY = 40 };
    MPI_Request r[MANY];
    prepare("sends that finish at once", MOVED, 2);
    FOR(i, MANY) MPI_Isend(out + 4 * i, 1, type, i % 5 ? right : MPI_PROC_NULL, i, WORLD, r + i);
    FOR(i, MANY) MPI_Recv(back + 20 * i, 1, type, i % 5 ? left : MPI_PROC_NULL, i, WORLD, MPI_STATUS_IGNORE);
    FOR(i, MANY) MPI_Wait(r + MANY - 1 - i, MPI_STATUS_IGNORE);
    received(NULL);

    MPI_Message message;
    prepare("no process", "", 2);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(back, 1, type, &message, r), MPI_Wait(r, MPI_STATUS_IGNORE), received(NULL);
}

static void cancellation(void) {
    FOR(persistent, 2) {
        MPI_Request r;
        MPI_Status status;
        int cancelled;
        prepare("a cancelled receive", MOVED, 50);
        /* This leaves a staging buffer with bytes that must not be delivered. */
        MPI_Sendrecv(out, 1, type, right, 0, out + 1000, 1, type, left, 0, WORLD, &status);
        (persistent ? MPI_Recv_init : MPI_Irecv)(back, 1, type, left, 99, WORLD, &r);
        if (persistent) MPI_Start(&r);
        MPI_Cancel(&r), MPI_Wait(&r, &status), MPI_Test_cancelled(&status, &cancelled);
        note("cancelled %d", cancelled), received(NULL);
        if (persistent) MPI_Request_free(&r);
    }
}

static void freed_requests(void) {
    FOR(way, 4) FOR(persistent, 2) {
        MPI_Request r;
        int word = 0;
        prepare("freed while active", MOVED, 20);
        (persistent ? MPI_Recv_init : MPI_Irecv)(back, 1, type, left, 3, WORLD, &r);
        if (persistent) MPI_Start(&r);
        MPI_Request_free(&r), REQUIRE(r == MPI_REQUEST_NULL);
        MPI_Barrier(WORLD);
        MPI_Ssend(out, 1, type, right, 3, WORLD);
        if (way == 0) MPI_Barrier(WORLD);
        if (way == 1) MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, WORLD);
        if (way == 2) MPI_Sendrecv_replace(&word, 1, MPI_INT, right, 4, left, 4, WORLD, MPI_STATUS_IGNORE);
        if (way == 3) MPI_Ibarrier(WORLD, &r), MPI_Wait(&r, MPI_STATUS_IGNORE);
        received(NULL);
    }

    prepare("a freed send keeps its stage", MOVED, LARGE);
    FOR(i, 6) {
        MPI_Request r;
        MPI_Isend(out + 4 * i, 1, type, right, i, WORLD, &r), MPI_Request_free(&r);
    }
    FOR(i, 6) MPI_Recv(back, 1, type, left, i, WORLD, MPI_STATUS_IGNORE), received(NULL);
    MPI_Barrier(WORLD);
}

static void overlapping_items(void) {
    MPI_Datatype overlapping;
    prepare("a receive into items that overlap", "passed receive overlap;handled send", 2);
    MPI_Type_create_resized(MPI_DOUBLE, 0, 4, &overlapping), overlapping = marked(overlapping);
    MPI_Sendrecv(out, 5, overlapping, right, 0, back, 5, overlapping, left, 0, WORLD, MPI_STATUS_IGNORE);
    received(NULL), MPI_Type_free(&overlapping);
}

/* With the accelerator at one end only, MPICH's fragments would end inside an element. */
static void unaligned_elements(void) {
#ifdef OPEN_MPI
    prepare("elements that are unaligned when packed", MOVED, 2);
#else
    prepare("elements that are unaligned when packed", "passed send unaligned;handled receive", 2);
#endif
    MPI_Datatype odd = record(1);
    MPI_Sendrecv(out, LARGE, odd, right, 0, back, LARGE, odd, left, 0, WORLD, MPI_STATUS_IGNORE);
    received(NULL), MPI_Type_free(&odd);
}

int main(void) {
    void *detached;
    int size;
    start(MPI_THREAD_SINGLE);
    type = MPI_DATATYPE_NULL;
    MPI_Buffer_attach(attached, sizeof attached);
    modes(), completions(), persistent_requests(), short_messages();
    shared_handles(), cancellation(), freed_requests(), overlapping_items(), unaligned_elements();
    MPI_Buffer_detach(&detached, &size), MPI_Type_free(&type);
    return finish();
}

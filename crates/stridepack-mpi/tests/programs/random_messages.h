/* The point-to-point episodes of random.c. Every rank draws the whole script, and plays its own part. Messages between
 * two ranks are received in the order of the script, so that wildcards have only one message to match. */
#include <sched.h>

enum { MESSAGES = 24, UNIQUE_TAGS = 1000, SIGNAL = 900 };
enum { STANDARD, SYNCHRONOUS, BUFFERED, READY, MODES };
enum { BY_RECV, BY_PMPI, BY_PROBE, BY_IPROBE, BY_MPROBE, BY_IMPROBE, BY_IRECV, BY_PERSISTENT, BY_FREED, MANNERS };

typedef struct {
    int from, to, tag, kind, length, room, mode, manner, layouts[2], source_filter, tag_filter;
    bool is_persistent, frees_type_early;
    char *out, *back;
    view sent, received;
    MPI_Status status;
} message;

/* By TCP, MPICH alone can hang on MPI_ANY_SOURCE, and after truncation it leaves bytes that it never received. */
static bool is_mpich_by_tcp(void) {
#ifdef OPEN_MPI
    return false;
#else
    return getenv("MPIR_CVAR_NOLOCAL") || getenv("MPIR_CVAR_NUM_CLIQUES");
#endif
}

static message draw_message(int size, int number) {
    message m = {.from = below(size)};
    m.to = below(size), m.kind = below(2) ? below(ELEMENT_KINDS) : below(RECORDS + 1), m.length = some_length(m.kind, 1);
    m.room = m.length + (below(3) ? 0 : below(50)), m.mode = below(MODES), m.manner = below(MANNERS);
    FOR(end, 2) m.layouts[end] = below(4) ? below(LAYOUTS) : DENSE;
    m.is_persistent = !below(4), m.frees_type_early = below(2);
    int wildcard = below(5) + is_mpich_by_tcp();
    m.tag = wildcard == 0 ? UNIQUE_TAGS + number : 2 * below(2) + below(2) * below(200);
    m.source_filter = wildcard == 0 ? MPI_ANY_SOURCE : m.from, m.tag_filter = wildcard == 1 ? MPI_ANY_TAG : m.tag;
    return m;
}

static void prepare(message *m, int me, int salt) {
    if (m->from == me) m->sent = view_of(m->kind, m->length, m->layouts[0]), m->out = filled(m->sent.span, salt);
    if (m->to == me) m->received = view_of(m->kind, m->room, m->layouts[1]), m->back = filled(m->received.span, -salt);
}

#define SENT(m) m->out, m->sent.count, m->sent.type, m->to, m->tag, comm
#define BACK(m) m->back, m->received.count, m->received.type
#define RECEIVED(m) BACK(m), m->source_filter, m->tag_filter, comm

static void post_send(message *m, MPI_Comm comm, MPI_Request *request) {
    if (m->is_persistent) {
        (m->mode == SYNCHRONOUS ? MPI_Ssend_init : m->mode == BUFFERED ? MPI_Bsend_init : m->mode == READY ? MPI_Rsend_init
                                                                                          : MPI_Send_init)(SENT(m), request);
    } else {
        (m->mode == SYNCHRONOUS ? MPI_Issend : m->mode == BUFFERED ? MPI_Ibsend : m->mode == READY ? MPI_Irsend
                                                                                  : MPI_Isend)(SENT(m), request);
    }
    if (m->frees_type_early) free_view(&m->sent);
    if (m->is_persistent) MPI_Start(request);
}

/* Receives the message, or leaves a request for it. */
static void receive(message *m, MPI_Comm comm, MPI_Request *request) {
    MPI_Message matched;
    MPI_Status probed = {0};
    int found = 0;
    if (m->manner == BY_PROBE) MPI_Probe(m->source_filter, m->tag_filter, comm, &probed);
    if (m->manner == BY_MPROBE) MPI_Mprobe(m->source_filter, m->tag_filter, comm, &matched, &probed);
    while (m->manner == BY_IPROBE && !found) MPI_Iprobe(m->source_filter, m->tag_filter, comm, &found, &probed), sched_yield();
    while (m->manner == BY_IMPROBE && !found)
        MPI_Improbe(m->source_filter, m->tag_filter, comm, &found, &matched, &probed), sched_yield();
    if (m->manner >= BY_PROBE && m->manner <= BY_IMPROBE) record_status("probed", &probed, m->kind);

    if (m->manner == BY_PMPI) PMPI_Recv(RECEIVED(m), &m->status);
    else if (m->manner <= BY_IPROBE) MPI_Recv(RECEIVED(m), &m->status);
    else if (m->manner == BY_MPROBE) MPI_Mrecv(BACK(m), &matched, &m->status);
    else if (m->manner == BY_IMPROBE) MPI_Imrecv(BACK(m), &matched, request);
    else if (m->manner == BY_PERSISTENT) MPI_Recv_init(RECEIVED(m), request), MPI_Start(request);
    else MPI_Irecv(RECEIVED(m), request);
    if (m->frees_type_early) free_view(&m->received);
    if (m->manner == BY_FREED) MPI_Request_free(request);
}

/* Completes the requests in one of several ways, and frees the persistent ones. */
static void complete(int way, int count, MPI_Request *requests, MPI_Status *statuses) {
    MPI_Status some[2 * MESSAGES];
    int done = 0, index = 0, indices[2 * MESSAGES];
    if (way == 0) MPI_Waitall(count, requests, statuses);
    while (way == 1 && !done) MPI_Testall(count, requests, &done, statuses), sched_yield();
    if (way == 2 || way == 3) for (int i = count - 1; i >= 0; i--) {
        for (done = 0; way == 3 && !done; sched_yield()) MPI_Request_get_status(requests[i], &done, statuses + i);
        MPI_Wait(requests + i, statuses + i);
    }
    while (way == 4 && (MPI_Waitany(count, requests, &index, some), index != MPI_UNDEFINED)) statuses[index] = some[0];
    while (way == 5 && (MPI_Testany(count, requests, &index, &done, some), !done || index != MPI_UNDEFINED))
        if (done) statuses[index] = some[0];
        else sched_yield();
    while (way >= 6 && ((way == 6 ? MPI_Waitsome : MPI_Testsome)(count, requests, &done, indices, some), done != MPI_UNDEFINED)) {
        FOR(i, done) statuses[indices[i]] = some[i];
        sched_yield();
    }
    FOR(i, count) if (requests[i] != MPI_REQUEST_NULL) MPI_Request_free(requests + i);
}
enum { COMPLETIONS = 8 };

static void conclude(message *m) {
    if (m->back && m->manner != BY_FREED) record_status("received", &m->status, m->kind);
    if (m->back) fprintf(part, "kind %d layouts %d %d manner %d, ", m->kind, m->layouts[0], m->layouts[1], m->manner);
    if (m->back) record_bytes("received", m->back, m->received.span + 1);
    free_view(&m->sent), free_view(&m->received), free(m->out), free(m->back);
}

/* All sends are posted, and then all receives. */
static void many_at_once(MPI_Comm comm, int me, int size) {
    message script[MESSAGES];
    MPI_Request requests[2 * MESSAGES];
    MPI_Status statuses[2 * MESSAGES];
    int count = 1 + below(MESSAGES), way = below(COMPLETIONS), salt = below(1 << 20);
    FOR(i, count) {
        message *m = script + i;
        *m = draw_message(size < 3 || below(2) ? size : 2, i), prepare(m, me, salt + i);
        requests[2 * i] = requests[2 * i + 1] = MPI_REQUEST_NULL;
        if (m->mode == READY) m->mode = STANDARD;
        // MPI gives a program no sure way to learn that a freed receive of a long message has finished.
        if (m->manner == BY_FREED && m->length > 50) m->manner = BY_IRECV;
        if (m->manner == BY_FREED) m->mode = SYNCHRONOUS;
        if (m->out) post_send(m, comm, requests + 2 * i);
    }
    bool is_pending[MESSAGES] = {0};
    FOR(i, count) if (script[i].back) {
        receive(script + i, comm, requests + 2 * i + 1);
        is_pending[i] = requests[2 * i + 1] != MPI_REQUEST_NULL;
    }
    complete(way, 2 * count, requests, statuses);
    MPI_Barrier(comm);
    FOR(i, count) {
        if (is_pending[i]) script[i].status = statuses[2 * i + 1];
        conclude(script + i);
    }
}

/* Blocking sends in each mode, one message at a time. */
static void one_by_one(MPI_Comm comm, int me, int size) {
    FOR(i, size > 1 ? 6 : 0) {
        message drawn = draw_message(size, 0), *m = &drawn;
        MPI_Request request = MPI_REQUEST_NULL;
        int way = below(COMPLETIONS);
        m->to = (m->from + 1 + below(size - 1)) % size, m->source_filter = m->from, prepare(m, me, below(1 << 20));
        if (m->mode == READY || m->manner == BY_FREED) m->manner = BY_IRECV;
        if (m->back) receive(m, comm, &request);
        if (m->mode == READY && m->back) MPI_Send(NULL, 0, MPI_INT, m->from, SIGNAL, comm);
        if (m->mode == READY && m->out) MPI_Recv(NULL, 0, MPI_INT, m->to, SIGNAL, comm, MPI_STATUS_IGNORE);
        if (m->out && m->is_persistent) post_send(m, comm, &request);
        else if (m->out) (m->mode == SYNCHRONOUS ? MPI_Ssend : m->mode == BUFFERED ? MPI_Bsend : m->mode == READY ? MPI_Rsend
                                                                                                 : MPI_Send)(SENT(m));
        if (request != MPI_REQUEST_NULL) complete(way, 1, &request, &m->status);
        conclude(m);
    }
}

/* Each rank sends to the next: by the combined calls, and by persistent requests that are started several times. */
static void ring(MPI_Comm comm, int me, int size) {
    message drawn = draw_message(size, 0), *m = &drawn;
    int next = (me + 1) % size, last = (me + size - 1) % size, salt = below(1 << 20);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    m->from = m->to = me, m->manner = BY_RECV, prepare(m, me, salt), m->to = next;
    MPI_Sendrecv(m->out, m->sent.count, m->sent.type, next, m->tag, BACK(m), last, m->tag, comm, statuses);
    record_status("sendrecv", statuses, m->kind), record_bytes("sendrecv", m->back, m->received.span);
    MPI_Sendrecv_replace(m->out, m->sent.count, m->sent.type, next, m->tag, last, m->tag, comm, statuses);
    record_status("replace", statuses, m->kind), record_bytes("replace", m->out, m->sent.span);
#if MPI_VERSION >= 4 && !defined(I_MPI_VERSION) // which crashes on it by itself
    MPI_Isend(SENT(m), requests);
    MPI_Isendrecv(NULL, 0, MPI_INT, next, SIGNAL, BACK(m), last, m->tag, comm, requests + 1);
    MPI_Recv(NULL, 0, MPI_INT, last, SIGNAL, comm, MPI_STATUS_IGNORE), MPI_Waitall(2, requests, statuses);
    record_bytes("isendrecv", m->back, m->received.span);
#endif
    MPI_Recv_init(BACK(m), last, m->tag, comm, requests), MPI_Send_init(SENT(m), requests + 1);
    FOR(step, 3) {
        fill(m->out, m->sent.span, salt + step), MPI_Startall(2, requests), MPI_Waitall(2, requests, statuses);
        record_bytes("restarted", m->back, m->received.span);
    }
    m->status = statuses[0], MPI_Request_free(requests), MPI_Request_free(requests + 1), conclude(m);
}

/* A receive is always cancelled. A send may be, and is then sent again, so that the outcome is the same. */
static void cancellation(MPI_Comm comm, int me, int size) {
    message drawn = draw_message(size, 0), *m = &drawn;
    MPI_Request request;
    int done = 0, cancelled = 0;
    m->manner = BY_RECV, m->mode = SYNCHRONOUS, m->frees_type_early = m->is_persistent = false, prepare(m, me, below(1 << 20));
    if (m->back) {
        MPI_Irecv(RECEIVED(m), &request), MPI_Cancel(&request), MPI_Wait(&request, &m->status);
        MPI_Test_cancelled(&m->status, &cancelled), REQUIRE(cancelled), record_bytes("cancelled", m->back, m->received.span);
    }
    MPI_Barrier(comm);
    if (m->out) post_send(m, comm, &request), MPI_Cancel(&request), MPI_Test(&request, &done, &m->status);
    if (done) MPI_Test_cancelled(&m->status, &cancelled), REQUIRE(cancelled), post_send(m, comm, &request);
    MPI_Barrier(comm);
    MPI_Request both[2] = {m->out ? request : MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    if (m->back) MPI_Irecv(RECEIVED(m), both + 1);
    MPI_Wait(both, &m->status), MPI_Test_cancelled(&m->status, &cancelled);
    if (m->out && cancelled) MPI_Send(SENT(m));
    MPI_Wait(both + 1, &m->status), conclude(m);
}

/* The message is longer than its receive, which may be shorter than a notice too. The buffer must hold a start of the
 * message, which a second message shows. */
static void truncation(MPI_Comm comm, int me, int size) {
    message drawn = draw_message(size, 0), *m = &drawn;
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    int way = below(3), salt = below(1 << 20), code = 0;
    m->kind = below(2), m->length += 20, m->room = 1 + below(below(2) ? 8 : m->length - 1), m->to = (m->from + 1) % size;
    // Open MPI alone writes past the end of a contiguous receive.
    m->layouts[1] = m->length > 200 ? SPACED : m->layouts[1], m->room += m->room == 1 && m->length > 200;
    if (size == 1) return;
    prepare(m, me, salt);
    if (m->out) {
        view start = view_of(m->kind, m->room, DENSE);
        char *packed = filled(m->sent.span, 0);
        MPI_Send(SENT(m)), MPI_Pack(m->out, m->sent.count, m->sent.type, packed, m->sent.span, (int[]){0}, comm);
        MPI_Send(packed, start.count, start.type, m->to, m->tag, comm), free(packed);
    }
    if (m->back) {
        char *untouched = filled(m->received.span, -salt), *whole = filled(m->received.span, -salt);
        if (way == 0) code = MPI_Recv(BACK(m), m->from, m->tag, comm, statuses + 1);
        else MPI_Irecv(BACK(m), m->from, m->tag, comm, requests + 1);
        if (way == 1) code = MPI_Wait(requests + 1, statuses + 1);
        if (way == 2) code = MPI_Waitall(2, requests, statuses), REQUIRE(class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);
        fprintf(part, "truncated: class %d source %d\n", class_of(code), statuses[1].MPI_SOURCE);
        MPI_Recv(whole, m->received.count, m->received.type, m->from, m->tag, comm, MPI_STATUS_IGNORE);
        if (!is_mpich_by_tcp())
            for (size_t i = 0; i < m->received.span; i++) REQUIRE(m->back[i] == untouched[i] || m->back[i] == whole[i]);
#ifdef OPEN_MPI
        record_status("truncated", statuses + 1, m->kind), record_bytes("truncated", m->back, m->received.span);
#endif
        free(untouched), free(whole), free(m->back), m->back = NULL;
    }
    conclude(m);
}

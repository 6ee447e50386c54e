/* Rank 1 reaches MPI_Wait, MPI_Bcast and MPI_Comm_dup by each route that does not go through this program's own imports.
 * With MODULE, a library that has its own imports. It is loaded twice, from `..`: deep-bound and lazily, and at start-up. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

typedef struct {
    __typeof__(MPI_Wait) *wait;
    __typeof__(MPI_Bcast) *broadcast;
    __typeof__(MPI_Comm_dup) *duplicate;
} route;

#ifdef MODULE
static int wait(MPI_Request *request, MPI_Status *status) { return MPI_Wait(request, status); }
static int broadcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm) { return MPI_Bcast(data, count, type, root, comm); }
static int duplicate(MPI_Comm comm, MPI_Comm *copy) { return MPI_Comm_dup(comm, copy); }
route calls = {wait, broadcast, duplicate}, copies;
#ifdef COPIES
__attribute__((constructor)) static void copy(void) { copies = (route){PMPI_Wait, PMPI_Bcast, PMPI_Comm_dup}; }
#endif
#else
#include "transcript.h"

enum { BLOCKS = 4000, SPAN = 12 * BLOCKS };
static char out[SPAN], back[SPAN];
static const route plain = {MPI_Wait, MPI_Bcast, MPI_Comm_dup};
static const char *outcomes;

static void take(const char *name, route (*find)(void)) {
    MPI_Request request;
    MPI_Comm comm;
    begin(name, outcomes);
    MPI_Datatype type = strided(BLOCKS);
    // The route appears only once the receive is under way.
    fill(out, SPAN, (int)mark), fill(back, SPAN, -1);
    MPI_Irecv(back, 1, type, left, 0, WORLD, &request), MPI_Send(out, 1, type, right, 0, WORLD);
    route way = rank == 1 ? find() : plain;
    way.wait(&request, MPI_STATUS_IGNORE), note_bytes(back, SPAN);
    way.duplicate(WORLD, &comm);
    FOR(i, 6) {
        fill(back, SPAN, i);
        (i % 3 == 1 ? way : plain).broadcast(back, 1, type, i % ranks, i < 3 ? comm : WORLD), note_bytes(back, SPAN);
    }
    MPI_Comm_free(&comm), MPI_Type_free(&type);
}

static route by_pmpi_names(void) { return (route){PMPI_Wait, PMPI_Bcast, PMPI_Comm_dup}; }

static route from_scope(void *scope) { return (route){dlsym(scope, "MPI_Wait"), dlsym(scope, "MPI_Bcast"), dlsym(scope, "PMPI_Comm_dup")}; }

static route from_the_library(void) {
    Dl_info home;
    REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "MPI_Comm_rank"), &home));
    return from_scope(dlopen(home.dli_fname, RTLD_NOW));
}

static route from_next(void) { return from_scope(RTLD_NEXT); }
static route from_a_deep_bound_module(void) { return *(route *)dlsym(dlopen("../deep.so", RTLD_LAZY | RTLD_DEEPBIND), "calls"); }
static route copied_by_a_constructor(void) { return *(route *)dlsym(RTLD_DEFAULT, "copies"); }

/* MPICH's extension says that a request has finished, and its data must then be there. */
static void by_extension(void) {
    int (*is_complete)(MPI_Request) = dlsym(RTLD_DEFAULT, "MPIX_Request_is_complete"), found;
    MPI_Request request;
    if (!is_complete) return;
    begin("an extension", outcomes);
    MPI_Datatype type = strided(BLOCKS);
    fill(out, SPAN, 1), fill(back, SPAN, -1);
    MPI_Irecv(back, 1, type, left, 0, WORLD, &request), MPI_Send(out, 1, type, right, 0, WORLD);
    while (!is_complete(request)) MPI_Iprobe(left, 9, WORLD, &found, MPI_STATUS_IGNORE);
    note_bytes(back, SPAN), MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_Bcast(out, 1, type, 0, WORLD), MPI_Type_free(&type);
}

static void freed_receive(void) {
    MPI_Request request;
    begin("a freed receive, followed by PMPI_ calls", outcomes);
    MPI_Datatype type = strided(200);
    fill(out, SPAN, 2), fill(back, SPAN, -1);
    MPI_Irecv(back, 1, type, left, 0, WORLD, &request), PMPI_Request_free(&request), PMPI_Barrier(WORLD);
    PMPI_Ssend(out, 1, type, right, 0, WORLD), PMPI_Barrier(WORLD), note_bytes(back, SPAN);
    MPI_Bcast(out, 1, type, 0, WORLD), MPI_Type_free(&type);
}

/* The argument has the lines that the report must have for each case. */
int main(int count, char **words) {
    start(MPI_THREAD_SINGLE);
    outcomes = words[count - 1];
    take("PMPI_ names", by_pmpi_names), take("the library's handle", from_the_library), take("RTLD_NEXT", from_next);
    take("RTLD_DEEPBIND", from_a_deep_bound_module), take("a constructor's copies", copied_by_a_constructor);
    by_extension(), freed_receive();
    return finish();
}
#endif

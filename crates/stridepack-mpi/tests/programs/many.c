/* Thousands of requests at once, and a check that only the permitted threads complete them. */
#include "transcript.h"
#include <pthread.h>

enum { MANY = 3000, SIZE = 60 };
static char out[MANY + SIZE], back[MANY * SIZE];
static MPI_Request requests[MANY];

static void post_all(MPI_Datatype type, int frees) {
    fill(out, sizeof out, frees), fill(back, sizeof back, -1);
    FOR(i, MANY) {
        MPI_Irecv(back + i * SIZE, 1, type, rank, 0, WORLD, requests + i);
        if (frees) MPI_Request_free(requests + i);
    }
}

/* A later message, which shows that the freed receives have finished. */
static void follow_up(void) {
    MPI_Sendrecv(&rank, 1, MPI_INT, rank, 0, (int[]){0}, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static void complete_by(const char *name, int way) {
    int index, flag, indices[MANY];
    begin(name, "handled receive;passed receive pending");
    MPI_Datatype type = strided(5);
    post_all(type, way == 0);
    if (way == 1) FOR(i, MANY) MPI_Request_free(requests + i);
    FOR(i, MANY) {
        MPI_Send(out + i / 4 * 4, 10, MPI_INT, rank, 0, WORLD);
        if (way == 2) MPI_Waitany(MANY, requests, &index, MPI_STATUS_IGNORE);
        if (way == 3) MPI_Testall(MANY, requests, &flag, MPI_STATUSES_IGNORE);
        if (way == 4) MPI_Waitsome(MANY, requests, &flag, indices, MPI_STATUSES_IGNORE);
        if (i % 500 == 0 && (way == 2 || way == 4)) note_bytes(back, (i + 1) * SIZE);
    }
    follow_up();
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE), note_bytes(back, sizeof back), MPI_Type_free(&type);
}

static void *ask_if_initialized(void *unused) {
    int flag;
    FOR(i, 100) MPI_Initialized(&flag);
    return unused;
}

/* Under MPI_THREAD_FUNNELED, no other thread may be made to complete a receive. One would unpack it. */
static void funnelled(void) {
    pthread_t thread;
    char before[SIZE];
    begin("another thread asks if MPI is initialised", "handled receive");
    MPI_Datatype type = strided(5);
    fill(back, SIZE, -1);
    MPI_Irecv(back, 1, type, rank, 0, WORLD, requests), MPI_Send(out, 10, MPI_INT, rank, 0, WORLD);
    MPI_Request_free(requests);
    memcpy(before, back, SIZE);
    pthread_create(&thread, NULL, ask_if_initialized, NULL), pthread_join(thread, NULL);
    REQUIRE(!memcmp(before, back, SIZE));
    follow_up(), note_bytes(back, SIZE), MPI_Type_free(&type);
}

int main(void) {
    const char *ways[] = {"each freed at once", "all freed", "MPI_Waitany", "MPI_Testall", "MPI_Waitsome"};
    start(MPI_THREAD_FUNNELED);
    FOR(way, 5) complete_by(ways[way], way);
    funnelled();
    return finish();
}

/* MPI_THREAD_MULTIPLE: threads share one type, churn their own, and take each other's freed request handles. */
#include "transcript.h"
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

enum { THREADS = 3, ROUNDS = 150, MANY = 40, SPAN = 1 << 14 };
static MPI_Datatype shared;
static uint64_t sums[THREADS];

static void *work(void *argument) {
    int thread = (int)(intptr_t)argument;
    char out[SPAN], back[SPAN];
    fill(back, SPAN, -thread);
    FOR(round, ROUNDS) {
        MPI_Request requests[MANY];
        FOR(i, MANY) requests[i] = MPI_REQUEST_NULL;
        MPI_Datatype own = strided(2 + (round + thread) % 9), type = round % 2 ? own : shared;
        fill(out, SPAN, round * THREADS + thread);
        int count = round % 2 ? 3 : 600;
        MPI_Irecv(back, count, type, left, thread, WORLD, requests);
        MPI_Isend(out, count, type, right, thread, WORLD, requests + 1);
        MPI_Type_free(&own);
        for (int done = 0; !done; sched_yield()) MPI_Testall(round % 3 ? 2 : MANY, requests, &done, MPI_STATUSES_IGNORE);
        sums[thread] = sums[thread] * 31 + digest(back, SPAN);
    }
    return NULL;
}

static MPI_Datatype doomed;

static void *free_doomed(void *delay) {
    usleep((useconds_t)(intptr_t)delay);
    MPI_Type_free(&doomed);
    return NULL;
}

/* One thread frees a type while another waits on a receive of it, at its first use and at later ones. */
static void free_during_wait(void) {
    enum { BLOCKS = 30000 };
    static int lengths[BLOCKS], places[BLOCKS];
    static double grid[4 * BLOCKS], dense[2 * BLOCKS];
    begin("a type that is freed during a wait", "");
    FOR(i, BLOCKS) places[i] = 4 * i, lengths[i] = 1 + i % 3;
    FOR(trial, 12) {
        pthread_t thread;
        int uses = (int[]){1, 2, 34}[trial % 3];
        places[0] = trial % 2;
        MPI_Type_indexed(BLOCKS, lengths, places, MPI_DOUBLE, &doomed), MPI_Type_commit(&doomed);
        fill(dense, sizeof dense, trial);
        FOR(use, uses) {
            MPI_Request request;
            MPI_Irecv(grid, 1, doomed, 0, 0, MPI_COMM_SELF, &request);
            MPI_Send(dense, 2 * BLOCKS, MPI_DOUBLE, 0, 0, MPI_COMM_SELF);
            if (use == uses - 1) pthread_create(&thread, NULL, free_doomed, (void *)(intptr_t)(trial * 40));
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        pthread_join(thread, NULL), note_bytes(grid, sizeof grid);
    }
}

int main(void) {
    pthread_t threads[THREADS];
    start(MPI_THREAD_MULTIPLE);
    begin("threads", "handled send;handled receive");
    shared = record(4);
    FOR(i, THREADS) pthread_create(threads + i, NULL, work, (void *)(intptr_t)i);
    FOR(i, THREADS) pthread_join(threads[i], NULL);
    note_bytes(sums, sizeof sums);
    MPI_Type_free(&shared);
    free_during_wait();
    return finish();
}

/* MPI_THREAD_MULTIPLE: threads share one type, churn their own, and take each other's freed request handles. */
#include "transcript.h"
#include <pthread.h>
#include <sched.h>

enum { THREADS = 3, ROUNDS = 150, SPAN = 1 << 14 };
static MPI_Datatype shared;
static uint64_t sums[THREADS];

static void *work(void *argument) {
    int thread = (int)(intptr_t)argument;
    char out[SPAN], back[SPAN];
    fill(back, SPAN, -thread);
    FOR(round, ROUNDS) {
        MPI_Request requests[2];
        MPI_Datatype own = strided(2 + (round + thread) % 9), type = round % 2 ? own : shared;
        fill(out, SPAN, round * THREADS + thread);
        MPI_Irecv(back, 3, type, left, thread, WORLD, requests);
        MPI_Isend(out, 3, type, right, thread, WORLD, requests + 1);
        MPI_Type_free(&own);
        for (int done = 0; !done; sched_yield()) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
        sums[thread] = sums[thread] * 31 + digest(back, SPAN);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    start(MPI_THREAD_MULTIPLE);
    begin("threads", "handled send;handled receive");
    shared = strided(400);
    FOR(i, THREADS) pthread_create(threads + i, NULL, work, (void *)(intptr_t)i);
    FOR(i, THREADS) pthread_join(threads[i], NULL);
    note_bytes(sums, sizeof sums);
    MPI_Type_free(&shared);
    return finish();
}

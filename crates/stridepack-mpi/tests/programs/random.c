/* A seeded random program: random SEED EPISODES [THREADS], on up to 8 ranks. Each episode picks a communicator, and makes
 * messages or a collective on it, with different types at the two ends. */
#define _GNU_SOURCE
#include "random.h"
#include "random_collectives.h"
#include "random_messages.h"
#include <pthread.h>

enum { COMMUNICATORS = 8, MOST_THREADS = 4 };

typedef struct {
    pthread_t thread;
    MPI_Comm comms[COMMUNICATORS];
    int seed, episodes;
    char *text;
    size_t length;
} player;

static void derive(MPI_Comm *comms) {
    MPI_Request request;
    int grid[2] = {0, 0}, to[] = {right, rank, right}, from[] = {left, left, rank};
    MPI_Comm_dup(WORLD, comms);
    MPI_Comm_split(comms[0], 0, -rank, comms + 1);
    MPI_Comm_split(WORLD, rank % 2, rank, comms + 2);
    MPI_Comm_split(comms[1], rank < (ranks + 1) / 2, rank, comms + 3);
    MPI_Comm_idup(WORLD, comms + 4, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Dims_create(ranks, 2, grid), MPI_Cart_create(WORLD, 2, grid, (int[]){1, 0}, 0, comms + 5);
    MPI_Cart_create(comms[3], 1, grid + (MPI_Comm_size(comms[3], grid), 0), (int[]){1}, 0, comms + 6);
    MPI_Dist_graph_create_adjacent(WORLD, 3, from, MPI_UNWEIGHTED, 3, to, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, comms + 7);
}

static void *play(void *argument) {
    void (*const episodes[])(MPI_Comm, int, int) = {many_at_once, many_at_once, many_at_once, one_by_one,  ring,      cancellation,
                                                    truncation,   collective,   collective,   collective, collective};
    player *self = argument;
    part = open_memstream(&self->text, &self->length);
    FOR(episode, self->episodes) {
        generator = (uint64_t)self->seed << 32 | episode, below(2);
        int me, size, which = below(sizeof episodes / sizeof *episodes), comm = below(COMMUNICATORS);
        MPI_Comm_rank(self->comms[comm], &me), MPI_Comm_size(self->comms[comm], &size);
        fprintf(part, "== episode %d of kind %d on communicator %d\n", episode, which, comm);
        // The barrier keeps one episode's messages from the wildcards of the one before.
        episodes[which](self->comms[comm], me, size), MPI_Barrier(self->comms[comm]);
    }
    fclose(part);
    return NULL;
}

int main(int argc, char **argv) {
    enum { ATTACHED = 64 << 20 };
    player players[MOST_THREADS];
    int threads = argc > 3 ? atoi(argv[3]) : 1, attached_size;
    void *attached = malloc(ATTACHED);
    start(threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    REQUIRE(ranks <= MOST_BLOCKS && threads <= MOST_THREADS);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    make_elements(), MPI_Buffer_attach(attached, ATTACHED);
    FOR(i, threads) players[i] = (player){.seed = atoi(argv[1]) * MOST_THREADS + i, .episodes = atoi(argv[2])}, derive(players[i].comms);
    FOR(i, threads - 1) pthread_create(&players[i + 1].thread, NULL, play, players + i + 1);
    play(players);
    FOR(i, threads) {
        if (i) pthread_join(players[i].thread, NULL);
        fputs(players[i].text, transcript), free(players[i].text);
        FOR(comm, COMMUNICATORS) MPI_Comm_free(players[i].comms + comm);
    }
    MPI_Buffer_detach(&attached, &attached_size), free(attached), MPI_Type_free(elements + RECORDS);
    return finish();
}

/* Each collective in each of its forms. Ranks describe the same signature by different layouts. */
#include "transcript.h"

enum { MOST = 4, SPAN = 1 << 15, HUGE = 3 << 20 };
static char out[SPAN], back[SPAN];
static MPI_Datatype type, types[MOST];
static int root;

/* Block i has `counts[i]` items. Blocks lie in reverse order with gaps, and one is empty. */
static int own, counts[MOST], pairwise[MOST], places[MOST], bytes[MOST];
static MPI_Aint wide_places[MOST], wide_bytes[MOST];
static MPI_Count wide_counts[MOST], wide_pairwise[MOST];

static void prepare(const char *name, int variant) {
    begin(name, "handled collective");
    if (type != MPI_DATATYPE_NULL) MPI_Type_free(&type);
    type = record(4);
    if (rank % 2) {
        MPI_Datatype spread;
        MPI_Type_create_resized(type, 0, 40, &spread), MPI_Type_free(&type);
        type = marked(spread);
    }
    root = variant % ranks;
    FOR(i, MOST) {
        wide_counts[i] = counts[i] = i == 1 ? 0 : 3 + i, wide_pairwise[i] = pairwise[i] = (rank + i) % 3 * 2;
        wide_places[i] = places[i] = 20 * (MOST - i), wide_bytes[i] = bytes[i] = 1000 * (MOST - i) + 8 * i;
        types[i] = type;
    }
    own = counts[rank];
    fill(out, SPAN, (int)mark), fill(back, SPAN, -1);
}

#define NOT_ROOT(argument, otherwise) (rank == root ? argument : otherwise)
#define IN_PLACE_AT_ROOT(buffer) (rank == root ? MPI_IN_PLACE : buffer)

#define RUN(variant, call) (prepare(#call, variant), call, note_bytes(back, SPAN))
#define FORMS(blocking, nonblocking, ...)                                                \
    do {                                                                                 \
        MPI_Request request;                                                             \
        RUN(1, blocking(__VA_ARGS__));                                                   \
        RUN(2, (nonblocking(__VA_ARGS__, &request), MPI_Wait(&request, MPI_STATUS_IGNORE))); \
    } while (0)

#define COLLECTIVES(c, counts, pairwise, places, bytes)                                                                 \
    FORMS(MPI_Bcast##c, MPI_Ibcast##c, back, 9, type, root, WORLD);                                                     \
    FORMS(MPI_Gather##c, MPI_Igather##c, out, 4, type, back, 4, type, root, WORLD);                                     \
    FORMS(MPI_Scatter##c, MPI_Iscatter##c, out, 4, type, back, 4, type, root, WORLD);                                   \
    FORMS(MPI_Gatherv##c, MPI_Igatherv##c, out, own, type, back, counts, places, type, root, WORLD);                    \
    FORMS(MPI_Scatterv##c, MPI_Iscatterv##c, out, counts, places, type, back, own, type, root, WORLD);                  \
    FORMS(MPI_Allgather##c, MPI_Iallgather##c, out, 4, type, back, 4, type, WORLD);                                     \
    FORMS(MPI_Allgatherv##c, MPI_Iallgatherv##c, out, own, type, back, counts, places, type, WORLD);                    \
    FORMS(MPI_Alltoall##c, MPI_Ialltoall##c, out, 4, type, back, 4, type, WORLD);                                       \
    FORMS(MPI_Alltoallv##c, MPI_Ialltoallv##c, out, pairwise, places, type, back, pairwise, places, type, WORLD);       \
    FORMS(MPI_Alltoallw##c, MPI_Ialltoallw##c, out, pairwise, bytes, types, back, pairwise, bytes, types, WORLD)

#define NEIGHBOURS(c, comm, threes, places)                                                                             \
    FORMS(MPI_Neighbor_allgather##c, MPI_Ineighbor_allgather##c, out, 3, type, back, 3, type, comm);                    \
    FORMS(MPI_Neighbor_allgatherv##c, MPI_Ineighbor_allgatherv##c, out, 3, type, back, threes, places, type, comm);     \
    FORMS(MPI_Neighbor_alltoall##c, MPI_Ineighbor_alltoall##c, out, 3, type, back, 3, type, comm);                      \
    FORMS(MPI_Neighbor_alltoallv##c, MPI_Ineighbor_alltoallv##c, out, threes, places, type, back, threes, places, type, comm); \
    FORMS(MPI_Neighbor_alltoallw##c, MPI_Ineighbor_alltoallw##c, out, threes, wide_bytes, types, back, threes, wide_bytes, types, comm)

static void in_place(void) {
    MPI_Datatype none = MPI_DATATYPE_NULL;
    RUN(1, MPI_Gather(IN_PLACE_AT_ROOT(out), 4, type, NOT_ROOT(back, NULL), 4, NOT_ROOT(type, none), root, WORLD));
    RUN(2, MPI_Gatherv(IN_PLACE_AT_ROOT(out), own, type, back, NOT_ROOT(counts, NULL), NOT_ROOT(places, NULL), type, root, WORLD));
    RUN(1, MPI_Scatter(NOT_ROOT(out, NULL), 4, NOT_ROOT(type, none), IN_PLACE_AT_ROOT(back), 4, type, root, WORLD));
    RUN(2, MPI_Scatterv(out, NOT_ROOT(counts, NULL), NOT_ROOT(places, NULL), type, IN_PLACE_AT_ROOT(back), own, type, root, WORLD));
    RUN(0, MPI_Allgather(MPI_IN_PLACE, 0, none, back, 4, type, WORLD));
    RUN(0, MPI_Allgatherv(MPI_IN_PLACE, 0, none, back, counts, places, type, WORLD));
    RUN(0, MPI_Alltoall(MPI_IN_PLACE, 0, none, back, 4, type, WORLD));
    RUN(0, MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, none, back, pairwise, places, type, WORLD));
    RUN(0, MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, back, pairwise, bytes, types, WORLD));
}

static void topologies(void) {
    MPI_Comm line, graph, distributed;
    int threes[] = {3, 3, 3, 3}, ends[MOST], edges[2 * MOST];
    /* The ends of the line, and both sides of its second dimension, have MPI_PROC_NULL for a neighbour. */
    MPI_Cart_create(WORLD, 2, (int[]){ranks, 1}, (int[]){0, 0}, 0, &line);
    NEIGHBOURS(, line, threes, places);
#if MPI_VERSION >= 4
    NEIGHBOURS(_c, line, ((MPI_Count[]){3, 3, 3, 3}), wide_places);
#endif
    FOR(i, ranks) ends[i] = 2 * i + 2, edges[2 * i] = (i + 1) % ranks, edges[2 * i + 1] = (i + ranks - 1) % ranks;
    MPI_Graph_create(WORLD, ranks, ends, edges, 0, &graph);
    RUN(0, MPI_Neighbor_alltoall(out, 3, type, back, 3, type, graph));
    /* Rank 0 sends to every other. */
    MPI_Dist_graph_create_adjacent(WORLD, rank > 0, (int[]){0}, threes, rank ? 0 : ranks - 1, (int[]){1, 2, 3}, threes,
                                   MPI_INFO_NULL, 0, &distributed);
#if MPICH_NUMVERSION / 100000 == 400 /* MPICH 4.0 mixes up the two degrees when it widens the counts */
    MPI_Count wide[] = {3, 3, 3, 3};
    RUN(0, MPI_Neighbor_alltoallw_c(out, wide, wide_bytes, types, back, wide, wide_bytes, types, distributed));
#else
    RUN(0, MPI_Neighbor_alltoallw(out, threes, wide_bytes, types, back, threes, wide_bytes, types, distributed));
#endif
    RUN(0, MPI_Neighbor_allgather(out, 3, type, back, 3, type, distributed));
    MPI_Comm_free(&line), MPI_Comm_free(&graph), MPI_Comm_free(&distributed);
}

static void two_groups(void) {
    MPI_Comm half, both;
    int first = rank == 0, at = first ? 1 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Comm_split(WORLD, first, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, first ? 1 : 0, 0, &both);
    RUN(0, MPI_Bcast(back, 9, type, at, both));
    RUN(0, MPI_Gather(out, 4, type, back, 4, type, first ? MPI_ROOT : 0, both));
    RUN(0, MPI_Scatter(out, 4, type, back, 4, type, at, both));
    RUN(0, MPI_Allgather(out, 4, type, back, 4, type, both));
    RUN(0, MPI_Alltoall(out, 4, type, back, 4, type, both));
    MPI_Comm_free(&both), MPI_Comm_free(&half);
}

static void mixed_blocks(void) {
    prepare("predefined and derived blocks in one call", 0);
    FOR(i, MOST) types[i] = (rank + i) % 2 ? type : MPI_DOUBLE, counts[i] = 5;
    MPI_Alltoallw(out, counts, bytes, types, back, counts, bytes, types, WORLD), note_bytes(back, SPAN);

    MPI_Request r[2];
    prepare("collectives that finish at once", 0);
    FOR(i, 2) MPI_Iallgather(out + 8 * i, 2, type, back + 500 * i, 2, type, MPI_COMM_SELF, r + i);
    FOR(i, 2) MPI_Wait(r + i, MPI_STATUS_IGNORE), note_bytes(back + 500 * i, 500);
}

/* Large enough for a host to cut into segments, by a rule that looks at the count and the size of an item. */
static void segmented(void) {
    char *memory = malloc(HUGE);
    FOR(size, 3) {
        int count = (int[]){40, 900, 20000}[size];
        begin("segmented", "handled collective");
        MPI_Datatype item = strided(7);
        fill(memory, HUGE, size);
        MPI_Bcast(memory, count, item, 1, WORLD), note_bytes(memory, HUGE);
        fill(memory, HUGE, size);
        MPI_Allgather(MPI_IN_PLACE, 0, item, memory, count / MOST, item, WORLD), note_bytes(memory, HUGE);
        MPI_Type_free(&item);
    }
    free(memory);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    REQUIRE(ranks >= 3 && ranks <= MOST);
    type = MPI_DATATYPE_NULL;
    COLLECTIVES(, counts, pairwise, places, bytes);
#if MPI_VERSION >= 4
    COLLECTIVES(_c, wide_counts, wide_pairwise, wide_places, wide_bytes);
#endif
    in_place(), topologies(), two_groups(), mixed_blocks(), segmented();
    MPI_Type_free(&type);
    return finish();
}

/* An MPI chooses a collective's algorithm by its size, and by whether its data is contiguous, which converting changes.
 * So each collective runs at many sizes, with each pair of descriptions of the same doubles. An argument names one. */
#include "transcript.h"

enum { LARGEST = 1 << 15, MOST_RANKS = 4 };
static double out[2 * LARGEST * MOST_RANKS], back[2 * LARGEST * MOST_RANKS];

/* One rank's block, and the lists of the `v` and `w` forms. */
typedef struct {
    int count, counts[MOST_RANKS], items[MOST_RANKS], bytes[MOST_RANKS];
    MPI_Datatype type, types[MOST_RANKS];
} Block;

/* Columns lie among one another, so their extent is less than their size. */
enum Form { PLAIN, ONE_ITEM, MANY_ITEMS, COLUMNS, FORMS };
enum { ROWS = 8 };

static Block block(enum Form form, int doubles) {
    Block made = {.count = form == ONE_ITEM ? 1 : form == COLUMNS ? doubles / ROWS : doubles, .type = MPI_DOUBLE};
    MPI_Datatype column;
    MPI_Aint lb, extent;
    if (form == ONE_ITEM) MPI_Type_vector(doubles, 1, 2, MPI_DOUBLE, &made.type);
    if (form == MANY_ITEMS) MPI_Type_create_resized(MPI_DOUBLE, 0, 16, &made.type);
    if (form == COLUMNS) {
        MPI_Type_vector(ROWS, 1, made.count * ranks, MPI_DOUBLE, &column);
        MPI_Type_create_resized(column, 0, 8, &made.type), MPI_Type_free(&column);
    }
    if (form != PLAIN) made.type = marked(made.type);
    MPI_Type_get_extent(made.type, &lb, &extent);
    FOR(i, ranks) {
        made.counts[i] = made.count, made.types[i] = made.type;
        made.items[i] = i * made.count, made.bytes[i] = made.items[i] * (int)extent;
    }
    return made;
}

#define EVEN(data, block) data, block.count, block.type
#define VARYING(data, block) data, block.counts, block.items, block.type
#define TYPED(data, block) data, block.counts, block.bytes, block.types
#define BOTH(blocking, nonblocking, ...) \
    if (!strcmp(name, #blocking)) MPI_##blocking(__VA_ARGS__, WORLD); \
    if (!strcmp(name, #nonblocking)) MPI_##nonblocking(__VA_ARGS__, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE)

static void call(const char *name, Block from, Block to) {
    MPI_Request request;
    Block own = rank == 1 ? from : to;
    BOTH(Bcast, Ibcast, EVEN(rank == 1 ? out : back, own), 1);
    BOTH(Gather, Igather, EVEN(out, from), EVEN(back, to), 1);
    BOTH(Gatherv, Igatherv, EVEN(out, from), VARYING(back, to), 1);
    BOTH(Scatter, Iscatter, EVEN(out, from), EVEN(back, to), 1);
    BOTH(Scatterv, Iscatterv, VARYING(out, from), EVEN(back, to), 1);
    BOTH(Allgather, Iallgather, EVEN(out, from), EVEN(back, to));
    BOTH(Allgatherv, Iallgatherv, EVEN(out, from), VARYING(back, to));
    BOTH(Alltoall, Ialltoall, EVEN(out, from), EVEN(back, to));
    BOTH(Alltoallv, Ialltoallv, VARYING(out, from), VARYING(back, to));
    BOTH(Alltoallw, Ialltoallw, TYPED(out, from), TYPED(back, to));
    if (strstr(name, "in place")) memcpy(back, out, sizeof back);
    if (!strcmp(name, "Allgather in place")) MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, EVEN(back, to), WORLD);
    if (!strcmp(name, "Allgatherv in place")) MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, VARYING(back, to), WORLD);
    if (!strcmp(name, "Alltoall in place")) MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, EVEN(back, to), WORLD);
}

static int is_left_out(const char *name, enum Form sent, enum Form received) {
#ifdef I_MPI_VERSION
    /* Intel MPI gets these wrong by itself. */
    if (!strcmp(name, "Allgather") && received == PLAIN && sent != MANY_ITEMS) return 1;
    if ((!strcmp(name, "Gather") || !strcmp(name, "Allgather in place")) && received == COLUMNS) return 1;
#endif
    return strstr(name, "in place") ? sent != PLAIN : sent == PLAIN && received == PLAIN;
}

int main(int argc, char **argv) {
    const char *names[] = {"Bcast", "Ibcast", "Gather", "Igather", "Gatherv", "Igatherv", "Scatter", "Iscatter",
        "Scatterv", "Iscatterv", "Allgather", "Iallgather", "Allgatherv", "Iallgatherv", "Alltoall", "Ialltoall",
        "Alltoallv", "Ialltoallv", "Alltoallw", "Ialltoallw",
        "Allgather in place", "Allgatherv in place", "Alltoall in place"};
    start(MPI_THREAD_SINGLE);
    REQUIRE(ranks <= MOST_RANKS);
    fill(out, sizeof out, 0);
    FOR(i, (int)(sizeof names / sizeof *names)) {
        if (argc > 1 && strcmp(argv[1], names[i])) continue;
        begin(names[i], "handled collective");
        for (int doubles = ROWS; doubles <= LARGEST; doubles *= 8) FOR(sent, FORMS) FOR(received, FORMS) {
            if (is_left_out(names[i], sent, received)) continue;
            Block from = block(sent, doubles), to = block(received, doubles);
            size_t span = 2 * sizeof(double) * doubles * ranks;
            memset(back, 1, span);
            call(names[i], from, to);
            note("%d doubles, form %d to %d: %016llx", doubles, sent, received, (unsigned long long)digest(back, span));
            if (sent != PLAIN) MPI_Type_free(&from.type);
            if (received != PLAIN) MPI_Type_free(&to.type);
        }
    }
    return finish();
}

/* The collective episode of random.c. Each rank gives its buffers layouts of its own. */

enum { MOST_BLOCKS = 8 };
enum { EVEN, VARYING, TYPED };
enum { BROADCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, NEIGHBOUR_ALLGATHER, NEIGHBOUR_ALLTOALL, PATTERNS };

typedef struct {
    char *memory;
    size_t span;
    int counts[MOST_BLOCKS], places[MOST_BLOCKS];
    MPI_Aint wide_places[MOST_BLOCKS];
    MPI_Datatype types[MOST_BLOCKS];
    view views[MOST_BLOCKS];
} blocks;

/* The blocks of a `v` form lie in reverse order. Those of a `w` form do not: on one rank Open MPI crashes on that. */
static blocks blocks_of(int form, int kind, const int *lengths, int layout, int salt) {
    blocks b = {0};
    FOR(step, MOST_BLOCKS) {
        int i = form == VARYING ? MOST_BLOCKS - 1 - step : step;
        view v = b.views[i] = form == VARYING ? view_of(kind, 1, layout) : view_of(kind, lengths[i], form == EVEN ? layout : (layout + i) % LAYOUTS);
        b.types[i] = v.type, b.counts[i] = form == VARYING ? lengths[i] : v.count;
        b.wide_places[i] = b.places[i] = form == VARYING ? b.span / v.span : b.span;
        b.span += form == VARYING ? v.span * (lengths[i] + 1) : (v.span + 15) / 16 * 16;
    }
    b.memory = filled(b.span, salt);
    return b;
}

#define AS_EVEN(b) b.counts[0], b.types[0]
#define AS_VARYING(b) b.counts, b.places, b.types[0]

static void collective(MPI_Comm comm, int me, int size) {
    int topology, lengths[MOST_BLOCKS][MOST_BLOCKS], sent[MOST_BLOCKS], received[MOST_BLOCKS], layouts[MOST_BLOCKS][2];
    MPI_Topo_test(comm, &topology);
    int pattern = topology == MPI_UNDEFINED ? below(NEIGHBOUR_ALLGATHER) : NEIGHBOUR_ALLGATHER + (below(3) > 0);
    bool is_personal = pattern == ALLTOALL || pattern == NEIGHBOUR_ALLTOALL;
    int form = pattern == BROADCAST ? EVEN : below(is_personal ? 3 : 2), kind = below(ELEMENT_KINDS), root = below(size);
    bool in_place = !below(4) && pattern != BROADCAST && pattern <= ALLTOALL && (pattern >= ALLGATHER || me == root);
    int length = some_length(kind, MOST_BLOCKS), salt = below(1 << 20);
    // A length for each pair of ranks. Hosts pair the blocks of two neighbours differently, so those have one length.
    FOR(i, MOST_BLOCKS) FOR(j, i + 1) lengths[i][j] = lengths[j][i] = form == EVEN || pattern > ALLTOALL ? length : some_length(kind, MOST_BLOCKS);
    FOR(i, MOST_BLOCKS) {
        FOR(end, 2) layouts[i][end] = below(LAYOUTS);
        sent[i] = is_personal ? lengths[me][i] : lengths[pattern == SCATTER ? i : me][0];
        received[i] = is_personal ? lengths[me][i] : lengths[pattern == SCATTER ? me : i][0];
    }
#ifdef OPEN_MPI // which picks this algorithm by the size of each rank's own type, and hangs if they disagree
    if (pattern == ALLGATHER && form == VARYING) layouts[me][0] = layouts[me][0] % 2 ? SPACED : DENSE;
#else // MPICH cuts these blocks by each rank's own extent, and on one rank 4.0 ignores their displacement
    if (pattern == ALLGATHER && size == 1) form = EVEN;
    if (pattern == ALLGATHER && form == VARYING) layouts[me][1] = layouts[0][1] % 2 ? SPACED : DENSE;
#endif
#ifdef I_MPI_VERSION // which by itself gathers wrongly, or crashes, unless the two counts are equal
    if (pattern == ALLGATHER && form == EVEN) layouts[me][0] = layouts[me][1] = layouts[me][1] % 2 ? SPACED : BLOCKS;
#endif
    blocks s = blocks_of(is_personal || pattern == SCATTER ? form : EVEN, kind, is_personal || pattern == SCATTER ? sent : (int[MOST_BLOCKS]){sent[0]}, layouts[me][0], salt);
    blocks r = blocks_of(pattern == SCATTER ? EVEN : form, kind, received, layouts[me][1], -salt);
    void *out = in_place && pattern != SCATTER ? MPI_IN_PLACE : s.memory, *back = in_place && pattern == SCATTER ? MPI_IN_PLACE : r.memory;

    if (pattern == BROADCAST) MPI_Bcast(back, AS_EVEN(r), root, comm);
    if (pattern == GATHER && form == EVEN) MPI_Gather(out, AS_EVEN(s), back, AS_EVEN(r), root, comm);
    if (pattern == GATHER && form == VARYING) MPI_Gatherv(out, AS_EVEN(s), back, AS_VARYING(r), root, comm);
    if (pattern == SCATTER && form == EVEN) MPI_Scatter(out, AS_EVEN(s), back, AS_EVEN(r), root, comm);
    if (pattern == SCATTER && form == VARYING) MPI_Scatterv(out, AS_VARYING(s), back, AS_EVEN(r), root, comm);
    if (pattern == ALLGATHER || pattern == NEIGHBOUR_ALLGATHER) {
        if (form == EVEN) (pattern == ALLGATHER ? MPI_Allgather : MPI_Neighbor_allgather)(out, AS_EVEN(s), back, AS_EVEN(r), comm);
        else (pattern == ALLGATHER ? MPI_Allgatherv : MPI_Neighbor_allgatherv)(out, AS_EVEN(s), back, AS_VARYING(r), comm);
    }
    if (is_personal && form == EVEN) (pattern == ALLTOALL ? MPI_Alltoall : MPI_Neighbor_alltoall)(out, AS_EVEN(s), back, AS_EVEN(r), comm);
    if (is_personal && form == VARYING) (pattern == ALLTOALL ? MPI_Alltoallv : MPI_Neighbor_alltoallv)(out, AS_VARYING(s), back, AS_VARYING(r), comm);
    if (pattern == ALLTOALL && form == TYPED) MPI_Alltoallw(out, s.counts, s.places, s.types, back, r.counts, r.places, r.types, comm);
    if (pattern == NEIGHBOUR_ALLTOALL && form == TYPED)
        MPI_Neighbor_alltoallw(out, s.counts, s.wide_places, s.types, back, r.counts, r.wide_places, r.types, comm);

    fprintf(part, "pattern %d form %d kind %d in place %d layouts %d %d, ", pattern, form, kind, in_place, layouts[me][0], layouts[me][1]);
    record_bytes("collective", r.memory, r.span + 1), free(s.memory), free(r.memory);
    FOR(i, MOST_BLOCKS) free_view(s.views + i), free_view(r.views + i);
}

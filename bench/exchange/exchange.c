/* Halo exchanges and distributed transposes: by hand, by MPI datatypes, and by a planned exchange.
 * usage: mpiexec -n P exchange JOBS.tsv [PART_OF_NAME]. */
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <stridepack_mpi.h>
#include <timing.h>

enum { AXES = 4, MOST_BLOCKS = 1024, ROUNDS = 5 };
enum { HAND, DATATYPES, PLANNED, PLANNED_SHARED, METHODS };
typedef int64_t Axes[AXES];

/* Shorter shapes are padded in front with axes of length 1. */
typedef struct {
    char name[64], element[16];
    int size, has_split, wants_split, is_halo;
    Axes shape, order, ghosts;
} Job;
/* A box of the global array. `offset` and `strides` place it, in bytes, in an allocation of `bytes`. */
typedef struct { Axes starts, lengths, strides; int64_t offset, bytes; } Box;
typedef struct { int peer; Axes lengths, packed; int64_t from, to, bytes; char *buffer; MPI_Datatype type; } Block;

static int me, ranks, sends, receives, locals;
static Block send[MOST_BLOCKS], receive[MOST_BLOCKS], local[MOST_BLOCKS];
static Job job;
static Box has, wants;

static void stop(const char *why) {
    fprintf(stderr, "%s: %s\n", job.name, why);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static Box box_of(int rank, int is_target) {
    Box box = {0};
    int split = is_target ? job.wants_split : job.has_split, has_ghosts = job.is_halo || !is_target;
    int64_t stride = job.size;
    for (int place = AXES - 1; place >= 0; place--) {
        int k = is_target ? (int)job.order[place] : place;
        int64_t n = job.shape[k], ghosts = has_ghosts ? job.ghosts[k] : 0;
        box.starts[k] = k == split ? n * rank / ranks : 0;
        box.lengths[k] = k == split ? n * (rank + 1) / ranks - box.starts[k] : n;
        box.strides[k] = stride;
        stride *= box.lengths[k] + 2 * ghosts;
        if (is_target) box.starts[k] -= ghosts, box.lengths[k] += 2 * ghosts;
        else box.offset += ghosts * box.strides[k];
    }
    box.bytes = stride;
    return box;
}

/* Lists what `source` has of what `target` wants, in each of its periodic images. */
static void list_blocks(int source, int target, Block *blocks, int *count) {
    Box a = box_of(source, 0), b = box_of(target, 1);
    for (int image = 0; image < 81; image++) {
        Block block = {.peer = source == me ? target : source, .from = a.offset, .to = b.offset, .bytes = job.size};
        for (int k = AXES - 1, digits = image; k >= 0; k--, digits /= 3) {
            int64_t start = a.starts[k] + (digits % 3 - 1) * job.shape[k];
            int64_t low = start > b.starts[k] ? start : b.starts[k];
            int64_t end = start + a.lengths[k], high = b.starts[k] + b.lengths[k];
            if (end < high) high = end;
            block.lengths[k] = high > low ? high - low : 0;
            block.packed[k] = block.bytes;
            block.bytes *= block.lengths[k];
            block.from += (low - start) * a.strides[k];
            block.to += (low - b.starts[k]) * b.strides[k];
        }
        int is_in_place = job.is_halo && source == target && block.from == block.to;
        if (!block.bytes || is_in_place) continue;
        if (*count == MOST_BLOCKS) stop("too many blocks");
        blocks[(*count)++] = block;
    }
}

/* A careful hand copy: memcpy for long rows, a plain loop for short ones, and tiles for a transpose. */
static inline __attribute__((always_inline)) void copy_sized(char *restrict to, const int64_t *t, const char *restrict from,
                                                             const int64_t *f, const int64_t *n, const int size) {
    int by[AXES] = {0, 1, 2, 3};
    for (int i = 1; i < AXES; i++)
        for (int j = i; j > 0 && n[by[j - 1]] > 1 && (n[by[j]] == 1 || t[by[j]] > t[by[j - 1]]); j--) {
            int k = by[j];
            by[j] = by[j - 1], by[j - 1] = k;
        }
    int is_transpose = 0;
    for (int i = 0; i < 3; i++)
        if (n[by[i]] > 1 && f[by[i]] < f[by[3]] && f[by[i]] <= f[by[2]]) {
            int k = by[i];
            by[i] = by[2], by[2] = k, is_transpose = 1;
        }
    const int64_t rows = n[by[2]], columns = n[by[3]], t2 = t[by[2]], f2 = f[by[2]], t3 = t[by[3]], f3 = f[by[3]];
    const int64_t tile = is_transpose ? 16 : rows > columns ? rows : columns;
    for (int64_t a = 0; a < n[by[0]]; a++)
        for (int64_t b = 0; b < n[by[1]]; b++) {
            char *out = to + a * t[by[0]] + b * t[by[1]];
            const char *in = from + a * f[by[0]] + b * f[by[1]];
            if (t3 == size && f3 == size && columns * size >= 64) {
                for (int64_t i = 0; i < rows; i++) memcpy(out + i * t2, in + i * f2, columns * size);
                continue;
            }
            for (int64_t i0 = 0; i0 < rows; i0 += tile)
                for (int64_t j0 = 0; j0 < columns; j0 += tile) {
                    const int64_t i1 = i0 + tile < rows ? i0 + tile : rows, j1 = j0 + tile < columns ? j0 + tile : columns;
                    for (int64_t i = i0; i < i1; i++)
                        for (int64_t j = j0; j < j1; j++) memcpy(out + i * t2 + j * t3, in + i * f2 + j * f3, size);
                }
        }
}

static void copy(char *to, const int64_t *t, const char *from, const int64_t *f, const int64_t *n) {
    if (job.size == 4) copy_sized(to, t, from, f, n, 4);
    else if (job.size == 8) copy_sized(to, t, from, f, n, 8);
    else copy_sized(to, t, from, f, n, 16);
}

/* A peer's blocks lie together, in the list and in one buffer, and travel as one message. */
static int post(Block *blocks, int count, int first, int by_hand, char *array, MPI_Request *request) {
    int end = first;
    int64_t bytes = 0;
    for (; end < count && blocks[end].peer == blocks[first].peer; end++) {
        Block *b = &blocks[end];
        if (by_hand && blocks == send) copy(b->buffer, b->packed, array + b->from, has.strides, b->lengths);
        bytes += b->bytes;
    }
    void *buffer = by_hand ? blocks[first].buffer : array;
    int items = by_hand ? (int)bytes : 1;
    MPI_Datatype type = by_hand ? MPI_BYTE : blocks[first].type;
    if (blocks == send) MPI_Isend(buffer, items, type, blocks[first].peer, 0, MPI_COMM_WORLD, request);
    else MPI_Irecv(buffer, items, type, blocks[first].peer, 0, MPI_COMM_WORLD, request);
    return end;
}

static void by_messages(int by_hand, char *from, char *to) {
    static MPI_Request requests[2 * MOST_BLOCKS];
    static MPI_Status statuses[2 * MOST_BLOCKS];
    int posted = 0;
    for (int i = 0; i < receives;) i = post(receive, receives, i, by_hand, to, &requests[posted++]);
    for (int i = 0; i < sends;) i = post(send, sends, i, by_hand, from, &requests[posted++]);
    for (Block *b = local; b < local + locals; b++) copy(to + b->to, wants.strides, from + b->from, has.strides, b->lengths);
    MPI_Waitall(posted, requests, statuses);
    for (Block *b = receive; by_hand && b < receive + receives; b++) copy(to + b->to, wants.strides, b->buffer, b->packed, b->lengths);
}

/* Gives each block its place in one buffer, and each peer's first block the datatype of all that peer's blocks. */
static char *prepare(Block *blocks, int count, const Box *box) {
    static MPI_Datatype types[MOST_BLOCKS];
    static MPI_Aint places[MOST_BLOCKS];
    static int ones[MOST_BLOCKS];
    int64_t bytes = 0;
    for (int i = 0; i < count; i++) bytes += blocks[i].bytes;
    char *buffer = calloc(bytes + 1, 1), *next = buffer;
    for (int i = 0, first = 0; i < count; i++) {
        blocks[i].buffer = next, next += blocks[i].bytes;
        MPI_Type_dup(job.size == 4 ? MPI_FLOAT : job.size == 8 ? MPI_DOUBLE : MPI_C_DOUBLE_COMPLEX, &types[i]);
        for (int k = AXES - 1; k >= 0; k--) {
            MPI_Datatype inner = types[i];
            MPI_Type_create_hvector((int)blocks[i].lengths[k], 1, box->strides[k], inner, &types[i]);
            MPI_Type_free(&inner);
        }
        places[i] = blocks == send ? blocks[i].from : blocks[i].to, ones[i] = 1;
        if (i + 1 < count && blocks[i + 1].peer == blocks[i].peer) continue;
        MPI_Type_create_struct(i + 1 - first, ones + first, places + first, types + first, &blocks[first].type);
        MPI_Type_commit(&blocks[first].type);
        while (first <= i) MPI_Type_free(&types[first++]);
    }
    return buffer;
}

/* Writes, or checks, the value that each element of a box has in the global array. */
static void visit(char *array, const Box *box, uint32_t salt, int is_check) {
    int64_t count = box->lengths[0] * box->lengths[1] * box->lengths[2] * box->lengths[3];
    Axes at = {0};
    for (int64_t i = 0; i < count; i++) {
        int64_t global = 0, offset = box->offset;
        for (int k = 0; k < AXES; k++) {
            int64_t index = box->starts[k] + at[k], n = job.shape[k];
            global = global * n + (index < 0 ? index + n : index >= n ? index - n : index);
            offset += at[k] * box->strides[k];
        }
        for (int word = 0; word < job.size / 4; word++) {
            uint32_t *cell = (uint32_t *)(array + offset) + word, value = (uint32_t)(4 * global + word) + salt;
            if (!is_check) *cell = value;
            else if (*cell != value) stop("wrong bytes");
        }
        for (int k = AXES - 1; k >= 0 && ++at[k] == box->lengths[k]; k--) at[k] = 0;
    }
}

/* Stands for the program's computation, which leaves the array modified in its own core's caches. */
static void compute(char *array, int64_t bytes) {
    for (int64_t i = 0; i < bytes / 4; i++) ((uint32_t *)array)[i]++;
}

static char *from[METHODS], *to[METHODS];
static spk_exchange *plans[METHODS];

static void compute_on(int method) {
    compute(from[method], has.bytes);
    if (!job.is_halo) compute(to[method], wants.bytes);
}

static void exchange(int method, long calls) {
    while (calls-- > 0)
        if (method < PLANNED) by_messages(method == HAND, from[method], to[method]);
        else if (spk_exchange_run(plans[method])) stop(spk_last_error());
}

static void measure(Times *times) {
    has = box_of(me, 0), wants = box_of(me, 1), sends = receives = locals = 0;
    for (int peer = 0; peer < ranks; peer++) {
        list_blocks(me, peer, peer == me ? local : send, peer == me ? &locals : &sends);
        if (peer != me) list_blocks(peer, me, receive, &receives);
    }
    char *outgoing = prepare(send, sends, &has), *incoming = prepare(receive, receives, &wants);
    from[HAND] = calloc(has.bytes + 1, 1), to[HAND] = job.is_halo ? from[HAND] : calloc(wants.bytes + 1, 1);
    for (int m = 1; m < METHODS; m++) from[m] = from[HAND], to[m] = to[HAND];
    spk_type *element;
    Axes periods;
    void *shared[2] = {0};
    for (int k = 0; k < AXES; k++) periods[k] = job.is_halo && job.ghosts[k] ? job.shape[k] : 0;
    if (spk_type_parse(job.element, &element) || spk_shared_alloc(MPI_COMM_WORLD, has.bytes, &shared[0]) ||
        (!job.is_halo && spk_shared_alloc(MPI_COMM_WORLD, wants.bytes, &shared[1])))
        stop(spk_last_error());
    from[PLANNED_SHARED] = shared[0], to[PLANNED_SHARED] = shared[!job.is_halo];
    for (int m = PLANNED; m < METHODS; m++) {
        spk_view source = {from[m] + has.offset, element, AXES, has.lengths, has.strides};
        spk_view target = {to[m] + wants.offset, element, AXES, wants.lengths, wants.strides};
        if (spk_exchange_create(MPI_COMM_WORLD, &source, has.starts, &target, wants.starts, periods, &plans[m])) stop(spk_last_error());
    }
    int64_t total = job.size * job.shape[0] * job.shape[1] * job.shape[2] * job.shape[3];
    int turn = total > 30000000 ? 3 : total > 3000000 ? 12 : 60;
    run_race((Race){exchange, METHODS, ROUNDS, .prepare = compute_on, .turn = turn, .untimed_rounds = 1, .is_collective = 1}, times);
    for (int m = 0; m < METHODS; m++) {
        compute_on(m), visit(from[m], &has, 7 + m, 0);
        exchange(m, 1), visit(to[m], &wants, 7 + m, 1);
    }
    spk_exchange_free(plans[PLANNED]), spk_exchange_free(plans[PLANNED_SHARED]), spk_type_free(element);
    for (int i = 0; i <= !job.is_halo; i++) spk_shared_free(shared[i]);
    for (int i = 0; i < sends; i++)
        if (!i || send[i].peer != send[i - 1].peer) MPI_Type_free(&send[i].type);
    for (int i = 0; i < receives; i++)
        if (!i || receive[i].peer != receive[i - 1].peer) MPI_Type_free(&receive[i].type);
    free(outgoing), free(incoming), free(from[HAND]);
    if (!job.is_halo) free(to[HAND]);
}

/* Reads "a,b,c" into the last places of `values`, and returns how many places come before them. */
static int read_axes(char *text, int64_t *values, int64_t filler) {
    int skipped = AXES - 1;
    for (char *c = text; *c; c++) skipped -= *c == ',';
    for (int k = 0; k < AXES; k++) values[k] = k < skipped ? filler : strtoll(text + (k > skipped), &text, 10);
    return skipped;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    FILE *file = argc > 1 ? fopen(argv[1], "r") : NULL;
    if (!file) stop("usage: exchange JOBS.tsv [NAME]");
    char line[256], kind[16], shape[64], order[64], ghosts[64];
    Times times[METHODS];
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, "%63s %15s %15s %63s %63s %d %d %63s", job.name, kind, job.element, shape, ghosts, &job.has_split,
                   &job.wants_split, order) != 8 || (argc > 2 && !strstr(job.name, argv[2])))
            continue;
        int skipped = read_axes(shape, job.shape, 1);
        read_axes(ghosts, job.ghosts, 0), read_axes(order, job.order, 0);
        for (int k = 0; k < AXES; k++) job.order[k] = k < skipped ? k : job.order[k] + skipped;
        job.has_split += skipped, job.wants_split += job.wants_split < 0 ? 0 : skipped;
        job.is_halo = !strcmp(kind, "halo");
        job.size = !strcmp(job.element, "float32") ? 4 : !strcmp(job.element, "complex128") ? 16 : 8;
        measure(times);
        if (!me) printf("%s\t%s\t%g\t%g\t%g\t%g\n", job.name, job.is_halo ? "Halos" : "Transposes", times[HAND].median,
                        times[DATATYPES].median, times[PLANNED].median, times[PLANNED_SHARED].median);
    }
    MPI_Finalize();
}

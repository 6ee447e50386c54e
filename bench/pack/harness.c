/* Times each workload's contenders in turn, in one process, after checking that they agree.
 *
 *   harness pack|once|exchange|notation [--lib libstridepack.so] [--only PART_OF_NAME]
 *
 * "mpi" calls PMPI_*, which no preloaded library sees. "ours" calls --lib if given, else MPI_*.
 * Prints one row per workload and direction: the best of ROUNDS samples, in nanoseconds. */
#define _GNU_SOURCE
#include "workload.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <timing.h>

enum { ROUNDS = 11 };
enum { COPY, TOUCH, HAND, HAND_SCALAR, NATIVE, OURS, CONTENDERS };
static const char *const contender_names[] = {"memcpy", "touch", "hand", "scalar hand", "mpi", "ours"};

static struct {
    int (*parse)(const char *, void **);
    int (*pack)(const void *, size_t, const void *, void *, size_t);
    int (*unpack)(const void *, size_t, const void *, size_t, void *);
    void (*free)(void *);
} spk;

/* The workload being timed. */
static const workload *w;
static MPI_Datatype type;
static void *spk_type;
static char *memory, *target, *packed, *spare;
static int size, rank;

static void die(const char *what, const char *detail) {
    fprintf(stderr, "harness: %s: %s: %s\n", w ? w->name : "start", what, detail);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

#include "notation.h"

/* The physical limit: a loop that moves one byte for each cache line that the layout and its stream have, in the order
 * of their addresses. */
static struct visit { uint32_t memory, packed; } *visits;
static size_t visit_count;

static void plan_visits(void) {
    uint32_t *lines = malloc((w->span / 64 + 1) * sizeof *lines);
    size_t in_memory = 0, in_stream = (size + 63) / 64;
    memset(target, 0, w->span), memset(packed, 1, size);
    PMPI_Unpack(packed, size, (int[]){0}, target, w->count, type, MPI_COMM_SELF);
    for (size_t at = 0; at < w->span; at++)
        if (target[at]) lines[in_memory++] = at, at |= 63;
    visit_count = in_memory > in_stream ? in_memory : in_stream;
    visits = realloc(visits, visit_count * sizeof *visits);
    FOR(i, visit_count) visits[i] = (struct visit){lines[i * in_memory / visit_count], i * in_stream / visit_count * 64};
    free(lines);
}

SCALAR static void touch(int unpacks, char *restrict items, char *restrict stream) {
    const struct visit *restrict all = visits, *end = all + visit_count;
    if (unpacks) for (; all < end; all++) items[all->memory] = stream[all->packed];
    else for (; all < end; all++) stream[all->packed] = items[all->memory];
}

/* An operation runs N times as one contender; each leaves its result in `packed` or `target`. */
typedef void operation(int who, long n);
#define REPEAT(call) for (int at; n-- > 0;) { at = 0; call; __asm__ volatile("" ::"r"(at) : "memory"); }
#define SELF MPI_COMM_SELF

static void pack(int who, long n) {
    if (who == COPY) REPEAT(memcpy(packed, spare, size))
    else if (who == TOUCH) REPEAT(touch(0, memory, packed))
    else if (who < NATIVE) REPEAT(w->pack[who - HAND](memory, packed))
    else if (who == NATIVE) REPEAT(PMPI_Pack(memory, w->count, type, packed, size, &at, SELF))
    else if (spk.pack) REPEAT(spk.pack(spk_type, w->count, memory, packed, size))
    else REPEAT(MPI_Pack(memory, w->count, type, packed, size, &at, SELF))
}

static void unpack(int who, long n) {
    if (who == COPY) REPEAT(memcpy(packed, spare, size))
    else if (who == TOUCH) REPEAT(touch(1, target, spare))
    else if (who < NATIVE) REPEAT(w->unpack[who - HAND](target, spare))
    else if (who == NATIVE) REPEAT(PMPI_Unpack(spare, size, &at, target, w->count, type, SELF))
    else if (spk.unpack) REPEAT(spk.unpack(spk_type, w->count, spare, size, target))
    else REPEAT(MPI_Unpack(spare, size, &at, target, w->count, type, SELF))
}

/* Build, commit, pack one time, free. */
static void once(int who, long n) {
    MPI_Datatype t;
    if (who == NATIVE)
        REPEAT((t = w->type(), PMPI_Type_commit(&t), PMPI_Pack(memory, w->count, t, packed, size, &at, SELF), PMPI_Type_free(&t)))
    else if (who == OURS)
        REPEAT((t = w->type(), MPI_Type_commit(&t), MPI_Pack(memory, w->count, t, packed, size, &at, SELF), MPI_Type_free(&t)))
    else pack(who, n);
}

/* Two ranks swap the layout, as a halo exchange does. "memcpy" sends the bytes with no packing. */
#define SWAP(P, from, to, count, t)                             \
    (P##MPI_Irecv(to, count, t, !rank, 0, MPI_COMM_WORLD, r),   \
     P##MPI_Isend(from, count, t, !rank, 0, MPI_COMM_WORLD, r + 1), P##MPI_Waitall(2, r, s))
static void exchange(int who, long n) {
    MPI_Request r[2];
    MPI_Status s[2];
    if (who == COPY) REPEAT(SWAP(P, packed, spare, size, MPI_BYTE))
    else if (who < NATIVE) REPEAT((pack(who, 1), SWAP(P, packed, spare, size, MPI_BYTE), unpack(who, 1)))
    else if (who == NATIVE) REPEAT(SWAP(P, memory, target, w->count, type))
    else REPEAT(SWAP(, memory, target, w->count, type))
}

static void check(operation *op, char *result, size_t bytes) {
    char *expected = malloc(bytes);
    for (int who = HAND; who < CONTENDERS; who++) {
        memset(result, 0xA5, bytes);
        op(who, 1);
        if (who == HAND) memcpy(expected, result, bytes);
        else if (memcmp(expected, result, bytes)) die("wrong bytes", contender_names[who]);
    }
    free(expected);
}

static void measure(const char *name, operation *op, char *result, size_t bytes) {
    Times times[CONTENDERS];
    double best[CONTENDERS];
    check(op, result, bytes);
    run_race((Race){op, CONTENDERS, ROUNDS, 2e-3, .is_collective = 1}, times);
    FOR(who, CONTENDERS) best[who] = 1e9 * times[who].best;
    check(op, result, bytes); /* by now, generated code has taken over */
    double hand = best[HAND] < best[HAND_SCALAR] ? best[HAND] : best[HAND_SCALAR];
    if (rank == 0)
        printf("%s\t%s\t%d\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\n", w->name, name, size, best[COPY], hand, best[NATIVE], best[OURS], best[TOUCH]);
    fflush(stdout);
}

static void run(const char *mode) {
    type = w->type();
    MPI_Type_commit(&type);
    MPI_Type_size(type, &size);
    size *= w->count;
    char *text = notation_of(type);
    if (spk.parse && spk.parse(text, &spk_type)) die("spk_type_parse", "failed");
    memory = noise(w->span, 1 + rank), target = noise(w->span, 3), packed = noise(size, 4), spare = noise(size, 5);
    plan_visits();

    if (!strcmp(mode, "pack")) measure("pack", pack, packed, size), measure("unpack", unpack, target, w->span);
    else if (!strcmp(mode, "once")) measure("once", once, packed, size);
    else if (!strcmp(mode, "exchange")) measure("exchange", exchange, target, w->span);
    else if (!strcmp(mode, "notation")) printf("%s\t%d\t%s\n", w->name, w->count, text);
    else die("unknown mode", mode);

    if (spk.free) spk.free(spk_type);
    MPI_Type_free(&type);
    free(text), free(memory), free(target), free(packed), free(spare);
}

static void load(const char *path) {
    void *lib = dlopen(path, RTLD_NOW);
    if (!lib) die("--lib", dlerror());
    spk.parse = dlsym(lib, "spk_type_parse"), spk.free = dlsym(lib, "spk_type_free");
    spk.pack = dlsym(lib, "spk_pack"), spk.unpack = dlsym(lib, "spk_unpack");
    if (!spk.parse || !spk.free || !spk.pack || !spk.unpack) die("--lib", "a function is missing");
}

int main(int argc, char **argv) {
    const char *only = "";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc < 2) die("usage", "harness pack|once|exchange|notation [--lib PATH] [--only NAME]");
    for (int i = 2; i + 1 < argc; i += 2) {
        if (!strcmp(argv[i], "--lib")) load(argv[i + 1]);
        else if (!strcmp(argv[i], "--only")) only = argv[i + 1];
        else die("unknown option", argv[i]);
    }
    workloads_init();
    for (w = workloads; w < workloads + workload_count; w++)
        if (strstr(w->name, only)) run(argv[1]);
    return MPI_Finalize();
}

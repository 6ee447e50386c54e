/* Times seeded random types beside an MPI, with hot and cold caches, after checking that the two agree.
 *
 *   cliffs SEED...
 *
 * A row is: seed, family, bytes, the MPI's time over ours (pack and unpack hot, then cold), count and notation. */
#define _GNU_SOURCE
#include "workload.h"
#include <math.h>
#include <stdio.h>
#include <stridepack.h>
#include <timing.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { MOST_BYTES = 256 << 20, MOST_SPAN = 1 << 30, MOST_ENTRIES = 1 << 20, PAST_CACHES = 32 << 20, ROUNDS = 3, COLD_ROUNDS = 15 };

static void die(const char *what, const char *detail) {
    fprintf(stderr, "cliffs: %s: %s\n", what, detail);
    exit(1);
}

#include "notation.h"

static uint64_t state;
static int lengths[MOST_ENTRIES], places[MOST_ENTRIES];

static double fraction(void) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 11) / 0x1p53;
}
static int draw(int limit) { return (int)(fraction() * limit); }
/* From 1 to MOST, each doubling as likely as the next. */
static int spread(double most) { return (int)pow(fmax(most, 1) + 1, fraction()); }
static int at_least_1(double n) { return (int)fmax(n, 1); }
static int size_of(MPI_Datatype t) { int size; MPI_Type_size(t, &size); return size; }
static MPI_Aint extent_of(MPI_Datatype t) { MPI_Aint lb, extent; MPI_Type_get_extent(t, &lb, &extent); return extent; }

static MPI_Datatype element(void) {
    return (MPI_Datatype[]){MPI_UINT8_T, MPI_INT16_T, MPI_FLOAT, MPI_FLOAT, MPI_DOUBLE, MPI_DOUBLE, MPI_C_DOUBLE_COMPLEX}[draw(7)];
}

static MPI_Datatype record(void) {
    int n = 1 + spread(20), counts[21];
    MPI_Aint at[21], end = 0;
    MPI_Datatype types[21];
    FOR(i, n) {
        int size = size_of(types[i] = element());
        at[i] = (end + size - 1) / size * size + size * (i ? draw(3) : 0), end = at[i] + size * (counts[i] = spread(8));
    }
    return resized((end + 15) / 16 * 16, structure(n, counts, at, types));
}

/* Fills `lengths` and `places` with blocks for about N items, and gives how many. */
static int scatter(double n, int shortest, int longest) {
    int blocks = (int)fmin(at_least_1(2 * n / (shortest + longest)), MOST_ENTRIES), gap = spread(40), end = 0;
    FOR(i, blocks) places[i] = end + draw(gap + 1), lengths[i] = shortest + draw(longest - shortest + 1), end = places[i] + lengths[i];
    for (int i = draw(3) ? 0 : blocks - 1; i > 0; i--) {
        int j = draw(i + 1), place = places[i], length = lengths[i];
        places[i] = places[j], lengths[i] = lengths[j], places[j] = place, lengths[j] = length;
    }
    return blocks;
}

static const char *const families[] = {"vector", "subarray", "list", "ragged", "records", "some records", "transpose", "darray", "nested", "fields"};

static MPI_Datatype make(int family, double bytes, int *count) {
    MPI_Datatype t, item = family == 4 || family == 5 || (family == 8 && draw(2)) ? record() : element();
    double n = fmax(bytes / size_of(item), 1);
    int block = spread(fmin(n / 2, 5000)), small = spread(fmin(n / 2, 60));
    switch (family) {
    case 0: return vector(at_least_1(n / block), block, block + spread(300), item);
    case 1: {
        int axes = 2 + draw(3), sizes[4], parts[4], starts[4];
        FOR(i, axes) {
            parts[i] = (int)i == axes - 1 ? at_least_1(n) : spread(pow(n, 0.7)), n /= parts[i];
            starts[i] = draw(3), sizes[i] = starts[i] + parts[i] + (draw(3) ? draw(3) : spread(100));
        }
        return subarray(axes, sizes, parts, starts, item);
    }
    case 2: return indexed_block(scatter(n, small, small), small, places, item);
    case 3: return indexed(scatter(n, 1, 1 + small), lengths, places, item);
    case 4: return *count = (int)n, item;
    case 5: return indexed_block(scatter(n, 1, 1), 1, places, item);
    case 6: {
        int width = draw(4) ? 1 : spread(6), columns = *count = 1 + spread(n / width / 2);
        return resized(width * size_of(item), vector(at_least_1(n / width / columns), width, width * (columns + draw(2) * spread(99)), item));
    }
    case 7: {
        int rows = 2 * spread(n), sizes[] = {rows, 2 * at_least_1(2 * n / rows)}, cycles[] = {spread(64), spread(64)};
        MPI_Type_create_darray(4, 0, 2, sizes, (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC}, cycles, (int[]){2, 2}, MPI_ORDER_C, item, &t);
        return t;
    }
    case 8:
        t = indexed(scatter(small, 1, 3), lengths, places, item);
        block = spread(bytes / size_of(t)), *count = at_least_1(bytes / size_of(t) / block);
        return hvector(block, 1, extent_of(t) + 16 * spread(50), t);
    default: {
        int fields = 1 + spread(60), ones[61];
        MPI_Aint at[61], end = 0;
        MPI_Datatype types[61];
        FOR(i, fields) {
            small = spread(fmin(n / fields, 200)), ones[i] = 1;
            types[i] = vector(at_least_1(n / fields / small), small, small + spread(40), item);
            at[i] = end, end += extent_of(types[i]) + 16 * draw(9);
        }
        return structure(fields, ones, at, types);
    }
    }
}

static struct { MPI_Datatype theirs; spk_type *ours; int count, size; size_t span; char *memory, *packed; } job;

static void flush(const char *start, size_t bytes) {
#ifdef __x86_64__
    for (size_t i = 0; i < bytes; i += 64) _mm_clflushopt((void *)(start + i));
    _mm_mfence();
#else
    die("cold caches", "only x86-64 can flush them here");
#endif
}

static int unpacks;

static void move(int is_ours, long calls) {
    FOR(i, calls) {
        int at = 0;
        if (is_ours && unpacks) spk_unpack(job.ours, job.count, job.packed, job.size, job.memory);
        else if (is_ours) spk_pack(job.ours, job.count, job.memory, job.packed, job.size);
        else if (unpacks) MPI_Unpack(job.packed, job.size, &at, job.memory, job.count, job.theirs, MPI_COMM_SELF);
        else MPI_Pack(job.memory, job.count, job.theirs, job.packed, job.size, &at, MPI_COMM_SELF);
    }
}

static void flush_both(int who) { flush(job.memory, job.span), flush(job.packed, job.size); }

/* The MPI's time over ours, hot and cold. Data that no cache holds is always cold. */
static void race(double *hot, double *cold) {
    Times times[2];
    const Race warm = {move, 2, ROUNDS, 2e-4};
    /* Our code is generated, and its styles tried, within the first milliseconds. */
    for (double spent = 0; spent < 4e-3;) spent += sample(&warm, 1, 1 + 4096 / job.size);
    run_race(warm, times);
    *hot = *cold = times[0].best / times[1].best;
    if (job.size >= PAST_CACHES || job.span >= 4 * PAST_CACHES) return;
    /* One cold call of a small type varies twofold, so it takes the median of many. */
    run_race((Race){move, 2, job.span < 1 << 20 ? COLD_ROUNDS : ROUNDS, .prepare = flush_both}, times);
    *cold = times[0].median / times[1].median;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    char *expected = noise(2L * MOST_BYTES, 1);
    job.memory = noise(MOST_SPAN, 2), job.packed = noise(2L * MOST_BYTES, 3);
    for (int word = 1; word < argc; word++) {
        int seed = atoi(argv[word]);
        state = seed, fraction(), state ^= state >> 29, job.count = 1;
        /* Large types take most of the time, so fewer are drawn. */
        double bytes = 64 * pow(draw(12) ? 1 << 15 : MOST_BYTES / 64, fraction()), ratios[4];
        MPI_Aint low, span;
        job.theirs = make(seed % 10, bytes, &job.count);
        MPI_Type_commit(&job.theirs), MPI_Type_get_true_extent(job.theirs, &low, &span);
        job.span = low + span + (job.count - 1) * extent_of(job.theirs), job.size = job.count * size_of(job.theirs);
        if (job.span <= MOST_SPAN && job.size > 0 && job.size <= 2L * MOST_BYTES) {
            char *text = notation_of(job.theirs);
            if (spk_type_parse(text, &job.ours)) die(text, spk_last_error());
            unpacks = 0, move(0, 1), memcpy(expected, job.packed, job.size), memset(job.packed, 0, job.size);
            for (; unpacks < 2; unpacks++) race(&ratios[unpacks], &ratios[2 + unpacks]);
            unpacks = 0, memset(job.packed, 0, job.size), move(1, 1);
            if (memcmp(expected, job.packed, job.size)) die("wrong bytes", text);
            printf("%d\t%s\t%d\t%.3f\t%.3f\t%.3f\t%.3f\t%d\t%.110s\n", seed, families[seed % 10], job.size, ratios[0], ratios[1], ratios[2],
                   ratios[3], job.count, text);
            spk_type_free(job.ours), free(text);
        }
        MPI_Type_free(&job.theirs);
    }
    return MPI_Finalize();
}

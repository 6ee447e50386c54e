/* Times stridepack's other operations, each in turns with its baseline, after checking that the two agree.
 *
 *   operations [PART_OF_NAME]
 *
 * Prints a row for each workload and operation: the baseline's time over the operation's. */
#define _GNU_SOURCE
#include "workload.h"
#include <stdio.h>
#include <stridepack.h>
#include <timing.h>

enum { ROUNDS = 11, PIECE = 8192 };

static const workload *w;
static spk_type *type, *other;
static size_t size, other_count, other_span;
static char *memory, *target, *elsewhere, *packed, *spare;

static void die(const char *what, const char *detail) {
    fprintf(stderr, "operations: %s: %s: %s\n", w->name, what, detail);
    exit(1);
}

#include "notation.h"

#define OK(call) do { if (call) die(#call, spk_last_error()); } while (0)
#define PIECES for (size_t at = 0, len; (len = size - at < PIECE ? size - at : PIECE) > 0; at += len)

static void pack(void) { OK(spk_pack(type, w->count, memory, packed, size)); }
static void unpack(void) { OK(spk_unpack(type, w->count, spare, size, target)); }
static void pack_pieces(void) { PIECES OK(spk_pack_range(type, w->count, memory, at, packed + at, len)); }
static void unpack_pieces(void) { PIECES OK(spk_unpack_range(type, w->count, at, spare + at, len, target)); }
static void pack_cursor(void) {
    spk_cursor *cursor;
    OK(spk_cursor_for_packing(type, w->count, memory, &cursor));
    PIECES OK(spk_cursor_pack(cursor, packed + at, len, NULL));
    spk_cursor_free(cursor);
}
static void unpack_cursor(void) {
    spk_cursor *cursor;
    OK(spk_cursor_for_unpacking(type, w->count, target, &cursor));
    PIECES OK(spk_cursor_unpack(cursor, spare + at, len, NULL));
    spk_cursor_free(cursor);
}
static void pack_then_unpack(void) { pack(); OK(spk_unpack(type, w->count, packed, size, target)); }
static void copy(void) { OK(spk_copy(type, w->count, memory, type, w->count, target)); }
static void pack_then_unpack_other(void) { pack(); OK(spk_unpack(other, other_count, packed, size, elsewhere)); }
static void copy_other(void) { OK(spk_copy(type, w->count, memory, other, other_count, elsewhere)); }
static void hand_sum(void) { w->sum[0](target, spare); }
static void hand_sum_scalar(void) { w->sum[1](target, spare); }
static void sum(void) { OK(spk_accumulate(SPK_SUM, type, w->count, spare, size, target)); }
static void pack_external(void) { OK(spk_pack_external32(type, w->count, memory, packed, size)); }
static void unpack_external(void) { OK(spk_unpack_external32(type, w->count, spare, size, target)); }

typedef void operation(void);

static operation *ops[3];

static void run_one(int who, long calls) {
    while (calls-- > 0) ops[who]();
}

/* The faster of the two baselines counts. RESULT, if given, must come out the same from each. */
static void race(const char *name, operation *ours, operation *baseline, operation *second, char *result, size_t bytes) {
    int contenders = second ? 3 : 2;
    Times times[3] = {[2] = {1e300}};
    ops[0] = ours, ops[1] = baseline, ops[2] = second;
    run_race((Race){run_one, contenders, ROUNDS, 2e-3}, times);
    char *expected = malloc(bytes + 1);
    FOR(who, result ? contenders : 0) {
        memset(result, 0x3f, bytes);
        ops[who]();
        if (who == 0) memcpy(expected, result, bytes);
        else if (memcmp(expected, result, bytes)) die(name, "wrong bytes");
    }
    free(expected);
    printf("%s\t%s\t%.3f\n", w->name, name, (times[1].best < times[2].best ? times[1].best : times[2].best) / times[0].best);
}

/* Another layout for the same elements: rows of up to 64 of them, with one between. */
static void make_other(spk_type *element) {
    int64_t element_size, row = 64;
    spk_type *run;
    OK(spk_type_size(element, &element_size));
    while (size / element_size % row) row--;
    OK(spk_type_contiguous(row, element, &run));
    OK(spk_type_resized(run, 0, (row + 1) * element_size, &other));
    spk_type_free(run);
    other_count = size / element_size / row, other_span = other_count * (row + 1) * element_size;
}

static void run(void) {
    char *text = notation_of(w->type());
    spk_type *element;
    OK(spk_type_parse(text, &type));
    OK(spk_pack_size(type, w->count, &size));
    OK(spk_type_underlying(type, &element));
    memory = noise(w->span, 1), target = noise(w->span, 3), packed = noise(size, 4), spare = noise(size, 5);

    race("Ranges of 8 KiB\tpack", pack_pieces, pack, NULL, packed, size);
    race("Ranges of 8 KiB\tunpack", unpack_pieces, unpack, NULL, target, w->span);
    race("A cursor, in steps of 8 KiB\tpack", pack_cursor, pack, NULL, packed, size);
    race("A cursor, in steps of 8 KiB\tunpack", unpack_cursor, unpack, NULL, target, w->span);
    race("Copy\t", copy, pack_then_unpack, NULL, target, w->span);
    if (element) {
        make_other(element);
        elsewhere = noise(other_span, 6);
        race("Copy\tto rows", copy_other, pack_then_unpack_other, NULL, elsewhere, other_span);
        spk_type_free(other), free(elsewhere);
    }
    race("external32\tpack", pack_external, pack, NULL, NULL, 0);
    race("external32\tunpack", unpack_external, unpack, NULL, NULL, 0);
    if (element == SPK_DOUBLE || element == SPK_C_DOUBLE_COMPLEX) {
        /* Ordinary numbers: noise would hold denormals, which are slow to add. */
        memset(target, 0x3f, w->span), memset(spare, 0x3f, size);
        race("Sum of doubles\t", sum, hand_sum, hand_sum_scalar, target, w->span);
    }
    spk_type_free(type), free(text), free(memory), free(target), free(packed), free(spare);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    workloads_init();
    for (w = workloads; w < workloads + workload_count; w++)
        if (argc < 2 || strstr(w->name, argv[1])) run();
    return MPI_Finalize();
}

/* Random calls of the ScaLAPACK routines that the accelerator serves. The transcript has each result's bytes.
 * usage: scalapack SEED EPISODES [LONGEST_SIDE]. Build with -DInt=int64_t for a library with 8-byte integers. */
#include "transcript.h"
#include <stdbool.h>

#ifndef Int
#define Int int
#endif

void Cblacs_get(Int, Int, Int *), Cblacs_gridmap(Int *, Int *, Int, Int, Int), Cblacs_gridexit(Int);
void Cblacs_gridinfo(Int, Int *, Int *, Int *, Int *);
typedef void Redistribution(Int *, Int *, void *, Int *, Int *, Int *, void *, Int *, Int *, Int *, Int *);
typedef void RedistributionFromC(Int, Int, void *, Int, Int, Int *, void *, Int, Int, Int *, Int);
typedef void Transposition(Int *, Int *, void *, void *, Int *, Int *, Int *, void *, void *, Int *, Int *, Int *);
typedef void Addition(const char *, Int *, Int *, void *, void *, Int *, Int *, Int *, void *, void *, Int *, Int *, Int *);
Redistribution psgemr2d_, pdgemr2d_, pcgemr2d_, pzgemr2d_, pigemr2d_;
RedistributionFromC Cpsgemr2d, Cpdgemr2d, Cpcgemr2d, Cpzgemr2d, Cpigemr2d;
Transposition pstran_, pdtran_, pctranu_, pztranu_, pctranc_, pztranc_;
Addition psgeadd_, pdgeadd_, pcgeadd_, pzgeadd_;

enum { S, D, C, Z, I, MOST_RANKS = 8 };
static const int sizes[] = {4, 8, 8, 16, sizeof(Int)};
static int longest_side = 40;

/* All ranks draw from `common` in step. */
static uint64_t common, own;
static int draw(uint64_t *state, int limit) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (int)((*state >> 33) % (unsigned)limit);
}

typedef struct { Int context, ranks[2], place[2]; } grid;
typedef struct {
    int kind;
    Int descriptor[11], offsets[2], sizes[2], first_blocks[2], blocks[2], sources[2], leading;
    grid on;
    size_t bytes;
    char *memory;
} matrix;

/* Its ranks are in any order. Unless it `is_whole`, some may be left out. */
static grid some_grid(bool is_whole) {
    Int order[MOST_RANKS], members = is_whole || draw(&common, 2) ? ranks : 1 + draw(&common, ranks), unused;
    grid it;
    FOR(i, ranks) {
        int other = draw(&common, i + 1);
        order[i] = i, order[i] = order[other], order[other] = i;
    }
    do it.ranks[0] = 1 + draw(&common, members); while (members % it.ranks[0]);
    it.ranks[1] = members / it.ranks[0];
    Cblacs_get(0, 0, &it.context), Cblacs_gridmap(&it.context, order, it.ranks[0], it.ranks[0], it.ranks[1]);
    it.place[0] = it.place[1] = -1;
    if (it.context >= 0) Cblacs_gridinfo(it.context, &unused, &unused, &it.place[0], &it.place[1]);
    return it;
}

static void leave(grid it) {
    if (it.context >= 0) Cblacs_gridexit(it.context);
}

static bool holds(const matrix *it, int k, Int index) {
    Int block = index < it->first_blocks[k] ? 0 : 1 + (index - it->first_blocks[k]) / it->blocks[k];
    return it->on.context >= 0 && (it->sources[k] < 0 || (it->sources[k] + block) % it->on.ranks[k] == it->on.place[k]);
}

static void put(int kind, char *cell, double real, double imaginary) {
    if (kind == I) *(Int *)cell = (Int)real;
    else FOR(part, kind >= C ? 2 : 1) {
        if (kind == S || kind == C) ((float *)cell)[part] = (float)(part ? imaginary : real);
        else ((double *)cell)[part] = part ? imaginary : real;
    }
}

/* Only PBLAS takes replicated matrices, and first blocks of their own size. */
static matrix some_matrix(int kind, grid on, Int rows, Int columns, bool is_for_pblas) {
    matrix it = {.kind = kind, .on = on};
    bool has_first_blocks = is_for_pblas && !draw(&common, 4);
    Int held[2] = {0}, *entry = it.descriptor;
    FOR(k, 2) {
        it.offsets[k] = 1 + draw(&common, 2) * draw(&common, 20);
        it.sizes[k] = it.offsets[k] - 1 + (k ? columns : rows) + draw(&common, 2) * draw(&common, 9);
        it.blocks[k] = 1 + draw(&common, draw(&common, 2) ? 5 : longest_side / 2);
        it.first_blocks[k] = has_first_blocks ? 1 + draw(&common, it.blocks[k] + 2) : it.blocks[k];
        it.sources[k] = is_for_pblas && !draw(&common, 6) ? -1 : draw(&common, on.ranks[k]);
        FOR(index, it.sizes[k]) held[k] += holds(&it, k, index);
    }
    it.leading = (held[0] ? held[0] : 1) + draw(&own, 2) * draw(&own, 7);
    *entry++ = 1 + has_first_blocks, *entry++ = on.context;
    FOR(k, 2) *entry++ = it.sizes[k];
    FOR(k, 2 * has_first_blocks) *entry++ = it.first_blocks[k];
    FOR(k, 2) *entry++ = it.blocks[k];
    FOR(k, 2) *entry++ = it.sources[k];
    *entry = it.leading, it.bytes = (size_t)it.leading * held[1] * sizes[kind];
    return it;
}

/* Gives it new memory. A value depends only on its global indices, so replicas agree. With `scale` 1 every result is exact;
 * otherwise the values have all their digits, or are NaNs. */
static void fill_matrix(matrix *it, int salt, double scale) {
    char *column = malloc(it->bytes + 1);
    free(it->memory), it->memory = column, fill(column, it->bytes, salt);
    FOR(j, it->sizes[1]) if (holds(it, 1, j)) {
        char *cell = column;
        FOR(i, it->sizes[0]) if (holds(it, 0, i)) {
            put(it->kind, cell, scale * (1 + (7 * i + 131 * j + salt) % 1021), scale * (-1 - (i + 3 * j) % 17));
            cell += sizes[it->kind];
        }
        column += it->leading * sizes[it->kind];
    }
}

static void redistribute(int kind, Int m, Int n) {
    static Redistribution *const from_fortran[] = {psgemr2d_, pdgemr2d_, pcgemr2d_, pzgemr2d_, pigemr2d_};
    static RedistributionFromC *const from_c[] = {Cpsgemr2d, Cpdgemr2d, Cpcgemr2d, Cpzgemr2d, Cpigemr2d};
    grid all = some_grid(true), first = some_grid(false), second = some_grid(false);
    matrix a = some_matrix(kind, first, m, n, false), b = some_matrix(kind, second, m, n, false);
    FOR(call, 3) {
        fill_matrix(&a, call, 1.1), fill_matrix(&b, 9, 1);
        /* The ranks of one call may use either name. */
        if (draw(&own, 2)) from_c[kind](m, n, a.memory, a.offsets[0], a.offsets[1], a.descriptor, b.memory, b.offsets[0], b.offsets[1], b.descriptor, all.context);
        else from_fortran[kind](&m, &n, a.memory, a.offsets, a.offsets + 1, a.descriptor, b.memory, b.offsets, b.offsets + 1, b.descriptor, &all.context);
        note_bytes(a.memory, a.bytes), note_bytes(b.memory, b.bytes);
    }
    free(a.memory), free(b.memory), leave(all), leave(first), leave(second);
}

/* The sign of a zero that a sum gives is not compared. */
static void note_values(matrix *it) {
    if (it->kind == S || it->kind == C) for (size_t i = 0; i < it->bytes / 4; i++) ((float *)it->memory)[i] += 0.0f;
    else for (size_t i = 0; i < it->bytes / 8; i++) ((double *)it->memory)[i] += 0.0;
    note_bytes(it->memory, it->bytes);
}

static void add_or_transpose(int kind, grid on, Int m, Int n) {
    static Transposition *const transposes[2][4] = {{pstran_, pdtran_, pctranu_, pztranu_}, {pstran_, pdtran_, pctranc_, pztranc_}};
    static Addition *const additions[] = {psgeadd_, pdgeadd_, pcgeadd_, pzgeadd_};
    static const double factors[][2] = {{1, 0}, {0, 0}, {-2.5, 0}, {1, 2}, {0.5, -1}};
    const char *letter = "NnTtCc" + draw(&common, 6);
    bool is_turned = *letter != 'N' && *letter != 'n', adds = !is_turned || draw(&common, 2), conjugates = *letter == 'C' || *letter == 'c';
    matrix a = some_matrix(kind, on, is_turned ? n : m, is_turned ? m : n, true), c = some_matrix(kind, on, m, n, true);

    /* Sometimes both submatrices lie in one array, the source below the target or a little to its right. */
    bool is_one_array = !draw(&common, 8);
    if (is_one_array) {
        Int side = m > n ? m : n;
        a = c = some_matrix(kind, on, 2 * side, side + 1, true);
        if (is_turned || draw(&common, 2)) a.offsets[0] += side;
        else a.offsets[1] += 1;
    }
    FOR(call, 4) {
        double alpha[2], beta[2];
        const double *first = factors[call ? draw(&common, 5) : 0], *second = factors[call ? draw(&common, 5) : 1];
        put(kind, (char *)alpha, first[0], first[1]), put(kind, (char *)beta, second[0], second[1]);
        if (on.context < 0) continue;
        fill_matrix(&c, 9, second == factors[1] && call == 3 && !is_one_array ? __builtin_nan("") : 1);
        if (!is_one_array) fill_matrix(&a, call, call ? 1 : 1.1);
        char *source = is_one_array ? c.memory : a.memory;
        if (adds) additions[kind](letter, &m, &n, alpha, source, a.offsets, a.offsets + 1, a.descriptor, beta, c.memory, c.offsets, c.offsets + 1, c.descriptor);
        else transposes[conjugates][kind](&m, &n, alpha, source, a.offsets, a.offsets + 1, a.descriptor, beta, c.memory, c.offsets, c.offsets + 1, c.descriptor);
        call ? note_values(&c) : note_bytes(c.memory, c.bytes);
    }
    free(a.memory), free(c.memory);
}

int main(int count, char **words) {
    start(MPI_THREAD_SINGLE);
    REQUIRE(count >= 3 && ranks <= MOST_RANKS);
    if (count > 3) longest_side = atoi(words[3]);
    common = (uint64_t)atoi(words[1]), own = ~common * (2 * rank + 3);
    grid on = some_grid(false);
    FOR(episode, atoi(words[2])) {
        int kind = draw(&common, 5);
        Int m = 1 + draw(&common, longest_side), n = 1 + draw(&common, longest_side);
        note("== episode %d", episode);
        if (!draw(&common, 12)) leave(on), on = some_grid(false);
        if (kind == I || !draw(&common, 4)) redistribute(kind, m, n);
        else add_or_transpose(kind, on, m, n);
    }
    return finish();
}

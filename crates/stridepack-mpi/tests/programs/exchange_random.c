/* Planned exchanges between random decompositions, each compared with the global array that MPI gathers.
 * usage: exchange_random SEED EPISODES. The transcript has each plan's description. */
#include "transcript.h"
#include <stdbool.h>
#include <stridepack_mpi.h>

enum { AXES = 4, MOST_RANKS = 8, MOST_ARRAYS = 3, HAS = 0, WANTS = 1 };
enum { F64, F32, I32, I16, C128, KINDS };
static const int sizes[KINDS] = {8, 4, 4, 2, 16};
static spk_type *types[KINDS];

/* All ranks draw from `common` in step. */
static uint64_t common, own;
static int draw(uint64_t *state, int64_t limit) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (int)((int64_t)(*state >> 33) % limit);
}

/* Some global indices. Along each axis, blocks are dealt to a grid of ranks. */
typedef struct { int64_t starts[AXES], lengths[AXES], blocks[AXES], grid[AXES]; } indices;

/* A part, and where its elements lie in an allocation. */
typedef struct {
    indices at;
    int kind;
    int64_t strides[AXES], offset, bytes;
    char *memory;
    bool is_shared;
} part;

static int axes;
static int64_t shape[AXES], periods[AXES], total;

static double get(int kind, const char *cell) {
    return kind == F32 ? *(float *)cell : kind == I32 ? *(int32_t *)cell : kind == I16 ? *(int16_t *)cell : *(double *)cell;
}

static void put(int kind, char *cell, double value) {
    if (kind == F32) *(float *)cell = (float)value;
    else if (kind == I32) *(int32_t *)cell = (int32_t)value;
    else if (kind == I16) *(int16_t *)cell = (int16_t)value;
    else FOR(i, sizes[kind] / 8) ((double *)cell)[i] = value * (1 + i);
}

static int64_t count_of(const indices *at) {
    int64_t count = 1;
    FOR(k, axes) count *= at->lengths[k];
    return count;
}

/* The place in the global array of a part's element, or -1 beyond an edge. Sets its offset in the allocation. */
static int64_t locate(const part *it, int64_t element, int64_t *offset) {
    int64_t place = 0;
    bool is_inside = true;
    *offset = it->offset;
    FOR(k, axes) {
        int64_t local = element % it->at.lengths[k], block = it->at.blocks[k];
        int64_t index = it->at.starts[k] + local / block * block * it->at.grid[k] + local % block;
        element /= it->at.lengths[k], *offset += local * it->strides[k];
        if (periods[k]) index = (index % shape[k] + shape[k]) % shape[k];
        is_inside &= 0 <= index && index < shape[k];
        place = place * shape[k] + index;
    }
    return is_inside ? place : -1;
}

#define EACH_ELEMENT(it) \
    for (int64_t i = 0, count = count_of(&(it)->at), offset, place; i < count && (place = locate(it, i, &offset), true); i++)

static indices whole(void) {
    indices all;
    FOR(k, AXES) all.starts[k] = 0, all.lengths[k] = shape[k], all.blocks[k] = all.grid[k] = 1;
    return all;
}

/* Cuts a box in two at random until each rank has one. Some are empty. */
static void bisect(indices box, indices *boxes, int count) {
    if (count == 1) {
        *boxes = box;
        return;
    }
    int k = draw(&common, axes), first = 1 + draw(&common, count - 1);
    int64_t cut = draw(&common, 3) ? box.lengths[k] * first / count : draw(&common, box.lengths[k] + 1);
    indices rest = box;
    box.lengths[k] = cut, rest.starts[k] += cut, rest.lengths[k] -= cut;
    bisect(box, boxes, first), bisect(rest, boxes + first, count - first);
}

static indices some_box(void) {
    indices boxes[MOST_RANKS];
    bisect(whole(), boxes, ranks);
    return boxes[(rank + draw(&common, ranks)) % ranks];
}

/* Some ranks may be outside the grid. */
static indices some_blocks(void) {
    indices at = whole();
    int room = ranks, place = (rank + draw(&common, ranks)) % ranks;
    FOR(k, axes) {
        at.grid[k] = 1 + draw(&common, room), room /= at.grid[k];
        at.blocks[k] = 1 + draw(&common, draw(&common, 2) ? 4 : shape[k]);
        at.starts[k] = place % at.grid[k] * at.blocks[k], place /= at.grid[k];
        at.lengths[k] = 0;
        FOR(index, shape[k]) at.lengths[k] += index / at.blocks[k] % at.grid[k] == at.starts[k] / at.blocks[k];
    }
    if (place > 0) at.lengths[0] = 0;
    return at;
}

/* It may pass the edges, by more than a period if the axis is short. */
static indices any_box(void) {
    indices at = whole();
    FOR(k, axes) at.starts[k] = draw(&own, shape[k] + 3) - 3, at.lengths[k] = draw(&own, shape[k] + 7);
    return at;
}

static void shuffle(int *order) {
    FOR(k, axes) {
        int other = draw(&own, k + 1);
        order[k] = k, order[k] = order[other], order[other] = k;
    }
}

static part laid_out(indices at, int kind, bool is_plain) {
    part it = {.at = at, .kind = kind, .bytes = sizes[kind] * (is_plain || draw(&own, 6) ? 1 : 2)};
    int order[AXES] = {0, 1, 2, 3};
    if (!is_plain) shuffle(order);
    FOR(i, axes) {
        int k = order[i];
        it.strides[k] = it.bytes;
        if (!is_plain && !draw(&own, 8) && at.lengths[k]) it.offset += (at.lengths[k] - 1) * it.bytes, it.strides[k] *= -1;
        it.bytes *= at.lengths[k] + draw(&own, 3);
    }
    return it;
}

/* Some ranks use their shared memory, and others do not. */
static void allocate(part *it, bool is_any_shared) {
    if (is_any_shared) REQUIRE(!spk_shared_alloc(WORLD, it->bytes, (void **)&it->memory));
    it->is_shared = is_any_shared && draw(&own, 8);
    if (is_any_shared && !it->is_shared) spk_shared_free(it->memory);
    if (!it->is_shared) it->memory = malloc(it->bytes + 1);
}

static void release(part *it) { it->is_shared ? spk_shared_free(it->memory) : free(it->memory); }

static spk_view view_of(const part *it) {
    return (spk_view){it->memory + it->offset, types[it->kind], axes, it->at.lengths, it->strides};
}

/* Gives each element a small whole number, which every kind holds and adds exactly. */
static void fill_part(const part *it) {
    EACH_ELEMENT(it) put(it->kind, it->memory + offset, draw(&own, 9));
}

/* What the target's allocation must hold after a run. */
static char *foresee(const part *from, const part *to, int op, bool is_halo) {
    double *global = calloc(total, sizeof *global);
    EACH_ELEMENT(from) {
        double value = get(from->kind, from->memory + offset);
        if (place >= 0) global[place] = op == SPK_SUM ? global[place] + value : value > global[place] ? value : global[place];
    }
    MPI_Allreduce(MPI_IN_PLACE, global, (int)total, MPI_DOUBLE, op == SPK_SUM ? MPI_SUM : MPI_MAX, WORLD);
    char *image = memcpy(malloc(to->bytes + 1), to->memory, to->bytes);
    EACH_ELEMENT(to) {
        /* An element of a halo's interior is already in the sum, as part of the whole array. */
        double old = op == SPK_REPLACE || is_halo ? 0 : get(to->kind, image + offset);
        if (place >= 0) put(to->kind, image + offset, op == SPK_SUM ? old + global[place] : old > global[place] ? old : global[place]);
    }
    free(global);
    return image;
}

static void choose_shape(void) {
    static const int budgets[] = {30, 30, 400, 400, 5000, 5000, 60000, 400000};
    int64_t room = budgets[draw(&common, 8)];
    axes = 1 + draw(&common, AXES), total = 1;
    FOR(k, axes) {
        int64_t fair = 1, power = 1;
        while (power < room) {
            fair++, power = 1;
            FOR(i, axes - k) power *= fair;
        }
        shape[k] = 1 + fair / 2 + draw(&common, fair), room = room / shape[k] + 1, total *= shape[k];
        periods[k] = draw(&common, 2) * shape[k];
    }
}

/* The interior of a halo, in the same allocation. */
static part interior_of(part whole, const int64_t *ghosts) {
    FOR(k, axes) {
        whole.at.starts[k] += ghosts[k], whole.at.lengths[k] -= 2 * ghosts[k];
        whole.offset += ghosts[k] * whole.strides[k];
    }
    return whole;
}

/* Lists each view's axes in an order of its own. */
static spk_exchange *plan_parts(part (*parts)[2], int arrays, int (*orders)[2][AXES]) {
    int64_t lists[MOST_ARRAYS][2][6][AXES];
    spk_view views[MOST_ARRAYS][2];
    spk_part given[2][MOST_ARRAYS];
    spk_exchange *plan;
    FOR(a, arrays) FOR(side, 2) {
        const part *it = &parts[a][side];
        int64_t(*list)[AXES] = lists[a][side];
        FOR(i, axes) {
            int k = orders[a][side][i];
            list[0][i] = it->at.lengths[k], list[1][i] = it->strides[k], list[2][i] = it->at.starts[k];
            list[3][i] = k, list[4][i] = it->at.blocks[k], list[5][i] = it->at.grid[k];
        }
        views[a][side] = (spk_view){it->memory + it->offset, types[it->kind], axes, list[0], list[1]};
        given[side][a] = (spk_part){&views[a][side], list[2], list[3], list[4], list[5]};
    }
    REQUIRE(!spk_exchange_create_parts(WORLD, arrays, given[HAS], given[WANTS], periods, &plan));
    return plan;
}

static void set_parts(spk_exchange *plan, part (*parts)[2], int arrays, int (*orders)[2][AXES], int first_side) {
    int64_t lists[2 * MOST_ARRAYS][2][AXES];
    spk_view views[2 * MOST_ARRAYS];
    int count = 0;
    FOR(a, arrays) for (int side = first_side; side < 2; side++, count++) {
        const part *it = &parts[a][side];
        FOR(i, axes) lists[count][0][i] = it->at.lengths[orders[a][side][i]], lists[count][1][i] = it->strides[orders[a][side][i]];
        views[count] = (spk_view){it->memory + it->offset, types[it->kind], axes, lists[count][0], lists[count][1]};
    }
    REQUIRE(!spk_exchange_set_arrays(plan, count, views));
}

static void run_and_check(spk_exchange *plan, part (*parts)[2], int arrays, bool is_halo, bool is_partition) {
    bool is_backwards = !draw(&common, 3), has_complex = false;
    FOR(a, arrays) has_complex |= parts[a][HAS].kind == C128;
    int op = !is_backwards || (is_partition && draw(&common, 2)) ? SPK_REPLACE : !has_complex && !draw(&common, 3) ? SPK_MAX : SPK_SUM;
    char *images[MOST_ARRAYS], *sources[MOST_ARRAYS];
    FOR(a, arrays) {
        const part *from = &parts[a][is_backwards], *to = &parts[a][!is_backwards];
        FOR(side, 2) fill(parts[a][side].memory, parts[a][side].bytes, side);
        fill_part(from), fill_part(to);
        images[a] = foresee(from, to, op, is_halo);
        sources[a] = memcpy(malloc(from->bytes + 1), from->memory, from->bytes);
    }
    if (draw(&own, 2)) REQUIRE(!(is_backwards ? spk_exchange_run_backwards(plan, op) : spk_exchange_run(plan)));
    else REQUIRE(!(is_backwards ? spk_exchange_start_backwards(plan, op) : spk_exchange_start(plan)) && !spk_exchange_wait(plan));
    FOR(a, arrays) {
        const part *from = &parts[a][is_backwards], *to = &parts[a][!is_backwards];
        REQUIRE(!memcmp(images[a], to->memory, to->bytes));
        REQUIRE(is_halo || !memcmp(sources[a], from->memory, from->bytes));
        free(images[a]), free(sources[a]);
    }
}

static void episode(void) {
    choose_shape();
    enum { HALO, BOXES_OF_ONE_ARRAY, BOXES, BLOCKS, ANY_BOX } style = draw(&common, 5);
    bool is_halo = style <= BOXES_OF_ONE_ARRAY, is_plain = !draw(&common, 3);
    int arrays = draw(&common, 3) ? 1 : 2 + draw(&common, MOST_ARRAYS - 1), orders[MOST_ARRAYS][2][AXES];
    int64_t ghosts[AXES];
    indices has = is_halo || draw(&common, 3) ? some_box() : some_blocks();
    indices wants = is_halo ? has : style == BOXES ? some_box() : style == BLOCKS ? some_blocks() : any_box();
    FOR(k, axes) {
        ghosts[k] = is_halo * draw(&common, 4);
        wants.starts[k] -= ghosts[k], wants.lengths[k] += 2 * ghosts[k];
    }

    /* The plan is made with the first set of arrays, and also runs on the second. */
    part sets[2][MOST_ARRAYS][2];
    FOR(a, arrays) {
        int kind = draw(&common, KINDS), other = is_halo || kind == C128 || draw(&common, 4) ? kind : draw(&common, C128);
        part held = laid_out(has, kind, is_plain), wanted = laid_out(wants, other, is_plain);
        FOR(set, 2) {
            bool is_any_shared = draw(&common, 3);
            allocate(&wanted, is_any_shared);
            if (is_halo) held = interior_of(wanted, ghosts);
            else allocate(&held, is_any_shared);
            sets[set][a][HAS] = held, sets[set][a][WANTS] = wanted;
        }
        FOR(side, 2) {
            FOR(k, axes) orders[a][side][k] = k;
            if (style != HALO) shuffle(orders[a][side]);
        }
    }
    spk_exchange *plan;
    if (style == HALO) {
        spk_view views[MOST_ARRAYS];
        FOR(a, arrays) views[a] = view_of(&sets[0][a][WANTS]);
        REQUIRE(!spk_exchange_create_halo(WORLD, arrays, views, has.starts, ghosts, periods, &plan));
    } else {
        plan = plan_parts(sets[0], arrays, orders);
    }

    int set = 0, runs = total < 100 && !draw(&common, 8) ? 130 : 4;
    FOR(run, runs) {
        if (run > 0 && !draw(&own, 3)) set = !set, set_parts(plan, sets[set], arrays, orders, style == HALO);
        run_and_check(plan, sets[set], arrays, is_halo, style == BOXES || style == BLOCKS);
    }
    char text[4096];
    REQUIRE(!spk_exchange_describe(plan, text, sizeof text, NULL));
    note("%s", text);
    spk_exchange_free(plan);
    FOR(set, 2) FOR(a, arrays) for (int side = is_halo; side < 2; side++) release(&sets[set][a][side]);
}

int main(int count, char **words) {
    const char *names[KINDS] = {"float64", "float32", "int32", "int16", "complex128"};
    start(MPI_THREAD_SINGLE);
    REQUIRE(count == 3 && ranks <= MOST_RANKS);
    FOR(kind, KINDS) REQUIRE(!spk_type_parse(names[kind], &types[kind]));
    FOR(number, atoi(words[2])) {
        common = (uint64_t)atoi(words[1]) << 32 | number, own = ~common * (2 * rank + 3);
        note("== episode %d", number);
        episode();
    }
    return finish();
}

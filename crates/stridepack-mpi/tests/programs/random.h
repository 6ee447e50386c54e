/* What the episodes of random.c share: a generator that every rank runs in step, and random views of a sequence of
 * elements. Each thread has its own generator and its own part of the transcript. */
#include "transcript.h"
#include <stdbool.h>

static _Thread_local uint64_t generator;
static _Thread_local FILE *part;

static int below(int limit) {
    generator = generator * 6364136223846793005u + 1442695040888963407u;
    return (int)((generator >> 33) % (unsigned)limit);
}

enum { INTS, DOUBLES, BYTES, RECORDS, COMPLEXES, BOOLS, PAIRS, ELEMENT_KINDS };
enum { DENSE, SPACED, BLOCKS, LISTED, TRANSPOSED, LAYOUTS };
/* Made by `make_elements`. The record's members are unaligned once packed. */
static MPI_Datatype elements[ELEMENT_KINDS];

static void make_elements(void) {
    MPI_Datatype kinds[] = {MPI_INT, MPI_DOUBLE, MPI_BYTE, MPI_INT, MPI_C_DOUBLE_COMPLEX, MPI_C_BOOL, MPI_DOUBLE_INT};
    memcpy(elements, kinds, sizeof kinds);
    MPI_Type_create_struct(3, (int[]){1, 2, 1}, (MPI_Aint[]){0, 8, 26}, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE, MPI_CHAR},
                           elements + RECORDS);
    MPI_Type_commit(elements + RECORDS);
}

/* Mostly short, and sometimes long enough for a rendezvous. It will be one of `blocks` blocks of a call. */
static int some_length(int kind, int blocks) {
    int length = below(3) ? 4 * below(24) : below(3) ? below(700) : below(9000);
#ifndef OPEN_MPI // MPICH alone loses data when it cuts unaligned elements into fragments
    if (kind == RECORDS || kind == PAIRS) return length % (300 / blocks);
#endif
    return blocks > 1 ? length % 3000 : length;
}

/* `count` items of `type` hold the elements. Blocks of a collective may follow one another, `span` bytes apart. */
typedef struct {
    int count;
    MPI_Datatype type;
    size_t span;
    bool is_owned;
} view;

static view view_of(int kind, int length, int layout) {
    MPI_Datatype element = elements[kind], type, column, resized;
    MPI_Aint lb, extent;
    MPI_Type_get_extent(element, &lb, &extent);
    view result = {1, element, 3 * (size_t)(length + 1) * extent, true};
    int width = length % 4 == 0 ? 4 : length % 3 == 0 ? 3 : 1;
    if (layout == DENSE || length == 0) return (view){length, element, length * extent, false};
    if (layout == SPACED) {
        result.count = length, result.span = 2 * length * extent;
        MPI_Type_create_resized(element, 0, 2 * extent, &result.type), MPI_Type_commit(&result.type);
        return result;
    }
    if (layout == BLOCKS) MPI_Type_vector(length / width, width, width + 1, element, &type);
    if (layout == LISTED) {
        int *places = malloc(length * sizeof *places);
        FOR(i, length) places[i] = 3 * (length - 1 - i) + i * i % 3;
        MPI_Type_create_indexed_block(length, 1, places, element, &type), free(places);
    }
    if (layout == TRANSPOSED) {
        MPI_Type_vector(length / width, 1, width, element, &column), MPI_Type_create_resized(column, 0, extent, &resized);
        MPI_Type_contiguous(width, resized, &type), MPI_Type_free(&column), MPI_Type_free(&resized);
    }
    MPI_Type_create_resized(type, 0, result.span, &result.type), MPI_Type_free(&type), MPI_Type_commit(&result.type);
    return result;
}

static void free_view(view *view) {
    if (view->is_owned) MPI_Type_free(&view->type);
    view->is_owned = false;
}

static char *filled(size_t bytes, int salt) {
    char *memory = malloc(bytes + 1);
    fill(memory, bytes + 1, salt);
    return memory;
}

static void record_bytes(const char *what, const void *memory, size_t bytes) {
    fprintf(part, "%s: bytes %016llx\n", what, (unsigned long long)digest(memory, bytes));
}

static void record_status(const char *what, const MPI_Status *status, int kind) {
    int count, cancelled;
    MPI_Get_count(status, elements[kind], &count), MPI_Test_cancelled(status, &cancelled);
    fprintf(part, "%s: source %d tag %d count %d cancelled %d\n", what, status->MPI_SOURCE, status->MPI_TAG, count, cancelled);
}

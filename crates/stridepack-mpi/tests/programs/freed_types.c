/* A call keeps its layout while another thread frees the type by another handle, and a freed type's memory comes back. */
#include "transcript.h"
#include <malloc.h>
#include <pthread.h>

enum { ENTRIES = 60000, ITEMS = 8, TYPES = 150 };
static int places[ENTRIES], grid[4 * ENTRIES + ITEMS], packed[2][ITEMS * ENTRIES];
static MPI_Datatype list, outer;
static _Atomic int is_done;

static MPI_Datatype new_list(int entries) {
    MPI_Datatype plain, type;
    FOR(i, entries) places[i] = 4 * i + rand() % 3;
    MPI_Type_create_indexed_block(entries, 1, places, MPI_INT, &plain), MPI_Type_create_resized(plain, 0, 4, &type);
    MPI_Type_free(&plain), MPI_Type_commit(&type);
    return type;
}

/* MPICH hands out the same handle again. Other hosts make a copy, which needs a commit. */
static void *use_and_free(void *unused) {
    while (!is_done) {
        MPI_Datatype inner;
        MPI_Type_get_contents(outer, 1, 0, 1, &(int){0}, NULL, &inner);
        if (inner != list) MPI_Type_commit(&inner);
        MPI_Pack(grid, 1, inner, packed[1], sizeof packed[1], &(int){0}, MPI_COMM_SELF), MPI_Type_free(&inner);
    }
    return unused;
}

static void freed_by_another_thread(int entries, int rounds) {
    pthread_t thread;
    begin("freed by another thread", "");
    list = new_list(entries), MPI_Type_contiguous(2, list, &outer), is_done = 0;
    pthread_create(&thread, NULL, use_and_free, NULL);
    FOR(round, rounds) {
        MPI_Pack(grid, ITEMS, list, packed[0], sizeof packed[0], &(int){0}, MPI_COMM_SELF);
        FOR(item, ITEMS) FOR(i, entries) REQUIRE(packed[0][item * entries + i] == places[i] + item);
    }
    is_done = 1, pthread_join(thread, NULL), MPI_Type_free(&outer), MPI_Type_free(&list);
}

static size_t allocated(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

static void memory_comes_back(void) {
    MPI_Datatype types[TYPES];
    size_t before = allocated();
    begin("memory comes back", "");
    FOR(i, TYPES) types[i] = new_list(ENTRIES), MPI_Pack(grid, 1, types[i], packed[0], sizeof packed[0], &(int){0}, MPI_COMM_SELF);
    FOR(i, TYPES) (i % 2 ? MPI_Type_free : PMPI_Type_free)(types + i);
    REQUIRE(allocated() < before + (48 << 20));
}

int main(void) {
    start(MPI_THREAD_MULTIPLE);
    FOR(i, 4 * ENTRIES + ITEMS) grid[i] = i;
    freed_by_another_thread(20, 30000), freed_by_another_thread(ENTRIES, 100), memory_comes_back();
    return finish();
}

/* Deeply nested types, used by a thread with a small stack. The main thread builds, commits and frees them, as some
 * MPIs need more stack than that for it. */
#include "transcript.h"
#include <pthread.h>

enum { SPAN = 1 << 16, ITEMS = 3 };
enum Nesting { STRUCTS, MIXED };
static char out[SPAN], back[SPAN];
static size_t stack_bytes;
static MPI_File file;

/* A type of `levels` constructors, counting that of `marked`. Each struct adds a member of another type than the last,
 * so the type's dense equivalent is deeply nested too. */
static MPI_Datatype nested(enum Nesting nesting, int levels) {
    MPI_Datatype type = MPI_INT;
    FOR(level, levels - 1) {
        MPI_Datatype inner = type, members[] = {inner, level % 2 ? MPI_INT : MPI_FLOAT};
        MPI_Aint lb, extent;
        MPI_Type_get_extent(inner, &lb, &extent);
        switch (nesting == STRUCTS ? 0 : level % 4) {
        case 0: MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, extent + 4}, members, &type); break;
        case 1: MPI_Type_vector(1, 1, 1, inner, &type); break;
        case 2: MPI_Type_indexed(1, (int[]){1}, (int[]){0}, inner, &type); break;
        case 3: MPI_Type_contiguous(1, inner, &type); break;
        }
        if (level > 0) MPI_Type_free(&inner);
    }
    return marked(type);
}

static void *use(void *argument) {
    MPI_Datatype type = *(MPI_Datatype *)argument;
    MPI_Request requests[2];
    fill(out, SPAN, (int)mark);
    MPI_Pack(out, ITEMS, type, back, SPAN, (int[]){0}, WORLD), note_bytes(back, SPAN);
    MPI_Unpack(out, SPAN, (int[]){0}, back, ITEMS, type, WORLD), note_bytes(back, SPAN);
    /* Often enough for the type to be calibrated, and for its code to be generated. */
    FOR(i, 100) MPI_Sendrecv(out, ITEMS, type, right, 0, back, ITEMS, type, left, 0, WORLD, MPI_STATUS_IGNORE);
    note_bytes(back, SPAN);
    MPI_Recv_init(back, ITEMS, type, left, 0, WORLD, requests), MPI_Send_init(out + 4, 1, type, right, 0, WORLD, requests + 1);
    MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), note_bytes(back, SPAN);
    FOR(i, 2) MPI_Request_free(requests + i);
    MPI_Allgather(out, ITEMS, type, back, ITEMS, type, WORLD), note_bytes(back, SPAN);
    MPI_File_write_at(file, 0, out, ITEMS, type, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, back + 8, ITEMS, type, MPI_STATUS_IGNORE), note_bytes(back, SPAN);
    return NULL;
}

/* Fills the accelerator's cache of layouts, so that this thread drops the deep ones and frees their dense types. */
static void *evict(void *unused) {
    FOR(i, 600) {
        MPI_Datatype type;
        MPI_Type_vector(2, 1, 2 + i, MPI_INT, &type), MPI_Type_commit(&type);
        MPI_Allgather(out, 1, type, back, 1, type, MPI_COMM_SELF);
        MPI_Type_free(&type);
    }
    return unused;
}

static void on_small_stack(void *(*work)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    /* Where the system's minimum is larger, as on AArch64, the thread gets that. */
    for (size_t size = stack_bytes; pthread_attr_setstacksize(&attributes, size) != 0;) size *= 2;
    REQUIRE(pthread_create(&thread, &attributes, work, argument) == 0);
    pthread_join(thread, NULL);
}

static void try_type(enum Nesting nesting, int levels) {
    char name[32];
    snprintf(name, sizeof name, "%s, %d levels", nesting == STRUCTS ? "structs" : "mixed", levels);
    begin(name, levels <= 256 ? "handled pack;handled unpack;handled send;handled receive;handled collective;handled file" : "");
    /* The second type is compared with the cached layout of the first. */
    FOR(i, 2) {
        MPI_Datatype type = nested(nesting, levels);
        on_small_stack(use, &type);
        MPI_Type_free(&type);
    }
}

/* The first argument is the thread's stack in KiB, and each further one a number of levels to try. */
int main(int argc, char **argv) {
    start(MPI_THREAD_SERIALIZED);
    char name[32];
    snprintf(name, sizeof name, "data.%d", rank);
    REQUIRE(MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    stack_bytes = (size_t)atoi(argv[1]) << 10;
    for (int i = 2; i < argc; i++) try_type(STRUCTS, atoi(argv[i])), try_type(MIXED, atoi(argv[i]));
    on_small_stack(evict, NULL);
    MPI_File_close(&file);
    return finish();
}

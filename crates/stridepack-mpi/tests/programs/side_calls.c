/* Reads for which asking the host about the file would go wrong. */
#include "transcript.h"
#include <fcntl.h>
#include <unistd.h>

enum { BLOCKS = 30000, INTS = 2 * BLOCKS, SPAN = 12 * BLOCKS };
static char back[SPAN];
static int numbers[INTS];

/* The view is one block of 3 GiB, in a sparse file. */
static void large_block(void) {
    enum { PLANE = 1 << 19, PLANES = 1536 };
    MPI_Datatype half;
    MPI_File file;
    MPI_Status status;
    char name[16];
    int elements;
    snprintf(name, sizeof name, "large.%d", rank);
    int raw = open(name, O_CREAT | O_WRONLY, 0600);
    REQUIRE(!ftruncate(raw, 8L * PLANE * PLANES));
    MPI_Type_create_subarray(2, (int[]){2 * PLANES, PLANE}, (int[]){PLANES, PLANE}, (int[]){PLANES, 0}, MPI_ORDER_C, MPI_INT, &half);
    MPI_Type_commit(&half);
    FOR(plane, 2) FOR(by_pointer, 2) {
        MPI_Offset offset = 500L * plane * PLANE;
        begin("a block of 3 GiB", "handled read");
        MPI_Datatype type = strided(BLOCKS);
        fill(numbers, sizeof numbers, (int)mark), fill(back, SPAN, -1);
        REQUIRE(pwrite(raw, numbers, sizeof numbers, 4 * (1L * PLANE * PLANES + offset)) == sizeof numbers);
        MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
        MPI_File_set_view(file, 0, MPI_INT, half, "native", MPI_INFO_NULL);
        if (by_pointer) MPI_File_seek(file, offset, MPI_SEEK_SET), MPI_File_read(file, back, 1, type, &status);
        else MPI_File_read_at(file, offset, back, 1, type, &status);
        MPI_Get_elements(&status, type, &elements), note("%d elements", elements), note_bytes(back, SPAN);
        REQUIRE(elements == INTS && !memcmp(back, numbers, 8));
        MPI_File_close(&file), MPI_Type_free(&type);
    }
    close(raw), unlink(name), MPI_Type_free(&half);
}

static int has_opened(const char *name) {
    FOR(descriptor, 256) {
        char link[32], path[4096] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, name)) return 1;
    }
    return 0;
}

/* Under this hint of ROMIO's, only the aggregator opens the file. */
static void deferred_open(void) {
    MPI_Info hints;
    MPI_File file;
    MPI_Info_create(&hints), MPI_Info_set(hints, "romio_no_indep_rw", "true"), MPI_Info_set(hints, "cb_nodes", "1");
    begin("a deferred open", "handled write;handled read");
    MPI_Datatype type = strided(BLOCKS);
    MPI_File_open(WORLD, "deferred.raw", MPI_MODE_CREATE | MPI_MODE_RDWR, hints, &file), fill(back, SPAN, 1);
    MPI_File_write_at_all(file, 4L * INTS * rank, back, 1, type, MPI_STATUS_IGNORE), MPI_Barrier(WORLD);
    MPI_File_read_at_all(file, 4L * INTS * left, back, 1, type, MPI_STATUS_IGNORE), note_bytes(back, SPAN);
    MPI_File_read_all_begin(file, back, 1, type), MPI_File_read_all_end(file, back, MPI_STATUS_IGNORE), note_bytes(back, SPAN);
    note("opened %d", has_opened("deferred.raw")), MPI_File_close(&file), MPI_Info_free(&hints), MPI_Type_free(&type);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    large_block(), deferred_open();
    return finish();
}

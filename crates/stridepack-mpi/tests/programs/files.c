/* Every read and write, under a plain and an interleaved view. With an argument, reads that pass the end of the file,
 * which are compared with the right answer and not with the host's. */
#include "transcript.h"

enum { BLOCKS = 300, ITEMS = 2, INTS = 2 * BLOCKS * ITEMS, SPAN = 1 << 14, TILE = 5 };
static char out[SPAN], back[SPAN], whole[4 * SPAN];
static MPI_Datatype type;
static MPI_File file;
static MPI_Request request;
static MPI_Status status;

static void open_with(const char *representation, int interleaved) {
    MPI_Datatype tile, filetype = MPI_INT;
    REQUIRE(!MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    if (interleaved) {
        MPI_Type_contiguous(TILE, MPI_INT, &tile), MPI_Type_create_resized(tile, 0, 4 * TILE * ranks, &filetype);
        MPI_Type_commit(&filetype), MPI_Type_free(&tile);
    }
    note("view %d", class_of(MPI_File_set_view(file, interleaved ? 4 * TILE * rank : 0, MPI_INT, filetype, representation, MPI_INFO_NULL)));
    if (interleaved) MPI_Type_free(&filetype);
}

static void settle(void) { MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file); }

/* Where two ranks leave holes, MPICH alone fills a new file's from memory that it has not initialised. */
static void fill_holes(void) {
    if (rank == 0) {
        FILE *raw = fopen("data", "r+b");
        fill(whole, sizeof whole, 0), fwrite(whole, 4 * INTS, ranks * ranks, raw), fclose(raw);
    }
    settle();
}

static void note_file(void) {
    settle();
    FILE *raw = fopen("data", "rb");
    note_bytes(whole, fread(whole, 1, sizeof whole, raw)), fclose(raw);
    MPI_Barrier(WORLD);
}

static void note_count(int code) {
    int count, elements;
    MPI_Get_count(&status, type, &count), MPI_Get_elements(&status, type, &elements);
    note("class %d count %d elements %d", class_of(code), count, elements);
}

/* Where the i-th int of the stream lies in memory. */
static int in_memory(int i) { return i / (2 * BLOCKS) * (3 * BLOCKS - 1) + i % (2 * BLOCKS) / 2 * 3 + i % 2; }

static void note_read(void) {
    FOR(i, INTS) REQUIRE(!memcmp(back + 4 * in_memory(i), out + 4 * in_memory(i), 4));
    note_bytes(back, SPAN);
}

/* The shared pointer is moved by one rank at a time. */
#define IN_TURN(call) ({ int code = 0; FOR(turn, ranks) { if (turn == rank) code = call; MPI_Barrier(WORLD); } code; })
#define WAITED(call) (call, MPI_Wait(&request, &status))
#define OUT out, ITEMS, type
#define BACK back, ITEMS, type
#define OWN (MPI_Offset)rank * INTS

static const char *outcomes_of(const char *read) {
#ifdef I_MPI_VERSION
    /* It may meet the end of the file, where Intel MPI aborts on a contiguous buffer. */
    if (strstr(read, "iread_shared")) return "handled write;passed read algorithm";
#endif
    return "handled write;handled read";
}

/* Ranks that use the shared pointer must have one view. */
#define PAIR(shared, write, read)                                                   \
    FOR(interleaved, 2 - shared) {                                                  \
        MPI_Offset position;                                                        \
        begin(#write, outcomes_of(#read));                                          \
        type = strided(BLOCKS), open_with("native", interleaved);                   \
        if (interleaved) fill_holes();                                              \
        fill(out, SPAN, (int)mark), fill(back, SPAN, -1);                           \
        MPI_File_seek(file, OWN, MPI_SEEK_SET), note_count(write), note_file();     \
        if (shared) MPI_File_seek_shared(file, 0, MPI_SEEK_SET);                    \
        MPI_File_seek(file, OWN, MPI_SEEK_SET), note_count(read);                   \
        MPI_File_get_position(file, &position), note("at %lld", (long long)position); \
        note_read(), MPI_File_close(&file), MPI_Type_free(&type);                   \
    }

#define ACCESSES(c)                                                                                                        \
    PAIR(0, MPI_File_write##c(file, OUT, &status), MPI_File_read##c(file, BACK, &status))                                  \
    PAIR(0, MPI_File_write_all##c(file, OUT, &status), MPI_File_read_all##c(file, BACK, &status))                          \
    PAIR(0, MPI_File_write_at##c(file, OWN, OUT, &status), MPI_File_read_at##c(file, OWN, BACK, &status))                  \
    PAIR(0, MPI_File_write_at_all##c(file, OWN, OUT, &status), MPI_File_read_at_all##c(file, OWN, BACK, &status))          \
    PAIR(1, MPI_File_write_ordered##c(file, OUT, &status), MPI_File_read_ordered##c(file, BACK, &status))                  \
    PAIR(1, IN_TURN(MPI_File_write_shared##c(file, OUT, &status)), IN_TURN(MPI_File_read_shared##c(file, BACK, &status)))  \
    PAIR(0, WAITED(MPI_File_iwrite##c(file, OUT, &request)), WAITED(MPI_File_iread##c(file, BACK, &request)))              \
    PAIR(0, WAITED(MPI_File_iwrite_all##c(file, OUT, &request)), WAITED(MPI_File_iread_all##c(file, BACK, &request)))      \
    PAIR(0, WAITED(MPI_File_iwrite_at##c(file, OWN, OUT, &request)), WAITED(MPI_File_iread_at##c(file, OWN, BACK, &request))) \
    PAIR(0, WAITED(MPI_File_iwrite_at_all##c(file, OWN, OUT, &request)),                                                   \
         WAITED(MPI_File_iread_at_all##c(file, OWN, BACK, &request)))                                                      \
    PAIR(1, IN_TURN(WAITED(MPI_File_iwrite_shared##c(file, OUT, &request))),                                               \
         IN_TURN(WAITED(MPI_File_iread_shared##c(file, BACK, &request))))                                                  \
    PAIR(0, (MPI_File_write_all_begin##c(file, OUT), MPI_File_write_all_end(file, out, &status)),                          \
         (MPI_File_read_all_begin##c(file, BACK), MPI_File_read_all_end(file, back, &status)))                             \
    PAIR(0, (MPI_File_write_at_all_begin##c(file, OWN, OUT), MPI_File_write_at_all_end(file, out, &status)),               \
         (MPI_File_read_at_all_begin##c(file, OWN, BACK), PMPI_File_read_at_all_end(file, back, &status)))                 \
    PAIR(1, (MPI_File_write_ordered_begin##c(file, OUT), MPI_File_write_ordered_end(file, out, &status)),                  \
         (MPI_File_read_ordered_begin##c(file, BACK), MPI_File_read_ordered_end(file, back, &status)))

static void other_cases(void) {
    MPI_Datatype loose, ints = strided(BLOCKS);
    begin("records, and no status", "handled write;handled read");
    type = record(1), open_with("native", 0), MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    fill(back, SPAN, -1);
    MPI_File_write_at_all(file, rank * 1300, out, 100, type, MPI_STATUS_IGNORE), note_file();
    MPI_File_read_at(file, left * 1300, back, 100, type, MPI_STATUS_IGNORE), note_bytes(back, SPAN);

    begin("bad arguments", "");
    MPI_Type_vector(BLOCKS, 1, 2, MPI_INT, &loose);
    note("%d", class_of(MPI_File_write_at(file, 0, out, 1, loose, &status)));
    note("%d", class_of(MPI_File_read_at(file, 0, back, -1, type, &status)));
    /* Under the standard ABI, MPICH alone crashes here. */
#if defined(OPEN_MPI) || defined(MPICH_VERSION)
    note("%d", class_of(MPI_File_read_at(MPI_FILE_NULL, 0, back, 1, type, &status)));
#endif
    MPI_File_close(&file);
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    note("%d", class_of(MPI_File_read_at(file, 0, back, 100, type, &status))), note_bytes(back, SPAN);
    MPI_File_close(&file), MPI_Type_free(&loose), MPI_Type_free(&type), MPI_Type_free(&ints);

    begin("external32", "passed write representation");
    type = strided(BLOCKS), open_with("external32", 0);
    note_count(MPI_File_write_at(file, OWN, out, 1, type, &status));
    /* MPICH alone fills the file from memory that it has not initialised. */
#ifdef OPEN_MPI
    note_file();
#endif
    MPI_File_close(&file), MPI_Type_free(&type);
}

static void past_the_end(void) {
    FOR(interleaved, 2) FOR(way, 6) FOR(length, 3) {
#ifdef OPEN_MPI
        /* Open MPI alone never finishes these two reads: it asks again and again for the bytes past the end. */
        if (way >= 4) continue;
#endif
        int in_file = (int[]){0, 14, 1303}[length], expected[SPAN / 4], elements, read = 0;
        begin("past the end", "");
        type = strided(BLOCKS), open_with("native", interleaved);
        if (rank == 0) {
            FILE *raw = fopen("data", "r+b");
            FOR(i, in_file) fwrite(&i, sizeof i, 1, raw);
            fclose(raw);
        }
        settle(), fill(back, SPAN, -1), memcpy(expected, back, SPAN);
        FOR(i, INTS) {
            int place = interleaved ? (i / TILE * ranks + rank) * TILE + i % TILE : i;
            if (place < in_file) expected[in_memory(i)] = place, read++;
        }
        if (way == 0) MPI_File_read(file, BACK, &status);
        if (way == 1) MPI_File_read_all(file, BACK, &status);
        if (way == 2) MPI_File_read_at(file, 0, BACK, &status);
        if (way == 3) MPI_File_read_at_all(file, 0, BACK, &status);
        if (way == 4) WAITED(MPI_File_iread_at(file, 0, BACK, &request));
        if (way == 5) MPI_File_read_all_begin(file, BACK), MPI_File_read_all_end(file, back, &status);
        MPI_Get_elements(&status, type, &elements), note("way %d: %d of %d", way, elements, read);
        int is_left_to_host = 0;
#ifdef I_MPI_VERSION
        /* Intel MPI would abort on a contiguous buffer here, and alone it counts bytes that the file does not have. */
        is_left_to_host = way == 4 && read < INTS;
#endif
        REQUIRE(is_left_to_host || elements == read);
        REQUIRE(is_left_to_host || !memcmp(back, expected, SPAN));
        MPI_File_close(&file), MPI_Type_free(&type);
    }
}

int main(int count, char **words) {
    start(MPI_THREAD_SINGLE);
    if (count > 1) return past_the_end(), finish();
    ACCESSES()
#if MPI_VERSION >= 4
    ACCESSES(_c)
#endif
    other_cases();
    return finish();
}

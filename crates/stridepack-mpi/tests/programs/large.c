/* Calls whose data is larger than the whole pool. */
#include "transcript.h"

enum { RECORDS = 4300000, SPAN = 24 * RECORDS };

int main(void) {
    MPI_File file;
    start(MPI_THREAD_SINGLE);
    char *out = malloc(SPAN), *back = calloc(SPAN, 1);
    begin("larger than the pool", "handled send;handled receive;handled write");
    MPI_Datatype type = record(4);
    fill(out, SPAN, 0);
    MPI_Sendrecv(out, RECORDS, type, right, 0, back, RECORDS, type, left, 0, WORLD, MPI_STATUS_IGNORE);
    note_bytes(back, SPAN);
    MPI_File_open(MPI_COMM_SELF, rank ? "one" : "zero", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_write(file, out, RECORDS, type, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, back, 16 * RECORDS, MPI_BYTE, MPI_STATUS_IGNORE), note_bytes(back, SPAN);
    MPI_File_close(&file), MPI_Type_free(&type), free(out), free(back);
    return finish();
}

/* A profiler that wraps the start, the end, a send, a wait and a broadcast, but no receive. With FAULTY it is instead a host that
 * packs wrongly, and with WRONG_SENDS one that spoils the last byte of each packed message. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#ifdef FAULTY
int PMPI_Pack(const void *data, int count, MPI_Datatype type, void *packed, int size, int *position, MPI_Comm comm) {
    int code = ((__typeof__(&PMPI_Pack))dlsym(RTLD_NEXT, "PMPI_Pack"))(data, count, type, packed, size, position, comm);
    if (*position > 10) ((char *)packed)[10] ^= 1;
    return code;
}
#elif defined(WRONG_SENDS)
int MPI_Isend(const void *data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm, MPI_Request *request) {
    if (type == MPI_PACKED) ((char *)data)[count - 1] ^= 1;
    return PMPI_Isend(data, count, type, rank, tag, comm, request);
}
#else
static int sends, waits;

int MPI_Isend(const void *data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm, MPI_Request *request) {
    return sends++, PMPI_Isend(data, count, type, rank, tag, comm, request);
}

int MPI_Waitall(int count, MPI_Request *requests, MPI_Status *statuses) { return waits++, PMPI_Waitall(count, requests, statuses); }

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm) { return PMPI_Bcast(data, count, type, root, comm); }

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) { return PMPI_Init_thread(argc, argv, required, provided); }
int MPI_Finalize(void) { return PMPI_Finalize(); }

__attribute__((destructor)) static void summary(void) {
    if (sends) fprintf(stderr, "profiler: %d sends, %d waits\n", sends, waits);
}
#endif

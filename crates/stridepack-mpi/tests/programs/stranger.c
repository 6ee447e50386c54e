/* With LIBRARY, an MPI whose handles are of no known ABI, and which names itself as VERSION says; with CALLER, a program
 * that uses it; with neither, a program without any MPI that asks whether it has one. */
#include <stdio.h>
#include <stdlib.h>

#if defined(LIBRARY)
/* A translator may have another ABI's variables too. */
int MPI_UNWEIGHTED, ompi_mpi_comm_world, ompi_mpi_info_null;

int PMPI_Get_library_version(char *text, int *len) { return *len = sprintf(text, "%s", getenv("VERSION")), 0; }
int PMPI_Initialized(int *flag) { return *flag = 1, 0; }
int PMPI_Finalized(int *flag) { return *flag = 0, 0; }
int PMPI_Info_create(long *info) { return *info = 0x7001, 0; }
int PMPI_Info_free(long *info) { return *info == 0x7001 ? (*info = 0x7000, 0) : (abort(), 1); }
/* The program never calls these, so any handle that they get is another ABI's. */
int PMPI_Comm_size(long comm, int *size) { abort(); }
int PMPI_Comm_rank(long comm, int *rank) { abort(); }

int MPI_Isend(const char *data, int count, long type, int rank, int tag, long comm, long *request) {
    return *request = 77, printf("%s %d %lx %d %d %lx\n", data, count, type, rank, tag, comm), 5;
}
int MPI_Finalize(void) { return 0; }
#elif defined(CALLER)
int MPI_Isend(const char *, int, long, int, int, long, long *), MPI_Finalize(void);
int main(void) {
    for (int i = 0; i < 3; i++) {
        long request = 0;
        int code = MPI_Isend("data", 4, 0x123456789a, -1, 9, 0xfedcba9876, &request);
        printf("%d %ld\n", code, request);
    }
    return MPI_Finalize();
}
#else
__attribute__((weak)) int MPI_Initialized(int *);
int main(void) { return puts(MPI_Initialized ? "MPI" : "no MPI") < 0; }
#endif

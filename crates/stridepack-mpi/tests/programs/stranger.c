/* With LIBRARY, an MPI that the accelerator does not know; with CALLER, a program that uses it; with neither, a
 * program without any MPI that asks whether it has one. */
#include <stdio.h>
#include <string.h>

#if defined(LIBRARY)
int PMPI_Get_library_version(char *text, int *len) { return *len = sprintf(text, "Stranger MPI 9.1"), 0; }
int PMPI_Initialized(int *flag) { return *flag = 1, 0; }
int PMPI_Finalized(int *flag) { return *flag = 0, 0; }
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

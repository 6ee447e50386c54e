/* A library whose constructor asks which MPI functions there are. With STRONG it needs one, and so cannot load without. */
#include <stdio.h>

#ifdef STRONG
int MPI_Finalized(int *);
int work(void) { return MPI_Finalized(&(int){0}); }
#else
__attribute__((weak)) extern int MPI_Init(), MPI_Send_c(), MPI_Request_get_status_all(), PMPI_Bcast_c(), MPIX_Request_is_complete();
static int found;

__attribute__((constructor)) static void look(void) {
    int (*functions[])() = {MPI_Init, MPI_Send_c, MPI_Request_get_status_all, PMPI_Bcast_c, MPIX_Request_is_complete};
    for (int i = 0; i < 5; i++) found = 10 * found + 1 + (functions[i] != NULL);
}

int work(void) { return found; }
#endif
